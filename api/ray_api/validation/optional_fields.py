"""Validates the fields that need a feature gate."""

from collections.abc import Iterator, Mapping

from ray_api.problems import Problem
from ray_api.queries import uses_rocksdb, uses_tls
from ray_api.raycluster import RayClusterSpec
from ray_api.validation import history_server, network_policy, rocksdb, shapes, tls


def check(spec: RayClusterSpec, pods: Mapping[str, shapes.PodSpec], root: str) -> Iterator[Problem]:
    """Checks each gated field that is set. `pods` has each readable template's Pod spec, by its path."""
    if uses_tls(spec):
        yield from tls.check(spec, pods, root)
    if uses_rocksdb(spec):
        yield from rocksdb.check(spec, pods, root)
    if spec.network_policy:
        yield from network_policy.check(spec, spec.network_policy, root)
    if spec.history_server_options:
        yield from history_server.check(spec.history_server_options, pods, root)


def warnings(spec: RayClusterSpec, annotations: Mapping[str, str]) -> Iterator[Problem]:
    if uses_rocksdb(spec):
        yield from rocksdb.warnings(spec)
    if spec.network_policy:
        yield from network_policy.egress_warnings(spec, spec.network_policy, annotations)


def owner_warnings(spec: RayClusterSpec | None, root: str, *, serves: bool) -> Iterator[Problem]:
    """Returns what matters only for the cluster of a RayJob, or of a RayService if it `serves`."""
    if spec and spec.network_policy:
        yield from network_policy.ingress_warnings(spec, spec.network_policy, root, serves=serves)
