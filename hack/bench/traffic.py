"""Counts a client's requests from the API server's own metrics, so that any operator can be measured."""

import re
from typing import NamedTuple

_SERIES = re.compile(r"^apiserver_request_total\{(.*)\} (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="([^"]*)"')
_WRITES = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}
# Lease renewals, checks of permissions, and the writes of the control plane and the simulated nodes.
_IGNORED = {
    "leases",
    "selfsubjectaccessreviews",
    "ipaddresses",
    "flowschemas",
    "prioritylevelconfigurations",
    "endpointslices",
    "pods/status",
}


class Traffic(NamedTuple):
    writes: int
    """All writes other than events, including rejected ones."""
    events: int

    def since(self, earlier: "Traffic") -> "Traffic":
        return Traffic(self.writes - earlier.writes, self.events - earlier.events)


def count(metrics: str) -> Traffic:
    writes = events = 0
    for series, value in _SERIES.findall(metrics):
        labels = dict(_LABEL.findall(series))
        resource = f"{labels['resource']}/{labels['subresource']}".rstrip("/")
        if labels["verb"] not in _WRITES or resource in _IGNORED:
            continue
        if resource == "events":
            events += int(float(value))
        else:
            writes += int(float(value))
    return Traffic(writes, events)
