"""Copies Ray's answer into status, and ends an attempt with its result."""

from msgspec.structs import replace

from ray_api import conditions as types
from ray_api import rayjob
from ray_api.job_queries import disruption_retries
from ray_api.rayjob import PreviousAttempt, RayJobInfo, RayJobStatus
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.spec import RETRY_FIELDS
from ray_operator.kube.times import seconds, timestamp
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.reconcile.plan import Blocker
from ray_operator.state.stored import JobState

_NEVER_RETRIED = (rayjob.DEADLINE_EXCEEDED, rayjob.STATUS_CHECK_TIMEOUT_EXCEEDED)
_DURATIONS_KEPT, _ATTEMPTS_KEPT = 10, 5
# Ray's message starts with the cause, and ends with up to 20,000 characters of the job's last lines.
_MESSAGE_START, _MESSAGE_END, _STORED_MESSAGE_END = 500, 3000, 1000


def with_answer(observed: Observed) -> RayJobStatus:
    """Returns the status with what the cluster and Ray say now."""
    status, answer = observed.status, observed.answer
    if observed.cluster:
        status = replace(status, ray_cluster_status=observed.cluster.status)
    if answer is None:
        return status
    if answer.failing:
        since = status.job_status_check_failure_start_time or timestamp(answer.failing.since)
        return replace(status, job_status_check_failure_start_time=since)
    status = replace(status, job_status_check_failure_start_time="")
    if (job := answer.job) is None:
        return status
    times = RayJobInfo(start_time=_time(job.start_time), end_time=_time(job.end_time))
    return replace(status, job_status=job.status, message=_message(job), ray_job_info=times)


def without_attempt(status: RayJobStatus, state: str) -> RayJobStatus:
    """Returns the status between two attempts."""
    return RayJobStatus(
        job_deployment_status=state,
        start_time=status.start_time,
        succeeded=status.succeeded,
        failed=status.failed,
    )


def complete(observed: Observed, status: RayJobStatus, record: JobState, reason: str) -> JobDecision:
    finished = replace(
        status,
        job_deployment_status=rayjob.COMPLETE,
        reason=reason,
        end_time=timestamp(observed.now),
        succeeded=int(status.job_status == rayjob.JOB_SUCCEEDED),
    )
    return JobDecision(status=finished, state=record)


def fail(
    observed: Observed, status: RayJobStatus, record: JobState, failure: Blocker, *, text: str = ""
) -> JobDecision:
    """Fails the attempt. This is the only way to another attempt, but for a suspension.

    `text` takes the place of the failure's own in status.
    """
    reason, text, number = failure.reason, text or failure.text, status.failed + 1
    # The record is stored before status, so it may have this attempt already.
    disrupted = [each for each in record.disrupted if each < number]
    if record.disruption:
        failure = failure._replace(reason=types.DISRUPTED, message=f"{record.disruption}. {failure.message}")
        text, disrupted = f"{record.disruption}. {text}", [*disrupted, number]
    record = replace(record, disrupted=tuple(disrupted))
    status = replace(status, reason=reason, message=text, failed=number)
    can_repeat = not record.shared and record.mode != rayjob.INTERACTIVE_MODE and reason not in _NEVER_RETRIED
    if can_repeat and _has_retries_left(observed, number, record):
        record = _with_attempt(record, status, failure.reason, record.failed_at or int(observed.now))
        status = replace(status, job_deployment_status=rayjob.RETRYING)
    else:
        status = replace(status, job_deployment_status=rayjob.FAILED, end_time=timestamp(observed.now))
    return JobDecision(status=status, state=record, failure=failure)


def cancel_retry(observed: Observed) -> JobDecision | None:
    """Fails a RayJob that is between two attempts, if an edit has taken its retries away."""
    status, history = observed.status, observed.history
    if not observed.validated.is_valid(*RETRY_FIELDS) or _has_retries_left(observed, status.failed, history):
        return None
    if not status.ray_cluster_name:
        if not history.previous:
            return None
        last = history.previous[-1]
        reason = rayjob.APP_FAILED if last.reason == types.DISRUPTED else last.reason
        status = replace(status, reason=reason, message=last.message, ray_cluster_name=last.ray_cluster_name)
    status = replace(status, job_deployment_status=rayjob.FAILED, end_time=timestamp(observed.now))
    return JobDecision(status=status, failure=Blocker(status.reason, "an edit has left it no retry"))


def result_condition(status: RayJobStatus, record: JobState | None) -> tuple[str, str]:
    """Returns the type and the reason of the condition that is true for a finished RayJob."""
    if status.job_deployment_status == rayjob.COMPLETE:
        stopped = status.job_status == rayjob.JOB_STOPPED
        return (types.FAILED, types.STOPPED) if stopped else (types.COMPLETE, types.SUCCEEDED)
    disrupted = record is not None and status.failed in record.disrupted
    return types.FAILED, types.DISRUPTED if disrupted else status.reason or rayjob.APP_FAILED


def shortened(message: str, end: int = _STORED_MESSAGE_END) -> str:
    """Returns the message's start, which has the cause, and its end, which has the job's last lines."""
    if len(message) <= _MESSAGE_START + end:
        return message
    return f"{message[:_MESSAGE_START]} ... {message[-end:]}"


def _has_retries_left(observed: Observed, failed: int, record: JobState) -> bool:
    spared = min(len(record.disrupted), disruption_retries(observed.job.metadata.annotations) or 0)
    return failed - spared <= observed.job.spec.backoff_limit


def _with_attempt(record: JobState, status: RayJobStatus, reason: str, failed_at: int) -> JobState:
    """Returns the record with the failed attempt added to its history."""
    durations = {**dict(record.durations), status.failed - 1: int(failed_at - seconds(status.start_time))}
    attempt = PreviousAttempt(
        attempt=status.failed,
        reason=reason,
        message=shortened(status.message),
        ray_cluster_name=status.ray_cluster_name,
        start_time=status.start_time,
        end_time=timestamp(failed_at),
    )
    earlier = (each for each in record.previous if each.attempt < status.failed)
    return replace(
        record,
        failed_at=failed_at,
        durations=tuple(sorted(durations.items())[-_DURATIONS_KEPT:]),
        previous=(*earlier, attempt)[-_ATTEMPTS_KEPT:],
    )


def _time(milliseconds: int | None) -> str:
    return timestamp(milliseconds // 1000) if milliseconds else ""


def _message(job: JobInfo) -> str:
    text = shortened(job.message or "", _MESSAGE_END)
    return f"{codes}: {text}" if (codes := failure_codes(job)) else text


def failure_codes(job: JobInfo) -> str:
    """Returns a failed job's error type, exit code and type of exception, as far as Ray gives them."""
    if job.status != rayjob.JOB_FAILED:
        return ""
    exit_code = None if job.driver_exit_code is None else f"exit code {job.driver_exit_code}"
    return ", ".join(filter(None, (job.error_type, exit_code, job.exception_type)))
