"""Warnings about valid specs that will probably not do what their author expects."""

from collections.abc import Iterator, Mapping

import msgspec

from ray_api.annotations import OVERWRITE_CONTAINER_CMD, keeps_commands
from ray_api.problems import Problem
from ray_api.quantity import parse_quantity
from ray_api.queries import drains, is_gpu_key, is_serve_port, parse_ray_resources, ray_container
from ray_api.raycluster import HeadGroupSpec, RayClusterSpec, WorkerGroupSpec
from ray_api.rayservice import RayServiceSpec
from ray_api.validation import idle_termination, optional_fields, shapes
from ray_api.validation.groups import each_group
from ray_api.validation.serve_schema import serve_config_warnings
from ray_api.validation.service import CLUSTER_ROOT
from ray_api.validation.syntax import shown

_Group = HeadGroupSpec | WorkerGroupSpec

_PUBLISHED = ("NodePort", "LoadBalancer")
_DEFAULT_SERVE_PORT = 8000
_RAY_CONTAINER = "template.spec.containers[0]"


def cluster_warnings(spec: RayClusterSpec, annotations: Mapping[str, str] | None = None) -> list[Problem]:
    """Return warnings for a valid spec.

    Pass the cluster's annotations to avoid a warning about a start command that is overridden on purpose.
    """
    warnings: list[Problem] = []
    if spec.enable_in_tree_autoscaling and not spec.worker_group_specs:
        warnings.append(
            Problem("spec.workerGroupSpecs", "is empty, which crashes Ray's autoscaler; add a group")
        )
    for path, group in each_group(spec, "spec"):
        template = msgspec.convert(group.template, shapes.Template)
        container = template.spec.containers[0]
        if not (keeps_commands(annotations or {}) or keeps_commands(template.metadata.annotations)):
            warnings += _own_start_command(container, path)
        warnings += _resources_param(spec, group, path)
        if spec.enable_in_tree_autoscaling:
            warnings += _missing_cpu(group, container, path)
            warnings += _counted_differently(group, container, path)
        if isinstance(group, HeadGroupSpec):
            warnings += _unpublished_ports(group, container, path)
        else:
            warnings += _restarts_under_v1(spec, template.spec, path)
            warnings += _stops_ray_at_once(group, path)
    warnings += idle_termination.warnings(spec, annotations or {})
    return [*warnings, *optional_fields.warnings(spec, annotations or {})]


def _own_start_command(container: shapes.Container, path: str) -> Iterator[Problem]:
    for field, words in (("command", container.command), ("args", container.args)):
        if any("ray start" in word for word in words):
            yield Problem(
                f"{path}.{_RAY_CONTAINER}.{field}",
                "mentions `ray start`, so none is generated and rayStartParams are not applied; "
                f'reword it, or confirm with the annotation {OVERWRITE_CONTAINER_CMD}: "true"',
            )
            return


def _resources_param(spec: RayClusterSpec, group: _Group, path: str) -> Iterator[Problem]:
    if not (text := group.ray_start_params.get("resources")):
        return
    resources, field = parse_ray_resources(text), f"{path}.rayStartParams[resources]"
    if resources is None:
        yield Problem(
            field,
            "is not a JSON object of numbers, so no accelerator is added to it; use the group's resources",
        )
    elif spec.enable_in_tree_autoscaling and text.lstrip().startswith("{"):
        yield Problem(
            field,
            "has no quotes around the JSON, so Ray's autoscaler cannot read it; "
            "add single quotes inside the YAML string, or use the group's resources",
        )
    elif spec.enable_in_tree_autoscaling and any(isinstance(count, float) for count in resources.values()):
        yield Problem(field, "has a fraction, which Ray's autoscaler refuses; use whole numbers")


def _missing_cpu(group: _Group, container: shapes.Container, path: str) -> Iterator[Problem]:
    if "CPU" in group.resources:
        return
    if count := group.ray_start_params.get("num-cpus"):
        if not count.strip().isdecimal():
            yield Problem(
                f"{path}.rayStartParams[num-cpus]",
                f"{shown(count)} crashes Ray's autoscaler; use a whole number",
            )
    elif "cpu" not in container.resources.limits and "cpu" not in container.resources.requests:
        yield Problem(
            f"{path}.{_RAY_CONTAINER}.resources",
            "has no CPU request or limit, which crashes Ray's autoscaler; add a cpu request or the parameter "
            "num-cpus",
        )


def _counted_differently(group: _Group, container: shapes.Container, path: str) -> Iterator[Problem]:
    """Warn about resources that a Ray node and the autoscaler count differently."""
    given = set()
    for name in group.resources:
        standard = {"cpu": "CPU", "memory": "memory"}.get(name.lower(), "GPU" if is_gpu_key(name) else name)
        given.add(standard)
        if name != standard:
            yield Problem(
                f"{path}.resources[{name}]",
                f"counts as {standard} on the node but not for Ray's autoscaler; write {standard}",
            )
    limits, requests = container.resources.limits, container.resources.requests
    field, params = f"{path}.{_RAY_CONTAINER}.resources", group.ray_start_params
    if "memory" in requests and not ("memory" in limits or "memory" in given or "memory" in params):
        yield Problem(
            f"{field}.requests[memory]",
            "is what Ray's autoscaler expects, but without a limit the node reports the machine's memory; "
            "add a memory limit",
        )
    if "GPU" not in given and "num-gpus" not in params:
        for name, quantity in limits.items():
            if is_gpu_key(name) and not name.lower().endswith("gpu") and parse_quantity(quantity):
                yield Problem(
                    f"{field}.limits[{name}]",
                    "counts as GPUs on the node but not for Ray's autoscaler; set the parameter num-gpus",
                )


