"""Ray versions, as users write them in `rayVersion`."""

import re
from functools import lru_cache

_VERSION = re.compile(r"\s*v?([0-9]{1,18}(?:\.[0-9]{1,18})+)")


@lru_cache(maxsize=128)
def parse_version(text: str | None) -> tuple[int, ...] | None:
    """Three or more numbers, whatever suffix follows them (`v2.53`, `2.53.0-py312`). None for `nightly`."""
    match = _VERSION.match(text or "")
    if match is None:
        return None
    parts = tuple(map(int, match[1].split(".")))
    return parts + (0,) * (3 - len(parts))


def at_least(text: str | None, minimum: str) -> bool:
    """Whether the version is known to be `minimum` or later. A missing or unreadable one is not."""
    version, bound = parse_version(text), parse_version(minimum)
    return version is not None and bound is not None and version >= bound
