# A cluster whose logs and events are shipped to a bucket, for Ray's history server to read.
# It needs an operator deployed with GATES=RayClusterHistoryServer. Name your collector's image and bucket.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: archived
spec:
  rayVersion: "2.61.0"
  historyServerOptions:
    collectorOptions:
      image: example.com/collector:latest
      env:
        - {name: STORAGE_BACKEND, value: GCS}
        - {name: GCS_BUCKET, value: my-bucket}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      object-store-memory: "100000000"
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              requests: {cpu: 200m, memory: 1Gi}
              limits: {memory: 3Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 0
      maxReplicas: 3
      rayStartParams:
        num-cpus: "1"
        object-store-memory: "100000000"
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 200m, memory: 512Mi}
                limits: {memory: 2Gi}
