"""The sidecar that ships a node's logs and events to the storage of Ray's history server."""

from ray_api import labels
from ray_api.alpha import COLLECTOR_CONTAINER, CollectorOptions
from ray_api.meta import Json
from ray_operator.resources import ports
from ray_operator.resources.pods import auth
from ray_operator.resources.pods.containers import add_missing, append, from_field, mount, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.restrictions import restrict

_LOGS, _LOG_FOLDER = {"name": "ray-logs", "emptyDir": {}}, "/tmp/ray"
_EVENTS_PORT = 8084
_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}}
_EVENT_TYPES = (
    "TASK_DEFINITION_EVENT,TASK_LIFECYCLE_EVENT,ACTOR_TASK_DEFINITION_EVENT,TASK_PROFILE_EVENT,"
    "DRIVER_JOB_DEFINITION_EVENT,DRIVER_JOB_LIFECYCLE_EVENT,ACTOR_DEFINITION_EVENT,ACTOR_LIFECYCLE_EVENT,"
    "NODE_DEFINITION_EVENT,NODE_LIFECYCLE_EVENT"
)
_EXPORT_EVENTS = {
    "RAY_enable_ray_event": "true",
    "RAY_enable_core_worker_ray_event_to_aggregator": "true",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR": f"http://localhost:{_EVENTS_PORT}/v1/events",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EXPOSABLE_EVENT_TYPES": _EVENT_TYPES,
    "RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES": _EVENT_TYPES,
}


def add_collector(pod_context: PodContext, options: CollectorOptions, pod: Json, *, head: bool) -> None:
    ray = pod["containers"][0]
    add_missing(ray, "env", [variable(*entry) for entry in _EXPORT_EVENTS.items()])
    if _log_mount(ray) is None:
        mount(pod, ray, _LOGS, _LOG_FOLDER)
    collector: Json = {
        "name": COLLECTOR_CONTAINER,
        "image": options.image or pod_context.settings.collector_image,
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "resources": _RESOURCES if options.resources is None else options.resources,
        "env": _environment(pod_context, options, head=head),
        "volumeMounts": [_log_mount(ray)],
    }
    restrict(collector, options.security_context or None, pod, pod_context.settings)
    auth.configure(pod_context, pod, collector)
    append(pod, "containers", [collector])


def _log_mount(ray: Json) -> Json | None:
    """Return the mount that Ray writes its logs to, which the collector must share."""
    mounts: list[Json] = ray.get("volumeMounts") or []
    return next((each for each in mounts if each["mountPath"].rstrip("/") == _LOG_FOLDER), None)


def _environment(pod_context: PodContext, options: CollectorOptions, *, head: bool) -> list[Json]:
    metadata = pod_context.cluster.metadata
    values = {
        "RAY_CLUSTER_NAME": metadata.name,
        "RAY_CLUSTER_NAMESPACE": metadata.namespace,
        "RAY_ROLE": "Head" if head else "Worker",
        "EVENTS_PORT": str(_EVENTS_PORT),
        "FQ_RAY_IP": pod_context.head_host,
        "OWNER_KIND": metadata.labels.get(labels.ORIGINATED_FROM_CRD),
        "OWNER_NAME": metadata.labels.get(labels.ORIGINATED_FROM_NAME),
    }
    if head and not any(each["name"] == "RAY_DASHBOARD_ADDRESS" for each in options.env):
        port = ports.dashboard(pod_context.spec.head_group_spec)
        values["RAY_DASHBOARD_ADDRESS"] = f"http://localhost:{port}"
    ours = (variable(name, value) for name, value in values.items() if value)
    return [from_field("POD_IP", "status.podIP"), *ours, *options.env]
