"""The Ray job that closes keep-alive connections to a retired cluster, and reports whether it is idle.

A connection stays with its Pod when the Service is pointed elsewhere, and Serve has no call that ends it.
"""

import functools
import shlex
from importlib import resources
from typing import Any, Final

from ray_operator.resources.pods.shell import PYTHON

SUBMISSION_ID: Final = "ray-operator-close-connections"
"""Ray refuses a second job with the same id, so submitting again after a restart is harmless."""


def closing_id(returns: int) -> str:
    """Returns the ID of the job for a cluster that has been taken back so often."""
    return f"{SUBMISSION_ID}-{returns + 1}" if returns else SUBMISSION_ID


def reopening_id(returns: int) -> str:
    return f"ray-operator-keep-connections-{returns}"


def job_request(due: float | None = None, returns: int = 0) -> dict[str, Any]:
    """Returns the body of `POST /api/jobs/`. The job runs on the head and reserves no resources.

    `due` is when the deletion delay ends. Without it, the job only closes connections.
    """
    return _request(closing_id(returns), "close", returns, *([] if due is None else [due]))


def reopening_request(returns: int) -> dict[str, Any]:
    """Returns the body for the job that undoes the other, on a cluster that has been taken back."""
    return _request(reopening_id(returns), "keep", returns)


def _request(submission_id: str, *arguments: object) -> dict[str, Any]:
    # The script travels in the command: a runtime environment would need an upload and a set-up step.
    command = shlex.join([_script(), *map(str, arguments)])
    return {"submission_id": submission_id, "entrypoint": f"{PYTHON} -c {command}"}


@functools.cache
def _script() -> str:
    return resources.files(__package__).joinpath("close_connections.py").read_text(encoding="utf-8")
