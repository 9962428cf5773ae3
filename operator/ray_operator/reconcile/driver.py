"""Runs a reconcile of any kind: fetch, observe, decide, store state, act, write status, requeue."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from controller_runtime.errors import ApiError, DecodeError, RequestError
from controller_runtime.events import Event
from controller_runtime.fairness import FairLimit
from controller_runtime.objects import Kind, Object, Request, key_of
from controller_runtime.patches import merge_patch
from controller_runtime.reconcile import Context, Result
from ray_api.meta import Condition
from ray_api.raycluster import MANAGER
from ray_operator.reconcile.conditions import Causes
from ray_operator.reconcile.edit_timer import EditTimer
from ray_operator.reconcile.executor import Executor, StepFailure
from ray_operator.reconcile.large_specs import is_large, on_thread
from ray_operator.reconcile.memo import Edit, edit_of
from ray_operator.reconcile.metadata import metadata_patch
from ray_operator.reconcile.observer import NO_OBSERVER, Observer
from ray_operator.reconcile.plan import Plan, StepKey
from ray_operator.reconcile.progress_delays import ProgressDelays
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.reconciler import Decision, ResourceReconciler, StatusUpdate
from ray_operator.reconcile.transitions import new_failures
from ray_operator.reconcile.undecodable import handle_undecodable
from ray_operator.state import stored

log = logging.getLogger(__name__)

AnyReconciler = ResourceReconciler[Any, Any, Any]


def other_manager(resource: Any) -> str | None:
    """Returns `spec.managedBy` if it names another controller. Such a resource is never touched."""
    manager: str | None = getattr(getattr(resource, "spec", None), "managed_by", None)
    return manager if manager and manager != MANAGER else None


class Reconciled(NamedTuple):
    """What one reconcile saw and decided, and when the next is due."""

    observed: Any
    decision: Decision
    result: Result


@dataclass(slots=True)
class _Memory:
    """What is kept in memory for one resource. Losing it in a restart does no harm."""

    uid: str
    reconciler: AnyReconciler
    failures: dict[StepKey, StepFailure] = field(default_factory=dict)
    paused: dict[StepKey, StepFailure] = field(default_factory=dict)
    causes: Causes = field(default_factory=dict)
    """Those of the status that the resource has."""
    validated: Edit | None = None
    edit_timer: EditTimer = field(default_factory=EditTimer)
    dropped: Sequence[Condition] = ()
    """Conditions that the CRD drops, as some of KubeRay's do. Each reconcile would write them again."""
    notices: Sequence[Event] | None = None

    def new_notices(self, plan: Plan, update: StatusUpdate) -> list[Event]:
        """Returns the notices that the last reconcile did not have, and remembers all."""
        before = self.notices
        self.notices = tuple(filter(None, (update.notice, *(each.notice for each in plan.remarks))))
        if before is None:  # If the status is as an earlier leader left it, that one has recorded them.
            before = self.notices if update.new == update.old else ()
        return [each for each in self.notices if each not in before]


class _Observation(NamedTuple):
    resource: Any
    memory: _Memory
    observed: Any


