"""What a decider returns: the writes to make, and what to tell the user. All of it is immutable data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, Literal, NamedTuple

from controller_runtime.events import Event
from controller_runtime.objects import Kind, Object
from ray_api.meta import Json
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.undone import Check

_READ_AGAIN_SECONDS = 5.0


class Create(NamedTuple):
    kind: Kind[Any]
    manifest: Json


class Patch(NamedTuple):
    kind: Kind[Any]
    target: Object
    patch: Json
    unchanged: bool = True
    """Apply it only if the object has not changed since it was read."""


class Delete(NamedTuple):
    kind: Kind[Any]
    target: Object
    unchanged: bool = False


Action = Create | Patch | Delete
Verb = Literal["Create", "Update", "Delete"]


def target_name(action: Action) -> str:
    name: str = (
        action.manifest["metadata"]["name"] if isinstance(action, Create) else action.target.metadata.name
    )
    return name


class StepType(Enum):
    """The base of each controller's list of steps. A value completes the message "could not ..."."""

    def key(self, *names: str) -> "StepKey":
        """Returns the key of one such step. `names` fill the `{}` in the value."""
        return StepKey(self, names)


class StepKey(NamedTuple):
    """Identifies a step from one reconcile to the next."""

    type: StepType
    names: tuple[str, ...]

    def __str__(self) -> str:
        return str(self.type.value).format(*self.names)


@dataclass(frozen=True, slots=True)
class Step:
    """Writes that fail and back off together. A step that fails does not stop the others."""

    key: StepKey
    verb: Verb
    subject: str
    """Names the events: Created<subject>, FailedToCreate<subject>. Empty for a step without events."""
    actions: Sequence[Action]
    why: str = field(default="", kw_only=True)
    dry_run_first: Sequence[Create] = field(default=(), kw_only=True)
    """The replacements of what this step deletes. Nothing is deleted if the API server would refuse them."""
    after: Sequence[StepKey] = field(default=(), kw_only=True)
    """Earlier steps. This step is skipped if one of them is in the plan and does not succeed."""
    check: Check | None = field(default=None, kw_only=True)
    """Run on the reply to each create, patch and dry run. If a change was undone, the step fails."""
    check_owner: bool = field(default=False, kw_only=True)
    """Read the owner from the API server first, and go on only if it is as the cache showed it."""
    failed_subject: str = field(default="", kw_only=True)
    """Takes the place of `subject` in the event for a failure."""
    event_reasons: tuple[str, str] = field(default=("", ""), kw_only=True)
    """The reasons of the events for success and for failure, where `subject` cannot give them."""
    replica_failure: str = field(default="", kw_only=True)
    """The reason that the ReplicaFailure condition gets if this step fails."""


class Stuck(IntEnum):
    """Whether a blocker is a failure, even under a reason that stands for progress. Higher is worse."""

    NO = 0
    FOR_NOW = 1
    """A retry or a new node may end it. So it is reported, and stalls nothing."""
    FOR_GOOD = 2
    """Only the user can end it."""


class Blocker(NamedTuple):
    """Why a part of the spec is not in effect. It makes the UpToDate condition false."""

    reason: str
    message: str
    """The operator's own words, which may go to events, logs and spans."""
    stuck: Stuck = Stuck.NO
    quote: str = ""
    """What Ray said, or stored text that may contain that. It can hold a secret, so only status gets it."""
    has_event: bool = False
    """Whatever found it has recorded a warning already."""

    @property
    def needs_user(self) -> bool:
        return self.stuck is Stuck.FOR_GOOD

    @property
    def text(self) -> str:
        """The message with the quote, for status."""
        return f"{self.message}. Details: {self.quote}" if self.quote else self.message

    def about(self, subject: str) -> "Blocker":
        """Returns the blocker with `subject` before its message."""
        return self._replace(message=f"{subject}: {self.message}")

    def adding(self, more: str) -> "Blocker":
        """Returns the blocker with `more` after its message."""
        return self._replace(message=f"{self.message}; {more}")

    def caused_by(self, cause: "Blocker") -> "Blocker":
        """Returns the blocker with the cause's message after its own, and as stuck as either."""
        return self.adding(cause.message)._replace(stuck=max(self.stuck, cause.stuck))


class Remark(NamedTuple):
    """Something worth knowing that blocks nothing. It is the message of a true UpToDate condition."""

    message: str
    notice: Event | None = None
    """Recorded when the remark first appears, and not again while it lasts."""


class RequeueAfter(NamedTuple):
    """Reconcile again within this time, because the decision may change without any watched event."""

    seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    steps: Sequence[Step] = ()
    blockers: Sequence[Blocker] = ()
    """The first one gives UpToDate its reason."""
    remarks: Sequence[Remark] = ()
    events: Sequence[Event] = ()
    requeue_after: float | None = None

    @classmethod
    def of(cls, *parts: "Part") -> "Plan":
        """Returns one plan with all these parts, in their order. The earliest requeue wins."""
        steps: list[Step] = []
        blockers: list[Blocker] = []
        remarks: list[Remark] = []
        events: list[Event] = []
        delays: list[float] = []
        for part in parts:
            match part:
                case Plan():
                    steps += part.steps
                    blockers += part.blockers
                    remarks += part.remarks
                    events += part.events
                    delays += () if part.requeue_after is None else (part.requeue_after,)
                case Step():
                    steps.append(part)
                case Blocker():
                    blockers.append(part)
                case Remark():
                    remarks.append(part)
                case Event():
                    events.append(part)
                case RequeueAfter():
                    delays.append(max(part.seconds, 0.0))
        delay = min(delays) if delays else None
        return cls(steps=steps, blockers=blockers, remarks=remarks, events=events, requeue_after=delay)


Part = Plan | Step | Blocker | Remark | Event | RequeueAfter | None
"""What a plan is made of. None stands for nothing to do."""


def failed_read(what: str, error: str) -> Plan:
    """Returns the plan that reports a failed read and tries it again soon."""
    blocker = Blocker(Reason.STEP_FAILED, f"could not read {what}: {error}", stuck=Stuck.FOR_NOW)
    return Plan.of(blocker, RequeueAfter(_READ_AGAIN_SECONDS))
