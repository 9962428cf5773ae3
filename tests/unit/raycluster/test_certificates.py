"""What is decided about a cluster's certificates, in states that take cert-manager or months to reach."""

from dataclasses import replace

import msgspec
import pytest

from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.model import FeatureObjects
from ray_operator.kube.kinds import SECRET
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import Secret
from ray_operator.reconcile.plan import Patch
from ray_operator.resources.certificates import CERTIFICATE, ISSUER
from ray_operator.resources.secrets import TLS_KEYS
from tests.support.manifests import merged
from tests.support.objects import name_of
from tests.unit.api.test_gated_fields import TLS
from tests.unit.raycluster.building import actions, cluster_of, created, observed_for
from tests.unit.raycluster.test_gated_pods import GATES_ON

DAY, START = 86400, 10**9
WORKERS = "ray-worker-cert-demo"
CLUSTER = cluster_of(**TLS)
READY = {"type": "Ready", "status": "True", "observedGeneration": 1}
WAITING = {"name": "wait-for-tls-ip-san", "state": {"running": {"startedAt": timestamp(START)}}}


def decision(objects=(), pods=(), *, now=START, secrets=()):
    found = {(SECRET, each.metadata.name): each for each in secrets}
    for obj in objects:
        kind = CERTIFICATE if obj["kind"] == "Certificate" else ISSUER
        found[kind, name_of(obj)] = kind.decode(msgspec.json.encode(obj))
    observed = observed_for(CLUSTER, pods, now=now, settings=GATES_ON)
    return decide(replace(observed, features={"tls": FeatureObjects(wanted=True, objects=found)}), GATES_ON)


def pki(**changes):
    """All five objects, ready. `changes` are by name."""
    first = decision()
    stored = {
        "metadata": {"uid": "uid", "generation": 1, "creationTimestamp": timestamp(START)},
        "status": {"conditions": [READY]},
    }
    objects = (*created(first, "Issuer"), *created(first, "Certificate"))
    return [merged(merged(each, stored), changes.get(name_of(each), {})) for each in objects]


