"""The input and the output of deciding about one RayService."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

from controller_runtime.events import Event
from controller_runtime.objects import Object
from ray_api import annotations, rayservice
from ray_api.meta import Json
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService, RayServiceStatus
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.clusters.hashes import is_in_place_key
from ray_operator.controllers.rayservice.release.counts import Counts
from ray_operator.controllers.rayservice.spec import DesiredCluster, ValidatedSpec
from ray_operator.controllers.rayservice.upgrade.stage import Stage
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.gateway_api import GatewayObject
from ray_operator.kube.views import Child, Secret
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.reconcile.executor import StepFailure
from ray_operator.reconcile.ownership import Owner, belongs_to
from ray_operator.reconcile.plan import Blocker, Plan, StepKey
from ray_operator.reconcile.reconciler import Decision
from ray_operator.resources.services import origin_labels
from ray_operator.settings import Settings
from ray_operator.state import stored
from ray_operator.state.stored import ClusterRecord, IncrementalUpgrade, ServiceState

STEADY_POLL_SECONDS = 5.0

Records = Mapping[str, ClusterRecord]
"""By the cluster's name."""


class DeployAttempt(NamedTuple):
    """This process's latest attempt to send a Serve config to a cluster."""

    digest: str
    text_digest: str
    """The digest of the `serveConfigV2` text that it came from. Empty for the last good config."""
    outcome: Literal["running", "accepted", "refused", "failed"] = "running"
    deployed_hash: str = ""
    error: str = ""
    quote: str = ""
    """What Ray answered, as in `Blocker.quote`."""
    ended_at: float = 0.0
    repeats: int = 1
    """How many times in a row this config was sent within a short time."""


class DrainProgress(NamedTuple):
    """How close a retired cluster is to having no clients, or one that was taken back to keeping them."""

    needs_job: bool = False
    """Its proxies have not yet been told to close keep-alive connections, or to keep them again."""
    reopening: Literal["", "done", "failed"] = ""
    """How the job that makes them keep connections again has ended."""
    idle_for: float = 0.0
    """For how many seconds it has certainly had no request in flight."""
    reported_idle_at: float | None = None
    """The job ended at this time or later, and reported that there is no request and no connection."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ServeObservation:
    """What one cluster's Ray said just now. The defaults stand for a cluster that was not asked."""

    details: ServeDetails | None = None
    error: str = ""
    """Why there are no details."""
    quote: str = ""
    """What Ray answered instead, as in `Blocker.quote`."""
    attempt: DeployAttempt | None = None
    """The latest attempt, as it stood before Ray was asked for the details."""
    head_proxy_healthy: bool | None = None
    """None if that is unknown, as it is just after one failed check."""
    secret_read: bool = False
    secret: Secret | None = None
    """The Secret with the cluster's last good config."""
    drain: DrainProgress = field(default_factory=DrainProgress)
    counts: Counts = field(default_factory=Counts)
    """What the scrapes so far have shown. They run only while a release is watched."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ManagedCluster:
    """One RayCluster of the RayService, with its Pods and what its Ray said."""

    cluster: RayCluster
    pods: ClusterPods = field(default_factory=ClusterPods)
    valid: bool = True
    """Its spec is valid. Only a direct edit of the RayCluster, or KubeRay, can leave one that is not."""
    serve: ServeObservation = field(default_factory=ServeObservation)
    head_is_leaving: bool = False
    """Its head is terminating, and serves on for now. `pods` has it as an ordinary head."""

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def deleted(self) -> bool:
        return self.cluster.metadata.deletion_timestamp is not None

    def stored_record(self) -> ClusterRecord | None:
        """Returns its record. None before a takeover, after KubeRay has managed it, or if it is wrong."""
        found = self.cluster.metadata.annotations
        if found.get(annotations.KUBERAY_VERSION) != stored.KUBERAY_VERSION:
            return None
        record = stored.read(found, stored.CLUSTER_RECORD, ClusterRecord)
        # A field that is in the record but not in the spec is removed from the cluster.
        return record if record and all(map(is_in_place_key, record.in_place_hashes)) else None


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewayObjects:
    """The objects that have the names of a RayService's Gateway and HTTPRoute, whoever owns them."""

    gateway: GatewayObject | None = None
    route: GatewayObject | None = None
    referenced_is_missing: bool = False
    """The Gateway that `gatewayRef` names is known not to exist."""
    vanished_backends: Collection[str] = ()
    """The Services of KubeRay's that the route still names, although they went with their clusters."""
    endpoints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By the name of each Service that can be a backend: the UIDs of its ready Pods."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    """All that a decision may depend on. The defaults describe a service of which nothing exists yet."""

    service: RayService
    validated: ValidatedSpec
    now: float
    clusters: Mapping[str, ManagedCluster] = field(default_factory=dict)
    """By name: the clusters that it owns, and the orphans that an operator created for it."""
    undecodable_cluster: str = ""
    """The error, if one of its clusters cannot be decoded. Nothing else was read then."""
    names_taken: Collection[str] = ()
    """Cluster names in status that somebody else's cluster has, or that no cluster can have."""
    services: Mapping[str, Child] = field(default_factory=dict)
    """By name: the Services that it owns, and any others that have a name which it needs."""
    endpoints: Sequence[str] = ()
    """The UIDs of the ready Pods behind the serve Service, or behind the route."""
    gateway: GatewayObjects | None = None
    """None unless the strategy is incremental, or was so recently."""
    config_to_copy: ServeConfig | None = None
    """The config that the active cluster is to run, read only while its head may need replacing."""
    failing: Mapping[StepKey, StepFailure] = field(default_factory=dict)
    """The steps that failed in the last reconcile."""


