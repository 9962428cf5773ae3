"""Puts what the reconcilers would do about an edit into sentences, such as "replaces 3 workers"."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ray_api import labels, rayjob
from ray_api.queueing import OUTAGE, is_requeued_by
from ray_api.rayservice import RayService
from ray_operator.controllers.raycronjob.model import CronDecision
from ray_operator.controllers.rayjob.model import JobDecision
from ray_operator.controllers.rayservice.model import Phase, SendConfig, ServiceDecision
from ray_operator.controllers.rayservice.serve import updates
from ray_operator.controllers.rayservice.serve.scaling import unscaled_digest
from ray_operator.controllers.rayservice.upgrade.stage import Stage
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import Pod
from ray_operator.plan import quota
from ray_operator.plan.pod_changes import PodChanges
from ray_operator.rayclient.nodes import Work
from ray_operator.reconcile.driver import Reconciled
from ray_operator.reconcile.wording import count


class Effect(NamedTuple):
    type: str
    """A name for programs. docs/plan.md lists them."""
    message: str
    disruptive: bool = False
    details: Mapping[str, object] = {}


def of_removed_pods(changes: PodChanges, work: Mapping[str, Work] | str) -> Iterator[Effect]:
    """Describes the Pods that go. `work` is what Ray says runs in each, or else why it did not say."""
    for type_, verb, pods in (
        ("DeletePods", "deletes", changes.deleted),
        ("ReplacePods", "replaces", changes.replaced),
    ):
        if pods:
            yield _removal(type_, verb, pods, work, changes.cluster.metadata.name)


def _removal(
    type_: str, verb: str, pods: Sequence[Pod], work: Mapping[str, Work] | str, cluster: str
) -> Effect:
    workers = [pod.name for pod in pods if pod.node_type == labels.WORKER]
    head = len(workers) < len(pods)
    what = " and ".join(["the head"] * head + [count(len(workers), "worker")] * bool(workers))
    busy = None if isinstance(work, str) else sum(name in work and work[name].busy for name in workers)
    if not workers:
        how = ""
    elif busy is None:
        how = f"; Ray did not say which are busy: {work}"
    elif len(workers) == 1:
        how = f", which is {'busy' if busy else 'idle'}"
    else:
        how = f", {busy or 'none'} of them busy"
    details = {
        "cluster": cluster,
        "head": head,
        "workers": len(workers),
        "busyWorkers": busy if workers else 0,
    }
    return Effect(type_, f"{verb} {what}{how}", disruptive=True, details=details)


def of_added_pods(
    changes: PodChanges, usage: quota.Usage, shortages: Sequence[quota.Shortage], *, second: bool
) -> Effect | None:
    """Describes the Pods that are added.

    `usage` is what the cluster needs beyond what it has. `second` says that it joins a serving one.
    """
    if not changes.created or not (shortages or changes.added_workers or not changes.pods.active):
        return None
    if not changes.pods.active:
        type_, what, verb = "StartCluster", f"starts a {'second ' * second}cluster", "needs"
    elif changes.added_workers:
        type_, what = "AddWorkers", f"adds {count(changes.added_workers, 'worker')}"
        verb = "needs" if changes.added_workers == 1 else "need"
    else:
        type_, what, verb = "GrowPods", "starts larger Pods", "need a further"
    needs = quota.describe_needs(usage, shortages)
    if needs and type_ == "StartCluster" and changes.cluster.spec.enable_in_tree_autoscaling:
        needs = f"at least {needs}"
    details = {
        "cluster": changes.cluster.metadata.name,
        "workers": changes.added_workers,
        "needs": {key: quota.quantity(key, amount) for key, amount in sorted(usage.items()) if amount > 0},
        "shortages": [
            {
                "quota": name,
                "resource": key,
                "needed": quota.quantity(key, needed),
                "left": quota.quantity(key, left),
            }
            for name, key, needed, left in shortages
        ],
    }
    return Effect(type_, f"{what}, which {verb} {needs}" if needs else what, details=details)


def of_resource(reconciles: Sequence[Reconciled], *, edited: bool) -> Iterator[Effect]:
    """Yields the effects that are not about Pods."""
    match reconciles[-1].decision:
        case ServiceDecision():
            yield from _of_service(reconciles)
        case JobDecision():
            yield from _of_job(reconciles)
        case CronDecision(progress=progress) if edited and progress.next:
            message = f"applies from the next run on, at {timestamp(progress.next)}"
            yield Effect("NextRun", message, details={"time": timestamp(progress.next)})


def of_queue(before: object, after: object) -> Iterator[Effect]:
    """Yields what Kueue does about an edit, which no reconcile can show."""
    if isinstance(before, RayService) and isinstance(after, RayService) and is_requeued_by(before, after):
        yield Effect("StopServing", f"is an outage: {OUTAGE}", disruptive=True)


def _of_service(reconciles: Sequence[Reconciled]) -> Iterator[Effect]:
    observed, decision = reconciles[0].observed, reconciles[-1].decision
    assert isinstance(decision, ServiceDecision)
    # A revert or a promotion is over within these reconciles.
    for each in reconciles:
        if isinstance(each.decision, ServiceDecision) and each.decision.pending == decision.active != "":
            decision = each.decision
            break
    status, desired, active = observed.service.status, observed.validated.desired, decision.active
    if decision.phase in (Phase.SUSPENDING, Phase.SUSPENDED) and status.num_serve_endpoints:
        yield Effect("StopServing", "stops serving", disruptive=True)
    if decision.phase is not Phase.RUNNING or not desired or not active:
        return
    pending = decision.pending
    if pending and decision.stage is Stage.ROLLING_BACK:
        message = f"moves the traffic back to RayCluster {active}, and then deletes RayCluster {pending}"
        yield Effect("Rollback", message, details={"from": pending, "to": active})
    elif pending and decision.stage is Stage.RETURNING:
        message = f"moves the traffic back to RayCluster {pending}, which still runs, and retires {active}"
        yield Effect("Rollback", message, details={"from": active, "to": pending})
        return
    elif pending:
        when = "in steps" if decision.incremental else "once that is ready"
        message = (
            f"moves the traffic to RayCluster {pending} {when}, "
            f"and deletes RayCluster {active} once its requests have ended"
        )
        yield Effect("Upgrade", message, details={"from": active, "to": pending})
        return
    record = decision.records[active]
    if observed.clusters[active].serve.details is None:
        # Without Ray's answer nothing is sent, but the record shows what will be.
        sent = [] if record.rollback or not record.sent_config else [desired.config]
    else:
        sent = [
            call.config
            for each in reconciles
            if isinstance(each.decision, ServiceDecision)
            for call in each.decision.ray_calls
            if isinstance(call, SendConfig) and call.cluster == active
        ]
    if any(unscaled_digest(each.digest) != unscaled_digest(record.sent_config) for each in sent):
        how, disruptive = updates.describe(desired.config, record, observed.clusters[active].serve.details)
        message = f"sends the Serve config to the serving RayCluster {active}, where {how}"
        yield Effect("UpdateServeConfig", message, disruptive=disruptive, details={"cluster": active})


def _of_job(reconciles: Sequence[Reconciled]) -> Iterator[Effect]:
    status = reconciles[0].observed.job.status
    decisions = [each.decision for each in reconciles if isinstance(each.decision, JobDecision)]
    stops = any(each.stopping or each.status.job_deployment_status == rayjob.SUSPENDING for each in decisions)
    if stops and status.job_deployment_status == rayjob.RUNNING:
        yield Effect("StopJob", f"stops the running job {status.job_id}", disruptive=True)
