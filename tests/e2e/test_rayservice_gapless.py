"""Edits and upgrades of slow and autoscaled models under load, with no option set. `-s` prints figures."""

import json
import os
import time
from pathlib import Path

import pytest
import yaml

from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.manifests import ray_container
from tests.support.ray_stand_in import SERVE_PATH
from tests.support.real_ray import RAY_VERSION, needs_ray, token_header

# Longer than the clients' timeout of 15 s, so that a gap loses requests.
LOAD_SECONDS = int(os.environ.get("MODEL_LOAD_SECONDS", "18"))
# More than a paced client sends while it waits for one answer, so that a request which hangs is counted.
AFTERMATH_REQUESTS = 35
SURGES = tuple(map(int, RAY_VERSION.split(".")[:2])) >= (2, 60)


def application(name="model", route="/", **args):
    # Naming a deployment restarts it only if it has a runtime environment without `env_vars`.
    environment = {"config": {"setup_timeout_seconds": 300}}
    entry = {"name": name, "route_prefix": route, "import_path": "model:build", "runtime_env": environment}
    return entry | {"args": args}


def config(*applications):
    return yaml.safe_dump({"applications": list(applications)})


class Served:
    """A RayService whose head has room for `cpus`, of which a replica takes a half."""

    def __init__(self, kube, client, text, *, cpus):
        cluster = echo_cluster(kube, workers=0)
        files = {"model.py": "model.py", "sitecustomize.py": "mock_vllm.py"}
        code = {name: (Path(__file__).parent / "serve" / path).read_text() for name, path in files.items()}
        kube.patch("ConfigMap", "code", {"data": code})
        cluster["headGroupSpec"]["rayStartParams"] |= {"num-cpus": str(cpus), "num-gpus": "3"}
        ray_container(cluster["headGroupSpec"])["resources"]["limits"]["memory"] = "4Gi"
        self.kube, self.client, self.began = kube, client, time.monotonic()
        self.service = create_echo(
            kube, cluster=cluster, serveConfigV2=text, rayClusterDeletionDelaySeconds=5
        )
        self.first = self.service.wait_until_settled()
        self.service.wait(
            lambda: answer(client), "one 1"
        )  # kube-proxy learns of a new Service a little later.
        self.load = Load(client, {"paced": 1})
        self.note("serving")

    def dashboard(self):
        cluster = self.service.active()
        return self.service.head(cluster)["metadata"]["name"], token_header(self.kube, cluster)

    def deployments(self):
        head, token = self.dashboard()
        applications = self.kube.proxy("Pod", head, 8265, SERVE_PATH, headers=token).json()["applications"]
        return {
            f"{app}/{name}": each
            for app in applications
            for name, each in applications[app]["deployments"].items()
        }

    def replicas(self):
        return {
            name: {replica["replica_id"] for replica in each["replicas"] if replica["state"] == "RUNNING"}
            for name, each in self.deployments().items()
        }

    def counts(self):
        return {name: len(each) for name, each in self.replicas().items()}

    def lost_once_it_answers(self, text):
        """Return how many requests have been lost in all, once enough have got this answer."""
        self.service.wait(lambda: self.load.totals())
        enough = self.load.answers("paced", text) + AFTERMATH_REQUESTS
        self.service.wait(lambda: self.load.answers("paced", text) >= enough)
        totals = self.load.totals()["paced"]
        self.note(json.dumps(totals))
        return totals["lost"]

    def note(self, text):
        print(f"{time.monotonic() - self.began:4.0f} s: {text}", flush=True)


def test_an_edit_of_a_slow_model_loses_no_request_even_if_its_constructor_raises(kube, client):
    served = Served(kube, client, config(application(word="one")), cpus=1)
    service = served.service

    service.patch(serveConfigV2=config(application(word="two", load_seconds=LOAD_SECONDS)))
    assert served.lost_once_it_answers("two 1") == 0
    serving = service.wait_until_settled()
    assert (serving == served.first) == SURGES
    replicas = served.replicas()

    service.patch(serveConfigV2=config(application(word="raises")))
    served.note(service.wait_for("UpToDate", "False", "ServeConfigFailed", "weights are damaged")["message"])
    assert served.lost_once_it_answers("two 1") == 0
    assert (service.active(), served.replicas()) == (serving, replicas)


@needs_ray("2.60.0", "max_surge_percent")
@pytest.mark.parametrize(
    ("edit", "cause"),
    [({"deployment": "Renamed"}, "the new code has no deployment"), ({}, "there is no room")],
    ids=["renamed", "full"],
)
def test_an_edit_that_a_surge_cannot_make_gets_a_new_cluster(kube, client, edit, cause):
    other = application("other", "/other", word="other")
    served = Served(kube, client, config(application(word="one"), other), cpus=1)
    served.service.patch(serveConfigV2=config(application(word="two", **edit), other))
    served.note(served.service.wait_for("UpToDate", "False", cause)["message"])
    assert served.lost_once_it_answers("two 1") == 0
    assert served.service.active() != served.first


def llm(**autoscaling):
    deployment = {"autoscaling_config": {"min_replicas": 1, "max_replicas": 3, **autoscaling}}
    model = {
        "model_loading_config": {"model_id": "tiny/model-0.1"},
        "deployment_config": deployment,
        "runtime_env": {"env_vars": {"RAYLLM_VLLM_ENGINE_CLS": "sitecustomize.Engine"}},
    }
    entry = {"name": "llm", "route_prefix": "/llm", "import_path": "ray.serve.llm:build_openai_app"}
    return entry | {"args": {"llm_configs": [model]}}


@needs_ray("2.52.0", "this LLM builder, and the scale API")
def test_an_upgrade_warms_autoscaling_in_code_an_llm_and_an_external_scaler(kube, client):
    scaled = application("scaled", "/scaled", word="scaled") | {"external_scaler_enabled": True}
    first = config(application(word="one", autoscaled=True), llm(initial_replicas=2), scaled)
    served = Served(kube, client, first, cpus=16)
    service, (_, token) = served.service, served.dashboard()
    url = "http://echo-head-svc:8265/api/v1/applications/scaled/deployments/Model/scale"
    reply = client.request(url, method="POST", headers=token, body=json.dumps({"target_num_replicas": 2}))
    assert reply.status == 200, reply.text
    counts = {"model/Model": 4, "llm/LLMServer:tiny--model-0_1": 2, "llm/OpenAiIngress": 1, "scaled/Model": 2}
    service.wait(served.counts, counts)
    # Requests pile up on the first replica until Serve has scaled up, and some of those may time out.
    lost = served.lost_once_it_answers("one 1")

    # Its idle replicas load for longer than its `downscale_delay_s`.
    slow = application(word="one", autoscaled=True, load_seconds=LOAD_SECONDS)
    service.set_build("2", serveConfigV2=config(slow, llm(), scaled))
    service.wait(service.active, service.wait_for_pending())
    warmed = served.replicas()
    served.note(f"switched to {served.counts()}")
    assert served.counts() == counts

    service.wait_until_settled()
    assert served.lost_once_it_answers("one 2") == lost
    assert served.replicas() == warmed
    bounds = served.deployments()["model/Model"]["deployment_config"]["autoscaling_config"]
    assert (bounds["min_replicas"], bounds["max_replicas"], bounds["downscale_delay_s"]) == (1, 4, 10)
