"""Suspension and deletion. Both delete the service's clusters at once, without draining them."""

from collections.abc import Iterable

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api import labels
from ray_api.annotations import SERVICE_FINALIZER
from ray_operator.controllers.rayservice.clusters.records import delete_cluster
from ray_operator.controllers.rayservice.model import ManagedCluster, Observed, Phase, belongs_to_service
from ray_operator.controllers.rayservice.traffic.route.route import owned_objects
from ray_operator.kube.kinds import SERVICE
from ray_operator.reconcile.children import ChildStep
from ray_operator.reconcile.conditions import is_true
from ray_operator.reconcile.plan import Blocker, Delete, Plan, Step
from ray_operator.reconcile.reasons import Reason

_SUSPENDING = Blocker(Reason.SUSPENDING, "the clusters and Services are being deleted")


def suspend(observed: Observed) -> tuple[Plan, Phase] | None:
    """Returns the plan and the phase of a service that is suspended or being suspended, or else None."""
    service, conditions = observed.service, observed.service.status.conditions
    begun, done = is_true(conditions, types.SUSPENDING), is_true(conditions, types.SUSPENDED)
    if not service.spec.suspend and not begun:
        return None
    # Nothing is deleted until status says Suspending, so a suspension finishes even if it is reverted.
    if not begun and not done:
        return Plan.of(_SUSPENDING), Phase.SUSPENDING
    children = owned_objects(observed) + [
        (SERVICE, live)
        for live in observed.services.values()
        if belongs_to_service(live, service) and labels.ORIGINATED_FROM_NAME in live.metadata.labels
    ]
    if not observed.clusters and not children:
        return Plan(), Phase.SUSPENDED
    child_deletions = (
        Step(ChildStep.DELETE.key(kind.name, live.metadata.name), "Delete", kind.name, [Delete(kind, live)])
        for kind, live in children
        if not live.metadata.deletion_timestamp
    )
    cluster_deletions = _delete_clusters(observed.clusters.values(), "the service is suspended")
    return Plan.of(cluster_deletions, *child_deletions, _SUSPENDING), Phase.SUSPENDING


def finalize(observed: Observed) -> tuple[Plan, bool]:
    """Returns the plan for a deleted service, and whether its finalizer has to stay.

    An undecodable cluster is not in `observed`, and is left to the garbage collector.
    """
    finalizers = observed.service.metadata.finalizers
    if SERVICE_FINALIZER not in finalizers or "orphan" in finalizers:
        return Plan(), False
    owned = [each for each in observed.clusters.values() if is_controlled_by(each.cluster, observed.service)]
    return _delete_clusters(owned, "the service is deleted"), bool(owned)


def _delete_clusters(clusters: Iterable[ManagedCluster], why: str) -> Plan:
    return Plan.of(*(delete_cluster(each, why) for each in clusters if not each.deleted))
