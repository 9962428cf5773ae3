"""Validates a RayJob's spec, and computes what depends on the spec alone. It runs once for each edit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ray_api import rayjob, unknown_fields
from ray_api.annotations import DISRUPTION_RETRIES
from ray_api.problems import Problem
from ray_api.rayjob import RayJob
from ray_api.validation import cluster_warnings, job_warnings, validate_job
from ray_api.validation.syntax import annotation_path
from ray_operator.resources.gated_fields import needing_a_gate
from ray_operator.resources.schedulers.registry import scheduler_problems
from ray_operator.settings import Settings
from ray_operator.state.digests import digest

# An attempt uses each of these groups of fields once: at its start, for its cluster, and to submit the job.
START_FIELDS = ("clusterSelector", "submissionMode")
CLUSTER_FIELDS = ("rayClusterSpec",)
SUBMISSION_FIELDS = (
    "entrypoint",
    "runtimeEnvYAML",
    "metadata",
    "entrypointNumCpus",
    "entrypointNumGpus",
    "entrypointResources",
    "submitterPodTemplate",
    "submitterConfig",
)
ID_FIELDS = ("jobId",)
# The cache drops these from a finished RayJob.
TEMPLATE_FIELDS = ("rayClusterSpec", "submitterPodTemplate")
# These are read in every reconcile.
CLEAN_UP_FIELDS = ("ttlSecondsAfterFinished", "deletionStrategy")
RETRY_FIELDS = ("backoffLimit", annotation_path(DISRUPTION_RETRIES))
_LIFETIME_FIELDS = (*RETRY_FIELDS, "suspend", "activeDeadlineSeconds", "preRunningDeadlineSeconds")
_USED_ONCE = (*START_FIELDS, *CLUSTER_FIELDS, *SUBMISSION_FIELDS, *ID_FIELDS)


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidatedSpec:
    problems: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    digests: Mapping[str, str]
    """Of each field that an attempt uses once, unless it has its default."""

    def is_valid(self, *fields: str) -> bool:
        """Whether these fields have no problem. An invalid edit of others leaves them in effect."""
        return not any(_is_about(problem, fields) for problem in self.problems)

    @property
    def can_build(self) -> bool:
        """Whether the cluster and the submission can be built from the spec."""
        return all(_is_about(problem, (*CLEAN_UP_FIELDS, *_LIFETIME_FIELDS)) for problem in self.problems)


def validate(job: RayJob, settings: Settings) -> ValidatedSpec:
    fields = unknown_fields.as_json(job.spec)
    found = problems(job, deletion_policy_gate=settings.job_deletion_policy)
    if not is_finished(job) and not job.spec.cluster_selector:
        found = [*needing_a_gate(job.spec.ray_cluster_spec, "spec.rayClusterSpec", settings), *found]
        found += scheduler_problems(job.metadata, settings)
    return ValidatedSpec(
        problems=found,
        warnings=()
        if found or is_finished(job)
        else [*unknown_fields.warnings(job.spec), *job_warnings(job.spec)],
        digests={name: digest(fields[name])[:8] for name in _USED_ONCE if name in fields},
    )


def problems(job: RayJob, *, deletion_policy_gate: bool = True) -> list[Problem]:
    """Returns what is invalid. For a finished RayJob, only its clean-up still matters."""
    found = validate_job(job, deletion_policy_gate=deletion_policy_gate)
    return [each for each in found if _is_about(each, CLEAN_UP_FIELDS)] if is_finished(job) else found


def all_warnings(job: RayJob) -> list[Problem]:
    """Returns the RayJob's own warnings, and those that its clusters would get."""
    if is_finished(job):
        return []
    config = None if job.spec.cluster_selector else job.spec.ray_cluster_spec
    inner = cluster_warnings(config, job.metadata.annotations) if config else ()
    moved = [Problem(each.field.replace("spec", "spec.rayClusterSpec", 1), each.message) for each in inner]
    return [*job_warnings(job.spec), *moved]


def is_finished(job: RayJob) -> bool:
    return job.status.job_deployment_status in rayjob.FINISHED_STATES


def _is_about(problem: Problem, fields: Sequence[str]) -> bool:
    return problem.field in fields or problem.field.startswith(tuple(f"spec.{name}" for name in fields))
