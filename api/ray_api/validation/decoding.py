"""Says in a manifest's terms why msgspec could not decode it."""

import re

from ray_api.problems import Problem

_PLACE = re.compile(r" - at (?:`key` in )?`\$([^`]*)`\Z")
_MISSING = re.compile(r"Object missing required field `(.+)`")
_MISMATCH = re.compile(r"Expected `(.+)`, got `(.+)`")
_TYPES = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
}


def decode_problem(error_text: str, *, root: str = "") -> Problem:
    """The problem behind a msgspec error. `root` is the path of what was decoded, if not a whole resource."""
    place = _PLACE.search(error_text)
    text = error_text[: place.start()] if place else error_text
    path = root + (place[1] if place else "")
    if missing := _MISSING.fullmatch(text):
        return Problem(f"{path}.{missing[1]}".lstrip("."), "is required; add it")
    if mismatch := _MISMATCH.fullmatch(text):
        expected, found = [kind for kind in mismatch[1].split(" | ") if kind != "null"], mismatch[2]
        wanted = " or ".join(_TYPES.get(kind, kind) for kind in expected)
        quotable = "str" in expected and found in ("int", "float", "bool")
        remedy = "put it in quotes" if quotable else "change or remove it"
        return Problem(path.lstrip("."), f"must be {wanted}, not {_TYPES.get(found, found)}; {remedy}")
    return Problem(path.lstrip("."), f"cannot be read ({text}); correct or remove it")
