"""What a resource's conditions mean to the person on call: a failure, progress, or an edit in effect.

It goes by each condition's reason and by the `Blocker` that caused it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api.meta import Condition
from ray_operator.reconcile.conditions import Causes, find
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import IN_PROGRESS, Reason

_NO_ENDPOINT = (types.ZERO_SERVE_ENDPOINTS, types.INITIALIZING_TIMEOUT)
# Whatever sets one of these reasons also records a warning.
_HAVE_AN_EVENT = {
    types.INVALID_SPEC,
    types.UNSUPPORTED,
    types.INITIALIZING_TIMEOUT,
    "AutoscalerServiceAccountNotFound",
    "CertificateExpiring",
    "ClaimMissing",
    "UpgradeTimedOut",
}


class Failure(NamedTuple):
    """A condition that will not turn good by waiting, as far as the operator can tell."""

    type: str
    reason: str
    message: str
    """Fit for events, logs and spans: it has none of Ray's words."""
    has_event: bool = False

    @classmethod
    def of(cls, kind: str, reason: str, cause: Blocker | None) -> "Failure":
        """Returns the failure of a condition. A new leader knows no cause until it has decided."""
        if cause is None:
            return cls(kind, reason, "the resource's status says why")
        message = f"{cause.message} (the resource's status has the details)" if cause.quote else cause.message
        return cls(kind, reason, message, cause.has_event)

    @property
    def event(self) -> Event | None:
        """The warning to record, unless there is another for the same cause."""
        if self.has_event or self.reason in _HAVE_AN_EVENT:
            return None
        return Event(self.reason, "Reconcile", f"{self.type} is false: {self.message}", warning=True)


def failures(conditions: Sequence[Condition], causes: Causes) -> list[Failure]:
    """Returns the failures. A condition that only repeats that the spec is not accepted is left out."""
    return [
        Failure.of(each.type, each.reason, causes.get(each.type))
        for each in conditions
        if _is_failure(each, stuck=each.type in causes and bool(causes[each.type].stuck))
    ]


def new_failures(
    old: Sequence[Condition], old_causes: Causes, new: Sequence[Condition], causes: Causes
) -> list[Failure]:
    """Returns the conditions that have turned bad, or are bad for another reason than before."""
    # A new leader has no old causes, but a condition that has not changed had the cause that it has now.
    unchanged = {each.type: causes[each.type] for each in new if each.type in causes and each in old}
    known = {(each.type, each.reason) for each in failures(old, {**old_causes, **unchanged})}
    return [each for each in failures(new, causes) if (each.type, each.reason) not in known]


def is_in_effect(conditions: Sequence[Condition], generation: int) -> bool:
    """Whether this generation is up to date, and no Pod that it needs is still starting."""
    up_to_date, ready = find(conditions, types.UP_TO_DATE), find(conditions, types.READY)
    if up_to_date is None or (up_to_date.status, up_to_date.observed_generation) != ("True", generation):
        return False
    return ready is None or ready.status == "True" or ready.reason == types.SUSPEND_COMPLETE


def _is_failure(condition: Condition, *, stuck: bool) -> bool:
    reason = condition.reason
    match condition.type, condition.status:
        case (types.ACCEPTED, "False") | (types.FAILED, "True"):
            return True
        case types.READY, "False":
            return stuck or reason in _NO_ENDPOINT
        case types.UP_TO_DATE, "False" if reason in IN_PROGRESS:
            return stuck
        case types.UP_TO_DATE, "False":
            return reason not in (Reason.NOT_ACCEPTED, types.INITIALIZING_TIMEOUT)
    return False
