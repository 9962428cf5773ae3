"""Removing workers that Ray reports as busy, and replacing those that drain."""

from tests.support.manifests import group, template
from tests.support.node import PENDING, READY
from tests.support.objects import image_of, name_of
from tests.support.ray_clusters import NEW_IMAGE, ROLLING
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually


def oldest_first(cluster):
    pods = sorted(cluster.pods("small"), key=lambda pod: (pod["metadata"]["creationTimestamp"], name_of(pod)))
    return [name_of(pod) for pod in pods]


def removal_of(cluster, pod):
    def notes():
        events = cluster.kube.events(cluster.name, reason="DeletedWorkerPod")
        return [each["message"] for each in events if pod in each["message"]]

    return eventually(notes)[0]


def test_ray_is_asked_with_its_token_and_a_ray_that_fails_holds_nothing_up(own_site, own_cluster):
    own_site.operator.start()
    with RayStandIn(own_site.kube, own_site.node) as stand_in:
        cluster = own_cluster.start(groups=[group(replicas=4)], authOptions={"mode": "token"})
        ray, (a, b, c, d) = stand_in.cluster(cluster.name), oldest_first(cluster)
        ray.set(tasks=(d, d), actors=(c,))
        assert not ray.requests
        assert cluster.edit_group(replicas=3).settled().names("small") == {a, c, d}
        assert "Ray reports it as idle" in removal_of(cluster, b)
        ray.set(dashboard=500)
        assert cluster.edit_group(replicas=2).settled().names("small") == {a, c}
        assert "Ray did not report on it" in removal_of(cluster, d)
        ray.set(dashboard="up")
        asked = len(ray.requests)
        cluster.edit_group(replicas=1, scaleStrategy={"workersToDelete": [c]})
        assert cluster.settled().names("small") == {a}
        assert "Ray" not in removal_of(cluster, c) and len(ray.requests) == asked


def test_a_rolling_update_of_draining_workers_lasts_until_the_new_are_ready_and_the_old_are_gone(cluster):
    pods = template(pod={"terminationGracePeriodSeconds": 300})
    cluster.start(annotations=ROLLING, groups=[group(template=pods)])
    [old] = cluster.names("small")
    cluster.node.bind(old)
    cluster.run_pods_as(lambda pod: PENDING if image_of(pod) == NEW_IMAGE else READY)
    cluster.set_image(NEW_IMAGE)
    [new] = eventually(lambda: cluster.names("small") - {old})
    cluster.reaches("UpToDate", "False", reason="Rolling", saying=[f"waiting for Pod {new}"])
    cluster.run_pods_as(lambda pod: READY)
    cluster.reaches("UpToDate", "False", reason="Rolling", saying=[f"{old} to terminate"])
    cluster.kube.delete("Pod", old, grace=0)
    assert "operator.ray.io/state" not in cluster.settled().get()["metadata"]["annotations"]
