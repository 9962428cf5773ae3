"""Decides about an attempt that is Initializing, Waiting or Running. Ray's answer comes before any timer."""

from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api import rayjob
from ray_operator.controllers.rayjob import ending, loss, progress, spec, submission
from ray_operator.controllers.rayjob.children import adopt_cluster, sync_service, update_disruption_budget
from ray_operator.controllers.rayjob.disruption import with_disruption
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.result import fail, with_answer
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.settings import Settings
from ray_operator.state.stored import JobState


def decide_attempt(observed: Observed, settings: Settings) -> JobDecision:
    record = _updated_record(observed)
    if progress.has_interactive_id(observed):
        # Its user may have submitted it, and Ray is asked only once it is Running.
        return progress.advance(observed, with_answer(observed), record, settings)
    if loss.is_another_job(observed):
        cluster = observed.status.ray_cluster_name
        message = f"RayCluster {cluster} already has a job with this ID; change or remove spec.jobId"
        return fail(observed, observed.status, observed.record, Blocker(rayjob.SUBMISSION_FAILED, message))
    status = with_answer(observed)
    is_preempted = observed.suspend and observed.answer and loss.failed_with_cluster(observed, status)
    if status.job_status in rayjob.ENDED_JOB_STATUSES and not is_preempted:
        # A short job can end before a reconcile has seen it run, and its cluster may be kept.
        decision = ending.by_rays_result(observed, status, record, settings)
        plan = Plan.of(
            decision.plan, sync_service(observed, settings), submission.release(observed, decision)
        )
        return updated(decision, plan=plan)
    if observed.suspend and not record.stop_reason:
        return JobDecision(status=replace(status, job_deployment_status=rayjob.SUSPENDING), state=record)
    if ended := ending.without_result(observed, status, record, settings):
        return ended
    decision, timer = progress.advance(observed, status, record, settings), ending.deadline_timer(observed)
    release = submission.release(observed, decision)
    plan = Plan.of(release, adopt_cluster(observed), decision.plan, update_disruption_budget(observed), timer)
    return updated(decision, plan=plan)


def _updated_record(observed: Observed) -> JobState:
    """Notes the head that has the job, and the fields that an edit can no longer change."""
    record, head = observed.using(observed.record, *spec.START_FIELDS), observed.head
    has_job = observed.job_in_ray is not None
    if record.mode == rayjob.SIDECAR_MODE:
        if head and observed.sidecar and not record.head:
            record = replace(record, head=head.metadata.uid)
    elif head and has_job:
        record = replace(record, head=head.metadata.uid)
    if observed.status.job_id:
        record = observed.using(record, *spec.ID_FIELDS)
    if observed.own_cluster:
        record = observed.using(record, *spec.CLUSTER_FIELDS)
    built = has_job or observed.submitter or (record.mode == rayjob.SIDECAR_MODE and observed.own_cluster)
    if built and record.mode != rayjob.INTERACTIVE_MODE:
        record = observed.using(record, *spec.SUBMISSION_FIELDS)
    return submission.with_mark(observed, with_disruption(observed, record))
