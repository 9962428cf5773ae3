"""However large a spec is, the work of one reconcile is bounded."""

from collections import Counter

import pytest

from ray_api.validation import validate_cluster
from ray_operator.controllers.raycluster.redis_storage import with_same_keys
from tests.support.manifests import group
from tests.unit.raycluster.building import cluster_of, created, decision_for


def groups(number, replicas=1, **fields):
    return [group(f"g{index}", replicas, **fields) for index in range(number)]


def new_workers(decision):
    labels = (pod["metadata"]["labels"] for pod in created(decision, "Pod"))
    return Counter(each["ray.io/group"] for each in labels if each["ray.io/node-type"] == "worker")


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        ({"groups": groups(501, 0)}, "at most 500"),
        ({"groups": groups(100, numOfHosts=10_000)}, "at most 20,000"),
        ({"groups": groups(1, 20_001)}, "at most 20,000"),
        ({"groups": groups(1, 0, minReplicas=20_001), "enableInTreeAutoscaling": True}, "at most 20,000"),
    ],
)
def test_a_cluster_past_a_limit_is_refused_with_that_limit(spec, limit):
    [problem] = validate_cluster(cluster_of(**spec))
    assert problem.field == "spec.workerGroupSpecs" and limit in problem.message


def test_the_head_is_still_validated_when_there_are_too_many_groups():
    problems = validate_cluster(cluster_of(groups=groups(501), head={"template": {}}))
    assert any(each.field.startswith("spec.headGroupSpec.template") for each in problems)


def test_many_large_groups_share_the_pods_of_one_reconcile():
    assert new_workers(decision_for(cluster_of(groups=groups(500, 40)))) == {f"g{n}": 2 for n in range(500)}


def test_idle_groups_do_not_slow_the_one_that_grows():
    decision = decision_for(cluster_of(groups=[*groups(100, 0), group("busy", 1000)]))
    assert new_workers(decision) == {"busy": 256}


def test_an_autoscaler_that_asks_for_too_much_is_held_at_the_limit_and_small_groups_still_grow():
    cluster = cluster_of(
        groups=[*groups(4, numOfHosts=10_000), group("small", 3)], enableInTreeAutoscaling=True
    )
    decision = decision_for(cluster)
    assert new_workers(decision) == {"small": 3, "g0": 10_000}
    assert "g1 gets 0 of 1 replicas, because a cluster may have at most 20,000" in str(decision.plan.blockers)


@pytest.mark.parametrize("pod", [{}, {"containers": []}, {"containers": [{"name": "ray", "env": "text"}]}])
def test_a_malformed_cluster_does_not_fail_the_deletion_of_another(pod):
    redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "externalStorageNamespace": "a"}}
    others = [cluster_of("malformed", head={"template": {"spec": pod}}, **redis), cluster_of("twin", **redis)]
    assert list(with_same_keys(cluster_of("own", **redis), others)) == others[1:]
