"""The state that must survive a restart of the operator.

It is stored as JSON in annotations, so that it works under KubeRay's CRDs too. Every later release must
read these formats: add a field only with a default, and rename one only with `field(name=...)`. For any
other change, raise `v` and migrate in `read`. Several JSON keys are older names of their fields, kept
for that reason. docs/stored-state.md describes the formats.
"""
# ruff: noqa: RUF012

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Final, Literal, TypeVar

import msgspec
from msgspec import field

from ray_api.annotations import DISRUPTION_BUDGET, LAST_APPLIED, NUM_WORKER_GROUPS, PREFIX, SPEC_HASH
from ray_api.annotations import KUBERAY_VERSION as VERSION_KEY
from ray_api.meta import Json, Model
from ray_api.rayjob import PreviousAttempt, RayJobStatus

FINGERPRINT: Final = PREFIX + "fingerprint"
APPLIED: Final = PREFIX + "applied"
STATE: Final = PREFIX + "state"
CLUSTER_RECORD: Final = PREFIX + "membership"
REPLACE_ON_EXIT: Final = PREFIX + "replace-on-exit"
"""Marks a Pod that is replaced once Ray has exited in it, although the kubelet would restart Ray."""
LINGERS: Final = PREFIX + "lingers"
"""Marks a RayService's head whose preStop hook keeps Ray serving while the Pod terminates."""
CERTIFICATE_ISSUED: Final = PREFIX + "certificate-issued"
"""Marks a Pod whose address is in its certificate. Writing it makes the kubelet refresh the Secret."""
LONG_CERTIFICATE: Final = PREFIX + "long-certificate"
"""Marks a Pod whose certificate was requested for as long as its authority's."""
REPLICA_SIZE: Final = PREFIX + "replica-size"
MAY_ERASE: Final = PREFIX + "may-erase"
"""On a Redis clean-up's Pod: its own UID, once it may erase the keys. A restored Pod has another UID."""
EMPTY_RECORD: Final = '{"v":1}'

KUBERAY_VERSION: Final = "ray-operator"
"""Our value for `ray.io/kuberay-version`. KubeRay ignores the spec hash if this is not its own version."""

# A number outside these ranges makes its record unreadable.
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Percent = Annotated[int, msgspec.Meta(ge=0, le=100)]
_Step = Annotated[int, msgspec.Meta(ge=1, le=100)]
_Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]


class Record(Model, frozen=True, kw_only=True):
    """The value of one annotation."""

    v: Literal[1]


class Fingerprint(Record, frozen=True, kw_only=True):
    """Stored on a Pod: digests of the parts of the spec that the Pod was built from."""

    pod: str
    placement: str = ""
    """Tolerations and scheduling gates. Queueing systems edit them, so they never restart a cluster."""
    ray: str = ""
    """`rayVersion`, verbatim."""
    join: str = ""
    """A digest of what a worker must share with its head to join it: the GCS port and the token's source."""


class ReplicaSize(Record, frozen=True, kw_only=True):
    """Stored on a multi-host replica's Pods, to tell an edit of `numOfHosts` from a lost Pod."""

    hosts: _Count


class Applied(Record, frozen=True, kw_only=True):
    """Stored on a child object: the keys that came from the spec, to be removed when the spec drops them."""

    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    spec: tuple[str, ...] = ()
    guarded: bool = False
    """The object is published, but lets nobody run code without a token. It must stay so."""


class Takeover(Model, frozen=True, kw_only=True):
    """Records that another operator ran this resource before."""

    status_time: str = field(default="", name="of")
    """The `lastUpdateTime` of the status that the other operator left, so a takeover is recorded once."""
    spec_digest: str = field(default="", name="edit")
    """A digest of the spec at the takeover. Nothing disruptive is done until an edit clears it."""
    applied: dict[str, Applied] = {}
    """The `Applied` record of each child that was left unannotated, by "Kind/name"."""
    unedited: dict[str, str] = {}
    """A digest of each field that could cost Pods, until that very field is edited."""


class Replacement(Model, frozen=True, kw_only=True):
    """The worker groups that replace those which have left the spec, and how many replicas the old had."""

    groups: tuple[str, ...] = ()
    replicas: _Count = 0


