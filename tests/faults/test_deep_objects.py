"""An object that is nested deeper than Python can recurse."""

import json
import subprocess
import sys

import pytest

from tests.support.kube import condition
from tests.support.manifests import ray_cluster
from tests.support.waiting import eventually


@pytest.mark.private_plane
def test_a_deeply_nested_cluster_is_reported_and_stops_no_watch_start_or_plan(kube, operator, plane):
    def is_reported(name):
        # As text: this process cannot decode it either.
        return "nested too deeply" in kube.request("GET", kube.path("RayCluster", name)).text

    def create_deep(name):
        # This version's schema checks no types.
        cluster = ray_cluster(name, rayVersion="DEEP") | {"apiVersion": "ray.io/v1alpha1"}
        body = json.dumps(cluster).replace('"DEEP"', "[" * 9000 + '"]\\""' + "]" * 9000)
        path = kube.path("RayCluster").replace("/v1/", "/v1alpha1/")
        kube.request("POST", path, data=body, headers={"Content-Type": "application/json"})

    create_deep("watched")
    eventually(lambda: is_reported("watched"))
    assert operator.stop() == 0
    create_deep("listed")
    kube.create(ray_cluster("plain"))
    operator.start()
    eventually(lambda: is_reported("listed"))
    eventually(lambda: condition(kube.get("RayCluster", "plain"), "Accepted")["status"], "True")
    assert {pod["metadata"]["labels"]["ray.io/cluster"] for pod in kube.list("Pod")} == {"plain"}
    assert "crashed" not in operator.log()

    planned = subprocess.run(
        [sys.executable, "-m", "ray_operator", "plan", "--kubeconfig", plane.kubeconfig],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "3 Ray resources" in planned.stdout and "2 would not be accepted" in planned.stdout, planned.stderr
