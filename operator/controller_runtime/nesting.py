"""The API server stores JSON 10,000 levels deep, and msgspec recurses even to skip a value."""

import re

_DEEPEST = 200
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_STRING_OR_BRACKET = re.compile(_STRING.pattern + rb"|[\[\]{}]")
_ONE_SORT = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

CUT = b'"\\u0000cut"'
"""Stands where `cut_short` took something out."""


def is_too_deep(raw: bytes) -> bool:
    """Whether `cut_short` would cut anything. It runs no Python for each token, so it suits every event."""
    if raw.count(b"{") + raw.count(b"[") <= _DEEPEST:
        return False
    brackets = _STRING.sub(b"", raw).translate(_ONE_SORT, _NOT_BRACKETS)
    for _ in range(_DEEPEST):
        brackets = brackets.replace(b"[]", b"")  # One level, from the inside.
        if not brackets:
            return False
    return True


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
