"""Edits that need no new cluster."""

import pytest

from tests.support.manifests import NO_AUTH, cluster_spec, group, head, ray_container, template
from tests.support.neighbours import another_owner
from tests.support.waiting import PASSES


def live_group(world, service):
    return world.kube.get("RayCluster", service.active())["spec"]["workerGroupSpecs"][0]


def assert_same_cluster(service, cluster, pods):
    assert service.wait_until_settled() == cluster
    assert service.clusters() == [cluster]
    assert set(service.pod_names()) >= set(pods)


@pytest.mark.crds("ours", "kuberay")
def test_new_bounds_keep_the_autoscalers_count_and_other_writers_metadata(world):
    groups = [group(minReplicas=1, maxReplicas=3)]
    service = world.serving(cluster=cluster_spec(groups=groups, enableInTreeAutoscaling=True))
    cluster = service.active()
    world.kube.patch("RayCluster", cluster, {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
    world.kube.patch(
        "RayCluster", cluster, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}]
    )
    pods = service.wait(lambda: len(names := service.pod_names()) == 4 and names)

    service.edit_group(maxReplicas=10)
    service.wait(lambda: live_group(world, service)["maxReplicas"], 10)
    service.edit_cluster(lambda config: config["workerGroupSpecs"].append(group("added")))
    service.wait(lambda: len(service.pods()), 5)

    assert_same_cluster(service, cluster, pods)
    assert live_group(world, service)["replicas"] == 3
    metadata = world.kube.get("RayCluster", cluster)["metadata"]
    assert (metadata["labels"]["a"], metadata["annotations"]["c"]) == ("b", "d")
    assert metadata["annotations"]["ray.io/num-worker-groups"] == "2"


def test_replicas_and_metadata_are_passed_on(world):
    service = world.serving(labels={"gone": "soon"})
    cluster, pods = service.active(), service.pod_names()

    service.edit_group(replicas=3)
    world.kube.patch("RayService", service.name, {"metadata": {"labels": {"gone": None, "team": "ads"}}})
    service.wait(lambda: len(service.pods()), 4)

    def labels():
        return world.kube.get("RayCluster", cluster)["metadata"]["labels"]

    service.wait(labels, {"team": "ads", **service.origin})
    assert_same_cluster(service, cluster, pods)


def test_edits_that_mean_the_same_cost_no_cluster(world):
    service = world.serving()
    cluster, pods = service.active(), service.pod_names()

    def reword(config):
        config["headGroupSpec"]["rayStartParams"] = {}
        ray_container(config["headGroupSpec"])["resources"]["limits"] = {"cpu": "1000m", "memory": "1024Mi"}
        ray_container(config["workerGroupSpecs"][0])["env"] = []

    service.edit_cluster(reword)
    assert_same_cluster(service, cluster, pods)


def test_tolerations_reach_the_cluster_and_restart_nothing(world):
    service = world.serving()
    cluster, pods = service.active(), service.pod_names()
    tolerations = [{"key": "gpu", "operator": "Exists"}]

    service.edit_group(template=template(pod={"tolerations": tolerations}))
    service.wait(lambda: live_group(world, service)["template"]["spec"]["tolerations"], tolerations)
    assert (service.clusters(), service.pod_names()) == ([cluster], pods)


def test_an_annotation_that_changes_pods_is_not_ignored(world):
    redis = template(env=[{"name": "RAY_REDIS_ADDRESS", "value": "redis:6379"}])
    service = world.serving(upgradeStrategy={"type": "None"})
    service.annotate({"ray.io/ft-enabled": "true"})
    service.wait_for("UpToDate", "False")

    service.edit_cluster(lambda config: config.update(headGroupSpec=head(template=redis)))
    service.patch(upgradeStrategy=None)
    service.wait_until_settled()
    assert service.head()["metadata"]["annotations"]["ray.io/ft-enabled"] == "true"


