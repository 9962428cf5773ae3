# Has the operator reach Ray through the API server. The right that this takes opens every port of
# every watched Pod, so it is not granted otherwise. List this component before `namespaced`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: ray-operator}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods/proxy], verbs: [get, create, update]}}
  - target: {kind: Deployment, name: ray-operator}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --use-kubernetes-proxy}
