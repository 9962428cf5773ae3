apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ray-operator-leader-election
  namespace: ray-system
rules:
  # A create cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ray-operator-leader]
    verbs: [get, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ray-operator-leader-election
  namespace: ray-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ray-operator-leader-election}
subjects:
  - {kind: ServiceAccount, name: ray-operator, namespace: ray-system}
