"""From nothing to a RayService's reply and a RayJob's result: `python -m hack.demo up`, and later `down`."""

import argparse
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from hack import clusters, deploy, image
from hack.controlplane import LOOPBACK
from hack.kubectl import Kubectl, Object, condition
from hack.manifests import DEFAULT_NAMESPACE, JAEGER, Installation
from hack.paths import REPO, cache_dir
from hack.process import Detached, ToolError, free_port, is_free, run_main, say, wait_until
from hack.progress import Steps
from hack.tools import program

_SERVICE_SAMPLE, _SERVICE = "config/samples/rayservice.yaml", "hello"
_JOB_SAMPLE, _JOB = "config/samples/rayjob.yaml", "squares"
_JOB_RESULT = "The sum is"
_URL = f"http://{_SERVICE}-serve-svc:8000/"
_JAEGER_PORT = 16686


def up() -> None:
    log = cache_dir() / "demo.log"
    steps = Steps(6, log)
    say(f"The first run downloads and builds for several minutes. That output goes to {log}")
    with steps.step("Starting a cluster", logged=True):
        cluster = clusters.choose("demo")
        cluster.up(clusters.wanted_nodes())
    with steps.step("Building the operator's image", logged=True):
        built = image.build_into(cluster)
    kubectl = Kubectl(cluster.kubeconfig)
    with steps.step("Deploying the operator and Jaeger"):
        deploy.apply(kubectl, Installation(image=built, jaeger=True))
    with steps.step(f"Applying {_SERVICE_SAMPLE}"):
        kubectl("apply", f"--filename={REPO / _SERVICE_SAMPLE}")
        _follow(kubectl, "RayService", _SERVICE, _service_state)
    with steps.step("Calling the application"):
        answer = _call(kubectl)
        port = _forward_jaeger(cluster.kubeconfig)
    with steps.step(f"Running {_JOB_SAMPLE}"):
        result = _run_job(kubectl)
    programs = shlex.quote(str(program("kubectl").parent))
    print(f"""
GET {_URL}
{answer.strip()}

kubectl logs job/{_JOB}
{result}

Traces:   http://{LOOPBACK}:{port}/search?service=ray-operator
Explore:  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))} PATH={programs}:"$PATH"
          kubectl get rayservice,rayjob,raycluster,pod
Remove:   make demo-down""")


def down() -> None:
    _forwarder().remove()
    clusters.remove("demo")
    say(f"The demo is removed. Programs and images stay in {cache_dir()}")


def _run_job(kubectl: Kubectl) -> str:
    """Run the sample RayJob, and return the line of its log that has its result."""
    # A finished RayJob never runs again, so one from an earlier demo is replaced.
    kubectl("delete", "rayjob", _JOB, "--ignore-not-found", "--cascade=foreground")
    kubectl("apply", f"--filename={REPO / _JOB_SAMPLE}")
    _follow(kubectl, "RayJob", _JOB, _job_state)
    log = kubectl("logs", f"job/{_JOB}")
    return next((line for line in log.splitlines() if line.startswith(_JOB_RESULT)), log.strip())


def _follow(kubectl: Kubectl, kind: str, name: str, describe: Callable[[Object], tuple[str, bool]]) -> None:
    """Print each change of a resource and its Pods. `describe` returns its state, and whether it is done."""
    started = time.monotonic()
    shown: dict[str, str] = {}

    def is_done() -> bool:
        [resource] = kubectl.get(kind, name)
        own_state, done = describe(resource)
        pods = [pod for pod in kubectl.get("pod") if pod["metadata"]["name"].startswith(name)]
        states = {f"Pod {pod['metadata']['name']}": _pod_state(pod) for pod in pods}
        if own_state:
            states[f"{kind} {name}"] = own_state
        for subject, state in states.items():
            if shown.get(subject) != state:
                say(f"  {time.monotonic() - started:3.0f} s  {subject}: {state}")
        shown.update(states)
        return done

    # With a registry, this includes the download of Ray's image.
    wait_until(is_done, f"the {kind}; its last state is above", timeout=1200, interval=1)


def _service_state(service: Object) -> tuple[str, bool]:
    ready = condition(service, "Ready")
    return ready.get("message") or ready.get("reason", ""), ready.get("status") == "True"


def _job_state(job: Object) -> tuple[str, bool]:
    status = job.get("status", {})
    state = status.get("jobDeploymentStatus", "")
    if state in ("Failed", "ValidationFailed"):
        raise ToolError(f"RayJob {_JOB} has failed with {status['reason']}: {status.get('message', '')}")
    detail = status.get("jobStatus") or status.get("message")
    return ": ".join(filter(None, (state, detail))), state == "Complete"


def _pod_state(pod: Object) -> str:
    return "Ready" if condition(pod, "Ready").get("status") == "True" else str(pod["status"]["phase"])


def _call(kubectl: Kubectl) -> str:
    """Ask from inside the cluster, since a port-forward would go around the Service."""
    deadline = time.monotonic() + 60
    while True:
        try:
            return kubectl("exec", f"service/{_SERVICE}-head-svc", "--", "wget", "-nv", "-T10", "-O-", _URL)
        except ToolError:
            # kube-proxy learns of a new endpoint a moment after we do.
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def _forwarder() -> Detached:
    return Detached(cache_dir() / "clusters" / "demo-jaeger")


def _forward_jaeger(kubeconfig: Path) -> int:
    forwarder = _forwarder()
    forwarder.kill()
    port = _JAEGER_PORT if is_free(_JAEGER_PORT) else free_port()
    # kubectl gives up when a browser cuts a connection, so it is restarted for as long as Jaeger exists.
    script = f"""
        while "$@" get service/{JAEGER}; do "$@" port-forward service/{JAEGER} {port}:query; sleep 1; done
    """
    kubectl = (program("kubectl"), f"--kubeconfig={kubeconfig}", f"--namespace={DEFAULT_NAMESPACE}")
    forwarder.start(["sh", "-c", script, "sh", *kubectl])
    forwarder.wait_until(lambda: "Forwarding from" in forwarder.log.read_text(), "the port-forward to Jaeger")
    return port


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.demo", description=__doc__)
    parser.add_argument("action", choices=("up", "down"))
    {"up": up, "down": down}[parser.parse_args().action]()


if __name__ == "__main__":
    run_main(main)
