"""What docs/gitops.md says about applying a manifest again after Ray's autoscaler has scaled its cluster."""

import json
import re

import pytest

from hack.paths import REPO
from tests.support.helm import Helm, HelmError
from tests.support.manifests import group, head, ray_cluster, template

MANUAL = (REPO / "docs/gitops.md").read_text()
CHART = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: demo}
spec:
  headGroupSpec: HEAD
GROUPS
      maxReplicas: {{ .Values.most | default 9 }}
      template: TEMPLATE
"""


def autoscale(kube, name, replicas):
    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
    kube.patch("RayCluster", name, patch, manager="python-requests")


def test_an_apply_that_resets_replicas_costs_no_worker_and_the_remedy_in_status_works(cluster):
    manifest = json.dumps(ray_cluster(cluster.name, enableInTreeAutoscaling=True, groups=[group(replicas=1)]))
    cluster.kube.kubectl("apply", "-f-", stdin=manifest)
    autoscale(cluster.kube, cluster.name, 3)
    pods = cluster.settled().names()
    cluster.kube.kubectl("apply", "-f-", stdin=manifest)
    found = cluster.reaches("UpToDate", "False", reason="AwaitingAutoscaler", saying=["re-applies"])
    autoscale(cluster.kube, cluster.name, int(re.search(r"set replicas back to (\d+)", found["message"])[1]))
    assert cluster.settled().names() == pods


@pytest.mark.long
def test_each_way_to_upgrade_with_helm_4_does_what_the_manual_says(kube, tmp_path):
    helm = Helm(4, kube)
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: demo, version: 1.0.0}")

    def write(groups):
        text = CHART.replace("HEAD", json.dumps(head())).replace("TEMPLATE", json.dumps(template()))
        (tmp_path / "templates/cluster.yaml").write_text(text.replace("GROUPS", groups.rstrip()))

    def replicas_after(*flags):
        autoscale(kube, "demo", 4)
        helm("upgrade", "demo", tmp_path, *flags)
        return kube.get("RayCluster", "demo")["spec"]["workerGroupSpecs"][0]["replicas"]

    write("  workerGroupSpecs:\n    - groupName: small\n      replicas: 1")
    helm("install", "demo", tmp_path)
    with pytest.raises(HelmError, match=r"conflict.*\.spec\.workerGroupSpecs"):
        replicas_after()
    assert replicas_after("--force-conflicts") == 1
    assert replicas_after("--server-side=false") == 4
    assert replicas_after("--server-side=false", "--set=most=8") == 1
    write(re.search(r"```yaml\n(\{\{- \$live.*?)```", MANUAL, re.DOTALL)[1])
    assert replicas_after("--server-side=true", "--force-conflicts", "--set=most=7") == 4
    assert kube.get("RayCluster", "demo")["spec"]["workerGroupSpecs"][0]["maxReplicas"] == 7
    assert "replicas: 1" in helm("template", "demo", tmp_path)
