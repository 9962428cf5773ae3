"""Creating, scaling and repairing Pods."""

import time

import pytest

from tests.support.manifests import group, head, template
from tests.support.neighbours import another_owner
from tests.support.node import PENDING, READY, SUCCEEDED, UNREADY, crash_looping, exited, failed
from tests.support.objects import annotations_of, created_at, env_of, labels_of, name_of
from tests.support.waiting import eventually

INDEX = "ray.io/worker-group-replica-index"


def stranger(name, labels=None, **metadata):
    spec = {"containers": [{"name": "ray", "image": "example.com/other"}]}
    metadata = {"name": name, "labels": labels or {}, **metadata}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.crds("ours", "kuberay")
def test_a_cluster_gets_a_head_workers_and_a_head_service(cluster):
    cluster.start(groups=[group("Small", 2)])
    the_head, workers = cluster.head(), cluster.pods("Small")
    address = f"{cluster.head_service}.{cluster.kube.namespace}.svc.cluster.local:6379"
    assert name_of(the_head).startswith(f"{cluster.name}-head-")
    assert [name_of(pod)[:-5] for pod in workers] == [f"{cluster.name}-small-worker-"] * 2
    assert sorted(labels_of(pod)[INDEX] for pod in workers) == ["0", "1"]
    assert the_head["spec"]["containers"][0]["args"] == [
        "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head  --block "
        " --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=1073741824 "
        " --metrics-export-port=8080  --num-cpus=1 "
    ]
    assert f" --address={address} " in workers[0]["spec"]["containers"][0]["args"][0]
    assert env_of(workers[0])["RAY_ADDRESS"] == address
    assert cluster.selected_by() == {name_of(the_head)}
    for obj in (the_head, *workers, cluster.service()):
        [owner] = obj["metadata"]["ownerReferences"]
        assert owner["uid"] == cluster.get()["metadata"]["uid"]
        assert owner["controller"] and owner["blockOwnerDeletion"]
    for pod in (the_head, *workers):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert pod["spec"]["containers"][0][probe]["httpGet"]["path"] == "/api/healthz"


@pytest.mark.crds("ours", "kuberay")
def test_a_group_follows_its_replicas_within_its_bounds(cluster):
    cluster.start(groups=[group(replicas=0, minReplicas=1, maxReplicas=3)])
    first = cluster.names("small")
    assert len(first) == 1
    cluster.edit_group(replicas=9).ready()
    assert len(cluster.names("small")) == 3 and first < cluster.names("small")
    cluster.edit_group(maxReplicas=2).ready()
    assert len(cluster.names("small")) == 2
    assert cluster.get()["spec"]["workerGroupSpecs"][0]["replicas"] == 9


def test_scaling_down_deletes_pending_then_unready_workers_before_ready_ones(cluster):
    states = {"0": PENDING, "1": UNREADY}
    cluster.run_pods_as(lambda pod: states.get(labels_of(pod).get(INDEX), READY))
    cluster.create(groups=[group(replicas=3)])
    eventually(
        lambda: [cluster.status()[key] for key in ("availableWorkerReplicas", "readyWorkerReplicas")], [2, 1]
    )
    for replicas, left in ((2, {"1", "2"}), (1, {"2"})):
        cluster.edit_group(replicas=replicas).seen()
        assert {labels_of(pod)[INDEX] for pod in cluster.pods("small")} == left


def test_scaling_down_deletes_the_newest_of_equally_healthy_workers(cluster):
    oldest = cluster.start().names("small")
    created = created_at(*cluster.pods("small"))
    eventually(lambda: time.time() > created + 1)  # Kubernetes keeps times to the second.
    cluster.edit_group(replicas=3).ready().edit_group(replicas=1).ready()
    assert cluster.names("small") == oldest


@pytest.mark.parametrize("group_name", ["headgroup", "small"])
@pytest.mark.parametrize(
    "death", [failed(137, "OOMKilled"), SUCCEEDED, exited()], ids=lambda each: each.phase
)
def test_a_dead_pod_is_replaced_under_another_name(cluster, group_name, death):
    once = template(pod={"restartPolicy": "Never"})
    before = cluster.start(head=head(template=once), groups=[group(template=once)]).names()
    [victim] = cluster.names(group_name)
    cluster.node.set(victim, death)
    eventually(lambda: len(cluster.names(group_name) - before), 1)
    assert cluster.ready().names() & before == before - {victim}


def test_every_replacement_of_a_deleted_head_has_a_new_name(cluster):
    names = cluster.start(groups=[]).names()
    for count in (2, 3, 4):
        cluster.kube.delete("Pod", name_of(cluster.head()))
        names.add(name_of(eventually(cluster.head)))
        assert len(names) == count


