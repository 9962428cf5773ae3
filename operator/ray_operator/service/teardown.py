"""Suspension and deletion, which both remove everything at once."""

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api import labels
from ray_operator.conditions import is_true
from ray_operator.kinds import RAY_CLUSTER, SERVICE
from ray_operator.service.observed import Observed
from ray_operator.service.situation import Phase
from ray_operator.steps import Delete, Note, Plan, Step


def suspend(plan: Plan, seen: Observed) -> Phase | None:
    """None unless the service is, or is being, suspended."""
    conditions = seen.service.status.conditions
    begun, done = is_true(conditions, types.SUSPENDING), is_true(conditions, types.SUSPENDED)
    if not seen.service.spec.suspend and not begun:
        return None
    # Status says that it has begun before anything goes, so it is finished even if the field is set back.
    left = not (begun or done) or _delete_clusters(plan, seen, "the service is suspended") | _delete_services(
        plan, seen
    )
    if left:
        plan.notes.append(Note("Suspending", "the clusters and Services are being deleted"))
    return "suspending" if left else "suspended"


def finalize(plan: Plan, seen: Observed) -> bool:
    """Returns whether the finalizer has to stay."""
    return "orphan" not in seen.service.metadata.finalizers and _delete_clusters(
        plan, seen, "the service is deleted"
    )


def _delete_clusters(plan: Plan, seen: Observed, why: str) -> bool:
    """Returns whether any is left."""
    owned = [member for member in seen.members.values() if is_controlled_by(member.cluster, seen.service)]
    for member in owned:
        if not member.deleted:
            # As read: a cluster that an orphaning delete has just let go of is then spared.
            action = Delete(RAY_CLUSTER, member.cluster, unchanged=True)
            plan.steps.append(
                Step(f"delete RayCluster {member.name}", "Delete", "RayCluster", [action], why=why)
            )
    return bool(owned)


def _delete_services(plan: Plan, seen: Observed) -> bool:
    owned = {
        name: live
        for name, live in seen.services.items()
        if is_controlled_by(live, seen.service) and labels.ORIGINATED_FROM_NAME in live.metadata.labels
    }
    for name, live in owned.items():
        if not live.metadata.deletion_timestamp:
            plan.steps.append(Step(f"delete Service {name}", "Delete", "Service", [Delete(SERVICE, live)]))
    return bool(owned)
