"""Writes the spec of a RayCluster that the operator creates or edits."""

from ray_api import unknown_fields
from ray_api.meta import Json
from ray_api.raycluster import RayClusterSpec


def spec_as_json(spec: RayClusterSpec) -> Json:
    """Returns a deep copy of the spec as it was written, with every key that Ray's autoscaler expects.

    The autoscaler raises KeyError without `workerGroupSpecs` or, before Ray 2.45, `rayStartParams`.
    """
    data = unknown_fields.as_written(spec)
    if spec.enable_in_tree_autoscaling:
        for group in (data["headGroupSpec"], *data.setdefault("workerGroupSpecs", [])):
            group.setdefault("rayStartParams", {})
    return data