def secrets(owner="uid"):
    owners = [{"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "name": "any", "uid": owner}]
    metadata = ({"name": f"ray-{each}-secret-demo", "ownerReferences": owners} for each in ("head", "worker"))
    return [
        msgspec.convert({"metadata": each, "data": dict.fromkeys(TLS_KEYS, b"x")}, Secret)
        for each in metadata
    ]


def worker(status, **metadata):
    pod = created(decision(pki(), secrets=secrets()), "Pod")[1]
    given = {"creationTimestamp": timestamp(START), **metadata}
    return merged(pod, {"metadata": given, "status": {"podIP": "10.0.0.2", **status}})


def with_worker(pod, *, now=START, listed=True, **status):
    spec = {"ipAddresses": ["10.0.0.2", "127.0.0.1"]} if listed else {}
    return decision(pki(**{WORKERS: {"spec": spec, "status": status}}), [pod], now=now, secrets=secrets())


def said(decided):
    return [(each.reason, each.message) for each in decided.plan.blockers]


def test_pods_wait_for_the_first_secrets_and_never_use_those_of_an_earlier_cluster():
    assert len(created(decision(pki(), secrets=secrets()), "Pod")) == 2
    assert (
        created(decision(pki()), "Pod") == created(decision(pki(), secrets=secrets("earlier")), "Pod") == []
    )


def test_a_long_wait_points_at_cert_manager():
    unseen = pki(**{WORKERS: {"status": None}})
    assert [reason for reason, _ in said(decision(unseen, secrets=secrets()[:1]))] == ["Updating"]
    [(reason, message)] = said(decision(unseen, secrets=secrets()[:1], now=START + 300))
    assert reason == "CertificateNotReady" and message.endswith("check that cert-manager is running")


def test_a_failed_issue_is_reported_in_cert_managers_words_and_tried_with_new_addresses():
    failed = [READY | {"status": "False"}, {"type": "Issuing", "status": "False", "message": "denied"}]
    decided = with_worker(worker({"initContainerStatuses": [WAITING]}), listed=False, conditions=failed)
    [(reason, message)] = said(decided)
    assert reason == "CertificateNotReady" and message.endswith("cert-manager says: denied")
    [update] = actions(decided, Patch, "Certificate")
    assert update.patch == {"spec": {"ipAddresses": ["10.0.0.2", "127.0.0.1"]}}


def test_a_waiting_pod_is_changed_once_and_only_when_its_address_has_been_issued():
    waiting = {"initContainerStatuses": [WAITING]}
    [refresh] = actions(with_worker(worker(waiting)), Patch, "Pod")
    for decided in (
        with_worker(worker(waiting), listed=False),
        with_worker(worker(waiting), conditions=[READY | {"observedGeneration": 0}]),
        with_worker(worker(waiting, **refresh.patch["metadata"])),
        with_worker(worker({"phase": "Running"})),
    ):
        assert actions(decided, Patch, "Pod") == []


def test_a_terminating_pod_keeps_its_address_and_a_failed_one_loses_it():
    draining = worker({"phase": "Running"}, deletionTimestamp=timestamp(START + 600))
    assert actions(with_worker(draining), Patch, "Certificate") == []
    [update] = actions(with_worker(worker({"phase": "Failed"})), Patch, "Certificate")
    assert update.patch == {"spec": {"ipAddresses": ["127.0.0.1"]}}


@pytest.mark.parametrize(
    ("ray_started", "issued", "today", "words"),
    [
        (0, 10, 74, None),
        (0, 75, 76, "delete those Pods"),
        (75.5, 75, 76, None),
        (0, -0.1, 88, None),
        (0, -0.1, 89.5, "is not renewed"),
    ],
)
def test_a_certificate_is_reported_before_it_expires_in_a_secret_or_in_a_pod(
    ray_started, issued, today, words
):
    def day(number):
        return timestamp(START + number * DAY)

    running = {"name": "ray", "state": {"running": {"startedAt": day(ray_started)}}}
    pod = worker({"phase": "Running", "containerStatuses": [running]})
    found = said(with_worker(pod, now=START + today * DAY, notBefore=day(issued), notAfter=day(issued + 90)))
    assert [(reason, words in message) for reason, message in found] == (
        [("CertificateExpiring", True)] if words else []
    )


def test_a_restored_cluster_keeps_its_authority_and_what_a_policy_added():
    kept = {"secretName": "demo-ca-secret-earlier"}
    changes = {
        "ray-ca-certificate-demo": {"spec": kept | {"privateKey": {"rotationPolicy": "Never"}}},
        "ray-ca-issuer-demo": {"spec": {"ca": kept}},
    }
    decided = decision(pki(**changes), secrets=secrets())
    assert actions(decided, Patch, "Certificate") == actions(decided, Patch, "Issuer") == []


def test_nothing_is_signed_by_somebody_elses_issuer():
    theirs = {"kind": "Issuer", "metadata": {"name": "ray-ca-issuer-demo"}}
    decided = decision([theirs], secrets=secrets())
    assert [reason for reason, _ in said(decided)] == ["NameConflict"]
    assert created(decided, "Certificate") == created(decided, "Pod") == []


@pytest.mark.parametrize(("is_ours", "reasons"), [(True, []), (False, ["CertificateExpiring"])])
def test_only_a_pod_from_before_the_long_certificates_expires_after_90_days(is_ours, reasons):
    assert {each["spec"]["duration"] for each in created(decision(), "Certificate")} == {"87600h0m0s"}
    running = {"name": "ray", "state": {"running": {"startedAt": timestamp(START)}}}
    mark = {} if is_ours else {"operator.ray.io/long-certificate": None}
    pod = worker({"phase": "Running", "containerStatuses": [running]}, annotations=mark)
    times = {"notBefore": timestamp(START + DAY), "notAfter": timestamp(START + 3651 * DAY)}
    assert [reason for reason, _ in said(with_worker(pod, now=START + 89 * DAY, **times))] == reasons


def test_a_certificate_that_fails_with_many_addresses_names_the_limit():
    failed = [READY | {"status": "False"}, {"type": "Issuing", "status": "False", "message": "too large"}]
    spec = {"ipAddresses": [f"10.0.{n // 250}.{n % 250}" for n in range(700)]}
    objects = pki(**{WORKERS: {"spec": spec, "status": {"conditions": failed}}})
    [(_, message)] = said(decision(objects, [worker({"phase": "Running"})], secrets=secrets()))
    assert "700 addresses" in message and "about 600" in message
