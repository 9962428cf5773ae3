"""Today's operator takes over from the last release, under that release's CRDs and RBAC.

Nothing here comes from today's config/: users upgrade the operator before they apply anything else.
"""

import contextlib

import pytest

from hack import release
from hack.controlplane import ControlPlane
from hack.paths import crd_files
from tests.faults.history import History
from tests.faults.objects import uid_of
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_service, template
from tests.support.objects import name_of
from tests.support.planes import Plane
from tests.support.ray_clusters import RECREATE, ROLLING, Cluster
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

# Values of each sort that a digest treats specially: quantities, empty values, maps and tolerations.
BUSY_TEMPLATE = template(
    labels={"team": "search"},
    annotations={"example.com/empty": ""},
    env=[{"name": "MODE", "value": "batch"}, {"name": "EMPTY", "value": ""}],
    resources={"requests": {"cpu": "0.5", "memory": "1024Mi"}},
    volumeMounts=[{"name": "scratch", "mountPath": "/scratch", "readOnly": False}],
    pod={
        "hostNetwork": False,
        "nodeSelector": {"pool": "ray"},
        "tolerations": [{"key": "ray", "operator": "Exists"}],
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1024Mi"}}],
    },
)
BUSY = {
    "head": head(template=BUSY_TEMPLATE, rayStartParams={"num-cpus": "0", "port": "6380"}),
    "groups": [group(replicas=2, maxReplicas=4, template=BUSY_TEMPLATE, labels={"zone": "a"})],
}
AUTOSCALING = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"idleTimeoutSeconds": 30}}
TOKEN = {"authOptions": {"mode": "token"}}
CLUSTERS = {
    "plain": {},
    "autoscaling": AUTOSCALING,
    "token": TOKEN,
    "redis": {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": {"value": "x"}}},
    "multi-host": {"groups": [group(replicas=2, numOfHosts=2)]},
    "recreate": {**BUSY, "upgradeStrategy": RECREATE},
    "rolling": {**BUSY, "annotations": ROLLING},
    "balancer": {"head": head(serviceType="LoadBalancer")},
    "ingress": {"head": head(enableIngress=True), "annotations": {"kubernetes.io/ingress.class": "nginx"}},
}
KINDS = ("Pod", "RayCluster", "Service", "Ingress", "Secret", "ServiceAccount", "Role", "RoleBinding")


@pytest.fixture
def plane(tmp_path):
    crds = crd_files(release.checkout() / "config" / "crd")
    with ControlPlane(tmp_path / "control-plane", crds=crds) as running:
        released = Plane(running.folder)
        released.install_operator_rbac(release.checkout())
        yield released


@pytest.fixture
def ray(kube, node):
    with RayStandIn(kube, node) as stand_in, History(kube) as history:
        yield stand_in
        history.check()


def create_service(kube, name, **cluster):
    manifest = ray_service(
        name,
        annotations={"operator.ray.io/drain-timeout": "1s"},
        cluster=cluster_spec(**cluster),
        serveConfigV2=serve_config("old"),
        rayClusterDeletionDelaySeconds=1,
    )
    kube.create(manifest)
    return RayService(kube, name, timeout=60)


def wait_until_config_is_saved(kube, cluster):
    eventually(lambda: kube.get("Secret", f"{cluster}-serve-config"))


def wait_for_a_reconcile(cluster):
    """A reconcile polls the dashboard once, so the second poll shows that one has ended."""
    enough = len(cluster.requests) + 2
    eventually(lambda: len(cluster.requests) >= enough)


def contents(kube):
    """Each object's UID and what it holds, apart from the metadata and the status."""
    return {
        (kind, name_of(obj)): {key: obj[key] for key in obj.keys() - {"metadata", "status"}}
        | {"uid": uid_of(obj)}
        for kind in KINDS
        for obj in kube.list(kind)
    }


def not_up_to_date(watch):
    """What UpToDate has said against each resource, apart from a write that met a conflict."""
    said = ((name_of(obj), condition(obj, "UpToDate")) for _, obj in list(watch.events))
    return {
        (name, found["reason"], found["message"])
        for name, found in said
        if found["reason"] not in ("InEffect", "Retrying")
    }


def test_an_operator_upgrade_restarts_no_pod_and_finishes_a_rayservice_upgrade(
    kube, node, ray, make_operator
):
    released, today = make_operator(leader_election=True), make_operator(leader_election=True)
    released.command = release.command()
    released.start()
    clusters = [Cluster(kube, node, name).create(**fields) for name, fields in CLUSTERS.items()]
    steady = create_service(kube, "steady", **BUSY, **AUTOSCALING, **TOKEN)
    upgrading = create_service(kube, "upgrading")
    kept, old = steady.wait_until_settled(), upgrading.wait_until_settled()
    for name in (kept, old):
        wait_until_config_is_saved(kube, name)

    # The new cluster has been sent the new config, and deploys it until the test lets it finish.
    ray.defaults = {"deploying": True}
    upgrading.set_build("2", serveConfigV2=serve_config("new"))
    new = upgrading.wait_for_pending()
    upgrading.wait_for("UpToDate", "False", "Upgrading", "DEPLOYING")
    clusters += [Cluster(kube, node, name) for name in (kept, old, new)]
    for cluster in clusters:
        cluster.settled()

    before, old_pods = contents(kube), upgrading.pod_names(old)
    puts = {name: list(ray.cluster(name).puts) for name in (kept, old, new)}
    with contextlib.ExitStack() as stack:
        pods, rayclusters, rayservices = (
            stack.enter_context(kube.watch(kind)) for kind in ("Pod", "RayCluster", "RayService")
        )
        stack.enter_context(today.without_tracebacks())

        # As in a Deployment's rollout, the new process waits for the old one's Lease.
        today.start()
        assert released.stop() == 0
        for name in (kept, new):
            wait_for_a_reconcile(ray.cluster(name))
        assert contents(kube) == before
        for kind in ("raycluster", "rayservice", "rayjob"):
            eventually(lambda kind=kind: today.metric("ray_operator_controller_enabled", controller=kind), 1)
        assert {each[:2] for each in not_up_to_date(rayservices)} <= {("upgrading", "Upgrading")}

        # A reconcile that changes nothing leaves no trace, so each cluster gets a harmless edit.
        for cluster in clusters:
            cluster.reconcile_again().settled()
        assert pods.names("DELETED") == pods.names("ADDED") == []
        assert not_up_to_date(rayclusters) == set()
        assert (upgrading.active(), upgrading.pending(), upgrading.target()) == (old, new, old)

        ray.cluster(new).set(deploying=False)
        assert upgrading.wait_until_settled() == upgrading.target() == new
        upgrading.wait(upgrading.clusters, [new])
        upgrading.wait(lambda: upgrading.pod_names(old), [])
        assert steady.wait_until_settled() == kept

    assert (sorted(pods.names("DELETED")), pods.names("ADDED")) == (old_pods, [])
    assert (rayclusters.names("DELETED"), rayclusters.names("ADDED")) == ([old], [])
    assert {name: ray.cluster(name).puts for name in puts} == puts
