# A cluster that starts with no worker. Ray's autoscaler adds one when a task or an actor waits for a CPU,
# and removes it after a minute of idleness.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: autoscaled
spec:
  rayVersion: "2.61.0"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 60
    resources: # The default requests 500m, which a cluster with two CPUs cannot spare.
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 512Mi}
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
      replicas: 0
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
