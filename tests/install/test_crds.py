"""Installing the CRDs with `ray-operator crds`, also over those of a later release that have more fields."""

import os
import subprocess

import pytest

from hack.controlplane import write_kubeconfig
from hack.paths import crd_files
from hack.process import run
from tests.support.later_crd import INVENTED, install_later_crd
from tests.support.manifests import group, ray_cluster, ray_service
from tests.support.neighbours import bare_crd
from tests.support.operator_process import COMMAND
from tests.support.planes import new_namespace
from tests.support.waiting import eventually

PRINTED = "".join(f"---\n{path.read_text()}" for path in crd_files())


def command(*arguments, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
    return subprocess.run([COMMAND, *arguments], env=inherited | env, capture_output=True, text=True)


@pytest.mark.crds("bare", "kuberay")
@pytest.mark.private_plane
def test_plain_kubectl_apply_installs_the_printed_crds_and_keeps_what_is_stored(kube, crd_set):
    before = kube.create(ray_cluster()) if crd_set == "kuberay" else None
    printed = run(COMMAND, "crds", f"--kubeconfig={kube.kubeconfig}")
    kube.kubectl("apply", "-f", "-", stdin=printed)
    eventually(lambda: kube.create(ray_cluster("new", headServiceCustomLabels={"a": "b"}), strict=True))
    eventually(lambda: kube.create(ray_service(), strict=True))
    if before:
        # Our CRDs give a default status to a resource that has none.
        assert kube.get("RayCluster", "demo") == before | {"status": {"observedGeneration": 0}}


@pytest.mark.crds("bare")
@pytest.mark.private_plane
def test_only_a_value_that_a_user_stored_stops_the_crds_from_being_replaced(kube, plane, tmp_path):
    admin, elsewhere = {"KUBECONFIG": str(kube.kubeconfig)}, new_namespace(kube)
    install_later_crd(kube)
    assert kube.create(ray_cluster("plain"))["spec"]["tuning"] == {"mode": "Auto"}
    assert command("crds", **admin).stdout == PRINTED

    stored = elsewhere.create(ray_cluster(groups=[group(spot=True)], tuning={"mode": "Fast"}, **INVENTED))
    paths = ("spec.tuning", "spec.warmPool", "spec.workerGroupSpecs[*].spot")
    losses = [f"would erase {path} from RayCluster {elsewhere.namespace}/demo; remove" for path in paths]
    refused = command("crds", **admin)
    assert (refused.returncode, refused.stdout) == (1, "")
    *blockers, remedy = refused.stderr.splitlines()
    assert all(loss in line for loss, line in zip(losses, blockers, strict=True))
    assert "--skip-check" in remedy

    plan = ("plan", "--preflight-only", f"--watch-namespace={kube.namespace}")
    planned = command(*plan, **admin)
    assert planned.returncode == 1 and "KEEP_CRDS=1" in planned.stdout
    assert all(loss in line for loss, line in zip(losses, planned.stdout.splitlines(), strict=True))
    assert command(*plan, "--keep-crds", **admin).returncode == 0
    assert elsewhere.get("RayCluster", "demo") == stored

    # The chart's command runs in the operator's Pod, whose account may be limited to some namespaces.
    assert command("crds", f"--kubeconfig={plane.operator_kubeconfig}").stderr == refused.stderr
    token = kube.kubectl("create", "token", "default").strip()
    limited = write_kubeconfig(tmp_path / "own", server=plane.url, certificate=plane.certificate, token=token)
    unseen = command("crds", f"--kubeconfig={limited}")
    assert (unseen.returncode, unseen.stdout) == (1, "")
    assert "may not list rayclusters in all namespaces" in unseen.stderr

    # This is the loss that the check prevents.
    kube.kubectl("apply", "-f", "-", stdin=command("crds", "--skip-check", **admin).stdout)
    eventually(lambda: "warmPool" not in elsewhere.get("RayCluster", "demo")["spec"])
    eventually(lambda: command("crds", f"--kubeconfig={limited}").stdout, PRINTED)


@pytest.mark.crds("bare")
@pytest.mark.private_plane
def test_a_crd_that_serves_only_v1alpha1_is_checked_too(kube):
    crd = bare_crd("ray.io", "RayJob")
    [version] = crd["spec"]["versions"]
    version["name"] = "v1alpha1"
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    kube.create(crd)
    job = {"apiVersion": "ray.io/v1alpha1", "kind": "RayJob", "metadata": {"name": "old"}}
    eventually(lambda: kube.create(job | {"spec": {"entrypoint": "true", "runtimeEnv": "e30="}}))
    refused = command("crds", KUBECONFIG=str(kube.kubeconfig))
    assert (refused.returncode, refused.stdout) == (1, "")
    [blocker, _] = refused.stderr.splitlines()
    assert f"would erase spec.runtimeEnv from RayJob {kube.namespace}/old;" in blocker


def test_without_a_kubeconfig_they_are_printed_and_with_a_broken_one_they_are_not(tmp_path):
    unchecked = command("crds", HOME=str(tmp_path))
    assert unchecked.stdout == PRINTED and "no cluster's resources were checked" in unchecked.stderr
    refused = command("crds", KUBECONFIG=str(tmp_path / "absent"))
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "cannot use kubeconfig" in refused.stderr and "--skip-check" in refused.stderr
