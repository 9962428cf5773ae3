"""What only several nodes can show: a drain, a node that vanishes, and traffic between nodes."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from ray_api.annotations import DISRUPTION_BUDGET
from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.e2e.test_raycluster import NODES, count, on_head, sample, start
from tests.e2e.test_workers import Task
from tests.support.client_pod import ClientPod
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_job, template
from tests.support.objects import is_ready, labels_of, name_of
from tests.support.ray_jobs import RayJob
from tests.support.real_ray import RAY_IMAGE, RAY_VERSION
from tests.support.waiting import consistently, eventually

PATIENCE = 240
HOST = "kubernetes.io/hostname"
SPOT = "example.com/spot"
STORE = {"object-store-memory": "100000000"}


class Spot:
    """A worker node that runs only the Pods that ask for it, and that a test may take away."""

    def __init__(self, kube, kind, name):
        self.kube, self.kind, self.name, self.is_gone = kube, kind, name, False

    def preferred(self, grace=1):
        """Return the fields of a Pod that runs here while it can, and elsewhere afterwards."""
        here = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [self.name]}]}
        wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]}
        return {
            "affinity": {"nodeAffinity": wish},
            "tolerations": [{"key": SPOT, "operator": "Exists"}],
            "terminationGracePeriodSeconds": grace,
        }

    def has(self, pods):
        return [pod for pod in pods if node_of(pod) == self.name]

    def vanish(self):
        self.is_gone = True
        self.kind.cut_power(self.name)

    def still_terminating(self, pods):
        return all("deletionTimestamp" in self.kube.get("Pod", name_of(pod))["metadata"] for pod in pods)


@pytest.fixture(scope="module")
def nodes(kind):
    """The names of the nodes. The first is the control plane."""
    if kind is None or len(names := kind.nodes()) < 3:
        pytest.skip("it needs `make e2e NODES=3`")
    return names


@pytest.fixture
def spot_at(nodes, kind, kube):
    """`spot_at(node)` returns that node as a Spot. It is back, and ordinary again, after the test."""
    spots = []

    def make(name):
        kube.kubectl("taint", "node", name, f"{SPOT}:NoSchedule", "--overwrite")
        spots.append(Spot(kube, kind, name))
        return spots[-1]

    yield make
    for each in spots:
        if each.is_gone:
            kind.restore_power(each.name)
        kube.kubectl("uncordon", each.name)
        kube.kubectl("taint", "node", each.name, f"{SPOT}-")
        eventually(lambda name=each.name: not kube.get("Node", name)["spec"].get("taints"), timeout=PATIENCE)


@pytest.fixture
def spot(nodes, spot_at, deployed):
    """A Spot that does not have the operator's leader."""
    leaders = node_of(deployed.kube.get("Pod", deployed.leader()))
    return spot_at(next(name for name in nodes[1:] if name != leaders))


def node_of(pod):
    return pod["spec"].get("nodeName")


def small(pod=None, **container):
    resources = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": None, "memory": "3Gi"}}
    return template(image=RAY_IMAGE, resources=resources, pod=pod, **container)


def small_head(pod=None, **container):
    return head(template=small(pod, name="ray-head", **container), rayStartParams={"num-cpus": "0", **STORE})


def workers(name, pod, **fields):
    return group(name, template=small(pod), rayStartParams={"num-cpus": "1", **STORE}, **fields)


def apart(labels):
    """Return the affinity that gives each Pod with these labels a node of its own."""
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_a_drain_under_a_disruption_budget_ends_and_loses_no_task(spot, kube):
    manifest = ray_cluster(
        annotations={DISRUPTION_BUDGET: "1"},
        rayVersion=RAY_VERSION,
        head=small_head(),
        groups=[workers("small", spot.preferred(grace=900), replicas=2)],
    )
    cluster = start(kube, manifest)
    busy = spot.has(cluster.pods("small"))
    assert len(busy) == 2
    tasks = [Task(cluster, pod) for pod in busy]
    eventually(lambda: kube.list("PodDisruptionBudget")[0]["status"]["disruptionsAllowed"], 1)

    options = ("--ignore-daemonsets", "--delete-emptydir-data", f"--timeout={PATIENCE}s")
    available = {name_of(pod): True for pod in busy}
    with kube.watch("Pod", {"ray.io/group": "small"}) as changes, ThreadPoolExecutor() as threads:
        drain = threads.submit(kube.kubectl, "drain", spot.name, *options)
        eventually(lambda: spot.still_terminating(busy), timeout=PATIENCE)
        assert not drain.done()
        for task in tasks:
            task.finish()
        drain.result()
    for _, pod in changes.events:
        available[name_of(pod)] = is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
        assert any(available.values()), "both workers were evicted before a replacement was ready"
    assert not spot.has(kube.list("Pod"))
    assert len(cluster.settled().pods("small")) == 2


