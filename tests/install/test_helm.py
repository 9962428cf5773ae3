"""Helm 3 and 4 on a real API server, whose simulated node readies the Pods."""

import base64
import json
import re

import pytest

from hack.controlplane import ControlPlane, write_kubeconfig
from hack.kubectl import Kubectl
from hack.paths import REPO
from hack.process import run
from tests.support.deployed import make
from tests.support.helm import CHART, IMAGE, KUBERAY_CHART, RELEASE, Helm, HelmError
from tests.support.kube import ApiError, Kube, condition
from tests.support.later_crd import INVENTED, install_later_crd
from tests.support.manifests import ray_cluster
from tests.support.node import Node
from tests.support.operator_process import COMMAND, Operator
from tests.support.planes import new_namespace, third_party_crd
from tests.support.waiting import eventually

KINDS = "clusterrole,clusterrolebinding,role,rolebinding,sa,deployment,service,pdb,configmap"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


@pytest.fixture(scope="module", params=[3, 4], ids="helm{}".format)
def major(request):
    return request.param


@pytest.fixture(scope="module")
def own_plane(major, tmp_path_factory):
    """It has no CRDs until Helm installs them."""
    with ControlPlane(tmp_path_factory.mktemp("plane") / "plane") as plane:
        yield plane


@pytest.fixture
def home(own_plane):
    kube = new_namespace(Kube(own_plane.kubeconfig), RESTRICTED)
    with Node(kube):
        yield kube


def installed(home, kinds=KINDS):
    selector = f"--selector=app.kubernetes.io/instance={RELEASE}"
    found = Kubectl(home.kubeconfig).get(kinds, "--all-namespaces", selector)
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in found}


def container(home):
    return home.get("Deployment", RELEASE)["spec"]["template"]["spec"]["containers"][0]


def as_the_manual_says(helm, verb, page, namespace):
    command = re.search(rf"(?m)^helm ({verb} (?:.*\\\n)*.*)", (REPO / "docs" / page).read_text())[1]
    words = command.replace("\\\n", " ").replace("KUBERAY_NAMESPACE", namespace).split()
    return helm(*(CHART if word == "config/chart" else word for word in words))


def test_install_narrow_to_one_namespace_and_uninstall(major, own_plane, home, tmp_path):
    helm, user = Helm(major, home), new_namespace(home)
    notes = helm("install", RELEASE, CHART, values=IMAGE | {"ingress": []})
    assert "ignored them: ingress." in notes
    eventually(lambda: home.get("Deployment", RELEASE)["status"]["readyReplicas"], 2)
    assert ("ClusterRoleBinding", RELEASE) in installed(home)
    refused = make("deploy", home.kubeconfig)
    assert f"the Helm release {RELEASE} in the namespace {home.namespace} already" in refused.stdout

    assert home.get("Deployment", RELEASE)["spec"]["strategy"]["type"] == "RollingUpdate"
    notes = helm("upgrade", RELEASE, CHART, values=IMAGE | {"watchNamespace": [user.namespace, "later"]})
    assert "do not exist yet: later." in notes
    assert ("ClusterRoleBinding", RELEASE) in installed(home)
    helm("upgrade", RELEASE, CHART, values=IMAGE | {"watchNamespace": [user.namespace]})
    assert ("ClusterRoleBinding", RELEASE) not in installed(home)

    narrowed = {"singleNamespaceInstall": True, "watchNamespace": [user.namespace]}
    assert "WARNING" not in helm("upgrade", RELEASE, CHART, values=IMAGE | narrowed)
    assert not [kind for kind, _ in installed(home) if kind.startswith("Cluster")]
    token = home.kubectl("create", "token", RELEASE).strip()
    kubeconfig = write_kubeconfig(
        tmp_path / "own", server=home.server, certificate=own_plane.certificate, token=token
    )
    with pytest.raises(ApiError, match="403"):
        Kube(kubeconfig, "default").list("Pod")

    flags = container(home)["args"]
    operator = Operator(kubeconfig, home.namespace, tmp_path / "log", flags=flags, leader_election=True)
    with Node(user):
        try:
            operator.start()
            user.create(ray_cluster())
            eventually(lambda: condition(user.get("RayCluster", "demo"), "Ready")["status"], "True")
        finally:
            operator.kill()
        assert "forbidden" not in operator.log().lower()
        before = user.get("RayCluster", "demo"), user.list("Pod")
        helm("uninstall", RELEASE)
        eventually(lambda: (installed(home), home.list("Pod")), ({}, []))
        assert (user.get("RayCluster", "demo"), user.list("Pod")) == before


