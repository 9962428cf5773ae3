"""Sorts a cluster's fields into those that need a new cluster to change and those edited in place.

The hashes of both are stored, so they must never change for the same spec: see `state.digests`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ray_api import annotations, labels, rayservice, unknown_fields
from ray_api.meta import Json, ObjectMeta
from ray_api.queries import gcs_storage
from ray_api.raycluster import RayCluster, RayClusterSpec, WorkerGroupSpec
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import PLACEMENT_FIELDS, fingerprint
from ray_operator.settings import Settings
from ray_operator.state import stored
from ray_operator.state.digests import digest

Path = tuple[str, ...]
"""The path of a field from the root of a RayCluster, with a worker group's name in place of its index."""

GROUPS = "workerGroupSpecs"
POD_ANNOTATIONS = (
    annotations.FT_ENABLED,
    annotations.EXTERNAL_STORAGE_NAMESPACE,
    annotations.OVERWRITE_CONTAINER_CMD,
)
"""They change Pods, so they cannot be edited in place. As in KubeRay, they start no upgrade either."""

_PLACEMENT = tuple(("template", "spec", name) for name in PLACEMENT_FIELDS)
_CLUSTER_FIELDS = (
    ("headServiceAnnotations",),
    ("headServiceCustomLabels",),
    ("networkPolicy",),
    *(("gcsFaultToleranceOptions", "storage", name) for name in ("size", "deletionPolicy")),
    ("autoscalerOptions", "idleTimeoutSeconds"),
    ("autoscalerOptions", "upscalingMode"),
    *(("headGroupSpec", name) for name in ("serviceType", "headService", "enableIngress", "ingressOptions")),
    *(("headGroupSpec", *path) for path in _PLACEMENT),
)
_GROUP_FIELDS = (
    *((name,) for name in ("minReplicas", "maxReplicas", "idleTimeoutSeconds", "priority", "suspend")),
    *_PLACEMENT,
)
_AUTOSCALER_FIELDS = (("replicas",), ("scaleStrategy",))


def upgrade_hashes(spec: RayClusterSpec) -> tuple[str, ...]:
    """Returns a digest for the head and then for each group, of the fields that need a new cluster."""
    metadata = ObjectMeta(labels={labels.ORIGINATED_FROM_CRD: rayservice.KIND})
    pod_context = PodContext.of(RayCluster(metadata=metadata, spec=spec), Settings())
    groups = (
        [each.group_name, each.num_of_hosts, fingerprint(pod_context, each).pod]
        for each in spec.worker_group_specs
    )
    head, storage = fingerprint(pod_context, spec.head_group_spec).pod, gcs_storage(spec)
    if storage.storage_class_name is not None or storage.access_modes:  # No claim can change these.
        head = digest([head, storage.storage_class_name, sorted(storage.access_modes)])
    return (head, *map(digest, groups))


def can_update_in_place(current: tuple[str, ...], desired: tuple[str, ...]) -> bool:
    """Whether the upgrade hashes are the same, apart from worker groups added at the end."""
    return bool(current) and desired[: len(current)] == current


def in_place_fields(
    spec: RayClusterSpec, own_labels: Mapping[str, str], own_annotations: Mapping[str, str]
) -> dict[Path, Any]:
    """Returns the fields that are edited in place, without those that are unset."""
    data = unknown_fields.as_json(spec)
    found: dict[Path, Any] = dict(_values(data, ("spec",), _CLUSTER_FIELDS))
    if spec.auth_options and spec.auth_options.mode == "disabled":
        found["spec", "authOptions", "mode"] = "disabled"
    paths = _GROUP_FIELDS if spec.enable_in_tree_autoscaling else (*_GROUP_FIELDS, *_AUTOSCALER_FIELDS)
    for group in data.get(GROUPS, ()):
        group.get("scaleStrategy", {}).pop("scaleGate", None)
        found.update(_values(group, ("spec", GROUPS, group["groupName"]), paths))
    # No Pod is built from an unknown field, so a new cluster would gain nothing. Ray may read it, though.
    found.update(
        (path, value)
        for path, value in _unknown(spec)
        if not any(path[:length] in found for length in range(len(path)))
    )
    found.update(
        (("metadata", "labels", key), value) for key, value in own_labels.items() if key not in labels.ORIGIN
    )
    for key, value in stored.cluster_annotations(own_annotations).items():
        if key not in POD_ANNOTATIONS:
            found["metadata", "annotations", key] = value
    return found


def _unknown(spec: RayClusterSpec) -> Iterator[tuple[Path, Any]]:
    """Yields the unknown fields that a `Path` can name, which leaves out those inside other lists."""
    for path, value in unknown_fields.find(spec):
        match path:
            case ("workerGroupSpecs", int(index), *rest):
                path = (GROUPS, spec.worker_group_specs[index].group_name, *rest)
        if all(isinstance(part, str) and " " not in part for part in path):
            yield ("spec", *map(str, path)), value


def is_unknown(path: Sequence[str]) -> bool:
    match path:
        case ["spec", "workerGroupSpecs", _, *rest]:
            return bool(rest) and unknown_fields.is_unknown(WorkerGroupSpec, rest)
        case ["spec", *rest] if rest:
            return unknown_fields.is_unknown(RayClusterSpec, rest)
    return False


def key_of(path: Path) -> str:
    """Returns the path as the key that is stored. No part of a path contains a space."""
    return " ".join(path)


def is_in_place_key(key: str) -> bool:
    """Whether a stored key names a field that `in_place_fields` can return."""
    match key.split(" "):
        case whole if is_unknown(whole):
            return True
        case ["metadata", "labels" | "annotations", _] | ["spec", "authOptions", "mode"]:
            return True
        case ["spec", "workerGroupSpecs", _, *path]:
            return tuple(path) in _GROUP_FIELDS or tuple(path) in _AUTOSCALER_FIELDS
        case ["spec", *path]:
            return tuple(path) in _CLUSTER_FIELDS
    return False


def in_place_hashes(fields: Mapping[Path, Any]) -> dict[str, str]:
    return {
        key_of(path): digest({path[-1] if path[0] == "spec" else "value": value})[:8]
        for path, value in fields.items()
    }


def _values(data: Json, root: Path, paths: tuple[Path, ...]) -> Iterator[tuple[Path, Any]]:
    for path in paths:
        value: Any = data
        for part in path:
            value = value.get(part) if isinstance(value, dict) else None
        # KubeRay writes an empty scaleStrategy, but an empty headService or networkPolicy has a meaning.
        if value is not None and (
            value not in ({}, [], (), "") or path[-1] in ("headService", "networkPolicy")
        ):
            yield (*root, *path), value
