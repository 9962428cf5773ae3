"""Validates a manifest against the CRD's schema and fills in defaults, as the API server would."""

import copy
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import yaml

from ray_api import VERSION, raycronjob, rayjob
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.validation.decoding import TYPE_NAMES, mismatch
from ray_api.validation.syntax import check_choice, shown
from ray_operator.command import crds
from ray_operator.command.parsing import nearest

_STRING: Json = {"type": "string"}
_STRING_MAP: Json = {"type": "object", "additionalProperties": _STRING}
_ANYTHING: Json = {}
_SET_BY_THE_SERVER = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "ownerReferences",
    "selfLink",
)
# A CRD has no schema for the resource's own metadata.
_METADATA: Json = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "generateName", "namespace"), _STRING),
        **dict.fromkeys(("labels", "annotations"), _STRING_MAP),
        "finalizers": {"type": "array", "items": _STRING},
        **dict.fromkeys(_SET_BY_THE_SERVER, _ANYTHING),
    },
}
JSON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
_BITS = {"int32": 32, "int64": 64}
_ONE_OF_RULE = re.compile(r"self in \[(.*)\]")


def admit(manifest: Json, plural: str) -> tuple[Json, list[Problem]]:
    """Return the manifest as it would be stored (without status), and every reason to reject it."""
    problems: list[Problem] = []
    given = {key: value for key, value in manifest.items() if key != "status"}
    stored: Json = _admit(given, crd_schema(plural), "", problems)
    return stored, problems


@cache
def stored_schema(plural: str) -> Json:
    """Returns the v1 schema of our CRD, as the API server has it."""
    crd = yaml.load(crds.path(plural).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    (version,) = (each for each in crd["spec"]["versions"] if each["name"] == VERSION)
    schema: Json = version["schema"]["openAPIV3Schema"]
    return schema


@cache
def crd_schema(plural: str) -> Json:
    """Returns the schema to check a manifest against: our CRD's, with the parts that it leaves out."""
    properties = stored_schema(plural)["properties"] | {"metadata": _METADATA}
    if plural == raycronjob.PLURAL:  # Its CRD abridges this, but each RayJob must pass the full check.
        properties = copy.deepcopy(properties)
        template = properties["spec"]["properties"]["jobTemplate"]
        template["properties"]["spec"] = crd_schema(rayjob.PLURAL)["properties"]["spec"]
    return {"type": "object", "properties": properties, "required": ["metadata", "spec"]}


def _admit(value: Any, schema: Json, path: str, problems: list[Problem]) -> Any:
    allowed = [JSON_TYPES[each["type"]] for each in schema.get("anyOf", [schema]) if "type" in each]
    if not allowed or (allowed == [float] and type(value) in (int, float)):
        return value
    if type(value) not in allowed:
        found = "null" if value is None else TYPE_NAMES[type(value)]
        problems.append(Problem(path, mismatch([TYPE_NAMES[each] for each in allowed], found)))
        return value
    if isinstance(value, dict):
        return _admit_mapping(value, schema, path, problems)
    if isinstance(value, list):
        items = [_admit(each, schema["items"], f"{path}[{n}]", problems) for n, each in enumerate(value)]
        problems += _check_unique(items, schema, path)
        if not items and schema.get("minItems"):
            problems.append(Problem(path, "is empty; add an entry or remove it"))
        return items
    problems += _check_scalar(value, schema, path)
    return value


def _admit_mapping(mapping: Json, schema: Json, path: str, problems: list[Problem]) -> Json:
    fields, stored, misspelt = schema.get("properties", {}), {}, set()
    for key, value in mapping.items():
        # Go programs print `creationTimestamp: null` into every template.
        if value is None and (
            key in fields or "additionalProperties" in schema or key == "creationTimestamp"
        ):
            continue
        if "additionalProperties" in schema:
            stored[key] = _admit(value, schema["additionalProperties"], f"{path}[{key}]", problems)
        elif key in fields:
            stored[key] = _admit(value, fields[key], _child(path, key), problems)
        elif schema.get("x-kubernetes-preserve-unknown-fields"):
            stored[key] = value
        else:
            meant = nearest(key, fields)
            misspelt.add(meant)
            problems.append(Problem(_child(path, key), f"is not a field here; {_remedy(key, meant, schema)}"))
    stored |= {
        key: each["default"] for key, each in fields.items() if "default" in each and key not in stored
    }
    for key in schema.get("required", ()):
        if key not in stored and key not in misspelt:
            problems.append(Problem(_child(path, key), "is required; add it"))
    return stored


def _remedy(key: str, meant: str | None, schema: Json) -> str:
    """Suggest a fix for an unknown field. If it exists one level down, it is probably misplaced."""
    if meant is None or meant.lower() != key.lower():
        for name, child in schema.get("properties", {}).items():
            if key in child.get("items", child).get("properties", ()) and name != "status":
                return f"move it under {name}" + (f", or did you mean {meant}?" if meant else "")
    return f"did you mean {meant}?" if meant else "remove it, or check its indentation"


def _child(path: str, key: str) -> str:
    name = key if re.fullmatch(r"[\w./-]{1,70}", key, re.ASCII) else ascii(key[:70])
    return f"{path}.{name}" if path else name


def _check_unique(items: list[Any], schema: Json, path: str) -> Iterator[Problem]:
    keys = schema.get("x-kubernetes-list-map-keys")
    if not keys and schema.get("x-kubernetes-list-type") != "set":
        return
    first: dict[str, int] = {}
    for index, item in enumerate(items):
        if keys and not (isinstance(item, dict) and all(key in item for key in keys)):
            continue
        earlier = first.setdefault(repr([item[key] for key in keys] if keys else item), index)
        if earlier != index:
            same = " and ".join(keys or ["value"])
            yield Problem(f"{path}[{index}]", f"has the same {same} as entry {earlier}; remove one of them")


def _check_scalar(value: str | int, schema: Json, path: str) -> Iterator[Problem]:
    if isinstance(value, str):
        choices = schema.get("enum", ())
        for rule in schema.get("x-kubernetes-validations", ()):
            if listed := _ONE_OF_RULE.fullmatch(rule["rule"]):
                choices = re.findall("'(.*?)'", listed[1])
        if choices:
            yield from check_choice(value, tuple(choices), path)
        # Only quantities have a pattern.
        if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
            yield Problem(path, f"{shown(value)} is not a quantity; write one such as 2, 500m or 4Gi")
    else:
        limit = 2 ** (_BITS.get(schema.get("format", ""), 64) - 1)
        least = schema.get("minimum", -limit)
        if not least <= value < limit:
            yield Problem(path, f"is out of range; use a number from {least} to {limit - 1}")
