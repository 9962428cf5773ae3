"""What each scheduler gets for a RayCluster, and how that follows edits."""

import json

import pytest

from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.redis_cleanup import cleanup_job
from ray_operator.settings import Settings
from tests.support import recorded
from tests.support.manifests import group, head, ray_cluster, template
from tests.support.objects import labels_of
from tests.unit.raycluster.building import cluster_of
from tests.unit.schedulers.planning import Namespace, reasons, writes

GANG = "ray.io/gang-scheduling-enabled"
QUEUE, PRIORITY = "volcano.sh/queue-name", "ray.io/priority-class-name"
MODE, TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier-allowed"
TASK_GROUPS = "yunikorn.apache.org/task-groups"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
KUBERAYS_STATUS = {"observedGeneration": 1, "lastUpdateTime": "2025-01-01T00:00:00Z"}
WITH_POD_GROUPS = ["volcano", "scheduler-plugins"]


def started(scheduler, labels=None, **fields):
    space = Namespace(
        ray_cluster(labels={GANG: "true", **(labels or {})}, **fields), batch_scheduler=scheduler
    )
    space.reconcile()
    return space


def without_ours(annotations):
    return {key: value for key, value in annotations.items() if "ray.io/" not in key}


@pytest.mark.parametrize(
    "name", ["volcano-scheduler-queue", "yunikorn-scheduler", "kai-scheduler", "scheduler-plugins"]
)
def test_a_recorded_manifest_gives_what_kuberay_created(name):
    sample = recorded.platform(f"ray-cluster.{name}")
    [flag] = sample["flags"]
    space = Namespace(sample["given"], "default", batch_scheduler=flag.partition("=")[2])
    assert not space.reconcile().blockers
    assert len(space.all("Pod")) == sum(sample["made"]["podCounts"].values())
    for theirs in sample["made"]["pods"]:
        [ours] = [pod for pod in space.all("Pod") if labels_of(pod) == labels_of(theirs)]
        assert ours["spec"]["schedulerName"] == theirs["spec"]["schedulerName"]
        assert without_ours(ours["metadata"]["annotations"]) == without_ours(
            theirs["metadata"].get("annotations", {})
        )
    for ours, theirs in zip(space.all("PodGroup"), sample["made"].get("podgroups", ()), strict=True):
        assert ours | {"metadata": None} == theirs | {"metadata": None}
        [owner] = theirs["metadata"]["ownerReferences"]
        # Under scheduler-plugins, only ours is a controller reference.
        owner |= {"uid": "uid", "controller": True, "blockOwnerDeletion": True}
        assert ours["metadata"]["ownerReferences"] == [owner]
        assert (ours["metadata"]["name"], labels_of(ours)) == (theirs["metadata"]["name"], {})
        assert without_ours(ours["metadata"]["annotations"]) == {}


@pytest.mark.parametrize(
    ("scheduler", "labels", "name", "added"),
    [
        ("volcano", {QUEUE: "q", PRIORITY: ""}, "volcano", {QUEUE: "q"}),
        ("kai-scheduler", {"kai.scheduler/queue": "q"}, "kai-scheduler", {"kai.scheduler/queue": "q"}),
        ("yunikorn", {"yunikorn.apache.org/app-id": "a"}, "yunikorn", {"applicationId": "a"}),
        ("scheduler-plugins", {}, "scheduler-plugins-scheduler", {"scheduling.x-k8s.io/pod-group": "demo"}),
    ],
)
def test_every_pod_goes_to_the_scheduler_whatever_its_template_says(scheduler, labels, name, added):
    own = head(template=template(pod={"schedulerName": "mine"}))
    plain = {labels_of(pod)["ray.io/group"]: labels_of(pod) for pod in started("", head=own).all("Pod")}
    space = started(scheduler, labels, head=own)
    for pod in space.all("Pod"):
        assert pod["spec"]["schedulerName"] == name
        assert labels_of(pod) == plain[labels_of(pod)["ray.io/group"]] | added
    assert not space.reconcile().actions


@pytest.mark.parametrize("scheduler", ["yunikorn", "scheduler-plugins"])
@pytest.mark.parametrize(("value", "forms"), [("true", True), ("", True), ("False", False), (None, False)])
def test_the_gang_label_turns_a_gang_on_unless_it_is_false(scheduler, value, forms):
    space = Namespace(ray_cluster(labels={} if value is None else {GANG: value}), batch_scheduler=scheduler)
    space.reconcile()
    pod = space.all("Pod")[0]
    assert bool(space.all("PodGroup") or TASK_GROUPS in pod["metadata"]["annotations"]) == forms
    assert pod["spec"]["schedulerName"].startswith(scheduler)


