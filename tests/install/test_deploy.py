"""`make deploy` and `make undeploy` on a real API server, whose simulated node readies the Pods."""

import contextlib
import os

import pytest
import yaml

from hack.controlplane import ControlPlane, write_kubeconfig
from hack.kubectl import Kubectl
from hack.paths import REPO
from tests.support import node as states
from tests.support.deployed import make
from tests.support.kube import ApiError, Kube, condition
from tests.support.later_crd import INVENTED, install_later_crd
from tests.support.manifests import ray_cluster
from tests.support.neighbours import kuberay_operator
from tests.support.node import Node
from tests.support.operator_process import Operator
from tests.support.planes import new_namespace, third_party_crd
from tests.support.waiting import eventually

ENFORCE = "pod-security.kubernetes.io/enforce"
INSTALLED = "crd,ns,clusterrole,clusterrolebinding,role,rolebinding,sa,deployment,service,pdb"


@pytest.fixture
def admin(tmp_path):
    with ControlPlane(tmp_path / "plane") as plane:
        yield Kube(plane.kubeconfig)


def succeed(target, admin, **variables):
    with Node(admin.within(variables.get("NAMESPACE", "ray-system"))):
        done = make(target, admin.kubeconfig, **variables)
    assert done.returncode == 0, done.stdout
    return done.stdout


def manifests(**variables):
    done = make("manifests", os.devnull, **variables)
    assert done.returncode == 0, done.stdout
    return done.stdout


def versions(admin):
    """Map each installed object to what changes when it is written. Statuses move by themselves."""
    return {
        (obj["kind"], meta.get("namespace"), meta["name"]): meta.get("generation", meta["resourceVersion"])
        for obj in Kubectl(admin.kubeconfig).get(INSTALLED, "--all-namespaces")
        if "ray" in (meta := obj["metadata"])["name"]
    }


def test_deploy_is_restricted_and_repeatable_and_undeploy_spares_users_objects(admin):
    succeed("deploy", admin, IMG="example.test/operator:1", JAEGER=1)
    system = admin.within("ray-system")
    assert admin.get("Namespace", "ray-system")["metadata"]["labels"][ENFORCE] == "restricted"
    deployment = system.get("Deployment", "ray-operator")
    assert deployment["status"]["readyReplicas"] == 2
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "example.test/operator:1"
    assert system.get("Deployment", "ray-operator-jaeger")["status"]["readyReplicas"] == 1

    before = versions(admin)
    assert "Keeping IMG=example.test/operator:1 JAEGER=1" in succeed("deploy", admin)
    assert versions(admin) == before

    # As after `kubectl apply -k`, which adds no labels.
    admin.patch("ClusterRoleBinding", "ray-operator", {"metadata": {"labels": None}})
    refused = make("deploy", admin.kubeconfig, NAMESPACE="second")
    succeed("deploy", admin, IMG="example.test/operator:1", JAEGER=1)
    assert refused.returncode != 0
    assert "the operator in the namespace ray-system already watches all namespaces" in refused.stdout
    assert admin.find("Namespace", "second") is None

    user = new_namespace(admin)
    cluster = user.create(ray_cluster())
    succeed("undeploy", admin)
    assert {kind for kind, _, _ in versions(admin)} == {"CustomResourceDefinition", "Namespace"}
    assert system.list("Pod") == []
    assert user.get("RayCluster", cluster["metadata"]["name"]) == cluster
    assert "has installed nothing" in succeed("undeploy", admin)


def test_with_roles_alone_the_operator_runs_clusters_in_the_chosen_namespaces(admin, tmp_path):
    home = new_namespace(admin, {ENFORCE: "privileged", "team": "platform"})
    first, second, other = (new_namespace(admin) for _ in range(3))
    namespace = admin.get("Namespace", home.namespace)

    # Narrowing an installation takes away the rights that it had.
    succeed("deploy", admin, NAMESPACE=home.namespace)
    succeed("deploy", admin, NAMESPACE=home.namespace, WATCH=f"{first.namespace},{second.namespace}")
    succeed("deploy", admin, NAMESPACE=home.namespace, KUBERNETES_PROXY="false")
    assert admin.get("Namespace", home.namespace) == namespace
    assert not [kind for kind, _, _ in versions(admin) if kind.startswith("ClusterRole")]

    # A second installation takes another namespace, and leaves the first alone.
    before = versions(admin)
    succeed("deploy", admin, NAMESPACE="second-operator", WATCH=other.namespace)
    assert versions(admin).items() > before.items()

    token = home.kubectl("create", "token", "ray-operator").strip()
    certificate = tmp_path / "plane" / "server.crt"
    kubeconfig = write_kubeconfig(tmp_path / "own", server=admin.server, certificate=certificate, token=token)
    with pytest.raises(ApiError, match="403"):
        Kube(kubeconfig, other.namespace).list("Pod")

    flags = home.get("Deployment", "ray-operator")["spec"]["template"]["spec"]["containers"][0]["args"]
    operator = Operator(kubeconfig, home.namespace, tmp_path / "log", flags=flags, leader_election=True)
    with contextlib.ExitStack() as stack:
        stack.callback(operator.kill)
        operator.start()
        for kube in (first, second):
            stack.enter_context(Node(kube))
            kube.create(ray_cluster())
            eventually(lambda kube=kube: condition(kube.list("RayCluster")[0], "Ready")["status"], "True")
    assert "forbidden" not in operator.log().lower()


