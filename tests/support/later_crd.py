"""The RayCluster CRD of an imagined later release: ours, with fields that were invented for the tests."""

from hack.paths import REPO
from tests.support.kube import load_manifests
from tests.support.waiting import eventually

INVENTED = {"warmPool": {"size": 2}}


def install_later_crd(kube):
    """`spec.tuning` and each group's `spot` have defaults, and `spec.warmPool` has none."""
    [crd] = load_manifests(REPO / "config/crd/ray.io_rayclusters.yaml")
    [version] = (each for each in crd["spec"]["versions"] if each["name"] == "v1")
    fields = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    mode = {"type": "string", "default": "Auto"}
    fields["tuning"] = {"type": "object", "default": {}, "properties": {"mode": mode}}
    fields["warmPool"] = {"type": "object", "properties": {"size": {"type": "integer"}}}
    fields["workerGroupSpecs"]["items"]["properties"]["spot"] = {"type": "boolean", "default": False}
    kube.create(crd)
    eventually(lambda: "warmPool" in kube.request("GET", "/openapi/v3/apis/ray.io/v1").text)
    eventually(lambda: kube.list("RayCluster"), [])
