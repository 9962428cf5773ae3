"""The preStop hook. It runs under the user's Python, and is never imported by the operator.

In a worker it drains the Ray node, and returns when the raylet has exited, time is up, or the head is gone.
Serve is helped through its internals. Where they differ, only that part fails.

In a RayService's head it keeps Ray running while the operator replaces the cluster. It returns once the head
Service is gone, as that goes with the cluster, or the operator has let the head go, or time is up.
"""

from __future__ import annotations

import contextlib
import importlib
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HEAD_PATIENCE_SECONDS = 30
# For a head that cannot come back, once its name is unknown or its port is closed.
GONE_SECONDS = 3
# The cluster's DNS server may be evicted too, so its silence means nothing at first.
DNS_PATIENCE_SECONDS = 60


def words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").rstrip("\0").split("\0")
    except OSError:
        return [""]


def processes() -> list[Path]:
    return [each for each in Path("/proc").iterdir() if each.name.isdigit()]


def is_in_this_pod(process: Path) -> bool:
    """With hostPID, the processes of other Pods are visible too."""
    return "RAY_CLOUD_INSTANCE_ID=" + os.environ["RAY_CLOUD_INSTANCE_ID"] in words(process / "environ")


def find_raylet() -> tuple[Path, dict[str, str]] | None:
    for process in processes():
        program, *options = words(process / "cmdline")
        if program.endswith("/raylet") and is_in_this_pod(process):
            return process, {key: value for key, _, value in (each.partition("=") for each in options)}
    return None


def runs(title: str) -> bool:
    return any(words(each / "cmdline")[0].startswith(title) for each in processes())


def signal_start(number: int, *, spare: str = "") -> None:
    """Send a signal to this Pod's `ray start`, unless its process ID is `spare`."""
    for process in processes():
        command = [Path(each).name for each in words(process / "cmdline")[1:3]]
        if command == ["ray", "start"] and process.name != spare and is_in_this_pod(process):
            with contextlib.suppress(OSError):
                os.kill(int(process.name), number)


def log_like_parent(process: Path) -> None:
    """Kubernetes drops a hook's output. That of `ray start` is the container's log."""
    with contextlib.suppress(OSError):
        parent = (process / "stat").read_text().split()[3]
        os.dup2(os.open(f"/proc/{parent}/fd/2", os.O_WRONLY | os.O_APPEND), 2)


def answers(address: str) -> bool | None:
    """Return None if there is only silence, as from a DNS server that is being evicted too."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        return None if isinstance(error, socket.timeout) or error.errno == socket.EAI_AGAIN else False
    return True


def hold_replicas(controller: Any, node: str, deadline: float, announce: bool) -> int:
    """Inside Serve's controller: give the node's replicas until the deadline. Returns how many are left."""
    if announce:
        nodes = controller.cluster_node_info_cache
        draining = vars(nodes).setdefault("_ray_operator_draining", {})
        draining[node] = int(deadline * 1000)
        for dead in draining.keys() - nodes.get_alive_node_ids():
            del draining[dead]
        nodes.get_draining_nodes = draining.copy
    deployments = controller.deployment_state_manager._deployment_states.values()
    replicas = [each for state in deployments for each in state._replicas.get() if each.actor_node_id == node]
    for replica in replicas:
        # Serve kills a replica graceful_shutdown_timeout_s after it asks it to stop, whatever is in flight.
        if hasattr(replica, "_shutdown_deadline"):
            replica._shutdown_deadline = max(replica._shutdown_deadline, deadline)
    return len(replicas)


def end_keep_alive(proxy: Any) -> None:
    """Inside the node's proxy: make each response the last on its connection, so that clients move on."""
    for each in importlib.import_module("gc").get_objects():
        if type(each) is sys.modules["uvicorn"].Server:
            each.config.encoded_headers.append((b"connection", b"close"))


def help_serve(address: str, node: str, deadline: float, serve_follows_drains_from: list[int]) -> None:
    while not (runs("ray::ServeReplica") or runs("ray::ProxyActor")):
        time.sleep(1)
    ray = importlib.import_module("ray")
    announce = [int(part) for part in ray.__version__.split(".")[:2]] < serve_follows_drains_from
    ray.init(address=address, log_to_driver=False)
    controller = ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve")
    with contextlib.suppress(KeyError, ray.exceptions.RayError):
        ray.get(
            ray.get(controller.get_proxies.remote())[node].__ray_call__.remote(end_keep_alive), timeout=10
        )
    while True:
        try:
            if not ray.get(controller.__ray_call__.remote(hold_replicas, node, deadline, announce)):
                break
        except ray.exceptions.RayActorError:
            pass  # The controller restarts, and has forgotten what it was told.
        time.sleep(0.5)
    ray.shutdown()


def drain_node(seconds: int, *serve_follows_drains_from: int, head_stays_gone: bool = False) -> None:
    deadline = time.time() + seconds
    raylet = find_raylet()
    if raylet is None:
        signal_start(signal.SIGINT)  # As process 1, it ignores SIGTERM until it has a raylet.
        return
    if answers(raylet[1]["--gcs-address"]) is False:
        return
    process, address, node = raylet[0], raylet[1]["--gcs-address"], raylet[1]["--node_id"]
    log_like_parent(process)
    print(f"Draining this node for up to {seconds} s.", file=sys.stderr, flush=True)
    drain = subprocess.Popen(
        [
            *("ray", "drain-node", f"--address={address}", f"--node-id={node}"),
            *("--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=Its Pod is terminating."),
            f"--deadline-remaining-seconds={seconds}",
        ]
    )
    arguments = (address, node, deadline, list(serve_follows_drains_from))
    serve = multiprocessing.get_context("fork").Process(target=help_serve, args=arguments)
    head_seen, patience = time.time(), HEAD_PATIENCE_SECONDS
    while words(process / "cmdline")[0] and not drain.poll():
        # Not earlier: older Ray loses a new replica that is queued on this node when the drain begins.
        if drain.returncode == 0 and serve.pid is None:
            serve.start()
        if time.time() > head_seen + 1:
            answer = answers(address)
            head_seen = time.time() if answer else head_seen
            patience = GONE_SECONDS if head_stays_gone and answer is False else HEAD_PATIENCE_SECONDS
        if time.time() > min(deadline, head_seen + patience):
            break
        time.sleep(0.2)
    failure = drain.poll()
    drain.kill()
    if serve.pid:
        serve.kill()
    sys.exit(failure)


def linger(seconds: int, head_service: str, let_go: str) -> None:
    deadline, resolved, denials = time.time() + seconds, time.time(), 0
    if not runs("ray::ServeController"):
        return
    while denials < 2 and time.time() < min(deadline, resolved + DNS_PATIENCE_SECONDS):
        # DNS caches an answer, so even the first question waits until a deleted cluster has lost its Service.
        time.sleep(1.5)
        if Path(let_go).exists():
            return
        try:
            socket.getaddrinfo(head_service.rstrip(".") + ".", None)
            resolved, denials = time.time(), 0
        except socket.gaierror as error:
            denials += error.errno != socket.EAI_AGAIN


def main(role: str, seconds: str, *rest: str) -> None:
    try:
        if role == "head":
            linger(int(seconds), *rest)
        else:
            drain_node(int(seconds), *map(int, rest[:2]), head_stays_gone="--head-stays-gone" in rest)
    finally:
        # The kubelet signals only process 1. A shell there would ignore that until the grace period ends.
        signal_start(signal.SIGTERM, spare="1")


if __name__ == "__main__":
    main(*sys.argv[1:])
