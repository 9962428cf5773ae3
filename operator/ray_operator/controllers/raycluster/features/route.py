"""On OpenShift, `enableIngress` publishes the dashboard through a Route. Pods never wait for it."""

from collections.abc import Iterable, Iterator

from controller_runtime.objects import is_controlled_by
from ray_api import labels
from ray_api.raycluster import IngressOptions, RayCluster
from ray_operator.controllers.raycluster import desired
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.reconcile.children import ChildKey, delete_children, sync_child
from ray_operator.reconcile.ownership import belongs_to
from ray_operator.reconcile.plan import Blocker, Plan, Remark
from ray_operator.resources import names
from ray_operator.resources.route import ROUTE, DesiredRoute, Route
from ray_operator.settings import Settings
from ray_operator.state.stored import inherited_annotations

_OPTIONS = "spec.headGroupSpec.ingressOptions"
_OR_INGRESS = "or start the operator with USE_INGRESS_ON_OPENSHIFT=true"
_LONGEST_DNS_LABEL = 63
_EDGE_TLS = {"termination": "edge", "insecureEdgeTerminationPolicy": "Redirect"}
_EDGE_TLS_AND_HTTP = {**_EDGE_TLS, "insecureEdgeTerminationPolicy": "Allow"}


class DashboardRoute(Feature):
    kinds = (ROUTE,)
    needed_by_pods = False
    # Pods need no Route, so a missing permission must not end their repair.
    reason_if_unavailable = ClusterReason.ROUTE_NOT_MANAGED

    def names(self, observed: Observed, settings: Settings) -> Iterable[ChildKey]:
        """Returns the Route's first name. The second is unique, so it need not be read."""
        return [(ROUTE, _names(observed.cluster)[0])]

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        routes = sorted(found.of(ROUTE), key=lambda route: route.metadata.name)
        ours = [route for route in routes if _is_ours(ctx.cluster, route)]
        if not found.wanted:
            owned = [(ROUTE, route) for route in ours if is_controlled_by(route, ctx.cluster)]
            return FeaturePlan(delete_children(ctx.owner, owned))
        if ours:
            return FeaturePlan(Plan.of(_sync(ctx, ours[0].metadata.name, ours[0]), _rejection(ours[0])))
        # That includes the Route of an earlier cluster of this name, whose deletion triggers a reconcile.
        for route in routes:
            if route.metadata.labels.get(labels.CLUSTER) == ctx.cluster.metadata.name:
                message = f"Route {route.metadata.name} has the cluster's label, so no other is created"
                return FeaturePlan(Plan.of(Remark(message)))
        taken = {route.metadata.name: route for route in routes}
        *usual, unique = _names(ctx.cluster)
        name = next((each for each in usual if each not in taken), unique)
        return FeaturePlan(_sync(ctx, name, taken.get(name)))


def _names(cluster: RayCluster) -> list[str]:
    return names.routes(cluster.metadata.name, cluster.metadata.namespace)


def _identity(cluster: RayCluster) -> dict[str, str]:
    return {labels.CLUSTER: cluster.metadata.name, labels.CREATED_BY: labels.DEFAULT_CREATED_BY}


def _is_ours(cluster: RayCluster, route: Route) -> bool:
    """Whether the Route is the cluster's. Users copy one with its labels and owner, so its name counts."""
    return route.metadata.name in _names(cluster) and belongs_to(route, cluster, _identity(cluster))


def _sync(ctx: DecisionContext, name: str, live: Route | None) -> Plan:
    options = ctx.cluster.spec.head_group_spec.ingress_options or IngressOptions()
    [head_service, *_], _ = desired.networking(ctx)
    _, target = desired.dashboard_port(ctx.pod_context, head_service)
    guard = ctx.pod_context.guard(ctx.pods.heads)
    chosen = {
        "host": options.host,
        "path": None if options.path == "/" else options.path,
        "tls": _EDGE_TLS if options.tls else None,
    }
    chosen = {key: value for key, value in chosen.items() if value}
    spec = {
        "to": {"kind": "Service", "name": ctx.pod_context.head_service, "weight": 100},
        # A Route takes the Pod's number for a port, or the Service's name for it.
        "port": {"targetPort": target if isinstance(target, int) else "dashboard"},
        "wildcardPolicy": "None",
        # A redirect would come after a client has sent its token, and would turn its POST into a GET.
        **({"tls": _EDGE_TLS_AND_HTTP} if guard.token and live is None else {}),
    }
    route = DesiredRoute(
        name=name,
        labels=desired.ingress_labels(ctx.pod_context),
        identity=tuple(_identity(ctx.cluster)),
        annotations=inherited_annotations(ctx.cluster.metadata.annotations),
        body={"spec": {**spec, **chosen}},
        user_spec=tuple(chosen),
    )
    same_port = live is not None and live.spec.get("port", {}).get("targetPort") in (target, "dashboard")
    if refusals := list(_refusals(options, f"{name}-{ctx.cluster.metadata.namespace}")):
        guard = guard._replace(head_has_token=False)  # A Route that is left as it is gets no record.
    allowed, report = guard.ingress(route, target, live, same_port=same_port)
    if not allowed:
        own = [(ROUTE, live)] if live and _is_ours(ctx.cluster, live) else []
        return Plan.of(report, delete_children(ctx.owner, own))
    if refusals:
        result = f"Route {name} is left as it is" if live else "no Route is created"
        return Plan.of(
            *(Blocker(ClusterReason.ROUTE_NOT_MANAGED, f"{result}, since {each}") for each in refusals)
        )
    return Plan.of(sync_child(ctx.owner, allowed, live), report)


def _refusals(options: IngressOptions, default_host: str) -> Iterator[str]:
    """Yields each option that a Route cannot honour. Ignoring one would publish more than was asked for."""
    if any(entry.get("secretName") for entry in options.tls):
        yield (
            f"{_OPTIONS}.tls names a Secret, which the operator cannot give to a Route; remove secretName to "
            f"use the router's certificate, {_OR_INGRESS}"
        )
    if options.path_type == "Exact":
        yield f"{_OPTIONS}.pathType is Exact, and a Route matches only by prefix; use Prefix, {_OR_INGRESS}"
    if not options.host and len(default_host) > _LONGEST_DNS_LABEL:
        yield f"the namespace's name is too long for OpenShift to choose a host; set {_OPTIONS}.host"


def _rejection(route: Route) -> Blocker | None:
    if not (found := route.rejection):
        return None
    message = f"the router has rejected Route {route.metadata.name}: {found.reason}: {found.message}"
    return Blocker(ClusterReason.ROUTE_NOT_ADMITTED, message)
