"""What each scheduler gets for a RayJob."""

import asyncio
import json

import pytest

from ray_api.annotations import SUBMIT_TO
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayjob.decide import decide
from ray_operator.controllers.rayjob.gang.observe import observe_pod_group
from ray_operator.controllers.rayjob.model import PodGroupRead
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.settings import Settings
from tests.support.manifests import cluster_spec, group, ray_job, template
from tests.support.objects import labels_of
from tests.unit.rayjob.situations import situation
from tests.unit.schedulers.planning import GANG, Namespace, decoded, initializing, reasons, submitter, writes

GROUP_NAME, TASK_GROUPS = "scheduling.k8s.io/group-name", "yunikorn.apache.org/task-groups"
SHARED = {"clusterSelector": {"ray.io/cluster": "shared"}}
LONG_AGO = "2025-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("fields", "cpu"),
    [
        ({}, "2500m"),
        ({"submitterPodTemplate": template(pod={"restartPolicy": "Never"})}, "3"),
        ({"submissionMode": "SidecarMode"}, "2500m"),
        ({"submissionMode": "HTTPMode"}, "2"),
    ],
)
def test_under_volcano_the_job_has_the_pod_group_and_keeps_room_for_its_submitter(fields, cpu):
    space = initializing("volcano", {"volcano.sh/queue-name": "q"}, **fields)
    found = space.one("PodGroup")
    assert (found["metadata"]["name"], found["metadata"]["ownerReferences"][0]["kind"]) == (
        "ray-demo-pg",
        "RayJob",
    )
    assert (found["spec"]["minMember"], found["spec"]["minResources"]["cpu"], found["spec"]["queue"]) == (
        2,
        cpu,
        "q",
    )
    assert {pod["metadata"]["annotations"][GROUP_NAME] for pod in space.all("Pod")} == {"ray-demo-pg"}
    assert not writes(space.reconcile(), "PodGroup")


def test_the_submitter_joins_volcanos_pod_group():
    found = submitter(initializing("volcano"))
    assert found["spec"]["schedulerName"] == "volcano"
    assert found["metadata"]["annotations"] == {
        GROUP_NAME: "ray-demo-pg",
        "volcano.sh/task-spec": "submittergroup",
        SUBMIT_TO: "",
    }


def test_the_cluster_is_created_only_once_its_pod_group_is():
    space = Namespace(ray_job(), batch_scheduler="volcano")
    pod_group, cluster = (step for step in space.reconcile().steps if step.subject)
    assert list(cluster.after) == [pod_group.key]

    theirs = space.one("PodGroup")
    theirs["metadata"]["ownerReferences"][0] |= {"kind": "RayCluster", "uid": "another"}
    space = Namespace(ray_job(), batch_scheduler="volcano")
    space.add(theirs)
    assert reasons(space.reconcile())[0] == "NameConflict" and not space.all("RayCluster")


def test_a_finished_job_holds_room_only_for_what_is_left_of_its_cluster():
    space = initializing("volcano", cluster=cluster_spec(groups=[group(replicas=2)]))
    space.edit(status={"jobDeploymentStatus": "Complete", "endTime": LONG_AGO})
    space.reconcile()
    assert space.one("PodGroup")["spec"] == {"minMember": 3, "minResources": {"cpu": "3", "memory": "3Gi"}}

    space.one("RayCluster")["spec"]["workerGroupSpecs"][0]["suspend"] = True
    space.reconcile()
    assert space.one("PodGroup")["spec"]["minMember"] == 1

    space.one("RayCluster")["metadata"]["deletionTimestamp"] = LONG_AGO
    [step] = (step for step in space.reconcile().steps if step.subject == "PodGroup")
    assert step.event_reasons[0] == "BatchSchedulerCleanedUp"
    assert space.one("PodGroup")["spec"] == {"minMember": 0}
    assert not writes(space.reconcile(), "PodGroup")


def test_a_suspended_job_gets_no_pod_group():
    space = Namespace(ray_job(suspend=True, shutdownAfterJobFinishes=True), batch_scheduler="volcano")
    space.reconcile()
    assert not space.objects


def test_once_volcano_is_off_the_pod_group_lasts_until_the_attempt_ends():
    space = initializing("volcano")
    space.settings = {}
    assert not writes(space.reconcile(), "PodGroup")
    space.edit(status={"jobDeploymentStatus": "Failed", "endTime": LONG_AGO})
    assert writes(space.reconcile(), "PodGroup") == ["Delete"]


