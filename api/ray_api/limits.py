"""The largest cluster that the operator runs. docs/limits.md#sizes lists these for users."""

MAX_WORKER_GROUPS = 500
# Four for each of the 5,000 nodes that Kubernetes supports.
MAX_WORKER_PODS = 20_000
# One certificate lists every worker's address, and cert-manager limits its size to about 4,300 of them.
MAX_TLS_WORKER_PODS = 4_000
