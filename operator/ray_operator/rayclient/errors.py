"""A failed call to Ray, and how Ray's error texts are shortened for a status."""

import re

_LONGEST_SUMMARY, _MOST_READ = 1000, 100_000
_QUOTED_INPUT = re.compile(r" ?\[type=\w+, input_value=.*")


class RayError(Exception):
    """A call failed. The message is the operator's. `quote` is Ray's answer, which can hold a secret."""

    def __init__(self, message: str, status: int = 0, *, quote: str = "", transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.quote = quote
        self.transient = transient


def summarize(text: str) -> str:
    """Returns an error of Ray's on one line, without stack frames and without the input that it quotes."""
    text = text[:_MOST_READ]
    lines = [_QUOTED_INPUT.sub("", line) for line in re.sub(r"\x1b\[[0-9;]*m", "", text).splitlines()]
    in_traceback, kept = False, []
    for line in lines:
        in_traceback = "Traceback (most recent" in line or (in_traceback and line[:1].isspace())
        if line.strip() and not in_traceback and "errors.pydantic.dev" not in line:
            kept.append(line.strip())
    joined = " ".join(kept)
    half = _LONGEST_SUMMARY // 2
    return joined if len(joined) <= _LONGEST_SUMMARY else f"{joined[:half]} ... {joined[-half:]}"
