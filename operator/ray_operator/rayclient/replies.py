"""Reads from a node's metrics how many HTTP requests Serve has answered, and how many of them with 5xx."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ray_operator.rayclient.errors import RayError

# A pattern that begins with plain text lets the search skip all other metrics quickly.
_SERIES = re.compile(rb"\nray_serve_num_http_requests_total\{([^\n]{0,4096})\} (\d{1,15}[\d.e+]{0,24})")
_LABEL = re.compile(rb'(\w+)="((?:[^"\\]|\\.)*)",?')
_MOST_SERIES, _MOST_COUNTERS, _LONGEST_NAME = 10_000, 500, 200
_LARGEST_COUNT = 2**40


class Tally(NamedTuple):
    requests: int = 0
    errors: int = 0
    """Those of the requests that got a 5xx."""

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.requests + other.requests, self.errors + other.errors)

    def since(self, earlier: "Tally") -> "Tally":
        """Returns what has been added. A counter that fell has lost series, and so says nothing."""
        added = Tally(self.requests - earlier.requests, self.errors - earlier.errors)
        return added if 0 <= added.errors <= added.requests else Tally()

    def exceeds(self, percent: int) -> bool:
        return self.errors * 100 > self.requests * percent


Counters = Mapping[tuple[str, str], Tally]
"""By application and process. Each counts from the start of its process."""


def read_counters(metrics: bytes) -> Counters:
    """Reads Prometheus text. Raises RayError if it is not that, or would cost too much."""
    counters: dict[tuple[str, str], Tally] = {}
    for number, series in enumerate(_SERIES.finditer(metrics)):
        if number >= _MOST_SERIES or len(counters) > _MOST_COUNTERS:
            raise RayError("it has too many series of ray_serve_num_http_requests_total")
        labels = _labels(series[1])
        try:
            count = int(min(float(series[2]), _LARGEST_COUNT))
        except ValueError:
            raise RayError("its answer is not Prometheus text") from None
        # Health checks and unknown paths have no application. A WebSocket's code has four digits.
        if application := labels.get("application"):
            key, code = (application, labels.get("WorkerId", "")), labels.get("status_code", "")
            failed = len(code) == 3 and code.startswith("5")
            counters[key] = counters.get(key, Tally()).plus(Tally(count, count if failed else 0))
    return counters


def _labels(text: bytes) -> dict[str, str]:
    found, position = {}, 0
    while label := _LABEL.match(text, position):
        found[label[1].decode()], position = label[2][:_LONGEST_NAME].decode(errors="replace"), label.end()
    return found
