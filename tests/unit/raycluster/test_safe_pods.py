"""Sidecars get Ray's restrictions and none of its privileges, and no head ignores its token."""

import subprocess
import sys

import pytest

from ray_api.validation import validate_cluster
from tests.support.hardening import CONTAINER
from tests.support.manifests import group, head, merged, template
from tests.unit.api.test_gated_fields import TLS
from tests.unit.raycluster.building import built_head, cluster_of, decision_for

TOKEN = {"authOptions": {"mode": "token"}}
OWN_IMAGE = head(template=template(image="example.com/app"))


@pytest.mark.parametrize(
    ("rays", "options", "expected"),
    [
        (None, {}, None),
        ({"runAsUser": 0, "privileged": True, "capabilities": {"drop": ["ALL"]}}, {}, None),
        (
            merged(CONTAINER, {"capabilities": {"add": ["IPC_LOCK"]}, "readOnlyRootFilesystem": True}),
            {},
            CONTAINER,
        ),
        (CONTAINER, {"image": "example.com/runs-as-root"}, CONTAINER | {"runAsUser": 1000}),
        (CONTAINER | {"runAsUser": 7}, {"image": "example.com/other"}, CONTAINER | {"runAsUser": 7}),
        (CONTAINER | {"runAsGroup": 0, "readOnlyRootFilesystem": True}, {}, CONTAINER | {"runAsGroup": 0}),
        (CONTAINER, {"securityContext": {"runAsUser": 0}}, {"runAsUser": 0}),
    ],
)
def test_the_autoscalers_security_context(rays, options, expected):
    pods = head(template=template(securityContext=rays))
    pod = built_head(head=pods, enableInTreeAutoscaling=True, autoscalerOptions=options)
    assert pod["spec"]["containers"][1].get("securityContext") == expected


@pytest.mark.parametrize(
    ("version", "code"),
    [("2.9.3", 78), ("2.46.0", 78), ("2.51.1", 78), ("2.52.0", 0), ("2.100.0", 0), ("3.0.0.dev0", 0)],
)
def test_a_head_whose_ray_would_ignore_the_token_does_not_start(tmp_path, version, code):
    (tmp_path / "ray-0.dist-info").mkdir()
    (tmp_path / "ray-0.dist-info/METADATA").write_text(f"Name: ray\nVersion: {version}\n")
    (tmp_path / "python").symlink_to(sys.executable)
    [script] = built_head(head=OWN_IMAGE, **TOKEN)["spec"]["containers"][0]["args"]
    environment = {"PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    ran = subprocess.run(["/bin/bash", "-c", "ray() { :; }; " + script], env=environment, check=False)
    assert ran.returncode == code


def test_status_says_why_that_head_has_exited():
    exited = {"containerStatuses": [{"name": "ray", "lastState": {"terminated": {"exitCode": 78}}}]}
    pod = built_head(head=OWN_IMAGE, **TOKEN) | {"status": exited}
    [blocker] = decision_for(cluster_of(head=OWN_IMAGE, **TOKEN), [pod]).plan.blockers
    assert blocker.reason == "TokenUnsupported"


def test_an_official_image_that_is_too_old_for_a_token_is_refused_whatever_ray_version_says():
    old = head(template=template(image="rayproject/ray:2.50.0"))
    [problem] = validate_cluster(cluster_of(head=old, rayVersion="2.61.0", **TOKEN))
    assert problem.field == "spec.authOptions.mode" and "2.50.0" in problem.message


def test_more_workers_than_a_certificate_can_list_are_refused():
    [problem] = validate_cluster(cluster_of(groups=[group(replicas=4001)], **TLS))
    assert "at most 4,000 worker Pods with tlsOptions" in problem.message


def test_a_second_head_from_kuberay_names_the_other_operator():
    annotations = {"operator.ray.io/fingerprint": None, "ray.io/kuberay-version": "v1.7.0"}
    theirs = merged(built_head(), {"metadata": {"name": "theirs", "annotations": annotations}})
    first, _ = decision_for(cluster_of(), [built_head(), theirs]).plan.blockers
    assert first.reason == "OtherOperator" and "KubeRay v1.7.0 is probably running too" in first.message
