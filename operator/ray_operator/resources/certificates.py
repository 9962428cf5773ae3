"""The cert-manager objects behind `tlsOptions`: an authority for each cluster, and two certificates."""

from collections.abc import Sequence

from controller_runtime.objects import Kind
from controller_runtime.patches import merge_patch
from ray_api import labels
from ray_api.meta import Json, Model, ObjectMeta
from ray_operator.kube.views import Child, StatusCondition
from ray_operator.reconcile.children import Desired
from ray_operator.resources import names
from ray_operator.resources.pods.context import PodContext
from ray_operator.state.stored import Applied

# Ray reads its certificate only when it starts, so a node's is valid for as long as the authority's.
_VALID_HOURS, _RENEW_BEFORE_HOURS = 87600, 720
_GROUP = "cert-manager.io"


class CertificateCondition(StatusCondition, frozen=True, kw_only=True):
    observed_generation: int = 0


class CertificateStatus(Model, frozen=True, kw_only=True):
    conditions: tuple[CertificateCondition, ...] = ()
    not_before: str = ""
    not_after: str = ""


class Certificate(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    spec: Json = {}  # noqa: RUF012
    status: CertificateStatus = CertificateStatus()

    def condition(self, type_: str) -> CertificateCondition | None:
        return next((each for each in self.status.conditions if each.type == type_), None)

    def _status_of(self, type_: str) -> str:
        found = self.condition(type_)
        return found.status if found else ""

    @property
    def is_seen(self) -> bool:
        """Whether cert-manager has reported on the current spec."""
        ready = self.condition("Ready")
        return ready is not None and ready.observed_generation == self.metadata.generation

    @property
    def is_ready(self) -> bool:
        """Whether the Secret holds a certificate for the current spec."""
        return self.is_seen and self._status_of("Ready") == "True"

    @property
    def is_being_issued(self) -> bool:
        return not self.is_seen or self._status_of("Issuing") == "True"

    @property
    def has_failed(self) -> bool:
        """Whether issuing has failed. After a success, cert-manager removes the condition."""
        return self._status_of("Issuing") == "False"

    @property
    def addresses(self) -> list[str]:
        return list(self.spec.get("ipAddresses") or ())


ISSUER = Kind(
    api_version=f"{_GROUP}/v1",
    name="Issuer",
    plural="issuers",
    type=Child,
    selector=labels.CLUSTER,
    optional=True,
)
CERTIFICATE = Kind(
    api_version=f"{_GROUP}/v1",
    name="Certificate",
    plural="certificates",
    type=Certificate,
    selector=labels.CLUSTER,
    optional=True,
)


class _DesiredSpec(Desired):
    def changes(self, live: Child | Certificate, applied_before: Applied) -> Json:
        """Returns the patch for our own fields, and leaves alone what a platform's policy has added."""
        patch = merge_patch(_only(live.spec, self.body["spec"]), self.body["spec"])
        return {"spec": patch} if patch else {}


class DesiredIssuer(_DesiredSpec):
    kind = ISSUER


class DesiredCertificate(_DesiredSpec):
    kind = CERTIFICATE


def authority(cluster: str, secret: str) -> list[Desired]:
    """Returns a self-signed Issuer, the CA's certificate in `secret`, and the Issuer that signs with it."""
    self_signed = f"ray-selfsigned-issuer-{cluster}"
    certificate = {
        "isCA": True,
        "commonName": f"ray-ca-{cluster}",
        "secretName": secret,
        "privateKey": {"algorithm": "RSA", "size": 4096},
        "usages": ["cert sign", "crl sign"],
        **_issued_by(self_signed),
    }
    return [
        DesiredIssuer(**_fields(cluster, self_signed, "selfsigned-issuer", {"selfSigned": {}})),
        DesiredCertificate(**_fields(cluster, ca_certificate_name(cluster), "ca-certificate", certificate)),
        DesiredIssuer(**_fields(cluster, _ca_issuer(cluster), "ca-issuer", {"ca": {"secretName": secret}})),
    ]


def node_certificate(pod_context: PodContext, node_type: str, addresses: Sequence[str]) -> Desired:
    """Returns the head's certificate, or the one that all workers share."""
    cluster = pod_context.name
    spec = {
        "secretName": names.tls_secret(cluster, node_type),
        "dnsNames": ["localhost", *([pod_context.head_host] if node_type == labels.HEAD else [])],
        "ipAddresses": sorted({"127.0.0.1", *addresses}),
        "usages": ["digital signature", "key encipherment", "server auth", "client auth"],
        **_issued_by(_ca_issuer(cluster)),
    }
    name = node_certificate_name(cluster, node_type)
    return DesiredCertificate(**_fields(cluster, name, f"{node_type}-certificate", spec))


def ca_certificate_name(cluster: str) -> str:
    return f"ray-ca-certificate-{cluster}"


def new_ca_secret_name(cluster: ObjectMeta) -> str:
    return f"{cluster.name}-ca-secret-{cluster.uid[:8]}"


def node_certificate_name(cluster: str, node_type: str) -> str:
    return f"ray-{node_type}-cert-{cluster}"


def _ca_issuer(cluster: str) -> str:
    return f"ray-ca-issuer-{cluster}"


def _issued_by(issuer: str) -> Json:
    return {
        "issuerRef": {"group": _GROUP, "kind": "Issuer", "name": issuer},
        "duration": f"{_VALID_HOURS}h0m0s",
        "renewBefore": f"{_RENEW_BEFORE_HOURS}h0m0s",
    }


def _fields(cluster: str, name: str, component: str, spec: Json) -> Json:
    return {
        "name": name,
        "labels": {**labels.for_children(cluster), "app.kubernetes.io/component": component},
        "identity": (labels.CLUSTER, labels.CREATED_BY),
        "body": {"spec": spec},
    }


def _only(live: Json, shape: Json) -> Json:
    """Returns the part of `live` for which `shape` has keys."""
    return {
        key: _only(value, shape[key]) if isinstance(value, dict) and isinstance(shape[key], dict) else value
        for key, value in live.items()
        if key in shape
    }
