"""Computes a RayCluster's status from what was observed and what the steps have just done."""

from typing import Any

from msgspec.structs import replace

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.raycluster import HeadInfo, RayClusterStatus
from ray_operator.controllers.raycluster import idle, readiness
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import POD, SERVICE
from ray_operator.kube.pod_health import is_ready, is_running
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import Child
from ray_operator.reconcile.conditions import Causes, Conditions, is_true
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Plan
from ray_operator.reconcile.reasons import Reason


def warnings(observed: Observed) -> list[Problem]:
    return [*idle.serve_warnings(observed), *observed.validated.warnings]


def compute(
    observed: Observed, decision: ClusterDecision, outcome: Outcome
) -> tuple[RayClusterStatus, Causes]:
    """Returns the new status and its causes. `lastUpdateTime` stays, so that no change compares equal."""
    cluster, old = observed.cluster, observed.cluster.status
    pods = _pods_after(observed, decision, outcome)
    not_ready = readiness.why_not_ready(observed, decision, pods, outcome.failures)
    conditions = Conditions(old.conditions, cluster.metadata.generation, observed.now)
    conditions.set_accepted(observed.validated.problems, warnings(observed))
    suspended = decision.suspended and pods.empty
    if suspended:
        conditions.remove(types.READY)  # Helm and Flux would wait for it to turn true.
    elif not_ready:
        conditions.set_false(types.READY, not_ready)
    else:
        conditions.set(types.READY, True, "AllPodsReady")
    plan = outcome.with_failures(decision.plan)
    # The first blocker gives the reason, and a failed read or write is the most useful.
    blockers = sorted(plan.blockers, key=lambda blocker: blocker.reason != Reason.STEP_FAILED)
    conditions.set_up_to_date(observed.validated.problems, Plan(blockers=blockers, remarks=plan.remarks))
    _set_kuberay_conditions(conditions, observed, decision, pods, outcome, ready=not not_ready)
    # Kueue evicts a cluster that is no longer `ready`, or hands its quota on. So no fault changes the state.
    state = "suspended" if suspended else old.state if not_ready else "ready"
    entered = {state: timestamp(observed.now)} if state and state != old.state else {}
    workers = [pod for group in pods.workers.values() for pod in group]
    service = _head_service(observed, decision, outcome)
    new = replace(
        old,
        conditions=conditions.result(),
        state=state,
        reason="",
        state_transition_times=old.state_transition_times | entered,
        available_worker_replicas=sum(map(is_running, workers)),
        ready_worker_replicas=sum(map(is_ready, workers)),
        endpoints=_endpoints(service.spec) if service else {},
        head=_head_info(pods, service),
        observed_generation=cluster.metadata.generation,
        **_desired(observed),
    )
    return new, conditions.causes


def only_shows_progress(old: RayClusterStatus, new: RayClusterStatus) -> bool:
    """Whether the change is only progress toward ready. Writing it for each Pod that starts is costly."""
    if old.observed_generation not in (0, new.observed_generation):
        return False
    if is_true(old.conditions, types.READY) or is_true(new.conditions, types.READY):
        return False
    if not old.conditions:
        return (
            all(is_true(new.conditions, kind) for kind in (types.ACCEPTED, types.UP_TO_DATE))
            and not is_true(new.conditions, types.STALLED)
            and not new.state
        )
    progress = (types.READY, types.HEAD_POD_READY, types.RECONCILING)
    return all(each in old.conditions for each in new.conditions if each.type not in progress)


def _pods_after(observed: Observed, decision: ClusterDecision, outcome: Outcome) -> ClusterPods:
    written, gone = outcome.written(POD), outcome.deleted(POD)
    if not written and not gone:
        return decision.pods
    by_name = {pod.name: pod for pod in (*observed.pods, *written)}
    for name in gone & by_name.keys():
        by_name[name] = replace(
            by_name[name],
            metadata=replace(by_name[name].metadata, deletion_timestamp=timestamp(observed.now)),
        )
    return ClusterPods.of(observed.cluster, by_name.values())


def _set_kuberay_conditions(
    conditions: Conditions,
    observed: Observed,
    decision: ClusterDecision,
    pods: ClusterPods,
    outcome: Outcome,
    *,
    ready: bool,
) -> None:
    head = pods.head or next(iter(pods.heads), None)
    conditions.set(types.HEAD_POD_READY, *readiness.head_ready(head))
    suspended = decision.suspended and pods.empty
    if not suspended and (ready or is_true(observed.cluster.status.conditions, types.PROVISIONED)):
        conditions.set(types.PROVISIONED, True, types.ALL_PODS_READY_FIRST_TIME, "All Pods have been ready")
    else:
        message = "The cluster is suspended" if suspended else "Not all Pods have been ready yet"
        conditions.set(types.PROVISIONED, False, types.PODS_PROVISIONING, message)
    conditions.set(types.CLUSTER_SUSPENDING, decision.suspended and not suspended, types.CLUSTER_SUSPENDING)
    for_idleness = suspended and idle.is_why_suspended(observed.cluster)
    reason = types.CLUSTER_IDLE_SUSPENDED if for_idleness else types.CLUSTER_SUSPENDED
    message = "The cluster was idle; set spec.idleSuspend to false to resume it" if for_idleness else ""
    conditions.set(types.CLUSTER_SUSPENDED, suspended, reason, message)
    if failure := next((each for each in outcome.failures.values() if each.replica_failure), None):
        message = f"{failure.replica_failure}\n{failure.error}"
        conditions.set(types.REPLICA_FAILURE, True, failure.replica_failure, message)
    else:
        conditions.remove(types.REPLICA_FAILURE)


def _desired(observed: Observed) -> dict[str, Any]:
    """Returns the desired totals. An invalid spec keeps those of the last valid one."""
    totals = observed.validated.totals
    if totals is None:
        return {}
    return {
        "desired_worker_replicas": totals.workers,
        "min_worker_replicas": totals.min_workers,
        "max_worker_replicas": totals.max_workers,
        "desired_cpu": totals.cpu,
        "desired_memory": totals.memory,
        "desired_gpu": totals.gpu,
        "desired_tpu": totals.tpu,
    }


def _head_service(observed: Observed, decision: ClusterDecision, outcome: Outcome) -> Child | None:
    known = observed.cluster.status.head
    name = decision.head_service or (known.service_name if known else "")
    written = (each for each in outcome.written(SERVICE) if each.metadata.name == name)
    service = next(written, None) or observed.children.get((SERVICE, name))
    return service if service and is_controlled_by(service, observed.cluster) else None


def _endpoints(spec: Json) -> dict[str, str]:
    ports = spec.get("ports") or ()
    return {
        port["name"]: str(port.get("nodePort") or port["targetPort"]) for port in ports if port.get("name")
    }


def _head_info(pods: ClusterPods, service: Child | None) -> HeadInfo:
    pod = pods.head or next(iter(pods.heads), None)
    pod_ip = pod.status.pod_ip if pod else ""
    address = service.spec.get("clusterIP", "") if service else ""
    return HeadInfo(
        pod_name=pod.name if pod else "",
        pod_ip=pod_ip,
        service_name=service.metadata.name if service else "",
        service_ip=pod_ip if address == "None" else address,
    )
