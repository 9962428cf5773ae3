"""Observing: reads what Kubernetes holds of a RayService. `contact` adds what Ray says."""

from collections.abc import Collection

from controller_runtime.client import Client
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_api.validation import validate_cluster
from ray_operator import kinds, names
from ray_operator.cluster.census import Census
from ray_operator.service.observed import Member, Observed
from ray_operator.service.ownership import belongs
from ray_operator.service.review import Review
from ray_operator.service.traffic import selected_cluster, serve_service
from ray_operator.views import Child


async def observe(
    client: Client, service: RayService, review: Review, *, now: float, failing: Collection[str] = ()
) -> Observed:
    namespace, status = service.metadata.namespace, service.status
    services = await _services(client, service)
    clusters = {each.metadata.name: each for each in await client.owned(kinds.RAY_CLUSTER, service)}
    in_status = {
        status.active_service_status.ray_cluster_name,
        status.pending_service_status.ray_cluster_name,
    }
    taken = []
    for name in (in_status | {selected_cluster(service, services)}) - clusters.keys() - {""}:
        # Live, since one kind's cache can lag behind another's, and a cluster taken for lost is replaced.
        cluster = await client.get(kinds.RAY_CLUSTER, namespace, name, live=True)
        if cluster and belongs(cluster, service):
            clusters[name] = cluster
        elif cluster:
            taken.append(name)
    return Observed(
        service=service,
        review=review,
        members={name: await _member(client, cluster) for name, cluster in sorted(clusters.items())},
        names_taken=taken,
        services=services,
        endpoints=await _endpoints(client, serve_service(service, services)),
        failing=failing,
        now=now,
    )


async def _member(client: Client, cluster: RayCluster) -> Member:
    pods = await client.labelled(kinds.POD, cluster.metadata.namespace, cluster.metadata.name)
    readable = all(problem.tolerated for problem in validate_cluster(cluster))
    return Member(cluster=cluster, census=Census.of(cluster, pods), readable=readable)


async def _services(client: Client, service: RayService) -> dict[str, Child]:
    found = {each.metadata.name: each for each in await client.owned(kinds.SERVICE, service)}
    for name in {
        names.serve_service(service),
        names.default_head_service(service.metadata.name),
    } - found.keys():
        if live := await client.get(kinds.SERVICE, service.metadata.namespace, name):
            found[name] = live
    return found


async def _endpoints(client: Client, service: Child | None) -> list[str]:
    if service is None:
        return []
    slices = await client.labelled(kinds.ENDPOINT_SLICE, service.metadata.namespace, service.metadata.name)
    ready = (each.target_ref.uid for part in slices for each in part.endpoints or () if each.conditions.ready)
    return sorted(set(filter(None, ready)))
