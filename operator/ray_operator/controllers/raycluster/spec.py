"""Validates a RayCluster's spec, and computes what depends on the spec alone. It runs once for each edit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ray_api import unknown_fields
from ray_api.problems import Problem
from ray_api.quantity import Quantity, sum_quantities
from ray_api.queries import is_gpu_key, target_replicas
from ray_api.raycluster import MAX_INT32, RayCluster, RayClusterSpec
from ray_api.validation import cluster_warnings, validate_cluster
from ray_operator.controllers.raycluster.faults import SoundPart, sound_part
from ray_operator.resources.gated_fields import needing_a_gate
from ray_operator.resources.pods.containers import amounts
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import fingerprints
from ray_operator.resources.schedulers.registry import scheduler_problems
from ray_operator.settings import Settings
from ray_operator.state.stored import Fingerprint


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    """Counts are of Pods, not of replicas."""

    workers: int
    min_workers: int
    max_workers: int
    cpu: str
    memory: str
    gpu: str
    tpu: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidatedSpec:
    problems: Sequence[Problem]
    warnings: Sequence[Problem] = ()
    template_hashes: Mapping[str, Fingerprint]
    """By group."""
    totals: Totals | None = None
    sound: SoundPart | None = None
    """What objects can be built from."""

    @property
    def usable(self) -> bool:
        """Whether `sound` has every worker group."""
        return self.totals is not None

    def refuses(self, *fields: str) -> bool:
        """Whether there is a problem in or below one of these fields."""
        return any(each.field.startswith(fields) for each in self.problems)


def validate(cluster: RayCluster, settings: Settings) -> ValidatedSpec:
    problems = (*needing_a_gate(cluster.spec, "spec", settings), *validate_cluster(cluster))
    problems += tuple(scheduler_problems(cluster.metadata, settings))
    sound = sound_part(cluster.spec, problems)
    if sound is None:
        return ValidatedSpec(problems=problems, template_hashes={})
    is_whole = len(sound.spec.worker_group_specs) == len(cluster.spec.worker_group_specs)
    return ValidatedSpec(
        problems=problems,
        warnings=() if problems else _warnings(cluster),
        template_hashes=fingerprints(PodContext.of(replace(cluster, spec=sound.spec), settings)),
        totals=_totals(cluster.spec) if is_whole else None,
        sound=sound,
    )


def _warnings(cluster: RayCluster) -> tuple[Problem, ...]:
    spec = cluster.spec
    return *unknown_fields.warnings(spec), *cluster_warnings(spec, cluster.metadata.annotations)


def _totals(spec: RayClusterSpec) -> Totals:
    groups = [group for group in spec.worker_group_specs if not group.suspend]
    asked = list(_requested_resources(spec))
    return Totals(
        workers=min(sum(target_replicas(group) * group.num_of_hosts for group in groups), MAX_INT32),
        min_workers=min(sum(group.min_replicas * group.num_of_hosts for group in groups), MAX_INT32),
        max_workers=min(sum(group.max_replicas * group.num_of_hosts for group in groups), MAX_INT32),
        cpu=sum_quantities(term for name, term in asked if name == "cpu"),
        memory=sum_quantities(term for name, term in asked if name == "memory"),
        gpu=sum_quantities(term for name, term in asked if is_gpu_key(name)),
        tpu=sum_quantities(term for name, term in asked if name == "google.com/tpu"),
    )


def _requested_resources(spec: RayClusterSpec) -> Iterator[tuple[str, tuple[Quantity, int]]]:
    workers = [
        (group.template, target_replicas(group) * group.num_of_hosts) for group in spec.worker_group_specs
    ]
    for template, pods in ((spec.head_group_spec.template, 1), *workers):
        for container in template["spec"]["containers"]:
            for name, amount in {**amounts(container, "limits"), **amounts(container, "requests")}.items():
                yield name, (amount, pods)
