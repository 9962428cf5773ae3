"""Copies Ray's answer into status, and ends an attempt with its result."""

from msgspec.structs import replace

from ray_api import rayjob
from ray_api.rayjob import RayJobInfo, RayJobStatus
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.kube.times import seconds, timestamp
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.state.stored import JobState

_NEVER_RETRIED = (rayjob.DEADLINE_EXCEEDED, rayjob.STATUS_CHECK_TIMEOUT_EXCEEDED)
_DURATIONS_KEPT = 10
# Ray's message starts with the cause, and ends with up to 20,000 characters of the job's last lines.
_MESSAGE_START, _MESSAGE_END = 500, 3000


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


def complete(observed: Observed, status: RayJobStatus, record: JobState, *, reason: str = "") -> JobDecision:
    finished = replace(
        status,
        job_deployment_status=rayjob.COMPLETE,
        reason=reason,
        end_time=timestamp(observed.now),
        succeeded=int(status.job_status == rayjob.JOB_SUCCEEDED),
    )
    return JobDecision(status=finished, state=record)


def fail(
    observed: Observed,
    status: RayJobStatus,
    record: JobState,
    reason: str,
    message: str,
    plan: Plan | None = None,
    *,
    quote: str = "",
) -> JobDecision:
    """Fails the attempt. This is the only way to another attempt, but for a suspension."""
    failure = Blocker(reason, message, quote=quote, has_event=True)
    status = replace(status, reason=reason, message=failure.text, failed=status.failed + 1)
    can_repeat = not record.shared and record.mode != rayjob.INTERACTIVE_MODE and reason not in _NEVER_RETRIED
    if can_repeat and status.failed <= observed.job.spec.backoff_limit:
        failed_at = record.failed_at or int(observed.now)
        durations = {**dict(record.durations), status.failed - 1: int(failed_at - seconds(status.start_time))}
        record = replace(
            record, failed_at=failed_at, durations=tuple(sorted(durations.items())[-_DURATIONS_KEPT:])
        )
        status = replace(status, job_deployment_status=rayjob.RETRYING)
    else:
        status = replace(status, job_deployment_status=rayjob.FAILED, end_time=timestamp(observed.now))
    return JobDecision(status=status, state=record, plan=plan or Plan(), failure=failure)


def _time(milliseconds: int | None) -> str:
    return timestamp(milliseconds // 1000) if milliseconds else ""


def _message(job: JobInfo) -> str:
    text = job.message or ""
    if len(text) > _MESSAGE_START + _MESSAGE_END:
        text = f"{text[:_MESSAGE_START]} ... {text[-_MESSAGE_END:]}"
    return f"{codes}: {text}" if (codes := failure_codes(job)) else text


def failure_codes(job: JobInfo) -> str:
    """Returns the error type and the exit code of a job that has failed, as far as Ray gives them."""
    exit_code = None if job.driver_exit_code is None else f"exit code {job.driver_exit_code}"
    return ", ".join(filter(None, (job.error_type, exit_code))) if job.status == rayjob.JOB_FAILED else ""
