"""Runs a plan's steps. Each succeeds or fails alone, and one that keeps failing backs off."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from controller_runtime.errors import ApiError, RequestError
from controller_runtime.events import Event
from controller_runtime.limits import doubling
from controller_runtime.objects import Kind, Object, T
from controller_runtime.reconcile import Context
from ray_api.meta import Json
from ray_operator.kube.kinds import POD
from ray_operator.reconcile.plan import (
    Action,
    Blocker,
    Create,
    Delete,
    Patch,
    Plan,
    Step,
    StepKey,
    Stuck,
    target_name,
)
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.undone import Check, UndoneWrite
from ray_operator.reconcile.wording import listing
from ray_operator.state.digests import exact_digest

log = logging.getLogger(__name__)

_FIRST_DELAY_REFUSED, _FIRST_DELAY_UNKNOWN, _LONGEST_DELAY = 1.0, 0.25, 120.0
# By this delay a step has failed for half a minute, which outlasts an old Pod's hold on a quota.
_STALLED_AFTER = 30.0
# Batches start at one write and double, so that a quota refuses few. The cap leaves room for other owners.
_LARGEST_BATCH = 8


class StepFailure(NamedTuple):
    key: StepKey
    error: str
    replica_failure: str
    count_in_a_row: int
    retry_at: float
    generation: int
    cause: str = ""
    """The API server's machine-readable cause, if it gave one."""
    undone: str = ""
    """A digest of the writes, if admission control undid them. Only the same writes are held back."""
    over_quota: bool = False
    stuck: Stuck = Stuck.FOR_GOOD

    @property
    def message(self) -> str:
        return f"could not {self.key}: {self.error}"


@dataclass(slots=True)
class Outcome:
    done: list[Action] = field(default_factory=list)
    succeeded: set[StepKey] = field(default_factory=set)
    failures: dict[StepKey, StepFailure] = field(default_factory=dict)
    """The steps that failed in this reconcile, or are still backing off."""
    paused: dict[StepKey, StepFailure] = field(default_factory=dict)
    """Steps that a quota refused, and that this plan lacks. If they return soon, their back-off goes on."""
    replies: list[tuple[Kind[Any], Object]] = field(default_factory=list)
    postponed: list[StepKey] = field(default_factory=list)
    """Steps that found an object changed since it was read. They are decided again in the next reconcile."""

    def written(self, kind: Kind[T]) -> list[T]:
        """Returns the objects that were created or patched, as the server returned them."""
        return [cast(T, obj) for each, obj in self.replies if each is kind]

    def deleted(self, kind: Kind[Any]) -> set[str]:
        return {target_name(each) for each in self.done if isinstance(each, Delete) and each.kind is kind}

    def with_failures(self, plan: Plan) -> Plan:
        """Returns the plan with a blocker for each step that failed (first) or was postponed (last)."""
        if not self.failures and not self.postponed:
            return plan
        return Plan.of(
            *(
                Blocker(Reason.STEP_FAILED, each.message, stuck=each.stuck, has_event=True)
                for each in self.failures.values()
            ),
            plan,
            *(Blocker(Reason.RETRYING, f"about to try again to {key}") for key in self.postponed),
        )

    def retry_in(self) -> float | None:
        now = asyncio.get_running_loop().time()
        return min((max(failure.retry_at - now, 0.0) for failure in self.failures.values()), default=None)


