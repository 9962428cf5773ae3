"""Truncates deeply nested JSON so that it can be decoded safely.

The API server accepts JSON up to 10,000 levels deep, and msgspec recurses even to skip a value.
"""

import re

_DEEPEST = 200
# It never backtracks, and takes a string that does not end too. Either would cost far more than linear time.
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_STRING_OR_BRACKET = re.compile(_STRING.pattern + rb"|[\[\]{}]")
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

CUT = b'"\\u0000cut"'
"""The placeholder for a value that `cut_short` removed."""


def is_too_deep(raw: bytes) -> bool:
    """Return whether `cut_short` would remove anything.

    It runs no Python code per token, so it is fast enough for every watch event.
    """
    if raw.count(b"{") + raw.count(b"[") <= _DEEPEST:
        return False
    brackets = _STRING.sub(b"", raw).translate(_BRACES_TO_BRACKETS, _NOT_BRACKETS)
    for _ in range(_DEEPEST):
        brackets = brackets.replace(b"[]", b"")  # Remove the innermost level.
        if not brackets:
            return False
    return True


def cut_short(raw: bytes) -> bytes:
    """Return the JSON with CUT in place of each array or object that is too deep. It does not recurse."""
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