class CrashBackoff(Model, frozen=True, kw_only=True):
    """The latest replacement of failed Pods in a group, from which the back-off is computed."""

    count: _Count
    at: _Time
    cause: str
    template: str


class InheritedStorage(Model, frozen=True, kw_only=True):
    """The Redis storage namespace of a restored cluster, which is the UID that it had before."""

    namespace: str
    cluster: str
    """The cluster's "namespace/name". A copy of it under another name must not share its keys."""


class AuthMode(StrEnum):
    """What the containers of a cluster are given for authentication."""

    TOKEN = "token"
    DISABLED = "disabled"
    OFFERED = "offered"
    """A token and no mode, so that Ray's own default or the user's variable decides."""
    UNSET = "unset"
    """Nothing."""


class KeptAuth(Model, frozen=True, kw_only=True):
    """The mode that a cluster keeps while it has no `authOptions`."""

    mode: AuthMode
    image: str = ""
    ray: str = ""
    """With the mode `unset`: the image and the `rayVersion` that were seen to run so."""
    from_spec: bool = False
    """The mode is that of `authOptions`, and ends with them."""


class ClusterState(Record, frozen=True, kw_only=True):
    """Stored on a RayCluster."""

    head_name_seed: str = field(default="", name="nextHead")
    failures: dict[str, CrashBackoff] = {}
    rolling: tuple[str, ...] = ()
    """The groups in a rolling update. Once the last old Pod is gone, nothing else shows that."""
    replacement: Replacement | None = None
    replica_sizes: dict[str, _Count] = {}
    """By group: the `numOfHosts` to assume for multi-host Pods that have no `ReplicaSize`."""
    takeover: Takeover | None = field(default=None, name="adoption")
    baselines: dict[str, Fingerprint] = {}
    """By group: the fingerprint to assume for Pods that another operator created, which have none."""
    token_auth: bool = False
    """Pods may be running with a token."""
    auth: KeptAuth | None = None
    storage: InheritedStorage | None = None
    features: tuple[str, ...] = ()
    """The optional features whose child objects may exist."""


class TimedOutUpgrade(Model, frozen=True, kw_only=True):
    spec_digest: str = field(name="edit")
    cause: str


class IncrementalUpgrade(Model, frozen=True, kw_only=True):
    """The step that an incremental upgrade has reached. It is stored before Ray and the route get it."""

    active: str
    pending: str
    active_capacity: _Percent = 100
    pending_capacity: _Percent = 0
    pending_weight: _Percent = 0
    surge: _Step = 100
    """This and the next two copy `clusterUpgradeOptions`, which an edit may remove before the end."""
    step: _Step = 100
    interval: _Count = 10
    routed_at: _Time = 0
    """When the Gateway was first seen to have accepted this weight."""
    rolling_back: bool = False
    finished: bool = False
    """The cluster with all the weight is to stay, and the other is to be retired."""
    failing_since: _Time = 0
    """Since when a cluster that has weight has been unable to serve."""
    failures: _Count = 0
    """How often the pending cluster has lost its weight that way. The last time and cause follow."""
    failed_at: _Time = 0
    failure: str = ""


class RolledBack(Model, frozen=True, kw_only=True):
    """The counts for which a release was rolled back. It stays so while the spec has this digest."""

    spec_digest: str = field(name="edit")
    application: str
    requests: _Count
    errors: _Count


class Release(Model, frozen=True, kw_only=True):
    """A new version that is watched for errors, and the one that it replaces."""

    cluster: str
    config: str
    """The digest of its Serve config."""
    previous_cluster: str
    """For an edit in place, the same cluster."""
    previous_config: str = ""
    """Only for an edit in place. The cluster's Secret keeps the config with this digest."""
    failing_before: tuple[str, ...] | None = None
    """The applications that were above the limit in the previous version. None until that is known."""
    counts_from: _Time = 0
    """From when on the cluster's counters describe the new version."""
    reported: bool = False
    """An event has said that counters cannot be read."""
    rolled_back: RolledBack | None = None


