"""Validation of a RayCluster, and of the cluster spec inside a RayService."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ray_api import labels
from ray_api.annotations import (
    DISRUPTION_BUDGET,
    ENABLE_SERVE_SERVICE,
    MAX_UNAVAILABLE,
    ROLLING,
    WORKER_UPDATES,
)
from ray_api.conditions import UNSUPPORTED
from ray_api.limits import MAX_WORKER_GROUPS
from ray_api.problems import Problem
from ray_api.queries import image_ray_version, made_by_service, parse_max_unavailable
from ray_api.raycluster import AUTH_MODES, PATH_TYPES, UPGRADE_TYPES, AuthOptions, RayCluster, RayClusterSpec
from ray_api.validation import (
    autoscaling,
    fault_tolerance,
    groups,
    idle_termination,
    optional_fields,
    shapes,
    syntax,
)
from ray_api.versions import KUBERNETES_TOKEN_AUTH, TOKEN_AUTH, at_least

# A Service's name has at most 63 characters, and the longest suffix, `-serve-svc`, takes 10.
_LONGEST_NAME = 53


def validate_cluster(cluster: RayCluster) -> list[Problem]:
    """Return every problem, sorted by `in_order`. It never raises, whatever the embedded objects contain."""
    metadata, spec = cluster.metadata, cluster.spec
    problems = list(syntax.check_resource_name(metadata.name, _LONGEST_NAME))
    if not made_by_service(metadata):
        problems += check_rolling(metadata.annotations)
    owner_kind = metadata.labels.get(labels.ORIGINATED_FROM_CRD)
    problems += check_upgrade_strategy(spec, owner_kind, "spec")
    problems += idle_termination.check_owner(spec, owner_kind, "spec")
    problems += check_spec(spec, metadata.name, metadata.annotations, "spec")
    problems += _check_head_service_name(cluster)
    return in_order(problems)


def in_order(problems: list[Problem]) -> list[Problem]:
    """Sort unsupported features first and tolerated problems last, keeping the order otherwise."""
    return sorted(problems, key=lambda problem: (problem.reason != UNSUPPORTED, problem.tolerated))


def check_spec(spec: RayClusterSpec, name: str, annotations: Mapping[str, str], root: str) -> list[Problem]:
    """Return the problems of the spec at path `root`, for a cluster with this name and these annotations."""
    problems = list(groups.check_size(spec, root))
    problems += _check_limit(annotations, DISRUPTION_BUDGET)
    if len(spec.worker_group_specs) > MAX_WORKER_GROUPS:
        spec = replace(spec, worker_group_specs=())  # So that the refusal is quick.
    head, pods = None, {}
    for path, group in groups.each_group(spec, root):
        if pod := shapes.read_pod(group.template, f"{path}.template", problems):
            pods[f"{path}.template.spec"] = pod
            problems += autoscaling.check_restart_policy(spec, pod, f"{path}.template")
            if group is spec.head_group_spec:
                head = pod.containers[0]
    problems += groups.check_groups(spec, name, root)
    problems += autoscaling.check_group_scaling(spec, root, head_readable=head is not None)
    problems += idle_termination.check(spec, root, head_readable=head is not None)
    problems += fault_tolerance.check_redis_options(spec, annotations, root)
    if head:
        problems += autoscaling.check_version_switch(spec, root)
        problems += fault_tolerance.check_redis_env(spec, annotations, head, root)
    if spec.autoscaler_options:
        problems += autoscaling.check_autoscaler_options(spec.autoscaler_options, f"{root}.autoscalerOptions")
    if spec.auth_options:
        tagged = image_ray_version(spec)
        version = tagged if at_least(tagged, KUBERNETES_TOKEN_AUTH) else spec.ray_version or tagged
        problems += _check_auth(spec.auth_options, version, f"{root}.authOptions")
        if spec.auth_options.mode == "token" and at_least(version, TOKEN_AUTH):
            problems += _check_image_has_tokens(tagged, f"{root}.authOptions.mode")
    problems += optional_fields.check(spec, pods, root)
    return problems + _check_exposure(spec, root)


def check_upgrade_strategy(spec: RayClusterSpec, owner_kind: str | None, root: str) -> Iterator[Problem]:
    if spec.upgrade_strategy is None or spec.upgrade_strategy.type is None:
        return
    path = f"{root}.upgradeStrategy.type"
    if owner_kind in ("RayJob", "RayService"):
        yield Problem(
            path, f"cannot be set for a {owner_kind}'s cluster, which its owner replaces; remove it"
        )
    else:
        yield from syntax.check_choice(spec.upgrade_strategy.type, UPGRADE_TYPES, path)


def _check_head_service_name(cluster: RayCluster) -> Iterator[Problem]:
    """Reject a head Service that has the name of one of the cluster's other Services."""
    metadata, spec = cluster.metadata, cluster.spec
    others = {}
    if any(group.num_of_hosts > 1 for group in spec.worker_group_specs):
        others[f"{metadata.name}-headless"] = "the Service for multi-host workers"
    if metadata.annotations.get(ENABLE_SERVE_SERVICE) == "true" and not made_by_service(metadata):
        others[f"{metadata.name}-serve-svc"] = "the serve Service"
    match spec.head_group_spec.head_service:
        case {"metadata": {"name": str(name)}} if name in others:
            yield Problem(
                "spec.headGroupSpec.headService.metadata.name",
                f"{syntax.shown(name)} is the name of {others[name]}; choose another name",
                tolerated=True,
            )


