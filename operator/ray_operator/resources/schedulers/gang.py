"""A gang is the Pods that a scheduler starts together or not at all. Every scheduler gets the same size."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from ray_api.meta import Json
from ray_api.quantity import Quantity, parse_quantity, sum_quantities
from ray_api.queries import minimum_replicas, target_replicas
from ray_api.raycluster import MAX_INT32, WorkerGroupSpec
from ray_api.validation import shapes
from ray_operator.kube.views import Pod
from ray_operator.resources.pods.build import pod_spec
from ray_operator.resources.pods.containers import amounts
from ray_operator.resources.pods.context import PodContext, group_name
from ray_operator.resources.ports import Group

SUBMITTER_GROUP = "submittergroup"

_Requests = Mapping[str, Quantity]


class Member(NamedTuple):
    """One group's part of a gang."""

    group: str
    pods: int
    spec: Json
    """The spec of each of its Pods, with all that the operator adds."""


class Gang(NamedTuple):
    members: Sequence[Member] = ()
    """The head comes first. A group that has no Pod in the gang is left out."""
    submitter: Member | None = None
    """It starts only once the others have nodes, so room is kept for it, but no Pod waits for it."""

    @property
    def size(self) -> int:
        return min(sum(member.pods for member in self.members), MAX_INT32)

    @property
    def with_submitter(self) -> list[Member]:
        return [*self.members, *([self.submitter] if self.submitter else [])]

    @property
    def resources(self) -> dict[str, str]:
        return _total((pod_requests(member.spec), member.pods) for member in self.with_submitter)


def gang_of(pod_context: PodContext, outside: Iterable[Pod] = ()) -> Gang:
    """Return the head and each group's target or, with autoscaling, its minimum.

    `outside` are the Pods that were created before the cluster had a gang. They are left out, because the
    scheduler would wait for them for ever, and never start the replacement of one.
    """
    taken = Counter(pod.group for pod in outside)
    sizes = ((group, _pods(pod_context, group) - taken[group_name(group)]) for group in pod_context.groups)
    return Gang(
        [Member(group_name(group), pods, pod_spec(pod_context, group)) for group, pods in sizes if pods > 0]
    )


def _pods(pod_context: PodContext, group: Group) -> int:
    if not isinstance(group, WorkerGroupSpec):
        return 1
    return (minimum_replicas if pod_context.autoscaling else target_replicas)(group) * group.num_of_hosts


def pod_requests(spec: Json) -> dict[str, str]:
    """Return what Kubernetes reserves on a node for a Pod with this spec."""
    sidecars: list[tuple[_Requests, int]] = []
    stages = []
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars.append((_requests(container), 1))
        else:
            stages.append(_total([*sidecars, (_requests(container), 1)]))
    peak = _total([*((_requests(each), 1) for each in spec["containers"]), *sidecars])
    for stage in stages:
        for name, amount in stage.items():
            peak[name] = max(peak.get(name, amount), amount, key=parse_quantity)
    # Validation leaves the Pod's own `resources` to the API server, which refuses a malformed Pod.
    with suppress(msgspec.ValidationError, ValueError):
        whole = msgspec.convert(spec.get("resources") or {}, shapes.Resources)
        return _total([({**whole.limits, **peak, **whole.requests}, 1)])
    return peak


def _requests(container: Json) -> _Requests:
    return {**amounts(container, "limits"), **amounts(container, "requests")}


def _total(parts: Iterable[tuple[_Requests, int]]) -> dict[str, str]:
    terms: dict[str, list[tuple[Quantity, int]]] = {}
    for requests, times in parts:
        for name, amount in requests.items():
            terms.setdefault(name, []).append((amount, times))
    return {name: sum_quantities(terms[name]) for name in sorted(terms)}