def test_a_worker_and_a_multi_host_replica_are_replaced_when_their_node_vanishes(spot, kube):
    one_host_here = spot.preferred()
    one_host_here["affinity"] |= apart({"ray.io/group": "slice"})
    groups = [workers("single", spot.preferred()), workers("slice", one_host_here, numOfHosts=2)]
    cluster = start(kube, ray_cluster(rayVersion=RAY_VERSION, head=small_head(), groups=groups))
    before, the_head = cluster.pods(), name_of(cluster.head())
    lost = spot.has(before)
    assert sorted(labels_of(pod)["ray.io/group"] for pod in lost) == ["single", "slice"]

    spot.vanish()
    eventually(lambda: cluster.names() & set(map(name_of, before)), {the_head}, timeout=PATIENCE)
    eventually(lambda: sum(map(is_ready, cluster.pods())), 4, timeout=PATIENCE)
    addresses = {pod["status"]["podIP"] for pod in cluster.settled().pods()}
    eventually(lambda: set(on_head(cluster, NODES)), addresses, timeout=PATIENCE)
    assert spot.still_terminating(lost)


@pytest.mark.short
def test_with_redis_an_actor_outlives_the_heads_node(spot, kube):
    manifest, redis = sample("redis")
    manifest["spec"]["headGroupSpec"]["template"]["spec"] |= spot.preferred()
    for obj in redis:
        kube.create(obj)
    eventually(lambda: is_ready(kube.get("Pod", "durable-redis")), timeout=PATIENCE)
    cluster = start(kube, manifest)
    [old_head], [worker] = spot.has([cluster.head()]), cluster.names("workers")
    assert count(cluster) == (1, worker)

    spot.vanish()
    eventually(lambda: name_of(cluster.head()) != name_of(old_head), timeout=PATIENCE)
    assert count(cluster.settled()) == (2, worker)
    assert spot.still_terminating([old_head])

    kube.delete("RayCluster", cluster.name)
    eventually(lambda: kube.find("RayCluster", cluster.name), None, timeout=PATIENCE)
    keys = kube.exec("durable-redis", "sh", "-c", 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli dbsize')
    assert int(keys) == 0


def test_a_job_whose_node_vanishes_fails_or_is_retried(spot, kube):
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    fields = {
        "entrypoint": f"sh -c 'test $NODE != {spot.name} || sleep 900'",
        "cluster": cluster_spec(
            rayVersion=RAY_VERSION, head=small_head(spot.preferred(), env=[node]), groups=[]
        ),
        "shutdownAfterJobFinishes": True,
    }
    submitter = small(spot.preferred() | {"restartPolicy": "Never"})
    once = RayJob(kube, ray_job("once", submissionMode="HTTPMode", **fields), timeout=PATIENCE)
    twice = RayJob(
        kube, ray_job("twice", backoffLimit=1, submitterPodTemplate=submitter, **fields), timeout=PATIENCE
    )
    for job in (once, twice):
        job.wait_for(jobStatus="RUNNING")
    lost = spot.has(kube.list("Pod"))
    assert len(lost) == 3

    spot.vanish()
    assert "head" in once.wait_for(jobDeploymentStatus="Failed", reason="AppFailed")["message"]
    twice.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED", failed=1, succeeded=1)
    assert spot.still_terminating(lost)


def test_an_upgrade_loses_no_request_of_a_client_on_another_node(nodes, kube):
    client, spec = ClientPod(kube, node=nodes[0]), echo_cluster(kube)
    for each, node in zip((spec["headGroupSpec"], *spec["workerGroupSpecs"]), nodes[1:3], strict=True):
        each["template"] = copy.deepcopy(each["template"])
        each["template"]["spec"]["nodeSelector"] = {HOST: node}
    service = create_echo(kube, cluster=spec, rayClusterDeletionDelaySeconds=5)
    old = service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")
    clients = {"fresh": 2, "keep-alive": 2, "seldom": 1}
    load = Load(client, clients)
    service.wait(lambda: all(load.answers(kind, "hello 1") for kind in clients))

    service.set_build("2")
    new = service.wait_for_pending()
    service.wait(lambda: (service.clusters(), service.pods(old)), ([new], []))
    service.wait(lambda: all(load.answers(kind, "hello 2") for kind in clients))

    def lost():
        return [f"{kind}: {cause}" for kind, totals in load.totals().items() for cause in totals["causes"]]

    # Longer than load.py waits for an answer, so that a request sent to a dead address is counted.
    consistently(lost, [], duration=20, interval=5)
    assert set(map(node_of, service.pods(new))) == set(nodes[1:3])


def test_the_standby_takes_over_when_the_leaders_node_vanishes(nodes, spot_at, kube, deployed):
    def leader_on_a_worker_and_standby_elsewhere():
        pods = {name: deployed.kube.get("Pod", name) for name in deployed.pods()}
        assert len(pods) == 2 and all(map(is_ready, pods.values()))
        leader = pods.pop(deployed.leader())
        [standby] = pods.values()
        if node_of(leader) not in (nodes[0], node_of(standby)):
            return leader, standby
        deployed.kube.delete("Pod", name_of(leader))
        return None

    leader, standby = eventually(leader_on_a_worker_and_standby_elsewhere, timeout=PATIENCE)
    spot_at(node_of(leader)).vanish()
    cluster = start(kube, ray_cluster(rayVersion=RAY_VERSION, head=small_head(), groups=[]))
    assert deployed.leader() == name_of(standby)
    assert len(on_head(cluster, NODES)) == 1