class ServiceState(Record, frozen=True, kw_only=True):
    """Stored on a RayService."""

    takeover: Takeover | None = field(default=None, name="adoption")
    timed_out_upgrade: TimedOutUpgrade | None = field(default=None, name="abandoned")
    suspends_clusters: bool = False
    """`rayClusterConfig.suspend` is true, and is not left over from an operator that ignored it."""
    ignores_suspend: bool = False
    """It is left over, and a cluster runs in spite of it."""
    gateway: bool = False
    """It has or had the incremental strategy. Otherwise no Gateway or HTTPRoute is looked for."""
    incremental: IncrementalUpgrade | None = None
    release: Release | None = None


class Rollback(Model, frozen=True, kw_only=True):
    config_text_digest: str = field(name="config")
    cause: str


class FailedSurge(Model, frozen=True, kw_only=True):
    """Why Ray could not start a Serve config's replicas beside the old ones."""

    config: str
    code: str
    """The key in `ClusterRecord.additions` of the application that failed."""
    cause: str


class Addition(Model, frozen=True, kw_only=True):
    """What is added to one deployment's entry in a Serve config."""

    surge: _Percent = 0
    """Its `max_surge_percent`, unless the entry has one."""
    autoscaling: Json | None = None
    """A copy of the `autoscaling_config` that its code declares."""
    replicas: _Count = 0
    """Its `num_replicas`, if an external scaler sets the count."""
    instead_of: str = ""
    """A digest of the entry's own counts. An edit of those ends `autoscaling` and `replicas`."""


class Warming(Model, frozen=True, kw_only=True):
    """How far a new cluster is with starting as many replicas as the one that it replaces."""

    counted_for: str = ""
    """The digest of the Serve config for which the other cluster's replicas were counted."""
    afterwards: dict[str, _Count] = {}
    """The `min_replicas` to keep in the record once the cluster has the traffic."""


class ClusterRecord(Record, frozen=True, kw_only=True):
    """Stored on each RayCluster of a RayService. Serve configs appear only as digests."""

    upgrade_hashes: tuple[str, ...] = field(default=(), name="shape")
    """A digest for the head and one for each group, of the fields that only a new cluster can change."""
    in_place_hashes: dict[str, str] = field(default_factory=dict, name="settings")
    """A digest of each field that is edited in place, as last copied from the RayService."""
    held: dict[str, str] = {}
    """The spec's digest of each such field that KubeRay had ignored, and that would cost Pods."""
    start_options_hash: str = field(default="", name="start")
    """A digest of the Serve options that the cluster was created for. Serve reads them only at its start."""
    started_with: dict[str, str] | None = None
    """A digest of each such option that Ray does not report, as at Serve's start. None if unknown."""
    proxy_port: _Port = 0
    proxy_tls: bool = False
    served: bool = False
    """The cluster may have received traffic, so it must be drained before it is deleted."""
    retired_at: _Time = 0
    """When the cluster stopped being the active one, in seconds since the epoch."""
    returns: _Count = 0
    """How often it was taken back after that."""
    closes_connections: bool = False
    """It was taken back, and its proxies may still end each connection, as they were told for the drain."""
    rejected: bool = False
    """Its release was rolled back, so it is never taken back. The next edit gets a new cluster."""
    approved: bool = False
    """It was promoted by hand when it was ready, and so not in spite of missing replicas."""
    sent_config: str = field(default="", name="sent")
    """The digest of the config that Ray last accepted."""
    deployed_hash: str = field(default="", name="echo")
    """`ServeDetails.deployed_hash` just after that. If it changes, the config was changed or lost."""
    last_good_config: str = field(default="", name="own")
    """The digest of the config in the cluster's Secret: the last one that was seen running."""
    last_good_deployed_hash: str = field(default="", name="ownEcho")
    rollback: Rollback | None = None
    """The config that failed to deploy and was replaced by the last good one."""
    replaces: str = ""
    """The cluster that this one is a copy of, made because that one's head was terminating."""
    suspended: bool = False
    """`rayClusterConfig.suspend`, as last passed on to the cluster."""
    capacity: _Percent | None = None
    """The percentage of its Serve config's own `target_capacity` that the cluster is to run at."""
    min_replicas: dict[str, _Count] = {}
    """By the digest of a deployment's entry in the Serve config: the `min_replicas` to send instead."""
    capped: tuple[str, ...] = ()
    """Those of `min_replicas` that are sent as `max_replicas` too, so that Ray stops waiting for more."""
    warming: Warming | None = None
    additions: dict[str, dict[str, Addition]] = {}
    """By the digest of an application's code, and by the deployment's name."""
    failed_surge: FailedSurge | None = None
    outgrown: bool = False
    """The spec's Serve config needed a new cluster, so reverting it ends that upgrade."""


