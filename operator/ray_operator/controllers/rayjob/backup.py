"""Keeps what a RayJob needs of its status in its state annotation, since a restore drops the status."""

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import rayjob
from ray_api.rayjob import RayJobInfo, RayJobStatus
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.result import shortened, without_attempt
from ray_operator.reconcile.plan import Plan
from ray_operator.state.stored import STATE, JobState, SavedStatus


def with_saved_status(observed: Observed, decision: JobDecision) -> JobState:
    """Returns the state to store with the decision."""
    record = decision.state or observed.annotation
    kept = _worth_keeping(decision.status)
    return replace(record, saved=kept and SavedStatus(job=_identity(observed), status=kept))


def restore(observed: Observed) -> JobDecision | None:
    """Gives a RayJob without a status the one that it had. A copy under another name is a new RayJob."""
    saved = observed.annotation.saved
    if observed.status.start_time or saved is None or saved.job != _identity(observed):
        return None
    note = (
        "The RayJob has run before, and continues from there; "
        f"to run it from the start, create it without the annotation {STATE}"
    )
    return JobDecision(status=saved.status, plan=Plan.of(Event("RestoredStatus", "Reconcile", note)))


def _identity(observed: Observed) -> str:
    return f"{observed.job.metadata.namespace}/{observed.job.metadata.name}"


def _worth_keeping(status: RayJobStatus) -> RayJobStatus | None:
    state, info = status.job_deployment_status, status.ray_job_info
    has_result = state in rayjob.LIVE_STATES and status.job_status in rayjob.ENDED_JOB_STATUSES
    if has_result or status.job_status == rayjob.JOB_SUCCEEDED or state in rayjob.FINISHED_STATES:
        return replace(
            status,
            message=shortened(status.message),
            conditions=(),
            previous_attempts=(),
            ray_cluster_status=None,
            observed_generation=0,
        )
    if state in rayjob.LIVE_STATES:
        # These are enough to find the job again and to know that it has started. Each is set only once.
        return replace(
            without_attempt(status, rayjob.INITIALIZING),
            ray_cluster_name=status.ray_cluster_name,
            job_id=status.job_id,
            ray_job_info=RayJobInfo(start_time=info.start_time) if info and info.start_time else None,
        )
    return without_attempt(status, rayjob.NEW) if status.failed else None