def check_rolling(annotations: Mapping[str, str]) -> Iterator[Problem]:
    if mode := annotations.get(WORKER_UPDATES):
        yield from syntax.check_choice(mode, (ROLLING,), syntax.annotation_path(WORKER_UPDATES))
    yield from _check_limit(annotations, MAX_UNAVAILABLE)


def _check_limit(annotations: Mapping[str, str], key: str) -> Iterator[Problem]:
    if (limit := annotations.get(key)) and parse_max_unavailable(limit) is None:
        yield Problem(
            syntax.annotation_path(key),
            f"{syntax.shown(limit)} is not a usable limit; write a count of 1 or more, or 1% to 100%",
        )


def _check_auth(auth: AuthOptions, ray_version: str | None, path: str) -> Iterator[Problem]:
    if auth.mode is None:
        yield Problem(
            f"{path}.mode",
            "is not set, which would leave the cluster open; set it to token or disabled",
            tolerated=True,
        )
    yield from syntax.check_choice(auth.mode, AUTH_MODES, f"{path}.mode")
    if auth.mode == "token":
        yield from syntax.check_ray_version(ray_version, TOKEN_AUTH, f"{path}.mode")
    if auth.mode == "token" and auth.secret_name and not syntax.is_dns_name(auth.secret_name):
        yield Problem(
            f"{path}.secretName",
            f"{syntax.shown(auth.secret_name)} cannot name a Secret; "
            "use lower-case letters, digits, '-' or '.', with a letter or digit at each end",
        )
    if auth.enable_k8s_token_auth:
        switch = f"{path}.enableK8sTokenAuth"
        if auth.mode != "token":
            yield Problem(switch, "needs token authentication; set mode to token or remove it")
        yield from syntax.check_ray_version(ray_version, KUBERNETES_TOKEN_AUTH, switch)
        if auth.secret_name:
            yield Problem(f"{path}.secretName", "is not used with enableK8sTokenAuth; remove one of them")


def _check_image_has_tokens(tagged: str | None, path: str) -> Iterator[Problem]:
    if tagged and not at_least(tagged, TOKEN_AUTH):
        message = f"needs Ray {TOKEN_AUTH} or later, but the head's image has Ray {tagged}; use a newer image"
        yield Problem(path, message, tolerated=True)


def _check_exposure(spec: RayClusterSpec, root: str) -> list[Problem]:
    head, path = spec.head_group_spec, f"{root}.headGroupSpec"
    problems = list(syntax.check_labels(spec.head_service_custom_labels, f"{root}.headServiceCustomLabels"))
    if head.head_service and (
        service := shapes.read(head.head_service, shapes.Service, f"{path}.headService", problems)
    ):
        problems += syntax.check_service_name(service.metadata.name, f"{path}.headService.metadata.name")
    if head.ingress_options:
        problems += syntax.check_choice(
            head.ingress_options.path_type, PATH_TYPES, f"{path}.ingressOptions.pathType"
        )
    return problems
