"""Each way to run with and without a token, on a Ray that demands one by default."""

import pytest

from hack.process import run
from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.manifests import ray_container, ray_job
from tests.support.objects import name_of
from tests.support.ray_clusters import Cluster
from tests.support.ray_jobs import RayJob
from tests.support.real_ray import RAY_IMAGE, RAY_VERSION, needs_ray, token_header
from tests.support.waiting import consistently, eventually

pytestmark = needs_ray("2.61.0", "a token by default")

PATIENCE = 300
OLDER = "2.60.0"
NEEDS_A_WORKER = "python -c 'import ray; print(ray.get(ray.remote(lambda: 1).remote()))'"
CLIENTS = {"fresh": 1, "keep-alive": 2}


@pytest.fixture
def older_image(kind):
    if kind:
        kind.provide_ray(OLDER)
    return f"rayproject/ray:{OLDER}"


@pytest.fixture(autouse=True)
def own_images(request, kind):
    """For a test of an unknown version, give the nodes Ray's images under names that say nothing of it."""
    if "unknown" not in request.node.name:
        return
    if kind is None:
        pytest.skip("only the nodes of kind can be given an image under another name")
    for version in (RAY_VERSION, OLDER) if OLDER[:-2] in request.node.name else (RAY_VERSION,):
        kind.provide_ray(version)
        image = f"rayproject/ray:{version}"
        for node in kind.nodes():
            images = (kind.engine, "exec", node, "ctr", "--namespace=k8s.io", "images")
            if not kind.sealed:
                run(*images, "pull", f"docker.io/{image}")
            run(*images, "tag", "--force", f"docker.io/{image}", own_name(image))


def own_name(image):
    return image.replace("rayproject/ray:", "localhost/team/app:build-")


def with_containers(spec, **fields):
    for each in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        ray_container(each).update(fields)
    return spec


def spec_for(kube, way, image=RAY_IMAGE, **fields):
    if way in ("token", "disabled"):
        fields["authOptions"] = {"mode": way}
    spec = with_containers(echo_cluster(kube, rayVersion=None, **fields), image=image)
    if way == "unknown-version":
        with_containers(spec, image=own_name(image))
    if way == "disabled-by-envFrom":
        data = {"RAY_AUTH_MODE": "disabled"}
        kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mode"}, "data": data})
        with_containers(spec, envFrom=[{"configMapRef": {"name": "mode"}}])
    return spec


