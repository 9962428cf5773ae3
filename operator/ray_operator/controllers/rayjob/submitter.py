"""Builds what submits a job: the Kubernetes Job, or the head's sidecar."""

import copy
import dataclasses

from ray_api import annotations, labels, rayjob
from ray_api.job_queries import has_own_submitter_command
from ray_api.meta import Json
from ray_api.queries import ray_container
from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJob
from ray_operator.controllers.rayjob import payload
from ray_operator.kube.kinds import RAY_JOB, SUBMITTER
from ray_operator.kube.views import Pod
from ray_operator.reconcile.ownership import Owner
from ray_operator.resources.pods import auth, auth_mode
from ray_operator.resources.pods.containers import append, mount, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.restrictions import IDENTITY, unprivileged
from ray_operator.resources.schedulers.registry import scheduler_in_use
from ray_operator.resources.services import origin_labels
from ray_operator.settings import Settings

_DEFAULT_BACKOFF_LIMIT = 2
# Unlike a variable, a file follows the annotation while the container runs.
_SESSION = {"fieldPath": f"metadata.annotations['{annotations.SUBMIT_TO}']"}
_POD_VOLUME = {
    "name": "ray-job-pod",
    "downwardAPI": {"items": [{"path": payload.SESSION_FILE, "fieldRef": _SESSION}]},
}


def submitter_job(
    job: RayJob,
    cluster: RayCluster,
    settings: Settings,
    *,
    dashboard: str,
    session: str,
    head: Pod | None = None,
) -> Json:
    """Returns the Job's manifest. `dashboard` is a host and port. Without `session`, it is held."""
    spec, name = job.spec, job.metadata.name
    template = _with_heads_settings(spec.submitter_pod_template or default_template(cluster), cluster)
    pod, container = template["spec"], template["spec"]["containers"][0]
    given = template.get("metadata") or {}
    if not has_own_submitter_command(spec):
        _run_program(job, pod, container, settings)
        mount(pod, container, _POD_VOLUME, payload.POD_FOLDER, read_only=True)
        given["annotations"] = {**(given.get("annotations") or {}), annotations.SUBMIT_TO: session}
    context = PodContext.of(cluster, settings)
    if head and context.token_auth is None:
        context = dataclasses.replace(context, chosen_auth=auth_mode.mode_in(head, context.name))
    _add_environment(job, context, pod, container, dashboard)
    passed_on = labels.for_pods(job.metadata.labels)
    own_labels = {**origin_labels(rayjob.KIND, name), labels.CREATED_BY: labels.DEFAULT_CREATED_BY}
    template["metadata"] = {**given, "labels": {**passed_on, **(given.get("labels") or {}), **own_labels}}
    scheduler, own = scheduler_in_use(settings), None if spec.cluster_selector else cluster.metadata
    if scheduler and (scheduling := scheduler.for_submitter(job.metadata, own)):
        template = scheduling.applied_to(template)
    limit = spec.submitter_config.backoff_limit if spec.submitter_config else None
    body = {"backoffLimit": _DEFAULT_BACKOFF_LIMIT if limit is None else limit, "template": template}
    return Owner(kind=RAY_JOB, obj=job).manifest(SUBMITTER, name, passed_on | own_labels, {}, spec=body)


def head_with_sidecar(job: RayJob, cluster: RayCluster, settings: Settings) -> Json:
    """Returns the head's template, with the submitter as its last container."""
    template = copy.deepcopy(cluster.spec.head_group_spec.template)
    container = _default_container(cluster) | _context_like(ray_container(template))
    _run_program(job, template["spec"], container, settings)
    _add_environment(job, PodContext.of(cluster, settings), template["spec"], container, "")
    append(template["spec"], "containers", [container])
    template["spec"]["restartPolicy"] = "Never"
    return template


def default_template(cluster: RayCluster) -> Json:
    return {"spec": {"restartPolicy": "Never", "containers": [_default_container(cluster)]}}


def _default_container(cluster: RayCluster) -> Json:
    return {
        "name": rayjob.SUBMITTER_CONTAINER,
        "image": ray_container(cluster.spec.head_group_spec.template).get("image", ""),
        # Kueue charges a RayJob for exactly these requests.
        "resources": {
            "requests": {"cpu": "500m", "memory": "200Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
    }


def _with_heads_settings(given: Json, cluster: RayCluster) -> Json:
    """Returns a copy of the template. The default container gets what it takes to pull and run its image.

    That goes by the container, because Kueue writes the default template into the spec to add to it.
    """
    template, head = copy.deepcopy(given), cluster.spec.head_group_spec.template
    pod, default = template["spec"], _default_container(cluster)
    if [{**each, "resources": None} for each in pod["containers"]] != [{**default, "resources": None}]:
        return template
    pod["containers"][0] |= _context_like(ray_container(head))
    inherited = {"imagePullSecrets": head["spec"].get("imagePullSecrets"), **_context_like(head["spec"])}
    contexts = (each.get("securityContext") or {} for each in (inherited, pod["containers"][0]))
    account = head["spec"].get("serviceAccountName")
    if account and not pod.get("serviceAccountName") and any(each.keys() & IDENTITY for each in contexts):
        # A policy may allow these IDs to that account alone. The submitter has no use for its token.
        pod |= {"serviceAccountName": account, "automountServiceAccountToken": False}
    pod |= {key: value for key, value in inherited.items() if value and not pod.get(key)}
    return template


def _context_like(source: Json) -> Json:
    """Returns the `securityContext` that the submitter takes from the head's Pod or container, if any."""
    context = unprivileged(source)
    if "seccompProfile" in context:  # A profile of the head's node may be missing on the submitter's.
        context["seccompProfile"] = {"type": "RuntimeDefault"}
    return {"securityContext": context} if context else {}


def _run_program(job: RayJob, pod: Json, container: Json, settings: Settings) -> None:
    # A login shell is what puts Python on some images' PATH.
    container["command"] = ["/bin/bash", "-cel" if settings.login_shell else "-ce", "--"]
    container["args"] = [payload.COMMAND]
    secret = {"name": "ray-job-secret", "secret": {"secretName": payload.secret_name(job)}}
    mount(pod, container, secret, payload.SECRET_FOLDER, read_only=True)
    if (container.get("securityContext") or {}).get("readOnlyRootFilesystem"):
        # Ray packs a local working_dir in a temporary folder. A volume at /tmp could hide the user's files.
        mount(pod, container, {"name": "ray-job-tmp", "emptyDir": {}}, payload.SCRATCH_FOLDER)


def _add_environment(job: RayJob, context: PodContext, pod: Json, container: Json, dashboard: str) -> None:
    values = {
        "PYTHONUNBUFFERED": "1",
        "RAY_DASHBOARD_ADDRESS": dashboard,
        # Kubernetes would expand `$(NAME)` in it.
        "RAY_JOB_SUBMISSION_ID": job.status.job_id.replace("$", "$$"),
    }
    append(container, "env", [variable(name, value) for name, value in values.items()])
    auth.configure(context, pod, container)
