"""Makes a Pod use a long grace period: a worker finishes its work, and a RayService's head goes on serving.

It all happens inside the Pod. So it covers evictions, never outlasts the grace period, and goes by the Ray
that really runs there, whatever `rayVersion` says.
"""

import functools
from importlib import resources
from typing import Final

from ray_api.meta import Json
from ray_api.queries import drains, ray_container
from ray_api.raycluster import HeadGroupSpec
from ray_api.versions import SERVE_FOLLOWS_DRAINS
from ray_operator.resources.pods.containers import add_missing, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.shell import PYTHON
from ray_operator.resources.ports import Group

SERVICE_GRACE_SECONDS: Final = 600
"""The default for a RayService's Pods. It is as long as Cluster Autoscaler waits for a Pod."""
LET_GO_FILE: Final = "/tmp/ray-operator-let-go"
"""A terminating head stops once this file exists in it."""

_TO_STOP_SECONDS: Final = 5  # What is left of the grace period for Ray's processes to stop in.
_GRACE, _KUBERNETES_GRACE_SECONDS = "terminationGracePeriodSeconds", 30
_RAYS_OWN_DRAIN = "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"


def head_lingers(pod_context: PodContext) -> bool:
    """Return whether the head goes on serving while it terminates. With fault tolerance it is not missed."""
    head = pod_context.spec.head_group_spec
    needed = pod_context.belongs_to_service and not pod_context.fault_tolerant
    return needed and not _has_own_hook(head) and drains(_grace(pod_context, head))


def configure(pod_context: PodContext, group: Group, pod: Json, ray: Json) -> None:
    grace, head = _grace(pod_context, group), isinstance(group, HeadGroupSpec)
    if not drains(grace) or (head and not head_lingers(pod_context)):
        return
    pod[_GRACE], seconds = grace, str(grace - _TO_STOP_SECONDS)
    if _has_own_hook(group):
        # The user's hook stays. Ray's own drain, in the versions that have one, follows it.
        add_missing(ray, "env", [variable(_RAYS_OWN_DRAIN, seconds)])
        return
    if head:
        arguments = ["head", seconds, pod_context.head_host, LET_GO_FILE]
    else:
        arguments = ["worker", seconds, *SERVE_FOLLOWS_DRAINS.split(".")[:2]]
        arguments += ["--head-stays-gone"] if head_lingers(pod_context) else []
    command = [*pod_context.shell, f'exec {PYTHON} -c "$@"', "drain", _script(), *arguments]
    ray["lifecycle"] = {**(ray.get("lifecycle") or {}), "preStop": {"exec": {"command": command}}}
    if pod_context.belongs_to_service:
        # After the hook nothing is left to drain, and Ray would only wait for a head that is gone.
        add_missing(ray, "env", [variable(_RAYS_OWN_DRAIN, "0")])
        # A failed probe runs the hook too, and that restart must not take the whole grace period.
        for probe in filter(ray.get, ("startupProbe", "livenessProbe")):
            ray[probe] = {_GRACE: _KUBERNETES_GRACE_SECONDS, **ray[probe]}


def _grace(pod_context: PodContext, group: Group) -> int:
    """Return the template's grace period, or else the default. A hook of the user's gets no longer one."""
    long = pod_context.belongs_to_service and not _has_own_hook(group)
    given: int | None = group.template["spec"].get(_GRACE)
    return (SERVICE_GRACE_SECONDS if long else _KUBERNETES_GRACE_SECONDS) if given is None else given


def _has_own_hook(group: Group) -> bool:
    return bool((ray_container(group.template).get("lifecycle") or {}).get("preStop"))


@functools.cache
def _script() -> str:
    return resources.files(__package__).joinpath("drain_hook.py").read_text(encoding="utf-8")
