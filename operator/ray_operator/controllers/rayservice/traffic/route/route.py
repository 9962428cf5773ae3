"""Moves traffic with the weights of an HTTPRoute, which can split it between two clusters."""

from collections.abc import Sequence
from typing import Any

from controller_runtime.objects import Kind, Object, is_controlled_by
from ray_api.queries import GatewayReference, hostnames, is_incremental, referenced_gateway
from ray_operator.controllers.rayservice.model import (
    DecisionContext,
    GatewayObjects,
    ManagedCluster,
    Observed,
    belongs_to_service,
    stored_state,
)
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.steps import ServiceStep
from ray_operator.controllers.rayservice.traffic.route import backends, http_route
from ray_operator.controllers.rayservice.traffic.route.gateway import (
    chosen_gateway,
    gateway_problem,
    is_gateway_valid,
    own_gateway,
    sync_gateway,
)
from ray_operator.controllers.rayservice.traffic.route.http_route import Backend, DesiredRoute, live_route
from ray_operator.controllers.rayservice.traffic.way import Move, Shares, Traffic
from ray_operator.kube.gateway_api import GATEWAY, HTTP_ROUTE
from ray_operator.kube.kinds import SERVICE
from ray_operator.reconcile.children import delete_children, sync_child
from ray_operator.reconcile.plan import Blocker, Patch, Plan, Remark, Step
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.wording import listing

_UPDATING = Blocker(ServiceReason.UPDATING, "the HTTPRoute is being updated")
_CANNOT_CREATE = Blocker(
    ServiceReason.GATEWAY_NOT_READY, "the HTTPRoute is gone, and returns once the spec is valid"
)