class Stop(Model, frozen=True, kw_only=True):
    """What status says of a job that the operator stops."""

    message: str
    waited_for: str = ""


class SavedStatus(Model, frozen=True, kw_only=True):
    """What a RayJob gets back if it is restored without its status."""

    job: str
    """The RayJob's "namespace/name"."""
    status: RayJobStatus


class JobState(Record, frozen=True, kw_only=True):
    """Stored on a RayJob. It describes one attempt, and is ignored once status names another."""

    attempt: str = ""
    """The attempt's cluster name and start time."""
    mode: str = ""
    shared: bool = False
    """The cluster is the one that `clusterSelector` named, so it is never changed."""
    session: str | None = None
    """The name of Ray's session, stored before the job can be submitted. It is submitted to no other."""
    early: bool = False
    """The submitter's Job was created before the cluster was ready. It is held until `session` is stored."""
    mark: str = ""
    """What the job has in Ray's metadata, if somebody else could have one with its ID."""
    head: str = ""
    """The UID of the head Pod that has the job, or may have it."""
    stop_reason: str = ""
    """The reason with which the attempt fails, stored before the job is told to stop."""
    stop: Stop | None = None
    ended_at: _Time = 0
    """When the operator saw that the job had ended, if it then waits for the submitter."""
    disruption: str = ""
    """Which Pod was evicted or lost during the attempt."""
    reported: tuple[str, ...] = ()
    """The reasons of the events that an attempt gets only once."""
    failure_codes: str = ""
    """The failed job's error type and exit code, for the event. Ray is not asked once a job has ended."""
    failed_at: int = 0
    """When the attempt failed, if another is to follow."""
    used: dict[str, str] = {}
    """A digest of each field that the attempt has used, and that an edit can no longer change."""
    durations: tuple[tuple[int, int], ...] = ()
    """For each of the latest retried attempts: the number of failures before it, and its seconds."""
    previous: tuple[PreviousAttempt, ...] = ()
    """The source of `status.previousAttempts`, which older CRDs drop."""
    disrupted: tuple[int, ...] = ()
    """The numbers of the failed attempts that had a disruption."""
    saved: SavedStatus | None = None
    rejected: bool = False
    """This operator saw the spec invalid, so the RayJob starts as soon as it is valid."""
    held_generation: int = 0
    """Another operator rejected this generation, and we do not. The RayJob starts with the next edit."""


R = TypeVar("R", bound=Record)


def read(annotations: Mapping[str, str], key: str, record: type[R]) -> R | None:
    """Returns the record, or None if the annotation is absent, damaged or from a later release."""
    text = annotations.get(key)
    if text is None:
        return None
    try:
        return msgspec.json.decode(text, type=record)
    except (msgspec.DecodeError, RecursionError):
        return None


def write(record: Record) -> str | None:
    """Returns the annotation's value. For an empty record that is None, which removes it in a patch."""
    text = msgspec.json.encode(record, order="deterministic").decode()
    return None if text == EMPTY_RECORD else text


def inherited_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Returns those that a child inherits: not our state, nor kubectl's copy of the spec and its secrets."""
    own = (LAST_APPLIED, NUM_WORKER_GROUPS, SPEC_HASH, VERSION_KEY)
    return {key: value for key, value in annotations.items() if not key.startswith(PREFIX) and key not in own}


def cluster_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Returns those that a RayService or a RayJob passes on to its clusters."""
    budget = {DISRUPTION_BUDGET: annotations[DISRUPTION_BUDGET]} if DISRUPTION_BUDGET in annotations else {}
    return inherited_annotations(annotations) | budget
