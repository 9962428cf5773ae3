# Runs a small job at 03:00 Paris time every day, each time on a new cluster.
#
# The operator needs --feature-gates=RayCronJob=true. To see a run soon, set schedule to "* * * * *".
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid # A run waits until the one before it has finished,
  startingDeadlineSeconds: 3600 # but for at most an hour.
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
    shutdownAfterJobFinishes: true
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