class Route(Traffic):
    def __init__(self, ctx: DecisionContext) -> None:
        super().__init__(ctx)
        self._objects = ctx.observed.gateway or GatewayObjects()
        self.live = live_route(ctx.observed)
        self.is_wanted = is_incremental(ctx.service.spec) if ctx.desired else self._was_in_use()
        """The spec asks for a route. An invalid one keeps a route, but does not start one."""
        self._refusal = http_route.why_too_wide(ctx.service, self.live)
        self._follows_spec = self.is_wanted and ctx.desired is not None and not self._refusal

    def _was_in_use(self) -> bool:
        service = self._ctx.service
        state = stored_state(service)
        had_route = is_incremental(service.spec) and (self.live or state.gateway)
        return bool(self._ctx.observed.gateway and (had_route or state.incremental))

    @property
    def has_objects(self) -> bool:
        return bool(owned_objects(self._ctx.observed) or backends.own_backends(self._ctx.observed))

    def shares(self) -> Shares:
        return http_route.traffic_percentages(self._ctx.observed, self.live)

    def reaches(self, managed: ManagedCluster) -> bool:
        return backends.has_endpoint(self._ctx.observed, managed)

    def move(self, shares: Shares) -> Move:
        move = self._sync(shares)
        if len(shares) > 1 or move.plan.blockers:  # An upgrade reports the problem with its progress.
            return move
        waiting = move.problem or (_UPDATING if shares and not move.in_force else None)
        return move._replace(plan=Plan.of(move.plan, waiting))

    def leave(self, busiest: ManagedCluster | None, *, replaced: bool) -> Plan:
        """Keeps a Gateway and a route that exist, since they may have clients. Neither is created again."""
        ctx = self._ctx
        if not (replaced and busiest and ctx.desired):
            return Plan()
        left = listing([f"{kind.name} {live.metadata.name}" for kind, live in owned_objects(ctx.observed)])
        remark = Remark(f"the strategy no longer needs {left}; delete what no client uses") if left else None
        if self.live:
            return Plan.of(self._sync({busiest.name: 100}).plan, remark)
        unused = [(SERVICE, each) for each in backends.own_backends(ctx.observed)]
        return Plan.of(delete_children(ctx.owner, unused), remark)

    def _sync(self, shares: Shares) -> Move:
        """Syncs the backends, the Gateway and the route, and reads whether the Gateway has accepted that."""
        ctx, live = self._ctx, self.live
        clusters = [ctx.clusters[name] for name in shares if name in ctx.clusters]
        # An invalid spec only has a missing object created again, and only if it still says where.
        may_create = self.is_wanted and is_gateway_valid(ctx) and not self._refusal
        parent = self._parent()
        plan = backends.sync_backends(ctx, clusters, http_route.weights(ctx.observed, live))
        plan = Plan.of(plan, self._refusal)
        if self._follows_spec or (may_create and not self._objects.gateway):
            plan = Plan.of(plan, sync_gateway(ctx, self._objects))
        problem = gateway_problem(ctx, self._objects, parent)
        desired = self._desired(clusters, shares, parent)
        # Without hostnames, a new route would take all the traffic of somebody else's Gateway.
        if desired is None or (live is None and problem and problem.reason == Reason.NAME_CONFLICT):
            return Move(plan, problem=problem)
        has_own = parent == own_gateway(ctx.service) and self._objects.gateway
        if live is None and not (may_create or (self.is_wanted and has_own)):
            return Move(plan, problem=self._refusal or _CANNOT_CREATE)
        syncs = self._follows_spec or live is None
        writing = sync_child(ctx.owner, desired, self._objects.route) if syncs else Plan()
        if not self._follows_spec or desired.step_key in ctx.observed.failing:
            writing = Plan.of(writing, self._set_weights(desired))
        move = Move(Plan.of(plan, writing), problem=problem, children=[desired])
        if live is None or problem or _changes_spec(writing):
            return move
        resolved = all(map(self.reaches, clusters))
        if problem := http_route.why_not_accepted(live, parent, ctx.observed.now, resolved=resolved):
            return move._replace(problem=problem)
        unused = self._delete_unused(parent, move.plan) if ctx.desired else None
        return move._replace(plan=Plan.of(move.plan, unused), in_force=True)

    def _parent(self) -> GatewayReference:
        """Returns the spec's Gateway, or else the one that the route has or, as far as is known, had."""
        ctx, live = self._ctx, self.live
        if live and not self._follows_spec:
            taken_over = ctx.owner.applied.get(f"{HTTP_ROUTE.name}/{live.metadata.name}")
            return http_route.attached_to(ctx.service, http_route.applied_to(live) or taken_over)
        return (chosen_gateway(ctx) if is_gateway_valid(ctx) else None) or own_gateway(ctx.service)

    def _desired(
        self, clusters: Sequence[ManagedCluster], shares: Shares, parent: GatewayReference
    ) -> DesiredRoute | None:
        """Returns the route, or None until each cluster that is to have traffic has its backend."""
        ctx = self._ctx
        found = {each.name: backends.backend_of(ctx.observed, each.name) for each in clusters}
        listed = [Backend(live, shares[name]) for name, live in found.items() if live]
        if sum(each.weight for each in listed) < 100:
            return None
        given = (
            ctx.service.metadata.annotations if is_gateway_valid(ctx) and not ctx.owner.awaiting_edit else {}
        )
        return http_route.desired_route(ctx.observed, listed, parent, hostnames(given))

    def _set_weights(self, desired: DesiredRoute) -> Step | None:
        """Changes only the weights, for a spec that is invalid, has another strategy, or is refused."""
        live = self.live
        if live is None or (rules := desired.rules(live.spec.get("rules") or [])) == live.spec.get("rules"):
            return None
        action = Patch(HTTP_ROUTE, live, {"spec": {"rules": rules}})
        return Step(ServiceStep.SET_WEIGHTS.key(desired.name), "Update", "HTTPRoute", [action])

    def _delete_unused(self, parent: GatewayReference, plan: Plan) -> Plan:
        """Deletes what the accepted route no longer uses: the service's own Gateway, or an old backend."""
        ctx, gateway = self._ctx, self._objects.gateway
        unwanted: list[tuple[Kind[Any], Object]] = []
        if gateway and is_controlled_by(gateway, ctx.service) and parent[:2] != own_gateway(ctx.service)[:2]:
            unwanted.append((GATEWAY, gateway))
        if not plan.steps:  # One of them may be taking over an old backend.
            unused = backends.unused_backends(ctx.observed, http_route.weights(ctx.observed, self.live))
            unwanted += [(SERVICE, each) for each in unused]
        return delete_children(ctx.owner, unwanted)


def owned_objects(observed: Observed) -> list[tuple[Kind[Any], Object]]:
    """Returns those of the HTTPRoute and the Gateway that exist and are the RayService's."""
    objects = observed.gateway or GatewayObjects()
    # A Gateway that `gatewayRef` names is the user's, even if the operator once created it.
    referenced = referenced_gateway(observed.service)
    is_referenced = referenced is not None and referenced[:2] == own_gateway(observed.service)[:2]
    found = ((HTTP_ROUTE, objects.route), (GATEWAY, None if is_referenced else objects.gateway))
    return [(kind, live) for kind, live in found if live and belongs_to_service(live, observed.service)]


def _changes_spec(plan: Plan) -> bool:
    actions = (action for step in plan.steps for action in step.actions)
    return bool(plan.blockers) or any(not isinstance(each, Patch) or "spec" in each.patch for each in actions)
