"""A fault in one part of a running cluster's spec, or a missing right, stops only that part."""

import pytest

from tests.support.manifests import group, head, ray_cluster
from tests.unit.schedulers.planning import Namespace, reasons

ALL = {"headgroup", "a", "b"}
BUDGET = "operator.ray.io/disruption-budget"


def with_b(**fields):
    return {"spec": {"workerGroupSpecs": [group("a", 2), group("b", 2) | fields]}}


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


def running(**fields):
    space = Namespace(ray_cluster(**{"groups": [group("a", 2), group("b", 2)], **fields}))
    space.reconcile()
    return space


def repaired(space):
    """Deletes a Pod of each group, and returns the groups that get a new one. No other object may go."""
    for pod in {each["metadata"]["labels"]["ray.io/group"]: each for each in space.all("Pod")}.values():
        del space.objects["Pod", pod["metadata"]["name"]]
    before = set(space.objects)
    space.last = space.reconcile()
    assert before <= space.objects.keys()
    created = (each for each in space.last.manifests() if each["kind"] == "Pod")
    return {each["metadata"]["labels"]["ray.io/group"] for each in created}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (with_b(minReplicas=3, maxReplicas=1), ALL - {"b"}),
        (with_b(numOfHosts=0), ALL - {"b"}),
        (with_b(template={}), ALL - {"b"}),
        (with_b(resources={"CPU": "lots"}), ALL - {"b"}),
        (with_b(groupName="headgroup"), ALL - {"b"}),
        (with_b(groupName="a"), {"headgroup"}),
        (with_b(replicas=30_000), {"headgroup"}),
        ({"spec": {"headGroupSpec": head(resources={"CPU": "lots"})}}, ALL - {"headgroup"}),
        ({"spec": {"upgradeStrategy": {"type": "Sometimes"}}}, ALL),
        ({"spec": {"headServiceCustomLabels": {"not a key": ""}}}, ALL),
        ({"spec": {"idleTerminationOptions": {"timeoutSeconds": -1}}}, ALL),
        (annotated("operator.ray.io/worker-updates", "rolling"), ALL),
        (annotated("operator.ray.io/max-unavailable", "some"), ALL),
        (annotated(BUDGET, "some"), ALL),
        ({"spec": {"authOptions": {"mode": "tokens"}}}, set()),
        ({"spec": {"tlsOptions": {"enabled": True}}}, set()),
        ({"spec": {"networkPolicy": {}}}, set()),
    ],
)
def test_what_is_valid_is_still_repaired_but_never_without_a_protection(edit, expected):
    space = running()
    space.edit(**edit)
    assert repaired(space) == expected
    assert space.last.problems


def test_a_faulty_group_keeps_the_objects_that_its_pods_use():
    space = running(groups=[group("a", 2), group("b", 2, numOfHosts=2)])
    space.edit(**with_b(numOfHosts=2, maxReplicas=-1))
    assert repaired(space) == ALL - {"b"}
    assert ("Service", "demo-headless") in space.objects


def test_a_missing_right_for_a_disruption_budget_stops_no_pod():
    async def unavailable(context, kinds, namespace, mapper):
        return "the operator may not create poddisruptionbudgets.policy"

    space = running()
    space.optional_kinds.unavailable = unavailable
    space.edit(**annotated(BUDGET, "1"))
    assert repaired(space) == ALL
    assert reasons(space.last) == ["DisruptionBudgetNotManaged"]
