"""Observing: reads what deciding about a RayCluster needs, from the cache wherever that has it."""

from collections.abc import Mapping

from controller_runtime.client import Client
from controller_runtime.errors import RequestError
from ray_api.annotations import REDIS_CLEANUP_FINALIZER
from ray_api.queries import fault_tolerant
from ray_api.raycluster import RayCluster
from ray_api.validation import validate_cluster
from ray_operator import kinds, names
from ray_operator.children import Key
from ray_operator.cluster import takeover, token, wanted
from ray_operator.cluster.census import Census
from ray_operator.cluster.observed import Observed
from ray_operator.cluster.review import Review
from ray_operator.pods import redis
from ray_operator.pods.autoscaler import users_account
from ray_operator.pods.layout import Layout
from ray_operator.settings import Settings
from ray_operator.views import Child, Secret


async def observe(
    client: Client,
    cluster: RayCluster,
    review: Review,
    settings: Settings,
    *,
    now: float,
    reserved: names.Reservations,
    new_token: str = "",
    last_head: str = "",
    failing: Mapping[str, str] | None = None,
) -> Observed:
    namespace, name = cluster.metadata.namespace, cluster.metadata.name
    deleted = cluster.metadata.deletion_timestamp is not None
    cleans_up = deleted and REDIS_CLEANUP_FINALIZER in cluster.metadata.finalizers
    layout = Layout.of(cluster, settings) if review.usable and not deleted else None
    pods = await client.labelled(kinds.POD, namespace, name)
    account = users_account(layout) if layout and layout.autoscaling else None
    # With a head in place the account has done its part, and it would cost a request on every pass.
    check_account = account and not Census.of(cluster, pods).heads
    found, unread = await _secrets(client, cluster) if layout else ({}, {})
    return Observed(
        cluster=cluster,
        review=review,
        names=reserved,
        pods=pods,
        children=await _children(client, cluster, layout),
        secrets=found,
        unread_secrets=unread,
        new_token=new_token,
        account_missing=bool(
            account and check_account and await _account_is_missing(client, namespace, account)
        ),
        cleanup_job=await client.get(kinds.JOB, namespace, names.redis_cleanup_job(name))
        if cleans_up
        else None,
        storage_sharer=_storage_sharer(client, cluster) if cleans_up else None,
        last_head=last_head,
        failing=failing or {},
        now=now,
    )


async def _children(client: Client, cluster: RayCluster, layout: Layout | None) -> dict[Key, Child]:
    found = {
        (kind, child.metadata.name): child
        for kind in kinds.CLUSTER_CHILDREN
        for child in await client.owned(kind, cluster)
    }
    for kind, name in wanted.needed_names(layout) if layout else ():
        if (kind, name) in found:
            continue
        # Where the cache holds labelled objects only, one of the user's own could have the name.
        child = await client.get(kind, cluster.metadata.namespace, name, live=kind.selector is not None)
        if child:
            found[kind, name] = child
    return found


async def _secrets(client: Client, cluster: RayCluster) -> tuple[dict[str, Secret], dict[str, str]]:
    """Those found, and the errors. A Secret that cannot be read is no reason to stop repairing Pods."""
    found, errors = {}, {}
    for name in token.secrets_to_read(cluster, takeover.stored_state(cluster)):
        try:
            if secret := await client.get(kinds.SECRET, cluster.metadata.namespace, name):
                found[name] = secret
        except RequestError as error:
            errors[name] = str(error)
    return found, errors


async def _account_is_missing(client: Client, namespace: str, account: str) -> bool:
    try:
        return not await client.get(kinds.SERVICE_ACCOUNT, namespace, account, live=True)
    except RequestError:
        return False  # If it is, the API server refuses the head and says so.


def _storage_sharer(client: Client, cluster: RayCluster) -> str | None:
    own = _storage(cluster)
    if own is None or own[1] == cluster.metadata.uid:
        return None
    for other in client.everywhere(kinds.RAY_CLUSTER):
        if (
            not other.metadata.deletion_timestamp
            and other.metadata.uid != cluster.metadata.uid
            and _storage(other) == own
        ):
            return f"{other.metadata.namespace}/{other.metadata.name}"
    return None


def _storage(cluster: RayCluster) -> tuple[str, str] | None:
    if not fault_tolerant(cluster.spec, cluster.metadata.annotations):
        return None
    unreadable = any(
        each.field.startswith("spec.headGroupSpec.template") for each in validate_cluster(cluster)
    )
    return None if unreadable else redis.storage(cluster)
