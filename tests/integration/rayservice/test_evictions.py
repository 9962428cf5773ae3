"""A head that is evicted or deleted, and stays terminating as its hook would keep it."""

from ray_operator.resources.pods.drain import LET_GO_FILE
from tests.support.objects import name_of
from tests.support.waiting import eventually


def evict_head(world, service):
    head = name_of(service.head())
    world.node.bind(head)
    world.kube.evict(head)
    return head


def test_a_copy_gets_the_traffic_while_the_evicted_head_is_still_there(world):
    service = world.serving()
    old, head = service.active(), evict_head(world, service)
    service.wait(lambda: service.active() != old)
    copy = service.wait_until_settled()
    assert (service.target(), world.words(copy)) == (copy, ["hello"])
    assert [name_of(pod) for pod in service.pods(old, "head")] == [head]
    assert "ReplacingHead" in service.event_reasons()
    world.kube.delete("Pod", head, grace=0)


def test_without_upgrades_ray_gets_the_job_that_lets_the_head_go(world):
    service = world.serving(upgradeStrategy={"type": "None"})
    jobs, head = world.ray.cluster(service.active()).jobs, evict_head(world, service)
    [job] = service.wait(lambda: list(jobs.values()))
    assert job["entrypoint"].endswith(f"touch {LET_GO_FILE}")
    assert len(service.clusters()) == 1
    world.kube.delete("Pod", head, grace=0)


def test_a_deleted_service_keeps_its_cluster_until_the_head_has_finished_its_requests(world):
    service = world.serving()
    cluster, head = service.active(), name_of(service.head())
    jobs = world.ray.cluster(cluster).jobs
    world.node.bind(head)
    world.kube.delete("RayService", service.name)
    eventually(lambda: list(jobs), ["ray-operator-let-head-go"])
    assert (service.clusters(), service.target()) == ([cluster], cluster)
    world.kube.delete("Pod", head, grace=0)
    eventually(lambda: (world.kube.find("RayService", service.name), service.clusters()), (None, []))