def _restarts_under_v1(spec: RayClusterSpec, pod: shapes.PodSpec, path: str) -> Iterator[Problem]:
    explicit_v1 = spec.autoscaler_options is not None and spec.autoscaler_options.version == "v1"
    if spec.enable_in_tree_autoscaling and explicit_v1 and pod.restart_policy not in ("", "Never"):
        yield Problem(
            f"{path}.template.spec.restartPolicy",
            "lets a worker come back as a new Ray node in the same Pod, which misleads the autoscaler; "
            "use Never",
        )


def _stops_ray_at_once(group: WorkerGroupSpec, path: str) -> Iterator[Problem]:
    match ray_container(group.template):
        case {"lifecycle": {"preStop": {"exec": {"command": list(words)}}}}:
            grace = group.template["spec"].get("terminationGracePeriodSeconds")
            if drains(grace) and "ray stop" in " ".join(map(str, words)):
                yield Problem(
                    f"{path}.{_RAY_CONTAINER}.lifecycle.preStop",
                    "runs `ray stop`, which ends the worker's tasks without a drain; "
                    "remove the hook to let them use terminationGracePeriodSeconds",
                )


def _head_service(head: HeadGroupSpec) -> shapes.ServiceSpec:
    return msgspec.convert(head.head_service or {}, shapes.Service).spec


def _unpublished_ports(head: HeadGroupSpec, container: shapes.Container, path: str) -> Iterator[Problem]:
    """Warn about missing GCS and dashboard ports.

    The operator adds them only to a Service that is not reachable from outside the Kubernetes cluster.
    """
    service = _head_service(head)
    kind = service.type or head.service_type
    if kind not in _PUBLISHED or not container.ports:
        return
    declared = {str(port.container_port) for port in container.ports} | {str(p.port) for p in service.ports}
    for what, param, default, loss in (
        ("GCS", "port", "6379", "workers cannot join"),
        ("dashboard", "dashboard-port", "8265", "the dashboard cannot be reached through it"),
    ):
        number = head.ray_start_params.get(param, default)
        if number.isdecimal() and number not in declared:
            yield Problem(
                f"{path}.{_RAY_CONTAINER}.ports",
                f"lacks the {what} port {number}, which is not added to a {kind} Service, so {loss}; "
                "declare it if it may be published",
            )


def service_warnings(spec: RayServiceSpec) -> list[Problem]:
    """Return warnings about a valid spec's Services and Serve config.

    Warnings about its cluster spec appear on each RayCluster.
    """
    head = spec.ray_cluster_config.head_group_spec
    return [
        *_shared_head_service(head, f"{CLUSTER_ROOT}.headGroupSpec"),
        *_undeclared_serve_targets(spec),
        *optional_fields.owner_warnings(spec.ray_cluster_config, CLUSTER_ROOT, serves=True),
        *serve_config_warnings(spec.serve_config_v2),
    ]


def _shared_head_service(head: HeadGroupSpec, path: str) -> Iterator[Problem]:
    service = _head_service(head)
    if head.service_type in _PUBLISHED and not service.type:
        yield Problem(
            f"{path}.serviceType",
            f"{head.service_type} applies to Ray's dashboard as well as to the applications; "
            "to publish only those, set the type in spec.serveService instead",
        )
    seen: set[object] = set()
    for index, port in enumerate(service.ports):
        field = f"{path}.headService.spec.ports[{index}]"
        if port.node_port:
            yield Problem(
                f"{field}.nodePort",
                "can belong to only one Service, but the RayService and each of its clusters have a head "
                "Service; remove it",
            )
        keys = {port.name, (port.port, port.protocol or "TCP")} - {""}
        if keys & seen:
            yield Problem(field, "repeats an earlier port's name or number; remove one of them")
        seen |= keys


def _undeclared_serve_targets(spec: RayServiceSpec) -> Iterator[Problem]:
    """Warn about serve Service ports whose target the head does not declare.

    A port with the same name as a head port targets that port. Any other port targets its own number.
    """
    if not spec.serve_service:
        return
    template = msgspec.convert(spec.ray_cluster_config.head_group_spec.template, shapes.Template)
    declared = [port for container in template.spec.containers for port in container.ports]
    names = {port.name for port in template.spec.containers[0].ports if is_serve_port(port.name)} or {"serve"}
    numbers = {port.container_port for port in declared} | {_DEFAULT_SERVE_PORT}
    for index, port in enumerate(msgspec.convert(spec.serve_service, shapes.Service).spec.ports):
        if not port.target_port and port.name not in names and port.port not in numbers:
            yield Problem(
                f"spec.serveService.spec.ports[{index}]",
                f"targets port {port.port} of the Pods, which the head does not declare; "
                "set targetPort, or name it serve",
            )
