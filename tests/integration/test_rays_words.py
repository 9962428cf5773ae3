"""What Ray says may hold a secret. It reaches status, and no event, log line, span or metric.

A RayCronJob never asks Ray, and copies no text from its RayJobs.
"""

import types

import pytest

from tests.support import jobs_model
from tests.support.collector import Collector
from tests.support.manifests import cluster_spec, group, ray_cluster, ray_job, ray_service
from tests.support.ray_jobs import RayJob
from tests.support.ray_services import RayService, autoscaled_config, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

SECRET = "swordfish"
# It also looks like what the operator says of a failed write and of a stuck Pod.
SAID = f"could not log in as admin:{SECRET}; Pod x has ended; No module named '{SECRET}'"
HTTP_JOB = {"entrypoint": "sleep 9", "submissionMode": "HTTPMode", "cluster": cluster_spec(groups=[])}


@pytest.fixture
def world(kube, node, make_operator):
    """Ends by checking all that the operator has told."""
    with RayStandIn(kube, node) as ray, Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        operator = make_operator("--enable-metrics", env=env).start()
        ray.defaults = {"error_text": SAID}

        def assert_untold():
            metrics = operator.metrics_text().splitlines()
            operator.stop()  # It sends its last spans and events.
            told = {"events": kube.events(), "log": operator.log_records(), "spans": collector.spans()}
            told["metrics"] = metrics
            assert all(told.values())
            assert [
                (where, each) for where, all_ in told.items() for each in all_ if SECRET in str(each)
            ] == []

        yield types.SimpleNamespace(kube=kube, ray=ray, operator=operator, assert_untold=assert_untold)


def test_of_a_ray_service(world):
    def serving(name, config):
        world.kube.create(ray_service(name, serveConfigV2=config))
        return RayService(world.kube, name)

    warmed, edited = serving("warmed", autoscaled_config()), serving("edited", serve_config())
    world.ray.cluster(warmed.wait_until_settled()).autoscale(3)
    ray = world.ray.cluster(edited.wait_until_settled())
    world.ray.defaults |= {"constructor_error": SAID}
    warmed.set_build("2")

    ray.set(constructor_error=SAID, constructor_tries=1)
    edited.patch(serveConfigV2=serve_config(import_path="other:app"))
    edited.wait_for("UpToDate", "False", SAID, "edit it to try again")
    ray.set(constructor_error="")
    edited.patch(serveConfigV2=serve_config(import_path=f"missing_{SECRET}_dependency"))  # Ray refuses it.
    edited.wait_for("UpToDate", "False", "Import path must contain")
    edited.patch(serveConfigV2=serve_config())
    edited.wait_for("UpToDate", "True")
    ray.set(dashboard=500)
    edited.wait_for("UpToDate", "False", "HTTP 500", SAID)

    warmed.wait_for("UpToDate", "False", "as many replicas as", SAID)
    assert SAID in str(warmed.status()["pendingServiceStatus"]["applicationStatuses"])
    world.assert_untold()
    assert "Upgrading" not in warmed.event_reasons(), "Ray's words were taken for the operator's"


def test_of_a_ray_job(world):
    failed, retried, silent = (
        RayJob(world.kube, ray_job(name, **HTTP_JOB, backoffLimit=retries))
        for name, retries in (("failed", 0), ("retried", 1), ("silent", 0))
    )
    for job in (failed, retried):
        [running] = world.ray.cluster(job.wait_for(jobStatus="RUNNING")["rayClusterName"]).jobs.values()
        ended = dict(running)
        jobs_model.end(ended, 3)
        running.update(ended, message=f"{SAID}\n{SAID}")
    world.ray.cluster(silent.wait_for(jobStatus="RUNNING")["rayClusterName"]).set(dashboard=500)

    assert SAID in failed.wait_for(jobDeploymentStatus="Failed")["message"]
    assert SAID in failed.condition("Failed")["message"]
    assert "exit code 3" in eventually(lambda: world.kube.events("failed", reason="JobFailed"))[0]["message"]
    retried.wait(lambda: "RetryingJob" in retried.reasons())
    silent.wait(lambda: SAID in silent.condition("UpToDate")["message"])
    silent.edit(activeDeadlineSeconds=1)
    silent.wait(lambda: silent.condition("UpToDate")["reason"], "Stopping")
    assert SAID in silent.condition("UpToDate")["message"]
    world.assert_untold()


def test_of_a_ray_cluster(world):
    def workers():
        return world.kube.names("Pod", {"ray.io/node-type": "worker"})

    world.kube.create(ray_cluster(groups=[group(replicas=2)]))
    eventually(lambda: world.kube.get("RayCluster", "demo")["status"]["state"], "ready")
    ray = world.ray.cluster("demo")
    ray.set(dashboard=500)
    world.kube.edit("RayCluster", "demo", lambda obj: obj["spec"]["workerGroupSpecs"][0].update(replicas=1))
    eventually(lambda: len(workers()), 1)
    assert ray.requests
    world.assert_untold()
