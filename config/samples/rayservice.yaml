# A Serve application that answers with a greeting, on port 8000 of the Service hello-serve-svc.
#
# Edit the greeting and it changes in place. Edit a Pod template and a new cluster takes over.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-app
data:
  hello.py: |
    from ray import serve


    @serve.deployment
    class Greeter:
        greeting = "Hello"

        def reconfigure(self, config):
            self.greeting = config["greeting"]

        def __call__(self, request):
            return f"{self.greeting}\n"


    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: hello
spec:
  serveConfigV2: |
    applications:
      - name: hello
        import_path: hello:app
        route_prefix: /
        deployments:
          - name: Greeter
            num_replicas: 1
            ray_actor_options:
              num_cpus: 0.1
            user_config:
              greeting: Hello from Ray Serve
  rayClusterConfig:
    rayVersion: "2.61.0"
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
                name: hello-app
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        minReplicas: 1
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
                  - name: PYTHONPATH
                    value: /app
                resources:
                  requests: {cpu: 200m, memory: 512Mi}
                  limits: {memory: 2Gi}
                volumeMounts:
                  - name: app
                    mountPath: /app
            volumes:
              - name: app
                configMap:
                  name: hello-app