def test_yunikorns_placeholders_go_where_the_pods_may_unless_the_user_wrote_the_list():
    placed = {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"operator": "Exists"}]}
    space = started("yunikorn", groups=[group(template=template(pod=placed))])
    first, second = json.loads(space.all("Pod")[0]["metadata"]["annotations"][TASK_GROUPS])
    assert first.keys() == {"name", "minMember", "minResource"} and placed.items() <= second.items()
    for pod in started("yunikorn", annotations={TASK_GROUPS: "[mine]"}).all("Pod"):
        assert pod["metadata"]["annotations"][TASK_GROUPS] == "[mine]"


@pytest.mark.parametrize(
    ("scheduler", "label"),
    [("yunikorn", "yunikorn.apache.org/queue"), ("kai-scheduler", "kai.scheduler/queue")],
)
def test_a_queue_that_only_new_pods_get_is_reported(scheduler, label):
    space = started(scheduler, {label: "a"})
    space.label({label: "b"})
    forecast = space.reconcile()
    assert not forecast.actions and reasons(forecast) == ["QueueChanged"]
    assert label in forecast.blockers[0].message


def test_volcanos_pod_group_follows_labels_and_annotations():
    space = started(
        "volcano",
        {QUEUE: "a", PRIORITY: "high", MODE: "soft", TIER: "2"},
        annotations={"a": "b", LAST_APPLIED: "{}"},
    )
    chosen = {
        "queue": "a",
        "priorityClassName": "high",
        "networkTopology": {"mode": "soft", "highestTierAllowed": 2},
    }
    assert chosen.items() <= space.one("PodGroup")["spec"].items()
    assert without_ours(space.one("PodGroup")["metadata"]["annotations"]) == {"a": "b"}

    space.label({QUEUE: "b", PRIORITY: None, TIER: None})
    space.edit(metadata={"annotations": {"a": None}})
    assert not space.reconcile().blockers
    spec = space.one("PodGroup")["spec"]
    assert (spec["queue"], spec["networkTopology"], "priorityClassName" in spec) == (
        "b",
        {"mode": "soft"},
        False,
    )
    assert without_ours(space.one("PodGroup")["metadata"]["annotations"]) == {}

    space.label({MODE: None})
    space.reconcile()
    assert "networkTopology" not in space.one("PodGroup")["spec"]


@pytest.mark.parametrize(("before", "after"), [("a", "b"), ("a", None), (None, "b")])
def test_a_gang_that_runs_stays_in_its_queue_until_its_pods_are_gone(before, after):
    space = started("volcano", {QUEUE: before} if before else {})
    space.one("PodGroup")["spec"].setdefault("queue", "default")
    space.run_pods()
    space.label({QUEUE: after})
    for _ in range(2):
        assert reasons(space.reconcile()) == ["QueueChanged"]
        assert space.one("PodGroup")["spec"]["queue"] == (before or "default")
    space.objects = {key: obj for key, obj in space.objects.items() if obj["kind"] != "Pod"}
    assert not space.reconcile().blockers
    assert space.one("PodGroup")["spec"].get("queue") == after


def test_what_volcano_writes_back_is_left_alone():
    space = started("volcano", {MODE: "hard"})
    space.run_pods()
    spec = space.one("PodGroup")["spec"]
    spec |= {"queue": "of-the-namespace", "minResources": {"cpu": 2, "memory": "2048Mi"}}
    spec["networkTopology"]["highestTierAllowed"] = 1
    forecast = space.reconcile()
    assert not forecast.actions and not forecast.blockers


def test_a_tier_that_is_no_number_starts_nothing_and_stops_no_repair():
    bad = {MODE: "hard", TIER: "top"}
    space = Namespace(ray_cluster(labels=bad), batch_scheduler="volcano")
    [problem] = space.reconcile().problems
    assert TIER in problem.field and not space.objects

    space = started("volcano")
    space.label(bad)
    del space.objects["Pod", space.all("Pod")[-1]["metadata"]["name"]]
    assert writes(space.reconcile(), "Pod") == ["Create"]


@pytest.mark.parametrize(("scheduler", "fewest"), [("volcano", 0), ("scheduler-plugins", 1)])
def test_a_pod_group_shrinks_and_a_suspension_empties_it(scheduler, fewest):
    space = started(scheduler, groups=[group(replicas=4)])
    space.edit(spec={"workerGroupSpecs": [group(replicas=1)]})
    space.reconcile()
    assert space.one("PodGroup")["spec"] == {"minMember": 2, "minResources": {"cpu": "2", "memory": "2Gi"}}
    space.edit(spec={"suspend": True})
    space.reconcile()
    assert space.one("PodGroup")["spec"] == {"minMember": fewest}
    assert not started(scheduler, suspend=True).all("PodGroup")


