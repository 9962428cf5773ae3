"""The CRDs and the samples, as a real API server takes them."""

import contextlib

import pytest

from hack.paths import REPO
from hack.process import ToolError
from ray_operator.plan.admission import admit
from tests.support import recorded
from tests.support.kube import ApiError, load_manifests
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_service, template
from tests.support.waiting import eventually

SAMPLES = sorted((REPO / "config" / "samples").glob("ray*.yaml"))
REDIS = {"backend": "redis", "redisAddress": "redis:6379"}


def admitted_offline(manifest):
    return admit(manifest, manifest["kind"].lower() + "s")


@pytest.mark.crds("ours", "kuberay")
def test_every_sample_is_accepted_with_no_unknown_field(kube, crd_set):
    objects = [obj for sample in SAMPLES for obj in load_manifests(sample)]
    assert len(objects) > len(SAMPLES) >= 6
    for obj in objects:
        if obj["kind"] == "RayCronJob" and crd_set == "kuberay":  # The sample shows the fields that we add.
            obj["spec"] = {key: obj["spec"][key] for key in ("schedule", "timeZone", "jobTemplate")}
        kube.create(obj, strict=True, dry_run=True)


@pytest.mark.other_crds
def test_kuberays_samples_are_stored_as_under_its_own_crds_and_as_plan_expects(shared_plane):
    ours, theirs = (shared_plane(name).kube.within("default") for name in ("ours", "kuberay"))
    for name in recorded.sample_names("ray-"):
        given = recorded.sample(name)["given"]
        given["metadata"].pop("namespace", None)
        stored = ours.create(given, dry_run=True)["spec"]
        assert stored == theirs.create(given, dry_run=True)["spec"], name
        assert stored == admitted_offline(given)[0]["spec"], name


def with_container(**fields):
    return ray_cluster(groups=[group(template=template(**fields))])


@pytest.mark.parametrize(
    "manifest",
    [
        ray_cluster(workerGroupSpec=[]),
        ray_cluster(headGroupSpec=None),
        ray_cluster(rayVersion=2.6),
        ray_cluster(managedBy="someone-else"),
        ray_cluster(autoscalerOptions={"version": "v3"}),
        ray_cluster(groups=[None]),
        ray_cluster(head=head(rayStartParams={"num-cpus": 0})),
        ray_cluster(labels={"a": 1}),
        with_container(imagePulPolicy="Never"),
        with_container(resources={"limits": {"memory": "1GB"}}),
        with_container(resources={"limits": {"cpu": 0.5}}),
        with_container(env=[{"name": "A"}, {"name": "A"}]),
        with_container(ports=[{"containerPort": 1}, {"containerPort": 1, "protocol": "TCP"}]),
        with_container(volumeMounts=[{"name": "no-path"}]),
        ray_service(rayClusterDeletionDelaySeconds=-1),
        ray_service(serveConfigV2={"applications": []}),
        ray_service(cluster=cluster_spec(groups=[{"template": template()}])),
    ],
)
def test_plan_refuses_what_the_api_server_refuses(shared_plane, manifest):
    with pytest.raises(ApiError) as refusal:
        shared_plane("ours").kube.within("default").create(manifest, strict=True, dry_run=True)
    assert refusal.value.status in (400, 422)
    assert len(admitted_offline(manifest)[1]) == 1


@pytest.mark.parametrize(
    "change",
    [{"managedBy": "kueue.x-k8s.io/multikueue"}, {"gcsFaultToleranceOptions": {"backend": "rocksdb"}}],
)
def test_the_manager_and_the_storage_backend_cannot_change(kube, change):
    kube.create(ray_cluster(managedBy="ray.io/kuberay-operator", gcsFaultToleranceOptions=REDIS))
    with pytest.raises(ApiError, match="cannot be changed; create a new resource"):
        kube.patch("RayCluster", "demo", {"spec": change})


def test_v1alpha1_is_served_with_a_warning_and_read_as_v1_with_defaults(kube):
    manifest = ray_cluster() | {"apiVersion": "ray.io/v1alpha1"}
    path = f"/apis/ray.io/v1alpha1/namespaces/{kube.namespace}/rayclusters"
    assert "deprecated" in kube.request("POST", path, json=manifest).headers["Warning"]
    assert kube.get("RayCluster", "demo")["spec"] == admitted_offline(ray_cluster())[0]["spec"]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("raycluster.spec.workerGroupSpecs.numOfHosts", "Pods per replica"),
        ("rayservice.spec.rayClusterConfig.headServiceCustomLabels", "Labels for the head Service"),
    ],
)
def test_kubectl_explain_describes_rays_fields(kube, field, words):
    def explained():
        with contextlib.suppress(ToolError):  # The OpenAPI document follows a new CRD after a moment.
            return kube.kubectl("explain", field)

    assert words in eventually(explained)


@pytest.mark.parametrize("manifest", [ray_cluster(), ray_service()], ids=lambda each: each["kind"])
def test_kubectl_get_shows_readiness_and_when_wide_its_reason(kube, manifest):
    common = {"message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    shown = [("Ready", "False", "Waiting"), ("UpToDate", "True", "InEffect"), ("Accepted", "True", "Valid")]
    conditions = [{"type": kind, "status": status, "reason": why, **common} for kind, status, why in shown]
    kube.create(manifest)
    kube.set_status(manifest["kind"], "demo", {"conditions": conditions})
    narrow = [line.split() for line in kube.kubectl("get", manifest["kind"]).splitlines()]
    wide = [line.split() for line in kube.kubectl("get", manifest["kind"], "-o=wide").splitlines()]
    assert [row[-2:] for row in narrow] == [["READY", "UP-TO-DATE"], ["False", "True"]]
    assert wide[1][-5:] == ["False", "Waiting", "True", "InEffect", "Valid"]
