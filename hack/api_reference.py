"""Writes docs/api.md from the types in api/, or with --check fails if it is not what they would give."""

import argparse
import json
import sys
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec

from hack.crdgen.resources import RESOURCES
from hack.paths import REPO
from ray_api import API_VERSION
from ray_api.meta import UNKNOWN, ObjectMeta
from ray_api.schema import DEFAULTED, REQUIRED, UNCHECKED, Kubernetes, Schema

PAGE = REPO / "docs" / "api.md"
_INTRODUCTION = f"""\
<!-- Generated from api/ray_api by `make crds`. Do not edit. -->

# API reference

The fields of the four kinds in `{API_VERSION}`. `kubectl explain rayservice.spec` shows the same text.
A type without a link, such as `PodTemplateSpec`, is Kubernetes' own.
"""
_PLAIN = {str: "string", bool: "boolean", int: "integer", float: "number", ObjectMeta: "ObjectMeta"}
Struct = type[msgspec.Struct]


def page() -> str:
    """Returns the page: each kind, followed by the types that no earlier kind uses."""
    lines = [_INTRODUCTION]
    described: list[Struct] = []
    for resource in RESOURCES:
        lines += _sections(resource.struct, "##", described)
    return "\n".join(lines)


def _sections(struct: Struct, level: str, described: list[Struct]) -> list[str]:
    described.append(struct)
    hints = get_type_hints(struct, include_extras=True)
    used: list[Struct] = []
    fields = [field for field in msgspec.structs.fields(struct) if field.encode_name != UNKNOWN]
    lines = [f"{level} {struct.__name__}\n"]
    if level == "##":
        lines.append(f"{struct.__doc__}\n")
    lines += ["| Field | Type | Description |", "|---|---|---|"]
    lines += [*(_row(field, hints[field.name], used) for field in fields), ""]
    for each in used:
        if each not in described:
            lines += _sections(each, "###", described)
    return lines


def _row(field: msgspec.structs.FieldInfo, hint: Any, used: list[Struct]) -> str:
    marks = getattr(hint, "__metadata__", ())
    sentences = [mark for mark in marks if isinstance(mark, str)]
    for mark in marks:
        if isinstance(mark, Schema) and (values := mark.keywords.get("enum")):
            sentences.append(f"One of {', '.join(f'`{value}`' for value in values if value)}.")
    if DEFAULTED in marks:
        sentences.append(f"The default is `{json.dumps(field.default)}`.")
    if field.required or REQUIRED in marks:
        sentences.append("Required.")
    description = " ".join(sentences).replace("|", "\\|").replace("<", "&lt;")
    return f"| `{field.encode_name}` | {_type(hint, used)} | {description} |"


def _type(hint: Any, used: list[Struct]) -> str:
    """Returns the type's name, and adds each type of ours that it links to to `used`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        if UNCHECKED in arguments:
            return "object"
        embedded = next((mark for mark in arguments if isinstance(mark, Kubernetes)), None)
        if embedded is None:
            return _type(arguments[0], used)
        name = embedded.definition.rpartition(".")[2]
        return f"list of {name}" if get_origin(arguments[0]) is tuple else name
    if origin in (Union, UnionType):
        return _type(next(each for each in arguments if each is not NoneType), used)
    if origin is tuple:
        return f"list of {_type(arguments[0], used)}"
    if origin is dict:
        return f"map of {_type(arguments[1], used)}"
    if hint in _PLAIN:
        return _PLAIN[hint]
    used.append(hint)
    return f"[{hint.__name__}](#{hint.__name__.lower()})"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m hack.api_reference", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if the page is stale")
    if not parser.parse_args().check:
        PAGE.write_text(page(), "utf-8")
    elif PAGE.read_text("utf-8") != page():
        print(f"{PAGE} is stale; run `make crds`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
