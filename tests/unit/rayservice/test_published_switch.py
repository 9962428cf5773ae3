"""A Service that publishes a port which runs code never follows a switch to a cluster without a token."""

import msgspec
import pytest

from controller_runtime.errors import ApiError
from ray_operator.kube.views import Pod
from tests.support.gateways import strategy
from tests.unit.rayservice.model import SERVE_SERVICE, build_template, plain
from tests.unit.rayservice.test_incremental_steps import Service
from tests.unit.rayservice.test_teardown import fail_writes

HEAD_SERVICE = "demo-head-svc"
TOKEN = {"authOptions": {"mode": "token"}, "rayVersion": "2.53.0"}
DASHBOARD = {"spec": {"type": "LoadBalancer", "ports": [{"name": "dashboard", "port": 8265}]}}


class Published(Service):
    """Its cluster has a token, and both its Services publish the dashboard."""

    def __init__(self):
        super().__init__(upgradeStrategy=None)
        head = {"headGroupSpec": {"headService": DASHBOARD}}
        self.edit(rayClusterConfig=TOKEN | head, serveService=DASHBOARD)
        self.wait(15)
        self.old = self.role("active")
        assert self.publishing() == {HEAD_SERVICE: self.old, SERVE_SERVICE: self.old}

    def pods(self, name):
        pods, has_token = super().pods(name), "authOptions" in self.clusters[name]["spec"]
        return [with_token(pod) for pod in pods] if has_token else pods

    def publishing(self):
        """Return the cluster whose dashboard each Service publishes."""
        return {
            name: self.selected_by(name)
            for name, each in self.services.items()
            if each["spec"]["type"] == "LoadBalancer"
            and any(port["targetPort"] == 8265 for port in each["spec"]["ports"])
        }


def with_token(pod):
    found = plain(pod)
    found["spec"]["containers"][0]["env"] = [{"name": "RAY_AUTH_MODE", "value": "token"}]
    return msgspec.json.decode(msgspec.json.encode(found), type=Pod)


@pytest.mark.parametrize("field", ["ports", "type"], ids=["serve", "head"])
def test_a_service_that_cannot_be_withdrawn_stays_with_the_cluster_that_has_a_token(field):
    service = Published()
    recover = fail_writes(service, field, ApiError(403, "Forbidden", "a policy refuses it"))
    service.edit(rayClusterConfig={"authOptions": None})
    service.wait(20)
    assert set(service.publishing().values()) == {service.old}
    assert "anyone who reached it could run code" in service.up_to_date()

    recover()
    service.wait(20)
    assert not service.publishing()
    assert service.selected_by(HEAD_SERVICE) == service.selected != service.old


def test_a_serve_service_that_the_incremental_strategy_kept_does_not_publish_an_open_cluster():
    service = Published()
    service.edit(rayClusterConfig={"authOptions": None}, upgradeStrategy=strategy(), serveService=None)
    service.wait(60)
    assert service.role("active") != service.old
    assert set(service.publishing().values()) <= {service.old}
    assert f"Service {SERVE_SERVICE} " in service.up_to_date()


def test_the_selector_alone_still_moves_to_a_cluster_that_has_a_token():
    service = Published()
    fail_writes(service, "type", ApiError(403, "Forbidden", "a policy refuses it"))
    head = {"template": build_template("2"), "headService": {"spec": {"type": "NodePort"}}}
    service.edit(rayClusterConfig={"headGroupSpec": head})
    service.wait(20)
    assert service.publishing()[HEAD_SERVICE] == service.role("active") != service.old
