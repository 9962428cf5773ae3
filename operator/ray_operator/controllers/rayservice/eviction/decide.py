"""Replaces a cluster whose head is terminating with a copy, or else lets that head go.

The head's preStop hook keeps it serving. Meanwhile the service is decided about as if its spec described
what the active cluster runs, so the copy is an ordinary upgrade that takes up no edit. The terminating Pod
and the copy's record are all the state there is.
"""

from collections.abc import Callable
from dataclasses import replace as updated

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api.annotations import PROMOTION, UPGRADE_TIMEOUT
from ray_api.rayservice import RayService
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.clusters.hashes import POD_ANNOTATIONS
from ray_operator.controllers.rayservice.model import (
    DecisionContext,
    ManagedCluster,
    Records,
    Roles,
    named_in,
)
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.spec import DesiredCluster, upgrades_enabled, validate
from ray_operator.reconcile.conditions import is_true
from ray_operator.reconcile.plan import Blocker
from ray_operator.state.stored import ClusterRecord, Release

# The copy is no release, so it is neither held nor given up.
_FOR_RELEASES = (UPGRADE_TIMEOUT, PROMOTION, *POD_ANNOTATIONS)


def while_replacing(ctx: DecisionContext, records: Records, release: Release | None) -> DecisionContext:
    """Returns the context with the active cluster in place of the spec, if that cluster needs a copy."""
    (name, pending), config = named_in(ctx.service.status), ctx.observed.config_to_copy
    active = ctx.clusters.get(name)
    returns = bool(release and release.rolled_back and release.previous_cluster in records.keys() - {name})
    if not (active and config and _needs_copy(ctx, active, records.get(pending), traffic_returns=returns)):
        return ctx
    service, record = _describing(ctx.service, active, config), records[name]
    if (described := validate(service, ctx.settings).desired) is None:
        return ctx
    # With the old cluster's hashes, the copy differs from the real spec exactly as that one did.
    desired = updated(
        described,
        upgrade_hashes=record.upgrade_hashes,
        in_place_hashes=record.in_place_hashes,
        config=config,
        replaces=name,
    )
    return ctx.asking_for(desired, service)


def _needs_copy(
    ctx: DecisionContext, active: ManagedCluster, pending: ClusterRecord | None, *, traffic_returns: bool
) -> bool:
    if is_stopping(ctx, active) or not upgrades_enabled(ctx.service, ctx.settings):
        return False
    is_copy = pending is not None and pending.replaces == active.name
    if pending and pending.served:
        return is_copy  # Whichever cluster is already taking over goes on.
    if traffic_returns:  # A rollback gives it to the cluster before this one.
        return False
    # Once the head is gone, the copy races the old cluster's new head.
    details = active.serve.details
    is_back = details is not None and bool(details.applications) and details.all_running
    return active.head_is_leaving or (is_copy and not is_back)


def _describing(service: RayService, active: ManagedCluster, config: ServeConfig) -> RayService:
    kept = {key: value for key, value in service.metadata.annotations.items() if key not in _FOR_RELEASES}
    found = active.cluster.metadata.annotations
    annotations = kept | {key: found[key] for key in POD_ANNOTATIONS if key in found}
    spec = replace(service.spec, ray_cluster_config=active.cluster.spec, serve_config_v2=config.json.decode())
    return replace(service, metadata=replace(service.metadata, annotations=annotations), spec=spec)


def roles_for_copy(
    desired: DesiredCluster, current: Roles, records: Records, new_name: Callable[[], str]
) -> Roles | None:
    """Makes a copy that is due the pending cluster. An upgrade that it displaces starts again afterwards."""
    active, pending = current.both
    if desired.replaces != active or not active:
        return current if desired.replaces else None  # It has just taken over, or none is due.
    if not pending or (pending in records and records[pending].replaces != active):
        pending = new_name()
    message = f"the head of RayCluster {active} was evicted or deleted, so a copy of that cluster replaces it"
    return Roles(active, pending, pending, Blocker(ServiceReason.REPLACING_HEAD, message))


def without_needless_copy(current: Roles, records: Records) -> Roles:
    """Drops a copy once the cluster that it was to replace serves again, or is being suspended."""
    record = records.get(current.pending)
    needless = current.active and record and record.replaces and not record.served
    return Roles(current.active, "") if needless else current


def started_event(active: str, copy: str) -> Event:
    note = (
        f"The head of RayCluster {active} is terminating. It serves on within its grace period, "
        f"until its copy, RayCluster {copy}, takes the traffic"
    )
    return Event(ServiceReason.REPLACING_HEAD, "Create", note)


def inherited(ctx: DecisionContext, record: ClusterRecord, records: Records) -> ClusterRecord:
    """Tells a copy that has taken over which Serve config failed on the old cluster, before it gets that."""
    if not record.replaces or (ctx.desired and ctx.desired.replaces):
        return record
    old = records.get(record.replaces)
    return replace(record, replaces="", rollback=old.rollback if old else None)


def is_stopping(ctx: DecisionContext, managed: ManagedCluster) -> bool:
    """Whether all of its Pods are being deleted for a suspension, which goes on even if it is reverted."""
    cluster = managed.cluster
    return (
        ctx.suspends_clusters
        or bool(cluster.spec.suspend)
        or is_true(cluster.status.conditions, types.CLUSTER_SUSPENDING)
    )


def lets_head_go(ctx: DecisionContext, roles: Roles, managed: ManagedCluster, record: ClusterRecord) -> bool:
    """Whether its head lingers for nothing, since no other cluster is about to take its requests."""
    awaited = record.served and roles.pending and not is_stopping(ctx, managed)
    return managed.head_is_leaving and not awaited
