"""Pods as real clusters leave them: with injected sidecars, restarted, preempted, or slow to stop."""

import asyncio
import dataclasses

import msgspec
import pytest
from msgspec.structs import replace

from ray_api.raycluster import RayClusterStatus
from ray_operator.controllers.raycluster import status
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.kube.kinds import JOB, POD
from ray_operator.kube.times import timestamp
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.reconcile.conditions import find
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.plan import Delete
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import group, head, template
from tests.unit.raycluster.building import (
    actions,
    built_worker,
    cluster_of,
    created,
    decision_for,
    observed_for,
)

NOW = 1_000_000
INDEX = "ray.io/worker-group-replica-index"
RUNNING = {"state": {"running": {}}, "ready": True}
CRASHED = {"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
FINISHED = {"state": {"terminated": {"exitCode": 0}}}
RESTARTED = RUNNING | {"lastState": CRASHED["state"]}
AUTOSCALED = {"enableInTreeAutoscaling": True}
V2 = AUTOSCALED | {"autoscalerOptions": {"version": "v2"}}


def started(cluster):
    """Return the cluster's Pods, head first, all of them ready."""
    pods = created(decision_for(cluster), "Pod")
    for pod in pods:
        pod["metadata"]["creationTimestamp"] = timestamp(NOW - 60)
        set_status(pod)
    return pods


def set_status(pod, phase="Running", **containers):
    statuses = [
        {"name": each["name"], **containers.get(each["name"], RUNNING)} for each in pod["spec"]["containers"]
    ]
    ready = {"type": "Ready", "status": str(all(each.get("ready") for each in statuses))}
    pod["status"] = {"phase": phase, "containerStatuses": statuses, "conditions": [ready]}


def inject_proxy(pod):
    pod["spec"] = pod["spec"] | {"containers": [{"name": "proxy", "image": "a"}, *pod["spec"]["containers"]]}
    set_status(pod)


def terminate(pod, deadline=NOW + 30):
    pod["metadata"]["deletionTimestamp"] = timestamp(deadline)


def names(*pods):
    return {pod["metadata"]["name"] for pod in pods}


def deleted(decision):
    return {each.target.name for each in actions(decision, Delete, "Pod")}


def status_of(cluster, pods):
    observed = observed_for(cluster, pods, now=NOW)
    return status.compute(observed, decide(observed, Settings()), Outcome())[0]


def why_not_ready(cluster, pods):
    return find(status_of(cluster, pods).conditions, "Ready").message


@pytest.mark.parametrize(("spec", "policy"), [(AUTOSCALED, "Always"), (V2, "OnFailure")])
def test_under_autoscaler_v2_the_kubelet_restarts_a_sidecar_and_the_pod_stays(spec, policy):
    cluster = cluster_of(**spec)
    the_head, worker = pods = started(cluster)
    assert {pod["spec"].get("restartPolicy", "Always") for pod in pods} == {policy}
    inject_proxy(worker)
    for state in (CRASHED, RESTARTED):
        set_status(the_head, autoscaler=state)
        set_status(worker, proxy=state)
        assert not deleted(decision_for(cluster, pods, now=NOW))


@pytest.mark.parametrize("spec", [AUTOSCALED, V2])
@pytest.mark.parametrize("state", [CRASHED, RESTARTED])
def test_under_autoscaler_v2_a_pod_is_replaced_once_ray_has_exited_in_it(spec, state):
    cluster = cluster_of(**spec)
    pods = started(cluster)
    for pod in pods:
        set_status(pod, ray=state)
    assert deleted(decision_for(cluster, pods, now=NOW)) == names(*pods)
    assert "container ray exited with code 137 (OOMKilled)" in why_not_ready(cluster, pods)


def test_ray_restarts_in_place_under_a_policy_that_the_user_or_kuberay_chose():
    cluster = cluster_of(**AUTOSCALED, groups=[group(template=template(pod={"restartPolicy": "Always"}))])
    the_head, _ = pods = started(cluster)
    the_head["metadata"]["annotations"] = {}
    for pod in pods:
        set_status(pod, ray=RESTARTED)
    assert not deleted(decision_for(cluster, pods, now=NOW))


def test_a_head_whose_autoscaler_cannot_restart_stays_and_status_gives_the_remedy():
    cluster = cluster_of(**V2, head=head(template=template(pod={"restartPolicy": "Never"})))
    pods = started(cluster)
    set_status(pods[0], autoscaler=CRASHED)
    assert not deleted(decision_for(cluster, pods, now=NOW))
    assert "restartPolicy is Never, so delete the Pod" in why_not_ready(cluster, pods)


async def test_the_dashboard_of_a_head_is_still_called_after_a_sidecar_has_exited():
    cluster = cluster_of(**V2)
    the_head, _ = started(cluster)

    async def ask(**containers):
        set_status(the_head, **containers)
        the_head["status"]["podIP"] = "127.0.0.1"
        pod = POD.decode(msgspec.json.encode(the_head))
        return await Dashboard().ask(None, cluster, pod, lambda endpoint: asyncio.sleep(0, "answer"))

    assert await ask(autoscaler=CRASHED) == "answer"
    assert await ask(autoscaler=RUNNING | {"ready": False}) == "answer"
    with pytest.raises(RayError, match="not ready"):
        await ask(ray=RUNNING | {"ready": False})


@pytest.mark.parametrize(
    ("policy", "phase", "state", "replaced"),
    [
        ("Never", "Running", CRASHED, True),
        ("Never", "Pending", CRASHED, True),
        ("OnFailure", "Running", FINISHED, True),
        ("OnFailure", "Running", CRASHED, False),
        ("Always", "Running", FINISHED, False),
    ],
)
def test_behind_a_proxy_only_rays_own_container_ends_a_pod(policy, phase, state, replaced):
    cluster = cluster_of(groups=[group(template=template(pod={"restartPolicy": policy}))])
    _, worker = pods = started(cluster)
    inject_proxy(worker)
    set_status(worker, phase, ray=state)
    assert deleted(decision_for(cluster, pods, now=NOW)) == (names(worker) if replaced else set())
    set_status(worker, phase, proxy=state)
    assert not deleted(decision_for(cluster, pods, now=NOW))


def test_rays_container_is_still_found_after_the_template_has_renamed_it():
    never = {"restartPolicy": "Never"}
    _, worker = pods = started(cluster_of(groups=[group(template=template(pod=never))]))
    inject_proxy(worker)
    set_status(worker, ray=CRASHED)
    renamed = cluster_of(groups=[group(template=template(name="new", pod=never))])
    assert deleted(decision_for(renamed, pods, now=NOW)) == names(worker)


def test_a_proxy_on_the_head_does_not_hide_a_change_of_ray_version():
    pods = started(cluster_of())
    inject_proxy(pods[0])
    edited = cluster_of(groups=[group(template=template(image="rayproject/ray:2.61.0"))])
    assert "RayVersionChanged" in [each.reason for each in decision_for(edited, pods, now=NOW).plan.blockers]


def preempt(pod):
    set_status(pod, "Failed", ray=CRASHED)
    pod["status"]["conditions"].append({"type": "DisruptionTarget", "status": "True"})


def shut_down(pod):
    """Before Kubernetes 1.26, a Pod on a node that shuts down gets only this reason."""
    pod["status"] = {"phase": "Failed", "reason": "Terminated"}


@pytest.mark.parametrize("disrupt", [preempt, shut_down])
def test_disrupted_pods_are_replaced_at_once_and_start_no_back_off(disrupt):
    cluster = cluster_of()
    pods = started(cluster)
    for pod in pods:
        disrupt(pod)
    decision = decision_for(cluster, pods, now=NOW)
    assert deleted(decision) == names(*pods)
    assert not decision.state.failures


def test_a_disrupted_worker_does_not_wait_for_the_back_off_of_one_that_crashed():
    spec = {"groups": [group(replicas=2)]}
    _, crashed, preempted = pods = started(cluster_of(**spec))
    set_status(crashed, "Failed", ray=CRASHED)
    state = stored.write(decision_for(cluster_of(**spec), pods, now=NOW).state)
    preempt(preempted)
    decision = decision_for(cluster_of(**spec, annotations={stored.STATE: state}), pods, now=NOW)
    assert deleted(decision) == names(preempted)
    assert stored.write(decision.state) == state


def test_a_host_that_exits_because_its_peer_was_preempted_has_not_crashed():
    cluster = cluster_of(groups=[group(numOfHosts=2)])
    _, first, second = pods = started(cluster)
    preempt(first)
    set_status(second, "Failed", ray=CRASHED)
    decision = decision_for(cluster, pods, now=NOW)
    assert deleted(decision) == names(first, second)
    assert not decision.state.failures


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_terminating_worker_keeps_its_place_until_it_is_overdue(hosts):
    cluster = cluster_of(groups=[group(numOfHosts=hosts)])
    pods = started(cluster)
    terminate(pods[1])
    waiting = decision_for(cluster, pods, now=NOW)
    assert not created(waiting, "Pod")
    for pod in pods[1:]:
        terminate(pod)
    assert "is terminating" in why_not_ready(cluster, pods)
    assert not created(decision_for(cluster, pods, now=NOW + 29), "Pod")
    assert waiting.plan.requeue_after == 45
    assert len(created(decision_for(cluster, pods, now=NOW + waiting.plan.requeue_after), "Pod")) == hosts


def test_a_group_grows_around_the_index_of_a_terminating_worker():
    pods = started(cluster_of())
    terminate(pods[1])
    [new] = created(decision_for(cluster_of(groups=[group(replicas=2)]), pods, now=NOW), "Pod")
    assert new["metadata"]["labels"][INDEX] == "1"


def test_a_worker_is_not_replaced_in_the_reconcile_that_deletes_it_unless_it_has_stopped():
    _, worker = pods = started(cluster_of())
    cluster = cluster_of(groups=[group(scaleStrategy={"workersToDelete": [*names(worker)]})])
    decision = decision_for(cluster, pods, now=NOW)
    assert deleted(decision) == names(worker) and not created(decision, "Pod")
    set_status(worker, "Failed", ray=CRASHED)
    assert len(created(decision_for(cluster, pods, now=NOW), "Pod")) == 1


@pytest.mark.parametrize("before", ["ready", ""])
def test_a_suspension_leaves_the_state_as_it_was_until_the_pods_are_gone(before):
    pods = started(cluster_of())
    cluster = replace(cluster_of(suspend=True), status=RayClusterStatus(state=before))
    assert status_of(cluster, pods).state == before
    terminate(pods[1])
    assert status_of(cluster, pods[1:]).state == before
    assert status_of(cluster, []).state == "suspended"


@pytest.mark.parametrize(
    ("rays", "waits"),
    [
        (
            {"limits": {"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": 1}},
            {"limits": {"cpu": "2", "memory": "8Gi"}},
        ),
        ({"limits": None, "requests": {"memory": "1Gi"}}, {"requests": {"memory": "1Gi"}}),
        ({"limits": None}, {}),
    ],
)
def test_the_wait_for_gcs_has_the_cpu_and_memory_of_the_ray_container(rays, waits):
    pod = built_worker(groups=[group(template=template(resources=rays))])
    assert pod["spec"]["initContainers"][-1]["resources"] == waits


def test_a_deleted_cluster_says_what_its_redis_clean_up_waits_for():
    cluster = cluster_of(gcsFaultToleranceOptions={})
    finalizers = ("ray.io/gcs-ft-redis-cleanup-finalizer",)
    metadata = replace(cluster.metadata, deletion_timestamp=timestamp(NOW), finalizers=finalizers)
    cluster = replace(cluster, metadata=metadata)
    [job] = created(decision_for(cluster, now=NOW), "Job")
    pod = job["spec"]["template"]
    pod["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    for pods, expected in (([], "has no Pod"), ([POD.decode(msgspec.json.encode(pod))], "Unschedulable")):
        observed = dataclasses.replace(
            observed_for(cluster, now=NOW), pods=pods, cleanup_job=JOB.decode(msgspec.json.encode(job))
        )
        conditions = status.compute(observed, decide(observed, Settings()), Outcome())[0].conditions
        assert expected in find(conditions, "Ready").message
