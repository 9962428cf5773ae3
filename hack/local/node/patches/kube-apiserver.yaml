# The request is a weight, which keeps the API server answering while Ray takes every processor.
spec:
  containers:
    - name: kube-apiserver
      livenessProbe: null
      resources:
        requests: {cpu: "4"}
