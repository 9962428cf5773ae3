"""Reads what deciding about a RayCluster needs, from the cache wherever that has it."""

import base64
import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from controller_runtime.client import Client
from controller_runtime.errors import ApiError, RequestError
from controller_runtime.objects import Kind, Object, controller_of
from ray_api.annotations import REDIS_CLEANUP_FINALIZER
from ray_api.queries import made_by_service
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster import auth_token, desired, kept_auth, redis_storage, takeover
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.kube import kinds
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Child, Job, Pod, Secret
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.ownership import belongs_to, belongs_to_predecessor
from ray_operator.resources import names
from ray_operator.resources.pods.autoscaler import users_account
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.secrets import is_orphan_of
from ray_operator.settings import Settings


def interpret(observed: Observed, settings: Settings) -> Observed:
    """Adds what follows from the cluster and its Pods alone. It does no I/O."""
    pods = ClusterPods.of(observed.cluster, observed.pods)
    state = takeover.current_state(observed.cluster, pods, observed.validated.template_hashes)
    auth = kept_auth.choose(observed, pods, state, settings) if observed.sound_cluster else observed.auth
    return replace(observed, own_pods=pods, state=state, auth=auth)


async def observe(client: Client, settings: Settings, partial: Observed) -> Observed:
    """Returns `partial`, which has the cluster and its Pods, with the cluster's other objects added."""
    cluster, metadata = partial.cluster, partial.cluster.metadata
    await _check_pods_of_predecessor(client, cluster, partial.pods)
    deleted = metadata.deletion_timestamp is not None
    partial = interpret(partial, settings)
    pod_context = PodContext.of(sound, settings) if (sound := partial.sound_cluster) else None
    tokens = auth_token.secrets_to_read(partial) if pod_context else set()
    wanted = tokens | redis_storage.secrets_to_read(partial)
    found, unread_secrets = await _secrets(client, metadata.namespace, wanted)
    children, unread_children = await _children(client, cluster, pod_context)
    job = rival = None
    if deleted and REDIS_CLEANUP_FINALIZER in metadata.finalizers:
        job = await _cleanup_job(client, cluster)
        others = redis_storage.with_same_keys(cluster, client.everywhere(kinds.RAY_CLUSTER))
        rival = next((each for each in others if not each.metadata.deletion_timestamp), None)
    elif redis_storage.may_have_to_wait(partial):
        rival = await _cluster_that_has_the_keys(client, cluster)
    return replace(
        partial,
        children=children,
        unread_children=unread_children,
        secrets=found,
        new_token=base64.b64encode(secrets.token_bytes(32)).decode() if tokens - found.keys() else "",
        unread_secrets=unread_secrets,
        account_missing=pod_context is not None
        and await _account_is_missing(client, pod_context, partial.own_pods),
        cleanup_job=job,
        shares_redis_with=rival,
    )


async def find_orphans(client: Client, observed: Observed) -> list[tuple[Kind[Any], Object]] | None:
    """Returns the value for `Observed.orphans`, or None if that cannot be known yet."""
    cluster, metadata = observed.cluster, observed.cluster.metadata
    if not observed.validated.usable or metadata.deletion_timestamp:
        return None
    found: list[tuple[Kind[Any], Object]] = []
    candidates: list[Secret | None] = list(observed.secrets.values())
    try:
        for (kind, name), identity in desired.usual_names(metadata.name).items():
            if (kind, name) not in observed.children:
                child = await client.get(kind, metadata.namespace, name)
                if child and belongs_to_predecessor(child, kinds.RAY_CLUSTER, cluster):
                    return None
                if child and controller_of(child) is None and belongs_to(child, cluster, identity):
                    found.append((kind, child))
        if made_by_service(metadata):
            name = names.serve_config_secret(metadata.name)
            candidates.append(await client.get(kinds.SECRET, metadata.namespace, name))
    except RequestError:
        return None
    found += [(kinds.SECRET, each) for each in candidates if each and is_orphan_of(each, cluster)]
    return None if observed.unread_secrets and not found else found


