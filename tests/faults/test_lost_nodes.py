"""Pods that stay Terminating because their node is gone. The cases share one wait for that to be noticed."""

import types

from tests.support.manifests import cluster_spec, head, merged, ray_job, template
from tests.support.objects import name_of
from tests.support.ray_clusters import Cluster
from tests.support.ray_jobs import RayJob
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

PATIENCE = 60


def test_nothing_waits_for_a_stranded_pod(kube, node, operator, subtests):
    with RayStandIn(kube, node), operator.without_tracebacks():
        world = types.SimpleNamespace(kube=kube, node=node)
        cases = [case(world) for case in CASES]
        for case in cases:
            next(case)
        for case in cases:
            with subtests.test(case.__name__):
                next(case, None)


def started(world, name, **fields):
    cluster = Cluster(world.kube, world.node, name, timeout=PATIENCE).start(groups=[], **fields)
    return cluster, name_of(cluster.head())


# Each case strands a Pod, yields, and then checks what became of its resource.


def a_head_is_replaced(world):
    cluster, old = started(world, "replaced")
    world.node.strand(old)
    yield
    eventually(lambda: name_of(cluster.head()) != old, timeout=PATIENCE)
    assert cluster.settled().status()["head"]["podName"] != old
    assert world.kube.find("Pod", old)
    selector = cluster.service()["spec"]["selector"]
    eventually(lambda: world.kube.names("Pod", selector), [name_of(cluster.head())])


def a_head_with_a_fixed_name_says_what_to_do(world):
    named = merged(template(), {"metadata": {"name": "the-head"}})
    cluster, old = started(world, "fixed", head=head(template=named))
    world.node.strand(old)
    yield
    cluster.reaches(
        "UpToDate", "False", reason="NameConflict", saying=["kubectl delete pod the-head --force"]
    )
    world.kube.delete("Pod", old, grace=0)
    assert cluster.settled().names() == {old}


def a_suspension_ends(world):
    cluster, old = started(world, "suspended")
    world.node.strand(old)
    cluster.patch(suspend=True)
    yield
    eventually(lambda: cluster.status().get("state"), "suspended", timeout=PATIENCE)


def redis_is_cleaned_up(world):
    cluster, old = started(world, "durable", gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    world.node.strand(old)
    world.kube.delete("RayCluster", cluster.name)
    yield
    eventually(lambda: world.kube.find("Job", "durable-redis-cleanup"), timeout=PATIENCE)


def a_job_is_retried(world):
    fields = {"entrypoint": "sleep 9", "submissionMode": "HTTPMode", "cluster": cluster_spec(groups=[])}
    job = RayJob(world.kube, ray_job("retried", backoffLimit=1, **fields))
    first = job.wait_for(jobStatus="RUNNING")["rayClusterName"]
    world.node.strand(*world.kube.names("Pod", {"ray.io/cluster": first}))
    yield
    assert job.wait_for(jobStatus="RUNNING", failed=1)["rayClusterName"] != first


def a_job_whose_only_submitter_is_lost_fails(world):
    fields = {"submitterConfig": {"backoffLimit": 0}, "cluster": cluster_spec(groups=[])}
    job = RayJob(world.kube, ray_job("unsent", **fields))
    job.wait_for(jobDeploymentStatus="Running")
    world.node.strand(*job.wait(lambda: world.kube.names("Pod", {"job-name": "unsent"})))
    yield
    job.wait_for(jobDeploymentStatus="Failed", reason="SubmissionFailed")


CASES = (
    a_head_is_replaced,
    a_head_with_a_fixed_name_says_what_to_do,
    a_suspension_ends,
    redis_is_cleaned_up,
    a_job_is_retried,
    a_job_whose_only_submitter_is_lost_fails,
)
