# A cluster whose workers follow their template. Change RELEASE and they are replaced one at a time,
# while the head keeps running. Without the annotations, the UpToDate condition only reports them.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rolling
  annotations:
    operator.ray.io/worker-updates: Rolling
    operator.ray.io/max-unavailable: "1"
spec:
  rayVersion: "2.61.0"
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
      replicas: 2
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
              env:
                - {name: RELEASE, value: "1"}
              resources:
                requests: {cpu: 200m, memory: 512Mi}
                limits: {memory: 2Gi}
