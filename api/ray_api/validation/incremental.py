"""Validation of a RayService whose upgrade strategy is NewClusterWithIncrementalUpgrade."""

from collections.abc import Iterator, Mapping

import msgspec

from ray_api.annotations import GATEWAY, HOSTNAMES
from ray_api.problems import Problem
from ray_api.queries import (
    GatewayReference,
    hostnames,
    is_incremental,
    is_serve_port,
    ray_container,
    referenced_gateway,
    shared_gateway,
)
from ray_api.rayservice import INCREMENTAL, NEW_CLUSTER, ClusterUpgradeOptions, GatewayRef, RayService
from ray_api.serve_config import convert_serve_config
from ray_api.validation.syntax import annotation_path, is_dns_label, is_dns_name, shown

_OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions"
GATEWAY_FIELDS = (f"{_OPTIONS}.gateway", annotation_path(GATEWAY), annotation_path(HOSTNAMES))
"""How the paths begin of the fields that say where the route is attached."""
_HEAD_PORTS = "spec.rayClusterConfig.headGroupSpec.template.spec.containers[0].ports"
_MOST_HOSTNAMES = 16  # The Gateway API's limit.


def check_incremental(service: RayService) -> Iterator[Problem]:
    spec, annotations = service.spec, service.metadata.annotations
    if not (spec.upgrade_strategy and is_incremental(spec)):
        return
    if not spec.ray_cluster_config.enable_in_tree_autoscaling:
        yield Problem(
            "spec.rayClusterConfig.enableInTreeAutoscaling",
            f"must be true for {INCREMENTAL}, since Ray's autoscaler resizes both clusters; set it",
        )
    if options := spec.upgrade_strategy.cluster_upgrade_options:
        yield from _check_options(options)
        yield from _check_gateway_choice(options, annotated=bool(annotations.get(GATEWAY)))
    else:
        yield Problem(
            _OPTIONS,
            f"is required for {INCREMENTAL}; give stepSizePercent, intervalSeconds, and gatewayClassName "
            "or gatewayRef",
        )
    yield from _check_gateway(annotations)
    yield from _check_hostnames(annotations)


def incremental_warnings(service: RayService) -> Iterator[Problem]:
    """Warn about what the upgrade strategy ignores, and about a route without hostnames."""
    if not is_incremental(service.spec):
        for key in filter(service.metadata.annotations.get, (GATEWAY, HOSTNAMES)):
            yield Problem(
                annotation_path(key),
                f"is ignored; remove it, or set spec.upgradeStrategy.type to {INCREMENTAL}",
            )
        return
    if service.spec.serve_service:
        yield Problem(
            "spec.serveService", f"is ignored under {INCREMENTAL}, whose clients use the Gateway; remove it"
        )
    if referenced_gateway(service) and not hostnames(service.metadata.annotations):
        yield Problem(
            annotation_path(HOSTNAMES),
            "is not set, so the HTTPRoute takes every request to the Gateway in gatewayRef that no other "
            "route claims, or is not attached if that Gateway is in another namespace; list the hostnames of "
            "this service",
        )
    yield from _unrouted(service)


def _unrouted(service: RayService) -> Iterator[Problem]:
    """Warn about each way into Serve but its HTTP port, which is all that the HTTPRoute leads to."""
    remedy = f"has no route under {INCREMENTAL}, which moves only HTTP requests; use {NEW_CLUSTER}"
    declared = ray_container(service.spec.ray_cluster_config.head_group_spec.template).get("ports") or ()
    names = sorted(name for port in declared if is_serve_port(name := port.get("name") or ""))
    for name in names[1:]:
        yield Problem(_HEAD_PORTS, f"the port {name} {remedy}")
    config = msgspec.json.decode(convert_serve_config(service.spec.serve_config_v2).json)
    if not names[1:] and config.get("grpc_options"):
        yield Problem("spec.serveConfigV2", f"gRPC {remedy}")


