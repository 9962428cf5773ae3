"""Decides when a retired cluster is deleted: at once if it never served, and otherwise once it is idle."""

import math

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import annotations
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.clusters.records import delete_cluster
from ray_operator.controllers.rayservice.jobs.requests import reopening_id
from ray_operator.controllers.rayservice.model import (
    ClusterPlan,
    DecisionContext,
    ManagedCluster,
    SubmitDrainJob,
)
from ray_operator.controllers.rayservice.spec import duration
from ray_operator.kube.pod_health import is_running
from ray_operator.reconcile.plan import Plan, Remark, RequeueAfter
from ray_operator.state.stored import ClusterRecord

IDLE_SECONDS = 12.0
"""How long a cluster must be idle. Ray's gauges lag by up to 10 s, so a shorter time proves nothing."""

REPORT_SECONDS = 5.0
"""How long the job's report that the cluster is idle holds. A request may have arrived since an older one."""

_DEFAULT_DELAY, _DEFAULT_DRAIN_TIMEOUT = 60, 600.0
_POLL_SECONDS = 2.0
# The job reports that the cluster is idle just after the delay ends.
_FAST_POLL_SECONDS, _FAST_POLL_FOR_SECONDS = 1.0, 8.0


def deletion_delay(service: RayService) -> int:
    delay = service.spec.ray_cluster_deletion_delay_seconds
    return delay if delay is not None and delay >= 0 else _DEFAULT_DELAY


def drain_timeout(service: RayService) -> float:
    timeout = duration(service, annotations.DRAIN_TIMEOUT)
    return _DEFAULT_DRAIN_TIMEOUT if timeout is None else timeout


def is_recent(reported_at: float | None, now: float) -> bool:
    return reported_at is not None and 0 <= now - reported_at <= REPORT_SECONDS


def retire(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> ClusterPlan:
    """Returns the next step for a cluster that is neither active nor pending."""
    now = ctx.observed.now
    if not record.served:
        return _delete(managed, "it never served")
    if not record.retired_at:
        return ClusterPlan(Plan(), replace(record, retired_at=math.ceil(now)))
    earliest = record.retired_at + deletion_delay(ctx.service)
    latest = earliest + drain_timeout(ctx.service)
    drain, pods = managed.serve.drain, managed.pods.active
    # While one of its Pods is still an endpoint, a client that is disconnected could come straight back.
    has_no_endpoint = not any(pod.metadata.uid in ctx.observed.endpoints for pod in pods)
    idle = drain.idle_for >= IDLE_SECONDS or (has_no_endpoint and is_recent(drain.reported_idle_at, now))
    if now >= earliest and (idle or not any(map(is_running, pods))):
        return _delete(managed, "it is retired, and has no request in flight")
    if now >= latest:
        return _delete(managed, f"it is retired, and {annotations.DRAIN_TIMEOUT} has passed")
    close = drain.needs_job and has_no_endpoint
    remark = f"RayCluster {managed.name} is retired, and is deleted after its delay, once its requests end"
    poll = _FAST_POLL_SECONDS if 0 <= now - earliest < _FAST_POLL_FOR_SECONDS else _POLL_SECONDS
    plan = Plan.of(Remark(remark), RequeueAfter(min(poll, (earliest if now < earliest else latest) - now)))
    return ClusterPlan(plan, record, [SubmitDrainJob(managed.name)] if close else [])


def keep_connections(managed: ManagedCluster, record: ClusterRecord) -> ClusterPlan:
    """Undoes, on a cluster that was taken back, what its drain did to the proxies."""
    drain, stored = managed.serve.drain, managed.stored_record()
    if not record.closes_connections or stored is None or stored.retired_at:
        return ClusterPlan(Plan(), record)
    if not drain.reopening:
        calls = [SubmitDrainJob(managed.name)] if drain.needs_job else []
        return ClusterPlan(Plan.of(RequeueAfter(_POLL_SECONDS)), record, calls)
    note = (
        f"Some proxies of RayCluster {managed.name} may still close each connection after one request, "
        f"until their Pods are replaced; the log of the Ray job {reopening_id(record.returns)} says why"
    )
    failed = drain.reopening == "failed"
    event = Event("KeepAliveNotRestored", "Reconcile", note, warning=True) if failed else None
    return ClusterPlan(Plan.of(event), replace(record, closes_connections=False))


def _delete(managed: ManagedCluster, why: str) -> ClusterPlan:
    """Deletes the cluster only if the service is unchanged, since a newer status may name it."""
    return ClusterPlan(Plan.of(delete_cluster(managed, why, check_owner=True)), None)
