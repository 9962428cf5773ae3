"""Our objects equal KubeRay's recorded ones, and we take those over without a restart.

Each `allow_*` function permits one intended difference.
"""

import json

import pytest

from tests.integration.raycluster.test_parity import check_other, check_pod, check_status, owned
from tests.support import cert_manager, recorded
from tests.support.objects import is_ready, labels_of, name_of
from tests.support.ray_clusters import Cluster
from tests.support.waiting import PASSES, eventually

RECORDINGS = ("mtls", "network-policy-deny-all", "embedded-gcs-ft", "historyserver")
KINDS = ("Service", "Issuer", "Certificate", "NetworkPolicy", "PersistentVolumeClaim")


def allow_our_wait_for_the_address(theirs, ours):
    """The recording has a stand-in for the script."""
    for their, our in zip(theirs.get("initContainers", ()), ours.get("initContainers", ()), strict=True):
        if their["name"] == "wait-for-tls-ip-san":
            their["command"], their["args"] = our["command"], our["args"]


def allow_pods_to_own_their_policy(ours):
    owners = ours["metadata"]["ownerReferences"]
    owners[:] = [each for each in owners if each["kind"] != "Pod"]


def with_our_addresses(certificate, cluster):
    if "ipAddresses" in certificate["spec"]:
        certificate["spec"] |= {"duration": "87600h0m0s", "renewBefore": "720h0m0s"}
        [pod] = cluster.pods("small-group" if "worker" in name_of(certificate) else "headgroup")
        certificate["spec"]["ipAddresses"] = sorted([pod["status"]["podIP"], "127.0.0.1"])
    return certificate


@pytest.fixture(params=RECORDINGS)
def recording(request, site):
    recording = recorded.platform(f"ray-cluster.{request.param}")
    with cert_manager.CertManager(site.kube):
        yield recording


@pytest.mark.long
def test_a_recorded_manifest_gives_what_kuberay_created(site, recording):
    kube, given = site.kube, recording["given"]
    cluster = site.cluster(name_of(given))
    uid = kube.create(given)["metadata"]["uid"]
    cluster.settled()
    old_uid = recording["made"]["pods"][0]["metadata"]["ownerReferences"][0]["uid"]

    def made():
        text = json.dumps(recording["made"]).replace(old_uid[:8], uid[:8])
        text = text.replace('"value": "default"', f'"value": "{kube.namespace}"')
        return recorded.moved(json.loads(text), kube.namespace)

    for pod in recorded.objects({"pods": made()["pods"]}):
        [ours] = cluster.pods(labels_of(pod)["ray.io/group"])
        allow_our_wait_for_the_address(pod["spec"], ours["spec"])
        check_pod(pod, ours, given["spec"])

    def others_match():
        ours = owned(kube, uid, KINDS)
        theirs = {
            (obj["kind"], name_of(obj)): obj for obj in recorded.objects(made()) if obj["kind"] in KINDS
        }
        assert ours.keys() == theirs.keys()
        for key, obj in ours.items():
            allow_pods_to_own_their_policy(obj)
            check_other(with_our_addresses(theirs[key], cluster), obj, cluster)
        for secret in made().get("secrets", ()):
            [their], [our] = (
                each["metadata"]["ownerReferences"] for each in (secret, kube.get("Secret", name_of(secret)))
            )
            assert our == their | {"uid": kube.get("Certificate", their["name"])["metadata"]["uid"]}

    eventually(others_match, PASSES)
    check_status(made()["status"], cluster)
    assert cluster.get()["metadata"].get("finalizers") == made().get("finalizers")


@pytest.mark.long
def test_the_recorded_clusters_are_taken_over_as_they_are(gated_site, kube, node, make_operator):
    clusters = []
    for name in RECORDINGS:
        recording = recorded.platform(f"ray-cluster.{name}")
        given, made = recording["given"], recording["made"]
        given["metadata"]["uid"] = made["pods"][0]["metadata"]["ownerReferences"][0]["uid"]
        given["spec"]["upgradeStrategy"] = {"type": "Recreate"}
        # The recorded Secrets are empty, so cert-manager is left to issue them.
        recorded.restore(
            kube, [given | {"status": made["status"]}, *recorded.objects(made | {"secrets": []})]
        )
        clusters.append(Cluster(kube, node, name_of(given)))
    eventually(lambda: all(map(is_ready, kube.list("Pod"))))

    def identities():
        objects = (obj for kind in (*KINDS, "Pod") for obj in kube.list(kind))
        return {(obj["metadata"]["uid"], obj.get("spec", {}).get("secretName")) for obj in objects}

    before = identities()
    with cert_manager.CertManager(kube):
        make_operator("--feature-gates=AllAlpha=true").start()
        for cluster in clusters:
            cluster.settled().reconcile_again().settled()
    assert identities() == before
