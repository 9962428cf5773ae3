"""Each turn creates one cluster and times it. They call Services, so they run in the cluster's network."""

import http.client
import json
import time
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from hack.bench.clusters import Figures
from hack.bench.real_ray import manifests
from hack.kubectl import Kubectl, Object
from hack.process import wait_until

_TIMEOUT = 180
_HEAD = "ray.io/node-type=head"
_KINDS = "rayservice,rayjob,raycluster,job,service"


class Turn:
    """One use of a namespace. Everything that it creates is named `name`, or begins with that."""

    def __init__(self, kubectl: Kubectl, namespace: str, name: str) -> None:
        self._kubectl, self._namespace = kubectl, namespace
        self.name = name
        self._began = 0.0

    def kubectl(self, *arguments: str, objects: list[Object] | None = None) -> str:
        return self._kubectl(f"--namespace={self._namespace}", *arguments, objects=objects)

    def create(self, *objects: Object) -> None:
        """The first call starts the clock."""
        self._began = self._began or time.monotonic()
        self.kubectl("create", "--validate=false", objects=list(objects))

    def wait(self, condition: str, *resources: str) -> None:
        self.kubectl("wait", f"--for={condition}", f"--timeout={_TIMEOUT}s", *resources)

    def seconds(self) -> float:
        return time.monotonic() - self._began

    def clean_up(self) -> None:
        """Return once no Pod takes the next turn's processor time, and the Services' addresses are free."""

        def is_empty() -> bool:
            self.kubectl("delete", f"{_KINDS},pod", "--all", "--wait=false")
            return not self.kubectl("get", f"{_KINDS},pod", "--output=name")

        wait_until(is_empty, f"the objects of {self.name} to be deleted", interval=0.3)


Play = Callable[[Turn], Figures]


def bare_cluster_and_job(turn: Turn) -> Figures:
    _start_bare_cluster(turn)
    ready = turn.seconds()
    job = {"entrypoint": manifests.ENTRYPOINT, "submission_id": turn.name}
    _until_accepted("POST", f"{manifests.DASHBOARD}/api/jobs/", job)

    def status() -> str:
        return str(
            json.loads(_call("GET", f"{manifests.DASHBOARD}/api/jobs/{turn.name}") or "{}").get("status")
        )

    wait_until(lambda: status() == "SUCCEEDED", "the job to succeed", timeout=_TIMEOUT)
    return {"cluster": ready, "http_job": turn.seconds()}


def bare_service(turn: Turn) -> Figures:
    def deploy() -> None:
        _until_accepted("PUT", f"{manifests.DASHBOARD}/api/serve/applications/", manifests.SERVE_CONFIG)

    turn.create(*manifests.bare_cluster(turn.name))
    return _steps_to_an_answer(turn, f"pod={turn.name}-head", manifests.ANSWER, deploy)


def bare_job(turn: Turn) -> Figures:
    _start_bare_cluster(turn)
    turn.create(manifests.bare_submitter(turn.name))
    turn.wait("condition=Complete", f"job/{turn.name}")
    return {"job": turn.seconds()}


def cluster(turn: Turn) -> Figures:
    turn.create(manifests.ray_cluster(turn.name))
    turn.wait("jsonpath={.status.state}=ready", f"raycluster/{turn.name}")
    return {"cluster": turn.seconds()}


def service(turn: Turn) -> Figures:
    turn.create(manifests.ray_service(turn.name))
    return _steps_to_an_answer(turn, _HEAD, manifests.ANSWER)


def service_and_upgrade(turn: Turn) -> Figures:
    figures, resource = service(turn), f"rayservice/{turn.name}"
    active, pending = (
        f"jsonpath={{.status.{role}ServiceStatus.rayClusterName}}" for role in ("active", "pending")
    )
    turn.wait(active, resource)
    old = turn.kubectl("get", resource, f"--output={active}")
    path = "/spec/rayClusterConfig/workerGroupSpecs/0/template/spec/containers/0/env/-"
    edit = [{"op": "add", "path": path, "value": {"name": "REVISION", "value": "2"}}]
    turn.kubectl("patch", resource, "--type=json", f"--patch={json.dumps(edit)}")
    turn.wait(pending, resource)
    new = turn.kubectl("get", resource, f"--output={pending}")
    steps = _steps_to_an_answer(turn, f"{_HEAD},ray.io/cluster={new}", f"{manifests.ANSWER}2")
    due = steps["service"] + manifests.DELETION_DELAY_SECONDS
    turn.wait("delete", f"raycluster/{old}")
    return {**figures, "switch": steps["service"] - steps["proxy"], "old_cluster": turn.seconds() - due}


def job(turn: Turn) -> Figures:
    return {"job": _run_job(turn, "K8sJobMode")}


def http_job(turn: Turn) -> Figures:
    return {"http_job": _run_job(turn, "HTTPMode")}


def _run_job(turn: Turn, mode: str) -> float:
    turn.create(manifests.ray_job(turn.name, mode))
    turn.wait("condition=Complete", f"rayjob/{turn.name}")
    return turn.seconds()


def _start_bare_cluster(turn: Turn) -> None:
    turn.create(*manifests.bare_cluster(turn.name))
    turn.wait("condition=Ready", f"pod/{turn.name}-head", f"pod/{turn.name}-worker")


def _steps_to_an_answer(
    turn: Turn, head: str, answer: str, deploy: Callable[[], None] | None = None
) -> Figures:
    """Return when the head's dashboard, then its own proxy, and then the Service first answer."""
    ask = ("get", "pod", f"--selector={head}", "--output=jsonpath={.items[*].status.podIP}")
    address = wait_until(lambda: turn.kubectl(*ask), "the head's address", timeout=_TIMEOUT, interval=0.5)

    def answered(url: str, is_right: Callable[[str], bool] = answer.__eq__) -> float:
        wait_until(lambda: is_right(_call("GET", url) or ""), f"an answer from {url}", timeout=_TIMEOUT)
        return turn.seconds()

    dashboard = answered(f"http://{address}:8265/api/version", bool)
    if deploy:
        deploy()
    proxy = answered(f"http://{address}:8000/")
    return {"dashboard": dashboard, "proxy": proxy, "service": answered(f"{manifests.SERVE}/")}


def _until_accepted(method: str, url: str, body: object) -> None:
    wait_until(lambda: _call(method, url, json.dumps(body)) is not None, f"{method} {url}", timeout=_TIMEOUT)


def _call(method: str, url: str, body: str | None = None) -> str | None:
    """Return the body of a 200 reply, or else None. The connection is closed afterwards."""
    parts = urlsplit(url)
    # Nothing refuses a connection to a Service that does not exist yet, so connecting must time out quickly.
    with closing(http.client.HTTPConnection(parts.netloc, timeout=0.1)) as connection:
        try:
            connection.connect()
            connection.sock.settimeout(_TIMEOUT)
            connection.request(method, parts.path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.read().decode() if reply.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None
