"""Suspension and deletion. Both delete the service's clusters, once the requests in flight have ended.

A cluster is suspended first, so its Pods drain while its Services exist. Deleting those would stop the head.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api import labels
from ray_api.alpha import RETAIN
from ray_api.annotations import SERVICE_FINALIZER
from ray_api.queries import gcs_storage
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.clusters.in_place import current_report, retaining
from ray_operator.controllers.rayservice.clusters.records import delete_cluster
from ray_operator.controllers.rayservice.drain.decide import drain_timeout
from ray_operator.controllers.rayservice.jobs import requests
from ray_operator.controllers.rayservice.model import (
    ManagedCluster,
    Observed,
    Phase,
    RunJob,
    ServiceDecision,
    belongs_to_service,
)
from ray_operator.controllers.rayservice.steps import ServiceStep
from ray_operator.controllers.rayservice.traffic.route.route import owned_objects
from ray_operator.controllers.rayservice.traffic.services import label_head
from ray_operator.kube.kinds import RAY_CLUSTER, SERVICE
from ray_operator.kube.pod_health import ray_is_ready
from ray_operator.kube.times import seconds
from ray_operator.reconcile.children import ChildStep
from ray_operator.reconcile.conditions import find, is_true
from ray_operator.reconcile.plan import Blocker, Delete, Part, Patch, Plan, RequeueAfter, Step, Stuck
from ray_operator.reconcile.reasons import Reason
from ray_operator.state.stored import LINGERS, ServiceState

_SUSPENDING = Blocker(
    Reason.SUSPENDING, "the clusters and Services are deleted once the requests in flight end"
)
_POLL = RequeueAfter(2.0)
_RELEASE_SECONDS = 60.0  # A cluster has at least this long to release a claim that is to stay.


def suspend(observed: Observed) -> ServiceDecision | None:
    """Returns the decision for a service that is suspended or being suspended, or else None."""
    service, conditions = observed.service, observed.service.status.conditions
    begun, done = is_true(conditions, types.SUSPENDING), is_true(conditions, types.SUSPENDED)
    if not service.spec.suspend and not begun:
        return None
    # Nothing is deleted until status says Suspending, so a suspension finishes even if it is reverted.
    suspending = ServiceDecision(
        plan=Plan.of(_SUSPENDING),
        state=ServiceState(v=1, gateway=observed.gateway is not None),
        finalizers={SERVICE_FINALIZER: True},
        phase=Phase.SUSPENDING,
    )
    if not begun and not done:
        return suspending
    children = owned_objects(observed) + [
        (SERVICE, live)
        for live in observed.services.values()
        if belongs_to_service(live, service) and labels.ORIGINATED_FROM_NAME in live.metadata.labels
    ]
    if not observed.clusters and not children:
        return replace(suspending, plan=Plan(), state=ServiceState(v=1), phase=Phase.SUSPENDED)
    condition = find(conditions, types.SUSPENDING)
    since = condition.last_transition_time if condition else None
    end = _end_clusters(observed, observed.clusters.values(), since, "the service is suspended")
    child_deletions = (
        Step(ChildStep.DELETE.key(kind.name, live.metadata.name), "Delete", kind.name, [Delete(kind, live)])
        for kind, live in children
        if not live.metadata.deletion_timestamp and not end.ending
    )
    plan = Plan.of(end.plan, *child_deletions, _SUSPENDING)
    return replace(suspending, plan=plan, ending=end.ending, ray_calls=end.ray_calls)


def finalize(observed: Observed) -> ServiceDecision:
    """Returns the decision for a deleted service. An undecodable cluster is left to the garbage collector."""
    metadata = observed.service.metadata
    if SERVICE_FINALIZER not in metadata.finalizers or "orphan" in metadata.finalizers:
        return ServiceDecision(plan=Plan(), finalizers={SERVICE_FINALIZER: False})
    owned = [each for each in observed.clusters.values() if is_controlled_by(each.cluster, observed.service)]
    end = _end_clusters(observed, owned, metadata.deletion_timestamp, "the service is deleted")
    return replace(end, finalizers={SERVICE_FINALIZER: bool(owned)})


def _end_clusters(
    observed: Observed, clusters: Iterable[ManagedCluster], since: str | None, why: str
) -> ServiceDecision:
    """Deletes each cluster that need not be waited for, and suspends the others."""
    service, parts, calls, ending = observed.service, list[Part](), [], []
    for managed in (each for each in clusters if not each.deleted):
        key, change = ServiceStep.SUSPEND_CLUSTER.key(managed.name), retaining(service, managed)
        refused = key in observed.failing and observed.failing[key].stuck is Stuck.FOR_GOOD
        if refused or observed.now >= seconds(since) + _longest_wait(service, managed):
            parts.append(delete_cluster(managed, why))
            continue
        if change or not managed.cluster.spec.suspend:
            patch = Patch(RAY_CLUSTER, managed.cluster, {"spec": {"suspend": True, **change}})
            parts.append(Step(key, "Update", "RayCluster", [patch], why=f"{why}, so its Pods drain"))
        if managed.head_is_leaving:
            parts.append(label_head(service, managed, leaves=True))
            calls.append(RunJob(managed.name, requests.let_head_go()))
        ending.append(managed.name)
    return ServiceDecision(plan=Plan.of(*parts, _POLL if ending else None), ending=ending, ray_calls=calls)


def _longest_wait(service: RayService, managed: ManagedCluster) -> float:
    """Returns how long its deletion may wait, for a claim that is to stay or for requests in flight."""
    if not managed.valid:
        return -math.inf
    report, head, record = current_report(managed), managed.pods.head, managed.stored_record()
    unconfirmed = report is None or report.reason in (Reason.STEP_FAILED, Reason.RETRYING)
    retains = gcs_storage(managed.cluster.spec).deletion_policy == RETAIN
    if retaining(service, managed) or (retains and unconfirmed):
        return max(drain_timeout(service), _RELEASE_SECONDS)
    lingers = head and LINGERS in head.metadata.annotations and ray_is_ready(head)
    return drain_timeout(service) if record and record.served and lingers else -math.inf
