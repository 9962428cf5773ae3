"""What release 0.1 stores about a RayService. If this fails, upgrading the operator would disturb services.

Never change a value here: make the new code read it.
"""

import pytest

from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import DELAY, Model, build_template, run

STATE, MEMBERSHIP = "operator.ray.io/state", "operator.ray.io/membership"
SECRET = {
    "config.v1.json.gz": (
        "H4sIAAAAAAACAyWNTQqDMBCF7/LW2XSbvacoEoY4rQEzE2JESsjdO+ry/X2vg0rZUqSWVHb4d8fCZdNfZmmP"
        "FsoMjymuCgc5cqh8Tyx+ORw71xBVPukL33FqXaxNGGN2SLlobaFQW81kQ3j7uzAP9HIw5vEHD5r3CIcAAAA="
    )
}
# By stage: the state on the service, then the record on each cluster.
RELEASED = {
    "steady": [
        None,
        (
            '{"v":1,"shape":["7f03b30c4254b865","814ca0f76e9ede6c"],"settings":{"spec headService'
            'Annotations":"83128913","spec workerGroupSpecs small maxReplicas":"4d8d4508","spec w'
            'orkerGroupSpecs small replicas":"cf528d46"},"start":"d37b3f82","proxyPort":8000,"ser'
            'ved":true,"sent":"a67fb940765c8016","echo":"31592061c592d62b","own":"a67fb940765c801'
            '6","ownEcho":"31592061c592d62b"}'
        ),
    ],
    "rolled back": [
        None,
        (
            '{"v":1,"shape":["7f03b30c4254b865","814ca0f76e9ede6c"],"settings":{"spec headService'
            'Annotations":"83128913","spec workerGroupSpecs small maxReplicas":"4d8d4508","spec w'
            'orkerGroupSpecs small replicas":"cf528d46"},"start":"d37b3f82","proxyPort":8000,"ser'
            'ved":true,"sent":"a67fb940765c8016","echo":"31592061c592d62b","own":"a67fb940765c801'
            '6","ownEcho":"31592061c592d62b","rollback":{"config":"cf6abdd987446a87","cause":"app'
            "lication echo is DEPLOY_FAILED: Deploying app 'echo' failed with exception: ModuleNo"
            "tFoundError: No module named 'missing'\"}}"
        ),
    ],
    "timed out": [
        (
            '{"v":1,"abandoned":{"edit":"20d43cd059a46e0c","cause":"RayCluster demo-bt2zj: applic'
            "ation echo is DEPLOY_FAILED: Deploying app 'echo' failed with exception: ModuleNotFo"
            "undError: No module named 'missing'\"}}"
        ),
        (
            '{"v":1,"shape":["7f03b30c4254b865","814ca0f76e9ede6c"],"settings":{"spec headService'
            'Annotations":"83128913","spec workerGroupSpecs small maxReplicas":"4d8d4508","spec w'
            'orkerGroupSpecs small replicas":"cf528d46"},"start":"d37b3f82","proxyPort":8000,"ser'
            'ved":true,"sent":"a67fb940765c8016","echo":"31592061c592d62b","own":"a67fb940765c801'
            '6","ownEcho":"31592061c592d62b"}'
        ),
    ],
    "retired": [
        None,
        (
            '{"v":1,"shape":["7f03b30c4254b865","814ca0f76e9ede6c"],"settings":{"spec headService'
            'Annotations":"83128913","spec workerGroupSpecs small maxReplicas":"4d8d4508","spec w'
            'orkerGroupSpecs small replicas":"cf528d46"},"start":"d37b3f82","proxyPort":8000,"ser'
            'ved":true,"retiredAt":1700000046,"sent":"a67fb940765c8016","echo":"31592061c592d62b"'
            ',"own":"a67fb940765c8016","ownEcho":"31592061c592d62b"}'
        ),
        (
            '{"v":1,"shape":["2f71045490581913","814ca0f76e9ede6c"],"settings":{"spec headService'
            'Annotations":"83128913","spec workerGroupSpecs small maxReplicas":"4d8d4508","spec w'
            'orkerGroupSpecs small replicas":"cf528d46"},"start":"d37b3f82","proxyPort":8000,"ser'
            'ved":true,"sent":"a67fb940765c8016","echo":"31592061c592d62b","own":"a67fb940765c801'
            '6","ownEcho":"31592061c592d62b"}'
        ),
    ],
}


def cluster(build):
    pods = build_template(build)
    return cluster_spec(
        head=head(template=pods), groups=[group(maxReplicas=1)], headServiceAnnotations={"a": "b"}
    )


def reach(stage):
    annotations = {"operator.ray.io/drain-timeout": "300s"}
    fields = {"serveConfigV2": serve_config("a"), "rayClusterDeletionDelaySeconds": DELAY}
    model = Model(ray_service(cluster=cluster("1"), annotations=annotations, **fields))
    run(model, 12)
    if stage == "rolled back":
        model.edit(serveConfigV2=serve_config("failing", import_path="missing:app"))
    if stage in ("timed out", "retired"):
        model.edit(rayClusterConfig=cluster("2"))
    if stage == "timed out":
        model.edit(serveConfigV2=serve_config("failing", import_path="missing:app"))
        model.annotate("operator.ray.io/upgrade-timeout", "10s")
    run(model, 14)
    return model


def as_released(stage):
    model = reach(stage)
    state, *records = RELEASED[stage]
    model.annotate(STATE, state)
    for (name, obj), record in zip(model.clusters.items(), records, strict=True):
        obj["metadata"]["annotations"][MEMBERSHIP] = record
        model.secrets[f"{name}-serve-config"]["data"] = SECRET
    model.restart()
    return model


@pytest.mark.parametrize("stage", RELEASED)
def test_a_later_release_carries_on_and_at_most_rewords_status(stage):
    model = as_released(stage)
    before = model.service["status"]
    assert model.reconcile() == (model.service["status"] != before)
    assert model.reconcile() == 0
    up_to_date = condition(model.service, "UpToDate")["reason"]
    assert up_to_date == {"rolled back": "ServeConfigFailed", "timed out": "UpgradeTimedOut"}.get(
        stage, "InEffect"
    )


def test_a_later_release_restores_the_config_that_this_one_kept():
    model = as_released("rolled back")
    model.running[model.selected].lose_head()
    run(model, 5)
    assert model.running[model.selected].words() == ["a"]


def test_a_later_release_keeps_the_time_at_which_draining_began():
    model = as_released("retired")
    for running in model.running.values():
        running.busy = False
    run(model, 1, seconds=DELAY)
    assert list(model.clusters) == [model.selected]
