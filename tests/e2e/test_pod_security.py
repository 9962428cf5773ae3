"""The main samples, hardened, on real Ray in a namespace that enforces Pod Security `restricted`."""

from tests.e2e.test_raycluster import PATIENCE, count, sample, start
from tests.support.hardening import enforce_restricted, hardened
from tests.support.kube import condition
from tests.support.objects import is_ready
from tests.support.real_ray import load_sample
from tests.support.waiting import eventually

RAYS_USER = 1000  # As in Ray's published images. One that is built locally names no user.


def test_the_samples_run_under_restricted(kube):
    enforce_restricted(kube)
    durable, redis = sample("redis")
    for obj in hardened(redis, runAsUser=999):
        kube.create(obj)
    eventually(lambda: is_ready(kube.get("Pod", "durable-redis")), timeout=PATIENCE)
    # One cluster has the autoscaler, Redis with a literal password, a worker and the clean-up Job.
    manifest = hardened(sample("autoscaler")[0], runAsUser=RAYS_USER)
    password = {"redisPassword": {"value": redis[0]["stringData"]["password"]}}
    manifest["spec"]["gcsFaultToleranceOptions"] = durable["spec"]["gcsFaultToleranceOptions"] | password
    cluster = start(kube, manifest)
    assert {count(cluster)[1]} == cluster.names("workers")

    def keys():
        return int(kube.exec("durable-redis", "sh", "-c", 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli dbsize'))

    assert keys() > 0
    kube.delete("RayCluster", cluster.name)
    for obj in hardened([*load_sample("rayjob"), *load_sample("rayservice")], runAsUser=RAYS_USER):
        kube.create(obj)
    eventually(lambda: kube.find("RayCluster", cluster.name), None, timeout=PATIENCE)
    assert keys() == 0
    eventually(lambda: kube.get("RayJob", "squares")["status"]["jobStatus"], "SUCCEEDED", timeout=PATIENCE)
    eventually(
        lambda: condition(kube.get("RayService", "hello"), "Ready")["status"], "True", timeout=PATIENCE
    )
