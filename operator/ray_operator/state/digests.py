"""Digests of specs, which ignore differences in spelling such as `1Gi` and `1024Mi`.

They are stored, and a changed digest can restart Pods: the same input must give the same digest in
every release.
"""

import base64
import hashlib
from contextlib import suppress
from typing import Any

import msgspec

from ray_api.meta import UNKNOWN
from ray_api.quantity import canonical_quantity

# Kubernetes fields where false or 0 means unset. KubeRay drops them when it copies a spec.
_ZERO_MEANS_UNSET = frozenset(
    (
        *("hostIPC", "hostNetwork", "hostPID", "hostPort", "readOnly", "stdin", "stdinOnce", "tty"),
        *("failureThreshold", "initialDelaySeconds", "periodSeconds", "successThreshold", "timeoutSeconds"),
        *("healthCheckNodePort", "nodePort", "publishNotReadyAddresses", "targetPort"),
    )
)
# Fields whose mere presence has a meaning.
_SIGNIFICANT_WHEN_EMPTY = frozenset(
    ("labelSelector", "namespaceSelector", "headService", "authOptions", "gcsFaultToleranceOptions")
)
# Other controllers write the first, and nothing is built from the second.
_IGNORED = frozenset(("scaleGate", UNKNOWN))
_QUANTITY_MAPS = frozenset(("limits", "requests", "overhead"))
_STRING_MAPS = frozenset(
    (
        *("labels", "annotations", "nodeSelector", "rayStartParams", "matchLabels"),
        *("headServiceAnnotations", "headServiceCustomLabels", "volumeAttributes"),
    )
)


def normalize(value: Any, key: str = "") -> Any:
    """Returns the JSON data without what is empty or unset, and with quantities in one spelling."""
    if isinstance(value, dict):
        if key in _STRING_MAPS:
            return value
        if key in _QUANTITY_MAPS:
            return {name: _quantity(amount) for name, amount in value.items()}
        pairs = ((name, normalize(item, name)) for name, item in value.items() if name not in _IGNORED)
        return {name: item for name, item in pairs if item or _is_significant(name, item)}
    if isinstance(value, list | tuple):
        return [normalize(item) for item in value]
    if key in ("sizeLimit", "divisor") and value is not None:
        return None if (key, str(value)) == ("divisor", "0") else _quantity(value)
    return value


def _is_significant(name: str, empty: Any) -> bool:
    if isinstance(empty, int):
        return name not in _ZERO_MEANS_UNSET
    return empty is not None and name in _SIGNIFICANT_WHEN_EMPTY


def _quantity(value: Any) -> Any:
    with suppress(ValueError, TypeError):
        return canonical_quantity(value)
    return value


def _sha256(data: Any) -> bytes:
    return hashlib.sha256(msgspec.json.encode(data, order="sorted")).digest()


def exact_digest(data: Any) -> str:
    return _sha256(data)[:8].hex()


def digest(data: Any) -> str:
    """Returns the digest of the normalized data, which may hold API types."""
    return exact_digest(normalize(msgspec.to_builtins(data)))


def kuberay_style(data: Any) -> str:
    """Returns a digest in the form of KubeRay's hash annotations."""
    return base64.b32hexencode(_sha256(data)[:20]).decode()
