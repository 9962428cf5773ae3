"""Which workers get the hook that drains them, and when that hook returns. tests/e2e runs it on Ray."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from ray_api.validation import cluster_warnings
from ray_operator.resources.pods import drain_hook
from ray_operator.state.stored import LINGERS
from tests.support.manifests import group, head, template
from tests.support.objects import env_of
from tests.support.waiting import consistently, eventually
from tests.unit.raycluster.building import built_head, built_worker, cluster_of

RAYS_TIMEOUT = "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"
IN_A_SERVICE = {"ray.io/originated-from-crd": "RayService"}
RAY_STOP = {"preStop": {"exec": {"command": ["/bin/sh", "-c", "ray stop"]}}}


def pods(grace, **container):
    return template(pod={"terminationGracePeriodSeconds": grace}, **container)


def worker(grace, **container):
    return built_worker(groups=[group(template=pods(grace, **container))])


def lifecycle(pod):
    return pod["spec"]["containers"][0].get("lifecycle")


def test_only_a_worker_with_more_than_the_default_grace_period_drains():
    assert [bool(lifecycle(worker(grace))) for grace in (None, 0, 30, 31)] == [False, False, False, True]
    assert lifecycle(built_head(head=head(template=pods(300)))) is None


def test_the_users_own_hooks_and_timeout_stay():
    post_start = {"postStart": {"exec": {"command": ["true"]}}}
    assert lifecycle(worker(300, lifecycle=post_start)).keys() == {"postStart", "preStop"}
    own = worker(300, lifecycle=RAY_STOP)
    assert (lifecycle(own), env_of(own)[RAYS_TIMEOUT]) == (RAY_STOP, "295")
    assert (
        env_of(worker(300, lifecycle=RAY_STOP, env=[{"name": RAYS_TIMEOUT, "value": "7"}]))[RAYS_TIMEOUT]
        == "7"
    )


@pytest.mark.parametrize(("grace", "warnings"), [(30, 0), (300, 1)])
def test_a_hook_that_defeats_a_long_grace_period_gets_a_warning(grace, warnings):
    spec = cluster_of(groups=[group(template=pods(grace, lifecycle=RAY_STOP))]).spec
    assert sum("without a drain" in each.message for each in cluster_warnings(spec)) == warnings


def of_service(build, pods=None, **fields):
    pods = pods or template()
    return build(labels=IN_A_SERVICE, head=head(template=pods), groups=[group(template=pods)], **fields)


@pytest.mark.parametrize("build", [built_head, built_worker])
def test_a_services_pods_drain_unless_their_template_says_otherwise(build):
    pod = of_service(build)["spec"]
    ray = pod["containers"][0]
    assert (pod["terminationGracePeriodSeconds"], list(ray["lifecycle"])) == (600, ["preStop"])
    assert ray["livenessProbe"]["terminationGracePeriodSeconds"] == 30
    assert lifecycle(of_service(build, pods(30))) is None
    own = of_service(build, template(lifecycle=RAY_STOP))
    assert (lifecycle(own), own["spec"].get("terminationGracePeriodSeconds")) == (RAY_STOP, None)


def test_only_a_head_without_fault_tolerance_lingers():
    tolerant = of_service(built_head, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    assert (lifecycle(tolerant), LINGERS in tolerant["metadata"]["annotations"]) == (None, False)
    assert LINGERS in of_service(built_head)["metadata"]["annotations"]


@pytest.mark.parametrize("end", ["let go", "no Service", "time is up"])
def test_the_heads_hook_returns(end, tmp_path, monkeypatch):
    answers = iter([[], socket.gaierror(socket.EAI_AGAIN, ""), socket.gaierror(socket.EAI_AGAIN, ""), []])
    clock, flag = [0.0], tmp_path / "go"

    def resolve(*_):
        answer = next(answers, socket.gaierror(socket.EAI_NONAME, "") if end == "no Service" else [])
        if end == "let go" and clock[0] > 8:
            flag.touch()
        if isinstance(answer, Exception):
            raise answer

    def sleep(seconds):
        clock[0] += seconds

    monkeypatch.setattr(drain_hook, "runs", lambda title: True)
    monkeypatch.setattr(drain_hook, "time", SimpleNamespace(time=lambda: clock[0], sleep=sleep))
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    drain_hook.linger(90, "head", str(flag))
    assert clock[0] == {"let go": 10.5, "no Service": 9, "time is up": 90}[end]


class Container:
    """A process that looks like a raylet, a port for the head, and a `ray` that notes its call."""

    def __init__(self, folder, stack):
        self.stack, self.call = stack, folder / "call"
        self.head = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self.head.getsockname()[1]}"
        (folder / "ray").write_text(f'#!/bin/sh\necho "$@" >{self.call}\nexit "$RAY_EXITS"\n')
        (folder / "ray").chmod(0o755)
        path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "RAY_CLOUD_INSTANCE_ID": uuid.uuid4().hex, "RAY_EXITS": "0"}

    def start(self, command, env, **options):
        process = self.stack.enter_context(subprocess.Popen(command, env=self.env | env, **options))
        self.stack.callback(process.kill)
        return process

    def raylet(self, **env):
        """A shell that waits for its input."""
        arguments = ["/ray/raylet", "-c", "read _", "--node_id=abc", f"--gcs-address={self.address}"]
        return self.start(arguments, env, executable="/bin/sh", stdin=subprocess.PIPE)

    def hook(self, *, seconds="3600", **env):
        command = lifecycle(worker(3605))["preStop"]["exec"]["command"]
        return self.start([seconds if word == "3600" else word for word in command], env)


@pytest.fixture
def container(tmp_path):
    if not Path("/proc/self").exists():
        pytest.skip("the hook reads /proc")
    with contextlib.ExitStack() as stack:
        yield Container(tmp_path, stack)


def test_the_hook_drains_its_own_node_and_returns_when_the_raylet_exits(container):
    raylet, hook = container.raylet(), container.hook()
    call = eventually(lambda: container.call.exists() and container.call.read_text().split())
    assert {"drain-node", "--node-id=abc", f"--address={container.address}"} <= set(call)
    consistently(lambda: hook.poll() is None, duration=0.5)
    raylet.kill()
    assert hook.wait(60) == 0


def test_the_hook_returns_when_its_time_is_up_or_ray_refuses_to_drain(container):
    container.raylet()
    assert container.hook(seconds="0").wait(60) == 0
    assert container.hook(RAY_EXITS="3").wait(60) == 3


def test_the_hook_does_nothing_without_a_raylet_of_its_own_or_without_a_head(container):
    container.raylet(RAY_CLOUD_INSTANCE_ID="another-pod")
    assert container.hook().wait(60) == 0
    container.raylet()
    container.head.close()
    assert container.hook().wait(60) == 0
    assert not container.call.exists()


def test_the_hook_ends_a_ray_start_that_a_shell_would_keep_from_the_kubelets_signal(container, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "ray").write_text("read _\n")
    start = container.start(["/bin/sh", tmp_path / "bin" / "ray", "start"], {}, stdin=subprocess.PIPE)
    container.raylet()
    assert container.hook(seconds="0").wait(60) == 0
    assert start.wait(60) == -signal.SIGTERM
