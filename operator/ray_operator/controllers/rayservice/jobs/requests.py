"""Builds the bodies of `POST /api/jobs/` for the scripts in this folder.

Ray refuses a second job with the same id, so submitting one again after a restart is harmless.
"""

import functools
import shlex
from importlib import resources

from ray_api.meta import Json
from ray_operator.resources.pods.drain import LET_GO_FILE
from ray_operator.resources.pods.shell import PYTHON


def closing_id(returns: int = 0) -> str:
    """Returns the ID of the job for a cluster that has been taken back so often."""
    return "ray-operator-close-connections" + (f"-{returns + 1}" if returns else "")


def reopening_id(returns: int) -> str:
    return f"ray-operator-keep-connections-{returns}"


def close_connections(due: float | None = None, returns: int = 0) -> Json:
    """Returns the job that ends keep-alive connections, which stay with their Pods after a switch.

    With `due`, the end of the deletion delay, it also reports whether the cluster is idle until then.
    """
    command = _command("close_connections.py", "close", returns, *([] if due is None else [due]))
    return {"submission_id": closing_id(returns), "entrypoint": command}


def keep_connections(returns: int) -> Json:
    """Returns the job that undoes `close_connections`, on a cluster that has been taken back."""
    command = _command("close_connections.py", "keep", returns)
    return {"submission_id": reopening_id(returns), "entrypoint": command}


def let_head_go() -> Json:
    """Returns the job that ends a terminating head's hook, once the requests in flight are answered."""
    return {
        "submission_id": "ray-operator-let-head-go",
        "entrypoint": f"{_command('finish_requests.py')}; touch {LET_GO_FILE}",
        "entrypoint_resources": {"node:__internal_head__": 0.001},
    }


def patient_stops(seconds: float) -> Json:
    """Returns the job that gives the replicas which a lower capacity stops this long for their requests."""
    return {
        "submission_id": f"ray-operator-patient-stops-{seconds:.0f}",
        "entrypoint": _command("patient_stops.py", round(seconds)),
    }


def _command(script: str, *arguments: object) -> str:
    # The script travels in the command: a runtime environment would need an upload and a set-up step.
    return f"{PYTHON} -c {shlex.join([_text(script), *map(str, arguments)])}"


@functools.cache
def _text(script: str) -> str:
    return resources.files(__package__).joinpath(script).read_text(encoding="utf-8")
