"""Auth tokens, the API server's proxy, dashboards that hang, and keeping secrets out of logs and events."""

import base64
import json

import pytest

from tests.support.manifests import cluster_spec, head, template
from tests.support.neighbours import token_secret
from tests.support.ray_services import serve_config
from tests.support.waiting import consistently, eventually

PASSWORD = "correct-horse"


def test_each_cluster_is_called_with_its_own_token(world):
    service = world.serving(cluster=cluster_spec(authOptions={"mode": "token"}))
    old = world.ray.cluster(service.active())
    service.set_build("2")
    new = world.ray.cluster(service.wait_until_settled())

    assert len({None, old.token, new.token}) == 3
    assert world.words(old.name) == world.words(new.name) == ["hello"]
    service.wait(lambda: old.jobs)


def test_switching_a_default_token_off_and_on_takes_effect_through_upgrades(world):
    pods = template(image="rayproject/ray:2.61.0")
    service = world.serving(cluster=cluster_spec(head=head(template=pods), groups=[]))
    tokens = [world.ray.cluster(service.active()).token]
    for options in ({"mode": "disabled"}, None):
        service.patch(rayClusterConfig={"authOptions": options})
        tokens.append(world.ray.cluster(service.wait_until_settled()).token)
    assert [bool(each) for each in tokens] == [True, False, True]


def test_a_token_that_is_missing_or_wrong_is_reported(world):
    service = world.create(cluster=cluster_spec(authOptions={"mode": "token", "secretName": "own-token"}))
    service.wait_for("UpToDate", "False", "own-token")

    world.kube.create(token_secret("own-token"))
    service.wait_for("UpToDate", "False", "403")
    for name in service.pod_names(service.pending()):
        world.kube.delete("Pod", name)
    service.wait_for("Ready", "True")


def test_tokens_and_serve_configs_stay_out_of_logs_events_and_annotations(own_world):
    world = own_world
    world.operator.flags.append("--zap-log-level=debug")
    world.operator.start()
    private = {"runtime_env": {"env_vars": {"KEY": PASSWORD}}}
    service = world.serving(
        cluster=cluster_spec(authOptions={"mode": "token"}), serveConfigV2=serve_config(app=private)
    )
    token = world.ray.cluster(service.active()).token

    # Ray's refusal quotes the application that it refuses.
    service.patch(serveConfigV2=json.dumps({"applications": [private]}))
    service.wait_for("UpToDate", "False", "import_path")
    eventually(lambda: "FailedToUpdateServeApplications" in service.event_reasons())
    status = service.status()
    service.patch(serveConfigV2=f"applications: [{PASSWORD}: {{")
    service.wait_for("Accepted", "False")
    eventually(lambda: "InvalidRayServiceSpec" in service.event_reasons())

    seen = [world.kube.events(), world.kube.list("RayCluster"), service.get()["metadata"], service.status()]
    text = world.operator.log() + json.dumps([*seen, status])
    for secret in (PASSWORD, token, base64.b64encode(token.encode()).decode()):
        assert secret not in text


def test_with_the_kubernetes_proxy_no_pod_is_called_directly(own_world):
    """The API server will not proxy to loopback, so tests/e2e has the case that succeeds."""
    own_world.operator.flags.append("--use-kubernetes-proxy")
    own_world.operator.start()
    service = own_world.create()

    service.wait_for("UpToDate", "False", "address not allowed")
    assert own_world.ray.cluster(service.pending()).requests == []


@pytest.mark.long
def test_hung_dashboards_delay_no_other_service(own_world):
    world = own_world
    world.operator.flags.append("--reconcile-concurrency=1")
    world.operator.start()
    # A PUT may take over a minute, so a service that queued behind one of these would time out.
    world.ray.defaults = {"holding_puts": True}
    stuck = [world.create(cluster=cluster_spec(groups=[])) for _ in range(12)]
    clusters = [world.ray.cluster(service.wait_for_pending()) for service in stuck]
    for cluster in clusters:
        stuck[0].wait(lambda cluster=cluster: cluster.puts)
        cluster.set(dashboard="hung")

    world.ray.defaults = {}
    service = world.serving()
    service.patch(serveConfigV2=serve_config("new"))
    assert world.words(service.wait_until_settled()) == ["new"]


@pytest.mark.long
def test_nothing_is_written_or_sent_while_idle_or_after_a_restart(own_world, proxy):
    world = own_world
    world.operator.start()
    steady, mistyped, upgrading = services = [world.create() for _ in range(3)]
    for service in services:
        service.wait_until_settled()
    mistyped.patch(serveConfigV2=serve_config(import_path="missing:app"))
    world.ray.defaults = {"deploying": True}
    upgrading.set_build("2")
    mistyped.wait_for("UpToDate", "False", "missing")
    upgrading.wait_for("UpToDate", "False", "DEPLOYING")

    def activity():
        return world.operator.writes(), sum(len(each.puts) for each in world.ray.clusters.values())

    def quiet_for_a_poll():
        before = activity()
        world.wait_for_polls(steady.active(), 1)
        return activity() == before

    steady.wait(quiet_for_a_poll)
    _, puts = before = activity()
    consistently(activity, before, duration=6, interval=1)

    world.operator.kubeconfig = proxy.kubeconfig
    world.operator.restart(graceful=False)
    world.wait_for_polls(steady.active(), 2)
    assert (proxy.writes_and_events(), activity()[1]) == ([], puts)
