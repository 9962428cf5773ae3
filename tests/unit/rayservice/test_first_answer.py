"""Ray is polled more often while a pending cluster is about to serve, since a user is waiting."""

import msgspec
import pytest

from ray_operator.kube.times import timestamp
from ray_operator.kube.views import ContainerStatus
from ray_operator.rayclient.serve import ServeDetails
from tests.unit.rayservice.model import build_template, plain, run, typed
from tests.unit.rayservice.test_restore import deploying


def give_pods_the_age(model, age):
    pods = model.pods

    def started(pod):
        state = {"running": {"startedAt": timestamp(model.now - age)}}
        ray = msgspec.convert({"name": pod.ray_container.name, "state": state}, ContainerStatus)
        status = msgspec.structs.replace(pod.status, container_statuses=(ray,))
        return msgspec.structs.replace(pod, status=status)

    model.pods = lambda name: [started(pod) for pod in pods(name)]


@pytest.mark.parametrize(("upgrading", "age", "delay"), [(False, 10, 0.5), (False, 31, 2), (True, 10, 2)])
def test_only_a_first_cluster_whose_head_has_just_started_is_polled_more_often(upgrading, age, delay):
    model = deploying(12 if upgrading else 1)
    if upgrading:
        model.edit(rayClusterConfig={"headGroupSpec": {"template": build_template("next")}})
    give_pods_the_age(model, age)
    run(model, 3 if upgrading else 2)
    assert model.running[model.service["status"]["pendingServiceStatus"]["rayClusterName"]].up
    assert model.result.requeue_after == delay


@pytest.mark.parametrize(
    ("node", "age", "delay"),
    [("192.0.2.1", 50, 0.5), (None, 50, 2), ("192.0.2.1", 61, 2)],
    ids=["has room", "has none", "takes long"],
)
def test_a_pending_cluster_is_polled_more_often_while_its_last_replicas_start(node, age, delay):
    model = deploying(12)
    model.edit(rayClusterConfig={"headGroupSpec": {"template": build_template("next")}})
    run(model, 2)
    running = model.running[model.service["status"]["pendingServiceStatus"]["rayClusterName"]]
    running.serve.room = 0
    run(model, 6)
    report = plain(running.report())
    report["applications"]["echo"]["deployments"]["Echo"]["replicas"] = [
        {"state": "STARTING", "node_ip": node}
    ]
    running.report = lambda: typed(report, ServeDetails)
    give_pods_the_age(model, age)
    run(model, 1)
    assert model.result.requeue_after == delay
