"""What a head needs before it may use Redis: keys that are its own, and its password in a Secret."""

from collections.abc import Iterable, Iterator, Sequence

from ray_api import conditions as types
from ray_api import labels
from ray_api.queries import managed_elsewhere
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.features.feature import FeaturePlan
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.kinds import SECRET
from ray_operator.kube.pod_health import is_ready
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import find, is_true
from ray_operator.reconcile.ownership import belongs_to, name_conflict
from ray_operator.reconcile.plan import Action, Blocker, Patch, Plan, RequeueAfter, Step, failed_read
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import names, secrets
from ray_operator.resources.pods import redis

_POLL = RequeueAfter(10.0)  # Neither Secrets nor other clusters trigger a reconcile.


def with_same_keys(cluster: RayCluster, clusters: Iterable[RayCluster]) -> Iterator[RayCluster]:
    """Yields the other clusters that use the same keys in the same Redis."""
    own, uid = redis.storage(cluster), cluster.metadata.uid
    if own is None:
        return
    if own.namespace == uid:
        # Only a restored copy of this cluster has its UID, so the others need not be validated.
        clusters = (each for each in clusters if redis.storage_namespace(each) == uid)
    yield from (each for each in clusters if each.metadata.uid != uid and redis.storage(each) == own)


def may_have_to_wait(observed: Observed) -> bool:
    """Whether a head is due whose keys another cluster could be known to use."""
    cluster = observed.sound_cluster
    if cluster is None or cluster.spec.suspend or observed.own_pods.heads:
        return False
    own = redis.storage(cluster)
    return own is not None and own.names_a_server and own.namespace != cluster.metadata.uid


def comes_first(other: RayCluster, its_heads: Sequence[Pod], cluster: RayCluster) -> bool:
    """Whether `other` gets the keys: it is older, or it runs and `cluster` has not."""
    is_older, accepted = _age(other) < _age(cluster), find(other.status.conditions, types.ACCEPTED)
    if its_heads:
        return is_older or not is_true(cluster.status.conditions, types.PROVISIONED)
    stays_down = other.spec.suspend or other.spec.idle_suspend or managed_elsewhere(other.spec)
    refused = accepted is not None and accepted.status == "False"
    return is_older and not (stays_down or refused or other.metadata.deletion_timestamp)


def _age(cluster: RayCluster) -> tuple[bool, str, str]:
    """Sorts the oldest first, and last one that `plan` has from a file."""
    created = cluster.metadata.creation_timestamp or ""
    return not created, created, cluster.metadata.uid


def describe(other: RayCluster, cluster: RayCluster) -> str:
    """Names `other` only to those who may read its namespace anyway."""
    is_neighbour = other.metadata.namespace == cluster.metadata.namespace
    return f"RayCluster {other.metadata.name}" if is_neighbour else "a RayCluster in another namespace"


def secrets_to_read(observed: Observed) -> set[str]:
    """Returns the password's Secret, if there is one and a container may be about to read it."""
    cluster, head = observed.cluster, observed.own_pods.head
    needed = not (head and is_ready(head)) and redis.storage(cluster) and redis.secret_values(cluster)
    return {names.redis_secret(cluster.metadata.name)} if needed else set()


def decide(observed: Observed) -> FeaturePlan:
    if other := observed.shares_redis_with:
        message = (
            f"no Pod is created while {describe(other, observed.cluster)} uses the same keys in the same "
            "Redis, since the two heads would overwrite each other's state; change or remove "
            "externalStorageNamespace"
        )
        is_leaving = other.metadata.deletion_timestamp or other.spec.suspend
        reason = Reason.REPLACING if is_leaving else ClusterReason.SHARED_STORAGE
        return FeaturePlan(Plan.of(Blocker(reason, message), _POLL), pods_wait=True)
    plan = sync_secret(observed)
    if observed.own_pods.heads:
        return FeaturePlan(plan)
    return FeaturePlan(plan, [step.key for step in plan.steps], pods_wait=bool(plan.blockers))


def sync_secret(observed: Observed) -> Plan:
    """Stores what the next head will read. A running one keeps what it started with."""
    if not (wanted := secrets_to_read(observed)):
        return Plan()
    cluster, [name] = observed.cluster, wanted
    live, values = observed.secrets.get(name), redis.secret_values(cluster)
    if error := observed.unread_secrets.get(name):
        return failed_read(f"Secret {name}", error)
    action: Action
    if live is None:
        action = secrets.creation(cluster, name, values)
    elif not belongs_to(live, cluster, {labels.CLUSTER: cluster.metadata.name}):
        return Plan.of(name_conflict(SECRET, live), _POLL)
    elif observed.own_pods.heads or (live.data == values and live.metadata.owner_references):
        return Plan()
    else:
        data = dict.fromkeys(live.data) | values
        action = Patch(SECRET, live, {"metadata": secrets.ownership(cluster), "data": data})
    return Plan.of(Step(ClusterStep.STORE_REDIS_PASSWORD.key(), "Update" if live else "Create", "", [action]))
