"""Builds a status's conditions, keeping each one's transition time while its status stays the same."""

from collections.abc import Iterable, Mapping, Sequence

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api.meta import Condition
from ray_api.problems import Problem
from ray_operator.kube.times import is_plausible, seconds, timestamp
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.verdict import verdict

_LONGEST_MESSAGE = 4096
_MOST_PROBLEMS = 100

Causes = Mapping[str, Blocker]
"""By type: why each bad condition is so. Events, logs and spans are made from these, never from a message."""


def find(conditions: Iterable[Condition], kind: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == kind), None)


def is_true(conditions: Iterable[Condition], kind: str) -> bool:
    condition = find(conditions, kind)
    return condition is not None and condition.status == "True"


def reason_of(conditions: Iterable[Condition], kind: str) -> str:
    condition = find(conditions, kind)
    return condition.reason if condition else ""


def problem_event(kind: str, problems: Sequence[Problem]) -> Event:
    part = "Metadata" if problems[0].field.startswith("metadata") else "Spec"
    return Event(f"Invalid{kind}{part}", "Validate", describe(problems), warning=True)


def validation_events(
    kind: str, old: Iterable[Condition], new: Iterable[Condition], problems: Sequence[Problem]
) -> list[Event]:
    """Returns the event for an invalid spec, once for each edit."""
    has_changed = find(old, types.ACCEPTED) != find(new, types.ACCEPTED)
    return [problem_event(kind, problems)] if problems and has_changed else []


def warning_notice(kind: str, warnings: Sequence[Problem]) -> Event | None:
    event = Event(f"Questionable{kind}Spec", "Validate", describe(warnings), warning=True)
    return event if warnings else None


def describe(problems: Sequence[Problem]) -> str:
    return "\n".join(map(str, problems[:_MOST_PROBLEMS]))


def unsupported(problems: Iterable[Problem]) -> bool:
    return any(problem.reason == types.UNSUPPORTED for problem in problems)


def combined(blockers: Sequence[Blocker]) -> Blocker:
    """Returns one blocker for all of these, with the reason of the first."""
    return blockers[0]._replace(
        message="\n".join(each.message for each in blockers)[:_LONGEST_MESSAGE],
        stuck=max(each.stuck for each in blockers),
        quote="\n".join(each.quote for each in blockers if each.quote),
    )


class Conditions:
    """Builds a list of conditions. Those that are not set stay as they were, other writers' included."""

    def __init__(self, previous: Iterable[Condition], generation: int, now: float) -> None:
        self._previous = {condition.type: condition for condition in previous}
        self._current = dict(self._previous)
        self._generation = generation
        self._now = now
        self._blockers: dict[str, Sequence[Blocker]] = {}
        self.causes: dict[str, Blocker] = {}

    def set(
        self, kind: str, status: bool | None, reason: str, message: str = "", *, restart: bool = False
    ) -> None:
        """Sets a condition. None means Unknown. `restart` renews the transition time in any case."""
        text = "Unknown" if status is None else str(status)
        old, since = self._previous.get(kind), None
        # Timeouts count from transition times, so one that cannot be right is renewed.
        if old and old.status == text and is_plausible(seconds(old.last_transition_time), self._now):
            since = None if restart else old.last_transition_time
        self._current[kind] = Condition(
            type=kind,
            status=text,
            reason=str(reason),
            message=message[:_LONGEST_MESSAGE],
            last_transition_time=since or timestamp(self._now),
            observed_generation=self._generation,
        )

    def set_false(self, kind: str, *blockers: Blocker) -> None:
        """Sets a condition to false with a line for each blocker, and notes them as its cause."""
        self.set(kind, False, blockers[0].reason, "\n".join(each.text for each in blockers))
        self.causes[kind], self._blockers[kind] = combined(blockers), blockers

    def keep(self, kind: str) -> None:
        """Keeps a condition as it is, but with the current generation."""
        if old := self._previous.get(kind):
            self.set(kind, {"True": True, "False": False}.get(old.status), old.reason, old.message)

    def remove(self, kind: str) -> None:
        self._current.pop(kind, None)

    def set_accepted(self, problems: Sequence[Problem], warnings: Sequence[Problem] = ()) -> None:
        if not problems:
            self.set(types.ACCEPTED, True, "Valid", describe(warnings))
        else:
            reason = types.UNSUPPORTED if unsupported(problems) else types.INVALID_SPEC
            self.set_false(types.ACCEPTED, Blocker(reason, describe(problems)))

    def set_up_to_date(self, problems: Sequence[Problem], plan: Plan) -> None:
        """Sets UpToDate from what validation found, and from the plan's blockers or else its remarks."""
        blockers = [Blocker(Reason.NOT_ACCEPTED, describe(problems))] if problems else []
        blockers += plan.blockers
        if blockers:
            self.set_false(types.UP_TO_DATE, *blockers)
        else:
            self.set(types.UP_TO_DATE, True, "InEffect", "\n".join(each.message for each in plan.remarks))

    def result(self, *, job_runs: bool = False) -> tuple[Condition, ...]:
        """Returns the conditions. Beside UpToDate come Reconciling and Stalled, which sum up the others."""
        if types.UP_TO_DATE in self._current:
            blockers = self._why_false(types.UP_TO_DATE), self._why_false(types.READY)
            found = verdict(*blockers, failed=self._current.get(types.FAILED), job_runs=job_runs)
            for kind in (types.RECONCILING, types.STALLED):
                if found and found.type == kind:
                    self.set(kind, True, found.reason, found.message)
                else:
                    self.remove(kind)
        return tuple(self._current.values())

    def _why_false(self, kind: str) -> Sequence[Blocker]:
        found = self._current.get(kind)
        if found is None or found.status == "True":
            return ()
        return self._blockers.get(kind) or [Blocker(found.reason, found.message)]