def stored_state(service: RayService) -> ServiceState:
    return stored.read(service.metadata.annotations, stored.STATE, ServiceState) or ServiceState(v=1)


def belongs_to_service(obj: Object, service: RayService) -> bool:
    return belongs_to(obj, service, origin_labels(rayservice.KIND, service.metadata.name))


@dataclass(frozen=True, slots=True, kw_only=True)
class DecisionContext:
    """What the deciders share, for a service that is neither suspended nor deleted."""

    observed: Observed
    settings: Settings
    owner: Owner
    clusters: Mapping[str, ManagedCluster]
    """The clusters that are not being deleted."""
    suspends_clusters: bool = False
    """`rayClusterConfig.suspend` is to stop the active and the pending cluster."""
    previous_config: str = ""
    """The digest of the Serve config that a rollback would restore, and that its Secret must keep."""

    @property
    def service(self) -> RayService:
        return self.observed.service

    @property
    def desired(self) -> DesiredCluster | None:
        """None while the spec is invalid."""
        return self.observed.validated.desired

    def stored_record(self, name: str) -> ClusterRecord | None:
        """Returns what the cluster has stored, without what this reconcile is about to write."""
        return self.clusters[name].stored_record() if name in self.clusters else None

    def asking_for(self, desired: DesiredCluster, service: RayService | None = None) -> "DecisionContext":
        """Returns the context as if the spec asked for this. That counts as no edit."""
        validated = replace(self.observed.validated, problems=(), desired=desired)
        observed = replace(self.observed, service=service or self.service, validated=validated)
        return replace(self, observed=observed)


class Roles(NamedTuple):
    """The names of the active and the pending cluster. Any other cluster is retired."""

    active: str
    pending: str
    """It may not exist yet. Status names a cluster before it is created, so that only one ever is."""
    target: str = ""
    """The one of the two that gets the spec's Serve config and in-place edits, if either does."""
    blocker: Blocker | None = None
    """Why no upgrade starts although the spec needs one."""
    incremental: IncrementalUpgrade | None = None
    """The step that has been reached, while traffic moves between the two in steps."""
    event: Event | None = None
    returning: bool = False
    """A rollback gives the pending cluster the traffic, although the spec does not ask for it."""

    @property
    def both(self) -> tuple[str, str]:
        return self.active, self.pending


def named_in(status: RayServiceStatus) -> tuple[str, str]:
    """Returns the active and the pending cluster's name as status has them."""
    return status.active_service_status.ray_cluster_name, status.pending_service_status.ray_cluster_name


class SendConfig(NamedTuple):
    cluster: str
    config: ServeConfig
    text_digest: str
    first: bytes | None = None
    """A config to send just before it, so that Ray drops the options that it removes."""


class SubmitDrainJob(NamedTuple):
    """Tells a cluster's proxies to close connections if it is retired, and otherwise to keep them again."""

    cluster: str


class RunJob(NamedTuple):
    """Submits a Ray job, unless the cluster's head has had one with its id."""

    cluster: str
    request: Json


class CountReplies(NamedTuple):
    cluster: str
    period: str
    """As in `Counts.period`."""


RayCall = SendConfig | SubmitDrainJob | RunJob | CountReplies


class ClusterUpdate(NamedTuple):
    """An edit of a cluster, with the record that it leaves. One write makes both."""

    patch: Json
    record: ClusterRecord
    why: str


class ClusterPlan(NamedTuple):
    """What is decided about one of the service's clusters."""

    plan: Plan
    record: ClusterRecord | None
    """The record to store on the cluster. None if it does not exist, or the plan deletes it."""
    ray_calls: Sequence[RayCall] = ()
    update: ClusterUpdate | None = None
    """The in-place edit to make once the record is stored."""
    problem: Blocker | None = None
    """Why the spec's Serve config is not running on the cluster."""


class Phase(Enum):
    RUNNING = auto()
    TIMED_OUT = auto()
    """The first deployment took longer than its timeout."""
    SUSPENDING = auto()
    SUSPENDED = auto()
    UNSUPPORTED = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class ServiceDecision(Decision):
    state: ServiceState | None = None
    phase: Phase = Phase.RUNNING
    stage: Stage = Stage.STEADY
    """By the status that was observed. A change of its clusters brings the next reconcile at once."""
    active: str = ""
    pending: str = ""
    records: Records = field(default_factory=dict)
    """One for each cluster that stays."""
    ending: Sequence[str] = ()
    """The clusters of a suspended or deleted service whose deletion waits for their Pods or their claim."""
    routes_traffic: bool = False
    """Requests go through a Gateway."""
    incremental: IncrementalUpgrade | None = None
    ray_calls: Sequence[RayCall] = ()
    watching: bool = False
    """The service is at rest. Its one cluster is polled in the background, instead of by reconciling."""