class Driver:
    """Reconciles all resources of one kind. `finalizer` is the one that the kind's decisions may add."""

    def __init__(
        self,
        kind: Kind[Any],
        new_reconciler: Callable[[], AnyReconciler],
        *,
        finalizer: str = "",
        rays_finalizers: Sequence[str] = (),
        observer: Observer = NO_OBSERVER,
    ) -> None:
        self._kind = kind
        self._new_reconciler = new_reconciler
        self._finalizer = finalizer
        self._removable = (finalizer, *rays_finalizers)
        self._observer = observer
        self._memories: dict[Request, _Memory] = {}
        self._large_specs = FairLimit(1)
        self._progress = ProgressDelays()

    async def reconcile(self, request: Request, context: Context) -> Result:
        """Runs one reconcile for the controller's work queue."""
        reconciled = await self.run(request, context)
        return reconciled.result if reconciled else Result()

    async def run(self, request: Request, context: Context) -> Reconciled | None:
        """Runs one reconcile. Returns None if the resource is gone, undecodable or managed by another."""
        found = await self._observe(request, context)
        if found and found.memory.reconciler.needs_ray(found.observed):
            # Frees the concurrency slot meanwhile, so a hung dashboard delays no other resource.
            async with context.slot.lent():
                add_answers = await found.memory.reconciler.ask_ray(context, found.observed)
            if found := await self._observe(request, context):
                found = found._replace(observed=add_answers(found.observed))
        if found:
            decision = found.memory.reconciler.decide(found.observed)
            with _ignoring_not_found():
                return Reconciled(found.observed, decision, await self._act(context, found, decision))
        return None

    async def _observe(self, request: Request, context: Context) -> _Observation | None:
        try:
            resource = await context.client.get(self._kind, *request)
        except DecodeError as error:
            with _ignoring_not_found():
                await handle_undecodable(context, self._kind, error.object, self._removable, self._observer)
            return None
        if resource is None or other_manager(resource):
            self._memories.pop(request, None)
            self._progress.forget(request)
            self._observer.gone(self._kind, request)
            return None
        memory = self._memories.get(request)
        if memory is None or memory.uid != resource.metadata.uid:
            memory = self._memories[request] = _Memory(resource.metadata.uid, self._new_reconciler())
        if memory.dropped and not resource.status.conditions:
            resource = replace(resource, status=replace(resource.status, conditions=memory.dropped))
        self._observer.saw(self._kind, resource)
        memory.edit_timer.saw(resource, context.clock())
        if memory.validated != (edit := edit_of(resource)):
            if is_large(resource):
                await self._validate_large_spec(request, context, memory)
                return await self._observe(request, context)  # It may have changed meanwhile.
            memory.validated = edit
        return _Observation(
            resource, memory, await memory.reconciler.observe(context, resource, memory.failures)
        )

    async def _validate_large_spec(self, request: Request, context: Context, memory: _Memory) -> None:
        """Waits for the namespace's turn at the thread, and validates the spec as it is by then."""
        async with context.slot.lent(), self._large_specs.share(request.namespace):
            with suppress(DecodeError):
                resource = await context.client.get(self._kind, *request)
                if resource and resource.metadata.uid == memory.uid:
                    await on_thread(partial(memory.reconciler.validate, resource))
                    memory.validated = edit_of(resource)

    async def _act(self, context: Context, found: _Observation, decision: Decision) -> Result:
        memory, observed, plan = found.memory, found.observed, decision.plan
        with _recording(context, found.resource, plan.events):
            resource = await self._store_state(context, found.resource, decision)
        deleted = resource.metadata.deletion_timestamp is not None
        if deleted and self._finalizer not in resource.metadata.finalizers:
            return Result()
        outcome = await Executor(context, self._kind, resource).run(
            plan.steps, memory.paused | memory.failures
        )
        memory.failures, memory.paused = outcome.failures, outcome.paused
        for call in memory.reconciler.ray_calls(context, observed, decision):
            context.spawn(call)
        delays = [plan.requeue_after]
        if outcome.succeeded.issuperset(decision.before_status) and (
            update := memory.reconciler.status(observed, decision, outcome)
        ):
            for notice in memory.new_notices(plan, update):
                context.record(resource, notice)
            delays.append(await self._write_status(context, resource, update, memory))
        delays.append(outcome.retry_in())
        result = Result(
            requeue=bool(outcome.postponed),
            requeue_after=min((delay for delay in delays if delay is not None), default=None),
            requeue_when=memory.reconciler.ray_watch(context, observed, decision),
        )
        if not decision.final or plan.steps or result != Result():
            return result
        if not memory.dropped:
            self._memories.pop(key_of(resource), None)
        return Result(resync=False)

    async def _store_state(self, context: Context, resource: Object, decision: Decision) -> Object:
        """Writes the state and finalizers first, so that a restart after any step finds them."""
        state = {}
        if decision.state is not None and not resource.metadata.deletion_timestamp:
            state[stored.STATE] = stored.write(decision.state)
        if patch := metadata_patch(resource, state, decision.finalizers):
            resource = await context.client.patch(self._kind, resource, patch)
        return resource

    async def _write_status(
        self, context: Context, resource: Object, update: StatusUpdate, memory: _Memory
    ) -> float | None:
        """Writes a status that has changed, now or after a delay.

        Returns when to reconcile again, if at all.
        """
        changed = update.new != update.old
        turned_bad = new_failures(update.old.conditions, memory.causes, update.new.conditions, update.causes)
        if (
            changed
            and update.may_wait
            and not turned_bad
            and (delay := self._progress.delay(key_of(resource)))
        ):
            return delay
        self._progress.forget(key_of(resource))
        if not changed:
            memory.causes = update.causes
            self._observer.reported(self._kind, resource, update, ())
            return None
        events = [*update.events, *filter(None, (each.event for each in turned_bad))]
        with _recording(context, resource, events):
            if patch := merge_patch(msgspec.to_builtins(update.old), msgspec.to_builtins(update.new)):
                if memory.dropped:  # The CRD may have been replaced by one that keeps them.
                    patch["conditions"] = update.new.conditions
                written = await context.client.patch_status(self._kind, resource, patch | update.on_change)
                memory.dropped = () if written.status.conditions else update.new.conditions
        for failure in turned_bad:
            if not (failure.has_event and failure.reason == Reason.STEP_FAILED):  # The executor logs those.
                log.warning(
                    "condition %s has the reason %s: %s", failure.type, failure.reason, failure.message
                )
        memory.causes = update.causes
        self._observer.reported(self._kind, resource, update, turned_bad)
        memory.edit_timer.wrote(self._kind.name, update.new.conditions, context.clock())
        return 0.0 if update.requeue else None


@contextmanager
def _recording(context: Context, resource: Object, events: Sequence[Event]) -> Iterator[None]:
    """Records the events after the block's write, unless that has certainly failed.

    If only the reply is lost, the next reconcile finds nothing new, and would not decide on them again.
    """

    def record() -> None:
        for event in events:
            context.record(resource, event)
            if resource.metadata.deletion_timestamp:  # A namespace that is being deleted accepts no events.
                log.log(logging.WARNING if event.warning else logging.INFO, "%s", event.note)

    try:
        yield
    except RequestError as error:
        if error.outcome_unknown:
            record()
        raise
    record()


@contextmanager
def _ignoring_not_found() -> Iterator[None]:
    """Ends the block quietly at a 404. Steps handle their own, so this one means the resource is gone."""
    try:
        yield
    except ApiError as error:
        if not error.not_found:
            raise
