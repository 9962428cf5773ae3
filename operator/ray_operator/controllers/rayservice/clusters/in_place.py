"""Patches a running cluster with the edits that need no new one, and reports those that it cannot apply."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from controller_runtime.patches import merge_patch
from ray_api import conditions as types
from ray_api.alpha import RETAIN
from ray_api.meta import Condition, Json
from ray_api.problems import Problem
from ray_api.queries import gcs_storage, uses_rocksdb
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_api.validation import validate_cluster
from ray_operator.controllers.rayservice.clusters import edits
from ray_operator.controllers.rayservice.clusters.hashes import POD_ANNOTATIONS, Path, key_of
from ray_operator.controllers.rayservice.model import ClusterUpdate, DecisionContext, ManagedCluster
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.reconcile.cluster_readiness import passed_on
from ray_operator.reconcile.conditions import find
from ray_operator.reconcile.plan import Blocker, Plan, Remark
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import ClusterRecord

_POLICY = key_of(("spec", "gcsFaultToleranceOptions", "storage", "deletionPolicy"))


def update_in_place(
    ctx: DecisionContext, desired: DesiredCluster, managed: ManagedCluster, record: ClusterRecord
) -> tuple[ClusterUpdate | None, Plan]:
    """Returns the cluster's update, if one is needed, and what to report about the edits."""
    name = managed.name
    found = edits.find(ctx, desired, managed.cluster, record)
    deferred = f"RayCluster {name} differs from the spec in {_describe(found.deferred)}"
    report = Plan.of(
        *_not_applicable(ctx, managed, record), awaiting_edit(deferred) if found.deferred else None
    )
    if found.record == record:
        return None, Plan.of(report, _cluster_blocker(managed))
    what = _describe(found.applied)
    if managed.valid and (problem := _first_problem(found.cluster)):
        message = f"the change to {what} would make RayCluster {name} invalid: {problem}"
        return None, Plan.of(report, Blocker(ServiceReason.NOT_APPLIED, message))
    update = ClusterUpdate(merge_patch(edits.as_json(managed.cluster), found.cluster), found.record, what)
    updating = Blocker(ServiceReason.UPDATING, f"RayCluster {name} is being updated: {what}")
    return update, Plan.of(report, updating)


def retaining(service: RayService, managed: ManagedCluster) -> Json:
    """Returns the patch of its spec that gives the cluster's claim the `Retain` of the service's, if due."""
    spec = managed.cluster.spec
    asked, has = gcs_storage(service.spec.ray_cluster_config), gcs_storage(spec)
    due = asked.deletion_policy == RETAIN != has.deletion_policy and uses_rocksdb(spec) and not has.claim_name
    return {"gcsFaultToleranceOptions": {"storage": {"deletionPolicy": RETAIN}}} if due else {}


def retain_claim(ctx: DecisionContext, name: str, record: ClusterRecord) -> ClusterUpdate | None:
    """Passes `Retain` on to any cluster, since one that the spec no longer describes is the next to go."""
    if (
        ctx.desired is None
        or ctx.owner.awaiting_edit
        or not (change := retaining(ctx.service, ctx.clusters[name]))
    ):
        return None
    hashes = record.in_place_hashes | {_POLICY: ctx.desired.in_place_hashes[_POLICY]}
    return ClusterUpdate({"spec": change}, replace(record, in_place_hashes=hashes), "its claim is retained")


def _first_problem(cluster: Json) -> Problem | None:
    problems = validate_cluster(msgspec.convert(cluster, RayCluster))
    return next((each for each in problems if not each.tolerated), None)


def _describe(paths: Iterable[Path]) -> str:
    return listing([".".join(path[1:]) for path in paths]) or "its worker groups"


def _not_applicable(
    ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord
) -> Iterator[Blocker | Remark]:
    """Reports the fields that neither change a running cluster nor start an upgrade."""
    desired, cluster = ctx.service.metadata.annotations, managed.cluster
    if keys := [key for key in POD_ANNOTATIONS if desired.get(key) != cluster.metadata.annotations.get(key)]:
        message = (
            f"the annotation {listing(keys)} changes Pods, so RayCluster {managed.name} keeps its old value; "
            "edit a Pod template to get a new cluster"
        )
        yield Blocker(ServiceReason.NOT_APPLIED, message)
    config = ctx.service.spec.ray_cluster_config
    if config.suspend and not ctx.suspends_clusters and not cluster.spec.suspend:
        message = (
            f"RayCluster {managed.name} runs although spec.rayClusterConfig.suspend is true, which an "
            "earlier operator ignored; set it to false, and then to true again if the cluster is to stop"
        )
        yield Blocker(Reason.AWAITING_EDIT, message)
    if record.held:
        fields = _describe(tuple(key.split()) for key in record.held)
        message = (
            f"RayCluster {managed.name} keeps {fields} as at the takeover, since the spec's value would "
            "delete Pods; edit that field, or set the same value in the RayCluster"
        )
        yield Blocker(Reason.AWAITING_EDIT, message)
    if config.enable_in_tree_autoscaling:
        yield Remark(
            "Ray's autoscaler sets each group's replicas; rayClusterConfig's apply only to new clusters"
        )


def current_report(managed: ManagedCluster) -> Condition | None:
    """Returns the cluster's UpToDate condition, unless that is about an earlier spec."""
    found = find(managed.cluster.status.conditions, types.UP_TO_DATE)
    return found if found and found.observed_generation == managed.cluster.metadata.generation else None


def _cluster_blocker(managed: ManagedCluster) -> Blocker | None:
    """Passes on the cluster's UpToDate condition: an edit is in effect only once that is true."""
    if (condition := current_report(managed)) is None:
        return Blocker(ServiceReason.UPDATING, f"RayCluster {managed.name} has not reported on its spec yet")
    if condition.status != "True":
        return passed_on(managed.cluster, condition).about(f"RayCluster {managed.name}")
    return None
