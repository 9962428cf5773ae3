apiVersion: v1
kind: Service
metadata:
  name: ray-operator-metrics
  namespace: ray-system
  labels:
    app.kubernetes.io/name: ray-operator
spec:
  # Each replica has its own figures, so they are scraped one by one.
  clusterIP: None
  selector:
    app.kubernetes.io/name: ray-operator
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
