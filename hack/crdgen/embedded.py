"""Turns Kubernetes' OpenAPI definitions into the self-contained schemas that a CRD needs."""

import json
from pathlib import Path
from typing import Self

from ray_api.meta import Json
from ray_api.schema import QUANTITY

SNAPSHOT = Path(__file__).with_name("kubernetes.json")

_STRING: Json = {"type": "string"}
_STRING_MAP: Json = {"type": "object", "additionalProperties": _STRING}
_INT_OR_STRING: Json = {"anyOf": [{"type": "integer"}, _STRING], "x-kubernetes-int-or-string": True}
_NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)"

_REPLACED: dict[str, Json] = {
    # A CRD may use anyOf for types only in this one form.
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": _INT_OR_STRING,
    QUANTITY.definition: _INT_OR_STRING | {"pattern": rf"^{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE]{_NUMBER})?$"},
    # No Pod can be created with one, so it is kept unchecked. Its schema would take 11 kB in each template.
    "io.k8s.api.core.v1.EphemeralContainer": {
        "type": "object",
        "properties": {"name": _STRING},
        "required": ["name"],
        "x-kubernetes-preserve-unknown-fields": True,
    },
    # Of embedded metadata, only what a user may set is kept.
    "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta": {
        "type": "object",
        "properties": {
            "name": _STRING,
            "namespace": _STRING,
            "labels": _STRING_MAP,
            "annotations": _STRING_MAP,
            "finalizers": {"type": "array", "items": _STRING},
        },
    },
}

# CRDs that controller-gen made from the same types differ from the OpenAPI document in two ways. We follow
# them, so that an object is stored and merged the same under KubeRay's CRDs and ours.
_ATOMIC = {
    f"io.k8s.api.core.v1.{kind}"
    for kind in (
        "ConfigMapEnvSource",
        "ConfigMapProjection",
        "ConfigMapVolumeSource",
        "SecretEnvSource",
        "SecretProjection",
    )
}
_WITHOUT_DEFAULT = {"io.k8s.api.core.v1.AzureDiskVolumeSource": ("cachingMode", "kind")}


class Definitions:
    """Kubernetes' types by their OpenAPI names."""

    def __init__(self, schemas: dict[str, Json]) -> None:
        self._schemas = schemas
        self.used: set[str] = set()

    @classmethod
    def from_snapshot(cls) -> Self:
        return cls(json.loads(SNAPSHOT.read_bytes())["definitions"])

    def for_abridged_fields(self) -> "Definitions":
        return self

    def schema(self, name: str) -> Json:
        """The named type with every reference expanded."""
        if name in _REPLACED:
            return _REPLACED[name]
        self.used.add(name)
        schema = self._expand(self._schemas[name])
        if name in _ATOMIC:
            schema["x-kubernetes-map-type"] = "atomic"
        for field in _WITHOUT_DEFAULT.get(name, ()):
            del schema["properties"][field]["default"]
        return schema

    def _expand(self, schema: Json, *, optional: bool = False) -> Json:
        expanded = dict(schema)
        # The document gives Go's zero value as the default of structs, list items and required fields.
        # In a CRD that would fill in what the user left out.
        if not optional or expanded.get("default") == {}:
            expanded.pop("default", None)
        # Lists are atomic by default, and saying so takes 4 kB in each Pod template.
        if expanded.get("x-kubernetes-list-type") == "atomic":
            del expanded["x-kubernetes-list-type"]
        if "$ref" in expanded:
            return self.schema(expanded.pop("$ref")) | expanded
        if "properties" in expanded:
            expanded["properties"] = {
                name: self._expand(child, optional=name not in schema.get("required", ()))
                for name, child in schema["properties"].items()
            }
        for key in ("items", "additionalProperties"):
            if key in expanded:
                expanded[key] = self._expand(expanded[key])
        return expanded
