"""Builds what submits a job: the Kubernetes Job, the head's sidecar, or the request to Ray."""

import copy
import dataclasses

import msgspec

from controller_runtime.objects import owner_reference
from ray_api import labels, rayjob
from ray_api.job_queries import has_own_submitter_command, parse_entrypoint_resources
from ray_api.meta import Json
from ray_api.queries import ray_container
from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJob
from ray_api.runtime_env import convert_runtime_env
from ray_operator.controllers.rayjob import script
from ray_operator.kube.kinds import RAY_JOB
from ray_operator.kube.views import Pod
from ray_operator.resources import ports
from ray_operator.resources.pods import auth, auth_mode
from ray_operator.resources.pods.containers import append, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.schedulers.registry import scheduler_in_use
from ray_operator.resources.services import origin_labels
from ray_operator.settings import Settings

_DEFAULT_BACKOFF_LIMIT = 2


def submitter_job(
    job: RayJob,
    cluster: RayCluster,
    settings: Settings,
    *,
    dashboard: str,
    session: str,
    head: Pod | None = None,
) -> Json:
    """Returns the Job's manifest. `dashboard` is a host and port."""
    spec, name = job.spec, job.metadata.name
    template = copy.deepcopy(spec.submitter_pod_template or default_template(cluster))
    pod, container = template["spec"], template["spec"]["containers"][0]
    if not has_own_submitter_command(spec):
        text = script.for_job(spec, address=f"http://{dashboard}", job_id=job.status.job_id, session=session)
        container |= _running(text, settings)
    context = PodContext.of(cluster, settings)
    if head and context.token_auth is None:
        context = dataclasses.replace(context, chosen_auth=auth_mode.mode_in(head, context.name))
    _add_environment(job, context, pod, container, dashboard)
    own_labels = {**origin_labels(rayjob.KIND, name), labels.CREATED_BY: labels.DEFAULT_CREATED_BY}
    given = template.get("metadata") or {}
    template["metadata"] = {**given, "labels": {**(given.get("labels") or {}), **own_labels}}
    scheduler, own = scheduler_in_use(settings), None if spec.cluster_selector else cluster.metadata
    if scheduler and (scheduling := scheduler.for_submitter(job.metadata, own)):
        template = scheduling.applied_to(template)
    limit = spec.submitter_config.backoff_limit if spec.submitter_config else None
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "namespace": job.metadata.namespace,
            "labels": own_labels,
            "ownerReferences": [owner_reference(RAY_JOB, job)],
        },
        "spec": {"backoffLimit": _DEFAULT_BACKOFF_LIMIT if limit is None else limit, "template": template},
    }


def head_with_sidecar(job: RayJob, cluster: RayCluster, settings: Settings) -> Json:
    """Returns the head's template, with the submitter as its last container."""
    head = cluster.spec.head_group_spec
    template = copy.deepcopy(head.template)
    address = f"http://127.0.0.1:{ports.published_dashboard(head)}"
    text = script.for_sidecar(job.spec, address=address, job_id=job.status.job_id)
    container = _default_container(cluster) | _running(text, settings)
    _add_environment(job, PodContext.of(cluster, settings), template["spec"], container, "")
    append(template["spec"], "containers", [container])
    template["spec"]["restartPolicy"] = "Never"
    return template


def http_request(job: RayJob) -> Json:
    spec, environment = job.spec, convert_runtime_env(job.spec.runtime_env_yaml)
    optional = {
        "runtime_env": msgspec.json.decode(environment) if environment else None,
        "metadata": spec.metadata,
        "entrypoint_num_cpus": spec.entrypoint_num_cpus,
        "entrypoint_num_gpus": spec.entrypoint_num_gpus,
        "entrypoint_resources": parse_entrypoint_resources(spec.entrypoint_resources),
    }
    given = {key: value for key, value in optional.items() if value}
    return {"entrypoint": spec.entrypoint, "submission_id": job.status.job_id, **given}


def default_template(cluster: RayCluster) -> Json:
    """Returns the submitter's Pod template: the head's image, and what it takes to pull and run that."""
    head = cluster.spec.head_group_spec.template["spec"]
    inherited = {key: head[key] for key in ("imagePullSecrets", "securityContext") if head.get(key)}
    return {"spec": {"restartPolicy": "Never", "containers": [_default_container(cluster)], **inherited}}


def _default_container(cluster: RayCluster) -> Json:
    ray = ray_container(cluster.spec.head_group_spec.template)
    return {
        "name": rayjob.SUBMITTER_CONTAINER,
        **{key: ray[key] for key in ("image", "securityContext") if ray.get(key)},
        # Kueue charges a RayJob for exactly these requests.
        "resources": {
            "requests": {"cpu": "500m", "memory": "200Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
    }


def _running(text: str, settings: Settings) -> Json:
    return {"command": ["/bin/bash", "-cel" if settings.login_shell else "-ce", "--"], "args": [text]}


def _add_environment(job: RayJob, context: PodContext, pod: Json, container: Json, dashboard: str) -> None:
    values = {
        "PYTHONUNBUFFERED": "1",
        "RAY_DASHBOARD_ADDRESS": dashboard,
        "RAY_JOB_SUBMISSION_ID": script.literal(job.status.job_id),
    }
    append(container, "env", [variable(name, value) for name, value in values.items()])
    auth.configure(context, pod, container)
