"""Markers that give the CRD generator information that a Python type cannot express.

Put them in `Annotated[...]`, next to the plain string that describes the field. Decoding ignores them.
"""

from typing import Annotated, Any


class Schema:
    """OpenAPI keywords to add to a field's schema."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords


class Kubernetes:
    """The field holds a Kubernetes type (or a list of them), named as in Kubernetes' OpenAPI document."""

    def __init__(self, definition: str) -> None:
        self.definition = definition


def core(kind: str) -> Kubernetes:
    return Kubernetes(f"io.k8s.api.core.v1.{kind}")


def networking(kind: str) -> Kubernetes:
    return Kubernetes(f"io.k8s.api.networking.v1.{kind}")


def one_of(*values: str) -> Schema:
    return Schema({"enum": list(values)})


def keyed_by(key: str) -> Schema:
    return Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]})


def rule(expression: str, message: str) -> Schema:
    """Return a CEL rule for the API server to enforce. A field may have several."""
    return Schema({"x-kubernetes-validations": [{"rule": expression, "message": message}]})


DEFAULTED = object()
"""The API server fills in the field's Python default."""

REQUIRED = object()
"""The schema requires the field even though it has a default."""

ABRIDGED = object()
"""The Kubernetes types inside the field are checked only as deep as the CRD's size allows."""

UNCHECKED = object()
"""The field is a mapping that is stored whatever it holds."""

INT64 = Schema({"format": "int64"})
TIME = Schema({"format": "date-time"})
QUANTITY = Kubernetes("io.k8s.apimachinery.pkg.api.resource.Quantity")

Time = Annotated[str, TIME]
