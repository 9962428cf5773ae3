"""The input and the output of deciding about one RayCluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from controller_runtime.objects import Kind, Object, T
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.spec import ValidatedSpec
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Child, Job, Pod, Secret
from ray_operator.rayclient.nodes import Work
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Plan, StepKey
from ray_operator.reconcile.reconciler import Decision
from ray_operator.resources.names import PodNames
from ray_operator.resources.pods.context import PodContext
from ray_operator.state.stored import AuthMode, ClusterState, CrashBackoff, KeptAuth, Replacement


@dataclass(frozen=True, slots=True, kw_only=True)
class FeatureObjects:
    """What was read for one of the optional features in `features/`."""

    wanted: bool
    objects: Mapping[ChildKey, Any] = field(default_factory=dict)
    unavailable: str = ""
    """The CRD or permission that is missing."""
    read_error: str = ""

    def of(self, kind: Kind[T]) -> list[T]:
        return [obj for (each, _), obj in self.objects.items() if each is kind]


class AuthChoice(NamedTuple):
    mode: AuthMode
    """What new Pods get. While a head runs, that is a mode which can join it."""
    record: KeptAuth | None
    outdated: frozenset[str] = frozenset()
    """The Pods that run in another mode than a new head would."""
    changes: bool = False
    """The next head will have another mode or token than the running one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    """All that a decision may depend on. The defaults describe a cluster of which nothing exists yet."""

    cluster: RayCluster
    validated: ValidatedSpec
    now: float
    pod_names: PodNames
    pods: Sequence[Pod] = ()
    """All Pods that carry the cluster's label, whoever owns them, but for the stranded ones."""
    stranded: Mapping[str, Pod] = field(default_factory=dict)
    """By name: the Pods that stay Terminating because their node is gone."""
    own_pods: ClusterPods = field(default_factory=ClusterPods)
    """This and the next two decide what else is read, so `observe.interpret` derives them first."""
    state: ClusterState = ClusterState(v=1)  # noqa: RUF009
    auth: AuthChoice = AuthChoice(AuthMode.UNSET, None)  # noqa: RUF009
    children: Mapping[ChildKey, Child] = field(default_factory=dict)
    """The objects that the cluster owns, and any others that have a name which it needs."""
    unread_children: Mapping[Kind[Any], str] = field(default_factory=dict)
    """The error for each kind that could not be read. Nothing is decided about that kind."""
    features: Mapping[str, FeatureObjects] = field(default_factory=dict)
    """By name: the optional features that the cluster uses, or whose objects may remain."""
    secrets: Mapping[str, Secret] = field(default_factory=dict)
    unread_secrets: Mapping[str, str] = field(default_factory=dict)
    """The error for each Secret that could not be read."""
    new_token: str = ""
    """A random token, if the token Secret may have to be created."""
    account_missing: bool = False
    """The ServiceAccount that the head's template names does not exist."""
    cleanup_job: Job | None = None
    shares_redis_with: RayCluster | None = None
    """Another cluster with the same keys in Redis. Looked for only on deletion, and before a new head."""
    orphans: Sequence[tuple[Kind[Any], Object]] = ()
    """Ownerless objects that an operator created for it: Secrets, and children that the spec lacks."""
    last_head: str = ""
    """The latest head Pod that this process created or saw. Status may not name it yet."""
    failing: Mapping[StepKey, str] = field(default_factory=dict)
    """The steps that failed in the last reconcile, each with the API server's cause, if it gave one."""
    over_quota: frozenset[StepKey] = frozenset()
    """Those of them that a ResourceQuota refused."""
    work: Mapping[str, Work] = field(default_factory=dict)
    """What runs in each Pod, by name. Ray is asked only when that decides which workers are deleted."""
    runs_serve: bool = False
    """Ray last said that it has Serve applications. Only a cluster with idle termination is asked."""

    @property
    def sound_cluster(self) -> RayCluster | None:
        """The cluster with the part of its spec that can be acted on. None if it is being deleted."""
        sound = None if self.cluster.metadata.deletion_timestamp else self.validated.sound
        return sound and replace(self.cluster, spec=sound.spec)


class OutdatedPods(NamedTuple):
    """The names of the active Pods that were built from an earlier spec."""

    names: frozenset[str] = frozenset()
    need_restart: frozenset[str] = frozenset()
    """Those that differ in more than tolerations and scheduling gates."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DecisionContext:
    """What the deciders share, for a cluster whose spec is valid enough to build Pods from."""

    observed: Observed
    pods: ClusterPods
    pod_context: PodContext
    owner: Owner
    state: ClusterState
    outdated: OutdatedPods
    replacements_can_start: bool = False
    """The head Service and the token that new Pods need both exist. A dry run would not show that."""

    @property
    def cluster(self) -> RayCluster:
        """The cluster without the faulty parts of its spec."""
        return self.pod_context.cluster

    @property
    def follows_spec(self) -> bool:
        """Whether the spec is valid, and no takeover is waiting for an edit."""
        return not self.observed.validated.problems and not self.owner.awaiting_edit

    @property
    def may_replace_outdated(self) -> bool:
        return self.replacements_can_start and self.follows_spec


@dataclass(frozen=True, slots=True)
class PodPlan:
    """What is decided about some of a cluster's Pods."""

    plan: Plan = field(default_factory=Plan)
    failures: Mapping[str, CrashBackoff] = field(default_factory=dict)
    """The back-off records to store, by group."""
    reserved_names: Mapping[str, str] = field(default_factory=dict)
    """The names given to new Pods, by group, replica and host index. See `PodNames`."""
    rolling: tuple[str, ...] = ()
    """The groups whose rolling update has not ended, to store."""
    chooses_workers: bool = False
    """Some running workers are deleted and others could have been, so it matters which are busy."""
    replacement: Replacement | None = None
    """What to store while the Pods of removed groups wait for their replacements."""

    @classmethod
    def join(cls, *parts: "PodPlan") -> "PodPlan":
        return cls(
            Plan.of(*(part.plan for part in parts)),
            {group: failure for part in parts for group, failure in part.failures.items()},
            {slot: name for part in parts for slot, name in part.reserved_names.items()},
            tuple(group for part in parts for group in part.rolling),
            any(part.chooses_workers for part in parts),
            next((part.replacement for part in parts if part.replacement), None),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterDecision(Decision):
    state: ClusterState
    pods: ClusterPods
    suspended: bool = False
    """The cluster is to have no Pods."""
    to_replace: frozenset[str] = frozenset()
    """The Pods that Recreate or a rolling update replaces, in this reconcile or in a later one."""
    chooses_workers: bool = False
    head_service: str = ""
    reserved_names: Mapping[str, str] = field(default_factory=dict)
