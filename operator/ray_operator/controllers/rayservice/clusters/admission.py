"""Gives a suspended cluster the node selectors, labels and annotations that Kueue writes into its templates.

On a running cluster those fields need an upgrade. A cluster without Pods can simply take them.
"""

import msgspec
from msgspec.structs import replace

from controller_runtime.patches import merge_patch
from ray_api.meta import Json
from ray_api.raycluster import RayClusterSpec
from ray_operator.controllers.rayservice.clusters.hashes import GROUPS, upgrade_hashes
from ray_operator.controllers.rayservice.model import ClusterUpdate, DecisionContext, ManagedCluster, Records
from ray_operator.resources.cluster_spec import spec_as_json
from ray_operator.state.stored import ClusterRecord

_FIELDS = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"))


def find_admission(
    ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord
) -> ClusterUpdate | None:
    """Returns that update, if those fields are all that keeps a suspended cluster from the spec."""
    if not (ctx.desired and record.suspended and managed.cluster.spec.suspend and managed.valid):
        return None
    if ctx.desired.fits(record):
        return None
    spec, wanted = spec_as_json(managed.cluster.spec), spec_as_json(ctx.service.spec.ray_cluster_config)
    for template, source in zip(_templates(spec), _templates(wanted), strict=False):
        for part, name in _FIELDS:
            if value := (source.get(part) or {}).get(name):
                template[part] = {**(template.get(part) or {}), name: value}
            elif template.get(part):
                template[part].pop(name, None)
    admitted = replace(record, upgrade_hashes=upgrade_hashes(msgspec.convert(spec, RayClusterSpec)))
    patch = {"spec": merge_patch(spec_as_json(managed.cluster.spec), spec)}
    why = "its templates changed while it was suspended"
    return ClusterUpdate(patch, admitted, why) if ctx.desired.fits(admitted) else None


def after_admission(ctx: DecisionContext, records: Records) -> dict[str, ClusterRecord]:
    """Returns the records as they will be, so that no new cluster is started for those fields."""
    found = ((name, find_admission(ctx, ctx.clusters[name], record)) for name, record in records.items())
    return {**records, **{name: admission.record for name, admission in found if admission}}


def _templates(spec: Json) -> list[Json]:
    return [group["template"] for group in (spec["headGroupSpec"], *spec.get(GROUPS, ()))]
