"""Disruption budgets, against real evictions and Kubernetes' own disruption controller."""

import pytest

from tests.support.kube import ApiError
from tests.support.manifests import cluster_spec, group, ray_job, ray_service
from tests.support.node import PENDING, READY
from tests.support.objects import name_of
from tests.support.ray_clusters import Cluster
from tests.support.waiting import eventually

BUDGET = "operator.ray.io/disruption-budget"


def budgets(cluster):
    """Each group's minAvailable, and how many evictions Kubernetes allows now."""
    found = {}
    for budget in cluster.kube.list("PodDisruptionBudget", cluster.selector):
        assert budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
        numbers = budget["spec"]["minAvailable"], budget["status"]["disruptionsAllowed"]
        found[budget["metadata"]["labels"]["ray.io/group"]] = numbers
    return found


@pytest.mark.long
def test_evictions_take_a_group_a_few_at_a_time_and_get_through_all_of_it(cluster):
    kube = cluster.kube
    cluster.start(annotations={BUDGET: "50%"}, groups=[group(replicas=4), group("lone")])
    eventually(lambda: budgets(cluster), {"small": (2, 2), "lone": (0, 1)})
    first, (a, b, c, d) = cluster.names(), sorted(cluster.names("small"))
    cluster.run_pods_as(lambda pod: READY if name_of(pod) in first else PENDING)
    for pod in (a, b, *cluster.names("lone"), *cluster.names("headgroup")):
        eventually(lambda pod=pod: kube.evict(pod) or True)
    with pytest.raises(ApiError, match="429"):
        kube.evict(c)
    cluster.run_pods_as(lambda pod: READY)
    for pod in (c, d):
        eventually(lambda pod=pod: kube.evict(pod) or True)
    assert not cluster.settled().names() & first

    cluster.patch(workerGroupSpecs=[group(replicas=6)])
    eventually(lambda: budgets(cluster), {"small": (3, 3)})

    theirs = {"selector": {"matchLabels": cluster.selector}, "minAvailable": 1}
    metadata = {"name": f"{cluster.name}-theirs"}
    kube.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": theirs}
    )
    eventually(lambda: budgets(cluster.reconcile_again()), {})
    cluster.reaches("UpToDate", "False", reason="OtherDisruptionBudget", saying=[metadata["name"]])
    eventually(lambda: kube.evict(min(cluster.names("small"))) or True)
    kube.delete("PodDisruptionBudget", metadata["name"])
    eventually(lambda: budgets(cluster.reconcile_again()), {"small": (3, 3)})

    cluster.annotate({BUDGET: "0"}).reaches("Accepted", "False", saying=[BUDGET, "1 or more"])
    cluster.annotate({BUDGET: None})
    eventually(lambda: budgets(cluster), {})


@pytest.mark.parametrize("make", [ray_service, ray_job])
def test_a_rayservice_or_a_rayjob_passes_its_budget_on_to_its_running_cluster(site, make):
    kube, spec = site.kube, cluster_spec(groups=[group(replicas=3)])
    owner = kube.create(make(f"budget-{make.__name__[4:]}", annotations={BUDGET: "1"}, cluster=spec))
    origin = {"ray.io/originated-from-cr-name": name_of(owner)}
    [name] = eventually(lambda: kube.names("RayCluster", origin))
    cluster = Cluster(kube, site.node, name)
    eventually(lambda: budgets(cluster), {"small": (2, 1)})
    for value, expected in (("2", {"small": (1, 2)}), (None, {})):
        kube.patch(owner["kind"], name_of(owner), {"metadata": {"annotations": {BUDGET: value}}})
        eventually(lambda: budgets(cluster), expected)
    assert kube.names("RayCluster", origin) == [name]
    kube.delete(owner["kind"], name_of(owner))
