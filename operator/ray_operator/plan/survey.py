"""Reads what the preflight checks need from a cluster: operator Deployments, webhooks and Ray jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from controller_runtime.errors import ApiError
from ray_api import API_VERSION
from ray_api.meta import Json
from ray_operator.command import gates
from ray_operator.command.options import Options
from ray_operator.plan import deployments
from ray_operator.plan.reader import Reader

_ADMISSION = "admissionregistration.k8s.io/v1"


@dataclass(frozen=True, kw_only=True)
class KubeRay:
    namespace: str
    name: str
    setup: deployments.Setup
    replicas: int
    pods: int
    """The number of its Pods that have not terminated. A Pod that is being deleted may still act."""


@dataclass(kw_only=True)
class Survey:
    kuberays: list[KubeRay] = field(default_factory=list)
    ours: deployments.Setup | None = None
    webhooks: dict[str, list[Json]] = field(default_factory=dict)
    """Webhook configurations, by kind."""
    jobs: dict[str, list[Json]] = field(default_factory=dict)
    dropped_fields: list[str] = field(default_factory=list)
    """What replacing the installed CRDs with ours would erase."""
    forbidden: list[str] = field(default_factory=list)
    """The resources that the user lacks permission to list."""

    def with_kuberays_features(self, given: Options, namespaces: Sequence[str]) -> Options:
        """Add KubeRay's batch scheduler and gates in these namespaces, which `helm upgrade` would keep."""
        options = (each.setup.options for each in self.kuberays)
        theirs = next((each for each in options if overlap(each.watch_namespace, namespaces)), Options())
        supported = (each for each in theirs.feature_gates if not gates.refusals(dict([each])))
        return replace(
            given,
            batch_scheduler=given.scheduler or theirs.scheduler,
            feature_gates=(*supported, *given.feature_gates),
        )


class _Lister:
    """Lists objects. If the user lacks permission, it records that and returns an empty list."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.forbidden: list[str] = []

    async def every(
        self, api_version: str, plural: str, within: Sequence[str] = (), selector: str = ""
    ) -> list[Json]:
        try:
            return await self.reader.every(api_version, plural, within, selector)
        except ApiError as error:
            if error.status != 403:
                raise
            self.forbidden.append(f"{plural} in {', '.join(within) or 'the whole cluster'}")
            return []


async def take(reader: Reader, namespaces: Sequence[str]) -> Survey:
    lister = _Lister(reader)
    found = await _deployments(lister, namespaces)
    survey = Survey(
        kuberays=[await _kuberay(lister, each) for each in found if deployments.is_kuberays(each)],
        forbidden=lister.forbidden,
    )
    survey.ours = await _ours_among(reader, found, namespaces)
    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
        survey.webhooks[kind] = await lister.every(_ADMISSION, f"{kind.lower()}s")
    served = await reader.api.served(API_VERSION)
    for kind in ("RayJob", "RayCronJob"):
        if f"{kind.lower()}s" in served:
            survey.jobs[kind] = await lister.every(API_VERSION, f"{kind.lower()}s", namespaces)
    return survey


async def our_setup(reader: Reader, namespaces: Sequence[str]) -> deployments.Setup | None:
    """Return the settings of this operator's Deployment, if the user can see one for these namespaces."""
    return await _ours_among(reader, await _deployments(_Lister(reader), namespaces), namespaces)


async def _deployments(lister: _Lister, namespaces: Sequence[str]) -> list[Json]:
    # An operator in any namespace may be watching these namespaces.
    found = await lister.every("apps/v1", "deployments")
    if lister.forbidden and namespaces:
        found = await lister.every("apps/v1", "deployments", namespaces)
    return found


async def _ours_among(
    reader: Reader, found: Sequence[Json], namespaces: Sequence[str]
) -> deployments.Setup | None:
    setups = [await _setup(reader, each) for each in reversed(found) if deployments.is_ours(each)]
    return next((each for each in setups if overlap(each.options.watch_namespace, namespaces)), None)


async def _kuberay(lister: _Lister, deployment: Json) -> KubeRay:
    metadata, spec = deployment["metadata"], deployment["spec"]
    selector = ",".join(map("=".join, spec["selector"].get("matchLabels", {}).items()))
    pods = await lister.every("v1", "pods", [metadata["namespace"]], selector) if selector else []
    return KubeRay(
        namespace=metadata["namespace"],
        name=metadata["name"],
        setup=await _setup(lister.reader, deployment),
        replicas=spec["replicas"],
        pods=sum(pod["status"].get("phase") not in ("Succeeded", "Failed") for pod in pods),
    )


def overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    """Return whether two lists of namespaces share any. An empty list means all namespaces."""
    return not one or not other or not set(one).isdisjoint(other)


async def _setup(reader: Reader, deployment: Json) -> deployments.Setup:
    text = None
    if source := deployments.config_source(deployment):
        path = f"/api/v1/namespaces/{deployment['metadata']['namespace']}/configmaps/{source[0]}"
        try:
            text = ((await reader.get(path) or {}).get("data") or {}).get(source[1])
        except ApiError as error:
            if error.status != 403:
                raise
    return deployments.setup(deployment, text)
