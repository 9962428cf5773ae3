"""`make deploy WEBHOOKS=1` with a certificate of one's own, called through its Service."""

import pytest

from hack.certificates import write_self_signed
from hack.manifests import DEFAULT_NAMESPACE, WEBHOOK
from tests.support.kube import ApiError
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import eventually


def test_the_deployed_webhooks_refuse_an_invalid_cluster_until_they_are_switched_off(
    kube, deployed, tmp_path
):
    def refuses(manifest):
        try:
            kube.create(manifest, dry_run=True)
        except ApiError as error:
            return "is the head's group" in error.message or pytest.fail(error.message)
        return False

    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    write_self_signed(certificate, key, addresses=[], names=[f"{WEBHOOK}.{DEFAULT_NAMESPACE}.svc"])
    deployed.kube.delete("Secret", WEBHOOK, missing_ok=True)
    deployed.kube.kubectl("create", "secret", "tls", WEBHOOK, f"--cert={certificate}", f"--key={key}")
    invalid = ray_cluster(groups=[group("headgroup")])
    try:
        deployed.deploy(WEBHOOKS=1)
        eventually(lambda: refuses(invalid))
        assert not refuses(ray_cluster())
    finally:
        deployed.deploy()
        deployed.kube.delete("Secret", WEBHOOK)
    assert kube.find("ValidatingWebhookConfiguration", f"ray-operator.{DEFAULT_NAMESPACE}") is None
    assert not refuses(invalid)
