"""A simulated node: it writes the Pod statuses and EndpointSlices that a real cluster would."""

import contextlib
import ipaddress
import itertools
import random
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import requests

from tests.support.kube import ApiError, condition
from tests.support.objects import is_ready
from tests.support.waiting import eventually


@dataclass(frozen=True)
class PodState:
    """What a Pod is doing. The details describe its first container; the others follow its phase."""

    phase: str
    ready: bool = False
    waiting: str | None = None
    exit_code: int | None = None
    reason: str = ""
    message: str = ""
    restarts: int = 0


READY = PodState("Running", ready=True)
UNREADY = PodState("Running")
PENDING = PodState("Pending")
SUCCEEDED = PodState("Succeeded", exit_code=0, reason="Completed")


def unschedulable(message="0/1 nodes are available: 1 Insufficient cpu."):
    return PodState("Pending", reason="Unschedulable", message=message)


def waiting(reason="ImagePullBackOff", message=""):
    return PodState("Pending", waiting=reason, message=message)


def failed(exit_code=1, reason="Error", message=""):
    return PodState("Failed", exit_code=exit_code, reason=reason, message=message)


def exited(exit_code=1, reason="Error"):
    """The first container has ended while the Pod runs on, as it does with a sidecar."""
    return PodState("Running", exit_code=exit_code, reason=reason)


def crash_looping(exit_code=1, reason="Error", restarts=3):
    return PodState(
        "Running", waiting="CrashLoopBackOff", exit_code=exit_code, reason=reason, restarts=restarts
    )


def default_policy(pod):
    return READY


class Node:
    """Runs the Pods of one namespace, as a context manager.

    `policy(pod)` gives each Pod's state, and `set` overrides it for one Pod. A status is written only
    when that state changes. Each callable in `on_start` gets `(pod, ip)` before the Pod is first seen
    running, and each in `on_stop` gets the same once it has ended or is gone.
    """

    def __init__(self, kube, policy=default_policy):
        self.on_start = []
        self.on_stop = []
        self._kube = kube
        self._policy = policy
        self._overrides = {}
        self._written = {}
        self._numbers = {}
        self._counter = itertools.count(1)
        self._started = {}
        self._slices = {}
        # A random range, so that servers on the Pod addresses of concurrent tests do not collide.
        self._base = ipaddress.ip_address("127.1.0.0") + random.SystemRandom().randrange(250 * 64) * 1024
        self._wake = threading.Event()
        self._stopping = False
        self._error = None
        self._pods = kube.watch("Pod", on_event=lambda *_: self._wake.set())
        self._services = kube.watch("Service", "ray.io/serve", on_event=lambda *_: self._wake.set())
        self._thread = threading.Thread(target=self._run, name="simulated node", daemon=True)
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        self._stack.enter_context(self._pods)
        self._stack.enter_context(self._services)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._wake.set()
        self._thread.join()
        self._stack.close()
        if self._error:
            raise self._error

    @property
    def policy(self):
        return self._policy

    @policy.setter
    def policy(self, policy):
        self._policy = policy
        self.refresh()

    def set(self, pod, state):
        """Fix the state of one Pod, given as an object or a name. None hands it back to the policy."""
        pod = self._kube.get("Pod", pod) if isinstance(pod, str) else pod
        self._overrides[pod["metadata"]["uid"]] = state
        self.refresh()

    def bind(self, pod):
        """Give a Pod a node, so that once deleted it stays until it is deleted again with `grace=0`."""
        binding = {"metadata": {"name": pod}, "target": {"kind": "Node", "name": "simulated"}}
        self._kube.request("POST", self._kube.path("Pod", pod, "binding"), json=binding)

    def strand(self, pod):
        """Leave a Pod Terminating and unready for good, as Kubernetes does with those of a lost node."""
        self.bind(pod)
        self.set(pod, UNREADY)
        eventually(lambda: not is_ready(self._kube.get("Pod", pod)))
        self._kube.delete("Pod", pod, grace=1)

    def refresh(self):
        """Ask the policy again, after something that it reads has changed."""
        self._wake.set()

    def _run(self):
        while self._wake.wait() and not self._stopping:
            self._wake.clear()
            try:
                self._sync()
            except Exception as error:
                self._error = error
                return

    def _sync(self):
        pods, services = self._pods.objects, self._services.objects
        for uid in self._started.keys() - pods.keys():
            self._stop(uid)
        for pod in pods.values():
            with self._tolerating_races():
                self._sync_pod(pod)
        for service in services.values():
            with self._tolerating_races():
                self._sync_slice(service, pods.values())

    @contextlib.contextmanager
    def _tolerating_races(self):
        try:
            yield
        except (ApiError, requests.RequestException) as error:
            status = getattr(error, "status", 503)
            # 404, 409 and a refused UID mean that the object was deleted or replaced under us.
            if status in (400, 422) and "metadata.uid" not in error.message:
                raise
            threading.Timer(0.1, self._wake.set).start()

    def _sync_pod(self, pod):
        uid = pod["metadata"]["uid"]
        if pod["status"].get("phase") in ("Failed", "Succeeded"):
            self._stop(uid)
            return
        state = self._overrides.get(uid) or self._policy(pod)
        if state == self._written.get(uid):
            return
        ip = None if state.phase == "Pending" else str(self._base + self._number(uid))
        if state.phase == "Running" and uid not in self._started:
            self._started[uid] = (pod, ip)
            for hook in self.on_start:
                hook(pod, ip)
        patch = {"metadata": {"uid": uid}, "status": _pod_status(pod, state, ip)}
        self._kube.patch("Pod", pod["metadata"]["name"], patch, subresource="status", manager="kubelet")
        self._written[uid] = state

    def _stop(self, uid):
        if started := self._started.pop(uid, None):
            for hook in self.on_stop:
                hook(*started)

    def _number(self, uid):
        if uid not in self._numbers:
            self._numbers[uid] = next(self._counter)
        return self._numbers[uid]

    def _sync_slice(self, service, pods):
        selector = service["spec"].get("selector")
        endpoints = [
            _endpoint(pod, self._number(pod["metadata"]["uid"]), service)
            for pod in pods
            if selector
            and selector.items() <= pod["metadata"].get("labels", {}).items()
            and pod["status"].get("phase") == "Running"
        ]
        wanted = _endpoint_slice(service, endpoints)
        if self._slices.get(service["metadata"]["uid"]) != wanted:
            self._kube.apply(wanted, manager="kube-controller-manager")
            self._slices[service["metadata"]["uid"]] = wanted


