"""`ray-operator plan` on a cluster: its forecast is what the operator then does."""

import asyncio
import re

import pytest

from hack.controlplane import write_kubeconfig
from ray_operator.plan import live
from ray_operator.plan.reader import Reader, refuse_writes
from ray_operator.rayclient.client import RayClient
from ray_operator.settings import Settings
from tests.support import recorded
from tests.support.forked import run_forked
from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_job, ray_service, template
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

KINDS = ("RayService", "RayCluster", "Pod", "Service", "Secret", "Ingress", "Role")
LONG_AGO = "2025-06-01T00:00:00Z"


def plan(kube, kubeconfig=None):
    flags = [f"--kubeconfig={kubeconfig or kube.kubeconfig}", f"--watch-namespace={kube.namespace}"]
    return run_forked("plan", "--keep-crds", *flags)


def by_resource(outcome):
    """Each resource's lines in order, without what other tests' objects make the preflight checks say."""
    assert outcome.stderr == ""
    blocks = re.findall(r"(?m)^(Ray\w+) \S+/(\S+)\n((?:  .*\n)+)", outcome.stdout)
    return {
        f"{kind} {name}": [" ".join(line.split()) for line in body.splitlines()]
        for kind, name, body in blocks
    }


def versions(kube):
    return {
        (kind, each["metadata"]["name"]): each["metadata"]["resourceVersion"]
        for kind in KINDS
        for each in kube.list(kind)
    }


def workers(kube, cluster):
    return kube.names("Pod", {"ray.io/cluster": cluster, "ray.io/node-type": "worker"})


def test_it_forecasts_what_the_operator_then_does_and_writes_nothing(kube, node, operator):
    names = ("calm", "edited", "shrunk", "suspended")
    for name in names:
        kube.create(ray_cluster(name, groups=[group(replicas=2)], authOptions={"mode": "token"}))
    for name in names:
        eventually(lambda name=name: condition(kube.get("RayCluster", name), "Ready")["status"], "True")
    operator.stop()
    kube.patch("RayCluster", "edited", {"spec": {"headServiceAnnotations": {"a.test/key": "hunter2"}}})
    kube.patch("RayCluster", "shrunk", {"spec": {"workerGroupSpecs": [group(replicas=1)]}})
    kube.patch("RayCluster", "suspended", {"spec": {"suspend": True}})
    kube.create(ray_cluster("fresh", authOptions={"mode": "token"}, head=head(enableIngress=True)))
    before, shrunk_before = versions(kube), workers(kube, "shrunk")

    outcome = plan(kube)

    assert versions(kube) == before
    forecast = by_resource(outcome)
    assert [name.split()[1] for name in forecast] == ["shrunk", "suspended", "calm", "edited", "fresh"]
    assert "5 Ray resources: 2 would lose Pods, 2 would change otherwise" in outcome.stdout
    assert forecast["RayCluster calm"] == ["keep everything as it is"]
    [change] = forecast["RayCluster edited"]
    assert change.startswith("change Service edited-head-svc (metadata.annotations[a.test/key]")
    assert "hunter2" not in outcome.stdout
    suspension = [line for line in forecast["RayCluster suspended"] if not line.startswith("report ")]
    assert [line.split()[:2] for line in suspension] == [["delete", "Pod"]] * 3
    made = [line.split()[1] for line in forecast["RayCluster fresh"]]
    assert made == ["Secret", "Pod", "Pod", "Service", "Ingress"]
    doomed = re.fullmatch(r"delete Pod (\S+): the group needs 1 replica.*", forecast["RayCluster shrunk"][0])[
        1
    ]

    operator.start()
    eventually(lambda: workers(kube, "shrunk"), [name for name in shrunk_before if name != doomed])
    eventually(lambda: kube.names("Pod", {"ray.io/cluster": "suspended"}), [])
    eventually(lambda: kube.get("Ingress", "fresh-head-ingress"))


def test_it_says_what_would_be_left_alone_and_why(kube):
    kube.create(ray_cluster("invalid", groups=[group(minReplicas=-1)]))
    kube.create(ray_cluster("queued", managedBy="kueue.x-k8s.io/multikueue"))
    kube.create(ray_cluster("secured", tlsOptions={"enabled": True}))
    kube.create({"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": "empty"}})
    autoscaled = cluster_spec(enableInTreeAutoscaling=True)
    kube.create(ray_service("gradual", cluster=autoscaled, upgradeStrategy=strategy()))
    forecast = by_resource(plan(kube))
    assert {name: [line.split(": ")[0] for line in lines] for name, lines in forecast.items()} == {
        "RayCluster invalid": ["invalid spec.workerGroupSpecs[0].minReplicas"],
        "RayCluster queued": ["note it is left alone, since spec.managedBy is kueue.x-k8s.io/multikueue"],
        "RayCluster secured": ["unsupported spec.tlsOptions"],
        "RayService empty": ["invalid spec"],
        "RayService gradual": ["unsupported spec.upgradeStrategy.type"],
    }


