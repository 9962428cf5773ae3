"""What release 0.1 stores. If one of these fails, an upgrade of the operator would restart users' Pods.

Never change a value here: make the new code read it.
"""

import pytest

from ray_operator.controllers.raycluster.takeover import current_state, stored_state
from ray_operator.reconcile.plan import Create, Delete
from ray_operator.settings import PodDefaults, Settings
from ray_operator.state import stored
from tests.unit.raycluster.building import actions, cluster_of, created, decision_for


def pod_template(**pod):
    container = {"name": "ray", "image": "ray:1", "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}
    return {"spec": {"containers": [container], **pod}}


BUSY = pod_template(
    tolerations=[{"operator": "Exists"}],
    initContainers=[{"name": "init", "image": "a", "env": [{"name": "A", "value": ""}]}],
    volumes=[{"name": "a", "emptyDir": {"sizeLimit": "1024Mi"}}],
    securityContext={"runAsUser": 0},
) | {"metadata": {"labels": {"a": ""}, "annotations": {"b": "1"}}}
SHAPED = {
    "template": BUSY,
    "rayStartParams": {"port": "7000"},
    "resources": {"CPU": "1"},
    "labels": {"c": "1"},
}
SPECS = {
    "plain": {
        "head": {"template": pod_template()},
        "groups": [{"groupName": "g", "replicas": 1, "template": pod_template()}],
    },
    "everything": {
        "head": SHAPED | {"headService": {"metadata": {"name": "front"}}},
        "groups": [SHAPED | {"groupName": "g", "replicas": 1}],
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {"version": "v2", "image": "b", "idleTimeoutSeconds": 1},
        "authOptions": {"mode": "token", "secretName": "token"},
        "gcsFaultToleranceOptions": {
            "redisAddress": "redis",
            "redisPassword": {"value": "x"},
            "externalStorageNamespace": "keys",
        },
        "annotations": {"ray.io/overwrite-container-cmd": "true"},
    },
}
FINGERPRINTS = {
    "plain": [
        '{"v":1,"pod":"f52cf600d11ef58f","ray":"2.60.0"}',
        '{"v":1,"pod":"f52cf600d11ef58f","ray":"2.60.0"}',
    ],
    "everything": [
        '{"v":1,"pod":"b684f62779199220","placement":"e3fd2e8474237b7f","ray":"2.60.0","join":"4b13ad7da5837548"}',
        '{"v":1,"pod":"474fca15522a594d","placement":"e3fd2e8474237b7f","ray":"2.60.0","join":"4b13ad7da5837548"}',
    ],
}


def released(name, **changes):
    return cluster_of(
        **SPECS[name] | {"rayVersion": "2.60.0", "upgradeStrategy": {"type": "Recreate"}} | changes
    )


def running_pods(name):
    pods = created(decision_for(released(name)), "Pod")
    for pod, fingerprint in zip(pods, FINGERPRINTS[name], strict=True):
        pod["metadata"]["annotations"]["operator.ray.io/fingerprint"] = fingerprint
    return pods


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize(
    "settings",
    [Settings(), Settings(login_shell=True, cluster_domain="a", pod_defaults=PodDefaults(labels={"a": "1"}))],
    ids=["same-settings", "other-settings"],
)
def test_pods_created_by_the_release_are_current(name, settings):
    decision = decision_for(released(name), running_pods(name), settings=settings)
    assert not actions(decision, Delete | Create, "Pod")
    assert "OutdatedPods" not in [note.reason for note in decision.plan.blockers]


@pytest.mark.parametrize("name", SPECS)
def test_an_edit_is_still_noticed_on_pods_created_by_the_release(name):
    assert (
        len(actions(decision_for(released(name, rayVersion="2.61.0"), running_pods(name)), Delete, "Pod"))
        == 2
    )


@pytest.mark.parametrize(
    "fingerprint", ['{"v":2,"shape":"x"}', "damaged", '{"x":' + "[" * 9000], ids=["later", "damaged", "deep"]
)
def test_a_fingerprint_that_cannot_be_read_restarts_nothing(fingerprint):
    pods = running_pods("plain")
    for pod in pods:
        pod["metadata"]["annotations"]["operator.ray.io/fingerprint"] = fingerprint
    assert not actions(decision_for(released("plain"), pods), Delete, "Pod")


STATE = (
    '{"v":1,"nextHead":"0123456789abcdef",'
    '"failures":{"g":{"count":2,"at":1700000000,"cause":"Evicted","template":"fedcba9876543210"}},'
    '"adoption":{"of":"2025-01-01T00:00:00Z","edit":"6fa273a93541c37a",'
    '"applied":{"Service/front":{"v":1,"labels":["a"],"annotations":["b"],"spec":["sessionAffinity"]}}},'
    '"baselines":{"g":{"v":1,"pod":"0011223344556677","placement":"8899aabbccddeeff","ray":"2.60.0",'
    '"join":"0123012301230123"}},'
    '"tokenAuth":true}'
)


def test_the_stored_state_is_read_whole_and_it_still_awaits_an_edit():
    cluster = released("plain", annotations={"operator.ray.io/state": STATE})
    assert stored.write(stored_state(cluster)) == STATE
    assert current_state(cluster, decision_for(cluster).pods, {}).takeover.spec_digest


def test_the_head_that_the_release_was_about_to_create_has_the_same_name():
    assert created(decision_for(released("plain")), "Pod")[0]["metadata"]["name"] == "demo-head-bfbmv"
