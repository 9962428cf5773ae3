"""What a RayService with the incremental strategy must have, and what it is warned about."""

import msgspec
import pytest

from ray_api.rayservice import RayService
from ray_api.validation import validate_service
from ray_operator.controllers.rayservice.spec import all_warnings, validate
from ray_operator.settings import Settings
from tests.support.gateways import INCREMENTAL, strategy
from tests.support.manifests import cluster_spec, head, merged, ray_service, template

OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions"
GATEWAY, HOSTNAMES = "operator.ray.io/gateway", "operator.ray.io/hostnames"


def service(**fields):
    given = {"cluster": cluster_spec(enableInTreeAutoscaling=True), "upgradeStrategy": strategy()} | fields
    return msgspec.convert(ray_service(**given), RayService)


def shared(gateway="public", hostnames="a.example", **fields):
    return service(annotations={GATEWAY: gateway, HOSTNAMES: hostnames}, **fields)


def referring(gateway_class=None, annotations=None, **ref):
    options = {"gatewayClassName": gateway_class, "gatewayRef": {"name": "public", **ref}}
    return service(
        annotations=annotations, upgradeStrategy=merged(strategy(), {"clusterUpgradeOptions": options})
    )


@pytest.mark.parametrize(
    "valid",
    [
        referring(),
        referring(namespace="edge", sectionName="https", port=443, annotations={HOSTNAMES: "a.example"}),
        service(name="x" * 47),
        service(upgradeStrategy=strategy(surge=1, step=1)),
        service(upgradeStrategy=strategy(surge=100, step=100)),
        service(annotations={HOSTNAMES: "a.example, *.b.example,"}),
        service(upgradeStrategy=None, serveService={"metadata": {"name": "demo-blue-svc"}}),
        shared(upgradeStrategy=strategy(gateway_class="")),
        shared("edge/public"),
        shared("edge/public/https"),
    ],
)
def test_a_valid_service_has_no_problem(valid):
    assert validate_service(valid) == []


_NO_SERVE_PORT = head(template=template(ports=[{"name": "dashboard", "containerPort": 8265}]))


@pytest.mark.parametrize(
    ("invalid", "field"),
    [
        (service(cluster=cluster_spec()), "spec.rayClusterConfig.enableInTreeAutoscaling"),
        (service(upgradeStrategy={"type": INCREMENTAL}), OPTIONS),
        (referring(gateway_class="istio"), f"{OPTIONS}.gatewayClassName"),
        (referring(annotations={GATEWAY: "a", HOSTNAMES: "a.example"}), f"metadata.annotations[{GATEWAY}]"),
        *(
            (referring(**{field: value}), f"{OPTIONS}.gatewayRef.{field}")
            for field, value in (("name", ""), ("namespace", "a.b"), ("sectionName", "A"), ("port", 0))
        ),
        *((service(upgradeStrategy=strategy(surge=n)), f"{OPTIONS}.maxSurgePercent") for n in (-1, 0, 101)),
        *((service(upgradeStrategy=strategy(step=n)), f"{OPTIONS}.stepSizePercent") for n in (0, 51, 101)),
        (service(upgradeStrategy=strategy(interval=0)), f"{OPTIONS}.intervalSeconds"),
        (service(upgradeStrategy=strategy(gateway_class="")), f"{OPTIONS}.gatewayClassName"),
        (service(serveService={"metadata": {"name": "demo-green-svc"}}), "spec.serveService.metadata.name"),
        (
            service(
                cluster=cluster_spec(head=_NO_SERVE_PORT, enableInTreeAutoscaling=True),
                serveService={"spec": {"ports": [{"port": 8000}]}},
            ),
            "spec.rayClusterConfig.headGroupSpec.template.spec.containers[0].ports",
        ),
        *(
            (shared(text), f"metadata.annotations[{GATEWAY}]")
            for text in ("/a", "a/", "a/b/", "a/b/c/d", "A b")
        ),
        *(
            (shared(hostnames=text), f"metadata.annotations[{HOSTNAMES}]")
            for text in ("", " ,", "*", "a.*.b", "a:80", "192.0.2.1", "A", ",".join("abcdefghijklmnopq"))
        ),
    ],
)
def test_a_problem_names_its_field_and_a_remedy(invalid, field):
    [problem] = validate_service(invalid)
    assert (problem.field, problem.reason, "; " in problem.message) == (field, "InvalidSpec", True)


def test_what_the_strategy_ignores_gets_a_warning():
    assert [each.field for each in all_warnings(service(serveService={"spec": {}}))][:1] == [
        "spec.serveService"
    ]
    ignored = [each.field for each in all_warnings(shared(upgradeStrategy=None))]
    assert ignored[:2] == [f"metadata.annotations[{key}]" for key in (GATEWAY, HOSTNAMES)]


def test_a_referenced_gateway_without_hostnames_gets_a_warning():
    for annotations, warns in ((None, True), ({HOSTNAMES: "a.example"}, False)):
        fields = [each.field for each in all_warnings(referring(annotations=annotations))]
        assert (f"metadata.annotations[{HOSTNAMES}]" in fields) == warns


def test_the_strategy_is_unsupported_while_its_gate_is_off():
    assert validate(service(), Settings()).problems == ()
    [problem] = validate(service(), Settings(gates=frozenset())).problems
    assert problem.reason == "Unsupported"
    assert "--feature-gates=RayServiceIncrementalUpgrade=true" in problem.message
