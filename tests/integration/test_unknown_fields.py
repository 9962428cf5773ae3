"""Fields that a newer CRD has and the operator does not know."""

import subprocess

import pytest

from tests.integration.raycronjob.test_cron import GATE, overdue, runs
from tests.support.crd_variants import install, our_crd, schema_at
from tests.support.kube import condition
from tests.support.manifests import (
    cluster_spec,
    group,
    job_spec,
    ray_cluster,
    ray_cron_job,
    ray_job,
    ray_service,
)
from tests.support.operator_process import COMMAND
from tests.support.ray_clusters import Cluster
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import PASSES, eventually

CLUSTER_SPECS = {
    "rayclusters": ["spec"],
    "rayservices": ["spec.rayClusterConfig"],
    "rayjobs": ["spec.rayClusterSpec"],
    "raycronjobs": ["spec.jobTemplate.rayClusterSpec", "spec.jobTemplate.spec.rayClusterSpec"],
}
INVENTED = {"type": "object", "properties": {"level": {"type": "integer"}}}
ONE, TWO = {"level": 1}, {"level": 2}
FIELDS = {"invented": ONE, "autoscalerOptions": {"invented": ONE}, "groups": [group(invented=ONE)]}
PATHS = ["invented", "workerGroupSpecs[0].invented", "autoscalerOptions.invented"]


def install_newer_crds(kube):
    for plural, roots in CLUSTER_SPECS.items():
        crd = our_crd(plural)
        for root in roots:
            for path in (
                root,
                f"{root}.workerGroupSpecs",
                f"{root}.autoscalerOptions",
                root.rpartition(".")[0] or root,
            ):
                schema = schema_at(crd, path)
                schema.get("items", schema)["properties"]["invented"] = INVENTED
        install(kube, crd)


def invented(cluster):
    spec = cluster["spec"]
    return [each.get("invented") for each in (spec, spec["workerGroupSpecs"][0], spec["autoscalerOptions"])]


def check_named(kube, kind, name, root, planned):
    def named():
        accepted = condition(kube.get(kind, name), "Accepted")
        assert accepted["status"] == "True"
        assert all(f"{root}.{path}: is unknown" in accepted["message"] for path in PATHS), accepted

    eventually(named, PASSES)
    assert all(f"{root}.{path}: is unknown" in planned for path in PATHS), planned


@pytest.mark.other_crds
@pytest.mark.private_plane
def test_an_invented_field_is_kept_passed_on_and_named(kube, node, make_operator):
    install_newer_crds(kube)
    spec = cluster_spec(**FIELDS)
    job = job_spec(
        cluster=spec,
        invented=ONE,
        shutdownAfterJobFinishes=True,
        submissionMode="InteractiveMode",
        entrypoint=None,
    )
    kube.create(ray_cluster("alone", **FIELDS))
    kube.create(ray_service("app", cluster=spec, serveConfigV2=serve_config()))
    kube.create(ray_job("job") | {"spec": job})
    for name, template in (("flat", job), ("nested", {"spec": job})):
        overdue(kube, name, manifest=ray_cron_job(name, job=template))
    flags = [f"--kubeconfig={kube.kubeconfig}", f"--watch-namespace={kube.namespace}", GATE]
    planned = subprocess.run([COMMAND, "plan", *flags], capture_output=True, text=True, check=False).stdout

    with RayStandIn(kube, node):
        make_operator(GATE).start()
        check_named(kube, "RayCluster", "alone", "spec", planned)
        check_named(kube, "RayService", "app", "spec.rayClusterConfig", planned)
        check_named(kube, "RayJob", "job", "spec.rayClusterSpec", planned)
        check_named(kube, "RayCronJob", "flat", "spec.jobTemplate.rayClusterSpec", planned)
        check_named(kube, "RayCronJob", "nested", "spec.jobTemplate.spec.rayClusterSpec", planned)
        eventually(lambda: [invented(each) for each in kube.list("RayCluster")], [[ONE] * 3] * 5)
        assert [kube.get("RayJob", *runs(kube, name))["spec"]["invented"] for name in ("flat", "nested")] == [
            ONE
        ] * 2

        # An edit reaches a RayService's cluster in place, and so does a removal. Other edits keep the field.
        service = RayService(kube, "app")
        service.wait_until_settled()
        active, pods = service.active(), service.pod_names()
        service.edit_group(maxReplicas=7)
        service.wait(lambda: kube.get("RayCluster", active)["spec"]["workerGroupSpecs"][0]["maxReplicas"], 7)
        assert invented(kube.get("RayCluster", active)) == [ONE] * 3
        service.edit_group(invented=TWO)
        service.patch(rayClusterConfig={"invented": None, "autoscalerOptions": {"invented": TWO}})
        service.wait(lambda: invented(kube.get("RayCluster", active)), [None, TWO, TWO])
        service.wait_until_settled()
        assert (service.clusters(), service.pod_names()) == ([active], pods)

        # It outdates no Pod of a RayCluster, and comes too late for a RayJob's.
        alone = Cluster(kube, node, "alone")
        pods = alone.settled().names()
        assert alone.patch(invented=TWO).settled().names() == pods
        kube.patch("RayJob", "job", {"spec": {"rayClusterSpec": {"invented": TWO}}})
        eventually(lambda: "rayClusterSpec" in condition(kube.get("RayJob", "job"), "UpToDate")["message"])
