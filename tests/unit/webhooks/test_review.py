"""Which writes the webhooks admit."""

import asyncio
import subprocess
import sys

import pytest

from hack.paths import REPO
from ray_operator.plan import manifests
from ray_operator.plan.documents import Document
from ray_operator.plan.dry_run import forecast_manifest
from ray_operator.settings import Settings
from ray_operator.webhooks import review
from tests.support.kube import load_manifests
from tests.support.manifests import cluster_spec, group, merged, ray_cluster, ray_job, ray_service

BAD = group("bad", minReplicas=5, maxReplicas=3)
SAMPLES = [
    obj
    for path in sorted((REPO / "config/samples").glob("*.yaml"))
    for obj in load_manifests(path)
    if obj["kind"] in review.VALIDATORS
]
INVALID = [
    ray_cluster("x" * 54),
    ray_cluster(groups=[group("headgroup")]),
    ray_cluster(annotations={"operator.ray.io/worker-updates": "rolling"}),
    ray_job(ttlSecondsAfterFinished=5),
    ray_job(cluster=cluster_spec(groups=[BAD])),
    ray_service(serveConfigV2="applications: ["),
    ray_service(serveConfigV2="applications: [{name: a}]"),
    ray_service(cluster=cluster_spec(tlsOptions={"enabled": True})),
]


def refused(new, old=None):
    if review.is_exempt(new, old):
        return []
    return [each.field for each in review.judge(new["kind"], new, old, Settings()).errors]


def errors_of_plan(manifest):
    verdict = manifests.judge(Document(content=manifest, place="here"))
    return verdict.errors or asyncio.run(forecast_manifest(verdict.resource, Settings()))[0].problems


@pytest.mark.parametrize("manifest", SAMPLES + INVALID, ids=lambda obj: obj["kind"])
def test_a_create_is_refused_exactly_when_plan_finds_an_error(manifest):
    expected = {each.field for each in errors_of_plan(manifest)}
    assert set(refused(manifest)) == expected
    assert expected or manifest not in INVALID


@pytest.mark.parametrize("old", INVALID, ids=lambda obj: obj["kind"])
def test_an_invalid_resource_can_still_be_labelled_suspended_and_deleted(old):
    finalized = merged(old, {"metadata": {"finalizers": ["example.com/hold"]}})
    assert review.is_exempt(old, finalized)
    assert refused(merged(old, {"metadata": {"annotations": {"operator.ray.io/state": "1"}}}), old) == []
    suspend = {"suspend": True} | ({"shutdownAfterJobFinishes": True} if old["kind"] == "RayJob" else {})
    assert refused(merged(old, {"spec": suspend}), old) == []
    assert (
        refused(merged(old, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), ray_cluster()) == []
    )


@pytest.mark.parametrize(
    ("groups", "fields"),
    [
        ([group()], []),
        ([BAD], []),
        ([group(), BAD | {"minReplicas": 4}], []),
        ([group(), group("new"), BAD], []),
        ([group(numOfHosts=0), BAD], ["spec.workerGroupSpecs[0].numOfHosts"]),
    ],
    ids=["mended", "moved", "closer", "grown", "worse"],
)
def test_an_update_of_an_invalid_spec_is_refused_only_for_what_it_adds(groups, fields):
    assert refused(ray_cluster(groups=groups), ray_cluster(groups=[group(), BAD])) == fields


def test_an_error_that_a_mended_one_had_hidden_is_only_a_warning():
    old = ray_service(serveConfigV2="applications: [")
    new = ray_service(serveConfigV2="applications: [{name: a}, {name: b}]")
    verdict = review.judge("RayService", new, old, Settings())
    assert len(refused(new)) > 1
    assert (verdict.errors, len(verdict.warnings)) == ((), len(refused(new)))


def test_an_update_that_breaks_a_valid_spec_is_refused():
    assert refused(ray_cluster(groups=[BAD]), ray_cluster()) == ["spec.workerGroupSpecs[0].minReplicas"]


@pytest.mark.parametrize("groups", ["text", [None], [{"groupName": 5}]])
def test_a_spec_that_cannot_be_decoded_can_be_mended_but_not_written(groups):
    broken = ray_cluster(enableInTreeAutoscaling=True, workerGroupSpecs=groups)
    assert (
        refused(ray_cluster(), broken) == refused(merged(broken, {"spec": {"suspend": True}}), broken) == []
    )
    assert refused(broken, ray_cluster()) != []


def test_only_the_autoscalers_fields_of_an_autoscaled_cluster_are_exempt():
    def cluster(autoscaled=True, **fields):
        return ray_cluster(enableInTreeAutoscaling=autoscaled, groups=[BAD | fields])

    assert review.is_exempt(cluster(replicas=10**9, scaleStrategy={"workersToDelete": ["a"]}), cluster())
    assert not review.is_exempt(cluster(replicas=2, maxReplicas=1), cluster())
    assert not review.is_exempt(cluster(False, replicas=2), cluster(False))


@pytest.mark.parametrize(("owner", "is_admitted"), [("ray.io/v1", True), ("example.com/v1", False)])
def test_what_the_operator_makes_for_an_owner_is_admitted(owner, is_admitted):
    reference = {"apiVersion": owner, "kind": "RayJob", "name": "a", "uid": "1", "controller": True}
    owned = merged(ray_cluster(groups=[BAD]), {"metadata": {"ownerReferences": [reference]}})
    assert (refused(owned) == []) == is_admitted


def test_a_resource_of_another_manager_is_admitted():
    assert refused(ray_cluster(groups=[BAD], managedBy="kueue.x-k8s.io/multikueue")) == []


def test_they_are_not_imported_while_they_are_off():
    script = """
import sys
from ray_operator.cli import main
print(main(["--kubeconfig=/dev/null"]), "ray_operator.controllers.registry" in sys.modules)
print([name for name in sys.modules if "webhooks" in name or "serving_certificate" in name])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env={})
    assert done.stdout.splitlines()[-2:] == ["1 True", "[]"]