def _pod_status(pod, state, ip):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if state.reason == "Unschedulable":
        scheduled = {"type": "PodScheduled", "status": "False", "lastTransitionTime": now}
        return {
            "phase": "Pending",
            "conditions": [scheduled | {"reason": state.reason, "message": state.message}],
        }
    conditions = []
    truths = {"PodScheduled": True, "Initialized": True, "ContainersReady": state.ready, "Ready": state.ready}
    for type_, holds in truths.items():
        fresh = {"type": type_, "status": str(holds), "lastTransitionTime": now}
        if not holds:
            name = pod["spec"]["containers"][0]["name"]
            fresh |= {"reason": "ContainersNotReady", "message": f"containers with unready status: [{name}]"}
        old = condition(pod, type_)
        conditions.append(old if old.get("status") == fresh["status"] else fresh)
    others = {"Running": READY, "Pending": PENDING}.get(state.phase, SUCCEEDED)
    before = {status["name"]: status for status in pod["status"].get("containerStatuses", ())}
    status = {
        "phase": state.phase,
        "conditions": conditions,
        "startTime": pod["status"].get("startTime", now),
        "containerStatuses": [
            _container_status(container, others if index else state, before.get(container["name"], {}), now)
            for index, container in enumerate(pod["spec"]["containers"])
        ],
    }
    return status | ({"podIP": ip, "podIPs": [{"ip": ip}]} if ip else {})


def _container_status(container, state, before, now):
    restarts = max(state.restarts, before.get("restartCount", 0))
    same_run = restarts == before.get("restartCount")
    started_at = before.get("state", {}).get("running", {}).get("startedAt", now) if same_run else now
    ended = {"exitCode": state.exit_code, "reason": state.reason, "message": state.message}
    ended |= {"startedAt": started_at, "finishedAt": now}
    last = {}
    if state.waiting or state.phase == "Pending":
        current = {"waiting": {"reason": state.waiting or "ContainerCreating", "message": state.message}}
        last = {} if state.exit_code is None else {"terminated": ended}
    elif state.exit_code is not None:
        current = {"terminated": ended}
    else:
        current = {"running": {"startedAt": started_at}}
    return {
        "name": container["name"],
        "image": container.get("image", ""),
        "imageID": "",
        "ready": state.ready,
        "started": "running" in current,
        "restartCount": restarts,
        "state": current,
        "lastState": last,
    }


def _endpoint(pod, number, service):
    meta = pod["metadata"]
    serving = condition(pod, "Ready").get("status") == "True"
    terminating = "deletionTimestamp" in meta
    ready = service["spec"].get("publishNotReadyAddresses", False) or (serving and not terminating)
    return {
        # The API server refuses loopback addresses here. These are reserved for documentation.
        "addresses": [f"192.0.2.{number % 254 + 1}"],
        "conditions": {"ready": ready, "serving": serving, "terminating": terminating},
        "targetRef": {
            "kind": "Pod",
            "namespace": meta["namespace"],
            "name": meta["name"],
            "uid": meta["uid"],
        },
    }


def _endpoint_slice(service, endpoints):
    meta = service["metadata"]
    owner = {
        "apiVersion": "v1",
        "kind": "Service",
        "name": meta["name"],
        "uid": meta["uid"],
        "controller": True,
    }
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {
            "name": f"{meta['name']}-{meta['uid'][:5]}",
            "labels": {
                **meta["labels"],
                "kubernetes.io/service-name": meta["name"],
                "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
            },
            "ownerReferences": [owner],
        },
        "addressType": "IPv4",
        "endpoints": endpoints,
        "ports": [
            {"name": port.get("name", ""), "port": port["port"], "protocol": port["protocol"]}
            for port in service["spec"].get("ports", ())
        ],
    }
