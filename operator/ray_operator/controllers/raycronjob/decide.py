"""Decides whether a RayCronJob's next run starts now, waits or is skipped.

A run's RayJob is created first, and `lastScheduleTime` is written afterwards. A crash between the two
loses nothing and repeats nothing, because the RayJob itself says for which time it was created.
"""

from collections.abc import Sequence
from dataclasses import replace

from controller_runtime.events import Event
from ray_api import raycronjob, rayjob
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_api.schedule import Schedule
from ray_operator.controllers.raycronjob import jobs
from ray_operator.controllers.raycronjob.model import CronDecision, CronStep, Observed, Progress, Run
from ray_operator.kube.kinds import RAY_JOB
from ray_operator.kube.times import is_plausible, seconds, timestamp
from ray_operator.reconcile.conditions import problem_event
from ray_operator.reconcile.plan import Delete, Plan, Remark, RequeueAfter, Step
from ray_operator.reconcile.wording import count, listing

# Timers do not follow the wall clock when it is set, or while a virtual machine is paused.
_LONGEST_WAIT_SECONDS = 300
_MOST_COUNTED = 100


def decide(observed: Observed) -> CronDecision:
    cron_job, schedule = observed.cron_job, observed.validated.schedule
    own = jobs.own_jobs(cron_job, observed.jobs)
    last = _last_scheduled(observed, own)
    if schedule is None:
        # Otherwise the event goes with the change of status.
        event = (
            problem_event(raycronjob.KIND, observed.validated.problems) if observed.may_be_hidden else None
        )
        return CronDecision(plan=Plan.of(event), progress=Progress(last))
    if cron_job.spec.suspend:
        decision = CronDecision(plan=Plan(), progress=Progress(last))
    else:
        decision = _follow_schedule(observed, schedule, last, jobs.unfinished(cron_job, own))
    skipped = Event("SkippedRun", "Schedule", decision.skipped, warning=True) if decision.skipped else None
    plan = Plan.of(decision.plan, skipped, jobs.adopt(cron_job, own), jobs.prune(cron_job, own))
    return replace(decision, plan=plan)


def _last_scheduled(observed: Observed, own: Sequence[RayJob]) -> int:
    cron_job = observed.cron_job
    noted = [time for time in (int(seconds(cron_job.status.last_schedule_time)), observed.remembered) if time]
    # A time in the future comes from a wrong clock. It does not say what has run, so nothing is caught up.
    past = [time for time in noted if is_plausible(time, observed.now)] or [int(observed.now) if noted else 0]
    created = jobs.times_since(cron_job, own, max(past))
    return max([*past, *(time for time in created if time <= observed.now)])


def _follow_schedule(
    observed: Observed, schedule: Schedule, last: int, unfinished: Sequence[RayJob]
) -> CronDecision:
    cron_job, now = observed.cron_job, int(observed.now)
    # A manifest that `plan` reads from a file has no creation time.
    created = int(seconds(cron_job.metadata.creation_timestamp)) or now
    since = _end_of_minute(schedule, last) if last else created
    due = schedule.latest(since, now)
    if due is None:
        upcoming = schedule.next(since)
        return CronDecision(plan=Plan.of(_wake_at(upcoming, observed)), progress=Progress(last, upcoming))

    upcoming = schedule.next(_end_of_minute(schedule, due))
    wake, done = _wake_at(upcoming, observed), Progress(due, upcoming)
    deadline = cron_job.spec.starting_deadline_seconds
    if deadline is not None and now - due > deadline:
        why = f"nothing could be started within startingDeadlineSeconds ({deadline})"
        return CronDecision(plan=Plan.of(wake), progress=done, skipped=_skipped(schedule, since, due, why))

    # Earlier missed times are recorded at once, since KubeRay would run them all if it took over.
    missed = schedule.latest(since, due // 60 * 60 - 1)
    skipped = _skipped(schedule, since, missed, "only the latest missed time runs") if missed else ""
    pending = Progress(missed or last, due)
    if obstacle := _obstacle(observed, unfinished):
        note = f"the run for {timestamp(due)} is waiting: {obstacle}"
        remark = Remark(note, Event("DelayedRun", "Schedule", note))
        expiry = None if deadline is None else _wake_at(due + deadline + 1, observed)
        return CronDecision(plan=Plan.of(remark, wake, expiry), progress=pending, skipped=skipped)
    return CronDecision(
        plan=Plan.of(*start_run(cron_job, due, unfinished), wake),
        progress=pending,
        run=Run(jobs.job_name(cron_job, due), done),
        skipped=skipped,
    )


def start_run(cron_job: RayCronJob, time: int, unfinished: Sequence[RayJob] = ()) -> list[Step]:
    """Returns the steps that create the RayJob for that time, after deleting those that it replaces."""
    name, create = jobs.job_name(cron_job, time), jobs.new_job(cron_job, time)
    replacing = CronStep.REPLACE_JOBS.key(name)
    steps = []
    deletions = [Delete(RAY_JOB, job) for job in unfinished if not job.metadata.deletion_timestamp]
    if deletions and cron_job.spec.concurrency_policy == raycronjob.REPLACE:
        why = f"concurrencyPolicy is Replace, and RayJob {name} is due"
        steps.append(
            Step(
                replacing, "Delete", rayjob.KIND, deletions, why=why, dry_run_first=[create], check_owner=True
            )
        )
    key, why = CronStep.CREATE_JOB.key(name), f"scheduled for {timestamp(time)}"
    return [*steps, Step(key, "Create", rayjob.KIND, [create], why=why, after=[replacing], check_owner=True)]


def _obstacle(observed: Observed, unfinished: Sequence[RayJob]) -> str:
    """Returns why a run that is due must wait, or "" if it may start."""
    policy = observed.cron_job.spec.concurrency_policy
    if observed.undecodable_job and policy in (raycronjob.FORBID, raycronjob.REPLACE):
        return f"{observed.undecodable_job}; correct or delete that RayJob"
    if unfinished and policy == raycronjob.FORBID:
        names = listing([job.metadata.name for job in unfinished])
        return f"concurrencyPolicy is Forbid, and RayJob {names} has not finished"
    return ""


def _end_of_minute(schedule: Schedule, time: int) -> int:
    """Returns the last scheduled time in the same minute. They share a RayJob's name, so only one runs."""
    return schedule.latest(time, time // 60 * 60 + 59) or time


def _wake_at(time: int, observed: Observed) -> RequeueAfter:
    return RequeueAfter(min(time - observed.now, _LONGEST_WAIT_SECONDS))


def _skipped(schedule: Schedule, since: int, until: int, why: str) -> str:
    times = [schedule.next(since)]
    while times[-1] < until and len(times) < _MOST_COUNTED:
        times.append(schedule.next(times[-1]))
    if times == [until]:
        return f"the run for {timestamp(until)} is skipped: {why}"
    number = ("more than " if times[-1] < until else "") + count(len(times), "run")
    return f"{number} from {timestamp(times[0])} to {timestamp(until)} are skipped: {why}"
