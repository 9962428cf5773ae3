"""Schemas that give types and nothing more, for the deprecated v1alpha1 and for abridged fields.

KubeRay cannot list a kind once one stored object has a value of the wrong type, so v1alpha1 must refuse
those. A second full schema would not fit, so Kubernetes' own types are described only down to some depth.
"""

from hack.crdgen.embedded import Definitions
from ray_api.meta import Json

# Only quantities have a pattern, and Go cannot decode one that does not match it.
_KEPT = (
    "type",
    "format",
    "pattern",
    "nullable",
    "anyOf",
    "x-kubernetes-int-or-string",
    "x-kubernetes-preserve-unknown-fields",
)
# People write these in nearly every Pod template, so they do not count towards the depth.
_ALWAYS_DESCRIBED = ("metadata", "spec", "containers", "env", "ports", "resources")


class ShallowDefinitions(Definitions):
    """Kubernetes' types, with whatever is nested more than `depth` objects deep preserved unchecked."""

    def __init__(self, full: Definitions, depth: int) -> None:
        super().__init__({})
        self._full = full
        self._depth = depth

    def schema(self, name: str) -> Json:
        return types_only(_cut(self._full.schema(name), self._depth))


class AbridgingDefinitions(ShallowDefinitions):
    """Kubernetes' types in full, except inside a field that is marked ABRIDGED."""

    def schema(self, name: str) -> Json:
        return self._full.schema(name)

    def for_abridged_fields(self) -> Definitions:
        return ShallowDefinitions(self._full, self._depth)


def _cut(schema: Json, depth: int) -> Json:
    if "items" in schema:
        return schema | {"items": _cut(schema["items"], depth)}
    if "properties" not in schema:
        return schema
    if depth == 0:
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    properties = {
        name: _cut(child, depth if name in _ALWAYS_DESCRIBED else depth - 1)
        for name, child in schema["properties"].items()
    }
    return schema | {"properties": properties}


def types_only(schema: Json) -> Json:
    """Returns the schema without descriptions, defaults, required fields, choices, limits and rules."""
    kept = {keyword: schema[keyword] for keyword in _KEPT if keyword in schema}
    if "properties" in schema:
        kept["properties"] = {name: types_only(child) for name, child in schema["properties"].items()}
    for keyword in ("items", "additionalProperties"):
        if keyword in schema:
            kept[keyword] = types_only(schema[keyword])
    return kept
