"""Builds head and worker Pods."""

from collections.abc import Mapping

from controller_runtime.objects import owner_reference
from ray_api import annotations, labels
from ray_api.meta import Json
from ray_api.queries import ray_container, uses_tls
from ray_api.raycluster import HeadGroupSpec
from ray_operator.kube.kinds import RAY_CLUSTER
from ray_operator.resources import names, ports
from ray_operator.resources.pods import (
    auth,
    autoscaler,
    drain,
    environment,
    optional,
    probes,
    redis,
    rocksdb,
    start_command,
    wait_for_head,
)
from ray_operator.resources.pods.containers import add_missing, amounts, append, cpu_and_memory, mount
from ray_operator.resources.pods.context import PodContext, group_name
from ray_operator.resources.pods.fingerprint import fingerprint, fingerprints
from ray_operator.state import stored
from ray_operator.state.digests import kuberay_style


def head_pod(pod_context: PodContext, name: str) -> Json:
    pod = _pod(pod_context, pod_context.spec.head_group_spec, names.head_prefix(pod_context.name))
    pod_annotations = pod["metadata"]["annotations"]
    pod_annotations[annotations.FT_ENABLED] = "true" if pod_context.fault_tolerant else "false"
    if pod_context.uses_redis:
        pod_annotations[annotations.EXTERNAL_STORAGE_NAMESPACE] = redis.storage_namespace(pod_context.cluster)
    if drain.head_lingers(pod_context):
        pod_annotations[stored.LINGERS] = stored.EMPTY_RECORD
    pod_annotations.update(kuberay_annotations(fingerprints(pod_context)))
    return named(pod, name, {})


def worker_prototype(pod_context: PodContext, group: ports.Group) -> Json:
    """Return a worker Pod without its name and replica labels, which `named` adds."""
    return _pod(pod_context, group, names.worker_prefix(pod_context.name, group_name(group)))


def pod_spec(pod_context: PodContext, group: ports.Group) -> Json:
    """Return the spec of the group's Pods, to see what they request and where they may run."""
    return _pod_spec(pod_context, group, keeps_command=False)


def named(prototype: Json, name: str, more_labels: Mapping[str, str]) -> Json:
    metadata = prototype["metadata"]
    return {
        **prototype,
        "metadata": {**metadata, "name": name, "labels": {**metadata["labels"], **more_labels}},
    }


def kuberay_annotations(template_hashes: Mapping[str, stored.Fingerprint]) -> dict[str, str]:
    """Return the annotations that let KubeRay take the head Pod back safely.

    When KubeRay finds a version other than its own, it rewrites the hash instead of restarting the cluster.
    """
    return {
        annotations.RECREATE_HASH: kuberay_style(
            {group: each.pod for group, each in template_hashes.items()}
        ),
        annotations.KUBERAY_VERSION: stored.KUBERAY_VERSION,
    }


def _pod(pod_context: PodContext, group: ports.Group, prefix: str) -> Json:
    given = group.template.get("metadata") or {}
    pod_annotations = {**pod_context.settings.pod_defaults.annotations, **(given.get("annotations") or {})}
    if pod_context.keeps_commands:
        pod_annotations[annotations.OVERWRITE_CONTAINER_CMD] = "true"
    pod_annotations[stored.FINGERPRINT] = stored.write(fingerprint(pod_context, group))
    if _is_replaced_on_exit(pod_context, group):
        pod_annotations[stored.REPLACE_ON_EXIT] = stored.EMPTY_RECORD
    if uses_tls(pod_context.spec):
        pod_annotations[stored.LONG_CERTIFICATE] = stored.EMPTY_RECORD
    if not isinstance(group, HeadGroupSpec) and group.num_of_hosts > 1:
        pod_annotations[stored.REPLICA_SIZE] = stored.write(stored.ReplicaSize(v=1, hosts=group.num_of_hosts))
    metadata = {
        "generateName": prefix,
        "namespace": pod_context.cluster.metadata.namespace,
        "labels": _labels(pod_context, group, given.get("labels") or {}),
        "annotations": pod_annotations,
        "ownerReferences": [owner_reference(RAY_CLUSTER, pod_context.cluster)],
    }
    if given.get("finalizers"):
        metadata["finalizers"] = given["finalizers"]
    spec = _pod_spec(pod_context, group, keeps_command=annotations.keeps_commands(pod_annotations))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    scheduling = pod_context.scheduling.get(group_name(group))
    return scheduling.applied_to(pod) if scheduling else pod


def _is_replaced_on_exit(pod_context: PodContext, group: ports.Group) -> bool:
    """Return whether the operator replaces the Pod once Ray has exited in it.

    Autoscaler v2 assumes that a Pod is the same Ray node for its whole life. `restartPolicy: Never` would
    ensure that too, but then a crashed autoscaler or other sidecar would never come back.
    """
    return pod_context.autoscaler_v2 and not group.template["spec"].get("restartPolicy")


