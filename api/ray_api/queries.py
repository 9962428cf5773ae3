"""Queries on a resource that several parts of the operator share.

Functions that read a Pod template expect it to have passed validation, unless they say otherwise.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from ray_api import annotations as annotation_keys
from ray_api import labels, rayjob, rayservice
from ray_api.alpha import GcsStorage
from ray_api.limits import MAX_TLS_WORKER_PODS, MAX_WORKER_PODS
from ray_api.meta import Json, ObjectMeta
from ray_api.raycluster import MANAGER, RayClusterSpec, WorkerGroupSpec
from ray_api.rayjob import RayJobSpec
from ray_api.versions import AUTOSCALER_V2_BY_DEFAULT, at_least

AUTOSCALER_V2_ENV = "RAY_enable_autoscaler_v2"

_COUNT_OR_PERCENT = re.compile(r"([0-9]{1,10})(%?)")
_GPU_KEY = re.compile(r"(?:gpu|nvidia\.com/mig-[0-9]+g\.[0-9]+gb)\Z")
_RAY_IMAGE = re.compile(
    r"(?:^|/)(?P<official>rayproject/|anyscale/)?ray(?:-ml|-llm)?:(?P<version>[0-9]+\.[0-9]+\.[0-9]+)"
)
_RAY_RESOURCES = msgspec.json.Decoder(dict[str, int | float])


def ray_container(template: Json) -> Json:
    """Return the container that runs Ray, which is always the first one."""
    container: Json = template["spec"]["containers"][0]
    return container


def image_ray_version(spec: RayClusterSpec) -> str | None:
    """Return the version in the tag of the head's image, if it is an official one."""
    match spec.head_group_spec.template:
        case {"spec": {"containers": [{"image": str(image)}, *_]}}:
            return version_in_tag(image)
    return None


def version_in_tag(image: str, *, any_publisher: bool = False) -> str | None:
    """Return the Ray version in the tag of an official image, or of any that has an official one's name."""
    found = _RAY_IMAGE.search(image)
    return found["version"] if found and (found["official"] or any_publisher) else None


def env_value(container: Json, name: str) -> str | None:
    """Return an environment variable's literal value: None if it is unset, empty if it uses `valueFrom`.

    If the variable is listed more than once, the last entry wins.
    """
    for variable in reversed(container.get("env") or ()):
        if variable.get("name") == name:
            return variable.get("value") or ""
    return None


def fault_tolerant(spec: RayClusterSpec, annotations: Mapping[str, str]) -> bool:
    """Return whether GCS fault tolerance is enabled, through the options or the older annotation."""
    return (
        spec.gcs_fault_tolerance_options is not None
        or annotations.get(annotation_keys.FT_ENABLED, "").lower() == "true"
    )


def uses_rocksdb(spec: RayClusterSpec) -> bool:
    options = spec.gcs_fault_tolerance_options
    return options is not None and options.backend == "rocksdb"


def uses_redis(spec: RayClusterSpec, annotations: Mapping[str, str]) -> bool:
    return fault_tolerant(spec, annotations) and not uses_rocksdb(spec)


def gcs_storage(spec: RayClusterSpec) -> GcsStorage:
    """Return the options of the rocksdb backend's volume, which are all optional."""
    options = spec.gcs_fault_tolerance_options
    return (options.storage if options else None) or GcsStorage()


def uses_tls(spec: RayClusterSpec) -> bool:
    return spec.tls_options is not None and bool(spec.tls_options.enabled)


def most_worker_pods(spec: RayClusterSpec) -> int:
    return MAX_TLS_WORKER_PODS if uses_tls(spec) else MAX_WORKER_PODS


def describe_worker_limit(spec: RayClusterSpec) -> str:
    return f"at most {most_worker_pods(spec):,} worker Pods{' with tlsOptions' * uses_tls(spec)}"


def autoscaler_v2(spec: RayClusterSpec) -> bool:
    """Return whether Ray would run autoscaler v2 rather than v1, whether or not autoscaling is enabled."""
    if spec.autoscaler_options and spec.autoscaler_options.version:
        return spec.autoscaler_options.version == "v2"
    switch = env_value(ray_container(spec.head_group_spec.template), AUTOSCALER_V2_ENV)
    if switch is not None:
        return switch.lower() in ("1", "true")
    return at_least(spec.ray_version, AUTOSCALER_V2_BY_DEFAULT)


def target_replicas(group: WorkerGroupSpec) -> int:
    """Return the number of replicas to run: `replicas` clamped to its bounds, or 0 if suspended.

    Each replica has `num_of_hosts` Pods.
    """
    if group.suspend:
        return 0
    return max(0, min(max(group.replicas, group.min_replicas), group.max_replicas))


