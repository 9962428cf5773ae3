"""Finds what is wrong with a resource, naming the field and the remedy.

`validate_*` list every problem: unsupported features first, tolerated problems last. With none but tolerated
ones, the templates and Services in the spec have the shape that the operator expects. `*_warnings` take a
spec that has passed, and list what will run, but probably not as meant.
"""

from ray_api.validation.cluster import validate_cluster
from ray_api.validation.decoding import decode_problem
from ray_api.validation.service import validate_service
from ray_api.validation.warnings import cluster_warnings, service_warnings

__all__ = ["cluster_warnings", "decode_problem", "service_warnings", "validate_cluster", "validate_service"]
