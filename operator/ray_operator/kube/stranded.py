"""Finds the Pods that stay Terminating because their node is gone. Nothing waits for those.

Only a Pod's kubelet confirms that it has ended, so such a Pod stays until its Node is deleted. The operator
may not read Nodes, and goes by the Pod: Kubernetes marks those of a silent node as not ready.
"""

import math
from collections.abc import Iterable

from ray_operator.kube.pod_health import condition, has_stopped
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod

# A kubelet kills a Pod at the end of its grace period. This leaves a busy one the time to report that.
_KUBELET_SECONDS = 15.0


def stranded_at(pod: Pod) -> float:
    """Returns the time from which the Pod counts as stranded if nothing changes, which may be never."""
    if not pod.terminating or has_stopped(pod):
        return math.inf
    if (ready := condition(pod, "Ready")) and ready.status == "True":
        return math.inf  # Nobody has missed its node, so it may well be running.
    return seconds(pod.metadata.deletion_timestamp) + _KUBELET_SECONDS


def without_stranded(pods: Iterable[Pod], now: float) -> list[Pod]:
    return [pod for pod in pods if stranded_at(pod) > now]
