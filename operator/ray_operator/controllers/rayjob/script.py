"""Writes the shell script that a submitter runs. It needs `bash`, `python` and `ray`."""

import shlex
from urllib.parse import quote

import msgspec

from ray_api.rayjob import RayJobSpec
from ray_api.runtime_env import convert_runtime_env

_IS_HEALTHY = """\
import sys, urllib.request as r
sys.exit(b"success" not in r.urlopen(sys.argv[1] + "/api/gcs_healthz", timeout=10).read())"""
_IS_OPEN = """\
import sys, urllib.request as r
sys.exit(b"disabled" not in r.urlopen(sys.argv[1] + "/api/authentication_mode", timeout=10).read())"""
_WITH_TOKEN = """\
import json, os, sys, urllib.request as r
path = os.environ.get("RAY_AUTH_TOKEN_PATH")
token = (os.environ.get("RAY_AUTH_TOKEN") or (open(path).read() if path else "")).strip()
is_on = token and os.environ.get("RAY_AUTH_MODE", "").lower() != "disabled"
headers = {"Authorization": "Bearer " + token} if is_on else {}"""
# `ray job status` takes a second or more to start, so it runs only if this does not get a 404.
_IS_NEW_JOB = f"""\
{_WITH_TOKEN}
try:
    r.urlopen(r.Request(sys.argv[1], headers=headers), timeout=10)
except r.HTTPError as error:
    sys.exit(error.code != 404)
sys.exit(1)"""
_IS_SAME_SESSION = f"""\
{_WITH_TOKEN}
request = r.Request(sys.argv[1] + "/api/version", headers=headers)
if json.load(r.urlopen(request, timeout=30)).get("session_name") != sys.argv[2]:
    sys.exit("Ray has restarted, and may have run this job before. It is not submitted again.")"""
# The shell is the container's first process, which ignores SIGTERM unless it handles it.
_EXIT_ON_SIGTERM = "trap 'exit 143' TERM"
_FAST_RETRY_FOR_SECONDS = 30


def for_job(spec: RayJobSpec, *, address: str, job_id: str, session: str) -> str:
    """Returns the script of a Kubernetes Job, whose Pod may be replaced at any time.

    A replacement only follows the logs. It never submits to a Ray whose session is not `session`.
    """
    at, job = f"--address {_word(address)}", ("-- " if job_id.startswith("-") else "") + _word(job_id)
    guard = [f"python -c {_word(_IS_SAME_SESSION)} {_word(address)} {_word(session)}"] if session else []
    url = f"{address}/api/jobs/{quote(job_id, safe='')}"
    is_new = f"python -c {_word(_IS_NEW_JOB)} {_word(url)} 2>/dev/null"
    lines = [
        _EXIT_ON_SIGTERM,
        _wait_for_ray(address),
        f"if {is_new} || ! ray job status {at} {job} >/dev/null 2>&1; then",
        *guard,
        f"ray job submit {at} --no-wait {_submission(spec, job_id)}",
        "fi",
        f"ray job logs {at} --follow {job} &",
        "wait $!",
    ]
    return "\n".join(lines)


def for_sidecar(spec: RayJobSpec, *, address: str, job_id: str) -> str:
    """Returns the script of a container in the head Pod, which runs only once."""
    submit = f"ray job submit --address {_word(address)} {_submission(spec, job_id)}"
    return "\n".join([_EXIT_ON_SIGTERM, _wait_for_ray(address), submit])


def literal(text: str) -> str:
    """Returns text that Kubernetes passes on unchanged. It expands `$(NAME)` in arguments and variables."""
    return text.replace("$", "$$")


def _wait_for_ray(address: str) -> str:
    check = f"python -c {_word(_IS_HEALTHY)} {_word(address)} 2>/dev/null"
    pause = f'if [ "$SECONDS" -lt {_FAST_RETRY_FOR_SECONDS} ]; then sleep 0.5; else sleep 2; fi'
    # The head's mode may come from its image or from `envFrom`, which the submitter does not have.
    is_open = f"python -c {_word(_IS_OPEN)} {_word(address)} 2>/dev/null"
    return (
        f"until {check}; do echo {_word(f'Waiting for Ray at {address}')}; {pause}; done\n"
        f'if [ -z "$RAY_AUTH_MODE" ] && {is_open}; then export RAY_AUTH_MODE=disabled; fi'
    )


def _submission(spec: RayJobSpec, job_id: str) -> str:
    """Returns the arguments of `ray job submit`.

    Manifests written for KubeRay rely on the shell reading the entrypoint and expanding the JSON.
    """
    metadata = msgspec.json.encode(spec.metadata, order="sorted") if spec.metadata else b""
    options = {
        "runtime-env-json": _expandable((convert_runtime_env(spec.runtime_env_yaml) or b"").decode()),
        "metadata-json": _expandable(metadata.decode()),
        "submission-id": _word(job_id),
        "entrypoint-num-cpus": f"{spec.entrypoint_num_cpus:f}" if spec.entrypoint_num_cpus > 0 else "",
        "entrypoint-num-gpus": f"{spec.entrypoint_num_gpus:f}" if spec.entrypoint_num_gpus > 0 else "",
        "entrypoint-resources": _expandable(spec.entrypoint_resources),
    }
    given = [f"--{name} {value}" for name, value in options.items() if value]
    return " ".join([*given, "--", spec.entrypoint.strip()])


def _word(text: str) -> str:
    return literal(shlex.quote(text))


def _expandable(text: str) -> str:
    """Returns the text in double quotes, or nothing if it is empty."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' if text else ""
