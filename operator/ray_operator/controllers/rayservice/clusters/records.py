"""Builds a service's RayClusters, and stores each one's `ClusterRecord` in an annotation on it."""

from collections.abc import Mapping

import msgspec

from controller_runtime.objects import controller_of
from ray_api import annotations, rayservice
from ray_api import conditions as types
from ray_api.meta import Json
from ray_api.queries import is_incremental
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.clusters.hashes import (
    GROUPS,
    in_place_fields,
    in_place_hashes,
    upgrade_hashes,
)
from ray_operator.controllers.rayservice.model import ClusterUpdate, DecisionContext, ManagedCluster, named_in
from ray_operator.controllers.rayservice.spec import DesiredCluster, upgrades_enabled
from ray_operator.controllers.rayservice.steps import ServiceStep
from ray_operator.kube.kinds import RAY_CLUSTER, RAY_SERVICE
from ray_operator.reconcile.conditions import is_true, reason_of
from ray_operator.reconcile.metadata import metadata_patch
from ray_operator.reconcile.ownership import Owner, adoption_patch
from ray_operator.reconcile.plan import Create, Delete, Patch, Step
from ray_operator.reconcile.takeover import written_by_kuberay
from ray_operator.resources.cluster_spec import spec_as_json
from ray_operator.resources.services import origin_labels
from ray_operator.settings import Settings
from ray_operator.state import stored
from ray_operator.state.digests import kuberay_style
from ray_operator.state.stored import ClusterRecord

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def with_proxy(record: ClusterRecord, http_options: Json) -> ClusterRecord:
    """Returns the record with Serve's port. On loopback Serve is behind a sidecar, so none is recorded."""
    port = http_options.get("port")
    reachable = isinstance(port, int) and 0 < port < 65536 and http_options.get("host") not in _LOOPBACK
    tls = reachable and bool(http_options.get("ssl_certfile"))
    return msgspec.structs.replace(record, proxy_port=port if reachable else 0, proxy_tls=tls)


def manifest(service: RayService, desired: DesiredCluster, name: str) -> Json:
    record = ClusterRecord(
        v=1,
        upgrade_hashes=desired.upgrade_hashes,
        in_place_hashes=desired.in_place_hashes,
        start_options_hash=desired.start_options_hash,
        started_with=desired.unreported_options,
        replaces=desired.replaces,
        suspended=bool(service.spec.ray_cluster_config.suspend),
    )
    ours = _record_annotations(with_proxy(record, desired.start_options["http_options"]), active=False)
    spec = spec_as_json(service.spec.ray_cluster_config)
    if is_incremental(service.spec) and service.status.active_service_status.ray_cluster_name:
        for group in spec.get(GROUPS, ()):
            group.pop("replicas", None)  # It grows from `minReplicas`, as its capacity is raised.
    own_labels = {**service.metadata.labels, **origin_labels(rayservice.KIND, service.metadata.name)}
    annotated = stored.cluster_annotations(service.metadata.annotations)
    annotated |= {key: value for key, value in ours.items() if value is not None}
    return Owner(kind=RAY_SERVICE, obj=service).manifest(RAY_CLUSTER, name, own_labels, annotated, spec=spec)


def create_cluster(service: RayService, desired: DesiredCluster, name: str) -> Step:
    action = Create(RAY_CLUSTER, manifest(service, desired, name))
    return Step(ServiceStep.CREATE_CLUSTER.key(name), "Create", "RayCluster", [action])


def _record_annotations(record: ClusterRecord, *, active: bool) -> dict[str, str | None]:
    """Returns the record's annotation, and those that KubeRay reads if it takes the cluster back.

    KubeRay ignores an active cluster's hash, because the version is not its own. It always trusts a pending
    cluster's hash, and would replace that cluster, unless the number of groups is missing.
    """
    hashed = {
        key: value
        for key, value in record.in_place_hashes.items()
        if key.startswith("spec") and GROUPS not in key
    }
    hashes = record.upgrade_hashes
    return {
        stored.CLUSTER_RECORD: stored.write(record),
        annotations.KUBERAY_VERSION: stored.KUBERAY_VERSION,
        annotations.SPEC_HASH: kuberay_style([hashes, hashed]),
        annotations.NUM_WORKER_GROUPS: str(len(hashes) - 1) if active and hashes else None,
    }


