"""Decides between Reconciling, for which Helm and Flux wait, and Stalled, at which they fail.

A wrong Stalled can roll back a good release, while a wrong Reconciling only fails later, at their timeout.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ray_api import conditions as types
from ray_api.meta import Condition
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import IN_PROGRESS, Reason

_ONLY_REPORTED = frozenset(
    (
        "AwaitingAutoscaler",
        "AwaitingEdit",
        "CertificateExpiring",
        "CleanUpSkipped",
        "OutdatedPods",
        "QueueChanged",
    )
)
"""The reasons of UpToDate under which the operator has done all that it was asked to do."""

_MAY_RECOVER = frozenset(
    (
        "ApplicationUnhealthy",
        "ClusterFailed",
        "GatewayNotReady",
        "NoReplicas",
        "RayUnreachable",
        "RollHalted",
        "StepFailed",
        "TokenMissing",
    )
)
"""Faults that Ray, another controller or a retry may end. They stall only if a blocker needs the user."""

_LONGEST_MESSAGE = 1024


class Verdict(NamedTuple):
    type: str
    reason: str
    message: str


def verdict(
    not_in_effect: Sequence[Blocker],
    not_ready: Sequence[Blocker],
    *,
    failed: Condition | None,
    job_runs: bool,
) -> Verdict | None:
    """Returns which of the two is true, given the blockers of UpToDate and Ready. None means neither."""
    if failed and failed.status == "True":
        return Verdict(types.STALLED, failed.reason, "The job has failed; the condition Failed says why")
    pending = [each for each in not_in_effect if each.reason not in _ONLY_REPORTED]
    if job_runs:  # It has taken effect, whatever happens to its Pods. A later edit may still be refused.
        pending = [each for each in pending if _is_final(each)]
    final = [each for each in pending if each.needs_user or _is_final(each)]
    for kind, blockers in (
        (types.STALLED, [each for each in final if each.reason != Reason.NOT_PUBLISHED]),
        # An edit that is on its way may be what mends the Pods, or brings the token.
        (types.RECONCILING, [each for each in pending if each.reason in IN_PROGRESS]),
        (types.STALLED, final or [each for each in not_ready if each.needs_user]),
        (types.RECONCILING, [*pending, *not_ready]),
    ):
        if blockers:
            # Without Ray's words, since Helm prints this message and Flux sends it on.
            first = blockers[0]
            details = " (the condition UpToDate has the details)" if first.quote else ""
            return Verdict(kind, first.reason, first.message[:_LONGEST_MESSAGE] + details)
    return None


def _is_final(blocker: Blocker) -> bool:
    return blocker.reason not in IN_PROGRESS and blocker.reason not in _MAY_RECOVER
