"""Follows every resource's latest edit, and puts each reconcile into the trace of the edit that it serves."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from controller_runtime import spans, store, tracing
from controller_runtime.cache import Cache
from controller_runtime.objects import Kind, Object, Request, Undecodable, controller_of, key_of
from controller_runtime.spans import SpanData
from ray_operator.kube.kinds import POD, RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from ray_operator.kube.times import seconds
from ray_operator.reconcile.conditions import Causes
from ray_operator.reconcile.driver import other_manager
from ray_operator.reconcile.observer import Observer
from ray_operator.reconcile.reconciler import HasConditions, StatusUpdate
from ray_operator.reconcile.transitions import Failure
from ray_operator.traces.edit import DELETED, SUPERSEDED, Edit, describe, mark
from ray_operator.traces.progress import (
    DELETION,
    Phase,
    Progress,
    Related,
    evicted_cluster,
    progress,
    waiting_since,
    with_stall,
)

_OWNERS: dict[str, Kind[Any]] = {kind.name: kind for kind in (RAY_SERVICE, RAY_JOB)}


@dataclass(slots=True)
class _Followed:
    uid: str
    generation: int
    edit: Edit | None = None
    """None once it is over, and for a cluster whose edit is a part of its owner's."""
    causes: Causes = field(default_factory=dict)
    """Those of its status. A new leader has none until it has decided about the resource."""
    resumed: bool = False
    """It was found in status, and has not been decided about since."""
    evicted: str = ""
    """The last cluster whose replacement got a trace, as an edit does."""


