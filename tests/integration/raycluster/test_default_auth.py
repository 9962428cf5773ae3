"""Authentication of clusters that have no `authOptions`, and which mode a running cluster keeps."""

import pytest

from tests.integration.raycluster import left_by_kuberay
from tests.support.forked import run_forked
from tests.support.manifests import cluster_spec, group, head, ray_container, ray_service, template
from tests.support.node import crash_looping, failed
from tests.support.objects import env_of, name_of
from tests.support.waiting import eventually

NEW = "rayproject/ray:2.61.0"


def on(image, **container):
    pods = template(image=image, **container)
    return {"head": head(template=pods), "groups": [group(template=pods)], "rayVersion": None}


def modes(cluster):
    return {(env_of(pod).get("RAY_AUTH_MODE"), "RAY_AUTH_TOKEN" in env_of(pod)) for pod in cluster.pods()}


def replace_each_pod(cluster):
    for old in cluster.names():
        cluster.node.set(old, failed())
        eventually(lambda: old not in cluster.names())  # noqa: B023
        cluster.ready()
    return cluster.settled()


def use_image(cluster, image):
    def change(spec):
        for each in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
            ray_container(each)["image"] = image

    return cluster.edit(change)


def test_a_new_cluster_on_ray_2_61_gets_a_token(cluster):
    cluster.start(**on(NEW))
    assert modes(cluster) == {("token", True)}
    assert cluster.kube.get("Secret", cluster.name)["data"]["auth_token"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("image", "before", "after", "kept"),
    [
        (NEW, [], ["--default-auth-mode=disabled"], ("token", True)),
        (NEW, ["--default-auth-mode=disabled"], [], ("disabled", False)),
        ("rayproject/ray:2.60.0", [], ["--default-auth-mode=token"], (None, False)),
    ],
)
def test_a_running_cluster_keeps_its_mode_when_the_flag_changes(
    own_site, own_cluster, image, before, after, kept
):
    operator, usual = own_site.operator, list(own_site.operator.flags)
    operator.flags[:] = usual + before
    operator.start()
    pods = own_cluster.start(**on(image)).names()
    operator.flags[:] = usual + after
    operator.restart()

    newcomer = own_site.cluster().start(**on(image))
    assert modes(newcomer) != {kept}
    assert own_cluster.reconcile_again().settled().names() == pods
    assert modes(replace_each_pod(own_cluster)) == {kept}


@pytest.mark.parametrize("mode", ["disabled", None], ids=["from-v1.8.0", "from-v1.7.0"])
def test_a_cluster_that_is_taken_over_keeps_its_mode_in_pods_that_are_replaced(own_site, own_cluster, mode):
    given = on(NEW, env=[{"name": "RAY_AUTH_MODE", "value": mode}] if mode else [])
    left_by_kuberay.leave(own_cluster, since=on(NEW), **given)
    pods = own_cluster.names()
    own_site.operator.start()
    assert own_cluster.settled().names() == pods
    assert modes(replace_each_pod(own_cluster)) == {(mode, False)}
    assert not own_cluster.kube.find("Secret", own_cluster.name)


def test_a_cluster_that_is_recreated_on_ray_2_61_gets_a_token(cluster):
    old = cluster.start(**on("rayproject/ray:2.60.0"), upgradeStrategy={"type": "Recreate"}).names()
    assert not use_image(cluster, NEW).settled().names() & old
    assert modes(cluster) == {("token", True)}


def test_disabling_a_default_token_is_reported_and_new_workers_can_still_join_the_head(cluster):
    pods = cluster.start(**on(NEW), annotations={"operator.ray.io/worker-updates": "Rolling"}).names()
    cluster.patch(authOptions={"mode": "disabled"}).reaches("UpToDate", "False", saying=["is outdated"])
    assert cluster.edit_group(replicas=2).ready().names() > pods
    assert modes(cluster) == {("token", True)}

    cluster.patch(upgradeStrategy={"type": "Recreate"}).settled()
    assert modes(cluster) == {("disabled", False)}
    eventually(lambda: cluster.kube.find("Secret", cluster.name), None)

    assert modes(cluster.patch(authOptions=None).settled()) == {("token", True)}


def test_a_head_that_exits_without_a_token_says_which_field_to_set(cluster):
    cluster.start(**on("example.com/mine:1") | {"rayVersion": "2.46.0"})
    cluster.node.set(name_of(cluster.head()), crash_looping())
    cluster.reaches("Ready", "False", saying=["no token", "authOptions.mode"])


def test_plan_says_before_a_switch_whose_clients_will_need_a_token(own_cluster, kube):
    left_by_kuberay.leave(own_cluster, since=on(NEW), **on("rayproject/ray:2.60.0"))
    kube.create(ray_service("new", cluster=cluster_spec(**on(NEW))))
    kube.create(ray_service("old"))

    def notes(*flags):
        where = [f"--kubeconfig={kube.kubeconfig}", f"--watch-namespace={kube.namespace}"]
        printed = run_forked("plan", *where, *flags, "--keep-crds")
        subject, found = None, {}
        for line in printed.stdout.splitlines():
            subject = subject if line.startswith(" ") else line.rpartition("/")[2]
            found |= {subject: line} if "will need the token" in line else {}
        return found

    said = notes()
    assert said.keys() == {"demo", "new"}
    assert "once its head is replaced" in said["demo"] and "Secret demo" in said["demo"]
    assert notes("--default-auth-mode=disabled") == {}


def test_an_unrelated_secret_with_the_clusters_name_stops_only_a_ray_that_needs_the_token(site, cluster):
    needy = site.cluster()
    for each in (cluster, needy):
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": each.name},
            "stringData": {"a": "b"},
        }
        site.kube.create(secret)
    assert env_of(cluster.start(**on("example.com/mine:1")).head())["RAY_AUTH_TOKEN"]["secretKeyRef"][
        "optional"
    ]
    needy.create(**on(NEW)).reaches("UpToDate", "False", saying=["has no key auth_token", "authOptions"])
    assert not needy.pods()


def test_a_corrected_ray_version_gives_the_next_head_its_token(cluster):
    cluster.start(**on("example.com/mine:latest") | {"rayVersion": "2.60.0"})
    cluster.patch(rayVersion="2.61.0").reaches("UpToDate", "False")
    assert modes(cluster.patch(upgradeStrategy={"type": "Recreate"}).settled()) == {("token", True)}


def test_a_mode_in_a_workers_template_makes_no_pod_outdated(cluster):
    off = template(env=[{"name": "RAY_AUTH_MODE", "value": "disabled"}])
    spec = on("example.com/mine:1") | {
        "groups": [group(template=off)],
        "upgradeStrategy": {"type": "Recreate"},
    }
    pods = cluster.start(**spec).names()
    assert cluster.reconcile_again().settled().names() == pods


def test_workers_are_not_rolled_into_a_mode_that_the_head_would_refuse(cluster):
    pods = cluster.start(**on(NEW), annotations={"operator.ray.io/worker-updates": "Rolling"}).names()
    off = on(NEW, env=[{"name": "RAY_AUTH_MODE", "value": "disabled"}])
    cluster.patch(headGroupSpec=off["head"], workerGroupSpecs=off["groups"])
    cluster.reaches("UpToDate", "False", saying=["cannot be rolled"])
    assert cluster.names() == pods
