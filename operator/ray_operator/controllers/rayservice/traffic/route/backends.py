"""The Services behind the HTTPRoute, one for each cluster.

`<name>-blue-svc` and `<name>-green-svc` belong to the RayService, and take turns. A cluster that has
KubeRay's `<cluster>-serve-svc` keeps that instead, and it is never changed.
"""

import re
from collections.abc import Mapping, Sequence

from ray_api import labels
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.model import (
    DecisionContext,
    ManagedCluster,
    Observed,
    belongs_to_service,
    named_in,
)
from ray_operator.controllers.rayservice.traffic.services import (
    NO_SERVE_PORT,
    cluster_selected_by,
    desired_backend_service,
    is_backend,
)
from ray_operator.kube.gateway_api import GatewayObject
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import sync_child
from ray_operator.reconcile.ownership import belongs_to
from ray_operator.reconcile.plan import Part, Plan
from ray_operator.resources import names


def own_names(observed: Observed) -> set[str]:
    """Returns the names of the backends that an operator puts in the route. They need not exist."""
    clusters = filter(None, (*observed.clusters, *named_in(observed.service.status)))
    return {
        *names.backend_services(observed.service.metadata.name),
        *map(names.default_serve_service, clusters),
        *(observed.gateway.vanished_backends if observed.gateway else ()),
    }


def named_like_kuberays(service: RayService, route: GatewayObject | None) -> set[str]:
    """Returns the route's backends that are named as KubeRay names the Service of a cluster."""
    pattern = re.compile(rf"{re.escape(service.metadata.name)}-(?:raycluster-)?(\w+)-serve-svc")
    rules = route.spec.get("rules") or () if route else ()
    found = (
        pattern.fullmatch(each.get("name", "")) for rule in rules for each in rule.get("backendRefs") or ()
    )
    return {each[0] for each in found if each and names.is_derived_suffix(each[1])}


def backend_of(observed: Observed, cluster: str) -> Child | None:
    """Returns the Service that leads to this cluster, if both exist."""
    managed = observed.clusters.get(cluster)
    if managed is None:
        return None
    candidates = [left_by_kuberay(observed, managed), *own_backends(observed)]
    return next((each for each in candidates if each and cluster_selected_by(each) == cluster), None)


def own_backends(observed: Observed) -> list[Child]:
    """Returns those of the blue and the green Service that exist."""
    found = filter(None, map(observed.services.get, names.backend_services(observed.service.metadata.name)))
    return [each for each in found if is_backend(each) and belongs_to_service(each, observed.service)]


def left_by_kuberay(observed: Observed, managed: ManagedCluster) -> Child | None:
    live = observed.services.get(names.default_serve_service(managed.name))
    identity = {labels.ORIGINATED_FROM_NAME: managed.name}
    return live if live and belongs_to(live, managed.cluster, identity) else None


def has_endpoint(observed: Observed, managed: ManagedCluster) -> bool:
    """Whether its backend lists one of its Pods. One that changed clusters lists the old Pods at first."""
    backend = backend_of(observed, managed.name)
    ready = observed.gateway.endpoints.get(backend.metadata.name, ()) if backend and observed.gateway else ()
    return not {pod.metadata.uid for pod in managed.pods.active}.isdisjoint(ready)


def sync_backends(
    ctx: DecisionContext, clusters: Sequence[ManagedCluster], weights: Mapping[str, int]
) -> Plan:
    """Gives a Service to each of `clusters`, the active one first. `weights` are the route's, by Service."""
    observed = ctx.observed
    existing = {each.name: live for each in clusters if (live := backend_of(observed, each.name))}
    taken = {live.metadata.name for live in existing.values()}
    parts: list[Part] = []
    for managed in clusters:
        live = existing.get(managed.name)
        if (live and live is left_by_kuberay(observed, managed)) or not (managed.valid or ctx.desired):
            continue
        name = (
            live.metadata.name if live else _free_name(observed, taken, weights, first=managed is clusters[0])
        )
        if name is None:
            continue
        taken.add(name)
        desired = desired_backend_service(ctx, managed, name)
        parts.append(
            sync_child(ctx.owner, desired, observed.services.get(name)) if desired else NO_SERVE_PORT
        )
    return Plan.of(*parts)


def _free_name(observed: Observed, taken: set[str], weights: Mapping[str, int], *, first: bool) -> str | None:
    """Returns the backend for a cluster that has none. Only the active one may get one that has weight."""
    free = [name for name in names.backend_services(observed.service.metadata.name) if name not in taken]
    usable = [name for name in free if first or not weights.get(name)]
    return min(usable, key=lambda name: (not weights.get(name), name in observed.services), default=None)


def unused_backends(observed: Observed, routed: Mapping[str, int]) -> list[Child]:
    """Returns those whose cluster is gone. Until then, the Gateway may have requests in flight to it."""
    return [
        each
        for each in own_backends(observed)
        if each.metadata.name not in routed and cluster_selected_by(each) not in observed.clusters
    ]