@pytest.mark.parametrize(
    ("way", "older", "dashboard", "metrics"),
    [
        ("default", False, 401, 200),
        ("token", False, 401, 401),
        ("disabled", False, 200, 200),
        ("disabled-by-envFrom", False, 200, 200),
        ("unknown-version", False, 401, 200),
        ("unknown-version", True, 200, 200),
    ],
    ids=["default", "token", "disabled", "disabled-by-envFrom", "unknown-version", "unknown-version-2.60"],
)
def test_every_submission_mode_the_autoscaler_and_the_drain_work(
    request, kube, client, way, older, dashboard, metrics
):
    image = request.getfixturevalue("older_image") if older else RAY_IMAGE
    small = {"resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}, "idleTimeoutSeconds": 600}
    spec = spec_for(kube, way, image, enableInTreeAutoscaling=True, autoscalerOptions=small)
    [workers] = spec["workerGroupSpecs"]
    workers |= {"replicas": 0, "minReplicas": 0}
    workers["template"]["spec"]["terminationGracePeriodSeconds"] = 900
    first = ray_job("sidecar", cluster=spec, submissionMode="SidecarMode", entrypoint=NEEDS_A_WORKER)
    name = RayJob(kube, first, timeout=PATIENCE).wait_for(jobStatus="SUCCEEDED")["rayClusterName"]
    cluster = Cluster(kube, None, name, timeout=PATIENCE)

    address = cluster.head()["status"]["podIP"]
    assert client.request(f"http://{address}:8265/api/jobs/").status == dashboard
    assert client.request(f"http://{address}:8080/metrics").status == metrics

    # The exited sidecar leaves that head unready, so the other modes get a cluster of their own.
    [worker] = cluster.names("small")
    kube.evict(worker)
    eventually(lambda: kube.find("Pod", worker), None, timeout=PATIENCE)
    assert not kube.events(reason="FailedPreStopHook")
    kube.delete("RayJob", "sidecar")

    alone = spec_for(kube, way, image, workers=0)
    # For a local folder, the submitter uses Ray's own client.
    uploading = ray_job("k8s", cluster=alone, entrypoint="echo done", runtimeEnvYAML="working_dir: /etc/skel")
    own = RayJob(kube, uploading, timeout=PATIENCE)
    name = own.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")["rayClusterName"]
    selected = {"clusterSelector": {"ray.io/cluster": name}}
    jobs = [
        RayJob(
            kube, ray_job(mode.lower(), submissionMode=mode, entrypoint="true", **selected), timeout=PATIENCE
        )
        for mode in ("K8sJobMode", "HTTPMode")
    ]
    by_hand = ray_job("by-hand", submissionMode="InteractiveMode", entrypoint=None, **selected)
    jobs.append(RayJob(kube, by_hand, timeout=PATIENCE))
    jobs[-1].wait_for(jobDeploymentStatus="Waiting")
    headers = token_header(kube, name) if dashboard == 401 else {}
    body = {"submission_id": "by-hand", "entrypoint": "true"}
    kube.proxy("Service", f"{name}-head-svc", 8265, "/api/jobs/", method="POST", json=body, headers=headers)
    jobs[-1].edit(jobId="by-hand")
    for job in jobs:
        job.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")


def test_a_head_of_an_unknown_image_and_a_stale_ray_version_says_which_field_to_set(kube):
    spec = spec_for(kube, "unknown-version", workers=0) | {"rayVersion": "2.46.0"}
    kube.create({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "c"}, "spec": spec})
    cluster = Cluster(kube, None, "c", timeout=PATIENCE)
    cluster.reaches("Ready", "False", saying=["authOptions.mode"])
    eventually(lambda: "Token authentication is enabled" in kube.logs(name_of(cluster.head())), timeout=60)


def upgrade(service, load, build, change):
    """Upgrade, and wait until the idle checks have let the old cluster go."""
    old = service.active()
    service.edit_cluster(change)
    new = service.wait_for_pending()
    service.wait(lambda: (service.clusters(), service.pods(old)), ([new], []))
    service.wait(lambda: all(load.answers(kind, f"hello {build}") for kind in CLIENTS))
    # This is longer than a client waits for an answer, so a request to a dead address is counted.
    consistently(lambda: sum(each["lost"] for each in load.totals().values()), 0, duration=17, interval=4)


def at_build(spec, build, **container):
    env = [{"name": "PYTHONPATH", "value": "/code"}, {"name": "BUILD", "value": build}]
    return with_containers(spec, env=env, **container)


def serving(kube, client, spec):
    service = create_echo(kube, cluster=spec, rayClusterDeletionDelaySeconds=5)
    service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")
    load = Load(client, CLIENTS)
    service.wait(lambda: all(load.answers(kind, "hello 1") for kind in CLIENTS))
    return service, load


def dashboard_status(client):
    return client.request("http://echo-head-svc:8265/api/version").status


def test_a_service_upgrades_from_ray_2_60_under_traffic_and_gains_a_token(kube, client, older_image):
    service, load = serving(kube, client, spec_for(kube, "default", older_image))
    assert dashboard_status(client) == 200
    upgrade(service, load, "2", lambda spec: at_build(spec, "2", image=RAY_IMAGE))
    assert dashboard_status(client) == 401
    assert client.dashboard("echo-head-svc", "/api/version").json()["ray_version"] == RAY_VERSION
    print(load.stop())


@pytest.mark.parametrize(("way", "status"), [("disabled", 200), ("unknown-version", 401)])
def test_a_service_upgrades_and_its_idle_cluster_goes(kube, client, way, status):
    spec = spec_for(kube, way, workers=0)
    spec["headGroupSpec"]["rayStartParams"]["num-cpus"] = "1"
    service, load = serving(kube, client, spec)
    upgrade(service, load, "2", lambda spec: at_build(spec, "2"))
    assert dashboard_status(client) == status
