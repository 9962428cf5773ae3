"""Each feature from its first use until it is switched off, on a real API server."""

import time

import pytest
from cryptography import x509

from tests.integration.raycluster.left_by_kuberay import leave
from tests.support import cert_manager
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, ray_job, ray_service
from tests.support.objects import created_at, env_of, name_of
from tests.support.ray_clusters import RECREATE, Cluster
from tests.support.waiting import PASSES, eventually

TLS = {"enabled": True}
DNS = {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53}], "to": []}
ROCKSDB = {"backend": "rocksdb"}
COLLECTOR = {
    "collectorOptions": {"image": "collector", "env": [{"name": "STORAGE_BACKEND", "value": "other"}]}
}


@pytest.mark.long
def test_tls_pods_wait_for_their_first_certificate_which_then_follows_their_addresses(site, cluster):
    kube, secret = site.kube, f"ray-worker-secret-{cluster.name}"

    def lists_the_workers():
        issued = x509.load_pem_x509_certificate(cert_manager.files_in(kube.get("Secret", secret))["tls.crt"])
        hosts = issued.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        addresses = {pod["status"]["podIP"] for pod in cluster.pods("small")}
        assert set(map(str, hosts.get_values_for_type(x509.IPAddress))) == {"127.0.0.1", *addresses}

    cluster.create(tlsOptions=TLS).reaches(
        "UpToDate", "False", reason="Updating", saying=["no Pod is created until"]
    )
    assert not cluster.pods()
    with cert_manager.CertManager(kube):
        cluster.settled()
        eventually(lists_the_workers, PASSES)

    # With cert-manager down, Pods are still created, and their addresses are asked for in one edit.
    cluster.edit_group(replicas=2).ready()
    certificate = f"ray-worker-cert-{cluster.name}"
    eventually(lambda: len(kube.get("Certificate", certificate)["spec"]["ipAddresses"]), 3)
    generation = kube.get("Certificate", certificate)["metadata"]["generation"]
    cluster.edit_group(replicas=5).ready()
    assert kube.get("Certificate", certificate)["metadata"]["generation"] == generation
    with cert_manager.CertManager(kube):
        eventually(lists_the_workers, PASSES)
    assert kube.get("Certificate", certificate)["metadata"]["generation"] == generation + 1

    cluster.patch(tlsOptions={"enabled": False}).reaches("UpToDate", "False", reason="OutdatedPods")
    assert len(kube.names("Certificate", cluster.selector)) == 3
    cluster.patch(upgradeStrategy=RECREATE).settled()
    assert "RAY_USE_TLS" not in env_of(cluster.head())
    eventually(
        lambda: kube.names("Certificate", cluster.selector) + kube.names("Issuer", cluster.selector), []
    )


