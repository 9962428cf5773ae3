"""Validation of a RayService."""

from collections.abc import Iterator, Mapping

from ray_api import annotations, rayservice
from ray_api.annotations import DRAIN_TIMEOUT, INITIALIZING_TIMEOUT, UPGRADE_TIMEOUT
from ray_api.problems import Problem
from ray_api.queries import is_incremental, is_serve_port
from ray_api.raycluster import RayClusterSpec
from ray_api.rayservice import RayService, RayServiceSpec
from ray_api.serve_config import ServeConfigError, convert_serve_config
from ray_api.validation import cluster, idle_termination, shapes, syntax
from ray_api.validation.incremental import check_incremental
from ray_api.validation.syntax import annotation_path, shown

CLUSTER_ROOT = "spec.rayClusterConfig"

# A cluster's name may have 53 characters, and is the RayService's name plus a dash and five characters.
_LONGEST_NAME = 47


def validate_service(service: RayService) -> list[Problem]:
    """Return every problem, including those in the cluster spec and Serve config.

    The problems are sorted by `cluster.in_order`.
    """
    metadata, spec = service.metadata, service.spec
    config = spec.ray_cluster_config
    problems = [
        *syntax.check_resource_name(metadata.name, _LONGEST_NAME),
        *syntax.check_duration(metadata.annotations, INITIALIZING_TIMEOUT),
        *syntax.check_duration(metadata.annotations, UPGRADE_TIMEOUT),
        *syntax.check_duration(metadata.annotations, DRAIN_TIMEOUT, zero_allowed=True),
        *_check_releases(metadata.annotations),
        *_check_upgrades(spec),
        *check_incremental(service),
        # A RayService's clusters inherit its annotations, and its name with a five-character suffix.
        *cluster.check_spec(config, f"{metadata.name}-xxxxx", metadata.annotations, CLUSTER_ROOT),
        *_check_replaceable(config),
        *_check_serve_service(spec),
        *_check_serve_service_name(service),
    ]
    try:
        convert_serve_config(spec.serve_config_v2)
    except ServeConfigError as error:
        problems.append(Problem("spec.serveConfigV2", str(error)))
    return cluster.in_order(problems)


def _check_releases(given: Mapping[str, str]) -> Iterator[Problem]:
    key = annotations.SERVE_UPDATES
    ways = (annotations.IN_PLACE, rayservice.NEW_CLUSTER)
    yield from syntax.check_choice(given.get(key), ways, annotation_path(key))
    if (promotion := given.get(annotations.PROMOTION)) and promotion != annotations.MANUAL:
        yield Problem(
            annotation_path(annotations.PROMOTION),
            f"{shown(promotion)} is unknown; use {annotations.MANUAL}, or remove the annotation",
        )
    if not annotations.max_error_percent(given):
        yield Problem(
            annotation_path(annotations.MAX_ERROR_PERCENT),
            f"{shown(given[annotations.MAX_ERROR_PERCENT])} is not a whole number from 1 to 100; "
            "use one without a percent sign, or 100 to roll nothing back",
        )


def _check_upgrades(spec: RayServiceSpec) -> Iterator[Problem]:
    strategy = spec.upgrade_strategy.type if spec.upgrade_strategy else None
    choices = (rayservice.NEW_CLUSTER, rayservice.INCREMENTAL, rayservice.NO_UPGRADE)
    yield from syntax.check_choice(strategy, choices, "spec.upgradeStrategy.type")
    yield from syntax.check_not_negative(
        spec.ray_cluster_deletion_delay_seconds, "spec.rayClusterDeletionDelaySeconds"
    )


def _check_replaceable(config: RayClusterSpec) -> Iterator[Problem]:
    """Reject settings that are valid on a standalone RayCluster but not on one that a RayService manages."""
    yield from cluster.check_upgrade_strategy(config, rayservice.KIND, CLUSTER_ROOT)
    yield from idle_termination.check_owner(config, rayservice.KIND, CLUSTER_ROOT)
    if config.auth_options and config.auth_options.enable_k8s_token_auth:
        yield Problem(
            f"{CLUSTER_ROOT}.authOptions.enableK8sTokenAuth",
            "cannot be used in a RayService; remove it to use a token from a Secret",
        )
    match config.head_group_spec.head_service:
        case {"metadata": {"name": name}} if name:
            yield Problem(
                f"{CLUSTER_ROOT}.headGroupSpec.headService.metadata.name",
                "cannot be set, as two clusters need a head Service each during an upgrade; remove it",
            )


def _check_serve_service_name(service: RayService) -> Iterator[Problem]:
    roles = ("head", "blue", "green") if is_incremental(service.spec) else ("head",)
    taken = {f"{service.metadata.name}-{role}-svc": role for role in roles}
    match service.spec.serve_service:
        case {"metadata": {"name": str(name)}} if name in taken:
            yield Problem(
                "spec.serveService.metadata.name",
                f"{syntax.shown(name)} is the name of the RayService's {taken[name]} Service; "
                "choose another name",
            )


def _check_serve_service(spec: RayServiceSpec) -> list[Problem]:
    problems: list[Problem] = []
    service = shapes.read(spec.serve_service or {}, shapes.Service, "spec.serveService", problems)
    if service is None:
        return problems
    problems += syntax.check_service_name(service.metadata.name, "spec.serveService.metadata.name")
    # Ignore a malformed template here, because cluster validation reports it.
    head = shapes.read(spec.ray_cluster_config.head_group_spec.template, shapes.Template, "", [])
    ports = head.spec.containers[0].ports if head and head.spec.containers else ()
    has_own_ports = service.spec.ports and not is_incremental(spec)
    if ports and not has_own_ports and not any(is_serve_port(port.name) for port in ports):
        alternative = "" if is_incremental(spec) else " or give ports in spec.serveService"
        problems.append(
            Problem(
                f"{CLUSTER_ROOT}.headGroupSpec.template.spec.containers[0].ports",
                "has no port named serve, so no Service can expose the applications; "
                f"add {{name: serve, containerPort: 8000}}{alternative}",
            )
        )
    return problems
