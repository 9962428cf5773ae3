"""Two operator processes on one lease."""

import pytest

from tests.support.manifests import ray_cluster
from tests.support.waiting import eventually

LEASE = "ray-operator-leader"


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_only_the_leader_acts_and_the_other_takes_over_when_it_ends(kube, make_operator, ending):
    def holder():
        return kube.get("Lease", LEASE)["spec"]["holderIdentity"]

    leader = make_operator("--enable-metrics", leader_election=True).start()
    first_holder = eventually(holder)
    standby = make_operator("--enable-metrics", leader_election=True).start()
    eventually(lambda: standby.metric("rest_client_requests_total", method="GET", code="200") > 1)
    kube.create(ray_cluster())
    eventually(lambda: len(kube.names("Pod")), 2)
    [head] = kube.names("Pod", {"ray.io/node-type": "head"})
    assert (holder(), standby.metric("controller_runtime_reconcile_total")) == (first_holder, 0)
    assert ["kuberay_cluster_info" in each.metrics_text() for each in (leader, standby)] == [True, False]
    assert [each.metric("leader_election_master_status", name=LEASE) for each in (leader, standby)] == [1, 0]

    getattr(leader, ending)()
    if ending == "stop":
        assert holder() != first_holder, "a leader that is told to stop hands the lease back"
    else:
        # The unit tests wait out a whole lease, on a virtual clock.
        kube.patch("Lease", LEASE, {"spec": {"leaseDurationSeconds": 1}})
    kube.patch(
        "RayCluster", "demo", [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 2}]
    )
    eventually(lambda: len(kube.names("Pod")), 3, timeout=60)
    assert holder() not in (first_holder, "")
    assert kube.names("Pod", {"ray.io/node-type": "head"}) == [head]


def test_a_leader_that_loses_the_lease_exits_with_one_line(kube, make_operator):
    leader = make_operator(leader_election=True).start()
    eventually(lambda: leader.metric("leader_election_master_status"), 1)
    kube.patch("Lease", LEASE, {"spec": {"holderIdentity": "kuberay-operator-0"}})
    assert leader.wait() == 1
    assert leader.log().splitlines()[-1].startswith(f"ray-operator: lost the lease {LEASE}")
    assert "Traceback" not in leader.log()
