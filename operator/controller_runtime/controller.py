"""Turns changes in the cache into calls of one reconciler."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from controller_runtime import logs, tracing
from controller_runtime.api import Api
from controller_runtime.cache import Cache
from controller_runtime.client import Client
from controller_runtime.errors import (
    ApiError,
    DecodeError,
    LeaseLostError,
    RequestError,
    TerminalError,
    first_of,
)
from controller_runtime.events import Recorder
from controller_runtime.fairness import FairLimit
from controller_runtime.informer import Change
from controller_runtime.ledger import Ledger
from controller_runtime.limits import jittered
from controller_runtime.metrics import ControllerMetrics
from controller_runtime.objects import Kind, Object, Request, Undecodable, controller_of, key_of
from controller_runtime.predicates import Predicate, any_change, intent_changed
from controller_runtime.reconcile import Context, Reconciler, Result, Slot
from controller_runtime.spans import Attributes, Span
from controller_runtime.store import by_owner
from controller_runtime.workqueue import Item, Priority, WorkQueue

log = logging.getLogger(__name__)

# A trace link is never consumed if its write fails or triggers no reconcile, so their number is limited.
_LINKS_KEPT = 1000
# A hung background call must not delay handing the lease to a standby, which repeats the call.
_BACKGROUND_GRACE_SECONDS = 0.3
_STOP_CHECK_SECONDS = 0.05
# The keys that changed last before the start are those that an earlier leader is likeliest to have missed.
_RECENT_KEYS = 100
# A reconcile reads every child, and more children also change more often. One owner could take the whole CPU.
_MANY_CHILDREN, _SECONDS_PER_CHILD, _LONGEST_GATHERING = 200, 0.0001, 1.0

Mapper = Callable[[Object], Iterable[Request]]


@dataclass(frozen=True, kw_only=True)
class ControllerOptions:
    concurrency: int = 16
    """One namespace can use three quarters of this."""
    timeout: float = 120.0
    """The timeout of one reconcile, in seconds."""
    resync: float = 300.0
    """An object is reconciled at least about this often, at low priority."""


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What the controllers of one manager have in common."""

    api: Api
    cache: Cache
    recorder: Recorder
    controllers: dict[Kind[Any], "Controller"]


