"""Confines the problems of a running cluster's spec to their parts, so that the rest is still repaired."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.patches import apply_merge_patch
from ray_api import annotations
from ray_api.alpha import NetworkPolicy
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.raycluster import RayClusterSpec
from ray_api.validation import shapes
from ray_api.validation.syntax import annotation_path

_WORKERS = re.compile(r"spec\.workerGroupSpecs(?:\[(\d+)\])?")
IDLE, _AUTOSCALER = "spec.idleTerminationOptions", "spec.autoscalerOptions"
SERVICE_NAME = "spec.headGroupSpec.headService.metadata.name"
NETWORK_POLICY, GCS = "spec.networkPolicy", "spec.gcsFaultToleranceOptions"
_HEAD_POD = (
    *(f"spec.headGroupSpec.{each}" for each in ("rayStartParams", "resources", "labels", "template")),
    *map(annotation_path, (annotations.FT_ENABLED, annotations.EXTERNAL_STORAGE_NAMESPACE)),
    *(_AUTOSCALER, GCS),
)
# No Pod is built from these. A problem in a field of neither list, such as the token's, stops every Pod.
_NO_POD = (
    *map(annotation_path, (annotations.WORKER_UPDATES, annotations.MAX_UNAVAILABLE)),
    annotation_path(annotations.DISRUPTION_BUDGET),
    *("spec.upgradeStrategy", IDLE, "spec.idleSuspend"),
    *("spec.autoscalerOptions.upscalingMode", "spec.autoscalerOptions.idleTimeoutSeconds"),
    *("spec.headServiceCustomLabels", "spec.headGroupSpec.ingressOptions", SERVICE_NAME, NETWORK_POLICY),
)


class SoundPart(NamedTuple):
    spec: RayClusterSpec
    """The spec without its faulty parts. The Pods of a faulty worker group are left alone."""
    builds_head: bool


def sound_part(spec: RayClusterSpec, problems: Sequence[Problem]) -> SoundPart | None:
    """Returns what can be acted on in spite of the problems, or None if nothing can."""
    names = [group.group_name for group in spec.worker_group_specs]
    faulty, builds_head = set[str](), True
    for problem in (each for each in problems if not each.tolerated):
        if problem.reason == UNSUPPORTED:
            return None
        if found := _WORKERS.match(problem.field):
            faulty.update([names[int(found[1])]] if found[1] else names)
        elif not problem.field.startswith(_NO_POD):
            if not problem.field.startswith(_HEAD_POD) or _head_is_malformed(spec):
                return None
            builds_head = False
        spec = _without(spec, problem.field)
    groups = tuple(group for group in spec.worker_group_specs if group.group_name not in faulty)
    return SoundPart(replace(spec, worker_group_specs=groups) if faulty else spec, builds_head)


def _head_is_malformed(spec: RayClusterSpec) -> bool:
    """Whether the head's template cannot be read. Workers take their ports and their token from it."""
    problems: list[Problem] = []
    shapes.read_pod(spec.head_group_spec.template, "", problems)
    return bool(problems)


def _without(spec: RayClusterSpec, field: str) -> RayClusterSpec:
    """Returns the spec without the part that has this faulty field, if anything else would read that."""
    if field.startswith(IDLE):
        # Ray acts on refused options too, so it must not get the right to delete the cluster.
        return replace(spec, idle_termination_options=None)
    if field.startswith(NETWORK_POLICY):
        return replace(spec, network_policy=NetworkPolicy())
    if (
        field.startswith(_AUTOSCALER)
        and not field.startswith(_NO_POD)
        and (options := spec.autoscaler_options)
    ):
        return replace(spec, autoscaler_options=replace(options, env=(), volume_mounts=(), resources=None))
    if field == SERVICE_NAME:
        service = apply_merge_patch(spec.head_group_spec.head_service or {}, {"metadata": {"name": None}})
        return replace(spec, head_group_spec=replace(spec.head_group_spec, head_service=service))
    return spec
