"""A RayCronJob's RayJobs: what a new one looks like, which ones are its own, and which to prune."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from controller_runtime.objects import controller_of, is_controlled_by
from ray_api import annotations, labels, rayjob, unknown_fields
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_operator.controllers.raycronjob.model import CronStep
from ray_operator.kube.kinds import RAY_CRON_JOB, RAY_JOB
from ray_operator.kube.times import seconds, timestamp
from ray_operator.reconcile.ownership import Owner, adoption_patch
from ray_operator.reconcile.plan import Create, Delete, Patch, Step
from ray_operator.resources.cluster_spec import spec_as_json

# Each write triggers another reconcile, which takes the next ones.
_WRITES_PER_STEP = 50
_FAILED_STATES = (rayjob.FAILED, rayjob.VALIDATION_FAILED)
_ENDED = (rayjob.COMPLETE, *_FAILED_STATES)


def job_name(cron_job: RayCronJob, time: int) -> str:
    """Returns KubeRay's name for that run. The API server refuses a second RayJob with it."""
    return f"{cron_job.metadata.name}-{time // 60}"


def new_job(cron_job: RayCronJob, time: int) -> Create:
    metadata, given = cron_job.metadata, cron_job.spec.job_template.job_metadata
    template = cron_job.spec.job_template.job_spec
    spec = unknown_fields.as_written(template)
    if template.ray_cluster_spec:
        spec["rayClusterSpec"] = spec_as_json(template.ray_cluster_spec)
    manifest = Owner(kind=RAY_CRON_JOB, obj=cron_job).manifest(
        RAY_JOB,
        job_name(cron_job, time),
        {**metadata.labels, **given.get("labels", {}), labels.CRON_JOB_NAME: metadata.name},
        {**given.get("annotations", {}), annotations.SCHEDULED_TIMESTAMP: timestamp(time)},
        spec=spec,
    )
    return Create(RAY_JOB, manifest)


def scheduled_time(cron_job: RayCronJob, job: RayJob) -> int:
    """Returns the time for which the RayJob was scheduled, or 0 if its name and annotation disagree."""
    time = int(seconds(job.metadata.annotations.get(annotations.SCHEDULED_TIMESTAMP)))
    return time if job.metadata.name == job_name(cron_job, time) else 0


def own_jobs(cron_job: RayCronJob, jobs: Iterable[RayJob]) -> list[RayJob]:
    """Returns those that it controls, and its runs that lost their owner, as in a restore."""
    uid = cron_job.metadata.uid
    return [
        job
        for job in jobs
        if (owner.uid == uid if (owner := controller_of(job)) else scheduled_time(cron_job, job) > 0)
    ]


def times_since(cron_job: RayCronJob, jobs: Iterable[RayJob], time: int) -> list[int]:
    """Returns the scheduled times from that minute on. Names spare it reading the times of a long history."""
    first = job_name(cron_job, time)
    later = (job for job in jobs if job.metadata.name >= first or len(job.metadata.name) > len(first))
    return [scheduled_time(cron_job, job) for job in later]


def unfinished(cron_job: RayCronJob, jobs: Iterable[RayJob]) -> list[RayJob]:
    """Returns the runs that have yet to end. A suspended one counts: it is probably waiting in a queue."""
    return _oldest_first(cron_job, (job for job in jobs if job.status.job_deployment_status not in _ENDED))


def adopt(cron_job: RayCronJob, jobs: Sequence[RayJob]) -> Step | None:
    owner = Owner(kind=RAY_CRON_JOB, obj=cron_job)
    orphans = [job for job in jobs if not controller_of(job) and not job.metadata.deletion_timestamp]
    patches = [
        Patch(RAY_JOB, job, {"metadata": adoption_patch(owner, job)}) for job in orphans[:_WRITES_PER_STEP]
    ]
    if not patches:
        return None
    return Step(CronStep.ADOPT_JOBS.key(), "Update", rayjob.KIND, patches, why="adopted", check_owner=True)


def prune(cron_job: RayCronJob, jobs: Sequence[RayJob]) -> Step | None:
    # Until the status has recorded a run, its RayJob is all that keeps it from being run again.
    recorded = seconds(cron_job.status.last_schedule_time)
    due = (
        Delete(RAY_JOB, job)
        for job in _past_history_limits(cron_job, jobs)
        if is_controlled_by(job, cron_job) and scheduled_time(cron_job, job) <= recorded
    )
    if not (deletions := list(islice(due, _WRITES_PER_STEP))):
        return None
    return Step(CronStep.PRUNE_JOBS.key(), "Delete", rayjob.KIND, deletions, why="past the history limit")


def _past_history_limits(cron_job: RayCronJob, jobs: Sequence[RayJob]) -> Iterator[RayJob]:
    for states, limit in (
        ((rayjob.COMPLETE,), cron_job.spec.successful_jobs_history_limit),
        (_FAILED_STATES, cron_job.spec.failed_jobs_history_limit),
    ):
        if limit is not None:
            kept = [
                job
                for job in jobs
                if job.status.job_deployment_status in states and not job.metadata.deletion_timestamp
            ]
            if len(kept) > limit:
                yield from _oldest_first(cron_job, kept)[: len(kept) - limit]


def _oldest_first(cron_job: RayCronJob, jobs: Iterable[RayJob]) -> list[RayJob]:
    def age(job: RayJob) -> tuple[float, str]:
        return scheduled_time(cron_job, job) or seconds(job.metadata.creation_timestamp), job.metadata.name

    return sorted(jobs, key=age)
