"""`ray-operator plan -f FILE --live`: what it says of an edit is what applying it then does."""

import asyncio
import json

import pytest
import yaml

from hack.controlplane import write_kubeconfig
from ray_operator.plan import live_files
from ray_operator.plan.file_check import FileCheck
from ray_operator.plan.ray_answers import RayAnswers
from ray_operator.plan.reader import Reader
from ray_operator.settings import Settings
from tests.support.forked import run_forked
from tests.support.kube import condition
from tests.support.manifests import (
    cluster_spec,
    group,
    ray_cluster,
    ray_cron_job,
    ray_job,
    ray_service,
    template,
)
from tests.support.ray_services import RayService, autoscaled_config
from tests.support.ray_stand_in import SERVE_PATH, RayStandIn
from tests.support.waiting import eventually

KINDS = ("RayService", "RayJob", "RayCronJob", "RayCluster", "Pod", "Service", "Secret")
ROLLING = {"operator.ray.io/worker-updates": "Rolling"}


def workers(replicas, build="1", gpus=None):
    pods = template(env=[{"name": "BUILD", "value": build}], resources={"limits": {"nvidia.com/gpu": gpus}})
    return [group(replicas=replicas, template=pods)]


def resources(*, edited):
    build, word = ("2", "new") if edited else ("1", "hello")
    return [
        ray_service(
            "llm", cluster=cluster_spec(groups=workers(2, build, 4)), serveConfigV2=autoscaled_config()
        ),
        ray_cluster("calm"),
        ray_cluster("rolled", annotations=ROLLING, groups=workers(3, build)),
        ray_cluster("shrunk", groups=workers(1 if edited else 2)),
        ray_cluster("recreated", groups=workers(1, build), upgradeStrategy={"type": "Recreate"}),
        # The field that the edit leaves out is removed.
        ray_cluster("resumed", **({} if edited else {"suspend": True})),
        ray_service("tuned", serveConfigV2=autoscaled_config(word)),
        ray_service("grown", cluster=cluster_spec(groups=workers(3 if edited else 1))),
        ray_job(
            "train",
            entrypoint="sleep 1",
            submissionMode="HTTPMode",
            shutdownAfterJobFinishes=True,
            suspend=edited,
        ),
        ray_service("stopped", cluster=cluster_spec(groups=[]), suspend=edited),
        ray_cron_job("nightly", schedule=f"0 {build} 29 2 *"),
    ]


def write(path, objects):
    path.write_text(yaml.safe_dump_all(objects))
    return path


def versions(kube):
    return [each["metadata"]["resourceVersion"] for kind in KINDS for each in kube.list(kind)]


async def plan_with_ray_in_reach(kube, path):
    """Call Ray directly, because the API server does not proxy to the stand-in on loopback."""
    check = FileCheck()
    placed = live_files.place(check, check.read([str(path)]), given=kube.namespace, default="")
    async with Reader.connect(str(kube.kubeconfig)) as reader:
        ray, gates = RayAnswers(None), [("RayCronJob", True)]
        return await live_files.edits(reader, ray, check, placed, Settings(), gates), check


def command(kube, path, *flags, kubeconfig=None):
    arguments = ["plan", "-f", path, "--live", f"--kubeconfig={kubeconfig or kube.kubeconfig}", *flags]
    return run_forked(*arguments, "-n", kube.namespace)