async def _check_pods_of_predecessor(client: Client, cluster: RayCluster, pods: Sequence[Pod]) -> None:
    """Raises a conflict if the cache does not show yet that an earlier cluster's Pods were orphaned.

    They would be taken for another owner's, and the cluster would get a second head.
    """
    left = (pod for pod in pods if belongs_to_predecessor(pod, kinds.RAY_CLUSTER, cluster))
    if pod := next((pod for pod in left if not pod.terminating), None):
        live = await client.get(kinds.POD, cluster.metadata.namespace, pod.name, live=True)
        if live and controller_of(live) is None:
            raise ApiError(409, "Conflict", f"the cache does not show yet that Pod {pod.name} has no owner")


async def _cluster_that_has_the_keys(client: Client, cluster: RayCluster) -> RayCluster | None:
    for other in list(redis_storage.with_same_keys(cluster, client.everywhere(kinds.RAY_CLUSTER))):
        pods = await client.labelled(kinds.POD, other.metadata.namespace, other.metadata.name)
        if redis_storage.comes_first(other, ClusterPods.of(other, pods).heads, cluster):
            return other
    return None


async def _cleanup_job(client: Client, cluster: RayCluster) -> Job | None:
    """Returns the cluster's own clean-up Job, or else any Job that has the usual name for it."""
    namespace = cluster.metadata.namespace
    return await client.get(kinds.JOB, namespace, names.other_redis_cleanup_job(cluster)) or await client.get(
        kinds.JOB, namespace, names.redis_cleanup_job(cluster.metadata.name)
    )


async def _children(
    client: Client, cluster: RayCluster, pod_context: PodContext | None
) -> tuple[dict[ChildKey, Child], dict[Kind[Any], str]]:
    """Returns the children, and the error for each unreadable kind. Only Services are needed for Pods."""
    needed = list(desired.needed_names(pod_context)) if pod_context else []
    found: dict[ChildKey, Child] = {}
    errors = {}
    for kind in desired.CHILD_KINDS:
        try:
            found |= await _of_kind(client, cluster, kind, needed)
        except RequestError as error:
            if kind is kinds.SERVICE:
                raise
            errors[kind] = str(error)
    return found, errors


async def _of_kind(
    client: Client, cluster: RayCluster, kind: Kind[Child], needed: Sequence[ChildKey]
) -> dict[ChildKey, Child]:
    found: dict[ChildKey, Child] = {
        (kind, each.metadata.name): each for each in await client.owned(kind, cluster)
    }
    for each, name in needed:
        if each is kind and (kind, name) not in found:
            # Where the cache holds only labelled objects, one of the user's could have the name.
            child = await client.get(kind, cluster.metadata.namespace, name, live=kind.selector is not None)
            if child:
                found[kind, name] = child
    return found


async def _secrets(
    client: Client, namespace: str, wanted: set[str]
) -> tuple[dict[str, Secret], dict[str, str]]:
    """Returns the Secrets, and the error for each unreadable one. Pods are repaired in either case."""
    found, errors = {}, {}
    for name in wanted:
        try:
            if secret := await client.get(kinds.SECRET, namespace, name):
                found[name] = secret
        except RequestError as error:
            errors[name] = str(error)
    return found, errors


async def _account_is_missing(client: Client, pod_context: PodContext, pods: ClusterPods) -> bool:
    cluster = pod_context.cluster
    account = users_account(pod_context) if pod_context.autoscaling else None
    # Only a new head needs the account, and checking would cost a request in every reconcile.
    if account is None or pods.heads:
        return False
    try:
        return not await client.get(kinds.SERVICE_ACCOUNT, cluster.metadata.namespace, account, live=True)
    except RequestError:
        return False  # If it is missing, the API server refuses the head and says why.
