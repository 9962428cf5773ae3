"""Questions about a RayJob's spec that both validation and the operator ask."""

import re
from collections.abc import Mapping

import msgspec

from ray_api import labels, rayjob
from ray_api.annotations import DISRUPTION_RETRIES
from ray_api.rayjob import RayJobSpec

LONGEST_JOB_ID = 255 - len("job-driver-.log")
_RESOURCES = msgspec.json.Decoder(dict[str, int | float])


def submission_mode(spec: RayJobSpec) -> str:
    """Returns the mode. The API server defaults only an absent one, but an empty one means the same."""
    return spec.submission_mode or rayjob.K8S_JOB_MODE


def selected_cluster(spec: RayJobSpec) -> str:
    """Returns the name of the existing cluster to run on, or "" if the RayJob gets its own."""
    return spec.cluster_selector.get(labels.CLUSTER, "")


def disruption_retries(annotations: Mapping[str, str]) -> int | None:
    """Returns how many disrupted attempts do not count against `backoffLimit`, or None if that is invalid."""
    text = annotations.get(DISRUPTION_RETRIES, "0")
    return int(text) if re.fullmatch("[0-9]{1,3}", text) else None


def has_own_submitter_command(spec: RayJobSpec) -> bool:
    """Returns whether the user's submitter runs its own command, which leaves the job's fields unused."""
    match spec.submitter_pod_template:
        case {"spec": {"containers": [{"command": [_, *_]}, *_]}}:
            return submission_mode(spec) == rayjob.K8S_JOB_MODE
    return False


def runs_our_submitter(spec: RayJobSpec) -> bool:
    """Returns whether the operator's program submits the job, and fills in its container's variables."""
    has_submitter = submission_mode(spec) in (rayjob.K8S_JOB_MODE, rayjob.SIDECAR_MODE)
    return has_submitter and not has_own_submitter_command(spec)


def parse_entrypoint_resources(text: str) -> dict[str, int | float] | None:
    """Returns `entrypointResources` as a mapping, or None if it is not a JSON object of numbers."""
    try:
        return _RESOURCES.decode(text) if text else {}
    except (msgspec.DecodeError, UnicodeError):
        return None


def is_usable_job_id(job_id: str) -> bool:
    """Returns whether the ID can be one segment of a URL's path, even unescaped.

    Proxies decode an escaped slash, and Ray does not escape the ID when it passes on a request to stop.
    Its routes match no braces, and it names a log file after the ID.
    """
    is_segment = job_id not in ("", ".", "..") and set(job_id).isdisjoint("/?#%{}") and job_id.isprintable()
    return is_segment and len(job_id.encode()) <= LONGEST_JOB_ID
