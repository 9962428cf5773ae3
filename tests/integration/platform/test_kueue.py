"""Kueue's side of each kind is played here: it holds, admits and evicts, and reads only what Kueue reads."""

import types

import pytest

from tests.integration.raycronjob import test_cron as cron
from tests.support.kube import condition
from tests.support.manifests import (
    cluster_spec,
    group,
    head,
    job_spec,
    ray_cluster,
    ray_cron_job,
    ray_job,
    ray_service,
    template,
)
from tests.support.node import PENDING, SUCCEEDED, UNREADY
from tests.support.objects import labels_of, name_of
from tests.support.ray_clusters import RECREATE, Cluster
from tests.support.ray_jobs import RayJob
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually
from tests.support.webhook import mutating_webhook

QUEUED = {"kueue.x-k8s.io/queue-name": "team"}
GATE = {"name": "kueue.x-k8s.io/elastic-job"}
CLUSTER_SPEC = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}


@pytest.fixture(scope="module")
def shared(shared_plane, lasting_operator):
    kube, node, operator = lasting_operator(shared_plane("ours"))
    with RayStandIn(kube, node) as ray:
        node.policy = lambda pod: PENDING if pod["spec"].get("schedulingGates") else ray.policy(pod)
        yield types.SimpleNamespace(kube=kube, node=node, ray=ray, operator=operator)
    operator.kill()


@pytest.fixture
def world(shared, show_on_failure):
    with shared.operator.without_tracebacks() as logged:
        show_on_failure("operator", logged)
        yield shared


