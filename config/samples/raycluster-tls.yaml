# A cluster whose nodes talk over mutual TLS.
# It needs cert-manager, and an operator deployed with GATES=RayClusterMTLS.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: encrypted
spec:
  rayVersion: "2.61.0"
  tlsOptions:
    enabled: true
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
