"""Stops a job before a deadline, a suspension or a deletion takes effect, and waits a while for its end."""

from controller_runtime.events import Event
from ray_api import rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob.children import stop_submitter
from ray_operator.controllers.rayjob.loss import is_another_job, why_lost
from ray_operator.controllers.rayjob.model import JobDecision, Observed, StopJob
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter

STOP_SECONDS = 30
LOOK_AGAIN = RequeueAfter(1.0)


def has_job_to_stop(observed: Observed) -> bool:
    """Whether the job may be submitted, has not been seen to end, and still has its cluster."""
    status = observed.status
    if observed.cluster is None or not observed.job_id or observed.job_has_ended:
        return False
    # After a failed submission, a job with that ID is someone else's.
    return observed.may_be_submitted and bool(status.job_status or status.reason != rayjob.SUBMISSION_FAILED)


def stop_job(observed: Observed, status: RayJobStatus) -> JobDecision:
    """Returns the next step in stopping the job. Its `stopping` is false once nothing is left to do."""
    answer, job, failing = observed.answer, observed.job_in_ray, observed.ray_failing
    if not has_job_to_stop(observed) or is_another_job(observed) or why_lost(observed):
        return JobDecision(status=status)
    if answer is None:
        return JobDecision(status=status, plan=Plan.of(LOOK_AGAIN), stopping=True)
    if failing:
        waits_for = failing.error
    elif job and job.status not in rayjob.ENDED_JOB_STATUSES:
        waits_for = f"it is still {job.status}"
    elif not job and (answer.submitting or (observed.submitter and observed.submitter_is_active)):
        waits_for = "it may still be submitted"
    else:
        return JobDecision(status=status)
    if observed.stopping_since is not None and observed.now - observed.stopping_since >= STOP_SECONDS:
        cluster = status.ray_cluster_name
        note = f"Could not stop the job on RayCluster {cluster} within {STOP_SECONDS} s: {waits_for}"
        event = Event("FailedToStopJob", "Update", note, warning=True)
        return JobDecision(status=status, plan=Plan.of(event))
    # Once Ray has the job, the submitter prints its last logs and ends by itself.
    has_started = job or observed.status.job_status
    step = None if has_started else stop_submitter(observed, "the job is no longer wanted")
    message = f"the job is being stopped, but {waits_for}"
    blocker = Blocker(JobReason.STOPPING, message, quote=failing.quote if failing else "")
    call = StopJob(observed.job_id) if job and answer.may_call else None
    return JobDecision(status=status, plan=Plan.of(step, blocker, LOOK_AGAIN), call=call, stopping=True)
