"""The Ray job that ends a terminating head's preStop hook, once the requests in flight are answered."""

import shlex
from importlib import resources

from ray_api.meta import Json
from ray_operator.resources.pods.drain import LET_GO_FILE
from ray_operator.resources.pods.shell import PYTHON


def let_go_request() -> Json:
    """Returns the body of `POST /api/jobs/`. Ray refuses a second job with its id, so it can be repeated."""
    script = resources.files(__package__).joinpath("finish_requests.py").read_text(encoding="utf-8")
    return {
        "submission_id": "ray-operator-let-head-go",
        "entrypoint": f"{PYTHON} -c {shlex.quote(script)}; touch {LET_GO_FILE}",
        "entrypoint_resources": {"node:__internal_head__": 0.001},
    }