@pytest.mark.parametrize("scheduler", WITH_POD_GROUPS)
@pytest.mark.parametrize("runs", [False, True])
def test_pods_wait_for_the_pod_groups_update_unless_the_gang_runs(scheduler, runs):
    space = started(scheduler)
    if runs:
        space.run_pods()
        space.edit(spec={"workerGroupSpecs": [group(replicas=2)]})
    else:
        space.edit(spec={"suspend": True})
        space.reconcile()
        space.objects = {key: obj for key, obj in space.objects.items() if obj["kind"] != "Pod"}
        space.edit(spec={"suspend": False})
    update, *creates = (
        step for step in space.reconcile().steps if step.subject.endswith(("Pod", "PodGroup"))
    )
    assert update.subject == "PodGroup"
    assert {update.key in step.after for step in creates} == {not runs}


@pytest.mark.parametrize("scheduler", WITH_POD_GROUPS)
def test_switching_off_lets_waiting_pods_start_and_then_deletes_the_pod_group(scheduler):
    space = started(scheduler)
    space.settings = {}
    space.edit(
        metadata={"annotations": {"operator.ray.io/state": json.dumps({"v": 1, "features": [scheduler]})}}
    )
    assert reasons(space.reconcile()) == ["Replacing"]
    assert space.one("PodGroup")["spec"]["minMember"] <= 1
    space.run_pods()
    forecast = space.reconcile()
    assert (writes(forecast, "PodGroup"), writes(forecast, "Pod")) == (["Delete"], [])


@pytest.mark.parametrize("scheduler", WITH_POD_GROUPS)
def test_no_pod_joins_another_owners_gang(scheduler):
    theirs = started(scheduler).one("PodGroup")
    theirs["metadata"]["ownerReferences"][0] |= {"kind": "RayJob", "uid": "another"}
    space = Namespace(ray_cluster(labels={GANG: "true"}), batch_scheduler=scheduler)
    space.add(theirs)
    forecast = space.reconcile()
    assert reasons(forecast) == ["NameConflict"]
    assert not writes(forecast, "Pod") and not writes(forecast, "PodGroup")


@pytest.mark.parametrize("scheduler", WITH_POD_GROUPS)
def test_a_restored_pod_group_is_adopted_and_a_users_is_used_as_it_is(scheduler):
    space = started(scheduler)
    del space.one("PodGroup")["metadata"]["ownerReferences"]
    space.reconcile()
    assert space.one("PodGroup")["metadata"]["ownerReferences"][0]["controller"]

    space.one("PodGroup")["metadata"] |= {"ownerReferences": [], "annotations": {}}
    assert not space.reconcile().blockers
    space.one("PodGroup")["spec"]["minMember"] = 5
    forecast = space.reconcile()
    assert reasons(forecast) == ["NameConflict"] and not forecast.actions


def test_a_takeover_corrects_the_size_at_once_and_the_rest_with_the_next_edit():
    space = started("volcano")
    space.run_pods()
    space.one("PodGroup")["metadata"]["annotations"] = {LAST_APPLIED: "{}"}
    space.one("PodGroup")["spec"]["minMember"] = 7
    space.edit(status=KUBERAYS_STATUS)
    space.label({PRIORITY: "high"})
    forecast = space.reconcile()
    assert reasons(forecast) == ["AwaitingEdit"] and "priorityClassName" in forecast.blockers[0].message
    assert space.one("PodGroup")["spec"] == {"minMember": 2, "minResources": {"cpu": "2", "memory": "2Gi"}}
    assert not space.one("PodGroup")["metadata"]["annotations"] and not writes(forecast, "Pod")


def test_a_takeover_under_scheduler_plugins_corrects_a_size_that_kuberay_never_updated():
    space = started("scheduler-plugins")
    found = space.one("PodGroup")
    del found["metadata"]["annotations"], found["metadata"]["ownerReferences"][0]["controller"]
    found["spec"]["minMember"] = 7
    space.edit(status=KUBERAYS_STATUS)
    forecast = space.reconcile()
    assert (writes(forecast, "PodGroup"), writes(forecast, "Pod"), reasons(forecast)) == (["Patch"], [], [])
    [owner] = space.one("PodGroup")["metadata"]["ownerReferences"]
    assert owner["controller"] and space.one("PodGroup")["spec"]["minMember"] == 2


def test_the_redis_clean_up_does_not_wait_for_a_gang():
    cluster = cluster_of(gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    assert cleanup_job(PodContext.of(cluster, Settings(batch_scheduler="volcano"))) == cleanup_job(
        PodContext.of(cluster, Settings())
    )
