"""Ends an attempt. Only Ray's answer, the loss of the head or a deadline does, and Ray's answer comes first.

Every time that is compared here is by the operator's clock. Ray's own times are only shown.
"""

import math
from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api import rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob import loss
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.result import complete, fail, failure_codes
from ray_operator.controllers.rayjob.stopping import STOP_SECONDS, stop_job
from ray_operator.kube.times import seconds, start_of_wait
from ray_operator.reconcile.plan import Blocker, Plan, Remark, RequeueAfter
from ray_operator.settings import Settings
from ray_operator.state.stored import JobState, Stop

# How long a cluster with GCS fault tolerance may be without a head that runs.
_HEADLESS_SECONDS = 300
# One missed answer does not show that Ray lacks a job which may have been submitted.
_UNANSWERED_SECONDS = 60


def by_rays_result(
    observed: Observed, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision:
    """Ends the attempt as Ray says, once the submitter has had time to print the last logs."""
    if observed.job_in_ray:
        record = replace(record, failure_codes=failure_codes(observed.job_in_ray))
    was_stopped = bool(record.stop_reason) and status.job_status != rayjob.JOB_SUCCEEDED
    head, grace, reason = observed.head, settings.submitter_grace_seconds, ""
    if observed.submitter_is_active and head and record.head in ("", head.metadata.uid):
        record = replace(record, ended_at=int(start_of_wait(record.ended_at, observed.now, created=0)))
        in_a_hurry = observed.suspend or record.stop_reason or observed.now >= _active_deadline(observed)
        left = record.ended_at + (min(grace, STOP_SECONDS) if in_a_hurry else grace) - observed.now
        if left > 0:
            remark = Remark("the job has ended, and the submitter is printing its last logs")
            plan = Plan.of(remark, RequeueAfter(min(left, STOP_SECONDS)))
            status = replace(status, message=_why_stopped(observed, record).text) if was_stopped else status
            return JobDecision(status=status, state=record, plan=plan)
        reason = "" if in_a_hurry else rayjob.TRANSITION_GRACE_PERIOD_EXCEEDED
    if was_stopped:
        return fail(observed, status, record, _why_stopped(observed, record))
    if status.job_status == rayjob.JOB_FAILED:
        codes = record.failure_codes or "the job has failed"
        failure = Blocker(reason or rayjob.APP_FAILED, codes, quote=status.message)
        return fail(observed, status, record, failure, text=status.message)
    return complete(observed, status, record, reason)


def without_result(
    observed: Observed, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision | None:
    """Ends an attempt whose job has not ended, for a deadline or a loss. Returns None if it goes on."""
    if reason := record.stop_reason or _reason_to_stop(observed):
        return _stop_and_fail(observed, status, replace(record, stop_reason=reason))
    if why := loss.why_lost(observed) or _why_headless(observed):
        what = "The job was lost" if observed.job_was_seen else "The job may have started, and was lost"
        # Tools wait for jobStatus to end, and Ray will never say that it has.
        status = replace(status, job_status=rayjob.JOB_FAILED)
        return fail(observed, status, record, Blocker(rayjob.APP_FAILED, f"{what}: {why}"))
    failing, limit = observed.ray_failing, settings.job_status_timeout_seconds
    if not failing or limit is None or observed.now - failing.since < limit:
        return None
    since = status.job_status_check_failure_start_time
    message = f"Ray has not answered since {since}, and the limit is {limit} s: {failing.error}"
    reason = rayjob.STATUS_CHECK_TIMEOUT_EXCEEDED if observed.head_lives else rayjob.APP_FAILED
    return fail(observed, status, record, Blocker(reason, message, quote=failing.quote))


def deadline_timer(observed: Observed) -> RequeueAfter | None:
    deadlines = (_active_deadline(observed), _pre_running_deadline(observed))
    waits = [due - observed.now for due in deadlines if observed.now < due < math.inf]
    return RequeueAfter(min(waits)) if waits else None


def _active_deadline(observed: Observed) -> float:
    return _deadline(observed, observed.job.spec.active_deadline_seconds)


def _pre_running_deadline(observed: Observed) -> float:
    """Returns when Ray must have the job. One that it has has met the deadline, however late we look."""
    if observed.job_was_seen or observed.job_in_ray:
        return math.inf
    return _deadline(observed, observed.job.spec.pre_running_deadline_seconds)


def _deadline(observed: Observed, limit: int | None) -> float:
    started = seconds(observed.status.start_time)
    return started + limit if started and limit and limit > 0 else math.inf


def _reason_to_stop(observed: Observed) -> str:
    if observed.now >= _active_deadline(observed):
        return rayjob.DEADLINE_EXCEEDED
    failing = observed.ray_failing
    may_have_it = failing and observed.may_be_submitted and observed.now - failing.since < _UNANSWERED_SECONDS
    if observed.now >= _pre_running_deadline(observed) and not may_have_it:
        return rayjob.PRE_RUNNING_DEADLINE_EXCEEDED
    return rayjob.APP_FAILED if loss.has_restarted(observed) else ""


def _why_stopped(observed: Observed, record: JobState) -> Blocker:
    """Returns why the operator stops the job, as that was when it began to."""
    fields, reason = observed.job.spec, record.stop_reason
    if record.stop:
        return Blocker(reason, record.stop.message, quote=record.stop.waited_for)
    if reason == rayjob.DEADLINE_EXCEEDED:
        missed = f"activeDeadlineSeconds of {fields.active_deadline_seconds}"
    elif reason == rayjob.PRE_RUNNING_DEADLINE_EXCEEDED:
        missed = f"preRunningDeadlineSeconds of {fields.pre_running_deadline_seconds}"
    else:
        return Blocker(reason, "Ray lost the job, and the submitter ran it again; that second run is stopped")
    message = f"The attempt began at {observed.status.start_time}, and passed its {missed}"
    return Blocker(reason, message, quote="" if observed.status.job_status else observed.status.message)


def _stop_and_fail(observed: Observed, status: RayJobStatus, record: JobState) -> JobDecision:
    why = _why_stopped(observed, record)
    stop = stop_job(observed, replace(status, message=why.text))
    if stop.stopping:
        # Ray calls the job STOPPED whoever stopped it, so the reason is stored first.
        return updated(stop, state=replace(record, stop=Stop(message=why.message, waited_for=why.quote)))
    return updated(fail(observed, status, record, why), plan=stop.plan)


def _why_headless(observed: Observed) -> str | None:
    since = observed.answer and observed.answer.headless_since
    if not since or observed.now - since < _HEADLESS_SECONDS or not observed.may_be_submitted:
        return None
    return f"{loss.head_fate(observed)}, and no head has run for {_HEADLESS_SECONDS} s"