class EditTracer(Observer):
    """Serves all kinds, so that a cluster's reconciles can join its owner's trace. It never calls the API."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._followed: dict[tuple[Kind[Any], Request], _Followed] = {}

    def saw(self, kind: Kind[Any], resource: Any) -> None:
        _drop_if_idle()
        if isinstance(resource, Undecodable):
            return
        followed, status = self._follow(kind, resource), resource.status
        # KubeRay's CRD for RayCronJobs has no observedGeneration, so the conditions are asked first.
        described = {each.observed_generation for each in status.conditions} or {status.observed_generation}
        is_current = not described.isdisjoint((0, followed.generation))
        self._advance(kind, resource, followed, status if is_current else None)

    def reported(
        self, kind: Kind[Any], resource: Object, update: StatusUpdate, turned_bad: Sequence[Failure]
    ) -> None:
        followed = self._follow(kind, resource)
        if followed.resumed and not turned_bad and any(each.stuck for each in update.causes.values()):
            # It was stuck under the earlier leader already, which has exported that failure.
            followed = self._resume(kind, resource, _reconcile_start(), update.causes)
            self._followed[kind, key_of(resource)] = followed
        followed.causes, followed.resumed = update.causes, False
        self._advance(kind, resource, followed, update.new)
        if recording := spans.current():
            attributes = describe(kind.name, resource.metadata, resource.metadata.generation)
            for failure in turned_bad:
                span = SpanData(name=f"{failure.type}: {failure.reason}", attributes=dict(attributes))
                span.end = span.start
                mark(span, failure)
                recording.add(span)

    def gone(self, kind: Kind[Any], request: Request) -> None:
        _drop_if_idle()
        followed = self._followed.pop((kind, request), None)
        if followed and followed.edit:
            followed.edit.end(DELETED, time.time())

    def _follow(self, kind: Kind[Any], resource: Object) -> _Followed:
        """Returns what is known of the resource. If it is new or was edited, that begins an edit."""
        key, metadata, now = (kind, key_of(resource)), resource.metadata, _reconcile_start()
        followed = self._followed.get(key)
        if followed is None or followed.uid != metadata.uid:
            self.gone(*key)
            followed = self._followed[key] = self._resume(kind, resource, now, {})
        if metadata.generation > followed.generation:
            if followed.edit:
                followed.edit.end(SUPERSEDED, now)
            began = min(now, _created(resource)) if metadata.generation == 1 else now
            followed.generation, followed.resumed = metadata.generation, False
            followed.edit = self._new_edit(kind, resource, metadata.generation, began)
        return followed

    def _resume(self, kind: Kind[Any], resource: Object, now: float, causes: Causes) -> _Followed:
        """Finds in status the edit that an earlier leader was tracing, if there is one."""
        metadata, status = resource.metadata, getattr(resource, "status", None)
        if status is None or status == type(status)():
            return _Followed(metadata.uid, 0)
        generation = status.observed_generation or metadata.generation
        found = progress(status, generation, causes, self._related(kind, resource))
        evicted = evicted_cluster(status)
        if generation == 1 and not evicted:
            began = _created(resource)
        else:
            known = (waiting_since(status.conditions), *(each.since for each in found.phases))
            began = min(filter(None, known), default=now)
        edit = self._new_edit(kind, resource, generation, min(began, now), evicted)
        if edit:
            edit.resume(with_stall(found, status.conditions, causes, began, now), now)
        return _Followed(
            metadata.uid,
            generation,
            None if edit is None or edit.is_over else edit,
            resumed=True,
            evicted=evicted,
        )

    def _new_edit(
        self, kind: Kind[Any], resource: Object, generation: int, began: float, evicted: str = ""
    ) -> Edit | None:
        if self._owners_edit(kind, resource):
            return None
        return Edit(
            kind.name, resource.metadata, generation, began=began, export=tracing.export, evicted=evicted
        )

    def _advance(
        self, kind: Kind[Any], resource: Object, followed: _Followed, status: HasConditions | None
    ) -> None:
        """Brings the edit's spans up to date, and places the current reconcile among them.

        `status` is None while it describes an earlier generation.
        """
        if (evicted := evicted_cluster(status)) not in ("", followed.evicted):
            if followed.edit:
                followed.edit.end(SUPERSEDED, _reconcile_start())
            followed.evicted = evicted
            followed.edit = self._new_edit(kind, resource, followed.generation, _reconcile_start(), evicted)
        edit = followed.edit or self._owners_edit(kind, resource)
        parent_id = edit.parent_id if edit else 0
        if edit and edit is followed.edit:
            now = time.time()
            found = self._progress(kind, resource, status, followed.causes, edit.began)
            edit.advance(found, _reconcile_start(), now)
            # The reconcile that finds a failure or completes the edit stays in the phase that it has ended.
            if not found.done and not found.failure:
                parent_id = edit.parent_id
        if followed.edit and followed.edit.is_over:
            followed.edit = None
        if edit and (recording := spans.current()):
            recording.move(edit.trace_id, parent_id)

    def _progress(
        self, kind: Kind[Any], resource: Object, status: HasConditions | None, causes: Causes, began: float
    ) -> Progress:
        if resource.metadata.deletion_timestamp:
            return Progress([Phase(DELETION)])
        if status is None:
            return Progress()
        found = progress(status, resource.metadata.generation, causes, self._related(kind, resource))
        return with_stall(found, status.conditions, causes, began, time.time())

    def _owners_edit(self, kind: Kind[Any], resource: Object) -> Edit | None:
        """Returns the edit in progress of the RayService or RayJob that a cluster belongs to."""
        reference = controller_of(resource) if kind is RAY_CLUSTER else None
        if reference is None or (owner_kind := _OWNERS.get(reference.kind)) is None:
            return None
        request = Request(resource.metadata.namespace, reference.name)
        followed = self._followed.get((owner_kind, request))
        if followed is None:  # After a restart, the cluster may be reconciled first.
            informer = self._cache.informer(owner_kind, request.namespace)
            owner = informer.store.objects.get(request) if informer else None
            followed = self._follow(owner_kind, owner) if owner and not other_manager(owner) else None
        return followed.edit if followed and followed.uid == reference.uid else None

    def _related(self, kind: Kind[Any], resource: Object) -> Related:
        namespace, name, uid = resource.metadata.namespace, resource.metadata.name, resource.metadata.uid

        def cached(child: Kind[Any], index: Any) -> list[Any]:
            informer = self._cache.informer(child, namespace)
            found = informer.store.select(index) if informer else ()
            return [each for each in found if not isinstance(each, Undecodable)]

        return Related(
            annotations=resource.metadata.annotations,
            clusters=cached(RAY_CLUSTER, store.by_owner(namespace, uid)) if kind is RAY_SERVICE else (),
            pods=lambda cluster: cached(POD, store.by_label(namespace, cluster or name)),
        )


def _created(resource: Object) -> float:
    """Returns the latest time at which it can have been created, as timestamps are rounded down."""
    created = seconds(getattr(resource.metadata, "creation_timestamp", ""))  # Undecodable has none.
    return created + 1 if created else math.inf


def _drop_if_idle() -> None:
    if recording := spans.current():
        recording.drop_if_idle()


def _reconcile_start() -> float:
    recording = spans.current()
    return recording.span.start if recording else time.time()
