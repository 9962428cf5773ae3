"""What an edit means to a RayService that is in one of Kueue's queues."""

from collections.abc import Iterator

from ray_api import labels
from ray_api.problems import Problem
from ray_api.rayservice import RayService

_ELASTIC = "kueue.x-k8s.io/elastic-job"
_COMPARED = ("containers", "initContainers", "tolerations")
OUTAGE = "Kueue stops the service and queues it again; it is down from its last answer until new Pods serve"


def queue_warnings(service: RayService) -> Iterator[Problem]:
    if labels.KUEUE_QUEUE in service.metadata.labels:
        edits = "a container" if _is_elastic(service) else "a container or of a group's size"
        yield Problem(
            "spec.rayClusterConfig",
            f"an edit of {edits} is an outage, and no upgrade: {OUTAGE}; to avoid that, create a second "
            "RayService and move the clients",
        )


def is_requeued_by(before: RayService, after: RayService) -> bool:
    """Whether Kueue stops the admitted service for this edit, as its Workload no longer matches."""
    admitted = not (before.spec.ray_cluster_config.suspend or before.spec.suspend)
    return admitted and labels.KUEUE_QUEUE in after.metadata.labels and _pod_sets(before) != _pod_sets(after)


def _is_elastic(service: RayService) -> bool:
    return service.metadata.annotations.get(_ELASTIC) == "true"


def _pod_sets(service: RayService) -> list[object]:
    config = service.spec.ray_cluster_config
    groups = config.worker_group_specs
    pods = [
        template.get("spec") or {}
        for template in (config.head_group_spec.template, *(each.template for each in groups))
    ]
    sizes = [] if _is_elastic(service) else [(each.replicas, each.num_of_hosts) for each in groups]
    return [
        sizes,
        [each.group_name for each in groups],
        [[pod.get(key) or None for key in _COMPARED] for pod in pods],
    ]