def minimum_replicas(group: WorkerGroupSpec) -> int:
    """Return the number of replicas below which the autoscaler does not take the group."""
    return min(group.min_replicas, target_replicas(group))


def asks_for_gang(metadata: ObjectMeta) -> bool:
    """Return whether the gang label is present with any value but `false`."""
    return metadata.labels.get(labels.GANG_SCHEDULING, "false").lower() != "false"


def controlling_job(metadata: ObjectMeta) -> str | None:
    """Return the name of the RayJob that controls a RayCluster, if one does."""
    owners = (each for each in metadata.owner_references if each.controller and each.kind == rayjob.KIND)
    return next((each.name for each in owners), None)


def made_by_service(metadata: ObjectMeta) -> bool:
    """Return whether a RayCluster belongs to a RayService. Only the originated-from label decides this."""
    return metadata.labels.get(labels.ORIGINATED_FROM_CRD) == rayservice.KIND


def is_incremental(spec: rayservice.RayServiceSpec) -> bool:
    return spec.upgrade_strategy is not None and spec.upgrade_strategy.type == rayservice.INCREMENTAL


class GatewayReference(NamedTuple):
    namespace: str | None
    name: str
    listener: str | None = None
    port: int | None = None


def referenced_gateway(service: rayservice.RayService) -> GatewayReference | None:
    """Return the Gateway that `gatewayRef` names, if the strategy is incremental and has one."""
    strategy = service.spec.upgrade_strategy if is_incremental(service.spec) else None
    ref = (
        strategy.cluster_upgrade_options.gateway_ref
        if strategy and strategy.cluster_upgrade_options
        else None
    )
    if ref is None:
        return None
    return GatewayReference(ref.namespace or service.metadata.namespace, ref.name, ref.section_name, ref.port)


def shared_gateway(annotations: Mapping[str, str]) -> GatewayReference | None:
    """Return the Gateway that the annotation names. None if it is absent or has too many parts."""
    match annotations.get(annotation_keys.GATEWAY, "").split("/"):
        case [name] if name:
            return GatewayReference(None, name)
        case [namespace, name]:
            return GatewayReference(namespace, name)
        case [namespace, name, listener]:
            return GatewayReference(namespace, name, listener)
    return None


def hostnames(annotations: Mapping[str, str]) -> list[str]:
    given = annotations.get(annotation_keys.HOSTNAMES, "").split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, given))))


def managed_elsewhere(spec: RayClusterSpec | rayservice.RayServiceSpec | RayJobSpec) -> bool:
    """Return whether `managedBy` names another controller.

    If so, the operator must not touch the resource.
    """
    return bool(spec.managed_by) and spec.managed_by != MANAGER


def parse_max_unavailable(text: str) -> tuple[int, bool] | None:
    """Return the number and whether it is a percentage, or None unless it is a positive count or 1-100%."""
    match = _COUNT_OR_PERCENT.fullmatch(text)
    if match is None:
        return None
    number, percent = int(match[1]), bool(match[2])
    return None if number == 0 or (percent and number > 100) else (number, percent)


def max_unavailable(
    annotations: Mapping[str, str], replicas: int, *, key: str = annotation_keys.MAX_UNAVAILABLE
) -> int:
    """Return how many of a group's replicas the annotation `key` allows to be unavailable.

    A percentage rounds down, but never below 1.
    """
    limit = parse_max_unavailable(annotations.get(key, ""))
    if limit is None:
        return 1
    number, percent = limit
    return max(1, replicas * number // 100 if percent else number)


def drains(grace_seconds: object) -> bool:
    """Return whether a worker with this grace period drains. It must be longer than Kubernetes' default."""
    return isinstance(grace_seconds, int) and grace_seconds > 30


def parse_ray_resources(text: str) -> dict[str, int | float] | None:
    """Parse the start parameter `resources`, or return None if it is invalid.

    The value is JSON in shell quotes, with or without escapes.
    """
    try:
        return _RAY_RESOURCES.decode(text.replace("\\", "").strip("'\"` \n"))
    except (msgspec.DecodeError, UnicodeError):
        return None


def is_gpu_key(resource: str) -> bool:
    """Return whether a resource name counts as GPUs: any vendor's `gpu`, or an NVIDIA MIG device."""
    return _GPU_KEY.search(resource.lower()) is not None


def is_serve_port(name: str) -> bool:
    """Return whether a head port with this name belongs on the serve Service."""
    return name == "serve" or name.startswith("serve-")
