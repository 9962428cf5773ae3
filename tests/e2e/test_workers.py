"""Workers on real Ray finish what they are doing: in a scale-down, an eviction and a rolling update."""

import functools
import time

import pytest

from ray_api.versions import TOKEN_AUTH, at_least
from tests.e2e.serve.harness import Load, create_echo, echo_cluster, hold_a_request, release
from tests.support.kube import condition
from tests.support.manifests import group, head, merged, ray_cluster, ray_container, template
from tests.support.objects import is_ready, name_of
from tests.support.ray_clusters import ROLLING, Cluster
from tests.support.ray_services import serve_config
from tests.support.real_ray import RAY_IMAGE, RAY_VERSION, token_header
from tests.support.waiting import PASSES, consistently, eventually

PATIENCE = 180
GRACE = 900
# Ray's own drain lasts 30 s, and Serve gives a replica that it stops 20 s.
LONGER_THAN_RAY_WAITS, LONGER_THAN_SERVE_WAITS = 40, 25

# Runs a task in a given Pod, with no retry, until a file appears there. Prints that Pod's name.
TASK = """
import os, sys, time, ray
ray.init(log_to_driver=False)

@ray.remote(num_cpus=1, max_retries=0, resources={f"node:{sys.argv[1]}": 0.01})
def task():
    open("/tmp/started", "w").close()
    while not os.path.exists("/tmp/released"):
        time.sleep(0.2)
    return os.environ["RAY_CLOUD_INSTANCE_ID"]

print("finished in", ray.get(task.remote()))
"""


class Task:
    """A task in one worker, whose driver runs on the head."""

    def __init__(self, cluster, pod):
        self.kube, self.pod, self.head = cluster.kube, pod, name_of(cluster.head())
        self.output = f"/tmp/{name_of(pod)}.out"
        launch = f'python -c "$0" {pod["status"]["podIP"]} >{self.output} 2>&1 &'
        self.kube.exec(self.head, "sh", "-c", launch, TASK)
        eventually(lambda: "started" in self.kube.exec(name_of(pod), "ls", "/tmp"), timeout=PATIENCE)
        url = "/api/v0/tasks?filter_keys=state&filter_predicates=%3D&filter_values=RUNNING"
        ask = functools.partial(self.kube.proxy, headers=token_header(self.kube, cluster.name))
        self.running = lambda: ask("Pod", self.head, 8265, url).json()["data"]["result"]["result"]

    def printed(self):
        return self.kube.exec(self.head, "cat", self.output)

    def finish(self):
        release(self.kube, self.pod)
        eventually(lambda: f"finished in {name_of(self.pod)}" in self.printed(), timeout=PATIENCE)


def start(kube, workers):
    small = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": None, "memory": "3Gi"}}
    pods = {"image": RAY_IMAGE, "resources": small}
    store = {"object-store-memory": "100000000"}
    draining = template(pod={"terminationGracePeriodSeconds": GRACE}, **pods)
    manifest = ray_cluster(
        annotations=ROLLING,
        rayVersion=None,
        head=head(template=template(**pods), rayStartParams={"num-cpus": "0", **store}),
        groups=[group(replicas=workers, template=draining, rayStartParams={"num-cpus": "1", **store})],
    )
    kube.create(manifest)
    return Cluster(kube, None, name_of(manifest), timeout=PATIENCE).settled()


def wait_until_gone(kube, *pods):
    """The wait is far shorter than the grace period, so the drain must end with the work."""
    eventually(lambda: set(kube.names("Pod")) & set(map(name_of, pods)), set(), timeout=PATIENCE)


def keeps_running(kube, pods, until):
    def all_run():
        for pod in pods:
            assert "running" in kube.get("Pod", name_of(pod))["status"]["containerStatuses"][0]["state"]

    consistently(all_run, PASSES, duration=max(until - time.monotonic(), 1))


def removals(cluster):
    return [event["message"] for event in cluster.kube.events(cluster.name, reason="DeletedWorkerPod")]


