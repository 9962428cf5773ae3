"""Decides about an attempt that is Initializing, Waiting or Running. Ray's answer comes before any timer."""

import math
from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api import rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob import loss, progress, spec
from ray_operator.controllers.rayjob.children import adopt_cluster, sync_service, update_disruption_budget
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.result import complete, fail, failure_codes, with_answer
from ray_operator.controllers.rayjob.stopping import STOP_SECONDS, stop_job
from ray_operator.kube.pod_health import is_ready
from ray_operator.kube.times import seconds
from ray_operator.reconcile.plan import Plan, Remark, RequeueAfter
from ray_operator.settings import Settings
from ray_operator.state.stored import JobState


def decide_attempt(observed: Observed, settings: Settings) -> JobDecision:
    record = _updated_record(observed)
    if record.mode == rayjob.INTERACTIVE_MODE and progress.is_under_way(observed):
        # Its user may have submitted it, and Ray is asked only once it is Running.
        return progress.advance(observed, with_answer(observed), record, settings)
    if loss.is_another_job(observed):
        cluster = observed.status.ray_cluster_name
        message = f"RayCluster {cluster} already has a job with this ID; change or remove spec.jobId"
        return fail(observed, observed.status, observed.record, rayjob.SUBMISSION_FAILED, message)
    status = with_answer(observed)
    if status.job_status in rayjob.ENDED_JOB_STATUSES:
        # A short job can end before a reconcile has seen it run, and its cluster may be kept.
        decision = _ended(observed, status, record, settings)
        return updated(decision, plan=Plan.of(decision.plan, sync_service(observed, settings)))
    if observed.suspend and not record.stop_reason:
        return JobDecision(status=replace(status, job_deployment_status=rayjob.SUSPENDING), state=record)
    if reason := record.stop_reason or _reason_to_stop(observed):
        return _stop_and_fail(observed, status, record, reason)
    if why := loss.why_lost(observed):
        return _lost(observed, status, record, why)
    if timed_out := _status_check_timeout(observed, status, record, settings):
        return timed_out
    decision = progress.advance(observed, status, record, settings)
    due = min(_active_deadline(observed), _pre_running_deadline(observed))
    timer = RequeueAfter(due - observed.now) if due < math.inf else None
    plan = Plan.of(adopt_cluster(observed), decision.plan, update_disruption_budget(observed), timer)
    return updated(decision, plan=plan)


def _updated_record(observed: Observed) -> JobState:
    """Notes the head that has the job, and the fields that an edit can no longer change."""
    record, head = observed.using(observed.record, *spec.START_FIELDS), observed.head
    has_job = observed.answer is not None and observed.answer.job is not None
    if record.mode == rayjob.SIDECAR_MODE:
        if head and observed.sidecar and not record.head:
            record = replace(record, head=head.metadata.uid)
    elif head and has_job:
        record = replace(record, head=head.metadata.uid)
    if observed.answer and observed.answer.job:
        record = replace(record, failure_codes=failure_codes(observed.answer.job))
    if observed.status.job_id:
        record = observed.using(record, *spec.ID_FIELDS)
    if observed.own_cluster:
        record = observed.using(record, *spec.CLUSTER_FIELDS)
    built = has_job or observed.submitter or (record.mode == rayjob.SIDECAR_MODE and observed.own_cluster)
    if built and record.mode != rayjob.INTERACTIVE_MODE:
        record = observed.using(record, *spec.SUBMISSION_FIELDS)
    return record


def _ended(observed: Observed, status: RayJobStatus, record: JobState, settings: Settings) -> JobDecision:
    """Ends the attempt as Ray says, once the submitter has had time to print the last logs."""
    ended_at = seconds(status.ray_job_info.end_time) if status.ray_job_info else 0.0
    deadline, grace, reason = _active_deadline(observed), settings.submitter_grace_seconds, ""
    head = observed.head
    if observed.submitter_is_active and head and record.head in ("", head.metadata.uid):
        in_a_hurry = observed.suspend or record.stop_reason or observed.now >= deadline
        left = ended_at + (min(grace, STOP_SECONDS) if in_a_hurry else grace) - observed.now
        if left > 0:
            remark = Remark("the job has ended, and the submitter is printing its last logs")
            return JobDecision(
                status=status, state=record, plan=Plan.of(remark, RequeueAfter(min(left, STOP_SECONDS)))
            )
        reason = "" if in_a_hurry else rayjob.TRANSITION_GRACE_PERIOD_EXCEEDED
    stopped_for = record.stop_reason or (rayjob.DEADLINE_EXCEEDED if ended_at >= deadline else "")
    if stopped_for and status.job_status != rayjob.JOB_SUCCEEDED:
        return _stopped(observed, status, record, stopped_for)
    if status.job_status == rayjob.JOB_FAILED:
        codes = record.failure_codes or "the job has failed"
        failed = fail(observed, status, record, reason or rayjob.APP_FAILED, codes, quote=status.message)
        return updated(failed, status=replace(failed.status, message=status.message))
    return complete(observed, status, record, reason=reason)