@pytest.mark.long
def test_it_says_what_an_edit_of_each_kind_then_does_and_writes_nothing(
    kube, node, make_operator, tmp_path, capsys
):
    def pods(cluster):
        return set(kube.names("Pod", {"ray.io/cluster": cluster, "ray.io/node-type": "worker"}))

    hard = {"requests.nvidia.com/gpu": "12"}
    kube.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, "spec": {"hard": hard}}
    )
    eventually(lambda: kube.get("ResourceQuota", "gpus")["status"]["used"])
    with RayStandIn(kube, node) as ray:
        operator = make_operator().start()
        kube.kubectl("apply", "-f", write(tmp_path / "old.yaml", resources(edited=False)))
        active = {
            name: RayService(kube, name).wait_until_settled() for name in ("llm", "tuned", "grown", "stopped")
        }
        for name in ("calm", "rolled", "shrunk", "recreated", *active.values()):
            eventually(lambda name=name: condition(kube.get("RayCluster", name), "Ready")["status"], "True")
        eventually(lambda: kube.get("RayJob", "train")["status"]["jobDeploymentStatus"], "Running")
        operator.stop()
        rolled, [busy, idle] = pods("rolled"), sorted(pods("shrunk"), reverse=True)
        ray.cluster("rolled").set(tasks=tuple(rolled)[:2])
        ray.cluster("shrunk").set(actors=(busy,))
        ray.cluster(active["llm"]).autoscale(3)
        ray.cluster(active["llm"]).requests.clear()
        path, before = write(tmp_path / "new.yaml", resources(edited=True)), versions(kube)

        edits, check = asyncio.run(plan_with_ray_in_reach(kube, path))

        assert (versions(kube), check.errors) == (before, [])
        assert ray.cluster(active["llm"]).requests == [("GET", SERVE_PATH)]
        said = {each.name: [effect.message for effect in each.effects] for each in edits}
        job = kube.get("RayJob", "train")["status"]["jobId"]
        assert said.pop("llm")[0] == (
            "starts a second cluster, which needs 8 GPUs; the quota has 4 left (ResourceQuota gpus)"
        )
        assert said.pop("nightly")[0].endswith("-02-29T02:00:00Z")
        assert said == {
            "rolled": ["replaces 3 workers, 2 of them busy"],
            "shrunk": ["deletes 1 worker, which is idle"],
            "recreated": ["replaces the head and 1 worker, which is idle"],
            "tuned": [
                f"sends the Serve config to the serving RayCluster {active['tuned']}, "
                "where no replica restarts"
            ],
            "train": [f"stops the running job {job}", "deletes the head and 1 worker, which is idle"],
            "stopped": ["stops serving", "deletes the head"],
            "calm": [],
            "resumed": ["starts a cluster, which needs 2 CPUs and 2Gi of memory"],
            "grown": ["adds 2 workers, which need 2 CPUs and 2Gi of memory"],
        }
        assert [each.name for each in edits[4:7]] == ["stopped", "llm", "calm"]
        live_files.show_text(edits, check)
        text = capsys.readouterr().out
        assert text.splitlines()[1] == "  disrupt replaces 3 workers, 2 of them busy"
        assert "takes all traffic once it has room for 3 replicas of echo/Echo" in text
        assert "11 Ray resources: 5 would be disrupted, 1 would exceed a quota" in text

        kube.kubectl("apply", "-f", path)
        operator.start()
        eventually(lambda: (len(pods("rolled") - rolled), pods("shrunk")), (3, {busy}), timeout=90)
        eventually(lambda: [len(pods(name)) for name in ("resumed", active["grown"])], [1, 3])
        RayService(kube, "llm").wait_for("UpToDate", "False", "exceeded quota: gpus")
    assert idle not in pods("shrunk")


def test_a_reader_gets_the_same_json_as_an_administrator_and_a_refusal_is_an_error(kube, plane, tmp_path):
    allowed = "rayclusters,pods,services,serviceaccounts,ingresses,roles,rolebindings,jobs,resourcequotas"
    kube.kubectl("create", "role", "reader", "--verb=get,list,watch", f"--resource={allowed}")
    account = f"--serviceaccount={kube.namespace}:default"
    kube.kubectl("create", "rolebinding", "reader", "--role=reader", account)
    token = kube.kubectl("create", "token", "default").strip()
    write_kubeconfig(tmp_path / "config", server=plane.url, certificate=plane.certificate, token=token)
    old = [ray_cluster(suspend=True), ray_cluster("fixed", managedBy="ray.io/kuberay-operator")]
    kube.kubectl("apply", "-f", write(tmp_path / "old.yaml", old))
    new = [ray_cluster(), ray_cluster("new"), ray_cluster("fixed", managedBy="kueue.x-k8s.io/multikueue")]
    path, before = write(tmp_path / "new.yaml", new), versions(kube)

    outcomes = [command(kube, path, "-o", "json", kubeconfig=each) for each in (None, tmp_path / "config")]

    assert versions(kube) == before
    assert [each.returncode for each in outcomes] == [1, 0], outcomes
    checked, unchecked = (json.loads(each.stdout) for each in outcomes)
    [refusal] = checked["errors"]
    assert refusal.startswith(f"RayCluster {kube.namespace}/fixed: the API server refuses it")
    for mine, theirs, operation in zip(
        checked["resources"], unchecked["resources"], ("update", "create"), strict=False
    ):
        assert (mine["operation"], mine["effects"][0]["needs"]["requests.cpu"]) == (operation, "2")
        assert (theirs["operation"], theirs["effects"]) == (operation, mine["effects"])
        assert "the API server did not check it" in theirs["notes"][0]
    assert len(checked["resources"]) == 2


def test_it_says_that_an_edit_of_a_queued_service_is_an_outage(kube, tmp_path):
    def queued(replicas):
        labels = {"kueue.x-k8s.io/queue-name": "team"}
        return ray_service("queued", labels=labels, cluster=cluster_spec(groups=workers(replicas)))

    kube.create(queued(1))
    assert "disrupt is an outage: Kueue" in command(kube, write(tmp_path / "new.yaml", [queued(2)])).stdout
