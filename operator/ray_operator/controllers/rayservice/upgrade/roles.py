"""Decides which cluster is active and which is pending, and so whether an upgrade starts, goes on or ends."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from ray_api.annotations import UPGRADE_TIMEOUT
from ray_api.meta import ObjectMeta
from ray_api.queries import gcs_storage
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.clusters.admission import after_admission
from ray_operator.controllers.rayservice.hashes import can_update_in_place
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, Observed, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.spec import DesiredCluster, upgrades_enabled
from ray_operator.controllers.rayservice.traffic.services import selected_cluster
from ray_operator.controllers.rayservice.upgrade.restore import with_restored_clusters
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import names
from ray_operator.resources.pods import redis
from ray_operator.state.stored import ClusterRecord, TimedOutUpgrade


def assign_roles(
    ctx: DecisionContext, records: Mapping[str, ClusterRecord], timed_out: TimedOutUpgrade | None
) -> Roles:
    current = with_restored_clusters(ctx, records, current_roles(ctx, records))
    return roles_for_spec(ctx, ctx.desired, current, records, timed_out) if ctx.desired else current


def current_roles(ctx: DecisionContext, records: Mapping[str, ClusterRecord]) -> Roles:
    """Returns the roles in status, corrected for a lost cluster and for a traffic switch not yet in status.

    A switch takes effect when the serve Service's selector changes. Status only follows it.
    """
    observed, status = ctx.observed, ctx.service.status
    active = status.active_service_status.ray_cluster_name
    pending = status.pending_service_status.ray_cluster_name
    active = active if active in ctx.clusters else ""
    pending = pending if pending not in observed.names_taken else ""
    selected = selected_cluster(observed.service, observed.services)
    if selected in records and not records[selected].retired_at:
        switched = records[selected].served or ctx.clusters[selected].stored_record() is None
        if selected == pending and switched:
            return Roles(selected, "")
        if not active and selected != pending and switched:
            return Roles(selected, pending)
    return Roles(active, pending)


def roles_for_spec(
    ctx: DecisionContext,
    desired: DesiredCluster,
    current: Roles,
    records: Mapping[str, ClusterRecord],
    timed_out: TimedOutUpgrade | None,
) -> Roles:
    """Returns the roles that the spec calls for: keep the pending cluster, drop it, or name a new one."""
    records = after_admission(ctx, records)
    active, pending, hashes = current.active, current.pending, desired.upgrade_hashes
    pending_hashes = records[pending].upgrade_hashes if pending in records else None
    if pending in records and records[pending].start_options_hash not in ("", desired.start_options_hash):
        pending_hashes = ()  # Neither a running Serve nor the workers' probes can change to the new options.
    if active and timed_out and not can_update_in_place(records[active].upgrade_hashes, hashes):
        message = f"{UPGRADE_TIMEOUT} ended the upgrade, and the next edit starts another"
        return Roles(
            active, "", blocker=Blocker(ServiceReason.UPGRADE_TIMED_OUT, message, quote=timed_out.cause)
        )
    # Checked before the revert below, so that an upgrade which KubeRay began for an in-place field finishes.
    if pending_hashes == hashes:
        return Roles(active, pending, pending)
    if active and can_update_in_place(records[active].upgrade_hashes, hashes):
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
        message = f"a new cluster would share {shared.what} with RayCluster {active}; {shared.remedy}"
        return Roles(active, "", blocker=Blocker(ServiceReason.SHARED_STORAGE, message))
    if not pending or pending_hashes is not None:
        pending = _new_name(ctx.observed)
    return Roles(active, pending, pending)


class SharedStorage(NamedTuple):
    what: str
    remedy: str


def shared_storage(ctx: DecisionContext, managed: ManagedCluster) -> SharedStorage | None:
    """Returns the storage in which both this cluster and a new one would keep their state, if any."""
    new, old = gcs_storage(ctx.service.spec.ray_cluster_config), gcs_storage(managed.cluster.spec)
    if new.claim_name and (new.claim_name, new.sub_path or "") == (old.claim_name, old.sub_path or ""):
        remedy = "remove storage.claimName, or give it or subPath a new value"
        return SharedStorage(f"PersistentVolumeClaim {new.claim_name}", remedy)
    metadata = ObjectMeta(
        namespace=ctx.service.metadata.namespace, annotations=ctx.service.metadata.annotations
    )
    desired = redis.storage(RayCluster(metadata=metadata, spec=ctx.service.spec.ray_cluster_config))
    if desired and managed.valid and desired == redis.storage(managed.cluster):
        remedy = "remove externalStorageNamespace, or give it a new value"
        return SharedStorage(f"the Redis storage namespace {desired.namespace}", remedy)
    return None


def _new_name(observed: Observed) -> str:
    """Derives a name from the resourceVersion. Writing it to status changes that, so no name comes twice."""
    metadata = observed.service.metadata
    suffixes = (names.derived_suffix(metadata.uid, metadata.resource_version, str(n)) for n in count())
    return next(name for suffix in suffixes if (name := f"{metadata.name}-{suffix}") not in observed.clusters)
