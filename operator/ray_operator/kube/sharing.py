"""Lets cached objects share their equal parts, to save memory. Nothing that is cached is ever modified."""

from functools import lru_cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from ray_api.meta import ObjectMeta
from ray_operator.kube.views import Child

# The recent values stay in memory after their objects are deleted, so large ones are not shared.
_RECENT_VALUES, _LARGEST_BYTES = 256, 4096

_Value = TypeVar("_Value")

_recent = lru_cache(maxsize=_RECENT_VALUES)(lambda value: value)
_recent_json = lru_cache(maxsize=_RECENT_VALUES)(msgspec.json.decode)


def shared(value: _Value) -> _Value:
    """Returns an equal value that other objects have too. It must be hashable."""
    return cast(_Value, _recent(value))


def shared_json(value: Any) -> Any:
    """Returns a shared copy of a value that was decoded from JSON, unless it is large."""
    encoded = msgspec.json.encode(value)
    return value if len(encoded) > _LARGEST_BYTES else _recent_json(encoded)


def share_metadata(metadata: ObjectMeta) -> ObjectMeta:
    return replace(
        metadata,
        namespace=shared(metadata.namespace),
        labels=shared_json(metadata.labels),
        annotations=shared_json(metadata.annotations),
        finalizers=shared(metadata.finalizers),
        owner_references=shared(metadata.owner_references),
    )


def share_service(service: Child) -> Child:
    own = ("selector", "clusterIP", "clusterIPs")
    spec = {key: value if key in own else shared_json(value) for key, value in service.spec.items()}
    return Child(metadata=share_metadata(service.metadata), spec=spec)
