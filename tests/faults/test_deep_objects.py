"""An object that is nested deeper than Python can recurse."""

import subprocess

import pytest

from tests.support.kube import condition
from tests.support.manifests import cluster_spec, head, ray_cluster, ray_service, template
from tests.support.operator_process import COMMAND
from tests.support.waiting import eventually


@pytest.mark.private_plane
def test_a_deeply_nested_cluster_is_reported_and_stops_no_watch_start_or_plan(kube, operator, plane):
    def is_reported(name):
        # As text: this process cannot decode it either.
        return "nested too deeply" in kube.request("GET", kube.path("RayCluster", name)).text

    def create_deep(name):
        kube.create_unchecked(ray_cluster(name, rayVersion="DEEP"), DEEP="[" * 9000 + '"]\\""' + "]" * 9000)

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
        [COMMAND, "plan", "--kubeconfig", plane.kubeconfig],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "3 Ray resources" in planned.stdout and "2 would not be accepted" in planned.stdout, planned.stderr


@pytest.mark.private_plane
def test_what_is_shallow_enough_to_decode_but_too_deep_to_work_on_is_reported_too(kube, operator):
    spec = cluster_spec(head=head(template=template(pod={"hostname": "DEEP"})))
    for manifest in (ray_cluster("cluster") | {"spec": spec}, ray_service("service", cluster=spec)):
        kube.create_unchecked(manifest, DEEP="[" * 700 + "1" + "]" * 700)
        event, *_ = eventually(lambda name=manifest["metadata"]["name"]: kube.events(name))
        assert event["reason"] == f"Invalid{manifest['kind']}Spec" and "nested too deeply" in event["message"]
    assert "crashed" not in operator.log()
