"""Questions about a resource that more than one part of the operator asks.

Those that look inside a Pod template expect one that has passed validation, unless they say otherwise.
"""

import re
from collections.abc import Mapping

import msgspec

from ray_api import annotations as annotation_keys
from ray_api import labels, rayservice
from ray_api.meta import Json, ObjectMeta
from ray_api.raycluster import MANAGER, RayClusterSpec, WorkerGroupSpec
from ray_api.versions import at_least

AUTOSCALER_V2_ENV = "RAY_enable_autoscaler_v2"

_COUNT_OR_PERCENT = re.compile(r"([0-9]{1,10})(%?)")
_GPU_KEY = re.compile(r"(?:gpu|nvidia\.com/mig-[0-9]+g\.[0-9]+gb)\Z")
_RAY_RESOURCES = msgspec.json.Decoder(dict[str, int | float])


def ray_container(template: Json) -> Json:
    """The container that runs Ray: the first."""
    container: Json = template["spec"]["containers"][0]
    return container


def env_value(container: Json, name: str) -> str | None:
    """A variable's literal value: None if it is not set, empty if it has `valueFrom`. The last entry wins."""
    for variable in reversed(container.get("env") or ()):
        if variable.get("name") == name:
            return variable.get("value") or ""
    return None


def fault_tolerant(spec: RayClusterSpec, annotations: Mapping[str, str]) -> bool:
    """Whether the head keeps its state outside the Pod, by the options or by the older annotation."""
    return (
        spec.gcs_fault_tolerance_options is not None
        or annotations.get(annotation_keys.FT_ENABLED, "").lower() == "true"
    )


def autoscaler_v2(spec: RayClusterSpec) -> bool:
    """Whether Ray would run autoscaler v2 and not v1. It says nothing of whether autoscaling is on."""
    if spec.autoscaler_options and spec.autoscaler_options.version:
        return spec.autoscaler_options.version == "v2"
    switch = env_value(ray_container(spec.head_group_spec.template), AUTOSCALER_V2_ENV)
    if switch is not None:
        return switch.lower() in ("1", "true")
    return at_least(spec.ray_version, "2.47.0")


def target_replicas(group: WorkerGroupSpec) -> int:
    """The replicas to run, each of `num_of_hosts` Pods: `replicas` within its bounds, or 0 if suspended."""
    if group.suspend:
        return 0
    return max(0, min(max(group.replicas, group.min_replicas), group.max_replicas))


def made_by_service(metadata: ObjectMeta) -> bool:
    """Whether a RayCluster belongs to a RayService. This label is the only sign of it."""
    return metadata.labels.get(labels.ORIGINATED_FROM_CRD) == rayservice.KIND


def managed_elsewhere(spec: RayClusterSpec | rayservice.RayServiceSpec) -> bool:
    """Whether another controller is in charge, so that the resource must not be touched at all."""
    return bool(spec.managed_by) and spec.managed_by != MANAGER


def parse_max_unavailable(text: str) -> tuple[int, bool] | None:
    """The number and whether it is a percentage. None unless it is a positive count or 1% to 100%."""
    match = _COUNT_OR_PERCENT.fullmatch(text)
    if match is None:
        return None
    number, percent = int(match[1]), bool(match[2])
    return None if number == 0 or (percent and number > 100) else (number, percent)


def max_unavailable(annotations: Mapping[str, str], replicas: int) -> int:
    """How many of a group's replicas a roll may have down. A percentage rounds down, but never below 1."""
    limit = parse_max_unavailable(annotations.get(annotation_keys.MAX_UNAVAILABLE, ""))
    if limit is None:
        return 1
    number, percent = limit
    return max(1, replicas * number // 100 if percent else number)


def parse_ray_resources(text: str) -> dict[str, int | float] | None:
    """The start parameter `resources`: JSON in shell quotes, escaped or not. None if it cannot be read."""
    try:
        return _RAY_RESOURCES.decode(text.replace("\\", "").strip("'\"` \n"))
    except (msgspec.DecodeError, UnicodeError):
        return None


def is_gpu_key(resource: str) -> bool:
    """Whether a resource name counts as GPUs: any vendor's `gpu`, or an NVIDIA MIG device."""
    return _GPU_KEY.search(resource.lower()) is not None


def is_serve_port(name: str) -> bool:
    """Whether a head port of this name belongs on the serve Service."""
    return name == "serve" or name.startswith("serve-")
