# A cluster that keeps the head's state in Redis, so that workers and their actors outlive the head.
#
# This Redis is for trying that out: it stores nothing on disk, and its password is in this file.
# Delete the RayCluster before Redis, since the operator first removes the cluster's keys from it.
apiVersion: v1
kind: Secret
metadata:
  name: durable-redis
stringData:
  password: replace-this-password
---
apiVersion: v1
kind: Service
metadata:
  name: durable-redis
spec:
  selector: {app: durable-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: v1
kind: Pod
metadata:
  name: durable-redis
  labels: {app: durable-redis}
spec:
  containers:
    - name: redis
      image: redis:7
      command: [redis-server, --requirepass, $(REDIS_PASSWORD), --save, ""]
      env:
        - name: REDIS_PASSWORD
          valueFrom:
            secretKeyRef: {name: durable-redis, key: password}
      readinessProbe:
        tcpSocket: {port: 6379}
        periodSeconds: 2
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 256Mi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: durable
spec:
  rayVersion: "2.61.0"
  gcsFaultToleranceOptions:
    redisAddress: durable-redis:6379
    redisPassword:
      valueFrom:
        secretKeyRef: {name: durable-redis, key: password}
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
