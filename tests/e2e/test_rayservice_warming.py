"""An upgrade of an autoscaled application under load, on real Ray. With `-s` it prints its figures."""

import json
import time

from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.ray_services import autoscaled_config
from tests.support.ray_stand_in import SERVE_PATH
from tests.support.real_ray import token_header

# More than load.py sends while it waits for one answer, so that a request which hangs is counted.
AFTERMATH_REQUESTS = 35


def config(upscale_delay):
    """A replica handles three requests at a time, so it can answer half of two 3 s requests a second."""
    return autoscaled_config(
        options={"max_ongoing_requests": 3, "ray_actor_options": {"num_cpus": 0.5}},
        max_replicas=4,
        target_ongoing_requests=1,
        upscale_delay_s=upscale_delay,
        downscale_delay_s=10,
        look_back_period_s=12,
    )


def test_an_autoscaled_application_keeps_its_replicas_and_loses_no_request(kube, client):
    def deployment():
        cluster = service.active()
        the_head = service.head(cluster)["metadata"]["name"]
        reply = kube.proxy("Pod", the_head, 8265, SERVE_PATH, headers=token_header(kube, cluster))
        return reply.json()["applications"]["echo"]["deployments"]["Echo"]

    def replicas():
        return {each["replica_id"] for each in deployment()["replicas"] if each["state"] == "RUNNING"}

    def wait_for_answers(text):
        enough = load.answers("paced", text) + AFTERMATH_REQUESTS
        service.wait(lambda: load.answers("paced", text) >= enough)

    # A worker has room for two replicas, so each cluster needs a second one from Ray's autoscaler.
    small = {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}
    cluster = echo_cluster(kube, enableInTreeAutoscaling=True, autoscalerOptions={"resources": small})
    service = create_echo(kube, cluster=cluster, serveConfigV2=config(0), rayClusterDeletionDelaySeconds=5)
    old = service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")
    load = Load(client, {"paced": 1})
    service.wait(lambda: len(replicas()), 4)
    # Requests pile up on the first replica until Serve has scaled up, and some of those may time out.
    wait_for_answers("hello 1")
    before = load.totals()["paced"]

    began = time.monotonic()
    service.set_build("2", serveConfigV2=config(60))
    new = service.wait_for_pending()
    waiting = service.wait_for("UpToDate", "False", "echo/Echo has", "of 4")["message"]
    assert service.target() == old
    service.wait(service.active, new)
    switched, warmed = time.monotonic(), replicas()
    assert (len(warmed), len(service.pods(new, "worker"))) == (4, 2)

    service.wait_until_settled()
    service.wait(lambda: (service.clusters(), service.pods(old)), ([new], []))
    wait_for_answers("hello 2")
    assert deployment()["deployment_config"]["autoscaling_config"]["min_replicas"] == 1
    assert replicas() == warmed
    totals = load.stop()["paced"]
    print(json.dumps({"switch": round(switched - began), "waiting": waiting, "before": before, **totals}))
    assert totals["lost"] == before["lost"], totals

    service.wait(lambda: len(deployment()["replicas"]), 1)
    assert replicas() < warmed
