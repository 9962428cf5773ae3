"""Adds to a RayJob's plan what the batch scheduler needs: a PodGroup, or annotations on its new cluster."""

from dataclasses import replace

import msgspec

from ray_api import labels, rayjob
from ray_api.problems import Problem
from ray_api.raycluster import RayCluster
from ray_api.validation import shapes, validate_cluster
from ray_operator.controllers.rayjob.model import Observed, PodGroupRead
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.controllers.rayjob.submitter import default_template
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.reconcile.plan import Blocker, Create, Plan, RequeueAfter, Step, failed_read
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.schedulers.gang import SUBMITTER_GROUP, Gang, Member, gang_of
from ray_operator.resources.schedulers.pod_groups import can_be_joined
from ray_operator.resources.schedulers.registry import scheduler_in_use
from ray_operator.resources.schedulers.scheduler import Scheduler
from ray_operator.resources.schedulers.volcano import SCHEDULER as VOLCANO
from ray_operator.settings import Settings

_RELEASE_EVENTS = ("BatchSchedulerCleanedUp", "FailedToCleanupBatchScheduler")
# Nothing else reconciles a finished RayJob, and there can be thousands of them.
_RECHECK_FINISHED = RequeueAfter(120.0)


def with_gang(observed: Observed, plan: Plan, settings: Settings) -> Plan:
    scheduler, read = scheduler_in_use(settings), observed.pod_group
    if read and read.postponed:
        return Plan.of(plan, _RECHECK_FINISHED)
    if read and scheduler is VOLCANO:
        return _with_pod_group(observed, read, plan, settings)
    if read and observed.state not in rayjob.LIVE_STATES:
        # It stays for the rest of the attempt, since the submitter's next Pod would name it.
        plan = Plan.of(VOLCANO.pod_group.remove(observed.owner, read.live, ()), plan)
    if scheduler is None or scheduler is VOLCANO:
        return plan
    steps = [_annotated(observed, scheduler, step, settings) for step in plan.steps]
    return Plan.of(replace(plan, steps=steps), _edited_label(observed, scheduler))


def _with_pod_group(observed: Observed, read: PodGroupRead, plan: Plan, settings: Settings) -> Plan:
    creation = next((step for step in plan.steps if step.key.type is JobStep.CREATE_CLUSTER), None)
    others = [step for step in plan.steps if step is not creation]
    if read.error:
        return Plan.of(failed_read("the PodGroup", read.error), replace(plan, steps=others))
    if creation is None:
        return Plan.of(_follow_cluster(observed, read, settings), plan)
    gang = _gang(observed, VOLCANO, _cluster_in(creation), settings)
    syncing = VOLCANO.sync(observed.owner, gang, read.live, ())
    if read.live is None or can_be_joined(observed.owner, read.live):
        others.append(replace(creation, after=[*creation.after, *(step.key for step in syncing.steps)]))
    return Plan.of(syncing, replace(plan, steps=others))


def _follow_cluster(observed: Observed, read: PodGroupRead, settings: Settings) -> Plan:
    cluster = observed.live_own_cluster
    if observed.undecodable_cluster:
        return Plan()
    if cluster is None or cluster.spec.suspend:
        release = VOLCANO.pod_group.release(observed.owner, read.live, "the RayJob has no cluster that runs")
        return Plan.of(release and replace(release, event_reasons=_RELEASE_EVENTS))
    if not all(problem.tolerated for problem in validate_cluster(cluster)):
        return Plan()
    pods = ClusterPods.of(cluster, observed.pods).active
    members = [pod for pod in pods if VOLCANO.is_member(cluster.metadata, pod)]
    return VOLCANO.sync(observed.owner, _gang(observed, VOLCANO, cluster, settings), read.live, members)


def _cluster_in(creation: Step) -> RayCluster:
    [action] = creation.actions
    assert isinstance(action, Create)
    return msgspec.convert(action.manifest, RayCluster)


def _gang(observed: Observed, scheduler: Scheduler, cluster: RayCluster, settings: Settings) -> Gang:
    outside = scheduler.outside_gang(cluster.metadata, ClusterPods.of(cluster, observed.pods))
    gang = gang_of(PodContext.of(cluster, settings), outside)
    if observed.record.mode != rayjob.K8S_JOB_MODE or observed.state not in rayjob.LIVE_STATES:
        return gang
    # An invalid edit of the template is reported, and the attempt goes on.
    problems: list[Problem] = []
    given = observed.job.spec.submitter_pod_template
    template = given if given and shapes.read_pod(given, "", problems) and not problems else None
    return gang._replace(
        submitter=Member(SUBMITTER_GROUP, 1, (template or default_template(cluster))["spec"])
    )


def _annotated(observed: Observed, scheduler: Scheduler, step: Step, settings: Settings) -> Step:
    """Returns the step, with the scheduler's annotations on the cluster if it creates one."""
    if step.key.type is not JobStep.CREATE_CLUSTER:
        return step
    [action], cluster = step.actions, _cluster_in(step)
    if not isinstance(action, Create) or not scheduler.forms_gang(cluster.metadata):
        return step
    added = scheduler.cluster_annotations(cluster.metadata, _gang(observed, scheduler, cluster, settings))
    metadata = {**action.manifest["metadata"], "annotations": {**cluster.metadata.annotations, **added}}
    annotated = Create(action.kind, {**action.manifest, "metadata": metadata})
    return replace(step, actions=[annotated]) if added else step


def _edited_label(observed: Observed, scheduler: Scheduler) -> Blocker | None:
    """Reports an edited scheduling label. A cluster gets the RayJob's labels only when it is created."""
    if observed.own_cluster is None or observed.state not in rayjob.LIVE_STATES:
        return None
    job, cluster = observed.job.metadata, observed.own_cluster.metadata
    edited = [
        key for key in scheduler.copied_labels.values() if job.labels.get(key) != cluster.labels.get(key)
    ]
    edited += [labels.GANG_SCHEDULING] if scheduler.forms_gang(job) != scheduler.forms_gang(cluster) else []
    message = (
        f"the edit of label {', '.join(edited)} came too late for this attempt; only a later one will use it"
    )
    return Blocker(JobReason.EDIT_TOO_LATE, message) if edited else None
