"""`scaleGate` and unknown fields are kept on a cluster, and change no stored digest."""

import msgspec
import pytest

from ray_api import unknown_fields
from ray_operator.controllers.rayservice.clusters.hashes import is_in_place_key
from ray_operator.controllers.rayservice.spec import validate
from ray_operator.kube.kinds import RAY_SERVICE
from ray_operator.settings import Settings
from tests.support.manifests import cluster_spec, group, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.test_every_field import replace_spec, serving

GATE = {"scaleGate": [{"type": "example.com/quota"}]}


def decoded(**fields):
    return RAY_SERVICE.decode(msgspec.json.encode(ray_service(cluster=cluster_spec(**fields))))


def test_a_scale_gate_is_no_edit():
    assert validate(decoded(groups=[group(scaleStrategy=GATE)]), Settings()) == validate(
        decoded(), Settings()
    )


def test_an_edit_of_workers_to_delete_keeps_the_gate_that_the_cluster_has():
    def spec(strategy):
        cluster = cluster_spec(groups=[group(scaleStrategy=strategy)])
        return ray_service(cluster=cluster, serveConfigV2=serve_config())["spec"]

    model = serving(spec(GATE))
    replace_spec(model, spec({"workersToDelete": ["pod"]}))
    [cluster] = model.clusters.values()
    assert cluster["spec"]["workerGroupSpecs"][0]["scaleStrategy"] == GATE | {"workersToDelete": ["pod"]}


def test_an_unknown_field_starts_no_upgrade_and_ends_no_takeover():
    known = {"enableInTreeAutoscaling": True, "autoscalerOptions": {}, "gcsFaultToleranceOptions": {}}
    newer = known | {"autoscalerOptions": {"new": 1}, "gcsFaultToleranceOptions": {"new": 1}, "new": 1}
    before, after = (validate(decoded(**each), Settings()) for each in (known, newer))
    assert (after.digest, after.desired.upgrade_hashes) == (before.digest, before.desired.upgrade_hashes)
    added = after.desired.in_place_hashes.keys() - before.desired.in_place_hashes.keys()
    assert len(added) == 3 and all(map(is_in_place_key, added))


@pytest.mark.parametrize("name", ["new", "unknown", "two words", "line\nbreak"])
def test_an_unknown_field_of_any_name_is_written_back_and_named_on_one_line(name):
    service = decoded(groups=[group("a"), group("b", **{name: [None, 0]})])
    assert unknown_fields.as_json(service.spec)["rayClusterConfig"]["workerGroupSpecs"][1][name] == [None, 0]
    validated = validate(service, Settings())
    [warning] = validated.warnings
    assert (
        warning.field.startswith("spec.rayClusterConfig.workerGroupSpecs[1]") and warning.field.isprintable()
    )
    assert all(map(is_in_place_key, validated.desired.in_place_hashes))
