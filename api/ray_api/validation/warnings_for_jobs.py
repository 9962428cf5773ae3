"""What a valid RayJob or RayCronJob will do that its author probably does not expect."""

from collections.abc import Iterator

from ray_api import labels, rayjob
from ray_api.job_queries import has_own_submitter_command, runs_our_submitter, submission_mode
from ray_api.problems import Problem
from ray_api.raycronjob import TEMPLATE_PATH, RayCronJobSpec
from ray_api.rayjob import RayJobSpec
from ray_api.schedule import Interval, parse_schedule
from ray_api.validation import optional_fields
from ray_api.validation.syntax import shown


def job_warnings(spec: RayJobSpec, root: str = "spec") -> list[Problem]:
    """Returns the warnings for a valid spec. Those of its cluster spec appear on each RayCluster."""
    warnings = [*_nothing_to_run(spec, root), *_unused_fields(spec, root)]
    if not spec.cluster_selector:
        warnings += optional_fields.owner_warnings(
            spec.ray_cluster_spec, f"{root}.rayClusterSpec", serves=False
        )
    return warnings


def cron_job_warnings(spec: RayCronJobSpec) -> list[Problem]:
    """Returns the warnings for a valid spec, those of its job template too."""
    template = spec.job_template
    unused = (
        Problem(f"{TEMPLATE_PATH}.metadata", f"runs get only labels and annotations; remove {shown(key)}")
        for key, value in template.job_metadata.items()
        if value and key not in ("labels", "annotations")
    )
    return [*_repeated_runs(spec), *unused, *job_warnings(template.job_spec, template.job_spec_path)]


def _nothing_to_run(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    submitted_for_user = runs_our_submitter(spec) or submission_mode(spec) == rayjob.HTTP_MODE
    if submitted_for_user and not spec.entrypoint.strip():
        yield Problem(f"{root}.entrypoint", "is empty, so there is nothing to run; give the job's command")
    if spec.ray_cluster_spec and spec.ray_cluster_spec.suspend and not spec.cluster_selector:
        yield Problem(
            f"{root}.rayClusterSpec.suspend",
            f"keeps the cluster from starting, so the job never runs; use {root}.suspend instead",
        )


def _unused_fields(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    mode = submission_mode(spec)
    if spec.cluster_selector:
        for name, value in (
            ("rayClusterSpec", spec.ray_cluster_spec),
            ("shutdownAfterJobFinishes", spec.shutdown_after_job_finishes),
        ):
            if value:
                yield Problem(f"{root}.{name}", "has no effect with clusterSelector; remove it")
        if len(spec.cluster_selector) > 1:
            yield Problem(
                f"{root}.clusterSelector", f"has keys with no effect; remove all but {labels.CLUSTER}"
            )
    if mode != rayjob.K8S_JOB_MODE:
        for name, given in (
            ("submitterPodTemplate", spec.submitter_pod_template),
            ("submitterConfig", spec.submitter_config),
        ):
            if given is not None:
                yield Problem(f"{root}.{name}", f"has no effect in {mode}; remove it, or use K8sJobMode")
    if mode == rayjob.INTERACTIVE_MODE and spec.entrypoint:
        yield Problem(
            f"{root}.entrypoint", "has no effect in InteractiveMode, where you submit the job; remove it"
        )
    if has_own_submitter_command(spec) and spec.entrypoint:
        yield Problem(
            f"{root}.entrypoint", "has no effect, as the submitter has its own command; remove one of them"
        )


def _repeated_runs(spec: RayCronJobSpec) -> Iterator[Problem]:
    schedule = parse_schedule(spec.schedule, None)
    template, root = spec.job_template.job_spec, spec.job_template.job_spec_path
    if isinstance(schedule, Interval):
        if schedule.seconds < 60:
            yield Problem(
                "spec.schedule", "runs at most once a minute, as RayJobs are named by it; use 1m or more"
            )
        if spec.time_zone:
            yield Problem("spec.timeZone", "has no effect with @every; remove it")
    if template.cluster_selector and template.job_id:
        yield Problem(
            f"{root}.jobId",
            "is the same for every run, and a cluster accepts an ID only once; remove it",
        )
    cleans_up = template.shutdown_after_job_finishes or template.deletion_strategy
    pruned = spec.successful_jobs_history_limit is not None and spec.failed_jobs_history_limit is not None
    if not (template.cluster_selector or cleans_up or pruned):
        yield Problem(
            f"{root}.shutdownAfterJobFinishes",
            "is not set, so each run leaves a cluster running; set it to true",
        )
