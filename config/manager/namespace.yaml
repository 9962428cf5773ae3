# `make deploy` creates this if it is absent, and never changes a namespace that exists.
apiVersion: v1
kind: Namespace
metadata:
  name: ray-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
