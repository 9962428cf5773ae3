"""Warms a pending cluster: it starts as many replicas as the active one runs, before it gets any traffic.

Once the pending cluster has built its applications, it is sent its config with `min_replicas` raised to
those counts. Shortly after the switch it is sent the user's own bounds, and scales down as usual.

Where the config has no `autoscaling_config`, it gets a copy of the one that the new code declares. From Ray
2.51 that restarts the application, which has no traffic yet, and so would removing it: the copy stays. A
deployment of an external scaler gets its count as `num_replicas`, which lasts until the scaler sets another.

Ray's scale API would leave nothing behind, but it sets no floor, so Serve's autoscaler stops the idle
replicas of a model that loads slowly. `initial_replicas` is a floor only while `target_capacity` is rising.
"""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ray_api.annotations import PROMOTE
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import entries, scaling
from ray_operator.controllers.rayservice.serve.config import BEING_SENT, ConfigPlan
from ray_operator.rayclient.errors import summarize
from ray_operator.rayclient.serve import Autoscaling, Deployment, ServeDetails
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import Addition, ClusterRecord, Warming

HOLD_SECONDS = 30
"""How long the counts are kept after the switch. Serve's autoscaler averages the load over this time."""

_MOST_IF_AUTO = 100  # Ray's `max_replicas` under `num_replicas: auto`.


class Scalable(NamedTuple):
    """A deployment whose count follows the load. Its counts are before `target_capacity` applies."""

    entry: entries.Entry
    bounds: Autoscaling
    capacity: float | None
    """The config's own `target_capacity`."""

    def __str__(self) -> str:
        return f"{self.entry.application}/{self.entry.name}"

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def least(self) -> int:
        """The user's own lower bound. A cluster that starts with a capacity has `initial_replicas` as one."""
        initial = None if self.capacity is None else self.bounds.initial_replicas
        return self.bounds.min_replicas if initial is None else initial

    def on(self, details: ServeDetails) -> Deployment:
        return details.deployment(self.entry.application, self.entry.name)

    def within_bounds(self, replicas: int) -> int:
        return max(self.least, min(replicas, self.bounds.max_replicas))

    def to_match(self, serving: ServeDetails) -> int:
        """Returns the `min_replicas` that gives as many replicas as the serving cluster runs."""
        return self.within_bounds(math.ceil(self.on(serving).running * 100 / (self.capacity or 100)))


def _scalable(config: ServeConfig, additions: entries.Additions) -> Iterator[Scalable]:
    """Yields the deployments that the config and its additions let scale, if Ray accepts their bounds."""
    capacity = scaling.target_capacity(config, None)
    for entry in entries.add_to(msgspec.json.decode(config.json), additions):
        count, block = entry.options.get("num_replicas"), entry.options.get("autoscaling_config")
        if entry.scaled_externally:
            block = {"min_replicas": count, "max_replicas": sys.maxsize}
        if block and isinstance(block, dict):
            with suppress(msgspec.ValidationError):
                given = {"max_replicas": _MOST_IF_AUTO if count == "auto" else 1, **block}
                yield Scalable(entry, msgspec.convert(given, Autoscaling, strict=False), capacity)


def _with_all_bounds(
    config: ServeConfig, record: ClusterRecord, built: ServeDetails, external: set[tuple[str, str]]
) -> dict[str, dict[str, Addition]]:
    """Returns the record's additions, and those that put the bounds which Ray reports into the config."""
    additions = record.additions
    known = {(each.entry.application, each.entry.name) for each in _scalable(config, additions)}
    for application, app in entries.applications(config).items():
        live, code = built.applications.get(application), entries.code_key(app)
        for name, each in live.deployments.items() if live else ():
            options = each.deployment_config
            scaler = live and (live.external_scaler_enabled or (application, name) in external)
            if (application, name) not in known and (options.autoscaling_config or scaler):
                addition = Addition(
                    surge=additions.get(code, {}).get(name, Addition()).surge,
                    autoscaling=options.autoscaling_config,
                    replicas=0 if options.autoscaling_config else options.least,
                    instead_of=entries.count_key(entries.deployments(app).get(name, {})),
                )
                additions = entries.with_addition(additions, code, name, addition)
    return additions


