"""Validation of a RayJob, and of the job template inside a RayCronJob."""

import json
from collections.abc import Iterator, Mapping

from ray_api import labels, rayjob
from ray_api.annotations import DISRUPTION_RETRIES
from ray_api.job_queries import (
    LONGEST_JOB_ID,
    disruption_retries,
    is_usable_job_id,
    parse_entrypoint_resources,
    runs_our_submitter,
    selected_cluster,
    submission_mode,
)
from ray_api.problems import Problem
from ray_api.raycluster import RayClusterSpec
from ray_api.rayjob import RayJob, RayJobSpec
from ray_api.runtime_env import LONGEST_JSON, RuntimeEnvError, convert_runtime_env
from ray_api.validation import cluster, deletion, idle_termination, shapes, syntax

# A cluster's name may have 53 characters, and adds a dash and five to its RayJob's.
LONGEST_NAME = 47


def validate_job(job: RayJob, *, deletion_policy_gate: bool = True) -> list[Problem]:
    """Returns every problem, those of its cluster spec too, as `cluster.in_order` sorts them.

    `deletion_policy_gate` is the value of the feature gate RayJobDeletionPolicy.
    """
    metadata = job.metadata
    problems = [
        *syntax.check_resource_name(metadata.name, LONGEST_NAME),
        *deletion.check_gate(job.spec, "spec", enabled=deletion_policy_gate),
        *check_spec(job.spec, metadata.name, metadata.annotations, "spec"),
    ]
    return cluster.in_order(problems)


def check_spec(spec: RayJobSpec, name: str, annotations: Mapping[str, str], root: str) -> list[Problem]:
    """Returns the problems of a spec found at `root`, for a RayJob with that name and those annotations."""
    problems = [
        *syntax.check_choice(submission_mode(spec), rayjob.SUBMISSION_MODES, f"{root}.submissionMode"),
        *_check_lifetime(spec, root),
        *_check_disruption_retries(spec, annotations),
        *_check_selector(spec, root),
        *_check_job_fields(spec, root),
        *deletion.check_strategy(spec, root),
    ]
    if submission_mode(spec) == rayjob.K8S_JOB_MODE:
        problems += _check_submitter(spec, root)
    elif submission_mode(spec) == rayjob.SIDECAR_MODE:
        problems += _check_sidecar(spec, root)
    if config := spec.ray_cluster_spec:
        path = f"{root}.rayClusterSpec"
        # Its clusters get its annotations, and its name with five characters added.
        problems += cluster.check_spec(config, f"{name}-xxxxx", annotations, path)
        problems += _check_auth(config, path)
        if not spec.cluster_selector:
            problems += cluster.check_upgrade_strategy(config, rayjob.KIND, path)
            problems += idle_termination.check_owner(config, rayjob.KIND, path)
            problems += cluster.check_rolling(annotations)
    elif not spec.cluster_selector:
        problems.append(
            Problem(f"{root}.rayClusterSpec", "is required; add it, or name a cluster in clusterSelector")
        )
    return problems


