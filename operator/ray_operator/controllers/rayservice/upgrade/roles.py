"""Decides which cluster is active and which is pending, and so whether an upgrade starts, goes on or ends."""

from functools import partial
from itertools import count

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api.annotations import UPGRADE_TIMEOUT
from ray_api.meta import ObjectMeta
from ray_api.queries import gcs_storage
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.clusters.admission import after_admission
from ray_operator.controllers.rayservice.clusters.hashes import can_update_in_place
from ray_operator.controllers.rayservice.eviction.decide import roles_for_copy, without_needless_copy
from ray_operator.controllers.rayservice.model import (
    DecisionContext,
    ManagedCluster,
    Observed,
    Records,
    Roles,
    named_in,
)
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import scaling, updates
from ray_operator.controllers.rayservice.spec import DesiredCluster, upgrades_enabled
from ray_operator.controllers.rayservice.traffic.route.route import Route
from ray_operator.controllers.rayservice.traffic.selector import Selector
from ray_operator.controllers.rayservice.upgrade import revert
from ray_operator.controllers.rayservice.upgrade.pacing import is_under_way
from ray_operator.controllers.rayservice.upgrade.restore import with_restored_clusters
from ray_operator.controllers.rayservice.upgrade.resume import current_step
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.resources import names
from ray_operator.resources.pods import redis
from ray_operator.state.stored import IncrementalUpgrade, ServiceState, TimedOutUpgrade


def assign_roles(ctx: DecisionContext, records: Records, state: ServiceState) -> Roles:
    """Returns the roles as they are now, changed as far as the spec calls for.

    A pending cluster that has traffic is never just dropped. It keeps its role until a rollback has moved the
    traffic and the capacity back.
    """
    stored, event = state.incremental if ctx.observed.gateway else None, None
    current = _current_roles(ctx, records, stored)
    step = current_step(ctx, records, current, stored)
    if _has_taken_over(ctx, records, current, step, stored):
        current, step = Roles(current.pending, ""), None
    if stored and stored.rolling_back and current.active != stored.active:
        note = f"RayCluster {stored.active} is gone or has failed, so the upgrade cannot be rolled back"
        event = Event("RollbackImpossible", "Reconcile", note, warning=True)
    if ctx.desired is None:
        return current._replace(incremental=step, event=event)
    wanted = (
        roles_for_copy(ctx.desired, current, records, partial(_new_name, ctx.observed))
        or revert.roles_after_rollback(ctx, current, records, state.release)
        or revert.roles_after_revert(ctx, ctx.desired, current, records, state.timed_out_upgrade)
        or _roles_for_spec(ctx, ctx.desired, current, records, state.timed_out_upgrade)
    )
    if step is None:
        return _keeping_kuberays_capacity(ctx, records, wanted)._replace(event=event)
    if revert.is_going_back(ctx, wanted, state.release):
        step = replace(step, step=100, interval=0)  # As fast as the other cluster's replicas start.
    if ctx.desired.replaces or (ctx.clusters[step.active].head_is_leaving and wanted.pending == step.pending):
        # The old head has little time, and its autoscaler frees no room any more.
        step = replace(step, surge=100, step=100, interval=0)
    if wanted.pending == step.pending:
        return wanted._replace(incremental=replace(step, rolling_back=False))
    if step.rolling_back and step.finished and not is_under_way(step):
        return wanted
    # A third spec gets a cluster of its own afterwards. Until then, both keep their own Serve configs.
    target = current.active if wanted.target == current.active else ""
    return Roles(*current.both, target, wanted.blocker, replace(step, rolling_back=True))


def _current_roles(ctx: DecisionContext, records: Records, stored: IncrementalUpgrade | None) -> Roles:
    """Returns the roles in status, corrected for a lost cluster, a restore and a switch just made."""
    active, pending = named_in(ctx.service.status)
    live = {name for name, record in records.items() if not record.retired_at}
    if stored and not (active or pending) and {stored.active, stored.pending} <= live:
        return Roles(stored.active, stored.pending)  # A restore keeps annotations, but loses the status.
    active = active if active in ctx.clusters else ""
    pending = pending if pending not in ctx.observed.names_taken else ""
    # A switch takes effect when the serve Service's selector changes. Status only follows it.
    # Between the steps of an incremental upgrade, a Service that was kept only follows the larger share.
    in_steps = stored and (stored.active, stored.pending) == (active, pending)
    for selected in () if in_steps else Selector(ctx).shares().keys() & live:
        if records[selected].served or ctx.stored_record(selected) is None:
            active, pending = (selected, "") if selected == pending else (active or selected, pending)
    return with_restored_clusters(ctx, records, Roles(active, pending))


def _has_taken_over(
    ctx: DecisionContext,
    records: Records,
    roles: Roles,
    step: IncrementalUpgrade | None,
    stored: IncrementalUpgrade | None,
) -> bool:
    """Whether the route is to have only the pending cluster from now on."""
    if roles.pending not in records:
        return False
    if step:
        return step.finished and step.pending_weight == 100
    # With no active cluster there is no traffic to move, so the route goes straight to the pending one.
    return not roles.active and records[roles.pending].served and bool(stored or Route(ctx).is_wanted)


