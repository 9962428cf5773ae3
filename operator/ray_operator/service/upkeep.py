"""Looks after a cluster that has a role: its head's label, its Serve config, and edits made in place."""

from ray_api import conditions as types
from ray_operator.conditions import find
from ray_operator.service import config, in_place, traffic
from ray_operator.service.observed import Member
from ray_operator.service.roles import Roles
from ray_operator.service.situation import ServicePlan, Situation
from ray_operator.steps import Note


def tend(plan: ServicePlan, now: Situation, roles: Roles, member: Member) -> Note | None:
    """Returns what keeps the spec's config from running on the cluster, if that is meant for it."""
    goal = now.goal if member.name == roles.target else None
    traffic.label_head(plan, now, member)
    problem = config.tend(plan, now, member, goal)
    if goal is None:
        return None
    active, lagging = member.name == roles.active, ServicePlan(records=plan.records)
    if step := in_place.update(lagging, now, goal, member, active=active):
        plan.updates[member.name] = step
    plan.remarks += lagging.remarks
    # What blocks a pending cluster says more than what lags behind on it.
    if active or not problem:
        plan.notes += lagging.notes
    return _with_cluster_blocker(member, problem) if problem else None


def _with_cluster_blocker(member: Member, problem: Note) -> Note:
    """Serve waits for Pods, and only the cluster knows what those wait for."""
    if member.cluster.spec.suspend:
        message = (
            "it is suspended, and rayClusterConfig.suspend only reaches new clusters; "
            "set the RayCluster's own spec.suspend to false, unless a queue is to do that"
        )
        return Note(problem.reason, message)
    for kind in (types.ACCEPTED, types.READY):
        verdict = find(member.cluster.status.conditions, kind)
        if verdict and verdict.status == "False" and problem.reason != "ServeConfigFailed":
            return Note(problem.reason, f"{problem.message}; {verdict.message}")
    return problem