class Executor:
    """Runs the steps of one reconcile of one owner."""

    def __init__(self, context: Context, kind: Kind[Any], owner: Object) -> None:
        self._context = context
        self._kind = kind
        self._owner = owner
        self._outcome = Outcome()

    async def run(self, steps: Sequence[Step], earlier: dict[StepKey, StepFailure]) -> Outcome:
        """Runs the steps in order. `earlier` failures keep backing off, unless the owner was edited."""
        outcome = self._outcome
        clock = asyncio.get_running_loop().time
        planned = {step.key for step in steps}
        # A replica that a quota cut short is deleted, and is created again only once its Pods are gone.
        outcome.paused = {
            key: failure
            for key, failure in earlier.items()
            if failure.over_quota and key not in planned and clock() < failure.retry_at + _LONGEST_DELAY
        }
        for step in steps:
            if any(key in planned and key not in outcome.succeeded for key in step.after):
                continue
            last = earlier.get(step.key)
            was_undone = bool(last and last.undone)
            if last and last.generation != self._owner.metadata.generation:
                last = None
            if last and last.undone and last.undone != _digest(step):
                last = None
            if last and last.retry_at > clock():
                outcome.failures[step.key] = last
            else:
                await self._attempt(step, last.count_in_a_row if last else 0, was_undone=was_undone)
            if step.verb == "Update" and (failure := outcome.failures.get(step.key)) and failure.undone:
                outcome.succeeded.add(step.key)  # The object exists, so the steps that need it can run.
        return outcome

    async def _attempt(self, step: Step, failures: int, *, was_undone: bool) -> None:
        first = len(self._outcome.done)
        try:
            if step.check_owner and not await self._owner_is_current():
                self._outcome.postponed.append(step.key)
                return
            again = [each for each in step.actions[:1] if was_undone and isinstance(each, Create)]
            for create in (*step.dry_run_first, *again):
                await self._dry_run(create, step.check)
            await self._in_batches(step.actions, step.check)
            self._outcome.succeeded.add(step.key)
        except (RequestError, UndoneWrite) as error:
            if not isinstance(error, ApiError):
                self._report_failure(step, error, failures + 1)
            elif error.conflict or (error.not_found and step.verb == "Update"):
                self._outcome.postponed.append(step.key)
            elif error.already_exists and not failures:
                # Most likely an earlier create of our own, which the next reconcile will see.
                self._outcome.postponed.append(step.key)
                self._remember(step, error, 1, delay=0.0)
            else:
                self._report_failure(step, error, failures + 1)
        finally:
            self._report_done(step, self._outcome.done[first:])

    async def _owner_is_current(self) -> bool:
        metadata = self._owner.metadata
        live = await self._context.client.get(self._kind, metadata.namespace, metadata.name, live=True)
        return live is not None and live.metadata.resource_version == metadata.resource_version

    async def _dry_run(self, create: Create, check: Check | None) -> None:
        try:
            _verify(check, create.manifest, await self._context.client.try_create(*create))
        except ApiError as error:
            # The Pods that are about to be deleted will free their share of a quota.
            if not (error.already_exists or (create.kind is POD and error.over_quota)):
                raise

    async def _in_batches(self, actions: Sequence[Action], check: Check | None) -> None:
        start, width = 0, 1
        while batch := actions[start : start + width]:
            writes = [self._apply(action, check) for action in batch]
            if len(writes) == 1:
                await writes[0]  # Most steps have one write, which needs no task.
            else:
                # A write that fails does not cancel the others, so that each ends with a known outcome.
                for error in filter(None, await asyncio.gather(*writes, return_exceptions=True)):
                    raise error
            start, width = start + width, min(2 * width, _LARGEST_BATCH)

    async def _apply(self, action: Action, check: Check | None) -> None:
        client = self._context.client
        match action:
            case Create():
                reply = await client.create(action.kind, action.manifest)
                if check and (changes := check(action.manifest, reply)):
                    await client.delete(action.kind, reply)  # It would not be recognised as ours.
                    raise UndoneWrite(changes)
                self._outcome.replies.append((action.kind, reply))
            case Patch():
                reply = await client.patch(
                    action.kind, action.target, action.patch, unchanged=action.unchanged
                )
                self._outcome.replies.append((action.kind, reply))
                _verify(check, action.patch, reply)
            case Delete():
                await client.delete(action.kind, action.target, unchanged=action.unchanged)
        self._outcome.done.append(action)

    def _report_done(self, step: Step, done: Sequence[Action]) -> None:
        if not done:
            return
        what = f"{step.verb}d {done[0].kind.name} {listing([target_name(action) for action in done])}"
        note = f"{what}: {step.why}" if step.why else what
        log.info("%s", note)
        if step.subject:
            reason = step.event_reasons[0] or f"{step.verb}d{step.subject}"
            self._context.record(self._owner, Event(reason, step.verb, note))

    def _report_failure(self, step: Step, error: RequestError | UndoneWrite, failures: int) -> None:
        if isinstance(error, UndoneWrite):
            first = _LONGEST_DELAY  # It is tried again only to notice that the webhook has changed.
        else:
            first = _FIRST_DELAY_UNKNOWN if error.outcome_unknown else _FIRST_DELAY_REFUSED
        failure = self._remember(step, error, failures, delay=doubling(first, _LONGEST_DELAY, failures))
        self._context.note_failure(Reason.STEP_FAILED.value)
        log.warning("%s", failure.message)
        if subject := step.failed_subject or step.subject:
            reason = step.event_reasons[1] or f"FailedTo{step.verb}{subject}"
            event = Event(reason, step.verb, failure.message, warning=True)
            self._context.record(self._owner, event)

    def _remember(
        self, step: Step, error: RequestError | UndoneWrite, failures: int, *, delay: float
    ) -> StepFailure:
        is_invalid = isinstance(error, ApiError) and error.status == 422
        failure = StepFailure(
            key=step.key,
            error=str(error),
            replica_failure=step.replica_failure,
            count_in_a_row=failures,
            retry_at=asyncio.get_running_loop().time() + delay,
            generation=self._owner.metadata.generation,
            cause=error.cause if isinstance(error, ApiError) else "",
            over_quota=isinstance(error, ApiError) and error.over_quota,
            stuck=Stuck.FOR_GOOD if delay >= _STALLED_AFTER or is_invalid else Stuck.FOR_NOW,
            undone=_digest(step) if isinstance(error, UndoneWrite) else "",
        )
        self._outcome.failures[step.key] = failure
        return failure


def _verify(check: Check | None, sent: Json, reply: Object | None) -> None:
    if check and reply and (changes := check(sent, reply)):
        raise UndoneWrite(changes)


def _digest(step: Step) -> str:
    """Returns a digest of the step's patches. It leaves out creates, whose names change with each attempt."""
    return exact_digest([step.verb, *(each.patch for each in step.actions if isinstance(each, Patch))])
