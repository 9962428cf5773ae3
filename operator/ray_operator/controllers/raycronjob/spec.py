"""Validates a RayCronJob's spec, and reads its schedule. It runs once for each edit."""

from ray_api import unknown_fields
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.raycluster import RayClusterSpec
from ray_api.raycronjob import RayCronJob
from ray_api.schedule import parse_schedule, parse_time_zone
from ray_api.validation import cluster_warnings, cron_job_warnings, validate_cron_job
from ray_operator.controllers.raycronjob.model import ValidatedSpec
from ray_operator.resources.gated_fields import needing_a_gate
from ray_operator.settings import Settings

GATE = "RayCronJob"
GATE_IS_OFF = Problem(
    "", f"RayCronJobs are off; start the operator with --feature-gates={GATE}=true", UNSUPPORTED
)


def validate(cron_job: RayCronJob, settings: Settings) -> ValidatedSpec:
    spec = cron_job.spec
    gated = needing_a_gate(*_cluster_and_path(cron_job), settings)
    if problems := [*gated, *validate_cron_job(cron_job, deletion_policy_gate=settings.job_deletion_policy)]:
        return ValidatedSpec(problems=problems)
    schedule = parse_schedule(spec.schedule, parse_time_zone(spec.time_zone))
    return ValidatedSpec(
        warnings=[*unknown_fields.warnings(spec), *cron_job_warnings(spec)], schedule=schedule
    )


def all_warnings(cron_job: RayCronJob) -> list[Problem]:
    """Returns the RayCronJob's own warnings, and those that its clusters would get."""
    cluster, root = _cluster_and_path(cron_job)
    annotations = cron_job.spec.job_template.job_metadata.get("annotations")
    inner = cluster_warnings(cluster, annotations) if cluster else []
    moved = [Problem(each.field.replace("spec", root, 1), each.message) for each in inner]
    return [*cron_job_warnings(cron_job.spec), *moved]


def _cluster_and_path(cron_job: RayCronJob) -> tuple[RayClusterSpec | None, str]:
    template = cron_job.spec.job_template
    return template.job_spec.ray_cluster_spec, f"{template.job_spec_path}.rayClusterSpec"
