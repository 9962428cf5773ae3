"""Reads a RayService's objects from Kubernetes. `serve.poller` adds what Ray says."""

import re
from collections.abc import Callable
from dataclasses import replace

from controller_runtime.client import Client
from controller_runtime.errors import ApiError, DecodeError
from controller_runtime.objects import controller_of
from controller_runtime.reconcile import Context
from ray_api.annotations import SPEC_HASH
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.queries import is_incremental, referenced_gateway
from ray_api.raycluster import RayCluster
from ray_api.rayservice import INCREMENTAL, NEW_CLUSTER, RayService
from ray_api.validation import validate_cluster
from ray_api.validation.syntax import is_dns_label
from ray_operator.controllers.rayservice.model import (
    GatewayObjects,
    ManagedCluster,
    Observed,
    belongs_to_service,
    named_in,
    stored_state,
)
from ray_operator.controllers.rayservice.traffic.route.backends import backend_of, named_like_kuberays
from ray_operator.controllers.rayservice.traffic.services import live_serve_service, selected_cluster
from ray_operator.kube import kinds
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.gateway_api import GATEWAY, HTTP_ROUTE
from ray_operator.kube.kinds import SERVICE
from ray_operator.kube.views import Child
from ray_operator.reconcile.conditions import unsupported
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.ownership import belongs_to_predecessor
from ray_operator.resources import names


def has_valid_spec(cluster: RayCluster) -> bool:
    return all(problem.tolerated for problem in validate_cluster(cluster))


async def observe(client: Client, partial: Observed, *, is_valid: Callable[[RayCluster], bool]) -> Observed:
    """Returns `partial`, which has only the RayService, with its clusters, Services and endpoints added."""
    service = partial.service
    namespace, status = service.metadata.namespace, service.status
    services = await _services(client, service)
    clusters = {each.metadata.name: each for each in await client.owned(kinds.RAY_CLUSTER, service)}
    clusters |= {each.metadata.name: each for each in await _orphans(client, service)}
    taken = []
    for name in {*named_in(status), selected_cluster(service, services)} - clusters.keys() - {""}:
        if not is_dns_label(name):
            taken.append(name)
            continue
        # Read live: one kind's cache can lag behind another's, and a cluster that seems lost is replaced.
        cluster = await client.get(kinds.RAY_CLUSTER, namespace, name, live=True)
        if cluster and belongs_to_service(cluster, service):
            clusters[name] = cluster
        elif cluster:
            taken.append(name)
    managed = {}
    for name, cluster in sorted(clusters.items()):
        pods = ClusterPods.of(cluster, await client.labelled(kinds.POD, namespace, name))
        managed[name] = ManagedCluster(cluster=cluster, pods=pods, valid=is_valid(cluster))
    endpoints = await _ready_endpoints(client, live_serve_service(service, services))
    return replace(partial, clusters=managed, names_taken=taken, services=services, endpoints=endpoints)


async def _orphans(client: Client, service: RayService) -> list[RayCluster]:
    """Returns the clusters that a restore or `--cascade=orphan` left. No status names them any more."""
    namespace, name = service.metadata.namespace, service.metadata.name
    try:
        labelled = await client.labelled(kinds.RAY_CLUSTER, namespace, name)
    except DecodeError:
        return []  # It is another owner's, or else it is reported once status or a Service names it.
    found = []
    for cached in labelled:
        cluster: RayCluster | None = cached
        if belongs_to_predecessor(cached, kinds.RAY_SERVICE, service):
            # The cache may not show yet that it was orphaned.
            cluster = await client.get(kinds.RAY_CLUSTER, namespace, cached.metadata.name, live=True)
        if cluster and controller_of(cluster) is None and _was_created_for(cluster, service):
            found.append(cluster)
    return found