def test_deploy_stops_with_an_explanation(admin):
    def explanation(**variables):
        done = make("deploy", admin.kubeconfig, **variables)
        assert done.returncode != 0
        assert "Traceback" not in done.stdout
        return done.stdout

    assert "'Ray_System' cannot name a namespace" in explanation(NAMESPACE="Ray_System")
    assert "did you mean RayCronJob?" in explanation(GATES="RayCronJobs")
    assert "no variable WACTH; write WATCH" in explanation(WACTH="a")
    assert "JAEGER is 'maybe'; set it to 1 or 0" in explanation(JAEGER="maybe")
    assert "the webhooks need a certificate" in explanation(WEBHOOKS=1)
    assert "the namespace absent, which does not exist" in explanation(WATCH="absent")

    theirs = new_namespace(admin)
    with Node(theirs):
        theirs.create(kuberay_operator())
        eventually(lambda: theirs.get("Deployment", "kuberay-operator")["status"]["readyReplicas"], 1)
    assert "kuberay-operator" in explanation()
    assert not [key for key in versions(admin) if key[1] != theirs.namespace]
    theirs.delete("Deployment", "kuberay-operator")
    eventually(lambda: theirs.list("Pod"), [])

    with Node(admin.within("ray-system"), policy=lambda _: states.waiting("ImagePullBackOff")):
        assert "the cluster cannot pull example.test/typo:1" in explanation(IMG="example.test/typo:1")
    succeed("deploy", admin, IMG="example.test/operator:1")


def test_deploy_replaces_no_crd_while_that_would_erase_a_stored_field(admin):
    install_later_crd(admin)
    user = new_namespace(admin)
    stored, before = user.create(ray_cluster(**INVENTED)), versions(admin)
    refused = make("deploy", admin.kubeconfig)
    assert refused.returncode != 0
    assert f"would erase spec.warmPool from RayCluster {user.namespace}/demo" in refused.stdout
    assert versions(admin) == before

    succeed("deploy", admin, KEEP_CRDS=1)
    assert user.get("RayCluster", "demo") == stored
    assert len(admin.list("CustomResourceDefinition")) == 4

    user.patch("RayCluster", "demo", {"spec": {"warmPool": None}})
    succeed("deploy", admin)
    assert "warmPool" not in str(admin.get("CustomResourceDefinition", "rayclusters.ray.io")["spec"])


@pytest.mark.parametrize(
    ("overlay", "variables"),
    [("jaeger", {"JAEGER": 1}), ("webhooks", {"WEBHOOKS": 1}), ("namespaced", {"WATCH": "default"})],
)
def test_an_overlay_alone_gives_what_make_deploy_applies(overlay, variables):
    def unlabelled(text):
        found = yaml.load_all(text, yaml.CSafeLoader)
        return {
            (obj["kind"], obj["metadata"]["name"]): obj | {"metadata": obj["metadata"] | {"labels": None}}
            for obj in found
        }

    printed, built = manifests(**variables), Kubectl()("kustomize", REPO / "config" / overlay)
    applied, expected = unlabelled(printed), unlabelled(built)
    # An overlay also has the rules of RayCronJobs, since its user adds that gate's flag by hand.
    [role] = [key for key in expected if key[0].endswith("Role") and key[1] == "ray-operator"]
    granted = applied[role].pop("rules")
    others = [rule["resources"] for rule in expected[role].pop("rules") if rule not in granted]
    assert (applied, others) == (expected, [["rayjobs"], ["raycronjobs/finalizers"]])


def test_with_cert_manager_the_webhooks_follow_the_namespace_and_go_when_switched_off(admin):
    for kind in ("Certificate", "Issuer"):
        admin.apply_file(third_party_crd("cert-manager", "cert-manager.io/v1", kind))
        eventually(lambda kind=kind: admin.list(kind), [])
    home = new_namespace(admin)
    succeed("deploy", admin, NAMESPACE=home.namespace, WEBHOOKS=1, GATES="RayCronJob")
    [configuration], [certificate] = admin.list("ValidatingWebhookConfiguration"), home.list("Certificate")
    [source] = configuration["metadata"]["annotations"].values()
    assert source == f"{home.namespace}/{certificate['metadata']['name']}"
    called = (webhook["clientConfig"]["service"] for webhook in configuration["webhooks"])
    assert {f"{each['name']}.{each['namespace']}.svc" for each in called} == {
        *certificate["spec"]["dnsNames"]
    }
    pod = home.get("Deployment", "ray-operator")["spec"]["template"]["spec"]
    assert pod["volumes"][0]["secret"]["secretName"] == certificate["spec"]["secretName"]
    assert "--feature-gates=RayCronJob=true" in pod["containers"][0]["args"]

    before = versions(admin)
    succeed("deploy", admin, NAMESPACE=home.namespace)
    assert versions(admin) == before
    succeed("deploy", admin, NAMESPACE=home.namespace, WEBHOOKS=0)
    assert (
        admin.list("ValidatingWebhookConfiguration") == home.list("Certificate") == home.list("Issuer") == []
    )


@pytest.mark.parametrize("watch", ["", "a"])
@pytest.mark.parametrize("asked", [0, 1])
def test_the_permission_to_call_pods_through_the_api_server_comes_only_with_the_flag(asked, watch):
    printed = manifests(KUBERNETES_PROXY=asked, WATCH=watch)
    assert printed.count("- pods/proxy") == printed.count("- --use-kubernetes-proxy") == asked
