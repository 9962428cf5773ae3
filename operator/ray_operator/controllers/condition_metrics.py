"""The gauge that alerts are built on. It is read from the cache at each scrape, so it cannot go stale."""

from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controller_runtime.cache import Cache
from controller_runtime.objects import Kind, Undecodable
from ray_api import conditions as types
from ray_api import rayjob
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.result import result_condition
from ray_operator.reconcile.driver import other_manager
from ray_operator.state import stored

_TYPES = (
    types.ACCEPTED,
    types.READY,
    types.UP_TO_DATE,
    types.RECONCILING,
    types.STALLED,
    types.COMPLETE,
    types.FAILED,
)


class ConditionMetrics(Collector):
    def __init__(self, cache: Cache, kinds: Sequence[Kind[Any]]) -> None:
        self._cache = cache
        self._kinds = kinds

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily(
            "ray_operator_condition",
            "1 while a resource's condition is true, and 0 while it is not.",
            labels=["kind", "namespace", "name", "type", "reason"],
        )
        for kind in self._kinds:
            for resource in self._cache.everything(kind):
                identity = [kind.name, resource.metadata.namespace, resource.metadata.name]
                for name, (is_true, reason) in _conditions(resource).items():
                    gauge.add_metric([*identity, name, reason], is_true)
        yield gauge


def _conditions(resource: Any) -> dict[str, tuple[bool, str]]:
    """Returns, by type, whether the condition is true and its reason."""
    if isinstance(resource, Undecodable):
        return {types.ACCEPTED: (False, types.INVALID_SPEC)}
    if other_manager(resource):
        return {}
    conditions = (each for each in resource.status.conditions if each.type in _TYPES)
    found = {each.type: (each.status == "True", each.reason) for each in conditions}
    return found or (_from_state(resource) if isinstance(resource, rayjob.RayJob) else {})


def _from_state(job: rayjob.RayJob) -> dict[str, tuple[bool, str]]:
    """Derives a RayJob's conditions from its state, for KubeRay's CRD, which drops them."""
    status = job.status
    match status.job_deployment_status:
        case rayjob.COMPLETE | rayjob.FAILED:
            record = stored.read(job.metadata.annotations, stored.STATE, stored.JobState)
            kind, reason = result_condition(status, record)
            return {kind: (True, reason)}
        case rayjob.RUNNING if status.job_status_check_failure_start_time:
            return {types.UP_TO_DATE: (False, JobReason.RAY_UNREACHABLE)}
        case rayjob.VALIDATION_FAILED:
            return {types.ACCEPTED: (False, types.INVALID_SPEC)}
        case rayjob.INITIALIZING:
            return {types.UP_TO_DATE: (False, types.INITIALIZING)}
    return {}