def _scaled_externally(details: ServeDetails | None, record: ClusterRecord | None) -> set[tuple[str, str]]:
    """Returns the deployments whose count a scaler has set. Before 2.53 Ray has no flag that says so."""
    additions = record.additions if record else {}
    return {
        (application, name)
        for application, app in (details.applications.items() if details else ())
        for name, each in app.deployments.items()
        if app.external_scaler_enabled is not False and not each.deployment_config.autoscaling_config
        if each.target_num_replicas > each.deployment_config.least
        or additions.get(entries.code_key(app.deployed_app_config or {}), {}).get(name, Addition()).replicas
    }


def forecast(config: ServeConfig, active: ManagedCluster, pending: str) -> Iterator[str]:
    """Yields what `plan` says about the upgrade to `pending`. It takes the bounds in code to stay."""
    serving, record = active.serve.details, active.stored_record() or ClusterRecord(v=1)
    if serving is None:
        return
    additions = _with_all_bounds(config, record, serving, _scaled_externally(serving, record))
    counts = [
        f"{scaling.replicas_at(replicas, each.capacity)} replicas of {each}"
        for each in _scalable(config, additions)
        if (replicas := each.to_match(serving)) > 1
    ]
    if counts:
        yield f"RayCluster {pending} takes all traffic once it has room for {listing(counts)}, and runs them"


def warm_up(ctx: DecisionContext, roles: Roles, config: ConfigPlan) -> ConfigPlan:
    """Adds warming to what was decided about the pending cluster's config."""
    details, desired = ctx.clusters[roles.pending].serve.details, ctx.desired
    if roles.active not in ctx.clusters or details is None or desired is None or config.record.rollback:
        return config
    # A config that is sent during a build starts that build again.
    built = details.all_built and not details.deploy_failed
    has_config = scaling.unscaled_digest(config.record.sent_config) == desired.config.digest
    if not (built and has_config and details.deployed_hash == config.record.deployed_hash):
        return config
    return _Warmer(ctx, roles, details, desired.config, config).decide()


