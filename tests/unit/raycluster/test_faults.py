"""A fault in one part of a running cluster's spec, or a missing right, stops only that part."""

import pytest

from tests.support.manifests import group, head, ray_cluster, template
from tests.unit.schedulers.planning import Namespace, reasons, writes

ALL = {"headgroup", "a", "b"}
WORKERS = {"a", "b"}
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
        ({"spec": {"headGroupSpec": head(template=template(env=[{"name": "REDIS_USERNAME"}]))}}, WORKERS),
        ({"spec": {"enableInTreeAutoscaling": True, "autoscalerOptions": {"env": [{}]}}}, WORKERS),
        ({"spec": {"gcsFaultToleranceOptions": {"storage": {}}}}, WORKERS),
        ({"spec": {"gcsFaultToleranceOptions": {}}} | annotated("ray.io/ft-enabled", "true"), WORKERS),
        ({"spec": {"headGroupSpec": {"headService": {"metadata": {"name": "Not valid"}}}}}, ALL),
        ({"spec": {"headGroupSpec": {"ingressOptions": {"pathType": "Any"}}}}, ALL),
        ({"spec": {"headGroupSpec": {"template": {"spec": {"containers": []}}}}}, set()),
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


def test_a_head_service_keeps_its_name_while_the_new_one_is_invalid():
    space = running(head=head(headService={"metadata": {"name": "mine"}}))
    space.edit(spec={"headGroupSpec": {"headService": {"metadata": {"name": "Not valid"}}}})
    assert repaired(space) == ALL and not writes(space.last, "Service") and not space.last.blockers
    assert all("mine.ns.svc" in str(pod) for pod in space.all("Pod") if "worker" in pod["metadata"]["name"])


def test_a_head_keeps_its_autoscalers_options_while_one_that_ray_reads_is_invalid():
    space = running(enableInTreeAutoscaling=True, autoscalerOptions={"env": [{"name": "MINE"}]})
    space.edit(spec={"autoscalerOptions": {"idleTimeoutSeconds": -1}})
    assert repaired(space) == ALL and "MINE" in str(space.all("Pod"))


def gated(**fields):
    async def available(context, kinds, namespace, mapper):
        return ""

    cluster = ray_cluster(groups=[group("a", 2), group("b", 2)], **fields)
    space = Namespace(cluster, gates={"RayClusterNetworkPolicy", "GCSFaultToleranceEmbeddedStorage"})
    space.optional_kinds.unavailable = available
    space.reconcile()
    return space


@pytest.mark.parametrize(
    "fault", [{"workerGroups": [{"groupName": "c"}]}, {"head": {"egressRules": [{"ports": [1]}]}}]
)
def test_an_invalid_network_policy_changes_no_policy_and_only_pods_that_have_one_are_repaired(fault):
    space = gated(networkPolicy={"worker": {"ingressRules": [{"ports": [{"port": 80}]}]}})
    del space.objects["NetworkPolicy", "demo-workers-b"]
    space.edit(spec={"networkPolicy": fault})
    assert repaired(space) == ALL - {"b"} and not writes(space.last, "NetworkPolicy")


@pytest.mark.parametrize("fault", [{"size": "lots"}, {"deletionPolicy": "retain"}, {"claimName": "a/b"}])
def test_invalid_storage_options_leave_the_claim_alone_and_stop_only_the_head(fault):
    space = gated(gcsFaultToleranceOptions={"backend": "rocksdb", "storage": {"deletionPolicy": "Retain"}})
    space.edit(spec={"gcsFaultToleranceOptions": {"storage": fault}})
    assert repaired(space) == WORKERS and not writes(space.last, "PersistentVolumeClaim")


@pytest.mark.parametrize("owner", ["RayService", "RayJob"])
def test_a_cluster_that_has_an_owner_is_never_suspended_for_being_idle(owner):
    space = running()
    space.label({"ray.io/originated-from-crd": owner})
    space.edit(spec={"idleSuspend": True})
    assert repaired(space) == ALL
