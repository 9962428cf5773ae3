"""Delays the replacement of Pods that keep crashing. The back-off is stored, so it survives a restart."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from controller_runtime.limits import doubling
from ray_operator.controllers.raycluster.model import DecisionContext, PodPlan
from ray_operator.kube.pod_health import failure_cause, is_ready
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Plan, RequeueAfter
from ray_operator.state.stored import CrashBackoff

_FIRST_DELAY, _LONGEST_DELAY = 1.0, 300.0
_SHORTEST_RESET_SECONDS = 60.0
_STABLE_AFTER_SECONDS = 600.0  # A Pod that ran this long did not fail because of its template.


class Backoff(NamedTuple):
    may_replace: bool
    """The ended Pods may be deleted now. Until they are, their logs can be read."""
    pod_plan: PodPlan
    """The record to store, and when to reconcile again."""


def check_backoff(ctx: DecisionContext, group: str, ended: Sequence[Pod], others: Iterable[Pod]) -> Backoff:
    """Decides when a group's `ended` Pods are replaced. The record is kept until `others` are ready."""
    now, template = ctx.observed.now, ctx.observed.validated.template_hashes[group].pod
    last = ctx.state.failures.get(group)
    if last and last.template != template:
        last = None
    resets_in = last.at + max(2 * _delay(last), _SHORTEST_RESET_SECONDS) - now if last else 0.0
    young = [pod for pod in ended if now - seconds(pod.metadata.creation_timestamp) < _STABLE_AFTER_SECONDS]
    if not young:
        # Status keeps showing the cause until the replacements have worked for a while.
        if last and (resets_in > 0 or not all(map(is_ready, others))):
            return Backoff(
                True, PodPlan(Plan.of(RequeueAfter(resets_in) if resets_in > 0 else None), {group: last})
            )
        return Backoff(True, PodPlan())
    if last and (wait := min(last.at - now, 1.0) + _delay(last)) > 0:
        return Backoff(False, PodPlan(Plan.of(RequeueAfter(wait)), {group: last}))
    count = last.count + 1 if last and resets_in > 0 else 1
    failure = CrashBackoff(count=count, at=math.ceil(now), cause=failure_cause(young[-1]), template=template)
    return Backoff(True, PodPlan(failures={group: failure}))


def _delay(failure: CrashBackoff) -> float:
    return doubling(_FIRST_DELAY, _LONGEST_DELAY, failure.count)
