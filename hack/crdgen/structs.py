"""Turns the annotated types of ray_api into OpenAPI schemas."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec

from hack.crdgen.embedded import Definitions
from ray_api.meta import UNKNOWN, Json, ObjectMeta
from ray_api.schema import ABRIDGED, DEFAULTED, REQUIRED, UNCHECKED, Kubernetes, Schema

_PLAIN: dict[Any, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int32"},
    float: {"type": "number"},
    # The API server has its own schema for a resource's metadata and allows no other.
    ObjectMeta: {"type": "object"},
}


def struct_schema(struct: type[msgspec.Struct], definitions: Definitions) -> Json:
    """A schema with no references. A field is required if it has no default or is marked REQUIRED."""
    hints = get_type_hints(struct, include_extras=True)
    properties, required = {}, []
    for field in msgspec.structs.fields(struct):
        if field.encode_name == UNKNOWN:
            continue
        marks = getattr(hints[field.name], "__metadata__", ())
        schema = _schema(hints[field.name], definitions)
        properties[field.encode_name] = schema | ({"default": field.default} if DEFAULTED in marks else {})
        if field.required or REQUIRED in marks:
            required.append(field.encode_name)
    return {"type": "object", "properties": properties} | ({"required": sorted(required)} if required else {})


def _schema(hint: Any, definitions: Definitions) -> Json:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _marked_schema(arguments[0], arguments[1:], definitions)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return _schema(present, definitions)
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions)}
    return _PLAIN[hint] if hint in _PLAIN else struct_schema(hint, definitions)


def _marked_schema(hint: Any, marks: tuple[object, ...], definitions: Definitions) -> Json:
    embedded = next((mark for mark in marks if isinstance(mark, Kubernetes)), None)
    if ABRIDGED in marks:
        definitions = definitions.for_abridged_fields()
    if UNCHECKED in marks:
        schema: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    elif embedded is None:
        schema = dict(_schema(hint, definitions))
    elif get_origin(hint) is tuple:
        schema = {"type": "array", "items": definitions.schema(embedded.definition)}
    else:
        schema = dict(definitions.schema(embedded.definition))
    for mark in marks:
        if isinstance(mark, str):
            schema["description"] = mark
        elif isinstance(mark, Schema):
            for keyword, value in mark.keywords.items():
                schema[keyword] = schema.get(keyword, []) + value if isinstance(value, list) else value
    return schema