def _was_created_for(cluster: RayCluster, service: RayService) -> bool:
    """Whether an operator created it for this service. A user's copy has the labels too, and must stay."""
    generated = rf"{re.escape(service.metadata.name)}(-raycluster)?-[a-z0-9]{{5}}"
    return (
        belongs_to_service(cluster, service)
        and SPEC_HASH in cluster.metadata.annotations
        and re.fullmatch(generated, cluster.metadata.name) is not None
    )


async def _services(client: Client, service: RayService) -> dict[str, Child]:
    found = {each.metadata.name: each for each in await client.owned(kinds.SERVICE, service)}
    needed = {names.serve_service(service), names.default_head_service(service.metadata.name)}
    for name in needed - found.keys():
        if live := await client.get(kinds.SERVICE, service.metadata.namespace, name):
            found[name] = live
    return found


async def _ready_endpoints(client: Client, service: Child | None) -> list[str]:
    if service is None:
        return []
    slices = await client.labelled(kinds.ENDPOINT_SLICE, service.metadata.namespace, service.metadata.name)
    ready = (each.target_ref.uid for part in slices for each in part.endpoints or () if each.conditions.ready)
    return sorted(set(filter(None, ready)))


async def with_gateway(context: Context, optional_kinds: OptionalKinds, observed: Observed) -> Observed:
    """Adds the Gateway, route and backends, if it has or needs them, or else why they cannot be used."""
    service, validated = observed.service, observed.validated
    wanted = is_incremental(service.spec)
    if service.metadata.deletion_timestamp or unsupported(validated.problems):
        return observed
    if not wanted and not _may_have_gateway(service):
        return observed
    missing = await optional_kinds.unavailable(context, (GATEWAY, HTTP_ROUTE), service.metadata.namespace)
    if not missing:
        return await _read_gateway(context.client, observed)
    if not wanted:
        return observed
    message = f"{INCREMENTAL} needs the Gateway API, but {missing}, or use {NEW_CLUSTER}"
    problems = [Problem("spec.upgradeStrategy.type", message, UNSUPPORTED), *validated.problems]
    return replace(observed, validated=replace(validated, problems=problems, desired=None))


def _may_have_gateway(service: RayService) -> bool:
    """Whether the strategy was incremental earlier, under this operator or under KubeRay."""
    return stored_state(service).gateway or service.status.active_service_status.target_capacity is not None


async def _read_gateway(client: Client, observed: Observed) -> Observed:
    service = observed.service
    namespace, name, status = service.metadata.namespace, service.metadata.name, service.status
    backends: dict[str, Child] = {}
    for each in (*names.backend_services(name), *map(names.default_serve_service, observed.clusters)):
        if live := await client.get(SERVICE, namespace, each):
            backends[each] = live
    route = await client.get(HTTP_ROUTE, namespace, names.http_route(name))
    alike = named_like_kuberays(service, route)
    objects = GatewayObjects(
        gateway=await client.get(GATEWAY, namespace, names.gateway(name)),
        route=route,
        vanished_backends=[each for each in alike if await client.get(SERVICE, namespace, each) is None],
        referenced_is_missing=await _lacks_referenced_gateway(client, observed),
        endpoints={key: await _ready_endpoints(client, live) for key, live in backends.items()},
    )
    observed = replace(observed, services={**observed.services, **backends}, gateway=objects)
    endpoints = set(observed.endpoints)
    for cluster in named_in(status) if route else ():
        if backend := backend_of(observed, cluster):
            endpoints.update(objects.endpoints.get(backend.metadata.name, ()))
    return replace(observed, endpoints=sorted(endpoints))


async def _lacks_referenced_gateway(client: Client, observed: Observed) -> bool:
    """Whether `gatewayRef` names a Gateway that does not exist."""
    ref = referenced_gateway(observed.service) if observed.validated.desired else None
    try:
        return ref is not None and await client.get(GATEWAY, ref.namespace or "", ref.name) is None
    except ApiError as error:
        if error.status != 403:
            raise
        return False  # Its namespace is not the operator's to read. The route's status covers it.
