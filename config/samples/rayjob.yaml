# Runs a small job on a cluster of its own, and deletes the cluster when the job has ended.
#
#   kubectl wait rayjob/squares --for=condition=Complete --timeout=5m
#   kubectl logs job/squares
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
spec:
  entrypoint: >-
    python -c 'import os, ray; square = ray.remote(lambda n: n * n);
    print("The sum is", sum(ray.get([square.remote(n) for n in range(int(os.environ["COUNT"]))])))'
  runtimeEnvYAML: |
    env_vars:
      COUNT: "10"
  shutdownAfterJobFinishes: true
  activeDeadlineSeconds: 1800
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "1"
        object-store-memory: "100000000"
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 200m, memory: 1Gi}
                limits: {memory: 3Gi}
