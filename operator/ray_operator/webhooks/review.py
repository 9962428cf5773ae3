"""Decides whether a create or an update is admitted. It does no I/O."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ray_api import GROUP
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.validation import decode_problem
from ray_operator.controllers.raycluster import spec as cluster_spec
from ray_operator.controllers.rayjob import spec as job_spec
from ray_operator.controllers.rayservice import spec as service_spec
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.reconcile.driver import other_manager
from ray_operator.settings import Settings

# The reconcilers' own validation, which is also what `plan` reports.
VALIDATORS: dict[str, Callable[[Any, Settings], Any]] = {
    "RayCluster": cluster_spec.validate,
    "RayJob": job_spec.validate,
    "RayService": service_spec.validate,
}
_DEFINITIONS = {each.kind.name: each for each in CONTROLLERS}
_AUTOSCALERS_FIELDS = ("replicas", "scaleStrategy")
_INDEX = re.compile(r"\[\d+\]")


class Verdict(NamedTuple):
    errors: Sequence[Problem] = ()
    """The write is admitted unless there are any."""
    warnings: Sequence[Problem] = ()


def is_exempt(new: Json, old: Json | None) -> bool:
    """Return whether a write is admitted without validation. `old` is None for a create."""
    metadata = new["metadata"]
    # The operator makes such a resource from its owner, whose status says what is wrong with it.
    is_made_by_us = any(
        owner.get("controller") and owner["apiVersion"].startswith(f"{GROUP}/")
        for owner in metadata.get("ownerReferences") or ()
    )
    is_unedited = old is not None and _users_part(new) == _users_part(old)
    return bool(metadata.get("deletionTimestamp")) or is_made_by_us or is_unedited


def judge(kind: str, new: Json, old: Json | None, settings: Settings) -> Verdict:
    """Refuse an invalid resource, unless it was invalid before and the update leaves it no worse."""
    after = _validate(kind, new, settings)
    if old is None or not after.errors:
        return after
    before = Counter(map(_without_indexes, _validate(kind, old, settings).errors))
    now = Counter(map(_without_indexes, after.errors))
    # Mending one error can bring others to light, so an update that mends or changes any is admitted.
    if not before < now:
        return Verdict(warnings=after.errors)
    return Verdict(errors=[each for each in after.errors if _without_indexes(each) in now - before])


def _validate(kind: str, manifest: Json, settings: Settings) -> Verdict:
    definition = _DEFINITIONS[kind]
    try:
        resource = msgspec.convert(manifest, definition.kind.type)
    except msgspec.ValidationError as error:
        return Verdict(errors=[decode_problem(str(error))])
    if other_manager(resource):
        return Verdict()
    errors = VALIDATORS[kind](resource, settings).problems or definition.refused_by_ray(resource)
    return Verdict(errors=errors) if errors else Verdict(warnings=definition.warnings(resource))


def _without_indexes(problem: Problem) -> str:
    """Returns the error without list positions, so that it stays the same when a group moves."""
    return _INDEX.sub("[]", str(problem))


def _users_part(manifest: Json) -> tuple[object, ...]:
    """Return what validation reads of a resource, less what Ray's autoscaler writes."""
    metadata, spec = manifest["metadata"], manifest.get("spec")
    match spec:
        case {"enableInTreeAutoscaling": True, "workerGroupSpecs": list(groups), **others}:
            # A spec that was stored without a schema can hold anything.
            with suppress(TypeError):
                cleared = dict.fromkeys(_AUTOSCALERS_FIELDS)
                spec = others, [{**group, **cleared} for group in groups]
    return spec, metadata.get("labels"), metadata.get("annotations")