def test_invalid_edits_of_the_submitter_or_the_cluster_do_not_stop_the_reconcile():
    space = initializing("volcano")
    space.edit(spec={"submitterPodTemplate": {"spec": {"containers": "none"}}})
    assert not writes(space.reconcile(), "PodGroup")
    space.one("RayCluster")["spec"]["headGroupSpec"]["template"] = {}
    assert not writes(space.reconcile(), "PodGroup")


def test_under_yunikorn_every_pod_has_the_same_list_with_the_submitter_in_it():
    space = initializing("yunikorn", {"yunikorn.apache.org/app-id": "app"})
    pods = [*space.all("Pod"), submitter(space)]
    [listed] = {pod["metadata"]["annotations"][TASK_GROUPS] for pod in pods}
    names = [pod["metadata"]["annotations"]["yunikorn.apache.org/task-group-name"] for pod in pods]
    assert [each["name"] for each in json.loads(listed)] == names == ["headgroup", "small", "submittergroup"]
    assert {labels_of(pod)["applicationId"] for pod in pods} == {"app"}

    space.label({"yunikorn.apache.org/queue": "root.other"})
    assert "EditTooLate" in reasons(space.reconcile())


@pytest.mark.parametrize(
    ("scheduler", "name", "pod_groups"),
    [("scheduler-plugins", "scheduler-plugins-scheduler", 1), ("kai-scheduler", None, 0)],
)
def test_elsewhere_the_cluster_is_the_gang_and_the_submitter_is_scheduled_alone(scheduler, name, pod_groups):
    space = initializing(scheduler)
    found = submitter(space)
    assert found["spec"].get("schedulerName") == name and "scheduling.x-k8s.io/pod-group" not in labels_of(
        found
    )
    assert [each["spec"]["minMember"] for each in space.all("PodGroup")] == [2] * pod_groups


@pytest.mark.parametrize(
    ("scheduler", "annotations"), [("volcano", {"scheduling.volcano.sh/queue-name": "q"}), ("yunikorn", {})]
)
def test_a_job_on_a_shared_cluster_needs_no_gang(scheduler, annotations):
    space = Namespace(
        ray_job(labels={**GANG, "volcano.sh/queue-name": "q"}, **SHARED), batch_scheduler=scheduler
    )
    assert not writes(space.reconcile(), "PodGroup")
    found = submitter(space, initializing(scheduler).one("RayCluster"))
    assert found["spec"]["schedulerName"] == scheduler
    assert found["metadata"]["annotations"] == {**annotations, SUBMIT_TO: ""}


class NoCrd(OptionalKinds):
    async def unavailable(self, *arguments):
        return "install that CRD"


def test_without_volcanos_crd_a_job_waits_and_one_on_a_shared_cluster_does_not():
    for fields, found in (({}, ["Unsupported"]), (SHARED, [])):
        space = Namespace(ray_job(**fields), batch_scheduler="volcano")
        space.optional_kinds = NoCrd()
        forecast = space.reconcile()
        assert [problem.reason for problem in forecast.problems] == found and not space.objects


@pytest.mark.parametrize(
    ("state", "suspend", "then"),
    [("", False, "ValidationFailed"), ("ValidationFailed", False, "ValidationFailed"), ("", True, "")],
)
def test_without_volcanos_crd_a_job_that_kueue_has_admitted_frees_its_quota(state, suspend, then):
    dependencies = Dependencies(Settings(batch_scheduler="volcano"), None, None, NoCrd())
    queued = {"labels": {"kueue.x-k8s.io/queue-name": "q"}, "shutdownAfterJobFinishes": True}
    before = situation(state, record={"rejected": bool(state)}, suspend=suspend, **queued)
    status = decide(asyncio.run(observe_pod_group(None, dependencies, before)), dependencies.settings).status
    assert (status.job_deployment_status, "install that CRD" in status.message) == (then, True)


def test_a_finished_job_comes_back_for_a_pod_group_that_it_may_not_touch_yet():
    dependencies = Dependencies(Settings(batch_scheduler="volcano"), None, None, NoCrd())
    observed = asyncio.run(observe_pod_group(None, dependencies, situation("Complete")))
    plan = decide(observed, dependencies.settings).plan
    assert plan.requeue_after and not plan.blockers and not observed.validated.problems


def test_a_cluster_that_cannot_be_decoded_is_not_taken_for_gone():
    read = PodGroupRead(decoded(initializing("volcano").one("PodGroup"))[1])
    settings, meta = Settings(batch_scheduler="volcano"), {"uid": "uid"}
    for error, steps in (("", 1), ("a field has the wrong type", 0)):
        seen = {"named_cluster": None, "undecodable_cluster": error, "pod_group": read}
        assert len(decide(situation("Complete", meta=meta, seen=seen), settings).plan.steps) == steps
