# The application of rayservice.yaml behind a Gateway. An edit of a Pod template moves the replicas and the
# traffic to a new cluster a quarter at a time, so there need not be room for two full clusters.
#
# It needs the Gateway API's CRDs and a controller for them. Put that controller's GatewayClass below.
# Requests go to port 80 of the Gateway gradual-gateway.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gradual-app
data:
  hello.py: |
    import os

    from ray import serve


    @serve.deployment
    class Greeter:
        def __call__(self, request):
            return f"Hello from version {os.environ['VERSION']}\n"


    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: gradual
spec:
  upgradeStrategy:
    type: NewClusterWithIncrementalUpgrade
    clusterUpgradeOptions:
      gatewayClassName: traefik
      maxSurgePercent: 25
      stepSizePercent: 5
      intervalSeconds: 10
  serveConfigV2: |
    applications:
      - name: hello
        import_path: hello:app
        route_prefix: /
        deployments:
          - name: Greeter
            num_replicas: 4
            ray_actor_options:
              num_cpus: 1
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 30 # How long the old cluster keeps a worker that has lost its replicas.
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # Keeps the application's replicas off the head.
        object-store-memory: "100000000"
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              env:
                - name: PYTHONPATH
                  value: /app
              resources:
                requests: {cpu: 200m, memory: 1Gi}
                limits: {memory: 3Gi}
              volumeMounts:
                - name: app
                  mountPath: /app
          volumes:
            - name: app
              configMap:
                name: gradual-app
    workerGroupSpecs:
      - groupName: workers
        minReplicas: 0 # Both clusters keep this many workers throughout an upgrade.
        maxReplicas: 4
        rayStartParams:
          num-cpus: "1"
          object-store-memory: "100000000"
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.61.0
                env:
                  - name: PYTHONPATH
                    value: /app
                  - name: VERSION # Change this to start an upgrade.
                    value: "1"
                resources:
                  requests: {cpu: 200m, memory: 512Mi}
                  limits: {memory: 2Gi}
                volumeMounts:
                  - name: app
                    mountPath: /app
            volumes:
              - name: app
                configMap:
                  name: gradual-app
