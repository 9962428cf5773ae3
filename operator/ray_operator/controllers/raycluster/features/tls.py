"""Mutual TLS: has cert-manager issue the certificates, and keeps the Pods' addresses in them."""

from collections.abc import Iterator, Sequence

from controller_runtime.events import Event
from controller_runtime.objects import is_controlled_by
from ray_api import labels
from ray_api.alpha import TLS_WAIT_CONTAINER
from ray_operator.controllers.raycluster.features import tls_expiry
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.kube.kinds import POD, SECRET
from ray_operator.kube.times import seconds
from ray_operator.kube.views import ContainerStatus, Pod, Secret
from ray_operator.reconcile.children import ChildKey, Desired, can_manage, delete_children, sync_child
from ray_operator.reconcile.ownership import plain_reference
from ray_operator.reconcile.plan import Blocker, Patch, Plan, Remark, RequeueAfter, Step, StepType
from ray_operator.reconcile.wording import listing
from ray_operator.resources import certificates, names
from ray_operator.resources.certificates import CERTIFICATE, ISSUER, Certificate
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.secrets import TLS_KEYS
from ray_operator.settings import Settings
from ray_operator.state import stored

_NODE_TYPES = (labels.HEAD, labels.WORKER)
_POLL_SECRETS = RequeueAfter(5.0)  # They are not watched.
_PATIENCE_SECONDS = 120
_SAFE_ADDRESS_BYTES = 3600  # What fits in the smallest certificate that a cert-manager limits itself to.


class TlsStep(StepType):
    OWN_SECRET = "give Secret {} an owner"
    REFRESH = "have the kubelet refresh the certificate of the {} Pods"


class Tls(Feature):
    kinds = (ISSUER, CERTIFICATE)

    def names(self, observed: Observed, settings: Settings) -> Iterator[ChildKey]:
        pod_context = PodContext.of(observed.cluster, settings)
        authority = certificates.new_ca_secret_name(observed.cluster.metadata)
        nodes = [certificates.node_certificate(pod_context, each, ()) for each in _NODE_TYPES]
        for each in (*certificates.authority(pod_context.name, authority), *nodes):
            yield each.key
            if each.kind is CERTIFICATE:
                yield SECRET, each.body["spec"]["secretName"]

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        if not found.wanted:
            return FeaturePlan(_delete(ctx, found))
        desired = _desired(ctx, found)
        live = {each.key: found.objects.get(each.key) for each in desired}
        taken = [
            each for each in desired if (obj := live[each.key]) and not can_manage(each, obj, ctx.cluster)
        ]
        # Somebody else's Issuer would sign with another authority, so nothing is created beside it.
        sync = Plan.of(*(sync_child(ctx.owner, each, live[each.key]) for each in taken or desired))
        if taken:
            return FeaturePlan(sync, pods_wait=True)
        first_issue = [blocker for each in _NODE_TYPES if (blocker := _awaits_first_issue(ctx, found, each))]
        plan = Plan.of(
            sync,
            *_own_secrets(ctx, found),
            *first_issue,
            _POLL_SECRETS if first_issue else None,
            *(_serve_pods(ctx, found, each) for each in _NODE_TYPES if not first_issue),
            *_events(ctx, sync, first_issue, suspended=suspended),
        )
        missing = [each.step_key for each in desired if live[each.key] is None]
        return FeaturePlan(plan, pods_after=missing, pods_wait=bool(first_issue))


def _desired(ctx: DecisionContext, found: FeatureObjects) -> list[Desired]:
    name = ctx.pod_context.name
    # A restored cluster has a new UID, but its running Pods trust only the authority that they started with.
    live = found.objects.get((CERTIFICATE, certificates.ca_certificate_name(name)))
    secret = (live and live.spec.get("secretName")) or certificates.new_ca_secret_name(ctx.cluster.metadata)
    nodes = (
        certificates.node_certificate(ctx.pod_context, each, _addresses(ctx, found, each))
        for each in _NODE_TYPES
    )
    return [*certificates.authority(name, secret), *nodes]


def _certificate(ctx: DecisionContext, found: FeatureObjects, node_type: str) -> Certificate | None:
    return found.objects.get(
        (CERTIFICATE, certificates.node_certificate_name(ctx.pod_context.name, node_type))
    )


def _pods(ctx: DecisionContext, node_type: str) -> list[Pod]:
    """Returns the Pods that need a certificate. One that drains still answers its peers, so it counts."""
    return [
        pod
        for pod in (*ctx.pods.active, *ctx.pods.terminating)
        if pod.node_type == node_type
        and pod.status.pod_ip
        and pod.status.phase not in ("Succeeded", "Failed")
    ]


def _addresses(ctx: DecisionContext, found: FeatureObjects, node_type: str) -> Sequence[str]:
    """Returns the addresses to certify. They stay fixed while cert-manager issues, as an edit restarts it."""
    live = _certificate(ctx, found, node_type)
    if live and live.is_being_issued:
        return live.addresses
    return [pod.status.pod_ip for pod in _pods(ctx, node_type)]


def _awaits_first_issue(ctx: DecisionContext, found: FeatureObjects, node_type: str) -> Blocker | None:
    cluster, live = ctx.pod_context.name, _certificate(ctx, found, node_type)
    secret: Secret | None = found.objects.get((SECRET, names.tls_secret(cluster, node_type)))
    if secret and all(map(secret.data.get, TLS_KEYS)) and not _is_left_over(secret, live):
        return None
    name = certificates.node_certificate_name(cluster, node_type)
    since = seconds(live.metadata.creation_timestamp) if live else ctx.observed.now
    return _not_issued(
        live, f"no Pod is created until Certificate {name} is issued", ctx.observed.now - since
    )


