"""Rules for the head group and the worker groups."""

from collections.abc import Iterator

from ray_api import labels
from ray_api.limits import MAX_WORKER_GROUPS
from ray_api.problems import Problem
from ray_api.quantity import parse_quantity
from ray_api.queries import describe_worker_limit, most_worker_pods, target_replicas
from ray_api.raycluster import HeadGroupSpec, RayClusterSpec, WorkerGroupSpec
from ray_api.validation import syntax
from ray_api.validation.syntax import shown

_RESOURCE_PARAMS = ("num-cpus", "num-gpus", "memory", "resources")
# A worker Pod's name starts with at most this many characters of `CLUSTER-GROUP`.
_POD_PREFIX_LENGTH = 50
# A multi-host replica's label is the group's name, a dash and five characters.
_LONGEST_MULTI_HOST_NAME = 57
# The operator builds all of a replica's Pods at once, so it limits their number. This is twice the number of
# nodes that Kubernetes supports.
_MOST_HOSTS = 10_000


def each_group(spec: RayClusterSpec, root: str) -> Iterator[tuple[str, HeadGroupSpec | WorkerGroupSpec]]:
    """Yield each group with its field path, starting with the head."""
    yield f"{root}.headGroupSpec", spec.head_group_spec
    for index, group in enumerate(spec.worker_group_specs):
        yield f"{root}.workerGroupSpecs[{index}]", group


def check_size(spec: RayClusterSpec, root: str) -> Iterator[Problem]:
    """Check the number of worker groups and of their Pods.

    What the autoscaler adds is not counted, because an invalid cluster would be neither repaired nor scaled
    down. The operator stops creating those Pods at the limit instead.
    """
    groups, path = spec.worker_group_specs, f"{root}.workerGroupSpecs"
    autoscaled = spec.enable_in_tree_autoscaling
    pods = sum(
        (min(each.min_replicas, target_replicas(each)) if autoscaled else target_replicas(each))
        * each.num_of_hosts
        for each in groups
        if each.num_of_hosts <= _MOST_HOSTS
    )
    if len(groups) > MAX_WORKER_GROUPS:
        yield Problem(path, f"has {len(groups):,} groups; use at most {MAX_WORKER_GROUPS} in one cluster")
    elif pods > most_worker_pods(spec):
        yield Problem(
            path,
            f"asks for {pods:,} Pods; lower {'minReplicas' if autoscaled else 'replicas'} or numOfHosts, "
            f"so that the cluster has {describe_worker_limit(spec)}",
        )


def check_groups(spec: RayClusterSpec, cluster_name: str, root: str) -> Iterator[Problem]:
    names: set[str] = set()
    for path, group in each_group(spec, root):
        yield from _check_ray_settings(group, path)
        if isinstance(group, WorkerGroupSpec):
            if error := _name_error(group, cluster_name, names):
                yield Problem(f"{path}.groupName", error)
            names.add(group.group_name)
            yield from _check_counts(group, path)


def _check_ray_settings(group: HeadGroupSpec | WorkerGroupSpec, path: str) -> Iterator[Problem]:
    if group.resources:
        for param in filter(group.ray_start_params.get, _RESOURCE_PARAMS):
            yield Problem(
                f"{path}.rayStartParams[{param}]", "conflicts with the group's resources; move it there"
            )
    for name, quantity in group.resources.items():
        try:
            if parse_quantity(quantity) < 0:
                yield Problem(f"{path}.resources[{name}]", f"{quantity} is negative; use 0 or more")
        except ValueError as error:
            yield Problem(f"{path}.resources[{name}]", str(error))
    if "labels" in group.ray_start_params:
        yield Problem(f"{path}.rayStartParams[labels]", "is not allowed; move them to the group's labels")
    yield from syntax.check_labels(group.labels, f"{path}.labels")


def _name_error(group: WorkerGroupSpec, cluster_name: str, earlier: set[str]) -> str | None:
    name = group.group_name
    if name in earlier:
        return f"{shown(name)} is also an earlier group's name; rename one of them"
    if name == labels.HEAD_GROUP:
        return f"{shown(name)} is the head's group; choose another name"
    # A Pod's name contains only the part of the group name that fits, in lower case.
    in_pod_name = name[: max(0, _POD_PREFIX_LENGTH - len(cluster_name) - 1)].lower()
    if not (name and syntax.is_label_value(name) and syntax.is_dns_name(f"{in_pod_name}-worker".lstrip("-"))):
        return (
            f"{shown(name)} cannot be part of a Pod's name and labels; "
            "use at most 63 letters, digits and '-', with a letter or digit at each end"
        )
    if group.num_of_hosts > 1 and len(name) > _LONGEST_MULTI_HOST_NAME:
        return (
            f"is too long for a multi-host group's labels; use at most {_LONGEST_MULTI_HOST_NAME} characters"
        )
    return None


def _check_counts(group: WorkerGroupSpec, path: str) -> Iterator[Problem]:
    yield from syntax.check_not_negative(group.min_replicas, f"{path}.minReplicas")
    yield from syntax.check_not_negative(group.max_replicas, f"{path}.maxReplicas")
    if group.min_replicas > group.max_replicas >= 0:
        yield Problem(
            f"{path}.minReplicas",
            f"{group.min_replicas} is above maxReplicas ({group.max_replicas}); lower it, or raise "
            "maxReplicas",
        )
    if group.num_of_hosts < 1:
        yield Problem(
            f"{path}.numOfHosts",
            f"{group.num_of_hosts} is below 1; use 1 or more, and set replicas to 0 to run no Pods",
        )
    elif group.num_of_hosts > _MOST_HOSTS:
        yield Problem(f"{path}.numOfHosts", f"{group.num_of_hosts} is too many; use at most {_MOST_HOSTS}")
