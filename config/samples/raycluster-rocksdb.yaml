# A cluster that keeps the head's state on a volume, so that workers and their actors outlive the head.
# It needs a default StorageClass, and an operator deployed with GATES=GCSFaultToleranceEmbeddedStorage.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: on-disk
spec:
  rayVersion: "2.61.0"
  gcsFaultToleranceOptions:
    backend: rocksdb
    storage:
      size: 1Gi
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      object-store-memory: "100000000"
    template:
      spec:
        securityContext:
          fsGroup: 100  # Ray's images do not run as root, and must be able to write to the volume.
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
