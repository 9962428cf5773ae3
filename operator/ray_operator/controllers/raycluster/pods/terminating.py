"""A terminating worker keeps its place in its group until it is gone or overdue, unless it drains.

Its replacement would otherwise run beside it, with the same replica index and beyond `maxReplicas`. For a
worker that drains, that is the purpose: its work needs somewhere to go.
"""

from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple

from ray_api.queries import drains
from ray_operator.controllers.raycluster.model import DecisionContext
from ray_operator.controllers.raycluster.pods.replicas import Replica, as_replicas, index_of
from ray_operator.kube.overdue import overdue_at
from ray_operator.kube.pod_health import has_stopped
from ray_operator.kube.views import Pod


class Leaving(NamedTuple):
    keeping_place: Sequence[Replica]
    draining: Sequence[Replica]
    """Those that are replaced at once: at most one for each replica index."""


def still_terminating(ctx: DecisionContext, group: str) -> list[Pod]:
    """Returns the group's terminating Pods that may still be running, oldest first."""
    pods = ctx.pods.terminating_workers.get(group, ())
    # The API server removes a Pod whose containers have all stopped without a grace period.
    return [pod for pod in pods if overdue_at(pod) > ctx.observed.now and not has_stopped(pod)]


def leaving_replicas(ctx: DecisionContext, group: str, being_deleted: Iterable[Pod]) -> Leaving:
    """Sorts the replicas that are leaving into those that keep their place and those that drain.

    `being_deleted` are the Pods that this plan deletes. That may fail, so they all keep their place.
    """
    keeping_place: list[Replica] = []
    draining: dict[str, Replica] = {}
    for replica in as_replicas([*still_terminating(ctx, group), *filterfalse(has_stopped, being_deleted)]):
        place = index_of(replica) or replica[0].name
        if place not in draining and all(map(_is_draining, replica)):
            draining[place] = replica
        else:
            keeping_place.append(replica)
    return Leaving(keeping_place, list(draining.values()))


def _is_draining(pod: Pod) -> bool:
    return pod.terminating and drains(pod.spec.termination_grace_period_seconds)