def test_an_edit_that_another_operator_ignored_is_reported_and_costs_no_pod(kube):
    cluster = kube.create(ray_cluster(groups=[group("renamed", replicas=0)]))
    kube.set_status("RayCluster", "demo", {"observedGeneration": 1, "lastUpdateTime": "2025-01-01T00:00:00Z"})
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "demo", "controller": True}
    for node_type, name in (("head", "headgroup"), ("worker", "small")):
        metadata = {
            "name": f"demo-{node_type}-abcde",
            "labels": {"ray.io/cluster": "demo", "ray.io/node-type": node_type, "ray.io/group": name},
            "ownerReferences": [owner | {"uid": cluster["metadata"]["uid"]}],
        }
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **template()})
    outcome = plan(kube)
    assert "0 would lose Pods" in outcome.stdout
    assert "report  group small has 1 Pod but is not in the spec" in outcome.stdout


@pytest.mark.long
@pytest.mark.crds("ours", "kuberay")
@pytest.mark.parametrize("recording", ["rayservice-steady", "rayservice-upgrading"])
def test_taking_over_from_kuberay_deletes_only_a_cluster_that_it_was_replacing(kube, node, recording):
    restored = recorded.restore(kube, recorded.takeover(recording))
    [status] = [each["status"] for each in restored if each["kind"] == "RayService"]
    replaced = [status["activeServiceStatus"]["rayClusterName"]] if "upgrading" in recording else []
    forecast = by_resource(plan(kube))
    assert len(forecast) == sum(each["apiVersion"] == "ray.io/v1" for each in restored)
    lines = [line for block in forecast.values() for line in block]
    harmless = ("keep", "change", "report", "note")
    drastic = [line.split()[:3] for line in lines if not line.startswith(harmless)]
    assert drastic == [["delete", "RayCluster", name] for name in replaced]


async def plan_with_ray_in_reach(kube):
    """Run plan with direct calls to Ray, because the API server does not proxy to the loopback stand-in."""
    async with Reader.connect(str(kube.kubeconfig)) as reader:
        found = await live.forecasts(
            reader, RayClient(relay=None, fence=refuse_writes), [kube.namespace], Settings()
        )
    return {each.subject.partition("/")[2]: [" ".join(line) for line in each.lines()] for each in found}


def test_it_forecasts_a_services_new_config_its_upgrade_and_its_suspension(kube, node, make_operator):
    with RayStandIn(kube, node) as ray:
        operator = make_operator().start()
        services = {name: RayService(kube, name) for name in ("calm", "configured", "rebuilt", "suspended")}
        for name in services:
            kube.create(ray_service(name, serveConfigV2=serve_config()))
        active = {name: service.wait_until_settled() for name, service in services.items()}
        for name, service in services.items():
            service.wait(service.head_label, "true")
            service.wait(lambda name=name: kube.get("Secret", f"{active[name]}-serve-config"))
        operator.stop()
        services["configured"].patch(serveConfigV2=serve_config("new"))
        services["rebuilt"].set_build("2")
        services["suspended"].patch(suspend=True)

        forecast = asyncio.run(plan_with_ray_in_reach(kube))

        assert [len(ray.cluster(name).puts) for name in active.values()] == [1] * 4
    assert list(forecast)[:2] == ["rebuilt", "suspended"]
    # The operator may have stopped just before recording what it had saved.
    assert [line for line in forecast["calm"] if "operator.ray.io/membership" not in line] == []
    assert any(
        line.startswith(f"send a Serve config to RayCluster {active['configured']}")
        for line in forecast["configured"]
    )
    replaced = rf"delete RayCluster {active['rebuilt']} and its Pods: RayCluster (\S+) replaces it"
    assert f"create RayCluster {re.match(replaced, forecast['rebuilt'][0])[1]}" in forecast["rebuilt"]
    assert forecast["suspended"][0].startswith(f"delete RayCluster {active['suspended']} and its Pods")


