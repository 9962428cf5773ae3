"""A digest changes with what a spec means, and not with its spelling."""

import pytest

from ray_operator.reconcile.takeover import without_autoscaler_fields
from ray_operator.state.digests import digest
from tests.unit.raycluster.building import cluster_of


@pytest.mark.parametrize(
    "field", ["labels", "headServiceAnnotations", "headServiceCustomLabels", "volumeAttributes"]
)
def test_a_key_with_an_empty_value_counts_and_an_empty_map_does_not(field):
    assert digest({field: {"a": ""}}) != digest({field: {}}) == digest({})


def test_idle_termination_is_no_edit_that_ends_a_takeover():
    idle = cluster_of(idleSuspend=True, idleTerminationOptions={"timeoutSeconds": 1})
    assert without_autoscaler_fields(idle.spec) == without_autoscaler_fields(cluster_of().spec)
