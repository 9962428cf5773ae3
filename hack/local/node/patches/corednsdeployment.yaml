# One replica, on the node that no test takes away.
spec:
  replicas: 1
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      containers:
        - name: coredns
          securityContext: null
          readinessProbe: {periodSeconds: 1, failureThreshold: 30}
          resources:
            requests: {cpu: "1"}
      volumes:
        - name: config-volume
          configMap: null
          hostPath: {path: /kind}
