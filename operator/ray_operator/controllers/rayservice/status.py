"""Computes a RayService's status from what was observed and what the steps have just done."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from ray_api import conditions as types
from ray_api.annotations import UPGRADE_TIMEOUT
from ray_api.raycluster import HeadInfo, RayClusterStatus
from ray_api.rayservice import ClusterServeStatus, RayServiceStatus
from ray_operator.controllers.rayservice.model import Observed, Phase, ServiceDecision, named_in
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve.applications import Listing, budget, list_applications
from ray_operator.controllers.rayservice.traffic.route.http_route import live_route, traffic_percentages
from ray_operator.controllers.rayservice.traffic.services import live_serve_service
from ray_operator.controllers.rayservice.upgrade.stage import Stage
from ray_operator.controllers.rayservice.upgrade.timeouts import INITIALIZING_TIMED_OUT, was_just_admitted
from ray_operator.kube.gateway_api import HTTP_ROUTE
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.conditions import Conditions, describe, find, is_true, reason_of
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Blocker, Plan, Remark
from ray_operator.reconcile.wording import count

_NO_CLUSTER = RayClusterStatus(
    desired_cpu="0", desired_memory="0", desired_gpu="0", desired_tpu="0", head=HeadInfo()
)
_SUSPENSION_REASONS = (types.SUSPEND_IN_PROGRESS, types.SUSPEND_COMPLETE)


def compute(
    observed: Observed, decision: ServiceDecision, outcome: Outcome, conditions: Conditions
) -> RayServiceStatus:
    """Returns the new status. `lastUpdateTime` is left as it was, so an unchanged status compares equal."""
    if observed.undecodable_cluster:
        conditions.set_up_to_date(observed.validated.problems, decision.plan)
        return replace(observed.service.status, conditions=conditions.result())
    service, old, validated = observed.service, observed.service.status, observed.validated
    conditions.set_accepted(validated.problems, validated.warnings)
    listings = _listings(observed, (decision.active, decision.pending))
    conditions.set_up_to_date(
        validated.problems, _with_left_out(outcome.with_failures(decision.plan), listings)
    )
    if (
        decision.phase is Phase.UNSUPPORTED
        and old.conditions
        and not live_serve_service(service, observed.services)
    ):
        # Its traffic goes through a Gateway, of which nothing is known here.
        return replace(old, conditions=conditions.result(), observed_generation=service.metadata.generation)
    stopped = decision.phase in (Phase.SUSPENDING, Phase.SUSPENDED)
    endpoints = 0 if stopped or decision.phase is Phase.TIMED_OUT else len(observed.endpoints)
    if stopped:
        _set_suspension(conditions, old, done=decision.phase is Phase.SUSPENDED)
    else:
        _set_ready(conditions, observed, decision, endpoints)
        _set_upgrade(conditions, old, decision)
        _set_resumed(conditions, old)
        if decision.phase is not Phase.UNSUPPORTED:
            _set_rollback(conditions, decision)
    active, pending = (
        _with_share(_cluster_status(observed, name, listings), observed, decision, outcome)
        for name in (decision.active, decision.pending)
    )
    return replace(
        old,
        conditions=conditions.result(),
        service_status="Running" if endpoints else "",
        num_serve_endpoints=endpoints,
        active_service_status=active,
        pending_service_status=pending,
        observed_generation=service.metadata.generation,
    )


def unblocks_next_step(old: RayServiceStatus, new: RayServiceStatus) -> bool:
    """Whether the next step depends on this change of status, so that a reconcile is due at once."""
    before, after = (
        (named_in(each), is_true(each.conditions, types.SUSPENDING), reason_of(each.conditions, types.READY))
        for each in (old, new)
    )
    return before != after


def _set_ready(conditions: Conditions, observed: Observed, decision: ServiceDecision, endpoints: int) -> None:
    status = observed.service.status
    before = reason_of(status.conditions, types.READY)
    subject = "The HTTPRoute" if decision.routes_traffic else "The serve Service"
    if endpoints:
        message = f"{subject} has {count(endpoints, 'endpoint')}"
        conditions.set(types.READY, True, types.NON_ZERO_SERVE_ENDPOINTS, message)
    elif decision.phase is Phase.TIMED_OUT or before == types.INITIALIZING_TIMEOUT:
        conditions.set_false(types.READY, Blocker(types.INITIALIZING_TIMEOUT, INITIALIZING_TIMED_OUT))
    elif observed.validated.problems:
        conditions.set(types.READY, False, types.VALIDATION_FAILED, describe(observed.validated.problems))
    elif before in (types.NON_ZERO_SERVE_ENDPOINTS, types.ZERO_SERVE_ENDPOINTS) or (
        # A restored service has no conditions, but it has served.
        before in (types.VALIDATION_FAILED, "") and decision.active
    ):
        conditions.set_false(types.READY, Blocker(types.ZERO_SERVE_ENDPOINTS, f"{subject} has no endpoint"))
    elif observed.service.spec.ray_cluster_config.suspend:
        message = "No Pod starts while spec.rayClusterConfig.suspend is true"
        conditions.set(types.READY, False, types.INITIALIZING, message)
    else:
        # The initializing timeout counts from here, and not while there was nothing to wait for.
        restart = before in _SUSPENSION_REASONS or (
            before == types.VALIDATION_FAILED and not status.pending_service_status.ray_cluster_name
        )
        restart = restart or was_just_admitted(observed.service)
        conditions.set(
            types.READY, False, types.INITIALIZING, f"{subject} has no endpoint yet", restart=restart
        )


def _set_upgrade(conditions: Conditions, old: RayServiceStatus, decision: ServiceDecision) -> None:
    kind = types.UPGRADE_IN_PROGRESS
    if decision.active and decision.pending:
        # The upgrade timeout counts from here.
        rolls_back = decision.stage is Stage.ROLLING_BACK
        called_off = is_true(old.conditions, types.ROLLBACK_IN_PROGRESS) and not rolls_back
        restart = called_off or decision.pending != old.pending_service_status.ray_cluster_name
        message = f"RayCluster {decision.pending} is to replace {decision.active}"
        conditions.set(kind, True, types.BOTH_CLUSTERS_EXIST, message, restart=restart)
    elif decision.active:
        conditions.set(kind, False, types.NO_PENDING_CLUSTER, "No new cluster is pending")
    elif reason_of(old.conditions, kind) in ("", types.INITIALIZING, *_SUSPENSION_REASONS):
        conditions.set(kind, False, types.INITIALIZING, "No cluster has served yet")
    else:
        conditions.set(kind, None, types.NO_ACTIVE_CLUSTER, "The active cluster is gone")


def _set_suspension(conditions: Conditions, old: RayServiceStatus, *, done: bool) -> None:
    reason = types.SUSPEND_COMPLETE if done else types.SUSPEND_IN_PROGRESS
    message = "The service is suspended" if done else "The service is being suspended"
    for kind in (types.READY, types.UPGRADE_IN_PROGRESS, types.ROLLBACK_IN_PROGRESS):
        conditions.set(kind, False, reason, message)
    begun = done or is_true(old.conditions, types.SUSPENDING)
    conditions.set(types.SUSPENDING, not done, reason if begun else types.SUSPEND_REQUESTED, message)
    if done or find(old.conditions, types.SUSPENDED):
        conditions.set(types.SUSPENDED, done, reason, message)


def _set_resumed(conditions: Conditions, old: RayServiceStatus) -> None:
    conditions.keep(types.SUSPENDING)
    if find(old.conditions, types.SUSPENDED):
        conditions.set(types.SUSPENDED, False, types.RESUMED, "The service has been resumed")


def _listings(observed: Observed, names: Iterable[str]) -> dict[str, Listing]:
    """Returns the applications of each cluster whose dashboard answered. They share one budget equally."""
    clusters = filter(None, map(observed.clusters.get, names))
    answers = {each.name: each.serve.details for each in clusters if each.serve.details}
    share = budget(observed.service) // len(answers) if answers else 0
    return {name: list_applications(details, share) for name, details in answers.items()}


def _with_left_out(plan: Plan, listings: Mapping[str, Listing]) -> Plan:
    """Adds what status leaves out to the message of UpToDate, without changing its status or reason."""
    notes = [f"RayCluster {name}: {each.left_out}" for name, each in listings.items() if each.left_out]
    return Plan.of(
        plan, *(Blocker(plan.blockers[0].reason, note) if plan.blockers else Remark(note) for note in notes)
    )


def _cluster_status(observed: Observed, name: str, listings: Mapping[str, Listing]) -> ClusterServeStatus:
    managed = observed.clusters.get(name)
    return ClusterServeStatus(
        ray_cluster_name=name,
        ray_cluster_status=managed.cluster.status
        if managed and managed.cluster.status.conditions
        else _NO_CLUSTER,
        application_statuses=listings[name].applications if name in listings else {},
    )


def _set_rollback(conditions: Conditions, decision: ServiceDecision) -> None:
    """Sets RollbackInProgress during a rollback, and removes it otherwise."""
    upgrade, release = decision.incremental, decision.state.release if decision.state else None
    if release and release.rolled_back and decision.active and decision.pending:
        message = f"Traffic returns from RayCluster {release.cluster} to {release.previous_cluster}"
        conditions.set(types.ROLLBACK_IN_PROGRESS, True, ServiceReason.RELEASE_ROLLED_BACK, message)
        return
    if upgrade is None or not upgrade.rolling_back:
        conditions.remove(types.ROLLBACK_IN_PROGRESS)
        return
    timed_out = any(each.reason == ServiceReason.UPGRADE_TIMED_OUT for each in decision.plan.blockers)
    cause = f"{UPGRADE_TIMEOUT} has passed" if timed_out else "the spec has changed"
    reason = ServiceReason.UPGRADE_TIMED_OUT if timed_out else types.DESIRED_CLUSTER_SPEC_CHANGED
    message = f"Traffic returns from RayCluster {upgrade.pending} to {upgrade.active}, since {cause}"
    conditions.set(types.ROLLBACK_IN_PROGRESS, True, reason, message)


def _with_share(
    block: ClusterServeStatus, observed: Observed, decision: ServiceDecision, outcome: Outcome
) -> ClusterServeStatus:
    """Adds a cluster's capacity and traffic. KubeRay would rebuild the route from them, so they stay."""
    name, old, upgrade = block.ray_cluster_name, observed.service.status, decision.incremental
    if not (name and decision.routes_traffic):
        return block
    capacity = 100 if name == decision.active or not decision.active else 0
    if upgrade:
        capacity = upgrade.active_capacity if name == decision.active else upgrade.pending_capacity
    route = next(iter(outcome.written(HTTP_ROUTE)), None) or live_route(observed)
    # A first deployment has no route yet.
    share = traffic_percentages(observed, route).get(name, 0) if route and decision.active else None
    blocks = (old.active_service_status, old.pending_service_status)
    earlier = next((each for each in blocks if each.ray_cluster_name == name), block)
    moved = share not in (None, earlier.traffic_routed_percent)
    when = timestamp(observed.now) if moved else earlier.last_traffic_migrated_time
    return replace(
        block, target_capacity=capacity, traffic_routed_percent=share, last_traffic_migrated_time=when
    )
