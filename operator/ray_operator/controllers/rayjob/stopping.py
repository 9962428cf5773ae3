"""Stops a job before a deadline, a suspension or a deletion takes effect, and waits a while for its end."""

from typing import NamedTuple

from controller_runtime.events import Event
from ray_api import rayjob
from ray_operator.controllers.rayjob.children import stop_submitter
from ray_operator.controllers.rayjob.loss import is_another_job, why_lost
from ray_operator.controllers.rayjob.model import Observed, StopJob
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter

STOP_SECONDS = 30
_POLL_SECONDS = 1.0


class Stopping(NamedTuple):
    done: bool
    plan: Plan = Plan()
    call: StopJob | None = None


def has_job_to_stop(observed: Observed) -> bool:
    """Whether the job may be submitted, has not been seen to end, and still has its cluster."""
    status = observed.status
    if observed.cluster is None or not observed.job_id or status.job_status in rayjob.ENDED_JOB_STATUSES:
        return False
    # After a failed submission, a job with that ID is someone else's.
    return observed.may_be_submitted and bool(status.job_status or status.reason != rayjob.SUBMISSION_FAILED)


def stop_job(observed: Observed) -> Stopping:
    answer = observed.answer
    if not has_job_to_stop(observed) or is_another_job(observed) or why_lost(observed):
        return Stopping(done=True)
    if answer is None:
        return Stopping(done=False, plan=Plan.of(RequeueAfter(_POLL_SECONDS)))
    if answer.job and answer.job.status in rayjob.ENDED_JOB_STATUSES:
        return Stopping(done=True)
    may_still_submit = answer.submitting or (observed.submitter and observed.submitter_is_active)
    if answer.no_such_job and not may_still_submit:
        return Stopping(done=True)
    if answer.failing:
        waits_for = answer.failing.error
    else:
        waits_for = f"it is still {answer.job.status}" if answer.job else "it may still be submitted"
    if observed.stopping_since is not None and observed.now - observed.stopping_since >= STOP_SECONDS:
        cluster = observed.status.ray_cluster_name
        note = f"Could not stop the job on RayCluster {cluster} within {STOP_SECONDS} s: {waits_for}"
        return Stopping(done=True, plan=Plan.of(Event("FailedToStopJob", "Update", note, warning=True)))
    plan = Plan.of(
        # Once Ray has the job, the submitter prints its last logs and ends by itself.
        stop_submitter(observed, "the job is no longer wanted")
        if not observed.status.job_status and not answer.job
        else None,
        Blocker(
            JobReason.STOPPING,
            f"the job is being stopped, but {waits_for}",
            quote=answer.failing.quote if answer.failing else "",
        ),
        RequeueAfter(_POLL_SECONDS),
    )
    call = StopJob(observed.job_id) if answer.job and answer.may_call else None
    return Stopping(done=False, plan=plan, call=call)
