"""An edit that KubeRay had ignored, and that deletes Pods, waits until its own field is edited."""

import pytest

from ray_api.annotations import KUBERAY_VERSION
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import Model, run


def config(**fields):
    return cluster_spec(groups=[group(replicas=3) | fields])


def taken_over_and_edited(ignored):
    model = Model(ray_service(cluster=config(), serveConfigV2=serve_config()))
    run(model, 12)
    model.spec["rayClusterConfig"] = ignored
    status = model.service["status"]
    status["conditions"] = [each for each in status["conditions"] if each["type"] != "Accepted"]
    model.clusters[model.selected]["metadata"]["annotations"][KUBERAY_VERSION] = "v1.7.0"
    model.restart()
    run(model, 4)
    model.edit(rayClusterDeletionDelaySeconds=100)
    run(model, 4)
    return model


def workers(model):
    return model.clusters[model.selected]["spec"]["workerGroupSpecs"][0]


@pytest.mark.parametrize("fields", [{"replicas": 1}, {"maxReplicas": 1}, {"suspend": True}])
def test_a_smaller_group(fields):
    [(name, value)] = fields.items()
    model = taken_over_and_edited(config(**fields, idleTimeoutSeconds=5))
    assert workers(model).get(name) != value and workers(model)["idleTimeoutSeconds"] == 5
    found = condition(model.service, "UpToDate")
    assert found["reason"] == "AwaitingEdit" and name in found["message"]
    model.edit(rayClusterConfig=config(replicas=2))
    run(model, 4)
    assert workers(model)["replicas"] == 2 and condition(model.service, "UpToDate")["status"] == "True"


def test_a_larger_group_needs_only_some_edit():
    assert workers(taken_over_and_edited(config(replicas=4)))["replicas"] == 4


def test_a_suspension():
    model = taken_over_and_edited(config() | {"suspend": True})
    assert not model.clusters[model.selected]["spec"].get("suspend")
    assert "rayClusterConfig.suspend" in condition(model.service, "UpToDate")["message"]