def test_the_manuals_command_swaps_kuberays_release_in_place_and_rollback_restores_it(major, home):
    helm = Helm(major, home)
    helm(
        "install",
        RELEASE,
        KUBERAY_CHART,
        values={"watchNamespace": ["a"], "configuration": {"enabled": True}},
    )
    before = installed(home)

    with pytest.raises(HelmError, match=r"(?s)KubeRay's image.*--reset-then-reuse-values.*/manager"):
        helm("upgrade", RELEASE, CHART, "--reuse-values")
    with pytest.raises(HelmError, match=r"image.tag is v1\.8\.0"):
        helm("upgrade", RELEASE, CHART, "--set=image.repository=mirror.test/operator,image.tag=v1.8.0")
    assert container(home)["command"] == ["/manager"]

    as_the_manual_says(helm, "upgrade", "switching.md", home.namespace)
    after = installed(home)
    assert set(after) - set(before) == {("PodDisruptionBudget", RELEASE)}
    assert all(after[key]["metadata"]["uid"] == obj["metadata"]["uid"] for key, obj in before.items())
    assert container(home)["command"] == ["ray-operator"]
    assert after["Deployment", RELEASE]["spec"]["strategy"] == {"type": "Recreate"}
    assert "cpu" not in container(home)["resources"]["limits"]
    assert 'watchNamespace: "a"' in after["ConfigMap", f"{RELEASE}-config"]["data"]["config.yaml"]

    def contents(objects):
        return {
            key: {field: obj.get(field) for field in ("spec", "rules", "data", "subjects")}
            for key, obj in objects.items()
        }

    helm("rollback", RELEASE)
    assert contents(installed(home)) == contents(before)

    # With the image and the command mended, KubeRay's other defaults work, and the notes warn about them.
    mended = IMAGE | {"operatorCommand": "ray-operator"}
    notes = helm("upgrade", RELEASE, CHART, "--reuse-values", values=mended)
    assert "resources.limits.cpu is KubeRay's default" in notes
    assert "reconcileConcurrency is KubeRay's default" in notes
    helm("upgrade", RELEASE, CHART, values=IMAGE)
    helm("upgrade", RELEASE, CHART, values=IMAGE)
    assert home.get("Deployment", RELEASE)["spec"]["strategy"]["type"] == "RollingUpdate"
    helm("rollback", RELEASE, "1")
    assert home.get("Deployment", RELEASE)["spec"]["strategy"] == {"type": "Recreate"}
    helm("uninstall", RELEASE)


def test_a_second_operator_for_the_same_namespaces_is_refused(major, home):
    elsewhere = new_namespace(home)
    first, second = Helm(major, elsewhere), Helm(major, home)
    own = IMAGE | {"fullnameOverride": "second"}

    def try_second(**values):
        return second("install", "second", CHART, "--skip-crds", "--dry-run=server", values=own | values)

    a, b = elsewhere.namespace, new_namespace(home).namespace
    theirs = {"singleNamespaceInstall": True, "watchNamespace": [a, b]}
    first("install", RELEASE, KUBERAY_CHART, values=theirs)
    with pytest.raises(HelmError, match=f"{a}/{RELEASE} already watches {a}, {b}"):
        try_second()
    try_second(watchNamespace=["c"])
    first("upgrade", RELEASE, CHART, values=IMAGE | theirs | {"configuration": {"enabled": True}})
    with pytest.raises(HelmError, match=f"already watches {a}, {b}"):
        try_second(watchNamespace=["c", b])
    try_second(replicas=0)
    elsewhere.patch("Deployment", RELEASE, {"spec": {"replicas": 0}})
    try_second()
    first("uninstall", RELEASE)


