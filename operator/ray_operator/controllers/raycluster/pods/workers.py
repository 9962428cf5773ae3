"""Scales each worker group, and replaces its Pods that have ended. No group waits for another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ray_api import conditions as types
from ray_api.queries import target_replicas
from ray_api.raycluster import WorkerGroupSpec
from ray_operator.controllers.raycluster import takeover
from ray_operator.controllers.raycluster.model import DecisionContext, PodPlan
from ray_operator.controllers.raycluster.pods import busy, removed_groups, rolling_update
from ray_operator.controllers.raycluster.pods.backoff import check_backoff
from ray_operator.controllers.raycluster.pods.growth import Growth
from ray_operator.controllers.raycluster.pods.outdated import has_fingerprint
from ray_operator.controllers.raycluster.pods.replicas import (
    HealthCheck,
    Replica,
    as_replicas,
    delete_replicas,
    index_of,
    is_multi_host,
    named_for_deletion,
    new_replicas,
)
from ray_operator.controllers.raycluster.pods.terminating import Leaving, leaving_replicas
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.pod_health import failure_cause, has_ended, is_ready, is_running, was_disrupted
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Blocker, Delete, Part, Plan, Remark, Step, StepKey
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.undone import changed_pod_labels
from ray_operator.reconcile.wording import count, listing


class _Group(NamedTuple):
    """A worker group, with the replicas that the rules so far have left in it."""

    spec: WorkerGroupSpec
    replicas: Sequence[Replica]
    target: int
    resized: Sequence[Replica]
    """Those from before an edit of `numOfHosts`. They keep their indexes, but count for nothing."""
    leaving: Leaving = Leaving((), ())

    @property
    def name(self) -> str:
        return self.spec.group_name

    def without(self, replicas: Sequence[Replica]) -> "_Group":
        if not (gone := {replica[0].name for replica in replicas}):
            return self
        return self._replace(replicas=[each for each in self.replicas if each[0].name not in gone])

    def delete(self, step: ClusterStep, replicas: Sequence[Replica], why: str) -> Step | None:
        return delete_replicas(step.key(self.name), replicas, why) if replicas else None


def decide_workers(ctx: DecisionContext, *, after: Sequence[StepKey], may_create: bool) -> PodPlan:
    specs = ctx.cluster.spec.worker_group_specs
    growth = Growth.of(ctx) if may_create else None
    named = named_for_deletion(specs)
    return PodPlan.join(
        removed_groups.decide(ctx, named),
        PodPlan(Plan.of(_named_head(ctx, named))),
        *(_decide_group(ctx, spec, named, after=after, growth=growth) for spec in specs),
    )


def _decide_group(
    ctx: DecisionContext,
    spec: WorkerGroupSpec,
    named: frozenset[str],
    *,
    after: Sequence[StepKey],
    growth: Growth | None,
) -> PodPlan:
    """Applies the rules in order. Each sees only the replicas that the earlier ones did not delete."""
    replicas = as_replicas(ctx.pods.workers.get(spec.group_name, ()))
    resized = removed_groups.resized(ctx, spec)
    group = _Group(spec, replicas, target_replicas(spec), resized).without(resized)
    if spec.suspend:
        return PodPlan(Plan.of(_suspend(group)))
    health = HealthCheck.of(spec, belongs_to_service=ctx.pod_context.belongs_to_service)
    listed, group = _delete_named(group, named)
    wrong_size, group = _delete_wrong_size(ctx, group)
    surplus, group = _delete_surplus(ctx, group)
    ended, group = _delete_ended(ctx, group, health)
    deletions = Plan.of(listed, wrong_size, surplus.plan)
    waiting, group = _keep_places(ctx, group, [*deletions.steps, *ended.plan.steps])
    return PodPlan.join(
        PodPlan(deletions, chooses_workers=surplus.chooses_workers),
        ended,
        _create_missing(ctx, group, after, growth) if growth else PodPlan(),
        rolling_update.decide_group(ctx, spec, group.replicas, health),
        PodPlan(Plan.of(waiting)),
    )


def _suspend(group: _Group) -> Step | None:
    if not group.replicas:
        return None
    key = ClusterStep.DELETE_GROUP.key(group.name)
    return delete_replicas(
        key, group.replicas, "the group is suspended", failed_subject="WorkerPodCollection"
    )


def _delete_named(group: _Group, named: frozenset[str]) -> tuple[Part, _Group]:
    if not named:
        return None, group
    chosen = [replica for replica in group.replicas if any(pod.name in named for pod in replica)]
    step = group.delete(ClusterStep.DELETE_NAMED_WORKERS, chosen, "named in workersToDelete")
    return step, group.without(chosen)


def _named_head(ctx: DecisionContext, named: frozenset[str]) -> Remark | None:
    if ctx.pods.head is None or ctx.pods.head.name not in named:
        return None
    return Remark(f"workersToDelete names {ctx.pods.head.name}, which is not a worker")


def _delete_wrong_size(ctx: DecisionContext, group: _Group) -> tuple[Part, _Group]:
    hosts = group.spec.num_of_hosts
    wrong = [each for each in group.replicas if len(each) != hosts or is_multi_host(each) != (hosts > 1)]
    if not wrong:
        return None, group
    group, blocker = group.without(wrong), None
    if takeover.holds_size(ctx.state, group.name):
        # KubeRay deletes a replica that has ended or lacks Pods, but lets one of any other size run.
        broken = [
            each for each in wrong if any(map(has_ended, each)) or (is_multi_host(each) and len(each) < hosts)
        ]
        if spared := [each for each in wrong if each not in broken]:
            what = f"group {group.name} has Pods that do not fit numOfHosts, as at the takeover"
            blocker = Blocker(Reason.AWAITING_EDIT, f"{what}; delete those Pods, or edit that field")
            # Their Pods keep running, so fewer new replicas are needed.
            group = group._replace(target=max(group.target - math.ceil(sum(map(len, spared)) / hosts), 0))
        wrong = broken
    why = f"a replica needs {count(hosts, 'Pod')}"
    return Plan.of(blocker, group.delete(ClusterStep.DELETE_WRONG_SIZE_REPLICAS, wrong, why)), group


def _delete_surplus(ctx: DecisionContext, group: _Group) -> tuple[PodPlan, _Group]:
    surplus, blocker = len(group.replicas) - group.target, None
    if surplus <= 0:
        return PodPlan(), group
    newest_first = group.replicas[::-1]  # The sort is stable, so this is the order among equals.
    candidates = sorted(newest_first, key=lambda replica: _deletion_order(ctx, replica))
    if ctx.pod_context.autoscaling and not ctx.pod_context.settings.random_pod_delete:
        candidates = _duplicates(candidates)
        if surplus > len(candidates):
            blocker = _left_to_autoscaler(group, len(group.replicas) - len(candidates))
    chosen, why = candidates[:surplus], f"the group needs {count(group.target, 'replica')}"
    pods = [pod for replica in chosen for pod in replica]
    if is_choice := len(chosen) < len(group.replicas) and any(map(busy.can_have_work, pods)):
        why += f"; {busy.report(ctx.observed.work, pods)}"
    step = group.delete(ClusterStep.DELETE_SURPLUS_WORKERS, chosen, why)
    return PodPlan(Plan.of(blocker, step), chooses_workers=is_choice), group.without(chosen)


def _left_to_autoscaler(group: _Group, running: int) -> Blocker:
    """Explains why surplus workers keep running under the autoscaler.

    Ray names the workers to delete in the write that lowers `replicas`. So this was somebody else's.
    """
    what, most = f"group {group.name} has {count(running, 'replica')}", group.spec.max_replicas
    if running > most:
        message = f"{what} and its maxReplicas is {most}; Ray's autoscaler picks the ones to remove"
    else:
        message = (
            f"{what}, but replicas is {group.spec.replicas} and Ray's autoscaler has named no worker "
            "to delete, as happens when kubectl apply, Helm, Argo CD or Flux re-applies the manifest; all "
            f"workers keep running; set replicas back to {running} or wait until Ray next scales the "
            "group, and have your tool leave replicas and scaleStrategy alone"
        )
    return Blocker(ClusterReason.AWAITING_AUTOSCALER, message)


def _deletion_order(ctx: DecisionContext, replica: Replica) -> tuple[int, ...]:
    """Sorts ended replicas first, then pending and idle ones. Then unready and outdated ones break ties."""
    work = busy.work_of(ctx.observed.work, replica)
    return (
        not any(map(has_ended, replica)),
        all(map(is_running, replica)),
        work.busy,
        all(map(is_ready, replica)),
        not (rolling_update.is_on(ctx) and rolling_update.is_outdated(ctx, replica)),
        *busy.amount(work),
    )


def _duplicates(worst_first: Sequence[Replica]) -> list[Replica]:
    """Returns the extra replicas of each index. They come from a create that timed out but succeeded."""
    best = {index_of(replica): replica for replica in worst_first}
    return [each for each in worst_first if has_fingerprint(each[0]) and best[index_of(each)] is not each]


def _delete_ended(ctx: DecisionContext, group: _Group, health: HealthCheck) -> tuple[PodPlan, _Group]:
    """Deletes the replicas that have ended.

    Only crashes back off. When one host of a replica is disrupted, the others may exit because of it.
    """
    ended = [replica for replica in group.replicas if any(map(has_ended, replica))]
    disrupted = [replica for replica in ended if any(map(was_disrupted, replica))]
    crashed = [pod for each in ended if not any(map(was_disrupted, each)) for pod in each if has_ended(pod)]
    unhealthy = (pod for replica in group.replicas for pod in replica if not health.passes(pod))
    backoff = check_backoff(ctx, group.name, crashed, unhealthy)
    due = ended if backoff.may_replace else disrupted
    if not due:
        return backoff.pod_plan, group
    step = group.delete(ClusterStep.DELETE_ENDED_WORKERS, due, failure_cause(next(filter(has_ended, due[0]))))
    return PodPlan.join(backoff.pod_plan, PodPlan(Plan.of(step))), group.without(due)


def _keep_places(ctx: DecisionContext, group: _Group, deletions: Sequence[Step]) -> tuple[Part, _Group]:
    if len(group.replicas) >= group.target:
        return None, group
    targets = (each.target for step in deletions for each in step.actions if isinstance(each, Delete))
    leaving = leaving_replicas(ctx, group.name, (pod for pod in targets if isinstance(pod, Pod)))
    group = group._replace(leaving=leaving)
    if not (awaited := [pod for replica in leaving.keeping_place for pod in replica]):
        return None, group
    message = f"group {group.name} waits for Pod {listing([pod.name for pod in awaited])} to terminate"
    return Blocker(ClusterReason.SCALING, message), group


def _create_missing(ctx: DecisionContext, group: _Group, after: Sequence[StepKey], growth: Growth) -> PodPlan:
    missing = group.target - len(group.replicas) - len(group.leaving.keeping_place)
    if missing <= 0:
        return PodPlan()
    number, blocker = growth.allow(group.spec, missing)
    if not number:
        return PodPlan(Plan.of(blocker))
    new = new_replicas(
        ctx, group.spec, [*group.replicas, *group.resized, *group.leaving.keeping_place], number
    )
    # A quota may have no room until a draining Pod is gone. The key changes then, which ends the back-off.
    key = ClusterStep.CREATE_WORKERS.key(group.name, *(each[0].name for each in group.leaving.draining))
    step = Step(
        key,
        "Create",
        "WorkerPod",
        new.actions,
        after=after,
        check=changed_pod_labels,
        replica_failure=types.FAILED_CREATE_WORKER_POD,
    )
    return PodPlan(Plan.of(step, blocker), reserved_names=new.reserved_names)
