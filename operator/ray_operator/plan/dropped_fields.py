"""Finds the stored fields that our CRDs would erase if they replaced the installed ones.

The API server prunes what a CRD does not describe whenever it reads an object, and the next write makes
that final. `ray-operator crds`, `plan` and, through it, `make deploy` all ask here first.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from controller_runtime.errors import ApiError
from ray_api import GROUP, VERSION
from ray_api.meta import Json
from ray_api.validation.syntax import shown
from ray_operator.plan.admission import stored_schema
from ray_operator.plan.reader import Reader
from ray_operator.reconcile.wording import listing

_KINDS = ("RayCluster", "RayService", "RayJob", "RayCronJob")
_VERSIONS = (VERSION, "v1alpha1")
_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_KEEPS_ALL: Json = {_PRESERVE: True}
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")
_OBJECTS_SHOWN = 10


async def find(reader: Reader) -> list[str]:
    """Return, for each field that would be lost, a message with the objects that store it and the remedy."""
    found: list[str] = []
    remaining = list(_KINDS)
    for version in _VERSIONS:
        served = await reader.api.served(f"{GROUP}/{version}")
        if kinds := [kind for kind in remaining if _plural(kind) in served]:
            installed = await _installed_schemas(reader, version)
            for kind in kinds:
                found += await _find_in_kind(reader, version, kind, installed.get(kind, _KEEPS_ALL))
                remaining.remove(kind)
    return found


def _plural(kind: str) -> str:
    return f"{kind.lower()}s"


async def _installed_schemas(reader: Reader, version: str) -> dict[str, Json]:
    """Return each kind's schema from the OpenAPI document, which needs no permission, unlike a CRD."""
    document = await reader.get(f"/openapi/v3/apis/{GROUP}/{version}") or {}
    schemas = document.get("components", {}).get("schemas", {})
    return {kind: schemas[name] for kind in _KINDS if (name := f"io.ray.{version}.{kind}") in schemas}


async def _find_in_kind(reader: Reader, version: str, kind: str, installed: Json) -> list[str]:
    ours = stored_schema(_plural(kind))
    installed = installed | {"properties": _prunable(installed.get("properties", {}))}
    if not holds_more(installed, ours):
        return []

    def losses(stored: Json) -> tuple[str, set[str]]:
        name = f"{stored['metadata']['namespace']}/{stored['metadata']['name']}"
        return name, set(dropped(_prunable(stored), installed, ours))

    try:
        # A CRD serves all namespaces, whichever the operator watches.
        objects = await reader.each(f"{GROUP}/{version}", _plural(kind), losses)
    except ApiError as error:
        if error.status != 403:
            raise
        return [
            f"the installed CRD of {kind} has fields that this release's lacks, and you may not list "
            f"{_plural(kind)} in all namespaces to see whether they are used; "
            "run this again with an administrator's kubeconfig"
        ]
    holders = defaultdict(list)
    for name, paths in objects:
        for path in paths:
            holders[path].append(name)
    return [
        f"this release's CRD would erase {path} from {kind} {listing(names, _OBJECTS_SHOWN)}; "
        "remove that field first, or use a release that has it"
        for path, names in sorted(holders.items())
    ]


def _prunable(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in _NEVER_PRUNED}


def holds_more(installed: Json, ours: Json) -> bool:
    """Return whether an object could store anything under `installed` that `ours` would prune."""
    if ours is _KEEPS_ALL:
        return False
    if ours.get("type") == "array":
        return holds_more(installed.get("items", _KEEPS_ALL), ours["items"])
    # No property has an empty name, so that one stands for all keys that neither schema lists.
    keys = {"", *installed.get("properties", ()), *ours.get("properties", ())}
    pairs = ((_field(installed, key), _field(ours, key)) for key in keys)
    return any(old is not None and (new is None or holds_more(old, new)) for old, new in pairs)


def dropped(value: Any, installed: Json, ours: Json, path: str = "") -> Iterator[str]:
    """Yield the path of each field that `ours` would prune, unless `installed` only filled in its default."""
    if isinstance(value, list):
        for item in value:
            yield from dropped(item, _items(installed), _items(ours), f"{path}[*]")
    elif isinstance(value, dict):
        for key, child in value.items():
            old, new = _field(installed, key) or _KEEPS_ALL, _field(ours, key)
            child_path = f"{path}.{key if key.isidentifier() else shown(key)}".removeprefix(".")
            if new is not None:
                yield from dropped(child, old, new, child_path)
            elif child is not None and child != _with_defaults(old.get("default"), old):
                yield child_path


def _field(schema: Json, key: str) -> Json | None:
    """Return the schema of a key in an object of this schema, or None if that key is pruned."""
    others = schema.get("additionalProperties") or schema.get(_PRESERVE)
    found: Json | None = schema.get("properties", {}).get(key, _KEEPS_ALL if others is True else others)
    return found


def _items(schema: Json) -> Json:
    items: Json = schema.get("items", _KEEPS_ALL)
    return items


def _with_defaults(value: Any, schema: Json) -> Any:
    """Return the value with the defaults of its own fields filled in, as the API server does."""
    if isinstance(value, list):
        return [_with_defaults(item, _items(schema)) for item in value]
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        filled = {key: each["default"] for key, each in fields.items() if "default" in each} | value
        return {key: _with_defaults(child, _field(schema, key) or {}) for key, child in filled.items()}
    return value
