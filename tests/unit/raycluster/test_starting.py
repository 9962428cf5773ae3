"""What a starting Pod waits for: its probes, and in a worker the head. The wait runs in Bash."""

import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.support.manifests import group, head, template
from tests.unit.raycluster.building import built_head, built_worker

HOST = "demo-head-svc.ns.svc.cluster.local."


@pytest.mark.parametrize("version", ["2.46.0", "2.60.0"])
@pytest.mark.parametrize("build", [built_head, built_worker])
def test_the_startup_probe_allows_as_long_as_the_liveness_probe_alone(build, version):
    container = build(rayVersion=version)["spec"]["containers"][0]
    startup, liveness = container["startupProbe"], container["livenessProbe"]
    alone = liveness["initialDelaySeconds"] + liveness["periodSeconds"] * liveness["failureThreshold"]
    assert startup["periodSeconds"] * (startup["failureThreshold"] - 1) >= alone
    for key in ("exec", "httpGet", "timeoutSeconds"):
        assert startup.get(key) == liveness.get(key)


@pytest.mark.parametrize("name", ["startupProbe", "livenessProbe", "readinessProbe"])
def test_no_startup_probe_is_added_to_a_container_with_a_probe_of_its_own(name):
    given = {name: {"tcpSocket": {"port": 1}}}
    container = built_worker(groups=[group(template=template(**given))])["spec"]["containers"][0]
    assert container.get("startupProbe") == given.get("startupProbe")


def greet(server, greeting):
    with suppress(OSError):  # The server is shut down.
        while True:
            with server.accept()[0] as peer, suppress(ConnectionError):
                peer.sendall(greeting)


@pytest.fixture
def wait(tmp_path):
    """`wait(...)` runs the script, and returns in which order it connected, ran `ray` and slept."""

    def run(*, port_is_open, failed_checks=0, greeting=None):
        with socket.socket() as gcs:
            gcs.bind(("127.0.0.1", 0))
            if port_is_open:
                gcs.listen()
            if greeting is not None:
                threading.Thread(target=greet, args=(gcs, greeting), daemon=True).start()
            # The head's name stands for this machine, and each sleep for 8 s.
            stubs = f"""
                timeout() {{ echo connect >>calls; command timeout "${{@/#{HOST}/127.0.0.1}}"; }}
                ray() {{ echo ray >>calls; [ "$(grep -c ray calls)" -gt {failed_checks} ]; }}
                sleep() {{ echo sleep >>calls; SECONDS=$((SECONDS + 8)); }}
            """
            worker = built_worker(head=head(rayStartParams={"port": str(gcs.getsockname()[1])}))
            [script] = worker["spec"]["initContainers"][-1]["args"]
            if greeting is not None:  # A busy machine must not make the greeting late.
                script = script.replace("-t 0.3", "-t 20").replace("timeout 2 ", "timeout 20 ")
            assert HOST in script
            subprocess.run(["/bin/bash", "-c", stubs + script], cwd=tmp_path, check=True, timeout=30)
            if port_is_open:
                gcs.shutdown(socket.SHUT_RDWR)
        return (tmp_path / "calls").read_text().split()

    return run


def test_a_worker_starts_without_running_ray_once_gcs_has_spoken(wait):
    http2_settings = bytes.fromhex("000000040000000000")
    assert wait(port_is_open=True, greeting=http2_settings) == ["connect", "connect"]


@pytest.mark.parametrize("greeting", [None, b"", b"HTTP/1.1 503 Service Unavailable\r\n\r\n\0"])
def test_a_port_that_is_silent_hangs_up_or_says_something_else_is_not_enough(wait, greeting):
    calls = wait(port_is_open=True, failed_checks=1, greeting=greeting)
    assert calls == ["connect", "connect", "ray", "sleep", "connect", "ray"]


def test_ray_is_not_run_while_the_port_is_closed_but_decides_alone_after_20_seconds(wait):
    assert wait(port_is_open=False) == [*["connect", "sleep"] * 3, "connect", "connect", "ray"]
