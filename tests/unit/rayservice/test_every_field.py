"""Each field of a serving RayService is set, changed and removed. It takes effect, or is reported."""

import msgspec.structs
import pytest

from ray_api.raycluster import RayClusterSpec
from ray_api.rayservice import RayServiceSpec
from ray_operator.state.digests import digest
from tests.support.fields import FIELDS, with_value
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, merged, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import SERVE_SERVICE, Model, run, typed

OWN_FIELDS = {
    "serveConfigV2": [serve_config("a"), serve_config("b")],
    "serveService": [{"spec": {"type": "NodePort"}}, {"metadata": {"labels": {"a": "1"}}}],
    "excludeHeadPodFromServeSvc": [True, False, True],
    "suspend": [True, False, True],
    "rayClusterDeletionDelaySeconds": [100, 200],
    "upgradeStrategy": [{"type": "None"}, {"type": "NewCluster"}],
    "serviceUnhealthySecondThreshold": [1, 2],
    "deploymentUnhealthySecondThreshold": [1, 2],
}
# Spelling these out means the same as leaving them unset, so nothing needs to reach the cluster.
DEFAULTS = {
    "suspend": False,
    "idleSuspend": False,
    "managedBy": "ray.io/kuberay-operator",
    "authOptions.enableK8sTokenAuth": False,
    "gcsFaultToleranceOptions.backend": "redis",
}


def settled(model):
    for _ in range(3):
        run(model, 8, seconds=40)
        for running in model.running.values():
            running.busy = False
    assert model.reconcile() == 0
    return model


def serving(spec):
    return settled(Model(ray_service() | {"spec": spec}))


def replace_spec(model, spec):
    model.edit(**dict.fromkeys(model.spec))
    model.edit(**spec)
    settled(model)


def snapshot(model):
    """Return what a client sees, and what status says."""
    service = model.services.get(SERVE_SERVICE)
    return {
        "service": service and (service["metadata"]["labels"], service["spec"] | {"selector": None}),
        "clusters": [(each.words(), each.head_label) for each in model.running.values()],
        "verdicts": [condition(model.service, each)["message"] for each in ("Accepted", "UpToDate", "Ready")],
    }


def check_edit(model, config, expected, path):
    replace_spec(model, model.spec | {"rayClusterConfig": config})
    [(name, cluster)] = model.clusters.items()
    assert model.selected == name
    # A cluster is resumed with an explicit `suspend: false`, the only form that KubeRay would accept.
    specs = ({"suspend": False} | each for each in (cluster["spec"], expected))
    live, wanted = (digest(typed(each, RayClusterSpec)) for each in specs)
    said = " ".join(condition(model.service, each)["message"] for each in ("Accepted", "UpToDate"))
    assert live == wanted or f"rayClusterConfig.{path}".replace("[]", "[0]") in said


def test_every_field_of_the_spec_is_covered():
    fields = {
        field.encode_name for field in msgspec.structs.fields(RayServiceSpec) if field.name != "unknown"
    }
    assert fields == {
        *OWN_FIELDS,
        "rayClusterConfig",
        "managedBy",
    }  # The API server lets nobody edit the last.


@pytest.mark.long
@pytest.mark.parametrize("field", OWN_FIELDS)
def test_after_an_edit_a_service_is_like_a_new_one(field):
    base = ray_service(serveConfigV2=serve_config())["spec"]
    model = serving(base)
    for spec in (*(merged(base, {field: value}) for value in OWN_FIELDS[field]), base):
        replace_spec(model, spec)
        assert snapshot(model) == snapshot(serving(spec))


# A RayService may not have the options of idle termination.
@pytest.mark.parametrize("path", [path for path in FIELDS if not path.startswith("idleTermination")])
@pytest.mark.long
def test_an_edit_of_the_cluster_reaches_the_one_that_serves_or_is_reported(path):
    edits = FIELDS[path]
    base = cluster_spec(**edits.given)
    model = serving(ray_service(cluster=base, serveConfigV2=serve_config())["spec"])
    for value in edits.values:
        config = with_value(base, path, value)
        check_edit(model, config, base if DEFAULTS.get(path, ...) == value else config, path)
    check_edit(model, base, base, path)
