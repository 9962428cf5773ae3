"""Ray versions: how to compare them, and everything that the operator knows about what each one can do.

Pass in the version that Ray itself reports wherever Ray is running, since `rayVersion` is often wrong or
absent. Pods are built before that, so they have to go by `rayVersion`. What Ray's replies show directly,
such as `restores_unset_config_options`, is read from them and has no entry here.
"""

import re
from functools import lru_cache
from typing import Final

_VERSION = re.compile(r"\s*v?([0-9]{1,18}(?:\.[0-9]{1,18})+)")


@lru_cache(maxsize=128)
def parse_version(text: str | None) -> tuple[int, ...] | None:
    """Return the version as three or more numbers, ignoring any suffix (`v2.53`, `2.53.0-py312`).

    Returns None for text without a version number, such as `nightly`.
    """
    match = _VERSION.match(text or "")
    if match is None:
        return None
    parts = tuple(map(int, match[1].split(".")))
    return parts + (0,) * (3 - len(parts))


def at_least(text: str | None, minimum: str) -> bool:
    """Return whether the version is `minimum` or later.

    Returns False if it is missing or cannot be parsed.
    """
    version, bound = parse_version(text), parse_version(minimum)
    return version is not None and bound is not None and version >= bound


# The first version of Ray that has each feature. docs/limits.md#versions explains them to users.
AUTOSCALER_V2_BY_DEFAULT: Final = "2.47.0"
TOKEN_AUTH: Final = "2.52.0"
AGENT_HEALTHZ: Final = "2.53.0"
KUBERNETES_TOKEN_AUTH: Final = "2.55.0"
JOB_CLI_KEEPS_QUOTES: Final = "2.56.0"
GROUP_PRIORITY: Final = "2.56.0"
AUTOSCALER_V2_ALLOWS_RESTARTS: Final = "2.56.0"
ROCKSDB: Final = "2.57.0"
SERVE_FOLLOWS_DRAINS: Final = "2.60.0"
AUTOSCALER_GCS_ADDRESS: Final = "2.60.0"
IDLE_TERMINATION: Final = "2.60.0"
TOKEN_BY_DEFAULT: Final = "2.61.0"

BEFORE_TOKEN_AUTH: Final = ("2.[0-9]", "2.[1-4][0-9]", "2.5[01]")
"""Shell patterns for the versions that ignore a token."""

TOKEN_SWITCHES_ON_ONLY_THE_HEAD: Final = ("2.59", "2.60")
"""Given a token and no mode, their head demands the token, and their other Pods do not send it."""


def needs_labels_as_json(version: str | None) -> bool:
    """Return whether `ray start --labels` takes only JSON, and fails on `key=value`."""
    return _within(version, "0.0.0", "2.45.0")


def job_can_hang_agent(version: str | None) -> bool:
    """Return whether a submitted job can hang the head's dashboard agent, which answers the Pod's probes."""
    return _within(version, "2.11.0", "2.38.0")


def unused_replica_has_no_gauge(version: str | None) -> bool:
    """Return whether a Serve replica reports its requests in flight only after it has had one."""
    return _within(version, "0.0.0", "2.42.0")


def scrape_erases_gauges(version: str | None) -> bool:
    """Return whether each value of a gauge goes only to the first client that scrapes it."""
    return _within(version, "2.52.0", "2.57.0")


def _within(version: str | None, first: str, fixed_in: str) -> bool:
    return at_least(version, first) and not at_least(version, fixed_in)