def test_a_head_keeps_the_name_in_its_template_and_workers_do_not(cluster):
    named = template() | {"metadata": {"name": f"{cluster.name}-fixed"}}
    first = cluster.start(head=head(template=named), groups=[group(replicas=2, template=named)]).head()
    assert name_of(first) == f"{cluster.name}-fixed"
    cluster.node.set(first, failed())
    eventually(lambda: cluster.head()["metadata"]["uid"] != first["metadata"]["uid"])
    assert name_of(cluster.head()) == name_of(first)


def test_pods_that_kubernetes_still_restarts_are_left_alone(cluster):
    before = cluster.start(groups=[group(replicas=2)]).names()
    looping, restarting = cluster.names("small")
    cluster.node.set(looping, crash_looping())
    cluster.node.set(restarting, exited())
    eventually(lambda: cluster.status().get("readyWorkerReplicas", 0), 0)
    assert cluster.reconcile_again().names() == before


@pytest.mark.long
def test_a_head_that_keeps_failing_is_replaced_ever_more_slowly_and_status_says_why(cluster):
    cluster.run_pods_as(lambda pod: failed(137, "OOMKilled"))
    with cluster.kube.watch("Pod", cluster.selector) as pods:
        cluster.create(groups=[])
        eventually(lambda: len(pods.names("ADDED")) >= 4)
    born = [created_at(pod) for change, pod in pods.events if change == "ADDED"]
    assert born[3] - born[1] >= 1 + 2
    cluster.reaches("Ready", "False", saying=["OOMKilled", "137"])

    cluster.run_pods_as(lambda pod: READY)
    cluster.patch(headGroupSpec={"template": template(image="example.com/mended")}).ready()


def test_a_failing_group_does_not_slow_the_repair_of_another(cluster):
    cluster.run_pods_as(lambda pod: failed() if labels_of(pod)["ray.io/group"] == "bad" else READY)
    cluster.create(groups=[group("bad"), group("good")]).reaches("Ready", "False", saying=["bad", "Error"])
    [victim] = cluster.names("good")
    cluster.node.set(victim, failed())
    eventually(lambda: len(cluster.names("good") - {victim}), 1)
    cluster.kube.delete("RayCluster", cluster.name)


@pytest.mark.long
def test_a_worker_stuck_terminating_is_replaced_and_its_group_still_scales(cluster):
    [stuck] = cluster.start().names("small")
    cluster.hold(stuck)
    cluster.edit_group(scaleStrategy={"workersToDelete": [stuck]})
    eventually(lambda: len(cluster.names("small") - {stuck}), 1)
    cluster.edit_group(replicas=2).ready()
    assert cluster.kube.get("Pod", stuck)["metadata"]["deletionTimestamp"]
    assert len(cluster.names("small")) == cluster.status()["availableWorkerReplicas"] == 2


def test_a_terminating_head_is_replaced_only_once_it_is_gone(cluster):
    old = name_of(cluster.start().head())
    cluster.hold(old)
    cluster.kube.delete("Pod", old)
    cluster.reaches("Ready", "False")
    assert not cluster.reconcile_again().names("headgroup")
    cluster.release(old)
    assert name_of(cluster.ready().head()) != old


def test_a_second_head_is_reported_and_neither_is_deleted(cluster):
    first = cluster.start().head()
    owners = first["metadata"]["ownerReferences"]
    second = name_of(
        cluster.kube.create(stranger(f"{cluster.name}-twin", labels_of(first), ownerReferences=owners))
    )
    cluster.reaches("Ready", "False", saying=[second])
    cluster.edit_group(replicas=2).seen()
    assert cluster.names("headgroup") == {name_of(first), second}
    assert len(cluster.names("small")) == 2


def test_a_head_that_must_not_restart_stays_away_once_the_cluster_was_provisioned(cluster):
    cluster.start(annotations={"ray.io/disable-provisioned-head-restart": "true"})
    workers = cluster.names("small")
    cluster.kube.delete("Pod", name_of(cluster.head()))
    cluster.reaches("Ready", "False", saying=["disable-provisioned-head-restart"])
    assert cluster.reconcile_again().names() == workers


@pytest.mark.crds("ours", "kuberay")
def test_workers_to_delete_removes_the_named_worker_and_tolerates_stale_names(cluster):
    victim, *others = cluster.start(groups=[group(replicas=3)]).names("small")
    strategy = {"workersToDelete": ["long-gone", victim]}
    cluster.edit_group(replicas=2, scaleStrategy=strategy).settled()
    assert cluster.names("small") == set(others)
    assert cluster.get()["spec"]["workerGroupSpecs"][0]["scaleStrategy"] == strategy