def _labels(
    pod_context: PodContext, group: ports.Group, template_labels: Mapping[str, str]
) -> dict[str, str]:
    head = isinstance(group, HeadGroupSpec)
    node_type = labels.HEAD if head else labels.WORKER
    merged = {
        **pod_context.settings.pod_defaults.labels,
        **labels.for_pods(pod_context.cluster.metadata.labels),
        labels.IS_RAY_NODE: "yes",
        labels.IDENTIFIER: f"{pod_context.name}-{node_type}",
        labels.APP_NAME: labels.DEFAULT_APP_NAME,
        labels.CREATED_BY: labels.DEFAULT_CREATED_BY,
        **template_labels,
        **group.labels,
        labels.CLUSTER: pod_context.name,
        labels.NODE_TYPE: node_type,
        labels.GROUP: group_name(group),
    }
    for replica_label in (labels.REPLICA_INDEX, labels.REPLICA_NAME, labels.HOST_INDEX):
        merged.pop(replica_label, None)
    if pod_context.belongs_to_service:
        merged[labels.SERVE] = "false" if head else "true"
    return merged


def _pod_spec(pod_context: PodContext, group: ports.Group, *, keeps_command: bool) -> Json:
    """Return the Pod's spec. The template belongs to the cache, so each part that changes is copied first."""
    head = isinstance(group, HeadGroupSpec)
    pod: Json = dict(group.template["spec"])
    ray = dict(ray_container(group.template))
    pod["containers"] = [ray, *pod["containers"][1:]]
    _add_init_containers(pod_context, pod, group)
    if head and pod_context.autoscaling:
        autoscaler.select_version(pod_context, ray)
    if pod_context.uses_redis and head:
        redis.configure_head(pod_context, ray)
    elif pod_context.fault_tolerant and head:
        rocksdb.configure_head(pod_context, pod, ray)
    elif pod_context.fault_tolerant:
        redis.configure_worker(ray)
    auth.configure(pod_context, pod, ray)
    _configure_ray(pod_context, group, pod, ray, keeps_command=keeps_command)
    if head and pod_context.autoscaling:
        autoscaler.add_sidecar(pod_context, pod, ray)
    drain.configure(pod_context, group, pod, ray)
    optional.configure(pod_context, group, pod)
    options = pod_context.spec.autoscaler_options
    if _is_replaced_on_exit(pod_context, group) and options and options.version:
        pod["restartPolicy"] = "OnFailure"  # KubeRay sets Never here, so a sidecar may rely on running once.
    defaults = pod_context.settings.pod_defaults
    append(pod, "containers", defaults.head_sidecars if head else defaults.worker_sidecars)
    return pod


def _configure_ray(
    pod_context: PodContext, group: ports.Group, pod: Json, ray: Json, *, keeps_command: bool
) -> None:
    start = start_command.ray_start(pod_context, group)
    if not keeps_command and (script := start_command.script(ray, start)):
        first = auth.before_head_starts(pod_context) if isinstance(group, HeadGroupSpec) else ""
        ray.update(command=pod_context.shell, args=[first + script])
    else:
        start = start_command.for_users_command(pod_context, group)
    environment.configure(pod_context, ray, start, head=isinstance(group, HeadGroupSpec))
    add_missing(ray, "ports", [{"name": "metrics", "containerPort": ports.metrics(group)}])
    if "plasma-directory" not in group.ray_start_params:
        size = amounts(ray, "limits").get("memory") or amounts(ray, "requests").get("memory")
        memory = {"medium": "Memory", **({"sizeLimit": size} if size else {})}
        mount(pod, ray, {"name": "shared-mem", "emptyDir": memory}, "/dev/shm")
    if pod_context.settings.inject_probes:
        probes.configure(pod_context, group, ray)


def _add_init_containers(pod_context: PodContext, pod: Json, group: ports.Group) -> None:
    containers = [dict(container) for container in pod.get("initContainers") or ()]
    if pod_context.settings.inject_init_container and not isinstance(group, HeadGroupSpec):
        containers.append(_wait_for_gcs(pod_context, pod, ray_container(group.template)))
    for container in containers:
        append(container, "env", environment.head_address(pod_context))
    if containers:
        pod["initContainers"] = containers


def _wait_for_gcs(pod_context: PodContext, pod: Json, ray: Json) -> Json:
    inherited = ("image", "imagePullPolicy", "securityContext", "env", "envFrom", "volumeMounts")
    container = {
        "name": "wait-gcs-ready",
        **{key: ray[key] for key in inherited if key in ray},
        "command": pod_context.shell,
        "args": [wait_for_head.script(pod_context)],
        # Enough for the image's `ray` command. The Pod reserves this much for the Ray container anyway.
        "resources": cpu_and_memory(ray),
    }
    auth.configure(pod_context, pod, container)
    add_missing(container, "env", pod_context.settings.pod_defaults.env)
    return container
