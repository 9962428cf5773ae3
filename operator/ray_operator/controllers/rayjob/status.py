"""Adds the conditions to the status that was decided, and says which events go with the change."""

from collections.abc import Iterator

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api import rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.spec import is_finished
from ray_operator.reconcile.conditions import Causes, Conditions, find, is_true, validation_events
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.reconciler import StatusUpdate
from ray_operator.reconcile.transitions import Failure

_LONGEST_MESSAGE = 4096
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
        new = replace(new, message="\n".join(each.text for each in plan.blockers)[:_LONGEST_MESSAGE])
    conditions = Conditions(old.conditions, generation, observed.now)
    if is_finished(observed.job) and not validated.problems and is_true(old.conditions, types.ACCEPTED):
        conditions.keep(types.ACCEPTED)
    else:
        conditions.set_accepted(validated.problems, validated.warnings)
    conditions.set_up_to_date(validated.problems, plan)
    if state == rayjob.FAILED:
        conditions.set(types.FAILED, True, new.reason or rayjob.APP_FAILED, new.message)
    elif state == rayjob.COMPLETE:
        message = f"exit code 0: {new.message}" if new.succeeded else new.message
        conditions.set(types.COMPLETE, True, "Succeeded" if new.succeeded else "Stopped", message)
    causes = conditions.causes | ({types.FAILED: decision.failure} if decision.failure else {})
    result = conditions.result(job_runs=state == rayjob.RUNNING and bool(new.job_status))
    return replace(new, conditions=result, observed_generation=generation), causes


def update(observed: Observed, decision: JobDecision, new: RayJobStatus, causes: Causes) -> StatusUpdate:
    old = observed.status
    said = find(old.conditions, types.UP_TO_DATE)
    events = [
        *validation_events(rayjob.KIND, old.conditions, new.conditions, observed.validated.problems),
        *(each for each in decision.notices if said is None or each.note not in said.message),
        *_result_events(old, new, decision.failure),
    ]
    new_state = new.job_deployment_status != old.job_deployment_status
    news = (new.job_status, new.observed_generation) != (old.job_status, old.observed_generation)
    return StatusUpdate(
        old=old,
        new=new,
        causes=causes,
        events=events,
        requeue=new_state,
        may_wait=not (new_state or news or events),
    )


def _result_events(old: RayJobStatus, new: RayJobStatus, failure: Blocker | None) -> Iterator[Event]:
    state = new.job_deployment_status
    if state == old.job_deployment_status:
        return
    cause = f"{new.reason}: {Failure.of(types.FAILED, new.reason, failure).message}"
    if state == rayjob.COMPLETE:
        yield Event("JobCompleted", "Reconcile", f"The job has ended as {new.job_status}")
    elif state == rayjob.FAILED:
        yield Event("JobFailed", "Reconcile", f"Attempt {new.failed} failed with {cause}", warning=True)
    elif state == rayjob.RETRYING:
        yield Event("RetryingJob", "Reconcile", f"Attempt {new.failed} failed with {cause}", warning=True)
