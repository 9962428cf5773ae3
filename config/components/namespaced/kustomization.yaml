# Turns the ClusterRole into a Role in the one namespace that is watched. Each further namespace needs
# a copy of that Role and its binding, which `make deploy WATCH=a,b` makes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: ray-operator}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: default}
  - target: {kind: ClusterRoleBinding, name: ray-operator}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: default}
      - {op: replace, path: /roleRef/kind, value: Role}
  - target: {kind: Deployment, name: ray-operator}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-namespace=default}
