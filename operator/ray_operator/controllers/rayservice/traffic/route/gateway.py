"""The RayService's own Gateway, or the shared one that `gatewayRef` or an annotation names."""

from collections.abc import Iterable

from controller_runtime.events import Event
from ray_api import labels, rayservice
from ray_api.meta import Json
from ray_api.queries import GatewayReference, hostnames, is_incremental, referenced_gateway, shared_gateway
from ray_api.rayservice import RayService
from ray_api.validation.incremental import GATEWAY_FIELDS
from ray_operator.controllers.rayservice.model import DecisionContext, GatewayObjects, belongs_to_service
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.kube.gateway_api import GATEWAY, GatewayCondition, GatewayObject
from ray_operator.kube.times import seconds
from ray_operator.reconcile.children import Desired, TakeoverPatch, sync_child
from ray_operator.reconcile.ownership import name_conflict
from ray_operator.reconcile.plan import Blocker, Part, Plan
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.resources import names
from ray_operator.resources.services import origin_labels
from ray_operator.state.stored import Applied

_LISTENER = {"name": "http", "protocol": "HTTP", "port": 80}
_FIRST_ANSWER_SECONDS = 60


class DesiredGatewayObject(Desired):
    """A Gateway or an HTTPRoute."""

    def split_for_takeover(self, live: GatewayObject, patch: Json) -> TakeoverPatch:
        """Defers only the labels. KubeRay would have set the spec too, and its upgrade goes on."""
        return TakeoverPatch({key: value for key, value in patch.items() if key == "spec"}, ())


class DesiredGateway(DesiredGatewayObject):
    """Only the class, and the protocol and port of the listener `http`, are the operator's."""

    kind = GATEWAY

    def changes(self, live: GatewayObject, applied_before: Applied) -> Json:
        before: list[Json] = live.spec.get("listeners") or []
        after = [each | _LISTENER if each.get("name") == _LISTENER["name"] else each for each in before]
        if not any(each.get("name") == _LISTENER["name"] for each in before):
            after.append(_LISTENER)
        wanted = {**self.body["spec"], "listeners": after}
        patch = {key: value for key, value in wanted.items() if live.spec.get(key) != value}
        return {"spec": patch} if patch else {}


def own_gateway(service: RayService) -> GatewayReference:
    return GatewayReference(service.metadata.namespace, names.gateway(service.metadata.name))


def is_gateway_valid(ctx: DecisionContext) -> bool:
    """Whether the spec has the incremental strategy, and no problem with its Gateway or hostnames."""
    strategy = ctx.service.spec.upgrade_strategy
    flawed = any(each.field.startswith(GATEWAY_FIELDS) for each in ctx.observed.validated.problems)
    return (
        is_incremental(ctx.service.spec)
        and bool(strategy and strategy.cluster_upgrade_options)
        and not flawed
    )


def chosen_gateway(ctx: DecisionContext) -> GatewayReference | None:
    """Returns the shared Gateway to use, if any. KubeRay ignored the annotation, so a takeover does too."""
    metadata = ctx.service.metadata
    found = None if ctx.owner.awaiting_edit else shared_gateway(metadata.annotations)
    annotated = found and found._replace(namespace=found.namespace or metadata.namespace)
    return referenced_gateway(ctx.service) or annotated


def sync_gateway(ctx: DecisionContext, objects: GatewayObjects) -> Plan:
    """Syncs the service's own Gateway. A shared one is never written, and only reported if it is missing."""
    strategy, metadata = ctx.service.spec.upgrade_strategy, ctx.service.metadata
    parts: list[Part] = []
    if shared := chosen_gateway(ctx):
        if objects.referenced_is_missing:
            parts.append(Event("FailedToGetGateway", "Reconcile", _missing(shared).message, warning=True))
    elif strategy and (options := strategy.cluster_upgrade_options):
        desired = DesiredGateway(
            name=names.gateway(metadata.name),
            labels=origin_labels(rayservice.KIND, metadata.name),
            identity=labels.ORIGIN,
            body={"spec": {"gatewayClassName": options.gateway_class_name, "listeners": [_LISTENER]}},
        )
        parts.append(sync_child(ctx.owner, desired, objects.gateway))
    if ctx.owner.awaiting_edit and (shared_gateway(metadata.annotations) or hostnames(metadata.annotations)):
        parts.append(awaiting_edit("the HTTPRoute lacks the Gateway or hostnames of the annotations"))
    return Plan.of(*parts)


def _missing(gateway: GatewayReference) -> Blocker:
    message = (
        f"Gateway {gateway.namespace}/{gateway.name} does not exist; create it, or change "
        "spec.upgradeStrategy.clusterUpgradeOptions.gatewayRef"
    )
    return Blocker(ServiceReason.GATEWAY_NOT_READY, message, has_event=True)


def gateway_problem(
    ctx: DecisionContext, objects: GatewayObjects, parent: GatewayReference
) -> Blocker | None:
    """Returns why the Gateway takes no traffic. Of a shared one that exists, the route's status tells."""
    gateway = objects.gateway
    if objects.referenced_is_missing:
        return _missing(referenced_gateway(ctx.service) or parent)
    if parent[:2] != own_gateway(ctx.service)[:2]:
        return None
    if gateway is None:
        return Blocker(ServiceReason.UPDATING, f"Gateway {parent.name} does not exist yet")
    if not belongs_to_service(gateway, ctx.service) and not chosen_gateway(ctx):
        return name_conflict(GATEWAY, gateway)
    problem = why_not_true(gateway, gateway.status.conditions, ("Accepted", "Programmed"), ctx.observed.now)
    advice = f"check the controller of GatewayClass {gateway.spec.get('gatewayClassName')}"
    return problem and problem._replace(message=f"Gateway {parent.name} {problem.message}; {advice}")


def why_not_true(
    obj: GatewayObject, conditions: Iterable[GatewayCondition], types: Iterable[str], now: float
) -> Blocker | None:
    """Describes the first of these conditions that is not true for the object's present spec.

    A controller that has only yet to answer is no failure, unless it has never answered for this object.
    """
    by_type = {each.type: each for each in conditions}
    for kind in types:
        found = by_type.get(kind)
        if found is None or found.status == "Unknown":
            is_new = now < seconds(obj.metadata.creation_timestamp) + _FIRST_ANSWER_SECONDS
            reason = ServiceReason.UPDATING if is_new else ServiceReason.GATEWAY_NOT_READY
            return Blocker(reason, f"is not {kind} yet")
        if found.observed_generation not in (0, obj.metadata.generation):
            return Blocker(ServiceReason.UPDATING, f"is not {kind} with its latest change yet")
        if found.status != "True":
            cause = f"{found.reason}: {found.message[:500]}"
            return Blocker(ServiceReason.GATEWAY_NOT_READY, f"has {kind}=False ({cause})")
    return None