def _check_options(options: ClusterUpgradeOptions) -> Iterator[Problem]:
    surge, step = options.max_surge_percent, options.step_size_percent
    for name, value in (("maxSurgePercent", surge), ("stepSizePercent", step)):
        if not 1 <= value <= 100:
            yield Problem(f"{_OPTIONS}.{name}", f"{value} is out of range; use 1 to 100")
    if 1 <= surge < step <= 100:
        yield Problem(
            f"{_OPTIONS}.stepSizePercent",
            f"{step} is above maxSurgePercent, so a step would move more traffic than capacity; use {surge} "
            "or less",
        )
    if options.interval_seconds < 1:
        yield Problem(
            f"{_OPTIONS}.intervalSeconds", f"{options.interval_seconds} is not above zero; use 1 or more"
        )


def _check_gateway_choice(options: ClusterUpgradeOptions, *, annotated: bool) -> Iterator[Problem]:
    """Checks that the spec says in one way which Gateway to use.

    The annotation may stand beside a class, which older CRDs require. `gatewayRef` stands alone.
    """
    name, path = options.gateway_class_name, f"{_OPTIONS}.gatewayClassName"
    if options.gateway_ref:
        yield from _check_gateway_ref(options.gateway_ref, f"{_OPTIONS}.gatewayRef")
        if name:
            yield Problem(path, "conflicts with gatewayRef; remove one of them")
        if annotated:
            yield Problem(annotation_path(GATEWAY), "conflicts with gatewayRef; remove one of them")
    elif not annotated and not is_dns_name(name):
        error = f"{shown(name)} cannot name a GatewayClass" if name else "is required without gatewayRef"
        yield Problem(path, f"{error}; use a class that `kubectl get gatewayclasses` lists")


def _check_gateway_ref(ref: GatewayRef, path: str) -> Iterator[Problem]:
    for field, what, is_valid, name in (
        ("name", "Gateway", is_dns_name, ref.name),
        ("namespace", "namespace", is_dns_label, ref.namespace or None),
        ("sectionName", "listener", is_dns_name, ref.section_name),
    ):
        if name is not None and not is_valid(name):
            yield Problem(
                f"{path}.{field}",
                f"{shown(name)} cannot name a {what}; use a name from `kubectl get gateways -A -o yaml`",
            )
    if ref.port is not None and not 1 <= ref.port <= 65535:
        yield Problem(f"{path}.port", f"{ref.port} is out of range; use 1 to 65535")


def _check_gateway(annotations: Mapping[str, str]) -> Iterator[Problem]:
    if not (text := annotations.get(GATEWAY)):
        return
    if not _is_valid(shared_gateway(annotations)):
        yield Problem(
            annotation_path(GATEWAY),
            f"{shown(text)} does not name a Gateway; write NAME, NAMESPACE/NAME or NAMESPACE/NAME/LISTENER",
        )
    if not hostnames(annotations):
        yield Problem(
            annotation_path(HOSTNAMES),
            f"is required with {GATEWAY}, or the route would take that Gateway's other traffic; "
            "list the hostnames of this service",
        )


def _is_valid(gateway: GatewayReference | None) -> bool:
    return (
        gateway is not None
        and is_dns_name(gateway.name)
        and (gateway.namespace is None or is_dns_label(gateway.namespace))
        and (gateway.listener is None or is_dns_name(gateway.listener))
    )


def _check_hostnames(annotations: Mapping[str, str]) -> Iterator[Problem]:
    names, path = hostnames(annotations), annotation_path(HOSTNAMES)
    if len(names) > _MOST_HOSTNAMES:
        yield Problem(path, f"has {len(names)} hostnames; an HTTPRoute takes at most {_MOST_HOSTNAMES}")
        return
    for name in names:
        if len(name) > 253 or not is_dns_name(name.removeprefix("*.")) or name.replace(".", "").isdecimal():
            yield Problem(
                path,
                f"{shown(name)} is not a hostname; use lower-case names such as api.example.com or "
                "*.example.com, without a port, and separate them with commas",
            )
