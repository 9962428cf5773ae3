"""Both shapes of `jobTemplate`, under our CRD and under one that has only the newer shape."""

import pytest

from tests.integration.raycronjob.test_cron import GATE, IDLE_JOB, accepted, overdue, reasons, runs
from tests.support.crd_variants import install, our_crd, with_nested_job_template
from tests.support.manifests import cluster_spec, group, ray_cron_job, template
from tests.support.waiting import eventually

QUEUE = "kueue.x-k8s.io/queue-name"
TERM = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["gpu"]}]}
DEEP = template(
    pod={
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}
        },
        "volumes": [{"name": "v", "secret": {"secretName": "s", "defaultUser": 1000}}],
    },
    volumeMounts=[{"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]}],
)
JOB = IDLE_JOB | {"rayClusterSpec": cluster_spec(groups=[group(template=DEEP)]), "metadata": {"team": "ml"}}
NESTED = {
    "metadata": {
        "labels": {QUEUE: "nightly", "ray.io/cronjob-name": "forged"},
        "annotations": {"note": "kept"},
        "finalizers": [],
    },
    "spec": JOB,
}


def check_run(kube, name, *, nested):
    [run] = eventually(lambda: runs(kube, name))
    job = kube.get("RayJob", run)
    assert job["metadata"]["labels"] == {
        QUEUE: "nightly" if nested else "own",
        "a": "b",
        "ray.io/cronjob-name": name,
    }
    assert job["metadata"]["annotations"].get("note") == ("kept" if nested else None)
    direct = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "direct"}, "spec": JOB}
    assert job["spec"] == kube.create(direct, dry_run=True, strict=True)["spec"]


def create(kube, name, job_template):
    overdue(kube, name, manifest=ray_cron_job(name, labels={QUEUE: "own", "a": "b"}, job=job_template))


def test_both_shapes_give_the_same_job_and_the_newer_its_labels_and_annotations(kube, make_operator):
    create(kube, "flat", JOB)
    create(kube, "nested", NESTED)
    make_operator(GATE).start()
    check_run(kube, "flat", nested=False)
    check_run(kube, "nested", nested=True)
    eventually(
        lambda: (accepted(kube, "nested")["status"], accepted(kube, "nested")["message"]), ("True", "")
    )


@pytest.mark.other_crds
@pytest.mark.private_plane
def test_under_the_newer_crd_its_shape_runs_and_neither_shape_is_lost_on_the_way_back(kube, make_operator):
    create(kube, "flat", JOB)
    flat = kube.get("RayCronJob", "flat")["spec"]
    install(kube, with_nested_job_template())
    create(kube, "nested", NESTED)
    nested = kube.get("RayCronJob", "nested")["spec"]["jobTemplate"]
    operator = make_operator(GATE).start()

    check_run(kube, "nested", nested=True)
    eventually(lambda: reasons(kube, "flat"), ["InvalidRayCronJobSpec"])
    assert "the installed CRD hides" in kube.events("flat")[0]["message"]

    install(kube, our_crd("raycronjobs"))
    assert kube.get("RayCronJob", "flat")["spec"] == flat
    operator.restart()
    check_run(kube, "flat", nested=False)
    kube.patch("RayCronJob", "nested", {"spec": {"suspend": True}})
    assert nested.items() <= kube.get("RayCronJob", "nested")["spec"]["jobTemplate"].items()