def _is_left_over(secret: Secret, certificate: Certificate | None) -> bool:
    """Whether it belongs to an earlier Certificate, and so is about to be garbage-collected."""
    owners = [each.uid for each in secret.metadata.owner_references if each.kind == CERTIFICATE.name]
    return bool(owners) and (certificate is None or certificate.metadata.uid not in owners)


def _not_issued(live: Certificate | None, what: str, waited: float) -> Blocker:
    """Returns the blocker for a missing certificate: a normal wait, until it fails or takes too long."""
    if live is None or (waited < _PATIENCE_SECONDS and not live.has_failed):
        return Blocker(ClusterReason.UPDATING, what)
    said = (each.message for each in (live.condition("Issuing"), live.condition("Ready")) if each)
    why = next(filter(None, said), "") if live.is_seen else ""
    advice = f"cert-manager says: {why}" if why else "check that cert-manager is running"
    if sum(18 if ":" in each else 6 for each in live.addresses) > _SAFE_ADDRESS_BYTES:
        advice += (
            f". It lists {len(live.addresses):,} addresses, and some versions of cert-manager take only "
            "about 600, or 200 with IPv6; upgrade cert-manager, or run fewer workers"
        )
    return Blocker(ClusterReason.CERTIFICATE_NOT_READY, f"{what}; {advice}")


def _own_secrets(ctx: DecisionContext, found: FeatureObjects) -> Iterator[Step]:
    """Makes each Certificate its Secret's owner. cert-manager would leave the private key behind."""
    for certificate in found.of(CERTIFICATE):
        secret = found.objects.get((SECRET, certificate.spec.get("secretName", "")))
        if not (secret and certificate.is_ready and is_controlled_by(certificate, ctx.cluster)):
            continue
        owners = secret.metadata.owner_references
        if not any(each.kind == CERTIFICATE.name for each in owners):
            patch = {"metadata": {"ownerReferences": [*owners, plain_reference(CERTIFICATE, certificate)]}}
            key, why = TlsStep.OWN_SECRET.key(secret.metadata.name), "it is deleted with its Certificate"
            yield Step(key, "Update", "", [Patch(SECRET, secret, patch)], why=why)


def _serve_pods(ctx: DecisionContext, found: FeatureObjects, node_type: str) -> Plan:
    """Returns what to do and say about the Pods that have, or wait for, this node type's certificate."""
    live = _certificate(ctx, found, node_type)
    if live is None:
        return Plan()
    pods = [pod for pod in _pods(ctx, node_type) if not pod.terminating]
    waiting, listed = [pod for pod in pods if _wait_container(pod)], set(live.addresses)
    expiry = tls_expiry.report(live, pods, ctx.observed.now)
    if not live.is_ready:
        return Plan.of(_awaits_addresses(live, waiting, ctx.observed.now), expiry)
    # The kubelet refreshes a Secret's volume about once a minute, but also whenever its Pod changes.
    patch = {"metadata": {"annotations": {stored.CERTIFICATE_ISSUED: stored.EMPTY_RECORD}}}
    actions = [
        Patch(POD, pod, patch, unchanged=False)
        for pod in waiting
        if pod.status.pod_ip in listed and stored.CERTIFICATE_ISSUED not in pod.metadata.annotations
    ]
    step = Step(TlsStep.REFRESH.key(node_type), "Update", "", actions, why="its certificate is issued")
    return Plan.of(step if actions else None, expiry)


def _wait_container(pod: Pod) -> ContainerStatus | None:
    """Returns the init container that waits for the certificate, unless it has finished."""
    found = (each for each in pod.status.init_container_statuses if each.name == TLS_WAIT_CONTAINER)
    return next((each for each in found if each.state.terminated is None), None)


def _awaits_addresses(live: Certificate, waiting: Sequence[Pod], now: float) -> Plan | None:
    name = live.metadata.name
    if not waiting:
        return Plan.of(_not_issued(live, f"Certificate {name} is not issued", 0)) if live.has_failed else None
    running = (each.state.running for each in map(_wait_container, waiting) if each)
    since = min((seconds(each.started_at) for each in running if each), default=now)
    what = f"Pod {listing([pod.name for pod in waiting])} waits until Certificate {name} lists its address"
    return Plan.of(_not_issued(live, what, now - since), RequeueAfter(_PATIENCE_SECONDS / 4))


def _events(
    ctx: DecisionContext, sync: Plan, first_issue: Sequence[Blocker], *, suspended: bool
) -> Iterator[Event]:
    """Yields the events about TLS. Their reasons are KubeRay's, which users' alerts match."""
    for step in sync.steps:
        if step.key in ctx.observed.failing:
            yield Event("MTLSFailedToReconcile", step.verb, f"Could not {step.key}", warning=True)
        elif step.verb == "Update" and step.subject == CERTIFICATE.name:
            yield Event("MTLSCertificatesUpdated", "Update", "A Certificate is being brought up to date")
    if first_issue:
        yield Event("MTLSCertsNotReady", "Wait", "Pods wait for cert-manager to issue their certificates")
    elif ctx.pods.empty and not suspended:
        yield Event("MTLSPKIReady", "Wait", "The certificates are issued, so Pods can start")


def _delete(ctx: DecisionContext, found: FeatureObjects) -> Plan:
    ours = [
        (kind, live)
        for (kind, _), live in found.objects.items()
        if live.metadata.labels.get(labels.CREATED_BY) == labels.DEFAULT_CREATED_BY
    ]
    if ours and ctx.outdated.need_restart:
        message = "the Certificates stay until the Pods that use them are replaced"
        return Plan.of(Remark(message))
    return delete_children(ctx.owner, ours)
