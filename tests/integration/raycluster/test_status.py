"""Status, events and metrics match the cluster's real state."""

import pytest

from tests.support.manifests import NO_AUTH, group, head, template
from tests.support.node import PENDING, READY, UNREADY, crash_looping, unschedulable, waiting
from tests.support.objects import labels_of, name_of
from tests.support.waiting import eventually


def workers_are(state):
    return lambda pod: READY if labels_of(pod)["ray.io/node-type"] == "head" else state


@pytest.mark.crds("ours", "kuberay")
def test_status_counts_pods_and_sums_what_they_ask_for(cluster):
    gpu = template(resources={"requests": {"cpu": "500m"}, "limits": {"cpu": "2", "nvidia.com/gpu": "1"}})
    groups = [
        group("gpu", 5, minReplicas=1, maxReplicas=2, template=gpu),
        group("pair", 1, maxReplicas=3, numOfHosts=2),
        group("off", 4, minReplicas=1, suspend=True),
    ]
    status = cluster.create(groups=groups).settled().status()
    the_head = cluster.head()
    ip = the_head["status"]["podIP"]
    conditions = {each["type"]: each for each in status.pop("conditions")}
    assert status.pop("lastUpdateTime") and list(status.pop("stateTransitionTimes")) == ["ready"]
    assert status == {
        "state": "ready",
        "observedGeneration": 1,
        "desiredWorkerReplicas": 4,
        "availableWorkerReplicas": 4,
        "readyWorkerReplicas": 4,
        "minWorkerReplicas": 1,
        "maxWorkerReplicas": 8,
        "desiredCPU": "4",
        "desiredMemory": "5Gi",
        "desiredGPU": "2",
        "desiredTPU": "0",
        "endpoints": {
            "client": "10001",
            "dashboard": "8265",
            "gcs-server": "6379",
            "metrics": "8080",
            "serve": "8000",
        },
        "head": {
            "podName": name_of(the_head),
            "podIP": ip,
            "serviceName": cluster.head_service,
            "serviceIP": ip,
        },
    }
    assert {kind: each["status"] for kind, each in conditions.items()} == {
        **dict.fromkeys(("Accepted", "Ready", "UpToDate", "HeadPodReady", "RayClusterProvisioned"), "True"),
        **dict.fromkeys(("RayClusterSuspending", "RayClusterSuspended"), "False"),
    }
    assert {each["observedGeneration"] for each in conditions.values()} == {1}


@pytest.mark.parametrize(
    ("state", "blocker"),
    [
        (unschedulable(), "Insufficient cpu"),
        (waiting("ImagePullBackOff", "no such image"), "ImagePullBackOff"),
        (crash_looping(137, "OOMKilled"), "OOMKilled"),
    ],
    ids=["scheduling", "image", "crash"],
)
def test_ready_names_the_group_its_counts_and_the_blocker(cluster, state, blocker):
    cluster.run_pods_as(workers_are(state))
    cluster.create(groups=[group(replicas=2)]).reaches(
        "Ready", "False", saying=["small: 0 of 2 ready", blocker]
    )
    cluster.reaches("RayClusterProvisioned", "False", reason="RayClusterPodsProvisioning")
    assert "state" not in cluster.status()


def test_a_cluster_that_loses_its_workers_is_no_longer_ready_but_stays_provisioned(cluster):
    [worker] = cluster.start().names("small")
    cluster.node.set(worker, READY)
    cluster.run_pods_as(workers_are(PENDING))
    cluster.kube.delete("Pod", worker)
    cluster.reaches("Ready", "False", saying=["small"])
    cluster.reaches("RayClusterProvisioned", "True", reason="AllPodRunningAndReadyFirstTime")
    assert not cluster.status().keys() & {"readyWorkerReplicas", "availableWorkerReplicas"}
    assert cluster.status()["state"] == "ready"
    cluster.run_pods_as(workers_are(READY))
    assert cluster.ready().status()["state"] == "ready"


