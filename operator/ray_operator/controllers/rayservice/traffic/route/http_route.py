"""Builds the HTTPRoute, and reads its weights and status.

The operator owns one parent, its own backends in any rule, and the hostnames if the annotation gives them.
Other parents, rules, matches and filters are the user's, and so are the timeouts once a rule exists.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ray_api import annotations, labels, queries, rayservice
from ray_api.meta import Json
from ray_api.queries import GatewayReference, referenced_gateway
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.model import Observed, belongs_to_service
from ray_operator.controllers.rayservice.traffic.route.backends import backend_of, own_names
from ray_operator.controllers.rayservice.traffic.route.gateway import (
    DesiredGatewayObject,
    own_gateway,
    why_not_true,
)
from ray_operator.kube.gateway_api import GROUP, HTTP_ROUTE, GatewayObject, ParentStatus
from ray_operator.kube.views import Child
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import names, ports
from ray_operator.resources.services import origin_labels
from ray_operator.state import stored
from ray_operator.state.stored import Applied

# Keys in the route's `Applied` record. The second is followed by NAMESPACE/NAME[/LISTENER][:PORT].
_HOSTNAMES, _PARENT = "hostnames", "parent "
_EVERY_PATH = {"path": {"type": "PathPrefix", "value": "/"}}
# Serve has its own timeout. Without this, Envoy Gateway would end every request and stream after 15 s.
_NO_TIMEOUT = {"request": "0s"}


class Backend(NamedTuple):
    service: Child
    weight: int


@dataclass(frozen=True, kw_only=True)
class DesiredRoute(DesiredGatewayObject):
    kind = HTTP_ROUTE

    service: RayService
    own_names: Collection[str]
    backends: Sequence[Backend]
    parent: GatewayReference

    def changes(self, live: GatewayObject, applied_before: Applied) -> Json:
        wanted = {
            "rules": self.rules(live.spec.get("rules") or []),
            "parentRefs": self._parents(live, applied_before),
        }
        if _has_unsupported_value(live):  # Not every Gateway has timeouts.
            wanted["rules"] = [_without_own_timeout(rule) for rule in wanted["rules"]]
        if _HOSTNAMES in (*self.user_spec, *applied_before.spec):
            wanted[_HOSTNAMES] = self.body["spec"].get(_HOSTNAMES)
        patch = {key: value for key, value in wanted.items() if live.spec.get(key) != value}
        return {"spec": patch} if patch else {}

    def rules(self, live: Sequence[Json]) -> list[Json]:
        """Returns the rules with the desired backends in each that has one of the operator's."""
        if any(_own_references(self.service, self.own_names, rule) for rule in live):
            return [self._with_backends(rule) for rule in live]
        references = [self._reference(each, {}) for each in self.backends]
        return [*live, {"matches": [_EVERY_PATH], "backendRefs": references, "timeouts": _NO_TIMEOUT}]

    def _with_backends(self, rule: Json) -> Json:
        own = _own_references(self.service, self.own_names, rule)
        if not own:
            return rule
        by_name = {each["name"]: each for each in own}
        # A new backend takes the port and the filters that the user gave the first one.
        wanted = [
            self._reference(each, by_name.get(each.service.metadata.name, own[0])) for each in self.backends
        ]
        return {**rule, "backendRefs": [*wanted, *(each for each in rule["backendRefs"] if each not in own)]}

    def _reference(self, backend: Backend, before: Json) -> Json:
        metadata = backend.service.metadata
        numbers = {each.get("name"): each["port"] for each in backend.service.spec.get("ports") or ()}
        default = numbers.get("serve") or next(iter(numbers.values()), ports.SERVE)
        port = before["port"] if before.get("port") in numbers.values() else default
        place = {"name": metadata.name, "namespace": metadata.namespace, "port": port}
        return {**before, **place, "weight": backend.weight}

    def _parents(self, live: GatewayObject, applied_before: Applied) -> list[Json]:
        earlier = attached_to(self.service, applied_before)
        kept = [
            each
            for each in live.spec.get("parentRefs") or ()
            if earlier == self.parent or not _is_parent(live, each, earlier)
        ]
        has_it = any(_is_parent(live, each, self.parent) for each in kept)
        return kept if has_it else [*kept, _parent_reference(self.parent)]


def desired_route(
    observed: Observed, backends: Sequence[Backend], parent: GatewayReference, hostnames: Sequence[str]
) -> DesiredRoute:
    service, name = observed.service, observed.service.metadata.name
    spec: Json = {"parentRefs": [_parent_reference(parent)]}
    place = "/".join(filter(None, (parent.namespace, parent.name, parent.listener)))
    port = f":{parent.port}" if parent.port else ""
    applied = [] if parent == own_gateway(service) else [_PARENT + place + port]
    if hostnames:
        spec[_HOSTNAMES] = list(hostnames)
        applied.append(_HOSTNAMES)
    desired = DesiredRoute(
        name=names.http_route(name),
        labels=origin_labels(rayservice.KIND, name),
        identity=labels.ORIGIN,
        body={"spec": spec},
        user_spec=tuple(applied),
        service=service,
        own_names=own_names(observed),
        backends=backends,
        parent=parent,
    )
    spec["rules"] = desired.rules([])
    return desired