def test_workers_to_delete_reaches_any_worker_of_its_cluster_and_nothing_else(site, cluster):
    neighbour = site.cluster().start()
    bystander = name_of(cluster.kube.create(stranger(f"{cluster.name}-bystander")))
    before = cluster.start(groups=[group("a"), group("b")]).names()
    outside, [in_other_group] = (
        [*cluster.names("headgroup"), *neighbour.names(), bystander],
        cluster.names("b"),
    )
    cluster.edit_group(scaleStrategy={"workersToDelete": [*outside, in_other_group]}).seen()
    assert {*outside, *before} - set(cluster.kube.names("Pod")) == {in_other_group}


def test_the_pods_of_a_renamed_or_removed_group_are_deleted(cluster):
    kept = cluster.start(groups=[group("old"), group("kept"), group("dropped")]).names("kept")
    cluster.patch(workerGroupSpecs=[group("kept"), group("new")]).settled()
    assert sorted(labels_of(pod)["ray.io/group"] for pod in cluster.pods()) == ["headgroup", "kept", "new"]
    assert cluster.names("kept") == kept


def test_a_changed_template_reaches_new_pods_only_and_is_reported(cluster):
    before = cluster.start(groups=[group("a"), group("other")]).names()
    cluster.set_image("example.com/new").edit_group(replicas=2).ready()
    assert (
        "other"
        not in cluster.reaches("UpToDate", "False", saying=["group a has 1 outdated Pod"])["message"].split()
    )
    [new] = [pod for pod in cluster.pods() if name_of(pod) not in before]
    assert new["spec"]["containers"][0]["image"] == "example.com/new"
    [outdated] = cluster.names("a") & before
    cluster.kube.delete("Pod", outdated)
    cluster.reaches("UpToDate", "True")


def test_what_ray_writes_on_a_pod_is_not_undone(cluster):
    [worker] = cluster.start().names("small")
    cluster.kube.patch("Pod", worker, {"metadata": {"annotations": {"ray.io/ippr-status": "{}"}}})
    cluster.reconcile_again().settled()
    assert annotations_of(cluster.kube.get("Pod", worker))["ray.io/ippr-status"] == "{}"


def test_a_labelled_pod_of_another_owner_is_reported_but_neither_counted_nor_deleted(cluster):
    [worker] = cluster.start().pods("small")
    foreign = f"{cluster.name}-foreign"
    cluster.kube.create(stranger(foreign, labels_of(worker), ownerReferences=another_owner(cluster.kube)))
    cluster.reconcile_again().reaches("UpToDate", "False", saying=[foreign])
    assert cluster.status()["availableWorkerReplicas"] == 1
    cluster.patch(suspend=True).reaches("RayClusterSuspended", "True")
    assert cluster.names() == {foreign}


def test_a_cluster_recreated_after_an_orphaning_delete_adopts_its_pods_and_service(cluster):
    before, service = cluster.start().names(), cluster.service()
    cluster.kube.delete("RayCluster", cluster.name, propagation="Orphan")
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name), None, timeout=90)
    cluster.create().settled()
    assert cluster.names() == before
    assert cluster.service()["metadata"]["uid"] == service["metadata"]["uid"]
    for obj in (*cluster.pods(), cluster.service()):
        assert [each["uid"] for each in obj["metadata"]["ownerReferences"]] == [
            cluster.get()["metadata"]["uid"]
        ]


def test_a_deleted_cluster_leaves_no_object_behind(cluster):
    cluster.start(enableInTreeAutoscaling=True, authOptions={"mode": "token"}, head=head(enableIngress=True))
    kinds = ("Pod", "Service", "Ingress", "ServiceAccount", "Role", "RoleBinding", "Secret")
    assert all(cluster.kube.names(kind, cluster.selector) for kind in kinds)
    cluster.kube.delete("RayCluster", cluster.name)
    eventually(
        lambda: [name for kind in kinds for name in cluster.kube.names(kind, cluster.selector)],
        [],
        timeout=90,
    )


def test_a_cluster_managed_by_another_controller_is_not_touched(site, cluster):
    created = cluster.create(managedBy="kueue.x-k8s.io/multikueue", gcsFaultToleranceOptions={}).get()
    site.cluster().start(managedBy="ray.io/kuberay-operator")
    assert cluster.get() == created
    assert not cluster.pods() and not cluster.kube.find("Service", cluster.head_service)
    assert not cluster.kube.events(cluster.name)


def test_the_longest_names_give_valid_objects(site):
    cluster = site.cluster(f"{site.cluster().name}-".ljust(53, "x"))
    cluster.create(
        groups=[group("g" * 57, numOfHosts=2)],
        head=head(enableIngress=True),
        annotations={"ray.io/enable-serve-service": "true"},
        enableInTreeAutoscaling=True,
        authOptions={"mode": "token"},
    ).settled()
    assert len(cluster.pods()) == 3