class Controller:
    def __init__(
        self, shared: Shared, kind: Kind[Any], reconciler: Reconciler, options: ControllerOptions
    ) -> None:
        self.name = kind.name.lower()
        self.queue = WorkQueue(self.name)
        self.watched: set[Kind[Any]] = set()
        self._shared = shared
        self._kind = kind
        self._reconciler = reconciler
        self._options = options
        self._metrics = ControllerMetrics(self.name, options.concurrency)
        self._slots = FairLimit(options.concurrency, on_room=self.queue.wake)
        self._ledgers: dict[Request, Ledger] = {}
        self._links: dict[Request, Span] = {}
        self._tasks = asyncio.TaskGroup()
        self._stopping = asyncio.Event()
        self._running: dict[asyncio.Task[None], Slot] = {}
        self._recent: dict[Request, str] | None = {}
        """Stands in for the queue until the controller starts, which a standby's may never do."""
        self._first: list[Callable[[Any], bool]] = []
        self._waits: dict[Request, asyncio.Task[None]] = {}
        self.watches(kind, lambda obj: [key_of(obj)], when=intent_changed)
        shared.cache.subscribe(kind, self._forget_deleted)

    def owns(self, kind: Kind[Any], *, when: Predicate = any_change) -> Self:
        """Reconcile the controlling owner whenever an object of `kind` changes."""
        return self.watches(kind, self._owner_of, when=when)

    def watches(self, kind: Kind[Any], mapper: Mapper, *, when: Predicate = any_change) -> Self:
        """When an object of `kind` changes, reconcile the keys that `mapper` returns for its old and new
        state.
        """

        def handle(change: Change) -> None:
            old, new = change.old, change.new
            unreadable = isinstance(old, Undecodable) or isinstance(new, Undecodable)
            if old is not None and new is not None and not unreadable and not when(old, new):
                return
            verb = "created" if old is None else "deleted" if new is None else "updated"
            delay = self._gathering_time(kind, new) if old and new else 0.0
            for obj in filter(None, (old, new)):
                for key in mapper(obj):
                    if not change.initial:
                        self._changed(key, f"{kind.name} {obj.metadata.name} {verb}", delay)
                    elif self._recent is None:
                        self.queue.add(key, "initial list", Priority.LOW)

        self.watched.add(kind)
        self._shared.cache.subscribe(kind, handle)
        return self

    def first(self, is_waiting: Callable[[Any], bool]) -> Self:
        """At startup, reconcile the objects for which `is_waiting` is true before the others."""
        self._first.append(is_waiting)
        return self

    async def run(self) -> None:
        """Reconcile until `stop`, then return once the running reconciles have ended."""
        async with self._tasks:
            dispatcher = self._tasks.create_task(self._dispatch())
            await self._stopping.wait()
            for task in (dispatcher, *self._waits.values()):
                task.cancel()
            # A reconcile that has lent its slot is waiting and not writing, so it must not delay a handover.
            while self._running:
                for task, slot in self._running.items():
                    if slot.is_lent:
                        task.cancel()
                await asyncio.wait(self._running, timeout=_STOP_CHECK_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def _gathering_time(self, kind: Kind[Any], child: Object) -> float:
        """Return how long an update of a child waits for others, so that one reconcile covers them all."""
        namespace, owner = child.metadata.namespace, controller_of(child)
        if kind is self._kind or not (owner and (informer := self._shared.cache.informer(kind, namespace))):
            return 0.0
        children = len(informer.store.buckets.get(by_owner(namespace, owner.uid), ()))
        return min(children * _SECONDS_PER_CHILD, _LONGEST_GATHERING) if children >= _MANY_CHILDREN else 0.0

    def _changed(self, key: Request, cause: str, delay: float) -> None:
        if self._recent is not None:
            self._recent.pop(key, None)
            self._recent[key] = cause
            if len(self._recent) > _RECENT_KEYS:
                del self._recent[next(iter(self._recent))]
        elif delay:
            self.queue.add_after(key, delay, cause)
        else:
            self.queue.add(key, cause)

    def _fill_queue(self) -> None:
        """Queue the objects that are known to wait, then those that changed last, and then all others."""
        recent, self._recent = self._recent or {}, None
        for is_waiting in self._first:
            for waiting in filter(is_waiting, self._shared.cache.objects(self._kind)):
                self.queue.add(key_of(waiting), "initial list")
        for key, cause in reversed(recent.items()):
            self.queue.add(key, cause)
        for obj in self._shared.cache.everything(self._kind):
            self.queue.add(key_of(obj), "initial list", Priority.LOW)

    def _watch_once(self, kind: Kind[Any], mapper: Mapper | None) -> None:
        if kind not in self.watched:
            self.watches(kind, mapper or self._owner_of)

    def _forget_deleted(self, change: Change) -> None:
        """Reset the retry backoff, so that a new object with the same name does not inherit it."""
        if change.old is not None and change.new is None:
            self.queue.forget(key_of(change.old))

    def _owner_of(self, obj: Object) -> Iterable[Request]:
        """Yield the owner's key.

        Owners are matched by group and kind, as a reference may name any version.
        """
        owner, kind = controller_of(obj), self._kind
        if owner and (owner.api_version.rpartition("/")[0], owner.kind) == (kind.group, kind.name):
            yield Request(obj.metadata.namespace, owner.name)

    async def _dispatch(self) -> None:
        # Other controllers' kinds can take long: to list a few Pods by label, etcd may have to send them all.
        await self._shared.cache.synced(self.watched)
        self._fill_queue()
        while True:
            await self.queue.wait(self._slots.has_room)
            item = self.queue.pop(self._slots.has_room)
            share = self._slots.share(item.key.namespace)
            await share.acquire()
            slot = Slot(share)
            task = self._tasks.create_task(self._work(item, slot))
            self._running[task] = slot
            task.add_done_callback(self._running.pop)

    async def _work(self, item: Item, slot: Slot) -> None:
        key = item.key
        logs.subject.set({"controller": self.name, "namespace": key.namespace, "name": key.name})
        ledger, result = self._ledgers.setdefault(key, Ledger()), Result()
        if wait := self._waits.pop(key, None):
            wait.cancel()
        try:
            if ledger.lagging() and not self._stopping.is_set():
                async with slot.lent():
                    await ledger.catch_up()
            if not self._stopping.is_set():
                self.queue.absorb(key)
                result = await self._reconcile(item, ledger, slot)
        finally:
            slot.release()
            self.queue.done(key)
        exists = self._cached(key) is not None
        # Drop a deleted object's ledger even if it has writes of unknown outcome, or it would stay in memory
        # forever.
        if not ledger.lagging() and not (exists and ledger.doubts):
            del self._ledgers[key]
        if result.requeue_when and not self._stopping.is_set():
            self._waits[key] = self._tasks.create_task(self._requeue_after_call(key, result.requeue_when))
        if (exists and result.resync) or key in self._ledgers:
            self.queue.add_after(key, jittered(self._options.resync, 0.1), "resync", Priority.LOW)

    async def _reconcile(self, item: Item, ledger: Ledger, slot: Slot) -> Result:
        key, result = item.key, Result()
        link = self._links.pop(key, None)
        failures: list[str] = []
        with tracing.root_span(
            f"reconcile {self._kind.name}", self._describe(item), [link] if link else ()
        ) as span:
            context = Context(
                client=self._client(key, ledger, span, failures.append),
                slot=slot,
                record=partial(self._shared.recorder.record, f"{self.name}-controller", self._kind),
                spawn=lambda call: self._spawn(key, call),
                note_failure=failures.append,
                watch=self._watch_once,
            )
            deadline = asyncio.timeout(self._options.timeout)
            try:
                with self._metrics.active.track_inprogress(), self._metrics.time.time():
                    async with deadline:
                        result = await self._reconciler.reconcile(key, context)
            except Exception as error:
                outcome = self._failed(item, first_of(error), span, overdue=deadline.expired())
            else:
                outcome = self._finished(item, result)
            if failures and outcome != "error":
                outcome = self._count_error(span, failures[0])
            span.set({"reconcile.result": outcome})
        self._metrics.results[outcome].inc()
        return result

    def _client(
        self, key: Request, ledger: Ledger, span: Span, note_failure: Callable[[str], None]
    ) -> Client:
        uid = self._active_uid(key)
        return Client(
            self._shared.api,
            self._shared.cache,
            ledger,
            on_write=partial(self._link, span),
            on_failed_read=lambda error: note_failure(type(error).__name__),
            owner_left=lambda: uid is not None and self._active_uid(key) != uid,
        )

    def _finished(self, item: Item, result: Result) -> str:
        if result.requeue_after is not None:
            self.queue.add_after(item.key, result.requeue_after, "timer")
        if result.requeue:
            self.queue.retry(item.key, "requeue", item.priority)
            return "requeue"
        self.queue.forget(item.key)
        return "success" if result.requeue_after is None else "requeue_after"

    def _failed(self, item: Item, error: BaseException, span: Span, *, overdue: bool) -> str:
        if isinstance(error, LeaseLostError):
            raise error
        if isinstance(error, ApiError) and error.conflict:
            return self._finished(item, Result(requeue=True))
        if overdue:
            self._metrics.timeouts.inc()
            log.error("reconcile did not end within %.0f s", self._options.timeout)
        elif isinstance(error, RequestError | DecodeError | TerminalError):
            log.error("reconcile failed: %s", error)
        else:
            self._metrics.panics.inc()
            log.error("reconcile crashed", exc_info=error)
        if isinstance(error, TerminalError):
            self._metrics.terminal_errors.inc()
            self.queue.forget(item.key)
        else:
            self.queue.retry(item.key, "retry", item.priority)
        return self._count_error(span, type(error).__name__)

    def _count_error(self, span: Span, description: str) -> str:
        span.fail(description)
        self._metrics.errors.inc()
        return "error"

    async def _requeue_after_call(self, key: Request, call: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            await call()
        except LeaseLostError:
            raise
        except Exception:
            self._metrics.panics.inc()
            log.exception("background call crashed")
        self.queue.add(key, "background call ended")

    def _spawn(self, key: Request, call: Coroutine[Any, Any, None]) -> None:
        async def cancel_after_stop() -> None:
            await self._stopping.wait()
            await asyncio.sleep(_BACKGROUND_GRACE_SECONDS)
            running.cancel()

        running = self._tasks.create_task(self._requeue_after_call(key, lambda: call))
        guard = self._tasks.create_task(cancel_after_stop())
        running.add_done_callback(lambda _: guard.cancel())

    def _link(self, span: Span, kind: Kind[Any], key: Request) -> None:
        """Link the next reconcile of an object that we write to the span of the current reconcile."""
        other = self._shared.controllers.get(kind)
        if other is not None and other is not self and tracing.enabled():
            other._links[key] = span
            if len(other._links) > _LINKS_KEPT:
                del other._links[next(iter(other._links))]

    def _cached(self, key: Request) -> Object | None:
        informer = self._shared.cache.informer(self._kind, key.namespace)
        return informer.store.objects.get(key) if informer else None

    def _active_uid(self, key: Request) -> str | None:
        obj = self._cached(key)
        return obj.metadata.uid if obj and not obj.metadata.deletion_timestamp else None

    def _describe(self, item: Item) -> Attributes:
        obj = self._cached(item.key)
        return {
            "k8s.namespace.name": item.key.namespace,
            "k8s.resource.kind": self._kind.name,
            "k8s.resource.name": item.key.name,
            "k8s.resource.generation": obj.metadata.generation if obj else 0,
            "reconcile.cause": item.cause,
        }