def test_a_policy_exists_before_its_pods_and_outlives_them(site, cluster):
    kube, name = site.kube, cluster.name
    theirs = {"metadata": {"name": f"{name}-workers-late"}, "spec": {"podSelector": {}}}
    kube.create({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", **theirs})
    cluster.create(networkPolicy={}, groups=[group(), group("late")])
    cluster.reaches("UpToDate", "False", reason="NameConflict", saying=[f"{name}-workers-late"])
    cluster.reaches("Accepted", "True", saying=["networkPolicy.worker.egressRules", "DNS"])
    eventually(lambda: len(cluster.pods()), 2)
    assert not cluster.reconcile_again().pods("late")
    kube.delete("NetworkPolicy", f"{name}-workers-late")
    before = cluster.reconcile_again().settled().names()

    cluster.patch(networkPolicy={"mode": "DenyAllEgress", "worker": {"egressRules": [DNS]}}).settled()
    spec = kube.get("NetworkPolicy", f"{name}-workers-small")["spec"]
    assert (spec["policyTypes"], len(spec["egress"]), "ingress" in spec) == (["Egress"], 2, False)
    kube.patch("NetworkPolicy", f"{name}-workers-small", {"spec": {"egress": [{}]}})
    eventually(lambda: kube.get("NetworkPolicy", f"{name}-workers-small")["spec"], spec)
    assert cluster.settled().names() == before

    [late] = cluster.names("late")
    cluster.hold(late)
    cluster.patch(workerGroupSpecs=[group()]).seen().reconcile_again()
    assert not cluster.pods("late") and kube.find("NetworkPolicy", f"{name}-workers-late")
    cluster.release(late)
    eventually(lambda: kube.find("NetworkPolicy", f"{name}-workers-late"), None)

    cluster.patch(networkPolicy=None)
    eventually(lambda: kube.names("NetworkPolicy", cluster.selector), [])
    cluster.patch(networkPolicy={})

    def owners():
        return [
            each["kind"] for each in kube.get("NetworkPolicy", f"{name}-head")["metadata"]["ownerReferences"]
        ]

    eventually(owners, ["RayCluster", "Pod"])
    the_head = name_of(cluster.head())
    cluster.hold(the_head)
    kube.delete("RayCluster", name)
    eventually(owners, ["Pod"])
    cluster.release(the_head)
    eventually(lambda: kube.names("NetworkPolicy", cluster.selector), [])


def test_an_unreachable_dashboard_is_blamed_on_the_missing_rule(site):
    """Nothing enforces policies here, but nothing answers at the Pods' addresses either."""
    kube, config = site.kube, cluster_spec(groups=[], networkPolicy={"mode": "DenyAllIngress"})
    kube.create(ray_service("closed", cluster=config))
    kube.create(ray_job("closed", cluster=config))
    for kind in ("RayService", "RayJob"):
        eventually(
            lambda kind=kind: (
                "networkPolicy.head.ingressRules has no rule for TCP port 8265"
                in condition(kube.get(kind, "closed"), "UpToDate")["message"]
            )
        )
    policy = kube.get("NetworkPolicy", f"{kube.get('RayJob', 'closed')['status']['rayClusterName']}-head")
    origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": "closed"}
    assert policy["spec"]["ingress"][1] == {
        "from": [{"podSelector": {"matchLabels": origin}}],
        "ports": [{"port": 8265, "protocol": "TCP"}],
    }
    for kind in ("RayService", "RayJob"):
        kube.delete(kind, "closed")


def test_a_claim_grows_and_a_retained_one_is_reused_but_never_deleted(site, cluster):
    kube, name = site.kube, f"{cluster.name}-gcs-pvc"
    expandable = {"metadata": {"name": kube.namespace}, "provisioner": "none", "allowVolumeExpansion": True}
    kube.create({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **expandable})

    def claim():
        return kube.get("PersistentVolumeClaim", name)

    def set_storage(**fields):
        return cluster.patch(gcsFaultToleranceOptions={"storage": fields})

    options = ROCKSDB | {"storage": {"storageClassName": kube.namespace}}
    before = cluster.create(gcsFaultToleranceOptions=options).settled().names()
    assert "finalizers" not in cluster.get()["metadata"]
    set_storage(size="2Gi").reaches("UpToDate", "False", reason="ClaimDiffers", saying=["bound"])
    kube.set_status("PersistentVolumeClaim", name, {"phase": "Bound", "capacity": {"storage": "1Gi"}})
    cluster.reaches("UpToDate", "False", reason="Updating", saying=["only 1Gi"])
    assert claim()["spec"]["resources"]["requests"] == {"storage": "2Gi"}
    kube.set_status("PersistentVolumeClaim", name, {"capacity": {"storage": "2Gi"}})
    cluster.settled()
    set_storage(size="1Gi").reaches("UpToDate", "False", saying=["cannot shrink"])
    for policy, owners in (("Retain", 0), ("DeleteWithCluster", 1), ("Retain", 0)):
        set_storage(size=None, deletionPolicy=policy).settled()
        assert len(claim()["metadata"].get("ownerReferences", ())) == owners
    assert cluster.names() == before

    kube.delete("RayCluster", cluster.name)
    eventually(lambda: not cluster.pods() and time.time() > created_at(claim()) + 1)
    cluster.create(gcsFaultToleranceOptions=ROCKSDB).settled().reaches(
        "UpToDate", "True", saying=["existed before"]
    )
    cluster.patch(gcsFaultToleranceOptions=None, upgradeStrategy=RECREATE).settled()
    assert not {"ownerReferences", "deletionTimestamp"} & claim()["metadata"].keys()


@pytest.mark.long
def test_the_clusters_claim_stays_after_the_head_has_moved_to_the_users(site, cluster):
    def is_deleted():
        claim = site.kube.find("PersistentVolumeClaim", f"{cluster.name}-gcs-pvc")
        return claim is None or "deletionTimestamp" in claim["metadata"]

    cluster.create(gcsFaultToleranceOptions=ROCKSDB).settled()
    cluster.patch(gcsFaultToleranceOptions={"storage": {"claimName": "mine", "subPath": "gcs"}})
    cluster.reaches("UpToDate", "False", reason="OutdatedPods")
    assert not is_deleted()
    site.kube.delete("Pod", name_of(cluster.head()))
    assert "mine does not exist" in cluster.event("FailedToCreatePVC")["message"]
    cluster.reaches("UpToDate", "True", saying=["stays until"])
    assert not is_deleted()
    assert {"claimName": "mine"} in [
        each.get("persistentVolumeClaim") for each in cluster.settled().head()["spec"]["volumes"]
    ]


def test_adopted_pods_that_lack_a_feature_are_reported_and_keep_running(
    gated_site, kube, node, make_operator
):
    ignored = (
        {"tlsOptions": TLS},
        {"historyServerOptions": COLLECTOR},
        {"gcsFaultToleranceOptions": ROCKSDB},
    )
    clusters = [Cluster(kube, node, f"c{index}") for index in range(len(ignored))]
    for cluster, edit in zip(clusters, ignored, strict=True):
        leave(cluster, since=edit, upgradeStrategy=RECREATE)
    before = kube.names("Pod")
    with cert_manager.CertManager(kube):
        make_operator("--feature-gates=AllAlpha=true").start()
        for cluster in clusters:
            cluster.reaches("UpToDate", "False", reason="AwaitingEdit", saying=["outdated"])
    assert kube.names("Pod") == before
