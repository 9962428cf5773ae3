"""Computes a RayCronJob's status, and the events that go with a change of it."""

from collections.abc import Iterator

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api.raycronjob import RayCronJobStatus
from ray_operator.controllers.raycronjob.model import CronDecision, CronStep, Observed, Progress
from ray_operator.kube.times import seconds, timestamp
from ray_operator.reconcile.conditions import Causes, Conditions, describe, find
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Blocker, Stuck


def progress_after(decision: CronDecision, outcome: Outcome) -> Progress:
    run = decision.run
    created = run and CronStep.CREATE_JOB.key(run.job_name) in outcome.succeeded
    return run.progress if run and created else decision.progress


def compute(observed: Observed, decision: CronDecision, outcome: Outcome) -> tuple[RayCronJobStatus, Causes]:
    cron_job, validated = observed.cron_job, observed.validated
    generation, old = cron_job.metadata.generation, cron_job.status
    conditions = Conditions(old.conditions, generation, observed.now)
    refusal = outcome.failures.get(CronStep.CREATE_JOB.key(decision.run.job_name)) if decision.run else None
    if validated.problems:
        conditions.set_accepted(validated.problems)
    elif refusal and refusal.stuck is Stuck.FOR_GOOD:
        conditions.set_false(types.ACCEPTED, Blocker(types.RUN_REFUSED, refusal.message, has_event=True))
    else:
        # A RayCronJob has no UpToDate condition, so this one also says what holds up a run.
        lines = [
            *(failure.message for failure in outcome.failures.values()),
            *(remark.message for remark in decision.plan.remarks),
            *map(str, validated.warnings),
        ]
        conditions.set(types.ACCEPTED, True, "Valid", "\n".join(lines))
    progress = progress_after(decision, outcome)
    moved = progress.last not in (0, int(seconds(old.last_schedule_time)))
    new = RayCronJobStatus(
        conditions=conditions.result(),
        last_schedule_time=timestamp(progress.last) if moved else old.last_schedule_time,
        next_schedule_time=timestamp(progress.next) if progress.next else "",
        observed_generation=generation,
    )
    return new, conditions.causes


def events(observed: Observed) -> Iterator[Event]:
    """Yields an event for each thing that the conditions had not yet reported."""
    cron_job, validated = observed.cron_job, observed.validated
    accepted = find(cron_job.status.conditions, types.ACCEPTED)
    edited = accepted is None or accepted.observed_generation != cron_job.metadata.generation
    if validated.problems:
        if edited or (accepted and accepted.status == "True"):
            yield Event("InvalidRayCronJobSpec", "Validate", describe(validated.problems), warning=True)
    elif edited and cron_job.spec.suspend:
        yield Event("SuspendedRayCronJob", "Suspend", "No RayJob is created while spec.suspend is true")