def live_route(observed: Observed) -> GatewayObject | None:
    """Returns the HTTPRoute, unless there is none or it is somebody else's."""
    route = observed.gateway.route if observed.gateway else None
    return route if route and belongs_to_service(route, observed.service) else None


def applied_to(route: GatewayObject) -> Applied | None:
    return stored.read(route.metadata.annotations, stored.APPLIED, Applied)


def why_too_wide(service: RayService, live: GatewayObject | None) -> Blocker | None:
    """Refuses to give the route every request to another namespace's Gateway, unless it has them already."""
    gateway, metadata = referenced_gateway(service), service.metadata
    if gateway is None or gateway.namespace == metadata.namespace or queries.hostnames(metadata.annotations):
        return None
    if live and _HOSTNAMES not in (applied.spec if (applied := applied_to(live)) else ()):
        parents = live.spec.get("parentRefs") or ()
        if live.spec.get(_HOSTNAMES) or any(_is_parent(live, each, gateway) for each in parents):
            return None
    message = (
        f"the HTTPRoute would take every request to Gateway {gateway.namespace}/{gateway.name} that no other "
        f"route claims; list this service's hostnames in the annotation {annotations.HOSTNAMES}"
    )
    return Blocker(Reason.NOT_PUBLISHED, message)


def attached_to(service: RayService, applied: Applied | None) -> GatewayReference:
    """Returns the Gateway that the operator last made the route's parent, from the route's record."""
    for key in applied.spec if applied else ():
        if found := re.fullmatch(rf"{_PARENT}([^/]+)/([^/:]+)(?:/([^/:]+))?(?::(\d{{1,5}}))?", key):
            return GatewayReference(found[1], found[2], found[3], int(found[4]) if found[4] else None)
    return own_gateway(service)


def weights(observed: Observed, route: GatewayObject | None) -> dict[str, int]:
    """Returns the weights of the operator's backends, by Service, from the first rule that has any."""
    rules = route.spec.get("rules") or () if route else ()
    ours = own_names(observed)
    own = next(filter(None, (_own_references(observed.service, ours, rule) for rule in rules)), [])
    return {each["name"]: each.get("weight", 1) for each in own}


def traffic_percentages(observed: Observed, route: GatewayObject | None) -> dict[str, int]:
    """Returns the share of the requests that the route sends to each of its clusters."""
    by_service: Mapping[str, int] = weights(observed, route)
    total = sum(by_service.values()) or 1
    return {
        name: round(100 * by_service[backend.metadata.name] / total)
        for name in observed.clusters
        if (backend := backend_of(observed, name)) and backend.metadata.name in by_service
    }


def why_not_accepted(
    route: GatewayObject, parent: GatewayReference, now: float, *, resolved: bool
) -> Blocker | None:
    """Returns why the Gateway has not accepted the route as it is now.

    `resolved` asks for ResolvedRefs too, which some Gateways deny while a backend has no endpoint.
    """
    types = ("Accepted", "ResolvedRefs") if resolved else ("Accepted",)
    reports = [each for each in route.status.parents if _is_parent(route, each.parent_ref, parent)]
    advice = "" if reports else "; check that the Gateway exists and that its controller is running"
    # Only its controller removes an entry. One that is gone leaves its last, so any one controller will do.
    by_controller: dict[str, Blocker | None] = {}
    for report in [each for each in reports if _is_current(route, each)] or reports or [ParentStatus()]:
        earlier = by_controller.get(report.controller_name)
        by_controller[report.controller_name] = earlier or why_not_true(route, report.conditions, types, now)
    problems = [each for each in by_controller.values() if each]
    if len(problems) < len(by_controller):
        return None
    what = f"for Gateway {parent.namespace}/{parent.name}, HTTPRoute {route.metadata.name}"
    return problems[0]._replace(message=f"{what} {problems[0].message}{advice}")


def _is_current(route: GatewayObject, report: ParentStatus) -> bool:
    return any(each.observed_generation == route.metadata.generation for each in report.conditions)


def _has_unsupported_value(route: GatewayObject) -> bool:
    current = (report for report in route.status.parents if _is_current(route, report))
    return any(each.reason == "UnsupportedValue" for report in current for each in report.conditions)


def _without_own_timeout(rule: Json) -> Json:
    return {key: value for key, value in rule.items() if (key, value) != ("timeouts", _NO_TIMEOUT)}


def _own_references(service: RayService, ours: Collection[str], rule: Json) -> list[Json]:
    namespace = service.metadata.namespace
    return [
        each
        for each in rule.get("backendRefs") or ()
        if (each.get("group", ""), each.get("kind", "Service")) == ("", "Service")
        and each.get("namespace", namespace) == namespace
        and each.get("name") in ours
    ]


def _parent_reference(gateway: GatewayReference) -> Json:
    fields = zip(("namespace", "name", "sectionName", "port"), gateway, strict=True)
    return {key: value for key, value in fields if value}


def _is_parent(route: GatewayObject, reference: Json, gateway: GatewayReference) -> bool:
    """Whether the reference names this Gateway. Where no listener or port is asked for, it may name any."""
    return (
        (reference.get("group", GROUP), reference.get("kind", "Gateway")) == (GROUP, "Gateway")
        and (reference.get("namespace", route.metadata.namespace), reference.get("name")) == gateway[:2]
        and gateway.listener in (None, reference.get("sectionName"))
        and gateway.port in (None, reference.get("port"))
    )