def test_head_service_edits_reach_both_head_services(world):
    renamed = template(labels={"app.kubernetes.io/name": "mine", "ray.io/identifier": "mine"})
    service = world.serving(cluster=cluster_spec(head=head(template=renamed)))
    cluster, pods = service.active(), service.pod_names()

    def edit(config):
        config["headServiceAnnotations"] = {"a": "1"}
        config["headServiceCustomLabels"] = {"custom": "1", "ray.io/node-type": "other"}
        config["headGroupSpec"]["headService"] = {"metadata": {"labels": {"base": "1"}}}

    service.edit_cluster(edit)
    for name in (service.head_service, f"{cluster}-head-svc"):

        def took_effect(name=name):
            found = world.kube.get("Service", name)
            labels = found["metadata"]["labels"]
            assert (labels["custom"], labels["base"], labels["ray.io/node-type"]) == ("1", "1", "head")
            assert found["metadata"]["annotations"]["a"] == "1"
            assert world.kube.names("Pod", found["spec"]["selector"]) == [service.head()["metadata"]["name"]]

        service.wait(took_effect, PASSES)
    assert_same_cluster(service, cluster, pods)


def test_serve_service_edits_take_effect_at_once_and_keep_the_address(world):
    service = world.serving()
    cluster, pods = service.active(), service.pod_names()

    def live():
        return world.kube.get("Service", service.serve_service)

    address = live()["spec"]["clusterIP"]
    world.kube.patch("Service", service.serve_service, {"metadata": {"annotations": {"theirs": "kept"}}})

    ports = [{"name": "serve", "port": 80}, {"name": "extra", "port": 9000}]
    base = {
        "metadata": {"labels": {"l": "1"}, "annotations": {"a": "1"}},
        "spec": {"type": "NodePort", "ports": ports, "selector": {"not": "used"}},
    }
    service.patch(serveService=base)
    service.wait_until_settled()
    metadata, spec = live()["metadata"], live()["spec"]
    assert {p["name"]: (p["port"], p["targetPort"]) for p in spec["ports"]} == {
        "serve": (80, 8000),
        "extra": (9000, 9000),
    }
    assert (spec["type"], metadata["labels"]["l"], metadata["annotations"]["a"]) == ("NodePort", "1", "1")
    assert spec["selector"] == {"ray.io/cluster": cluster, "ray.io/serve": "true"}

    service.patch(serveService=None)
    assert_same_cluster(service, cluster, pods)
    metadata, spec = live()["metadata"], live()["spec"]
    assert (spec["type"], spec["clusterIP"], len(spec["ports"])) == ("ClusterIP", address, 1)
    assert "l" not in metadata["labels"]
    assert metadata["annotations"].keys() & {"a", "theirs"} == {"theirs"}


def test_a_renamed_or_deleted_service_is_restored_whatever_serve_says(world):
    service = world.serving()
    world.ray.cluster(service.active()).set(dashboard="refusing")
    renamed = f"{service.name}-public"
    wanted = sorted([service.head_service, renamed])

    service.patch(serveService={"metadata": {"name": renamed}})
    service.wait(lambda: world.kube.names("Service", service.origin), wanted)
    for name in wanted:
        world.kube.delete("Service", name)
    service.wait(lambda: world.kube.names("Service", service.origin), wanted)
    service.wait_for("Ready", "True")


def test_a_published_dashboard_and_a_repeated_port_get_warnings_and_still_work(world):
    repeated = {"spec": {"ports": [{"name": "dashboard", "port": 8265}, {"name": "dashboard", "port": 80}]}}
    service = world.serving(
        cluster=cluster_spec(head=head(serviceType="NodePort", headService=repeated), authOptions=NO_AUTH)
    )

    service.wait_for("Accepted", "True", "serviceType", "headService.spec.ports[1]")
    assert world.kube.get("Service", service.serve_service)["spec"]["type"] == "NodePort"
    ports = world.kube.get("Service", service.head_service)["spec"]["ports"]
    assert [port["port"] for port in ports if port["name"] == "dashboard"] == [8265]


def test_a_service_that_belongs_to_somebody_else_is_not_taken(world):
    metadata = {"generateName": "taken-", "ownerReferences": another_owner(world.kube)}
    spec = {"ports": [{"port": 80}], "selector": {"app": "other"}}
    theirs = world.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    name = theirs["metadata"]["name"]

    service = world.create(serveService={"metadata": {"name": name}})
    service.wait_for("UpToDate", "False", name)
    assert world.kube.get("Service", name) == theirs