def _active_deadline(observed: Observed) -> float:
    return _deadline(observed, observed.job.spec.active_deadline_seconds)


def _pre_running_deadline(observed: Observed) -> float:
    """Returns when the attempt must be running. One that is about to be has met it, however late we look."""
    if observed.state == rayjob.RUNNING or progress.is_under_way(observed):
        return math.inf
    return _deadline(observed, observed.job.spec.pre_running_deadline_seconds)


def _deadline(observed: Observed, limit: int | None) -> float:
    started = seconds(observed.status.start_time)
    return started + limit if started and limit and limit > 0 else math.inf


def _reason_to_stop(observed: Observed) -> str:
    if observed.now >= _active_deadline(observed):
        return rayjob.DEADLINE_EXCEEDED
    if observed.now >= _pre_running_deadline(observed):
        return rayjob.PRE_RUNNING_DEADLINE_EXCEEDED
    return rayjob.APP_FAILED if loss.has_restarted(observed) else ""


def _stopped(
    observed: Observed, status: RayJobStatus, record: JobState, reason: str, plan: Plan | None = None
) -> JobDecision:
    """Fails an attempt that the operator has stopped for this reason."""
    fields, started = observed.job.spec, observed.status.start_time
    if reason == rayjob.DEADLINE_EXCEEDED:
        missed = f"passed its activeDeadlineSeconds of {fields.active_deadline_seconds}"
    elif reason == rayjob.PRE_RUNNING_DEADLINE_EXCEEDED:
        missed = f"passed its preRunningDeadlineSeconds of {fields.pre_running_deadline_seconds}"
    else:
        message = "Ray lost the job, and the submitter submitted it again; that second run was stopped"
        return fail(observed, status, record, reason, message, plan)
    message = f"The attempt began at {started}, and {missed}"
    waited_for = "" if observed.status.job_status else observed.status.message
    return fail(observed, status, record, reason, message, plan, quote=waited_for)


def _stop_and_fail(observed: Observed, status: RayJobStatus, record: JobState, reason: str) -> JobDecision:
    stopping = stop_job(observed)
    if stopping.done:
        return _stopped(observed, status, record, reason, stopping.plan)
    # Ray calls the job STOPPED whoever stopped it, so the reason is stored first.
    record = replace(record, stop_reason=reason)
    return JobDecision(status=status, state=record, plan=stopping.plan, call=stopping.call, stopping=True)


def _lost(observed: Observed, status: RayJobStatus, record: JobState, why: str) -> JobDecision:
    """Fails the attempt and its jobStatus. Tools wait for that to end, and Ray will never say that it has."""
    what = "The job was lost" if observed.job_was_seen else "The job may have started, and was lost"
    return fail(
        observed, replace(status, job_status=rayjob.JOB_FAILED), record, rayjob.APP_FAILED, f"{what}: {why}"
    )


def _status_check_timeout(
    observed: Observed, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision | None:
    failing, limit = observed.answer and observed.answer.failing, settings.job_status_timeout_seconds
    if not failing or observed.now - failing.since < limit:
        return None
    if observed.head is None or not is_ready(observed.head):
        return _lost(
            observed, status, record, f"{loss.head_fate(observed)}, and Ray did not answer for {limit} s"
        )
    message = (
        f"Ray has not answered since {status.job_status_check_failure_start_time}, and the limit is {limit} s"
    )
    return fail(
        observed,
        status,
        record,
        rayjob.STATUS_CHECK_TIMEOUT_EXCEEDED,
        f"{message}: {failing.error}",
        quote=failing.quote,
    )
