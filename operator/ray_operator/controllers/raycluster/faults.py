"""Confines the problems of a running cluster's spec to their parts, so that the rest is still repaired."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ray_api import annotations
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.raycluster import RayClusterSpec
from ray_api.validation.syntax import annotation_path

_WORKERS = re.compile(r"spec\.workerGroupSpecs(?:\[(\d+)\])?")
_HEAD_POD = tuple(f"spec.headGroupSpec.{each}" for each in ("rayStartParams", "resources", "labels"))
_IDLE = "spec.idleTerminationOptions"
# No Pod is built from these. A problem in any other field, such as a protection's, stops every Pod.
_NO_POD = (
    *map(annotation_path, (annotations.WORKER_UPDATES, annotations.MAX_UNAVAILABLE)),
    annotation_path(annotations.DISRUPTION_BUDGET),
    *("spec.upgradeStrategy", _IDLE, "spec.idleSuspend"),
    *("spec.autoscalerOptions.upscalingMode", "spec.autoscalerOptions.idleTimeoutSeconds"),
    *("spec.headServiceCustomLabels", "spec.headGroupSpec.ingressOptions"),
)


class SoundPart(NamedTuple):
    spec: RayClusterSpec
    """The spec without its faulty worker groups, whose Pods are left alone."""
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
        elif problem.field.startswith(_HEAD_POD):
            builds_head = False
        elif not problem.field.startswith(_NO_POD):
            return None
        elif problem.field.startswith(_IDLE):
            # Ray acts on refused options too, so it must not get the right to delete the cluster.
            spec = replace(spec, idle_termination_options=None)
    groups = tuple(group for group in spec.worker_group_specs if group.group_name not in faulty)
    return SoundPart(replace(spec, worker_group_specs=groups) if faulty else spec, builds_head)
