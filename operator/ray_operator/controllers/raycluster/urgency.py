"""Picks the clusters that a new leader looks at first."""

from controller_runtime.cache import Cache
from ray_api.conditions import HEAD_POD_READY
from ray_api.raycluster import RayCluster
from ray_operator.kube.kinds import POD
from ray_operator.kube.pod_health import is_ready
from ray_operator.reconcile.conditions import is_true


def pods_differ_from_status(cache: Cache, cluster: RayCluster) -> bool:
    """Whether a Pod has become ready, unready or lost since the last leader wrote the cluster's status."""
    status, pods = cluster.status, cache.labelled(POD, cluster.metadata.namespace, cluster.metadata.name)
    ready = sum(is_ready(pod) and not pod.metadata.deletion_timestamp for pod in pods)
    return ready != status.ready_worker_replicas + is_true(status.conditions, HEAD_POD_READY)
