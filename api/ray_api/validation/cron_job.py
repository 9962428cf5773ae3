"""Validation of a RayCronJob."""

from collections.abc import Iterator

import msgspec

from ray_api import raycronjob
from ray_api.problems import Problem
from ray_api.raycronjob import TEMPLATE_PATH, JobTemplate, RayCronJob, RayCronJobSpec
from ray_api.rayjob import RayJobSpec
from ray_api.schedule import ScheduleError, parse_schedule, parse_time_zone
from ray_api.validation import cluster, deletion, job, shapes, syntax

# A RayJob's name adds a dash and the scheduled minute, for which KubeRay leaves ten digits.
_LONGEST_NAME = job.LONGEST_NAME - 11
_METADATA = f"{TEMPLATE_PATH}.metadata"
_EMPTY = Problem(
    TEMPLATE_PATH,
    "holds no job; give its entrypoint and rayClusterSpec. If it had them, the installed CRD hides that "
    "shape of template: do not edit it, but install this operator's CRDs and restart the operator",
)


def validate_cron_job(cron_job: RayCronJob, *, deletion_policy_gate: bool = True) -> list[Problem]:
    """Returns every problem, those of its job template too, as `cluster.in_order` sorts them."""
    metadata, spec, template = cron_job.metadata, cron_job.spec, cron_job.spec.job_template
    problems = [
        *syntax.check_resource_name(metadata.name, _LONGEST_NAME),
        *_check_schedule(spec),
        *syntax.check_choice(
            spec.concurrency_policy, raycronjob.CONCURRENCY_POLICIES, "spec.concurrencyPolicy"
        ),
        *syntax.check_not_negative(spec.starting_deadline_seconds, "spec.startingDeadlineSeconds"),
        *syntax.check_not_negative(spec.successful_jobs_history_limit, "spec.successfulJobsHistoryLimit"),
        *syntax.check_not_negative(spec.failed_jobs_history_limit, "spec.failedJobsHistoryLimit"),
        *deletion.check_gate(template.job_spec, template.job_spec_path, enabled=deletion_policy_gate),
        *_check_template(template, f"{metadata.name}-00000000"),
    ]
    return cluster.in_order(problems)


def _check_template(template: JobTemplate, job_name: str) -> list[Problem]:
    if template.is_empty:
        return [_EMPTY]
    problems: list[Problem] = []
    if template.spec is None:
        if shapes.read(template.metadata, dict[str, str], _METADATA, problems) is None:
            return problems
        return job.check_spec(template, job_name, {}, TEMPLATE_PATH)
    problems += _check_one_shape(template)
    metadata = shapes.read(template.metadata, shapes.Metadata, _METADATA, problems) or shapes.Metadata()
    problems += syntax.check_labels(metadata.labels, f"{_METADATA}.labels")
    for problem in job.check_spec(template.spec, job_name, metadata.annotations, template.job_spec_path):
        root = f"{TEMPLATE_PATH}." if problem.field.startswith("metadata") else ""
        problems.append(msgspec.structs.replace(problem, field=root + problem.field))
    return problems


def _check_one_shape(template: JobTemplate) -> Iterator[Problem]:
    """Only the defaults may stand beside `spec`, because the API server fills those in."""
    unset = RayJobSpec()
    for field in msgspec.structs.fields(RayJobSpec):
        is_set = getattr(template, field.name) != getattr(unset, field.name)
        if is_set and field.name not in ("metadata", "unknown"):
            yield Problem(
                f"{TEMPLATE_PATH}.{field.encode_name}",
                f"cannot stand beside {TEMPLATE_PATH}.spec; move it there, or remove it",
            )


def _check_schedule(spec: RayCronJobSpec) -> Iterator[Problem]:
    try:
        parse_schedule(spec.schedule, None)
    except ScheduleError as error:
        yield Problem("spec.schedule", str(error))
    try:
        parse_time_zone(spec.time_zone)
    except ScheduleError as error:
        yield Problem("spec.timeZone", str(error))