def test_it_reports_a_service_whose_cluster_cannot_be_decoded(kube):
    owner = kube.create(ray_service())
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    cluster = ray_cluster("demo-abcde", suspend="perhaps")
    cluster["metadata"]["ownerReferences"] = [reference]
    kube.create_unchecked(cluster)
    [line] = by_resource(plan(kube))["RayService demo"]
    assert line.startswith(f"report RayCluster {kube.namespace}/demo-abcde cannot be decoded")


@pytest.mark.crds("bare")
def test_a_cluster_without_the_crds_has_nothing_to_plan(kube):
    outcome = plan(kube)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, "0 Ray resources\n", "")


def test_without_the_right_to_list_an_optional_kind_it_warns_and_covers_the_rest(kube, plane, tmp_path):
    children = "pods,services,serviceaccounts,ingresses,roles,rolebindings,jobs,endpointslices"
    allowed = f"rayclusters,rayservices,{children}"
    kube.kubectl("create", "role", "reader", "--verb=get,list,watch", f"--resource={allowed}")
    kube.kubectl(
        "create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={kube.namespace}:default"
    )
    token = kube.kubectl("create", "token", "default").strip()
    write_kubeconfig(tmp_path / "config", server=plane.url, certificate=plane.certificate, token=token)
    kube.create(ray_cluster())

    outcome = plan(kube, tmp_path / "config")

    assert [*by_resource(outcome)] == ["RayCluster demo"]
    assert "warning: you may not list raycronjobs" in outcome.stdout


def test_a_missing_permission_gives_one_line(kube, plane, tmp_path):
    token = kube.kubectl("create", "token", "default").strip()
    write_kubeconfig(tmp_path / "config", server=plane.url, certificate=plane.certificate, token=token)
    outcome = plan(kube, tmp_path / "config")
    [line] = outcome.stderr.splitlines()
    assert outcome.returncode == 1
    assert 'cannot list resource "rayservices"' in line


def test_it_names_the_stored_resources_that_kuberay_could_not_decode(kube):
    def with_pod(name, **pod):
        return ray_cluster(name, groups=[group(template=template(pod=pod))])

    kube.create(with_pod("sound", activeDeadlineSeconds=2**31))
    kube.create_unchecked(with_pod("fraction", overhead={"cpu": 0.5}))
    kube.create_unchecked(with_pod("text", tolerations=[{"tolerationSeconds": "60"}]))
    kube.create_unchecked(with_pod("quantity", overhead={"memory": "1GB"}))
    kube.create_unchecked(with_pod("large", priority=2**31))
    kube.create_unchecked(ray_service("own-field", suspend="yes"))

    notes = {
        name: line.partition(" at all: ")[2].split()[0]
        for name, lines in by_resource(plan(kube)).items()
        for line in lines
        if line.startswith("note KubeRay could not decode")
    }

    pod = "spec.workerGroupSpecs[0].template.spec"
    assert notes == {
        "RayCluster text": f"{pod}.tolerations[0].tolerationSeconds",
        "RayCluster quantity": f"{pod}.overhead.memory",
        "RayCluster large": f"{pod}.priority",
        "RayService own-field": "spec.suspend",
    }


@pytest.mark.crds("ours", "kuberay")
def test_it_says_what_would_become_of_the_rayjobs_that_kuberay_left(kube):
    def left(name, state, job_status, **fields):
        owner = kube.create(ray_job(name, shutdownAfterJobFinishes=True, **fields))["metadata"]
        times = dict.fromkeys(("startTime", "endTime") if state == "Complete" else ("startTime",), LONG_AGO)
        status = {"jobDeploymentStatus": state, "jobStatus": job_status, "jobId": name, **times}
        kube.set_status("RayJob", name, status | {"rayClusterName": name, "dashboardURL": f"{name}:8265"})
        cluster = ray_cluster(name)
        reference = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": name, "uid": owner["uid"]}
        cluster["metadata"]["ownerReferences"] = [reference | {"controller": True}]
        return cluster

    kube.create(ray_job("new"))
    kube.create(left("done", "Complete", "SUCCEEDED"))
    kube.create(left("kept", "Complete", "SUCCEEDED", ttlSecondsAfterFinished=2**31 - 1))
    left("lost", "Running", "RUNNING")
    before = kube.list("RayJob")

    forecast = by_resource(plan(kube))

    assert kube.list("RayJob") == before
    assert forecast["RayJob new"][0].startswith("create RayCluster new-")
    assert forecast["RayJob done"][0].startswith("delete RayCluster done and its Pods")
    assert forecast["RayJob kept"][0].startswith("note DeleteCluster is due at 2093")
    assert forecast["RayJob lost"][-1].startswith("note it would become Failed: AppFailed: ")
