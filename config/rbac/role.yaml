# What the operator does in the namespaces that it watches, and nothing more.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ray-operator
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [ray.io]
    resources: [raycronjobs]
    verbs: [get, list, watch]
  # The policy DeleteSelf deletes a RayJob, as a RayCronJob does.
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create]
  - apiGroups: [ray.io]
    resources: [rayclusters/status, rayservices/status, rayjobs/status, raycronjobs/status]
    verbs: [patch]
  # Some clusters ask for this before a child may block its owner's deletion.
  - apiGroups: [ray.io]
    resources: [rayclusters/finalizers, rayservices/finalizers, rayjobs/finalizers]
    verbs: [update]
  - apiGroups: [ray.io]
    resources: [raycronjobs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, create, patch, delete]
  # Held only in order to grant it to Ray's autoscaler.
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  # Auth tokens and Serve configs, by name. Secrets are never listed or watched.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
  # For incremental upgrades. They are watched only once a RayService has that strategy.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ray-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ray-operator}
subjects:
  - {kind: ServiceAccount, name: ray-operator, namespace: ray-system}
