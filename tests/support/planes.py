"""A running control plane as tests use it, and the sets of CRDs that it can have."""

import atexit
import functools
import json
import shutil
import tempfile
import uuid
from pathlib import Path

import yaml

from hack.controlplane import write_kubeconfig
from hack.paths import REPO, crd_files
from tests.support.kube import UNCHECKED, Kube, load_manifests
from tests.support.neighbours import bare_crd
from tests.support.waiting import eventually

RECORDED = REPO.parent / "shared" / "compat" / "recorded"


@functools.cache
def _our_crds():
    """Copies of our CRDs that also serve the version behind `Kube.create_unchecked`."""
    folder = Path(tempfile.mkdtemp(prefix="crds-"))
    atexit.register(shutil.rmtree, folder)
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    unchecked = {"name": UNCHECKED, "served": True, "storage": False, "schema": anything}
    for path in crd_files():
        (crd,) = load_manifests(path)
        crd["spec"]["versions"].append(unchecked | {"subresources": {"status": {}}})
        (folder / path.name).write_text(json.dumps(crd))
    return crd_files(folder)


def third_party_crd(project, api_version, kind):
    """The path of another project's real CRD or, without the recordings, of one that takes anything."""
    group, _, version = api_version.partition("/")
    path = RECORDED / "third-party" / project / f"{group}_{kind.lower()}s.yaml"
    if not path.exists():
        crd, path = bare_crd(group, kind), _our_crds()[0].with_name(path.name)
        # The API server asks for this annotation in a group under k8s.io.
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
        crd["spec"]["versions"][0]["name"] = version
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
        path.write_text(json.dumps(crd))
    return path


def _platform_crds():
    volcano = third_party_crd("volcano", "scheduling.volcano.sh/v1beta1", "PodGroup")
    return [*_our_crds(), volcano, third_party_crd("openshift", "route.openshift.io/v1", "Route")]


CRD_SETS = {
    "ours": _our_crds,
    "kuberay": lambda: crd_files(RECORDED / "crd"),
    "bare": list,
    "platform": _platform_crds,  # Two of its tests add a CRD of their own: Note, and the Gateway API.
    "gateway": _our_crds,  # Its tests install the Gateway API, which those of "ours" need to be missing.
}


class Plane:
    """A running control plane: an administrator's client, and the operator's own credentials."""

    def __init__(self, folder):
        self.kubeconfig = Path(folder, "admin.kubeconfig")
        self.operator_kubeconfig = Path(folder, "operator.kubeconfig")
        self.certificate = Path(folder, "server.crt")
        self.key = Path(folder, "server.key")
        self.kube = Kube(self.kubeconfig)
        self.url = self.kube.server

    @property
    def operator_token(self):
        return json.loads(self.operator_kubeconfig.read_text())["users"][0]["user"]["token"]

    def install_operator_rbac(self, checkout=REPO):
        """Apply the checkout's config/rbac with all components' rights, and write a kubeconfig for it."""
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ray-system"}})
        for name in ("service-account", "role", "leader-election"):
            for obj in load_manifests(checkout / "config" / "rbac" / f"{name}.yaml"):
                self.kube.apply(_cluster_wide(obj))
        self.kube.patch("ClusterRole", "ray-operator", _rules_of_components(checkout))
        token = self.kube.within("ray-system").kubectl("create", "token", "ray-operator", "--duration=24h")
        write_kubeconfig(
            self.operator_kubeconfig, server=self.url, certificate=self.certificate, token=token.strip()
        )


def kubernetes_proxy_patch(kind, checkout=REPO):
    """The JSON patch that config/components/kubernetes-proxy has for the ClusterRole or the Deployment."""
    path = checkout / "config/components/kubernetes-proxy/kustomization.yaml"
    component = yaml.safe_load(path.read_text())
    return next(
        yaml.safe_load(each["patch"]) for each in component["patches"] if each["target"]["kind"] == kind
    )


def _rules_of_components(checkout):
    """The JSON patch that adds every rule which a folder in config/components adds to the ClusterRole."""
    paths = sorted(checkout.glob("config/components/*/kustomization.yaml"))
    patches = (each for path in paths for each in yaml.safe_load(path.read_text()).get("patches", ()))
    for_role = (each["patch"] for each in patches if each.get("target", {}).get("kind") == "ClusterRole")
    return [step for patch in for_role for step in yaml.safe_load(patch) if step["path"] == "/rules/-"]


def _cluster_wide(obj):
    # Each test keeps its Lease in its own namespace, so the Role for that is granted in all of them.
    if obj["kind"] in ("Role", "RoleBinding"):
        obj["kind"] = "Cluster" + obj["kind"]
        del obj["metadata"]["namespace"]
        if "roleRef" in obj:
            obj["roleRef"]["kind"] = "ClusterRole"
    return obj


def new_namespace(kube, labels=None):
    """Create a namespace that is ready for Pods, and return a client for it."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
    scoped = kube.within(name)
    eventually(lambda: scoped.get("ServiceAccount", "default"), interval=0.01, timeout=60)
    return scoped