def _roles_for_spec(
    ctx: DecisionContext,
    desired: DesiredCluster,
    current: Roles,
    records: Records,
    timed_out: TimedOutUpgrade | None,
) -> Roles:
    """Returns the roles that the spec calls for: keep the pending cluster, drop it, or name a new one."""
    records, current = after_admission(ctx, records), without_needless_copy(current, records)
    active, pending, hashes = current.active, current.pending, desired.upgrade_hashes
    pending_hashes = _pending_hashes(ctx, desired, current, records)
    if active and timed_out and not updates.fits(ctx, active, records[active]):
        message = f"{UPGRADE_TIMEOUT} ended the upgrade, and the next edit starts another"
        return Roles(
            active, "", blocker=Blocker(ServiceReason.UPGRADE_TIMED_OUT, message, quote=timed_out.cause)
        )
    # Checked before the revert below, so that an upgrade which KubeRay began for an in-place field finishes.
    if pending_hashes == hashes:
        return Roles(active, pending, pending)
    if active and updates.fits(ctx, active, records[active]):
        return Roles(active, "", active)
    if pending_hashes is not None and can_update_in_place(pending_hashes, hashes):
        return Roles(active, pending, pending)
    if active and ctx.suspends_clusters:
        message = (
            "spec.rayClusterConfig.suspend is true, so the new cluster that the spec needs is not created"
        )
        return Roles(active, "", blocker=Blocker(Reason.SUSPENDING, message))
    # A suspended cluster has no Pods that the strategy None could spare, and must not resume with old ones.
    if active and not upgrades_enabled(ctx.service, ctx.settings) and not records[active].suspended:
        message = (
            "spec.rayClusterConfig has changes that need a new cluster, and the upgrade strategy is None; "
            "set spec.upgradeStrategy.type to NewCluster"
        )
        return Roles(active, pending, pending or active, Blocker(ServiceReason.UPGRADE_DISABLED, message))
    if active and (shared := shared_storage(ctx, ctx.clusters[active])):
        return Roles(active, "", blocker=Blocker(ServiceReason.SHARED_STORAGE, shared))
    if not pending or pending_hashes is not None:
        pending = _new_name(ctx.observed)
    return Roles(active, pending, pending)


def _pending_hashes(
    ctx: DecisionContext, desired: DesiredCluster, current: Roles, records: Records
) -> tuple[str, ...] | None:
    """Returns the pending cluster's upgrade hashes: None if there is none, and empty if it is of no use."""
    if (record := records.get(current.pending)) is None:
        return None
    # Neither a running Serve nor the workers' probes can change to new options.
    unfit = not (desired.fits_start_of(record) and desired.fits_auth_of(record))
    needless = current.active and updates.is_called_off(ctx, current.active, records[current.active])
    if unfit or needless or updates.why_new_cluster(ctx, current.pending, record):
        return ()
    return record.upgrade_hashes


def _keeping_kuberays_capacity(ctx: DecisionContext, records: Records, roles: Roles) -> Roles:
    """Holds back a Serve config whose own `target_capacity` KubeRay replaced with 100, until an edit."""
    if not (ctx.desired and ctx.owner.awaiting_edit and Route(ctx).is_wanted) or roles.target != roles.active:
        return roles
    own = scaling.target_capacity(ctx.desired.config, None)
    if own is None or own == 100 or roles.active not in records or records[roles.active].sent_config:
        return roles
    difference = "KubeRay runs Serve with a target_capacity of 100, and not with that in spec.serveConfigV2"
    return roles._replace(target="", blocker=roles.blocker or awaiting_edit(difference))


def _sharing(what: str, managed: ManagedCluster, remedy: str) -> str:
    return f"a new cluster would share {what} with RayCluster {managed.name}; {remedy}"


def shared_storage(ctx: DecisionContext, managed: ManagedCluster) -> str | None:
    """Says in which storage both this cluster and a new one would keep their state, if in any."""
    new, old = gcs_storage(ctx.service.spec.ray_cluster_config), gcs_storage(managed.cluster.spec)
    if new.claim_name and (new.claim_name, new.sub_path or "") == (old.claim_name, old.sub_path or ""):
        remedy = "remove storage.claimName, or give it or subPath a new value"
        return _sharing(f"PersistentVolumeClaim {new.claim_name}", managed, remedy)
    metadata = ObjectMeta(
        namespace=ctx.service.metadata.namespace, annotations=ctx.service.metadata.annotations
    )
    desired = redis.storage(RayCluster(metadata=metadata, spec=ctx.service.spec.ray_cluster_config))
    if desired and managed.valid and desired == redis.storage(managed.cluster):
        remedy = "remove externalStorageNamespace, or give it a new value"
        return _sharing(f"the Redis storage namespace {desired.namespace}", managed, remedy)
    return None


def _new_name(observed: Observed) -> str:
    """Derives a name from the resourceVersion. Writing it to status changes that, so no name comes twice."""
    metadata = observed.service.metadata
    suffixes = (names.derived_suffix(metadata.uid, metadata.resource_version, str(n)) for n in count())
    return next(name for suffix in suffixes if (name := f"{metadata.name}-{suffix}") not in observed.clusters)
