"""Token authentication."""

import base64

import pytest

from hack.controlplane import write_kubeconfig
from tests.support.neighbours import token_secret
from tests.support.node import failed
from tests.support.objects import container_of, env_of, name_of
from tests.support.waiting import eventually

TOKEN = {"mode": "token"}


def token_source(secret):
    return {"secretKeyRef": {"name": secret, "key": "auth_token"}}


@pytest.mark.crds("ours", "kuberay")
def test_a_token_is_generated_for_every_container_that_talks_to_ray(site, cluster):
    cluster.start(authOptions=TOKEN, enableInTreeAutoscaling=True)
    token = base64.b64decode(cluster.kube.get("Secret", cluster.name)["data"]["auth_token"])
    assert len(base64.b64decode(token, validate=True)) == 32
    the_head, [worker] = cluster.head(), cluster.pods("small")
    for env in (
        env_of(the_head),
        env_of(the_head, "autoscaler"),
        env_of(worker),
        env_of(worker, "wait-gcs-ready"),
    ):
        assert (env["RAY_AUTH_MODE"], env["RAY_AUTH_TOKEN"]) == ("token", token_source(cluster.name))
    assert token.decode() not in site.operator.log()


@pytest.mark.parametrize("named", [True, False], ids=["by-secretName", "under-the-default-name"])
def test_a_users_secret_is_used_and_never_owned(cluster, named):
    secret = cluster.kube.create(token_secret(f"{cluster.name}-mine" if named else cluster.name))
    cluster.create(authOptions=TOKEN | ({"secretName": name_of(secret)} if named else {})).settled()
    assert env_of(cluster.head())["RAY_AUTH_TOKEN"] == token_source(name_of(secret))
    cluster.patch(authOptions=None, suspend=True).reaches("RayClusterSuspended", "True")
    assert cluster.reconcile_again().kube.get("Secret", name_of(secret)) == secret


def test_kubernetes_tokens_need_no_secret(cluster):
    the_head = cluster.start(authOptions=TOKEN | {"enableK8sTokenAuth": True}).head()
    assert env_of(the_head)["RAY_ENABLE_K8S_TOKEN_AUTH"] == "true"
    assert "RAY_AUTH_TOKEN" not in env_of(the_head)
    mount = {"name": "ray-token", "readOnly": True, "mountPath": "/var/run/secrets/ray.io/serviceaccount"}
    assert mount in container_of(the_head)["volumeMounts"]
    assert not cluster.kube.find("Secret", cluster.name)


def test_a_running_cluster_whose_mode_is_removed_is_reported_and_repaired_with_its_token(cluster):
    old = name_of(cluster.start(authOptions=TOKEN).head())
    cluster.patch(authOptions={"mode": None}).reaches("Accepted", "False", saying=["token", "disabled"])
    cluster.node.set(old, failed())
    eventually(lambda: name_of(cluster.head()) != old)
    assert env_of(cluster.head())["RAY_AUTH_TOKEN"] == token_source(cluster.name)
    assert cluster.kube.get("Secret", cluster.name)


def test_a_token_that_running_pods_do_not_have_is_reported_until_they_are_gone(cluster):
    cluster.start(authOptions=TOKEN)
    started = max(pod["status"]["startTime"] for pod in cluster.pods())

    def replaced_later():  # Kubernetes keeps times to the second.
        cluster.kube.delete("Secret", cluster.name)
        return (
            cluster.reconcile_again().kube.get("Secret", cluster.name)["metadata"]["creationTimestamp"]
            > started
        )

    eventually(replaced_later, interval=0.5)
    cluster.reconcile_again().reaches("UpToDate", "False", saying=["token"])
    cluster.patch(suspend=True).reaches("RayClusterSuspended", "True")
    cluster.patch(suspend=False).settled()


def test_the_generated_secret_is_deleted_once_no_pod_needs_it(cluster):
    cluster.start(authOptions=TOKEN).patch(authOptions={"mode": "disabled"}).reaches("UpToDate", "False")
    assert cluster.kube.get("Secret", cluster.name)
    for name in cluster.names():
        cluster.kube.delete("Pod", name)
    eventually(lambda: cluster.kube.find("Secret", cluster.name), None)


def account_with_own_role(plane, kube, kubeconfig):
    """Write a kubeconfig with the operator's rights, from a Role `own` that no other test depends on."""
    api, named = "rbac.authorization.k8s.io", {"metadata": {"name": "own"}}
    rules = kube.get("ClusterRole", "ray-operator")["rules"]
    binding = {
        "subjects": [{"kind": "ServiceAccount", "name": "own"}],
        "roleRef": {"apiGroup": api, "kind": "Role", "name": "own"},
    }
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", **named})
    kube.create({"apiVersion": f"{api}/v1", "kind": "Role", **named, "rules": rules})
    kube.create({"apiVersion": f"{api}/v1", "kind": "RoleBinding", **named, **binding})
    token = kube.kubectl("create", "token", "own").strip()
    return write_kubeconfig(kubeconfig, server=plane.url, certificate=plane.certificate, token=token)


def test_a_head_is_replaced_although_pods_may_not_be_watched(plane, own_site, own_cluster, tmp_path):
    def without_watching_pods(role):
        for rule in role["rules"]:
            if "pods" in rule["resources"]:
                rule["verbs"].remove("watch")

    own_site.operator.kubeconfig = account_with_own_role(plane, own_site.kube, tmp_path / "kubeconfig")
    own_site.kube.edit("Role", "own", without_watching_pods)
    own_site.operator.start()
    own_cluster.create(groups=[])
    [old] = eventually(own_cluster.names)
    own_site.kube.delete("Pod", old)
    eventually(lambda: own_cluster.names() - {old}, timeout=60)
    eventually(lambda: "cannot watch" in own_site.operator.log())


def test_a_secret_that_cannot_be_read_is_reported_and_stops_no_repair(plane, own_site, own_cluster, tmp_path):
    own_site.operator.kubeconfig = account_with_own_role(plane, own_site.kube, tmp_path / "kubeconfig")
    own_site.operator.start()
    [worker] = own_cluster.start(authOptions=TOKEN).names("small")

    def without_secrets(role):
        role["rules"] = [rule for rule in role["rules"] if "secrets" not in rule["resources"]]

    own_site.kube.edit("Role", "own", without_secrets)
    eventually(lambda: "could not read Secret" in str(own_cluster.reconcile_again().status()))
    own_cluster.node.set(worker, failed())
    eventually(lambda: own_cluster.names("small") - {worker})
