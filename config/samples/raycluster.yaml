# A head and one worker. The dashboard is on port 8265 of the Service basic-head-svc.
#
# Edit replicas to scale the group.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: basic
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Keeps tasks off the head.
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
