"""Adds the conditions to the status that was decided, and says which events go with the change."""

from collections.abc import Iterator

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api import rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob.model import LONGEST_MESSAGE, JobDecision, Observed
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.result import result_condition
from ray_operator.controllers.rayjob.spec import is_finished
from ray_operator.reconcile.conditions import Causes, Conditions, is_true, validation_events, warning_notice
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.reconciler import StatusUpdate
from ray_operator.reconcile.transitions import Failure

_ENDED = Blocker("", "the job did not succeed, and the resource's status says why")
# What UpToDate says for the moment between entering one of these states and deciding about it.
_ON_ENTERING = {
    rayjob.NEW: Blocker(JobReason.INITIALIZING, "an attempt is about to begin"),
    rayjob.INITIALIZING: Blocker(JobReason.INITIALIZING, "an attempt has begun"),
    rayjob.WAITING: Blocker(JobReason.NOT_SUBMITTED, "Ray does not have the job yet"),
    rayjob.RUNNING: Blocker(JobReason.NOT_SUBMITTED, "Ray has not been asked about the job yet"),
    rayjob.SUSPENDING: Blocker(Reason.SUSPENDING, "the attempt is being ended"),
    rayjob.RETRYING: Blocker(Reason.RETRYING, "the attempt is being ended"),
}


def compute(observed: Observed, decision: JobDecision, outcome: Outcome) -> tuple[RayJobStatus, Causes]:
    new, validated, generation = decision.status, observed.validated, observed.job.metadata.generation
    old = observed.status
    state, plan = new.job_deployment_status, outcome.with_failures(decision.plan)
    if state != observed.state:
        plan = Plan.of(plan, _ON_ENTERING.get(state))
    if decision.waiting:
        new = replace(new, message="\n".join(each.text for each in plan.blockers)[:LONGEST_MESSAGE])
    conditions = Conditions(old.conditions, generation, observed.now)
    if is_finished(observed.job) and not validated.problems and is_true(old.conditions, types.ACCEPTED):
        conditions.keep(types.ACCEPTED)
    else:
        conditions.set_accepted(validated.problems, validated.warnings)
    conditions.set_up_to_date(validated.problems, plan)
    record = decision.state or observed.annotation
    if state in rayjob.FINISHED_STATES:
        kind, reason = result_condition(new, record)
        conditions.remove(types.FAILED if kind == types.COMPLETE else types.COMPLETE)
        conditions.set(kind, True, reason, f"exit code 0: {new.message}" if new.succeeded else new.message)
    causes = conditions.causes
    if decision.failure or state in rayjob.FINISHED_STATES:
        causes[types.FAILED] = (decision.failure or _ENDED)._replace(has_event=True)
    new = replace(
        new,
        conditions=conditions.result(job_runs=state == rayjob.RUNNING and bool(new.job_status)),
        previous_attempts=tuple(each for each in record.previous if each.attempt <= new.failed),
        observed_generation=generation,
    )
    return new, causes


def update(observed: Observed, decision: JobDecision, new: RayJobStatus, causes: Causes) -> StatusUpdate:
    # Older CRDs drop previousAttempts, so its absence alone is no change. It changes only with the state.
    old, attempts = replace(observed.status, previous_attempts=new.previous_attempts), new.previous_attempts
    is_missing = attempts and attempts != observed.status.previous_attempts
    events = [
        *validation_events(rayjob.KIND, old.conditions, new.conditions, observed.validated.problems),
        *_result_events(old, new, decision.failure),
    ]
    new_state = new.job_deployment_status != old.job_deployment_status
    news = (new.job_status, new.observed_generation) != (old.job_status, old.observed_generation)
    return StatusUpdate(
        old=old,
        new=new,
        causes=causes,
        on_change={"previousAttempts": attempts} if is_missing else {},
        events=events,
        notice=warning_notice(rayjob.KIND, observed.validated.warnings),
        requeue=new_state,
        may_wait=not (new_state or news or events),
    )


def _result_events(old: RayJobStatus, new: RayJobStatus, failure: Blocker | None) -> Iterator[Event]:
    state = new.job_deployment_status
    if state == old.job_deployment_status:
        return
    if state == rayjob.COMPLETE and old.start_time:
        note, stopped = f"The job has ended as {new.job_status}", new.job_status == rayjob.JOB_STOPPED
        yield Event("JobCompleted", "Reconcile", note, warning=stopped)
    elif failure:
        cause = f"{failure.reason}: {Failure.of(types.FAILED, failure.reason, failure).message}"
        reason = "RetryingJob" if state == rayjob.RETRYING else "JobFailed"
        yield Event(reason, "Reconcile", f"Attempt {new.failed} failed with {cause}", warning=True)