class _Warmer:
    """Collects one `ConfigPlan`. It changes nothing but its own attributes."""

    def __init__(
        self,
        ctx: DecisionContext,
        roles: Roles,
        details: ServeDetails,
        config: ServeConfig,
        decided: ConfigPlan,
    ) -> None:
        active, pending = ctx.clusters[roles.active], ctx.clusters[roles.pending]
        self._ctx, self._active, self._pending, self._details = ctx, active, pending, details
        self._config, self._decided, record = config, decided, decided.record
        external = _scaled_externally(active.serve.details, active.stored_record())
        waits_to_return = record.returns and not (roles.incremental and roles.incremental.pending_weight)
        # Once it may have traffic, its counts are final, and an addition would restart replicas that serve.
        self._is_final = record.served and not waits_to_return
        self._additions = (
            record.additions if self._is_final else _with_all_bounds(config, record, details, external)
        )
        self._deployments = list(_scalable(config, self._additions))
        keys = {each.key for each in self._deployments}
        self._counted_for = record.warming.counted_for if record.warming else ""
        self._floors = {key: count for key, count in record.min_replicas.items() if key in keys}
        # A cap has done its work once Ray runs the config that has it.
        self._capped = set(record.capped) & keys if decided.problem else set()
        # To approve a cluster that was ready is no leave to go on with fewer replicas.
        self._promoted = ctx.service.metadata.annotations.get(PROMOTE) == pending.name and not record.approved

    def decide(self) -> ConfigPlan:
        before, needed = self._decided.record, self._needed()
        if needed is not None:
            self._counted_for = self._config.digest
            self._follow(needed)
        problem, why = self._decided.problem, self._why_waiting()
        if why and (problem is None or problem.reason == ServiceReason.DEPLOYING):
            problem = why.adding(f"to go on with fewer, set the annotation {PROMOTE} to {self._pending.name}")
        record, plan = self._record(), self._decided.plan
        if not scaling.is_sent(record):  # The record is stored now, and the next reconcile sends the config.
            problem = problem or BEING_SENT
            plan = Plan.of(plan, RequeueAfter(0) if scaling.is_sent(before) else None)
        return self._decided._replace(plan=plan, record=record, problem=problem)

    def _needed(self) -> dict[str, int] | None:
        """Returns the counts that the traffic calls for. None if they are unknown, or are final."""
        serving, record = self._active.serve.details, self._decided.record
        if not self._deployments or (self._is_final and not self._promoted):
            return None
        if self._promoted or not self._ctx.observed.endpoints:  # Without one, waiting protects nothing.
            return {each.key: each.least for each in self._deployments}
        if serving is None:
            return None
        needed = {each.key: each.to_match(serving) for each in self._deployments}
        # A revert is quick unless Serve has scaled the old cluster down meanwhile.
        for each in self._deployments if record.returns and record.capacity is None else ():
            has_enough = each.on(self._details).running >= self._at_capacity(needed[each.key])
            if has_enough and each.key not in self._floors:
                needed[each.key] = each.least
        return needed

    def _follow(self, needed: Mapping[str, int]) -> None:
        """Raises the floors to these counts, and stops waiting for replicas that are no longer needed."""
        crowded = all(needed[each.key] == each.least for each in self._deployments) and self._is_crowded()
        for each in self._deployments:
            need, floor = needed[each.key], self._floors.get(each.key, each.least)
            live = each.on(self._details)
            has = live.running if self._promoted else live.placed
            has_enough = need == each.least or has >= self._at_capacity(need)
            if need > floor:
                self._floors[each.key] = self._in_gangs(each, need, up=True)
            elif need < floor and crowded:
                self._cap(each, need)
            elif need < floor and has_enough and has < self._at_capacity(floor):
                fits = math.floor(has * 100 / (self._details.target_capacity or 100))
                self._cap(each, self._in_gangs(each, max(fits, need), up=False))

    def _is_crowded(self) -> bool:
        """Whether a deployment has no room for its own minimum, which the warmed ones may have taken."""
        own = {str(each): each.least for each in self._deployments}
        return any(self._floors.get(each.key, 0) > each.least for each in self._deployments) and any(
            each.placed < self._at_capacity(own.get(f"{application}/{name}", each.deployment_config.least))
            for application, app in self._details.applications.items()
            for name, each in app.deployments.items()
        )

    def _cap(self, deployment: Scalable, replicas: int) -> None:
        """Sets both bounds to this count. A lower `min_replicas` alone would leave Ray's target as it is."""
        self._floors[deployment.key] = replicas
        self._capped.add(deployment.key)

    def _in_gangs(self, deployment: Scalable, replicas: int, *, up: bool) -> int:
        """Rounds a count to a multiple of the gang size, since Ray accepts no other bound."""
        gang = deployment.on(self._details).deployment_config.gang_scheduling_config
        size = max(gang.gang_size, 1) if gang else 1
        return deployment.within_bounds((replicas + (size - 1 if up else 0)) // size * size)

    def _at_capacity(self, replicas: int) -> int:
        return scaling.replicas_at(replicas, self._details.target_capacity)

    def _why_waiting(self) -> Blocker | None:
        active = self._active
        if self._deployments and not self._decided.record.served and self._counted_for != self._config.digest:
            why = active.serve.error or "Ray has not answered yet"
            message = f"it waits to learn how many replicas RayCluster {active.name} runs: {why}"
            return Blocker(ServiceReason.DEPLOYING, message, quote=active.serve.quote)
        short = {}
        for each in self._deployments:
            live, floor = each.on(self._details), self._at_capacity(self._floors.get(each.key, 0))
            if live.running < floor:
                short[f"{each} has {live.running} of {floor}"] = live
        if short:
            message = f"it is starting as many replicas as RayCluster {active.name} runs: {listing([*short])}"
        elif self._is_crowded():
            message = "a deployment waits for room, which the warmed ones may have taken"
        else:
            return None
        if not short or any(live.placed < live.target_num_replicas for live in short.values()):
            message += "; if there is no room, raise a worker group's replicas or maxReplicas, or add nodes"
        quote = next((live.message for live in short.values() if live.message), "")
        return Blocker(ServiceReason.DEPLOYING, message, quote=summarize(quote))

    def _record(self) -> ClusterRecord:
        record = self._decided.record
        warmed = [each for each in self._deployments if each.key in self._floors]
        # Putting back `initial_replicas`, or a lower `num_replicas`, would make Ray drop to it under traffic.
        afterwards = {
            each.key: self._floors[each.key] if each.entry.scaled_externally else each.least
            for each in warmed
            if each.entry.scaled_externally or each.bounds.initial_replicas is not None
        }
        # An application gets all of its additions at once, so that it restarts at most once.
        apps = entries.applications(self._config)
        codes = {entries.code_key(apps[each.entry.application]) for each in warmed}
        state = Warming(counted_for=self._counted_for, afterwards=afterwards)
        return replace(
            record,
            additions=record.additions
            | {code: each for code, each in self._additions.items() if code in codes},
            min_replicas=self._floors,
            capped=tuple(sorted(self._capped)),
            warming=None if state == Warming() else state,
        )


def end_warming(
    ctx: DecisionContext, roles: Roles, active: ManagedCluster, record: ClusterRecord
) -> tuple[ClusterRecord, Plan]:
    """Returns the active cluster's record, with the user's own bounds once the traffic has moved over."""
    details, desired = active.serve.details, ctx.desired if active.name == roles.target else None
    if roles.pending and record.capacity is not None:
        # An incremental upgrade that is rolled back needs its counts again.
        return _keeping_external_counts(record, details), Plan()
    if record.warming:
        if record.min_replicas and (wait := _until_traffic_has_moved(ctx, roles)) > 0:
            message = f"RayCluster {active.name} keeps its replicas until the traffic has moved over to it"
            return record, Plan.of(Blocker(ServiceReason.UPDATING, message), RequeueAfter(wait))
        record = replace(record, min_replicas=record.warming.afterwards, capped=(), warming=None)
    if details and not details.app_configs:
        record = replace(record, min_replicas={}, additions={})  # A new head has no replicas to keep.
    if record.min_replicas and desired and desired.config.digest != record.last_good_config:
        unedited = {each.key for each in _scalable(desired.config, record.additions)}
        record = replace(record, min_replicas={k: v for k, v in record.min_replicas.items() if k in unedited})
    return record, Plan()


def _keeping_external_counts(record: ClusterRecord, details: ServeDetails | None) -> ClusterRecord:
    """Makes a scaler's counts `num_replicas` before a cut in capacity, which makes Ray go back to that."""
    if details is None or not record.sent_config or scaling.capacity_in(record.sent_config) is not None:
        return record
    for application, name in _scaled_externally(details, record):
        app = details.app_configs.get(application, {})
        target = details.deployment(application, name).target_num_replicas
        code, own = entries.code_key(app), entries.count_key(entries.deployments(app).get(name, {}))
        before = record.additions.get(code, {}).get(name, Addition())
        addition = Addition(
            surge=before.surge or entries.SURGE_PERCENT,  # Naming it can restart its replicas.
            replicas=math.ceil(target * 100 / (details.target_capacity or 100)),
            instead_of=before.instead_of if before.replicas else own,
        )
        record = replace(record, additions=entries.with_addition(record.additions, code, name, addition))
    return record


def _until_traffic_has_moved(ctx: DecisionContext, roles: Roles) -> float:
    now = ctx.observed.now
    others = (each for name, each in ctx.clusters.items() if name not in (roles.active, roles.pending))
    replaced = [record for each in others if (record := each.stored_record()) and record.served]
    return max(((record.retired_at or now) + HOLD_SECONDS - now for record in replaced), default=0)
