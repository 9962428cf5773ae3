# A cluster whose Pods reach only each other and DNS, and whose dashboard only the operator reaches.
# It needs a network plugin that enforces NetworkPolicies, and an operator deployed with
# GATES=RayClusterNetworkPolicy.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: isolated
spec:
  rayVersion: "2.61.0"
  networkPolicy:
    mode: DenyAll
    head:
      # The operator asks the dashboard about jobs, Serve and busy workers.
      ingressRules:
        - from:
            - namespaceSelector:
                matchLabels: {kubernetes.io/metadata.name: ray-system}
          ports:
            - {protocol: TCP, port: 8265}
      egressRules:
        - to:
            - namespaceSelector:
                matchLabels: {kubernetes.io/metadata.name: kube-system}
          ports:
            - {protocol: UDP, port: 53}
            - {protocol: TCP, port: 53}
    worker:
      egressRules:
        - to:
            - namespaceSelector:
                matchLabels: {kubernetes.io/metadata.name: kube-system}
          ports:
            - {protocol: UDP, port: 53}
            - {protocol: TCP, port: 53}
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