def test_rights_in_one_namespace_are_enough_to_install_and_to_find_an_operator_there(
    major, own_plane, home, tmp_path
):
    home.kubectl("create", "serviceaccount", "installer")
    account = f"--serviceaccount={home.namespace}:installer"
    home.kubectl("create", "rolebinding", "installer", "--clusterrole=cluster-admin", account)
    token = home.kubectl("create", "token", "installer").strip()
    kubeconfig = write_kubeconfig(
        tmp_path / "own", server=home.server, certificate=own_plane.certificate, token=token
    )
    helm, values = Helm(major, Kube(kubeconfig, home.namespace)), IMAGE | {"singleNamespaceInstall": True}
    helm("install", RELEASE, CHART, "--skip-crds", values=values)
    with pytest.raises(HelmError, match=f"already watches {home.namespace}"):
        helm("install", "second", CHART, "--skip-crds", values=values | {"fullnameOverride": "second"})
    helm("upgrade", RELEASE, CHART, values=values | {"fullnameOverride": "renamed"})
    helm("uninstall", RELEASE)


def test_a_release_with_webhooks_keeps_its_certificate_through_the_swap_and_back(major, own_plane, home):
    for kind in ("Certificate", "Issuer"):
        home.apply_file(third_party_crd("cert-manager", "cert-manager.io/v1", kind))
        eventually(lambda kind=kind: home.list(kind), [])
    helm, kind = Helm(major, home), "ValidatingWebhookConfiguration"
    name, kinds = f"{RELEASE}-validating-webhook-configuration", f"{KINDS},{kind},issuer,certificate"
    values = {
        "webhooks": {"enabled": True},
        "collectorImage": "mirror.test/collector:1",
        "nodeEventForwarder": {"enabled": True},
    }
    helm("install", RELEASE, KUBERAY_CHART, values=values)

    def webhooks():
        found = home.get(kind, name)["webhooks"]
        return [(each["failurePolicy"], each["clientConfig"].get("caBundle")) for each in found]

    # cert-manager's injector owns this one field of each webhook.
    authority = base64.b64encode((own_plane.folder / "server.crt").read_bytes()).decode()
    injected = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "webhooks": [
            {"name": each["name"], "clientConfig": {"caBundle": authority}}
            for each in home.get(kind, name)["webhooks"]
        ],
    }
    home.kubectl("apply", "--server-side", "--field-manager=injector", "-f", "-", stdin=json.dumps(injected))
    before = installed(home, kinds)

    assert "nodeEventForwarder.enabled has no effect" in as_the_manual_says(
        helm, "upgrade", "switching.md", home.namespace
    )
    after = installed(home, kinds)
    assert set(after) - set(before) == {("PodDisruptionBudget", RELEASE)}
    assert all(after[key]["metadata"]["uid"] == obj["metadata"]["uid"] for key, obj in before.items())
    assert after["Certificate", f"{RELEASE}-serving-cert"]["metadata"]["generation"] == 1
    assert webhooks() == [("Ignore", authority)] * 3
    assert container(home)["env"] == [{"name": "ENABLE_WEBHOOKS", "value": "true"}]
    assert "--collector-image=mirror.test/collector:1" in container(home)["args"]
    eventually(lambda: home.get("Deployment", RELEASE)["status"]["readyReplicas"], 2)
    assert run(COMMAND, "plan", "--preflight-only", f"--kubeconfig={home.kubeconfig}") == ""

    helm("rollback", RELEASE)
    assert webhooks() == [("Fail", authority)] * 3
    helm("uninstall", RELEASE)
    assert home.find(kind, name) is None


@pytest.mark.crds("bare")
@pytest.mark.private_plane
def test_the_manuals_install_command_leaves_the_installed_crds_alone(kube):
    install_later_crd(kube)
    stored = kube.create(ray_cluster(**INVENTED))
    as_the_manual_says(Helm(4, kube), "install", "install.md", kube.namespace)
    assert kube.within("ray-system").find("Deployment", RELEASE)
    assert kube.get("CustomResourceDefinition", "rayclusters.ray.io")["metadata"]["generation"] == 1
    assert kube.get("RayCluster", "demo") == stored
