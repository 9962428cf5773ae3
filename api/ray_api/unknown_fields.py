"""Keeps the fields of a spec that this release does not know, so that they can be passed on and named.

It also keeps those that were given empty, which decoding cannot tell from unset ones. Other programs can:
Kueue's webhook turns a missing `rayStartParams` into a null that the API server refuses.

Kubernetes' own types, such as Pod templates, need none of this: they are kept as plain JSON.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec

from ray_api.meta import UNKNOWN, Json, Spec
from ray_api.problems import Problem

_Resource = TypeVar("_Resource", bound=msgspec.Struct)
Path = tuple[str | int, ...]

_MOST_NAMED = 20
_EMPTY: tuple[object, ...] = ("", 0, [], {})  # False equals 0.


class _OnlySpec(msgspec.Struct):
    spec: Json | None = None


def restore(resource: _Resource, raw: bytes | msgspec.Raw) -> _Resource:
    """Returns the resource with the unknown and the empty fields that were lost when `raw` was decoded."""
    data, struct = msgspec.json.decode(raw, type=_OnlySpec).spec, type(getattr(resource, "spec"))  # noqa: B009
    if data is None or not _set_aside(data, struct):
        return resource
    return msgspec.structs.replace(resource, spec=msgspec.convert(data, struct))


def as_json(spec: Spec) -> Json:
    """Returns a deep copy with each unknown field in its place, and without defaults. Digests go by this."""
    return _put_back(spec, with_empty=False)


def as_written(spec: Spec) -> Json:
    """Returns a deep copy of the spec as its user wrote it, to copy it into another object."""
    return _put_back(spec, with_empty=True)


def _put_back(spec: Spec, *, with_empty: bool) -> Json:
    data: Json = msgspec.json.decode(msgspec.json.encode(spec))
    for path, part in _holders(spec, ()):
        holder: Any = data
        for name in path:
            holder = holder[name]
        for name, value in holder.pop(UNKNOWN).items():
            if with_empty or name not in _fields(type(part)):
                holder.setdefault(name, value)
    return data


def find(spec: Spec) -> Iterator[tuple[Path, Any]]:
    """Yields the path within the spec, and the value, of each unknown field."""
    for path, part in _holders(spec, ()):
        for name, value in (part.unknown or {}).items():
            if name not in _fields(type(part)):
                yield (*path, name), value


def is_unknown(struct: type[Spec], path: Sequence[str]) -> bool:
    """Whether a path, without list indexes, ends at a field that its part of the spec does not have."""
    *parents, last = path
    for name in parents:
        if (inner := _fields(struct).get(name)) is None:
            return False
        struct = inner
    return last not in _fields(struct)


def warnings(spec: Spec) -> list[Problem]:
    message = "is unknown to this operator, which keeps it but does not act on it; a newer release may"
    paths = [path for path, _ in find(spec)][:_MOST_NAMED]
    return [Problem("spec" + "".join(map(_shown, path)), message) for path in paths]


def _shown(part: str | int) -> str:
    is_plain = isinstance(part, str) and re.fullmatch(r"[\w-]{1,70}", part, re.ASCII)
    return f".{part}" if is_plain else f"[{part!a:.70}]"


def _set_aside(data: Json, struct: type[Spec]) -> bool:
    """Notes the unknown and the empty fields at every level under UNKNOWN. Returns whether there were any."""
    fields = _fields(struct)
    # An object that was encoded as it is, without `as_json`, has some there already.
    earlier = data.pop(UNKNOWN, None) or {}
    unknown = {
        name: value for name, value in (earlier | data).items() if name not in fields or value in _EMPTY
    }
    found = bool(unknown or earlier)
    if unknown:
        data[UNKNOWN] = unknown
    for name, value in data.items():
        if value and (inner := fields.get(name)):
            for item in value if isinstance(value, list) else [value]:
                found |= _set_aside(item, inner)
    return found


def _holders(spec: Spec, path: Path) -> Iterator[tuple[Path, Spec]]:
    if spec.unknown:
        yield path, spec
    for attribute, name in zip(spec.__struct_fields__, spec.__struct_encode_fields__, strict=True):
        value = getattr(spec, attribute)
        if isinstance(value, Spec):
            yield from _holders(value, (*path, name))
        elif isinstance(value, tuple) and _fields(type(spec))[name]:
            for index, item in enumerate(value):
                yield from _holders(item, (*path, name, index))


@cache
def _fields(struct: type[Spec]) -> Mapping[str, type[Spec] | None]:
    """Returns each field's name in JSON, with the part of a spec that it holds, if any."""
    fields = (each for each in msgspec.structs.fields(struct) if each.encode_name != UNKNOWN)
    return {each.encode_name: _part_in(each.type) for each in fields}


def _part_in(hint: Any) -> type[Spec] | None:
    if isinstance(hint, type) and issubclass(hint, Spec):
        return hint
    return next(filter(None, map(_part_in, get_args(hint))), None)
