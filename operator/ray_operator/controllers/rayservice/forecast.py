"""What `ray-operator plan` needs to know about RayServices."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from ray_api.annotations import MANUAL, PROMOTE, PROMOTION, max_error_percent
from ray_api.problems import Problem
from ray_api.queries import hostnames, is_incremental
from ray_api.raycluster import RayCluster
from ray_operator.controllers.definition import Forecaster
from ray_operator.controllers.rayservice.clusters.records import delete_cluster
from ray_operator.controllers.rayservice.model import (
    DecisionContext,
    ManagedCluster,
    Observed,
    Phase,
    SendConfig,
    ServiceDecision,
)
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import warming
from ray_operator.controllers.rayservice.traffic.route.gateway import chosen_gateway, own_gateway
from ray_operator.controllers.rayservice.traffic.route.http_route import Backend, desired_route, why_too_wide
from ray_operator.controllers.rayservice.traffic.services import (
    desired_backend_service,
    desired_head_service,
    desired_serve_service,
)
from ray_operator.controllers.rayservice.upgrade.stage import Stage
from ray_operator.kube import kinds
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired, manifest, sync_child
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Create, Step
from ray_operator.reconcile.wording import count
from ray_operator.resources import names
from ray_operator.settings import Settings


class ServiceForecaster(Forecaster):
    def problems(self, observed: Observed) -> Sequence[Problem]:
        return observed.validated.problems

    def needs_second_reconcile(self, observed: Observed, decision: ServiceDecision) -> bool:
        return not observed.service.metadata.deletion_timestamp

    def later_steps(
        self, observed: Observed, decision: ServiceDecision, settings: Settings, *, from_file: bool
    ) -> list[Step]:
        return list(
            _first_services(observed, decision, settings) if from_file else _deletions(observed, decision)
        )

    def sent_to_ray(self, decision: ServiceDecision) -> Iterator[str]:
        for call in decision.ray_calls:
            if isinstance(call, SendConfig):
                yield f"a Serve config to RayCluster {call.cluster}, which may restart replicas"

    def remarks(self, observed: Observed, decision: ServiceDecision, *, from_file: bool) -> Iterator[str]:
        yield from _describe_steps(observed, from_file=from_file)
        yield from _describe_release(observed, decision)
        desired, active = observed.validated.desired, observed.clusters.get(decision.active)
        if desired and active and decision.pending and decision.stage is not Stage.ROLLING_BACK:
            yield from warming.forecast(desired.config, active, decision.pending)

    def blockers(self, decision: ServiceDecision, *, from_file: bool, sends: bool) -> Sequence[Blocker]:
        """Leaves out those that only repeat a step: that the cluster is created, or the config is sent."""
        found = () if from_file else decision.plan.blockers
        return [each for each in found if not (sends and each.reason == ServiceReason.DEPLOYING)]


def _first_services(observed: Observed, decision: ServiceDecision, settings: Settings) -> Iterator[Step]:
    """Yields the creation of the Services for the cluster that the decision creates."""
    owner = Owner(kind=kinds.RAY_SERVICE, obj=observed.service)
    for action in (action for step in decision.plan.steps for action in step.actions):
        if isinstance(action, Create) and action.kind is kinds.RAY_CLUSTER:
            managed = ManagedCluster(cluster=msgspec.convert(action.manifest, RayCluster))
            ctx = DecisionContext(observed=observed, settings=settings, owner=owner, clusters={})
            incremental = is_incremental(observed.service.spec)
            entrance = _first_routing(ctx, managed) if incremental else [desired_serve_service(ctx, managed)]
            for desired in filter(None, (*entrance, desired_head_service(ctx, managed))):
                for step in sync_child(owner, desired, None).steps:
                    yield replace(step, why="once the cluster serves")


def _deletions(observed: Observed, decision: ServiceDecision) -> Iterator[Step]:
    """Yields the deletion of each cluster that drains, is retired, or that the pending one will replace."""
    for name in decision.ending:
        yield delete_cluster(observed.clusters[name], "its requests in flight end first")
    causes = {name: "it is retired" for name, record in decision.records.items() if record.retired_at}
    if decision.phase is Phase.RUNNING and observed.validated.desired and decision.pending:
        if decision.stage is Stage.ROLLING_BACK:
            causes[decision.pending] = "the upgrade is rolled back"
        else:
            causes[decision.active] = f"RayCluster {decision.pending} replaces it"
    later = "it is deleted after the deletion delay, once its requests have ended"
    for name, cause in causes.items():
        if managed := observed.clusters.get(name):
            yield delete_cluster(managed, f"{cause}; {later}")


def _first_routing(ctx: DecisionContext, managed: ManagedCluster) -> list[Desired | None]:
    """Returns the backend and the route that a first cluster gets once it serves."""
    service = ctx.service
    backend = desired_backend_service(ctx, managed, names.backend_services(service.metadata.name)[0])
    if backend is None or why_too_wide(service, None):
        return []
    backends = [Backend(msgspec.convert(manifest(ctx.owner, backend), Child), 100)]
    parent = chosen_gateway(ctx) or own_gateway(service)
    return [backend, desired_route(ctx.observed, backends, parent, hostnames(service.metadata.annotations))]


def _describe_release(observed: Observed, decision: ServiceDecision) -> Iterator[str]:
    """Says whether a new version waits to be promoted, and for how long errors would roll it back."""
    given, release = observed.service.metadata.annotations, decision.state.release if decision.state else None
    pending, record = decision.pending, decision.records.get(decision.pending)
    held = given.get(PROMOTION) == MANUAL and given.get(PROMOTE) != pending and not (record and record.served)
    if held and decision.active and pending and decision.stage is not Stage.AWAITING_PROMOTION:
        yield f"RayCluster {pending} gets no traffic until {PROMOTE} names it"
    if release and not release.rolled_back and release.config != release.previous_config:
        until = f"until RayCluster {release.previous_cluster} is deleted"
        yield (
            f"the release is rolled back if over {max_error_percent(given)}% of an application's requests "
            f"get a 5xx, {'in its first minute' if release.previous_config else until}"
        )


def _describe_steps(observed: Observed, *, from_file: bool) -> Iterator[str]:
    """Says, for a manifest, how long an upgrade takes at least, and how much room it needs."""
    spec = observed.service.spec
    options = spec.upgrade_strategy and spec.upgrade_strategy.cluster_upgrade_options
    if not (from_file and options and is_incremental(spec) and observed.validated.desired):
        return
    surge, step = options.max_surge_percent, options.step_size_percent
    steps = 100 // surge * math.ceil(surge / step) + math.ceil(100 % surge / step)
    yield (
        f"an upgrade moves the traffic in {count(steps, 'step')}, at least {options.interval_seconds} s "
        f"apart, and needs room for a second head and {100 + surge}% of the Serve replicas"
    )
