"""Lists Serve's applications for status, within a size that etcd can store."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ray_api.rayservice import AppStatus, DeploymentStatus, RayService
from ray_operator.rayclient.serve import Application, ServeDetails

_KIB = 2**10
_MOST_BYTES = 512 * _KIB
# etcd stores at most 1.5 MiB for an object. What is left of that is for the rest of status and of metadata.
_OBJECT_BYTES = 1280 * _KIB
_LONGEST_MESSAGE = 8192
# The field names and punctuation of an entry.
_APPLICATION_BYTES, _DEPLOYMENT_BYTES = 60, 30
_CUT = " [cut to fit the size limit of status] "


class Listing(NamedTuple):
    applications: dict[str, AppStatus]
    left_out: str = ""
    """Says what did not fit, if anything."""


def budget(service: RayService) -> int:
    """Returns the bytes that the applications of all of a RayService's clusters may take together."""
    used = _stored_size((service.spec, service.metadata.annotations))
    return max(min(_MOST_BYTES, _OBJECT_BYTES - used), 0)


def list_applications(details: ServeDetails, most_bytes: int) -> Listing:
    """Lists the applications within that size. It cuts long messages, and then leaves out healthy entries."""
    kept, used = _entries_within(details, most_bytes * 3 // 4)
    messages: dict[tuple[str, str | None], str] = {}  # By application and deployment.
    for name, app in kept.items():
        texts = {None: app.message} | {key: each.message for key, each in app.deployments.items()}
        messages |= {(name, key): _cut(text, _LONGEST_MESSAGE) for key, text in texts.items() if text}
    share = _equal_share(map(_stored_size, messages.values()), most_bytes - used)
    messages = {key: _fit(message, share) for key, message in messages.items()}
    applications = {
        name or "default": AppStatus(
            status=app.status,
            message=messages.get((name, None), ""),
            serve_deployment_statuses={
                key: DeploymentStatus(status=each.status, message=messages.get((name, key), ""))
                for key, each in app.deployments.items()
            },
        )
        for name, app in kept.items()
    }
    listed, reported = _counts(kept.values()), _counts(details.applications.values())
    if listed == reported:
        return Listing(applications)
    return Listing(
        applications,
        f"status lists {listed[0]} of {reported[0]} applications and {listed[1]} of {reported[1]} "
        f"deployments, because of its limit of {most_bytes // _KIB} KiB for them; `serve status` lists all",
    )


def _entries_within(details: ServeDetails, most_bytes: int) -> tuple[dict[str, Application], int]:
    """Returns the applications and deployments that fit without their messages, and their size."""
    applications = sorted(
        details.applications.items(), key=lambda each: (each[1].status == "RUNNING", each[0])
    )
    kept: dict[str, Application] = {}
    used = 0
    for healthy in (False, True):
        for name, app in applications:
            if (app.status == "RUNNING") == healthy:
                size = _APPLICATION_BYTES + _stored_size((name, app.status))
                if used + size > most_bytes:
                    break
                kept[name], used = msgspec.structs.replace(app, deployments={}), used + size
        # A running application can have deployments that are not HEALTHY, such as one that is scaling.
        deployments = [
            (name, key, each)
            for name, app in kept.items()
            for key, each in sorted(details.applications[name].deployments.items())
            if key not in app.deployments and (healthy or each.status != "HEALTHY")
        ]
        for name, key, each in sorted(deployments, key=lambda entry: entry[2].status == "HEALTHY"):
            size = _DEPLOYMENT_BYTES + _stored_size((key, each.status))
            if used + size > most_bytes:
                break
            kept[name].deployments[key], used = each, used + size
    return kept, used


def _counts(applications: Iterable[Application]) -> tuple[int, int]:
    sizes = [len(each.deployments) for each in applications]
    return len(sizes), sum(sizes)


def _equal_share(sizes: Iterable[int], total: int) -> int:
    """Returns the size to cut the longest messages to, so that all of them fit in `total`."""
    ascending = sorted(sizes)
    for index, size in enumerate(ascending):
        if size > (share := total // (len(ascending) - index)):
            return share
        total -= size
    return max(ascending, default=0)


def _fit(message: str, most_bytes: int) -> str:
    length, fitted = len(message), message
    while fitted and (size := _stored_size(fitted)) > most_bytes:
        length = length * most_bytes // size
        fitted = _cut(message, length)
    return fitted


def _cut(message: str, length: int) -> str:
    """Shortens a message in its middle, because a traceback ends with its cause."""
    if len(message) <= length:
        return message
    half = (length - len(_CUT)) // 2
    return message[:half] + _CUT + message[-half:] if half > 0 else ""


def _stored_size(value: object) -> int:
    """Returns the size as JSON. The API server writes `<`, `>`, `&`, U+2028 and U+2029 as six bytes each."""
    encoded = msgspec.json.encode(value)
    return len(encoded) + 5 * sum(map(encoded.count, (b"<", b">", b"&", b"\xe2\x80")))