def _check_lifetime(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    yield from syntax.check_not_negative(spec.ttl_seconds_after_finished, f"{root}.ttlSecondsAfterFinished")
    yield from syntax.check_not_negative(spec.backoff_limit, f"{root}.backoffLimit")
    for name, used in (
        ("suspend", spec.suspend),
        ("ttlSecondsAfterFinished", spec.ttl_seconds_after_finished > 0),
    ):
        if used and not spec.shutdown_after_job_finishes:
            yield Problem(
                f"{root}.{name}", f"needs shutdownAfterJobFinishes; set that to true, or remove {name}"
            )
    for name, seconds in (
        ("activeDeadlineSeconds", spec.active_deadline_seconds),
        ("preRunningDeadlineSeconds", spec.pre_running_deadline_seconds),
    ):
        if seconds is not None and seconds <= 0:
            yield Problem(f"{root}.{name}", f"{seconds} is not above zero; raise it or remove it")
    if spec.backoff_limit > 0 and submission_mode(spec) == rayjob.INTERACTIVE_MODE:
        yield Problem(
            f"{root}.backoffLimit",
            "cannot be used in InteractiveMode, where the operator cannot submit the job again; remove it",
        )


def _check_disruption_retries(spec: RayJobSpec, annotations: Mapping[str, str]) -> Iterator[Problem]:
    path, retries = syntax.annotation_path(DISRUPTION_RETRIES), disruption_retries(annotations)
    if retries is None:
        given = syntax.shown(annotations[DISRUPTION_RETRIES])
        yield Problem(path, f"{given} is not a count; write a whole number from 0 to 999")
    elif retries and (spec.cluster_selector or submission_mode(spec) == rayjob.INTERACTIVE_MODE):
        yield Problem(path, "a job with clusterSelector or in InteractiveMode cannot be retried; remove it")


def _check_selector(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    if not spec.cluster_selector:
        return
    name = selected_cluster(spec)
    if not name:
        yield Problem(
            f"{root}.clusterSelector", f"names no cluster; give a RayCluster's name under {labels.CLUSTER}"
        )
    elif not syntax.is_dns_name(name):
        yield Problem(
            f"{root}.clusterSelector[{labels.CLUSTER}]",
            f"{syntax.shown(name)} cannot name a RayCluster; give the name of one in this namespace",
        )
    for field, used, remedy in (
        ("suspend", spec.suspend, "remove it"),
        ("backoffLimit", spec.backoff_limit > 0, "remove it"),
        ("submissionMode", submission_mode(spec) == rayjob.SIDECAR_MODE, "use another mode"),
    ):
        if used:
            yield Problem(
                f"{root}.{field}",
                f"needs a cluster of the RayJob's own; {remedy}, or give rayClusterSpec instead of "
                "clusterSelector",
            )


def _check_job_fields(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    if spec.job_id and not is_usable_job_id(spec.job_id):
        yield Problem(
            f"{root}.jobId",
            f"{syntax.shown(spec.job_id)} cannot be part of a URL and a file name; "
            f"use at most {LONGEST_JOB_ID} letters, digits and dashes",
        )
    try:
        yield from _check_sizes(spec, convert_runtime_env(spec.runtime_env_yaml), root)
    except RuntimeEnvError as error:
        yield Problem(f"{root}.runtimeEnvYAML", str(error))
    text = spec.entrypoint_resources
    # Text with a variable in it becomes JSON only in the submitter.
    final = submission_mode(spec) == rayjob.HTTP_MODE or (runs_our_submitter(spec) and "$" not in text)
    if final and parse_entrypoint_resources(text) is None:
        yield Problem(
            f"{root}.entrypointResources",
            f'{syntax.shown(text)} is not a JSON object of numbers; write one such as {{"TPU": 4}}',
        )


def _check_sizes(spec: RayJobSpec, environment: bytes | None, root: str) -> Iterator[Problem]:
    if not (runs_our_submitter(spec) or submission_mode(spec) == rayjob.HTTP_MODE):
        return
    # Ray writes JSON as `json` does, with spaces and escapes.
    as_json = len(json.dumps([json.loads(environment or "{}"), spec.metadata]))
    for field, size, counted in (
        ("runtimeEnvYAML" if environment else "metadata", as_json, " as JSON, with the job's metadata"),
        ("entrypoint", len(spec.entrypoint.encode(errors="replace")), ""),
    ):
        if size > LONGEST_JSON:
            yield Problem(
                f"{root}.{field}",
                f"has {size:,} bytes{counted}, and Ray cannot start a job with more than {LONGEST_JSON:,}; "
                "move the rest to a file",
            )


def _check_submitter(spec: RayJobSpec, root: str) -> list[Problem]:
    """Finds what would make the API server refuse the submitter's Job, after the cluster had started."""
    problems: list[Problem] = []
    if spec.submitter_config:
        path = f"{root}.submitterConfig.backoffLimit"
        problems += syntax.check_not_negative(spec.submitter_config.backoff_limit, path)
    if spec.submitter_pod_template is None:
        return problems
    path = f"{root}.submitterPodTemplate"
    if pod := shapes.read_pod(spec.submitter_pod_template, path, problems):
        if not pod.containers[0].image:
            problems.append(
                Problem(f"{path}.spec.containers[0].image", "is required; add one, such as the head's image")
            )
        if pod.restart_policy not in ("Never", "OnFailure"):
            problems.append(
                Problem(f"{path}.spec.restartPolicy", "must be Never or OnFailure in a Job; set it to Never")
            )
    return problems


def _check_sidecar(spec: RayJobSpec, root: str) -> Iterator[Problem]:
    for name, value in (
        ("submitterPodTemplate", spec.submitter_pod_template),
        ("submitterConfig", spec.submitter_config),
    ):
        if value is not None:
            yield Problem(f"{root}.{name}", "cannot be used in SidecarMode; remove it, or use K8sJobMode")
    if spec.ray_cluster_spec is None:
        return
    # The cluster's own rules report a template of the wrong shape.
    head = shapes.read_pod(spec.ray_cluster_spec.head_group_spec.template, "", []) or shapes.PodSpec()
    path = f"{root}.rayClusterSpec.headGroupSpec.template.spec"
    if head.restart_policy not in ("", "Never"):
        yield Problem(
            f"{path}.restartPolicy",
            "must be Never in SidecarMode, or the job would be submitted again; change or remove it",
        )
    for index, container in enumerate(head.containers):
        if container.name == rayjob.SUBMITTER_CONTAINER:
            yield Problem(f"{path}.containers[{index}].name", "is the name of the submitter; choose another")


def _check_auth(config: RayClusterSpec, root: str) -> Iterator[Problem]:
    if config.auth_options and config.auth_options.enable_k8s_token_auth:
        yield Problem(
            f"{root}.authOptions.enableK8sTokenAuth",
            "cannot be used in a RayJob; remove it, and the token comes from a Secret",
        )
