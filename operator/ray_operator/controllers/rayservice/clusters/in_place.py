"""Patches a running cluster with the edits that need no new one, and reports those that it cannot apply."""

from collections.abc import Iterable, Iterator

import msgspec

from controller_runtime.patches import merge_patch
from ray_api import conditions as types
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.raycluster import RayCluster
from ray_api.validation import validate_cluster
from ray_operator.controllers.rayservice.clusters import edits
from ray_operator.controllers.rayservice.clusters.hashes import POD_ANNOTATIONS, Path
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


def _cluster_blocker(managed: ManagedCluster) -> Blocker | None:
    """Passes on the cluster's UpToDate condition: an edit is in effect only once that is true."""
    condition = find(managed.cluster.status.conditions, types.UP_TO_DATE)
    if condition is None or condition.observed_generation != managed.cluster.metadata.generation:
        return Blocker(ServiceReason.UPDATING, f"RayCluster {managed.name} has not reported on its spec yet")
    if condition.status != "True":
        return passed_on(managed.cluster, condition).about(f"RayCluster {managed.name}")
    return None
