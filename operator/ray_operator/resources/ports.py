"""Which ports a Ray node listens on, by its start parameters and its container's declarations."""

from collections.abc import Mapping

from ray_api.meta import Json
from ray_api.queries import is_serve_port, ray_container
from ray_api.raycluster import HeadGroupSpec, WorkerGroupSpec

Group = HeadGroupSpec | WorkerGroupSpec

GCS = 6379
SERVE = 8000


def _parameter(parameters: Mapping[str, str], name: str, default: int) -> int:
    value = parameters.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 6 and int(value) else default


def declared(group: Group) -> dict[str, int]:
    """Returns the Ray container's ports by name. One without a name is called `<number>-port`."""
    ports: list[Json] = ray_container(group.template).get("ports") or []
    return {port.get("name") or f"{port['containerPort']}-port": port["containerPort"] for port in ports}


def gcs(head: HeadGroupSpec) -> int:
    return _parameter(head.ray_start_params, "port", GCS)


def dashboard(head: HeadGroupSpec) -> int:
    """Returns the port on which the dashboard listens inside the Pod."""
    return _parameter(head.ray_start_params, "dashboard-port", 8265)


def published_dashboard(head: HeadGroupSpec) -> int:
    """Returns the port on which others reach the dashboard. A proxy of the user's may listen there."""
    return declared(head).get("dashboard") or dashboard(head)


def agent(group: Group) -> int:
    return _parameter(group.ray_start_params, "dashboard-agent-listen-port", 52365)


def metrics(group: Group) -> int:
    return _parameter(group.ray_start_params, "metrics-export-port", 8080)


def client(head: HeadGroupSpec) -> int:
    return _parameter(head.ray_start_params, "ray-client-server-port", 10001)


def running_code(head: HeadGroupSpec) -> set[int]:
    """Returns the ports on which the head runs code for whoever connects. The agent starts jobs."""
    return {gcs(head), dashboard(head), client(head), agent(head)}


def head_ports(head: HeadGroupSpec, *, essential: bool) -> dict[str, int]:
    """Returns a head Service's ports. `essential` adds GCS and the dashboard even if not declared."""
    basics = {"gcs-server": gcs(head), "dashboard": dashboard(head)}
    ports = declared(head) or {**basics, "client": client(head), "serve": SERVE}
    for name, number in {"metrics": metrics(head), **(basics if essential else {})}.items():
        if name not in ports and number not in ports.values():
            ports[name] = number
    return ports


def serve_ports(head: HeadGroupSpec) -> dict[str, int]:
    ports = head_ports(head, essential=False)
    return {name: number for name, number in ports.items() if is_serve_port(name)}
