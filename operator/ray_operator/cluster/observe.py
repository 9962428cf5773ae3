"""Observing: reads what deciding about a RayCluster needs, from the cache wherever that has it."""

from collections.abc import Mapping, Sequence

from controller_runtime.client import Client
from controller_runtime.errors import RequestError
from controller_runtime.objects import Kind
from ray_api.annotations import REDIS_CLEANUP_FINALIZER
from ray_api.raycluster import RayCluster
from ray_operator import kinds, names
from ray_operator.children import Key
from ray_operator.cluster import deletion, takeover, token, wanted
from ray_operator.cluster.census import Census
from ray_operator.cluster.observed import Observed
from ray_operator.cluster.review import Review
from ray_operator.pods.autoscaler import users_account
from ray_operator.pods.layout import Layout
from ray_operator.settings import Settings
from ray_operator.views import Child, Pod, Secret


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
    layout = Layout.of(cluster, settings) if review.usable and not deleted else None
    pods = await client.labelled(kinds.POD, namespace, name)
    secrets, unread_secrets = await _secrets(client, cluster) if layout else ({}, {})
    children, unread_children = await _children(client, cluster, layout)
    job = sharer = None
    if deleted and REDIS_CLEANUP_FINALIZER in cluster.metadata.finalizers:
        job = await client.get(kinds.JOB, namespace, names.redis_cleanup_job(name))
        sharer = deletion.storage_sharer(cluster, client.everywhere(kinds.RAY_CLUSTER))
    return Observed(
        cluster=cluster,
        review=review,
        names=reserved,
        pods=pods,
        children=children,
        unread_children=unread_children,
        secrets=secrets,
        unread_secrets=unread_secrets,
        new_token=new_token,
        account_missing=layout is not None and await _account_is_missing(client, layout, pods),
        cleanup_job=job,
        storage_sharer=sharer,
        last_head=last_head,
        failing=failing or {},
        now=now,
    )


async def _children(
    client: Client, cluster: RayCluster, layout: Layout | None
) -> tuple[dict[Key, Child], dict[Kind[Child], str]]:
    """Those found, and the errors. Pods rest on the head Service, but on no other kind."""
    needed = list(wanted.needed_names(layout)) if layout else []
    found: dict[Key, Child] = {}
    errors = {}
    for kind in kinds.CLUSTER_CHILDREN:
        try:
            found |= await _of_kind(client, cluster, kind, needed)
        except RequestError as error:
            if kind is kinds.SERVICE:
                raise
            errors[kind] = str(error)
    return found, errors


async def _of_kind(
    client: Client, cluster: RayCluster, kind: Kind[Child], needed: Sequence[Key]
) -> dict[Key, Child]:
    found = {(kind, child.metadata.name): child for child in await client.owned(kind, cluster)}
    for each, name in needed:
        if each is kind and (kind, name) not in found:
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


async def _account_is_missing(client: Client, layout: Layout, pods: Sequence[Pod]) -> bool:
    account = users_account(layout) if layout.autoscaling else None
    # With a head in place the account has done its part, and it would cost a request on every pass.
    if account is None or Census.of(layout.cluster, pods).heads:
        return False
    try:
        return not await client.get(
            kinds.SERVICE_ACCOUNT, layout.cluster.metadata.namespace, account, live=True
        )
    except RequestError:
        return False  # If it is, the API server refuses the head and says so.
