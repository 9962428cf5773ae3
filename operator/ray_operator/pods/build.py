"""Head and worker Pods."""

from collections.abc import Mapping

from controller_runtime.objects import owner_reference
from ray_api import annotations, labels
from ray_api.meta import Json
from ray_api.queries import ray_container
from ray_api.raycluster import HeadGroupSpec
from ray_operator import names, ports, stored
from ray_operator.digests import kuberay_style
from ray_operator.kinds import RAY_CLUSTER
from ray_operator.pods import auth, autoscaler, environment, probes, redis, start_command
from ray_operator.pods.containers import add_missing, amounts, append, fixed_resources, mount
from ray_operator.pods.fingerprint import fingerprint, fingerprints
from ray_operator.pods.layout import Layout, asks_to_keep_commands, group_name

_QUIET_SECONDS = 120


def head_pod(layout: Layout, name: str) -> Json:
    pod = _pod(layout, layout.spec.head_group_spec, names.head_prefix(layout.name))
    notes = pod["metadata"]["annotations"]
    notes[annotations.FT_ENABLED] = "true" if layout.fault_tolerant else "false"
    if layout.fault_tolerant:
        notes[annotations.EXTERNAL_STORAGE_NAMESPACE] = redis.storage_namespace(layout.cluster)
    notes.update(kuberay_stamp(fingerprints(layout)))
    return named(pod, name, {})


def worker_prototype(layout: Layout, group: ports.Group) -> Json:
    """A worker without its name and replica labels, which `named` adds."""
    return _pod(layout, group, names.worker_prefix(layout.name, group_name(group)))


def named(prototype: Json, name: str, more_labels: Mapping[str, str]) -> Json:
    metadata = prototype["metadata"]
    return {
        **prototype,
        "metadata": {**metadata, "name": name, "labels": {**metadata["labels"], **more_labels}},
    }


def kuberay_stamp(prints: Mapping[str, stored.Fingerprint]) -> dict[str, str]:
    """With a version that is not its own, KubeRay rewrites the hash instead of restarting the cluster."""
    return {
        annotations.RECREATE_HASH: kuberay_style({group: each.pod for group, each in prints.items()}),
        annotations.KUBERAY_VERSION: stored.KUBERAY_VERSION,
    }


def _pod(layout: Layout, group: ports.Group, prefix: str) -> Json:
    given = group.template.get("metadata") or {}
    notes = {**layout.settings.pod_defaults.annotations, **(given.get("annotations") or {})}
    if layout.keeps_commands:
        notes[annotations.OVERWRITE_CONTAINER_CMD] = "true"
    notes[stored.FINGERPRINT] = stored.write(fingerprint(layout, group))
    metadata = {
        "generateName": prefix,
        "namespace": layout.cluster.metadata.namespace,
        "labels": _labels(layout, group, given.get("labels") or {}),
        "annotations": notes,
        "ownerReferences": [owner_reference(RAY_CLUSTER, layout.cluster)],
    }
    if given.get("finalizers"):
        metadata["finalizers"] = given["finalizers"]
    spec = _pod_spec(layout, group, keeps_command=asks_to_keep_commands(notes))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _labels(layout: Layout, group: ports.Group, template_labels: Mapping[str, str]) -> dict[str, str]:
    head = isinstance(group, HeadGroupSpec)
    node_type = labels.HEAD if head else labels.WORKER
    merged = {
        **layout.settings.pod_defaults.labels,
        labels.IS_RAY_NODE: "yes",
        labels.IDENTIFIER: f"{layout.name}-{node_type}",
        labels.APP_NAME: labels.DEFAULT_APP_NAME,
        labels.CREATED_BY: labels.DEFAULT_CREATED_BY,
        **template_labels,
        **group.labels,
        labels.CLUSTER: layout.name,
        labels.NODE_TYPE: node_type,
        labels.GROUP: group_name(group),
    }
    for replica_label in (labels.REPLICA_INDEX, labels.REPLICA_NAME, labels.HOST_INDEX):
        merged.pop(replica_label, None)
    if layout.serves:
        merged[labels.SERVE] = "false" if head else "true"
    return merged


def _pod_spec(layout: Layout, group: ports.Group, *, keeps_command: bool) -> Json:
    """Copies only what it changes: the template belongs to the cache."""
    head = isinstance(group, HeadGroupSpec)
    pod: Json = dict(group.template["spec"])
    ray = dict(ray_container(group.template))
    pod["containers"] = [ray, *pod["containers"][1:]]
    _add_init_containers(layout, pod, group)
    if head and layout.autoscaling:
        autoscaler.select_version(layout, ray)
    if layout.fault_tolerant and head:
        redis.configure_head(layout, ray)
    elif layout.fault_tolerant:
        redis.configure_worker(ray)
    auth.configure(layout, pod, ray)
    _configure_ray(layout, group, pod, ray, keeps_command=keeps_command)
    if head and layout.autoscaling:
        autoscaler.add_sidecar(layout, pod, ray)
    if layout.autoscaler_v2 and not pod.get("restartPolicy"):
        pod["restartPolicy"] = "Never"  # Autoscaler v2 takes a Pod to be one Ray node for life.
    defaults = layout.settings.pod_defaults
    append(pod, "containers", defaults.head_sidecars if head else defaults.worker_sidecars)
    return pod


def _configure_ray(layout: Layout, group: ports.Group, pod: Json, ray: Json, *, keeps_command: bool) -> None:
    start = start_command.ray_start(layout, group)
    if not keeps_command and (script := start_command.script(ray, start)):
        ray.update(command=layout.shell, args=[script])
    environment.configure(layout, ray, start, head=isinstance(group, HeadGroupSpec))
    add_missing(ray, "ports", [{"name": "metrics", "containerPort": ports.metrics(group)}])
    if "plasma-directory" not in group.ray_start_params:
        size = amounts(ray, "limits").get("memory") or amounts(ray, "requests").get("memory")
        memory = {"medium": "Memory", **({"sizeLimit": size} if size else {})}
        mount(pod, ray, {"name": "shared-mem", "emptyDir": memory}, "/dev/shm")
    if layout.settings.inject_probes:
        probes.configure(layout, group, ray)


def _add_init_containers(layout: Layout, pod: Json, group: ports.Group) -> None:
    containers = [dict(container) for container in pod.get("initContainers") or ()]
    if layout.settings.inject_init_container and not isinstance(group, HeadGroupSpec):
        containers.append(_wait_for_gcs(layout, pod, ray_container(group.template)))
    for container in containers:
        append(container, "env", environment.head_address(layout))
    if containers:
        pod["initContainers"] = containers


def _wait_for_gcs(layout: Layout, pod: Json, ray: Json) -> Json:
    inherited = ("image", "imagePullPolicy", "securityContext", "env", "envFrom", "volumeMounts")
    script = (
        f"until output=`ray health-check --address {layout.gcs_address} 2>&1`; do"
        ' echo "The head does not answer yet, after $SECONDS s.";'
        f' [ "$SECONDS" -lt {_QUIET_SECONDS} ] || echo "$output"; sleep 5; done'
    )
    container = {
        "name": "wait-gcs-ready",
        **{key: ray[key] for key in inherited if key in ray},
        "command": layout.shell,
        "args": [script],
        "resources": fixed_resources("200m", "256Mi"),
    }
    auth.configure(layout, pod, container)
    add_missing(container, "env", layout.settings.pod_defaults.env)
    return container
