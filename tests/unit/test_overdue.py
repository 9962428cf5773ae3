"""Which terminating Pods count as lost with their node."""

import pytest

from ray_api.meta import ObjectMeta
from ray_operator.kube.overdue import without_stranded
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import Pod, PodSpec, PodStatus, StatusCondition

NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("overdue", "phase", "ready", "stranded"),
    [
        pytest.param(15, "Running", "False", True, id="its node is silent"),
        pytest.param(15, "Pending", None, True, id="its node never started it"),
        pytest.param(14, "Running", "False", False, id="its kubelet may still report"),
        pytest.param(900, "Running", "True", False, id="its node has not been missed"),
        pytest.param(900, "Failed", "False", False, id="it has ended and a finalizer holds it"),
        pytest.param(None, "Running", "False", False, id="it tolerates a silent node"),
    ],
)
def test_a_pod_is_stranded_only_if_it_is_overdue_and_unready(overdue, phase, ready, stranded):
    conditions = (StatusCondition(type="Ready", status=ready),) if ready else ()
    pod = Pod(
        metadata=ObjectMeta(name="a", deletion_timestamp=overdue and timestamp(NOW - overdue)),
        spec=PodSpec(containers=()),
        status=PodStatus(phase=phase, conditions=conditions),
    )
    assert without_stranded([pod], NOW) == ([] if stranded else [pod])


@pytest.mark.parametrize(("reason", "stranded"), [("", True), ("ContainersNotReady", False)])
def test_a_services_long_grace_period_does_not_delay_the_repair_of_a_lost_node(reason, stranded):
    deleted_45_s_ago = timestamp(NOW + 600 - 45)
    pod = Pod(
        metadata=ObjectMeta(name="a", labels={"ray.io/serve": "true"}, deletion_timestamp=deleted_45_s_ago),
        spec=PodSpec(containers=(), termination_grace_period_seconds=600),
        status=PodStatus(
            phase="Running", conditions=(StatusCondition(type="Ready", status="False", reason=reason),)
        ),
    )
    assert without_stranded([pod], NOW) == ([] if stranded else [pod])