def admit(kube, kind, name, flavor, *, gates=None):
    """Resume it and change every template, in one update. Without a flavor, do the reverse."""

    def change(obj):
        spec = obj["spec"].get(CLUSTER_SPEC.get(kind), obj["spec"])
        (spec if kind == "RayService" else obj["spec"])["suspend"] = flavor is None
        templates = [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
        if kind == "RayJob":
            default = template(name="ray-job-submitter", pod={"restartPolicy": "Never"})
            templates.append(obj["spec"].setdefault("submitterPodTemplate", default))
        for each in templates:
            each["metadata"] = (
                {"labels": {"flavor": flavor}, "annotations": {"workload": name}} if flavor else {}
            )
            each["spec"] |= {
                "nodeSelector": flavor and {"pool": flavor},
                "tolerations": flavor and [{"key": flavor, "operator": "Exists"}],
                "schedulingGates": gates,
            }

    kube.edit(kind, name, change)


def evict(kube, kind, name):
    admit(kube, kind, name, None)


def flavors(pods):
    """Return each Pod's flavor, which all that an admission adds must agree on."""
    for pod in pods:
        flavor = labels_of(pod)["flavor"]
        assert (
            pod["spec"]["nodeSelector"] == {"pool": flavor} and "workload" in pod["metadata"]["annotations"]
        )
        assert flavor in [each["key"] for each in pod["spec"]["tolerations"]]
    return [labels_of(pod)["flavor"] for pod in pods]


def test_a_cluster_waits_is_admitted_behind_gates_and_keeps_its_quota_until_its_pods_are_gone(world):
    kube, cluster = world.kube, Cluster(world.kube, world.node, "queued")
    kube.create(ray_cluster("queued", labels=QUEUED, suspend=True, upgradeStrategy=RECREATE))
    eventually(lambda: cluster.status()["state"], "suspended")
    assert not cluster.pods()

    admit(kube, "RayCluster", "queued", "spot", gates=[GATE])
    eventually(lambda: flavors(cluster.pods()), ["spot"] * 2)
    gated = cluster.names()
    cluster.reconcile_again()
    for pod in gated:
        kube.patch("Pod", pod, {"spec": {"schedulingGates": None}})
    assert cluster.settled().names() == gated and cluster.status()["state"] == "ready"
    for pod in cluster.pods():
        [ray] = pod["spec"]["containers"]
        for container in (ray, *pod["spec"].get("initContainers", ())):
            assert container["resources"]["requests"] == {"cpu": "1", "memory": "1Gi"}

    # Kueue evicts a cluster that stops being `ready`, and frees the quota of a preempted one at once.
    world.node.set(cluster.pods("small")[0], UNREADY)
    cluster.reaches("Ready", "False", reason="WorkersNotReady")
    assert cluster.status()["state"] == "ready"

    held = name_of(cluster.head())
    cluster.hold(held)
    evict(kube, "RayCluster", "queued")
    eventually(cluster.names, set())
    assert cluster.reconcile_again().status()["state"] == "ready"
    cluster.release(held)
    eventually(lambda: cluster.status()["state"], "suspended")

    admit(kube, "RayCluster", "queued", "reserved")
    assert flavors(cluster.settled().pods()) == ["reserved"] * 2


@pytest.mark.long
def test_a_job_is_evicted_whole_and_runs_again_on_another_flavor(world):
    kube = world.kube
    secrets, labels = [{"name": "registry"}], QUEUED | {"team": "ml"}
    private = cluster_spec(head=head(template=template(pod={"imagePullSecrets": secrets})))
    job = RayJob(
        kube, ray_job("batch", labels=labels, cluster=private, suspend=True, shutdownAfterJobFinishes=True)
    )

    def pods():
        return kube.list("Pod", "flavor,ray.io/originated-from-cr-name=batch") + kube.list(
            "Pod", {"ray.io/cluster": name}
        )

    job.wait_for(jobDeploymentStatus="Suspended")
    assert not kube.list("RayCluster", {"ray.io/originated-from-cr-name": "batch"})
    for flavor in ("spot", "reserved"):
        admit(kube, "RayJob", "batch", flavor)
        status = job.wait_for(jobDeploymentStatus="Running")
        name = status["rayClusterName"]
        assert status["rayClusterStatus"]["state"] == "ready"
        job.wait(lambda: flavors(pods()), [flavor] * 3)
        assert all(labels_of(pod)["team"] == "ml" and not QUEUED.keys() & labels_of(pod) for pod in pods())
        assert kube.get("Job", "batch")["spec"]["template"]["spec"]["imagePullSecrets"] == secrets
        # Kueue does not queue again what a queued resource controls.
        for child in (kube.get("RayCluster", name), kube.get("Job", "batch")):
            [owner] = child["metadata"]["ownerReferences"]
            assert (owner["kind"], owner["controller"]) == ("RayJob", True)

        evict(kube, "RayJob", "batch")
        assert not job.wait_for(jobDeploymentStatus="Suspended").get("failed")
        assert not pods()


@pytest.mark.long
def test_a_job_that_needs_a_gate_reaches_a_state_in_which_kueue_frees_its_quota(world):
    cluster = cluster_spec(tlsOptions={"enabled": True})
    job = RayJob(world.kube, ray_job("gated", labels=QUEUED, cluster=cluster, shutdownAfterJobFinishes=True))
    job.wait_for(jobDeploymentStatus="ValidationFailed")
    assert (job.condition("Accepted")["reason"], job.condition("Stalled")["status"]) == (
        "Unsupported",
        "True",
    )


def test_a_service_resumes_the_cluster_that_kueue_suspended(world):
    kube, service = world.kube, RayService(world.kube, "online")
    config = cluster_spec(suspend=True)
    kube.create(ray_service("online", labels=QUEUED, cluster=config, serveConfigV2=serve_config()))
    name = service.wait_for_pending()
    for flavor in ("spot", "reserved"):
        service.wait(lambda: service.pods(name), [])
        admit(kube, "RayService", "online", flavor)
        assert service.wait_until_settled() == name and service.clusters() == [name]
        assert flavors(service.pods()) == [flavor] * 2

        evict(kube, "RayService", "online")
        kube.patch("RayCluster", name, {"spec": {"suspend": True}})
        service.wait(lambda: condition(service.get(), "Ready")["status"], "False")


def hold_a_new_job(job):
    """Kueue's webhook encodes the whole RayJob again, which turns a missing map into null."""
    if "resourceVersion" in job["metadata"]:
        return []
    cluster = job["spec"]["rayClusterSpec"]
    groups = {"headGroupSpec": cluster["headGroupSpec"], "workerGroupSpecs/0": cluster["workerGroupSpecs"][0]}
    return [
        {"op": "add", "path": "/spec/suspend", "value": True},
        *(
            {"op": "add", "path": f"/spec/rayClusterSpec/{path}/rayStartParams", "value": None}
            for path, each in groups.items()
            if "rayStartParams" not in each
        ),
    ]


def test_a_cron_jobs_run_passes_the_webhook_or_its_status_says_why_not(kube, make_operator, tmp_path):
    for name, given in (("empty", {"rayStartParams": {}}), ("missing", {})):
        cluster = cluster_spec(head=head(**given), groups=[group(**given)])
        job = job_spec(cluster=cluster, shutdownAfterJobFinishes=True)
        cron.overdue(kube, name, manifest=ray_cron_job(name, labels=QUEUED, job=job))
    with mutating_webhook(kube, tmp_path, "rayjobs", hold_a_new_job):
        make_operator(cron.GATE).start()
        [run] = eventually(lambda: cron.runs(kube, "empty"))
        eventually(lambda: kube.get("RayJob", run)["status"]["jobDeploymentStatus"], "Suspended")
        eventually(lambda: cron.accepted(kube, "missing")["reason"], "RunRefused")
        refused = cron.accepted(kube, "missing")
        assert refused["status"] == "False" and "headGroupSpec.rayStartParams" in refused["message"]


def suspend_what_is_not_admitted(job):
    """Kueue suspends a Job that has a queue, or a controller whose workload holds no quota."""
    has_controller = any(each.get("controller") for each in job["metadata"]["ownerReferences"])
    is_queued = any(key.startswith("kueue.") for key in labels_of(job))
    return [{"op": "add", "path": "/spec/suspend", "value": True}] if has_controller or is_queued else []


def test_redis_is_cleaned_up_although_the_cluster_has_no_quota_any_more(kube, node, make_operator, tmp_path):
    make_operator().start()
    admitted = head(template=template(labels={"kueue.x-k8s.io/podset": "head"}))
    cluster = Cluster(kube, node, "queued").start(
        labels=QUEUED | {"team": "ml"}, head=admitted, gcsFaultToleranceOptions={"redisAddress": "redis"}
    )
    node.policy = lambda pod: SUCCEEDED
    with (
        mutating_webhook(kube, tmp_path, "jobs", suspend_what_is_not_admitted),
        kube.watch("Job") as jobs,
    ):
        kube.delete("RayCluster", cluster.name)
        eventually(lambda: kube.find("RayCluster", cluster.name), None)
    assert any(job["status"].get("succeeded") and labels_of(job)["team"] == "ml" for _, job in jobs.events)
