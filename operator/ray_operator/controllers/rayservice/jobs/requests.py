"""Builds the bodies of `POST /api/jobs/` for the scripts in this folder."""

import functools
import shlex
from importlib import resources

from ray_api.meta import Json
from ray_operator.resources.pods.drain import LET_GO_FILE
from ray_operator.resources.pods.shell import PYTHON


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
        "entrypoint": f"{_command('patient_stops.py')} {seconds:.0f}",
    }


@functools.cache
def _command(script: str) -> str:
    text = resources.files(__package__).joinpath(script).read_text(encoding="utf-8")
    return f"{PYTHON} -c {shlex.quote(text)}"
