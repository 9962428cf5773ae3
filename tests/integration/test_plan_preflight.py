"""`ray-operator plan --preflight-only`, which `make deploy` runs first."""

import json

import pytest

from tests.support.forked import run_forked
from tests.support.neighbours import bare_crd, deployment, kuberay_operator
from tests.support.planes import new_namespace
from tests.support.waiting import eventually

# It looks at the whole cluster. Each KubeRay here watches one test's namespace, so only that test sees it.


def preflight(kube, *flags):
    where = f"--kubeconfig={kube.kubeconfig}", f"--watch-namespace={kube.namespace}"
    done = run_forked("plan", "--preflight-only", "--keep-crds", *where, *flags)
    return done.returncode, (done.stdout + done.stderr).splitlines()


def ours(kube, *args, **fields):
    return deployment(
        "ray-operator", "ray-operator:dev", f"--watch-namespace={kube.namespace}", *args, **fields
    )


@pytest.mark.crds("bare")
def test_it_passes_in_silence_without_crds_and_beside_our_own_deployment(kube):
    kube.create(ours(kube))
    assert preflight(kube) == (0, [])


def test_kuberay_blocks_its_namespaces_until_its_last_pod_has_ended(kube):
    home = new_namespace(kube)
    settings = {
        "apiVersion": "config.ray.io/v1alpha1",
        "kind": "Configuration",
        "watchNamespace": kube.namespace,
    }
    data = {"config.yaml": json.dumps(settings)}
    home.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
    volume, mount = {"name": "v", "configMap": {"name": "settings"}}, {"name": "v", "mountPath": "/etc/ray"}
    manifest = kuberay_operator("--config=/etc/ray/config.yaml", volumes=[volume], volumeMounts=[mount])
    home.create(manifest)
    code, [line] = preflight(kube)
    assert code == 1
    assert f"`kubectl -n {home.namespace} scale deployment kuberay-operator --replicas=0`" in line
    assert preflight(home) == (0, [])

    home.patch("Deployment", "kuberay-operator", {"spec": {"replicas": 0}})
    template = manifest["spec"]["template"]
    home.create(
        {"apiVersion": "v1", "kind": "Pod", **template, "metadata": template["metadata"] | {"name": "last"}}
    )
    code, [line] = preflight(kube)
    assert code == 1 and "has not ended" in line
    home.delete("Pod", "last")
    eventually(lambda: home.names("Pod"), [])
    assert preflight(kube) == (0, [])


def test_kuberays_settings_are_compared_with_the_deployed_or_the_given_deployment(kube, tmp_path):
    domain = [{"name": "CLUSTER_DOMAIN", "value": "corp.test"}]
    kube.create(
        kuberay_operator(f"--watch-namespace={kube.namespace}", "--enable-metrics", replicas=0, env=domain)
    )
    kube.create(ours(kube, "--enable-metrics"))
    code, [line] = preflight(kube)
    assert code == 0
    assert line.startswith("warning: ") and "CLUSTER_DOMAIN=corp.test" in line
    given = tmp_path / "given.yaml"
    given.write_text(json.dumps(ours(kube, "--enable-metrics", env=domain)))
    assert preflight(kube, "-f", given) == (0, [])
    given.write_text("kind: Deployment")
    code, [line] = preflight(kube, "-f", given)
    assert code == 1 and "has no valid Deployment of ray-operator" in line


def test_what_the_user_may_not_list_is_a_warning(kube, plane):
    code, lines = preflight(kube, f"--kubeconfig={plane.operator_kubeconfig}")
    assert code == 0
    assert "warning: you may not list deployments in the whole cluster, so those were not checked" in lines


@pytest.mark.private_plane
@pytest.mark.crds("bare")
@pytest.mark.long
def test_webhooks_that_kuberay_left_block_and_raycronjobs_without_their_gate_get_a_warning(kube):
    webhook = {
        "name": "vraycluster.kb.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": kube.namespace, "name": "webhook-service"}},
        "rules": [
            {
                "apiGroups": ["ray.io"],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["rayclusters"],
            }
        ],
    }
    kind, api_version = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
    kube.create(
        {"apiVersion": api_version, "kind": kind, "metadata": {"name": "left"}, "webhooks": [webhook]}
    )
    kube.create(bare_crd("ray.io", "RayCronJob"))
    eventually(
        lambda: kube.create({"apiVersion": "ray.io/v1", "kind": "RayCronJob", "metadata": {"name": "train"}})
    )
    code, [blocker, warning] = preflight(kube)
    assert code == 1
    assert (
        blocker.startswith("blocker: ") and "`kubectl delete validatingwebhookconfiguration left`" in blocker
    )
    assert warning.startswith("warning: ") and warning.endswith(f"{kube.namespace}/train")
