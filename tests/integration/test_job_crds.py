"""The CRDs of RayJob and RayCronJob, as a real API server takes them."""

import itertools

import pytest

from ray_operator.plan.admission import admit
from tests.support import recorded
from tests.support.kube import ApiError
from tests.support.manifests import ray_job


def is_stored(kube, manifest):
    try:
        kube.create(manifest, strict=True, dry_run=True)
    except ApiError as error:
        assert error.status == 422
        return False
    return True


def subsets(fields):
    for size in range(len(fields) + 1):
        yield from map(dict, itertools.combinations(fields.items(), size))


@pytest.mark.crds("ours", "kuberay")
def test_a_deletion_strategy_has_rules_or_else_both_policies_and_a_rule_matches_one_status(kube):
    def rules(condition):
        return [{"policy": "DeleteSelf", "condition": condition}]

    policy = {"policy": "DeleteSelf"}
    strategies = subsets(
        {"onSuccess": policy, "onFailure": policy, "deletionRules": rules({"jobStatus": "FAILED"})}
    )
    assert [list(each) for each in strategies if is_stored(kube, ray_job(deletionStrategy=each))] == [
        ["deletionRules"],
        ["onSuccess", "onFailure"],
    ]
    conditions = subsets({"jobStatus": "FAILED", "jobDeploymentStatus": "Failed"})
    assert [
        list(each)
        for each in conditions
        if is_stored(kube, ray_job(deletionStrategy={"deletionRules": rules(each)}))
    ] == [["jobStatus"], ["jobDeploymentStatus"]]


@pytest.mark.other_crds
def test_kuberays_samples_are_stored_as_under_its_own_crds_and_as_plan_expects(shared_plane):
    ours, theirs = (shared_plane(name).kube.within("default") for name in ("ours", "kuberay"))
    for name in recorded.job_names():
        given = recorded.job(name)["given"]
        given["metadata"].pop("namespace", None)
        stored = ours.create(given, dry_run=True)["spec"]
        assert stored == theirs.create(given, dry_run=True)["spec"], name
        admitted, refusals = admit(given, f"{given['kind'].lower()}s")
        assert (admitted["spec"], refusals) == (stored, []), name


def test_a_rayjob_gets_its_defaults_and_kubectl_get_shows_its_state(kube):
    spec = kube.create(ray_job(entrypointNumCpus=0.5))["spec"]
    assert [spec[key] for key in ("submissionMode", "backoffLimit", "ttlSecondsAfterFinished")] == [
        "K8sJobMode",
        0,
        0,
    ]
    status = {"jobStatus": "FAILED", "jobDeploymentStatus": "Failed", "reason": "AppFailed"}
    defaults = {"succeeded": 0, "failed": 0, "observedGeneration": 0}
    assert kube.set_status("RayJob", "demo", status)["status"] == status | defaults
    row = kube.kubectl("get", "rayjob", "-o=wide", "--no-headers").split()
    assert (row[:3], row[-1]) == (["demo", "FAILED", "Failed"], "AppFailed")
