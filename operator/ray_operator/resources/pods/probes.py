"""Startup, liveness and readiness probes for a Ray container."""

from typing import NamedTuple

from ray_api.meta import Json
from ray_api.queries import ray_container, version_in_tag
from ray_api.raycluster import HeadGroupSpec, RayCluster
from ray_api.versions import AGENT_HEALTHZ, at_least
from ray_operator.resources import ports
from ray_operator.resources.pods.context import PodContext
from ray_operator.state import stored

SERVE_HEALTH_PATH = "/-/healthz"
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
_STARTUP_SECONDS = 660  # No less than the liveness probe alone allows, which is 30 s and 120 periods.


class Proxy(NamedTuple):
    """Where Serve's HTTP proxy listens on each node."""

    port: int
    tls: bool


def serve_proxy(cluster: RayCluster) -> Proxy:
    record = stored.read(cluster.metadata.annotations, stored.CLUSTER_RECORD, stored.ClusterRecord)
    declared = ports.declared(cluster.spec.head_group_spec).get("serve", ports.SERVE)
    return Proxy(record.proxy_port or declared, record.proxy_tls) if record else Proxy(declared, tls=False)


def configure(pod_context: PodContext, group: ports.Group, container: Json) -> None:
    head = isinstance(group, HeadGroupSpec)
    timing = {"periodSeconds": 5, "timeoutSeconds": 5 if head else 2, "successThreshold": 1}
    health = _node_health(pod_context, group)
    # The kubelet probes readiness as soon as the startup probe passes. A startup probe also holds back the
    # other two, and restarts a container that never passes it, so it would change what a user's probe does.
    if all(container.get(probe) is None for probe in _PROBES):
        every_second = {"periodSeconds": 1, "failureThreshold": _STARTUP_SECONDS}
        container["startupProbe"] = {**health, **timing, **every_second}
    if container.get("livenessProbe") is None:
        container["livenessProbe"] = {**health, **timing, "initialDelaySeconds": 30, "failureThreshold": 120}
    if container.get("readinessProbe") is None:
        pace = {"failureThreshold": 10}
        if pod_context.belongs_to_service and not head:
            # Only the readiness probe keeps a worker without a proxy out of the serve Service.
            proxy = serve_proxy(pod_context.cluster)
            health = _http_get(proxy.port, SERVE_HEALTH_PATH, tls=proxy.tls)
            pace = {"periodSeconds": 1, "failureThreshold": 3}  # An upgrade's switch waits for it.
        container["readinessProbe"] = {**health, **timing, **pace}


def _node_health(pod_context: PodContext, group: ports.Group) -> Json:
    declared = pod_context.spec.ray_version
    tagged = version_in_tag(ray_container(group.template).get("image") or "")
    if at_least(declared, AGENT_HEALTHZ) and at_least(tagged or declared, AGENT_HEALTHZ):
        return _http_get(ports.agent(group), "/api/healthz")
    checks = [_shell_get(ports.agent(group), "/api/local_raylet_healthz")]
    if isinstance(group, HeadGroupSpec):
        checks.append(_shell_get(ports.dashboard(group), "/api/gcs_healthz"))
    return {"exec": {"command": ["bash", "-c", " && ".join(checks)]}}


def _http_get(port: int, path: str, *, tls: bool = False) -> Json:
    return {"httpGet": {"path": path, "port": port, **({"scheme": "HTTPS"} if tls else {})}}


def _shell_get(port: int, path: str) -> str:
    """Return a command that checks an HTTP endpoint using only Bash, because slim images have no wget.

    Two of these checks fit within the head's probe timeout.
    """
    # The dashboard of some versions, among them 2.41 to 2.50, answers 500 to a request with no User-Agent.
    return (
        f"exec 3<>/dev/tcp/localhost/{port}"
        f" && printf 'GET {path} HTTP/1.0\\r\\nHost: localhost\\r\\nUser-Agent: kube-probe\\r\\n\\r\\n' >&3"
        ' && read -r -t 2 _ code _ <&3 && [ "$code" = 200 ]'
    )