@pytest.mark.versions
def test_no_task_is_lost_in_a_scale_down_an_eviction_or_a_rolling_update(kube):
    cluster = start(kube, workers=3)
    *idle, newest = sorted(
        cluster.pods("small"), key=lambda pod: (pod["metadata"]["creationTimestamp"], name_of(pod))
    )
    task = Task(cluster, newest)
    eventually(task.running, timeout=PATIENCE)
    cluster.edit_group(replicas=2).settled()
    [removed] = [pod for pod in idle if name_of(pod) not in cluster.names()]
    assert "Ray reports it as idle" in cluster.event("DeletedWorkerPod")["message"]

    kube.evict(name_of(newest))
    evicted_at = time.monotonic()
    eventually(lambda: sum(map(is_ready, cluster.pods("small"))), 2, timeout=PATIENCE)
    wait_until_gone(kube, removed)
    old = cluster.pods("small")
    tasks = [Task(cluster, pod) for pod in old]
    keeps_running(kube, [newest], until=evicted_at + LONGER_THAN_RAY_WAITS)
    eventually(lambda: len(task.running()), 3, timeout=PATIENCE)
    task.finish()
    wait_until_gone(kube, newest)

    with kube.watch("RayCluster") as changes:
        cluster.edit(lambda spec: ray_container(spec["workerGroupSpecs"][0]).update(env=[{"name": "NEW"}]))
        eventually(lambda: cluster.names() & set(map(name_of, old)), set(), timeout=PATIENCE)
        last_deleted_at = time.monotonic()
        cluster.reaches("UpToDate", "False", saying=["to terminate"])
        keeps_running(kube, old, until=last_deleted_at + LONGER_THAN_RAY_WAITS)
    for each in tasks:
        each.finish()
    wait_until_gone(kube, *old)
    generation = cluster.settled().get()["metadata"]["generation"]

    seen = [condition(obj, "UpToDate") for _, obj in changes.events]
    during = [each for each in seen if each["observedGeneration"] == generation]
    assert {each["reason"] for each in during} == {"Rolling"}, during
    # Ray is not asked about the last outdated worker, which has to go anyway.
    assert sum("Ray reports it as busy with 1 task" in each for each in removals(cluster)) == 1
    assert not kube.events(reason="FailedPreStopHook")

    # Without its head, a busy worker has nothing to wait for.
    last = cluster.pods("small")
    Task(cluster, last[0])
    kube.delete("RayCluster", cluster.name)
    wait_until_gone(kube, *last)


def test_a_worker_that_is_deleted_before_it_has_joined_does_not_use_its_grace_period(kube):
    spec = echo_cluster(kube)
    [workers] = spec["workerGroupSpecs"]
    workers["rayStartParams"]["address"] = "127.0.0.1:1"
    workers["template"] = merged(workers["template"], {"spec": {"terminationGracePeriodSeconds": GRACE}})
    kube.create(ray_cluster() | {"spec": spec})
    [worker] = eventually(lambda: kube.list("Pod", {"ray.io/group": "small"}))
    eventually(lambda: "Failed to connect to GCS" in kube.logs(name_of(worker)), timeout=PATIENCE)
    kube.delete("RayCluster", "demo")
    wait_until_gone(kube, worker)


@pytest.mark.versions
def test_no_request_is_lost_when_a_serve_worker_is_evicted(kube, client, show_on_failure):
    secured = at_least(RAY_VERSION, TOKEN_AUTH)
    spec = echo_cluster(
        kube, enableInTreeAutoscaling=True, authOptions={"mode": "token"} if secured else None
    )
    [workers] = spec["workerGroupSpecs"]
    workers["template"] = merged(workers["template"], {"spec": {"terminationGracePeriodSeconds": GRACE}})
    service = create_echo(kube, cluster=spec, serveConfigV2=serve_config())
    service.wait_until_settled()
    # The head's proxy makes the service ready, and the worker's may not listen yet.
    service.wait(lambda: all(map(is_ready, service.pods(node_type="worker"))))
    [worker], the_head = service.pods(node_type="worker"), name_of(service.head())
    hosts = [worker["status"]["podIP"], service.head()["status"]["podIP"], service.serve_service]
    held = [hold_a_request(client, host) for host in hosts * 2]
    load = Load(client, {"fresh": 1})
    service.wait(lambda: load.answers("fresh", "hello 1") > 20)

    headers = token_header(kube, service.active())

    def replicas():
        described = kube.proxy("Pod", the_head, 8265, "/api/serve/applications/", headers=headers).json()
        listed = described["applications"]["echo"]["deployments"]["Echo"]["replicas"]
        return {each["state"]: each["node_ip"] == hosts[0] for each in listed}

    show_on_failure("the evicted worker's log", lambda: kube.logs(name_of(worker)))
    kube.evict(name_of(worker))
    eventually(replicas, {"RUNNING": False, "STOPPING": True}, timeout=PATIENCE)
    consistently(replicas, {"RUNNING": False, "STOPPING": True}, duration=LONGER_THAN_SERVE_WAITS)
    release(kube, worker)
    assert [each.wait().strip() for each in held] == ["hello 1"] * 6
    wait_until_gone(kube, worker)
    service.wait_until_settled()
    totals = load.stop()["fresh"]
    assert not totals["lost"], totals
    assert not kube.events(reason="FailedPreStopHook")