def test_head_pod_ready_follows_the_head(cluster):
    the_head = cluster.start().head()
    cluster.reaches("HeadPodReady", "True", reason="HeadPodRunningAndReady")
    cluster.node.set(the_head, UNREADY)
    cluster.reaches("HeadPodReady", "False", reason="ContainersNotReady")
    assert cluster.status()["state"] == "ready"
    cluster.node.set(the_head, crash_looping())
    cluster.reaches("HeadPodReady", "False", reason="CrashLoopBackOff", saying=["; ray: "])


def test_endpoints_and_desired_resources_follow_edits(cluster):
    cluster.start(groups=[])
    changed = template(ports=[{"name": "gcs", "containerPort": 6379}], resources={"limits": {"cpu": "3"}})
    cluster.patch(headGroupSpec={"template": changed}).seen()
    assert cluster.status()["desiredCPU"] == "3"
    eventually(lambda: cluster.status()["endpoints"], {"gcs": "6379", "dashboard": "8265", "metrics": "8080"})


def test_another_controllers_condition_is_kept(cluster):
    theirs = {"type": "Audited", "status": "True", "reason": "Fine", "message": ""}
    theirs["lastTransitionTime"] = "2020-01-01T00:00:00Z"
    conditions = cluster.start().status()["conditions"]
    cluster.kube.set_status("RayCluster", cluster.name, {"conditions": [*conditions, theirs]})
    assert theirs in cluster.edit_group(replicas=2).ready().status()["conditions"]


def test_kubectl_get_shows_readiness(cluster):
    cluster.start()
    titles, row = cluster.kube.kubectl("get", "raycluster", cluster.name).splitlines()
    assert row[titles.index("READY") :].split()[0] == "True"


def test_each_change_is_an_event_and_a_batch_of_pods_is_one(cluster):
    cluster.start(
        groups=[group(replicas=5)],
        head=head(enableIngress=True),
        authOptions=NO_AUTH,
        enableInTreeAutoscaling=True,
    )
    for subject in ("HeadPod", "WorkerPod", "Service", "Ingress", "ServiceAccount", "Role", "RoleBinding"):
        event = cluster.event(f"Created{subject}")
        assert (event["type"], event["action"]) == ("Normal", "Create")
        assert event["reportingComponent"] == "raycluster-controller"
    assert len(cluster.kube.events(cluster.name, reason="CreatedWorkerPod")) == 1

    victim = min(cluster.names("small"))
    cluster.edit_group(replicas=4, scaleStrategy={"workersToDelete": [victim]})
    assert victim in cluster.event("DeletedWorkerPod")["message"]
    cluster.patch(headGroupSpec={"ingressOptions": {"path": "/ray"}}).event("UpdatedIngress")
    cluster.patch(suspend=True).event("DeletedPod")


def test_kuberays_gauges_follow_a_cluster_and_are_removed_with_it(site, cluster):
    def gauges():
        ours = [
            s
            for s in site.operator.metrics()
            if s.name.startswith("kuberay_") and s.labels["name"] == cluster.name
        ]
        return {sample.name.removeprefix("kuberay_cluster_"): sample for sample in ours}

    cluster.run_pods_as(lambda pod: PENDING)
    uid = cluster.create(labels={"ray.io/originated-from-crd": "RayJob"}).seen().get()["metadata"]["uid"]
    identity = {"name": cluster.name, "namespace": cluster.kube.namespace, "uid": uid}
    assert gauges()["info"].labels == identity | {"owner_kind": "RayJob"}
    assert gauges()["condition_provisioned"].labels == identity | {"condition": "false"}
    assert "provisioned_duration_seconds" not in gauges()

    cluster.run_pods_as(lambda pod: READY)
    eventually(lambda: gauges()["condition_provisioned"].labels, identity | {"condition": "true"})
    assert gauges()["provisioned_duration_seconds"].labels == identity
    assert gauges()["info"].value == gauges()["condition_provisioned"].value == 1
    cluster.kube.delete("RayCluster", cluster.name)
    eventually(gauges, {})
