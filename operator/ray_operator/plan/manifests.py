"""Finds the Ray resources among a file's documents and validates each one."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ray_api import API_VERSION, GROUP, annotations, raycronjob, validation
from ray_api.meta import Json, ObjectMeta
from ray_api.problems import Problem
from ray_api.validation.syntax import check_labels, is_dns_label, shown
from ray_operator.command.parsing import nearest
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.plan.admission import admit
from ray_operator.plan.documents import Document

Resource = Any
"""An object of the type that its kind has in the registry."""

PLACEHOLDER_UID = "00000000-0000-0000-0000-000000000000"

_DEPRECATED = f"{GROUP}/v1alpha1"
_HANDLED = {each.kind.name: each for each in CONTROLLERS if each.kind.group == GROUP}
_USERS_ANNOTATIONS = (
    annotations.WORKER_UPDATES,
    annotations.MAX_UNAVAILABLE,
    annotations.DISRUPTION_BUDGET,
    annotations.DISRUPTION_RETRIES,
    annotations.UPGRADE_TIMEOUT,
    annotations.DRAIN_TIMEOUT,
    annotations.SERVE_UPDATES,
    annotations.GATEWAY,
    annotations.HOSTNAMES,
    annotations.PROMOTION,
    annotations.PROMOTE,
    annotations.MAX_ERROR_PERCENT,
)


@dataclass(kw_only=True)
class Verdict:
    subject: str
    """The resource's kind and name, or else its place in the file."""
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    resource: Resource | None = None
    """The resource as the API server would store it on creation, or None if it has errors."""


def judge(document: Document) -> Verdict | None:
    """Validate one document. Returns None if it is not a Ray object."""
    manifest = document.content
    if not isinstance(manifest, dict) or not (manifest.get("kind") and isinstance(manifest["kind"], str)):
        problem = Problem("", "is not a Kubernetes object; give it an apiVersion and a kind, or remove it")
        return Verdict(subject=document.place, errors=[problem])
    kind, version = manifest["kind"], str(manifest.get("apiVersion") or "")
    if kind not in _HANDLED and version.partition("/")[0] != GROUP:
        return None
    verdict = Verdict(subject=_subject(manifest, document.place))
    if kind not in _HANDLED:
        meant = nearest(kind, _HANDLED)
        remedy = f"did you mean {meant}?" if meant else f"use {' or '.join(_HANDLED)}"
        verdict.errors.append(Problem("kind", f"{shown(kind)} is unknown in {GROUP}; {remedy}"))
    else:
        if version == _DEPRECATED and kind != raycronjob.KIND:
            verdict.warnings.append(Problem("apiVersion", f"{version} is deprecated; write {API_VERSION}"))
        elif version != API_VERSION:
            found = f"{shown(version)} is unknown" if version else "is required"
            verdict.errors.append(Problem("apiVersion", f"{found}; write {API_VERSION}"))
        _check(manifest, verdict)
    return verdict


def _subject(manifest: Json, place: str) -> str:
    metadata = manifest["metadata"] if isinstance(manifest.get("metadata"), dict) else {}
    name = "/".join(str(metadata[key]) for key in ("namespace", "name") if metadata.get(key))
    subject = f"{manifest['kind']} {name if metadata.get('name') else f'in {place}'}"
    return subject if subject.isprintable() and len(subject) < 200 else place


def _check(manifest: Json, verdict: Verdict) -> None:
    definition = _HANDLED[manifest["kind"]]
    stored, refusals = admit(manifest, definition.kind.plural)
    verdict.errors += refusals
    try:
        resource = _as_new(msgspec.convert(_named(stored), definition.kind.type))
    except msgspec.ValidationError as error:
        if not refusals:
            verdict.errors.append(validation.decode_problem(str(error)))
        return
    problems = [*definition.validate(resource), *_check_metadata(resource)]
    # Skip the operator's own errors for fields that the schema check has already reported.
    verdict.errors += [each for each in problems if not any(_related(each, other) for other in refusals)]
    if not verdict.errors:
        verdict.errors += definition.refused_by_ray(resource)
    if not verdict.errors:
        verdict.resource = resource
        verdict.warnings += _misspelt_annotations(manifest["metadata"].get("annotations") or {})
        verdict.warnings += definition.warnings(resource)


def _named(stored: Json) -> Json:
    match stored.get("metadata"):
        case {"generateName": str(prefix), **metadata} if prefix and not metadata.get("name"):
            return {**stored, "metadata": {**metadata, "name": f"{prefix}xxxxx"}}
    return stored


def _as_new(resource: Resource) -> Resource:
    """Return the resource without the metadata that the API server and the operator add
    to an exported one.
    """
    given = resource.metadata
    metadata = ObjectMeta(
        name=given.name,
        namespace=given.namespace or "default",
        uid=PLACEHOLDER_UID,
        generation=1,
        labels=given.labels,
        annotations={
            key: value
            for key, value in given.annotations.items()
            if key in _USERS_ANNOTATIONS or not key.startswith((annotations.PREFIX, annotations.LAST_APPLIED))
        },
    )
    return msgspec.structs.replace(resource, metadata=metadata)


def _check_metadata(resource: Resource) -> list[Problem]:
    problems = list(check_labels(resource.metadata.labels, "metadata.labels"))
    namespace = resource.metadata.namespace
    if not is_dns_label(namespace):
        problems.append(
            Problem(
                "metadata.namespace",
                f"{shown(namespace)} cannot name a namespace; use lower-case letters, digits or '-'",
            )
        )
    return problems


def _related(one: Problem, other: Problem) -> bool:
    """Return whether one problem's field equals or contains the other's. msgspec writes a
    map key as `[...]`.
    """
    paths = (re.findall(r"\[.*?\]|[^.\[]+", each.field) for each in (one, other))
    return all(a == b or "[...]" in (a, b) for a, b in zip(*paths, strict=False))


def _misspelt_annotations(given: Json) -> list[Problem]:
    return [
        Problem(f"metadata.annotations[{key}]", f"has no effect; did you mean {annotations.PREFIX}{meant}?")
        for key in given
        if key.startswith(annotations.PREFIX) and key not in _USERS_ANNOTATIONS
        if (meant := nearest(_short(key), map(_short, _USERS_ANNOTATIONS)))
    ]


def _short(key: str) -> str:
    return key.removeprefix(annotations.PREFIX)
