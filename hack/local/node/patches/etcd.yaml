# etcd 3.4 does not have the paths that kubeadm probes.
spec:
  containers:
    - name: etcd
      livenessProbe: null
      readinessProbe: null
      startupProbe: null
      resources:
        requests: {cpu: "4"}
