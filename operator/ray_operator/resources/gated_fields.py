"""The fields of a cluster's spec that need a feature gate."""

from collections.abc import Iterator

from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.queries import uses_rocksdb, uses_tls
from ray_api.raycluster import RayClusterSpec
from ray_operator.settings import Settings


def gate_problem(field: str, gate: str) -> Problem:
    remedy = f"start the operator with --feature-gates={gate}=true, or remove the field"
    return Problem(field, f"needs a feature gate that is off; {remedy}", UNSUPPORTED)


def needing_a_gate(spec: RayClusterSpec | None, root: str, settings: Settings) -> list[Problem]:
    """Returns a problem for each field of the spec at path `root` whose gate is off."""
    if spec is None:
        return []
    fields = (
        ("tlsOptions", "RayClusterMTLS", uses_tls(spec)),
        ("networkPolicy", "RayClusterNetworkPolicy", spec.network_policy is not None),
        ("historyServerOptions", "RayClusterHistoryServer", spec.history_server_options is not None),
        ("gcsFaultToleranceOptions.backend", "GCSFaultToleranceEmbeddedStorage", uses_rocksdb(spec)),
    )
    switched_off = [
        gate_problem(f"{root}.{name}", gate)
        for name, gate, used in fields
        if used and gate not in settings.gates
    ]
    return [*_never_supported(spec, root), *switched_off]


def _never_supported(spec: RayClusterSpec, root: str) -> Iterator[Problem]:
    def lacking(field: str, gate: str, remedy: str) -> Problem:
        message = f"needs KubeRay's alpha feature {gate}, which this operator does not have; {remedy}"
        return Problem(f"{root}.{field}", message, UNSUPPORTED)

    for index, group in enumerate(spec.worker_group_specs):
        if group.label_refs:
            remedy = "remove it, and put fixed values in the group's labels"
            yield lacking(f"workerGroupSpecs[{index}].labelRefs", "NodeLabelDelivery", remedy)
    fault_tolerance = spec.gcs_fault_tolerance_options
    if fault_tolerance and (standby := fault_tolerance.active_passive_head_options) and standby.enabled:
        field = "gcsFaultToleranceOptions.activePassiveHeadOptions.enabled"
        yield lacking(field, "GCSFaultToleranceActivePassiveHead", "set it to false")
