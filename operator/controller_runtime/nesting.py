"""The API server stores JSON 10,000 levels deep, and msgspec recurses even to skip a value."""

import re

_DEEPEST = 200
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')

CUT = b'"\\u0000cut"'
"""Stands where `cut_short` took something out."""


def cut_short(raw: bytes) -> bytes:
    """The same JSON with CUT in place of each array or object that lies too deep. It does not recurse."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _DEEPEST + 1:
                kept += [raw[start : token.start()], CUT]
        elif token[0] in (b"]", b"}"):
            depth -= 1
            if depth == _DEEPEST:
                start = token.end()
    return b"".join([*kept, raw[start:]])
