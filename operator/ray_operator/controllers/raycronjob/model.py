"""What the RayCronJob controller observes and decides. Times are seconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

from ray_api.problems import Problem
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_api.schedule import Schedule
from ray_operator.reconcile.plan import StepType
from ray_operator.reconcile.reconciler import Decision


class CronStep(StepType):
    ADOPT_JOBS = "adopt the RayJobs that have no owner"
    CREATE_JOB = "create RayJob {}"
    PRUNE_JOBS = "delete the RayJobs that are past the history limits"
    REPLACE_JOBS = "replace the unfinished RayJobs with RayJob {}"


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidatedSpec:
    problems: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    schedule: Schedule | None = None
    """None when there are problems."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    cron_job: RayCronJob
    validated: ValidatedSpec
    now: float
    jobs: Sequence[RayJob] = ()
    """The RayJobs that it owns or that have its label."""
    undecodable_job: str = ""
    """If one of them cannot be decoded, why. `jobs` is then empty."""
    remembered: int = 0
    """The latest scheduled time that this process ran or skipped, even if it could not write the status."""

    @property
    def may_be_hidden(self) -> bool:
        """Whether the CRD may be hiding a template of the other shape. Any write would then erase it."""
        return self.cron_job.spec.job_template.is_empty and not self.cron_job.status.conditions


@dataclass(frozen=True, slots=True)
class Progress:
    """How far the schedule has come."""

    last: int
    """The latest scheduled time that was run or skipped, or 0."""
    next: int | None = None
    """It lies in the past while a run is held up, and is None while nothing is scheduled."""


@dataclass(frozen=True, slots=True)
class Run:
    """A run that this reconcile starts."""

    job_name: str
    progress: Progress
    """The progress once its RayJob exists."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CronDecision(Decision):
    progress: Progress
    run: Run | None = None
    skipped: str = ""
    """Which scheduled times `progress` passes over, and why."""