def initial_record(ctx: DecisionContext, managed: ManagedCluster) -> ClusterRecord:
    """Returns the first record for a cluster that KubeRay created."""
    service, cluster = ctx.service, managed.cluster
    served = managed.name != service.status.pending_service_status.ray_cluster_name
    current = ctx.desired if managed.name == _up_to_date_for_kuberay(service, ctx.settings) else None
    if not managed.valid:
        hashes, in_place = (current.upgrade_hashes, current.in_place_hashes) if current else ((), {})
        return ClusterRecord(v=1, upgrade_hashes=hashes, in_place_hashes=in_place, served=served)
    fields = in_place_fields(
        cluster.spec,
        # Its other labels and annotations may be anybody's, and must never be removed.
        _only(cluster.metadata.labels, service.metadata.labels),
        _only(cluster.metadata.annotations, service.metadata.annotations),
    )
    return ClusterRecord(
        v=1,
        upgrade_hashes=current.upgrade_hashes if current else upgrade_hashes(cluster.spec),
        in_place_hashes=in_place_hashes(fields),
        served=served,
    )


def _only(found: Mapping[str, str], keys: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in found.items() if key in keys}


def _up_to_date_for_kuberay(service: RayService, settings: Settings) -> str | None:
    """Returns the cluster that matches the spec according to KubeRay's status, if that status is current.

    This is more reliable than comparing the specs, which admission webhooks and direct edits can change.
    """
    status = service.status
    if (
        written_by_kuberay(status.conditions, status.observed_generation)
        and status.observed_generation == service.metadata.generation
        and upgrades_enabled(service, settings)
        and not is_true(status.conditions, types.ROLLBACK_IN_PROGRESS)
        and reason_of(status.conditions, types.READY) != types.VALIDATION_FAILED
    ):
        active, pending = named_in(status)
        return pending or active
    return None


def write_cluster(
    ctx: DecisionContext, name: str, record: ClusterRecord, update: ClusterUpdate | None, *, active: bool
) -> Step | None:
    """Returns the step that stores the record and adopts an orphan, or else the one that makes the update.

    The two are written separately, so that a spec which the API server refuses does not block the record.
    """
    cluster = ctx.clusters[name].cluster
    metadata = _record_patch(cluster, record, active=active)
    origin = origin_labels(rayservice.KIND, ctx.service.metadata.name)
    if not origin.items() <= cluster.metadata.labels.items():
        metadata["labels"] = origin
    if is_orphan := controller_of(cluster) is None:
        metadata.update(adoption_patch(ctx.owner, cluster))
    if metadata:
        action = Patch(RAY_CLUSTER, cluster, {"metadata": metadata})
        key = ServiceStep.ANNOTATE_CLUSTER.key(name)
        return Step(key, "Update", "", [action], check_owner=is_orphan, failed_subject="RayCluster")
    if update is None:
        return None
    metadata = update.patch.get("metadata", {})
    ours = _record_patch(cluster, update.record, active=active).get("annotations", {})
    metadata = {**metadata, "annotations": metadata.get("annotations", {}) | ours}
    action = Patch(RAY_CLUSTER, cluster, {**update.patch, "metadata": metadata})
    return Step(ServiceStep.UPDATE_CLUSTER.key(name), "Update", "RayCluster", [action], why=update.why)


def _record_patch(cluster: RayCluster, record: ClusterRecord, *, active: bool) -> Json:
    ours = _record_annotations(record, active=active or bool(record.retired_at))
    return dict(metadata_patch(cluster, ours, {}).get("metadata", {}))


def delete_cluster(managed: ManagedCluster, why: str, *, check_owner: bool = False) -> Step:
    """Deletes the cluster only if it is unchanged, which spares one that `--cascade=orphan` has released."""
    key, action = ServiceStep.DELETE_CLUSTER.key(managed.name), Delete(RAY_CLUSTER, managed.cluster, True)
    return Step(key, "Delete", "RayCluster", [action], why=why, check_owner=check_owner)
