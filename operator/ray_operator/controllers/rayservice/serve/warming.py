"""Warms a pending cluster: it starts as many autoscaled replicas as the active one runs, before any traffic.

Once the pending cluster has built its applications, it is sent its config with `min_replicas` raised to
those counts. Shortly after the switch it is sent the config as the user wrote it, and scales down as usual.

Ray also treats `initial_replicas` as a minimum, but only while `target_capacity` is rising, and it does not
scale that number when a config changes. `min_replicas` holds at any capacity, and can be put back.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api.annotations import UPGRADE_TIMEOUT
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import scaling
from ray_operator.controllers.rayservice.serve.config import ConfigPlan
from ray_operator.controllers.rayservice.spec import duration
from ray_operator.kube.times import seconds, start_of_wait, timestamp
from ray_operator.rayclient.errors import summarize
from ray_operator.rayclient.serve import Autoscaling, Deployment, ServeDetails
from ray_operator.reconcile.plan import Blocker, Part, Plan, RequeueAfter
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import ClusterRecord, Warming

WAIT_SECONDS = 600
"""How long replicas may wait for room. Those that are starting on a node get three times as long."""
HOLD_SECONDS = 30
"""How long the counts are kept after the switch. Serve's autoscaler averages the load over this time."""

_MOST_IF_AUTO = 100  # Ray's `max_replicas` under `num_replicas: auto`.


class Autoscaled(NamedTuple):
    """A deployment whose bounds the Serve config gives. Its counts are before `target_capacity` applies."""

    key: str
    application: str
    name: str
    bounds: Autoscaling
    capacity: float | None
    """The config's own `target_capacity`."""

    def __str__(self) -> str:
        return f"{self.application}/{self.name}"

    @property
    def least(self) -> int:
        """The user's own lower bound. A cluster that starts with a capacity has `initial_replicas` as one."""
        initial = None if self.capacity is None else self.bounds.initial_replicas
        return self.bounds.min_replicas if initial is None else initial

    def on(self, details: ServeDetails) -> Deployment:
        app = details.applications.get(self.application)
        return (app.deployments.get(self.name) if app else None) or Deployment()

    def within_bounds(self, replicas: int) -> int:
        return max(self.least, min(replicas, self.bounds.max_replicas))

    def to_match(self, serving: ServeDetails) -> int:
        """Returns the `min_replicas` that gives as many replicas as the serving cluster runs."""
        return self.within_bounds(math.ceil(self.on(serving).running * 100 / (self.capacity or 100)))


def autoscaled(config: ServeConfig) -> Iterator[Autoscaled]:
    """Yields the deployments that can be warmed, without any whose bounds Ray would refuse."""
    capacity = scaling.target_capacity(config, None)
    for entry in scaling.autoscaled_entries(msgspec.json.decode(config.json)):
        given = {"max_replicas": _MOST_IF_AUTO if entry.auto else 1, **entry.autoscaling}
        with suppress(msgspec.ValidationError):
            bounds = msgspec.convert(given, Autoscaling, strict=False)
            yield Autoscaled(entry.key, entry.application, entry.deployment, bounds, capacity)


def not_warmable(config: ServeConfig, details: ServeDetails) -> dict[tuple[str, str], Deployment]:
    """Returns the deployments that only their code autoscales, by application and name.

    An `autoscaling_config` of ours would replace the code's, and from Ray 2.56 removing it again restarts
    every replica of the application.
    """
    in_config = {(each.application, each.name) for each in autoscaled(config)}
    return {
        (application, name): each
        for application, app in details.applications.items()
        for name, each in app.deployments.items()
        if each.deployment_config.autoscaling_config and (application, name) not in in_config
    }


def why_not_warmed(names: list[str]) -> str:
    return (
        f"a new cluster takes traffic with only the initial replicas of {listing(names)}, because "
        "spec.serveConfigV2 has no autoscaling_config there; copy it from the code, and upgrades will "
        "start as many replicas as are serving"
    )


def forecast(config: ServeConfig, serving: ServeDetails, *, pending: str) -> Iterator[str]:
    """Yields what `plan` says about the upgrade to `pending`, or about any later one if that is empty."""
    counts = [
        f"{scaling.replicas_at(replicas, each.capacity)} replicas of {each}"
        for each in autoscaled(config)
        if (replicas := each.to_match(serving)) > each.least
    ]
    if pending and counts:
        yield f"RayCluster {pending} takes the traffic once it runs {listing(counts)}"
    if names := ["/".join(key) for key in not_warmable(config, serving)]:
        yield why_not_warmed(names)


def warm_up(ctx: DecisionContext, roles: Roles, pending: ManagedCluster, config: ConfigPlan) -> ConfigPlan:
    """Adds warming to what was decided about the pending cluster's config."""
    active, details, desired = ctx.clusters.get(roles.active), pending.serve.details, ctx.desired
    if active is None or details is None or desired is None or config.record.rollback:
        return config
    # A config that is sent during a build starts that build again.
    built = all(app.deployments for app in details.applications.values()) and not details.deploy_failed
    has_config = scaling.unscaled_digest(config.record.sent_config) == desired.config.digest
    if not (built and has_config and details.deployed_hash == config.record.deployed_hash):
        return config
    return _Warmer(ctx, active, pending, details, desired.config, config).decide()


class _Warmer:
    """Collects one `ConfigPlan`. It changes nothing but its own attributes."""

    def __init__(
        self,
        ctx: DecisionContext,
        active: ManagedCluster,
        pending: ManagedCluster,
        details: ServeDetails,
        config: ServeConfig,
        decided: ConfigPlan,
    ) -> None:
        self._ctx, self._active, self._pending, self._details = ctx, active, pending, details
        self._config, self._decided = config, decided
        self._deployments = list(autoscaled(config))
        record, keys = decided.record, {each.key for each in self._deployments}
        self._state = record.warming or Warming()
        self._floors = {key: count for key, count in record.min_replicas.items() if key in keys}
        # A cap has done its work once Ray runs the config that has it.
        self._capped = set(record.capped) & keys if decided.problem else set()
        self._parts: list[Part] = []

    def decide(self) -> ConfigPlan:
        before, now = self._decided.record, self._ctx.observed.now
        self._report_not_warmable()
        needed = self._needed()
        self._raise_floors(needed or {})
        deadline = self._deadline()
        if deadline is not None and now >= deadline:
            self._stop_waiting(only_running=now >= deadline + 2 * WAIT_SECONDS)
        elif needed is not None:
            self._lower_floors(needed, only_running=False)
        problem = self._decided.problem
        if why := self._why_waiting():
            since = self._since() or math.ceil(now)
            self._state = replace(self._state, waiting_since=since)
            if problem is None or problem.reason == ServiceReason.DEPLOYING:
                problem = why.adding(self._what_ends_the_wait())
        else:
            self._state = replace(self._state, waiting_since=0)
        record = self._record()
        if not scaling.is_sent(record):  # The record is stored now, and the next reconcile sends the config.
            problem = problem or Blocker(ServiceReason.DEPLOYING, "the Serve config is being sent")
            self._parts.append(RequeueAfter(0) if scaling.is_sent(before) else None)
        plan = Plan.of(self._decided.plan, *self._parts)
        return self._decided._replace(plan=plan, record=record, problem=problem)

    def _needed(self) -> dict[str, int] | None:
        """Returns the counts that the active cluster calls for. None if they are unknown, or are final."""
        serving = self._active.serve.details
        if not self._deployments or self._decided.record.served or self._state.timed_out:
            return None
        if not self._ctx.observed.endpoints:  # Nothing is being served, so waiting protects nothing.
            needed = {each.key: each.least for each in self._deployments}
        elif serving:
            needed = {each.key: each.to_match(serving) for each in self._deployments}
        else:
            return None
        self._state = replace(self._state, counted_for=self._config.digest)
        return needed

    def _raise_floors(self, needed: Mapping[str, int]) -> None:
        for each in self._deployments:
            if needed.get(each.key, 0) > self._floors.get(each.key, each.least):
                self._floors[each.key] = self._in_gangs(each, needed[each.key], up=True)

    def _lower_floors(self, needed: Mapping[str, int], *, only_running: bool) -> list[str]:
        """Stops waiting for replicas that have no room and are not needed. Describes what it lowered."""
        lowered = []
        for each in self._deployments:
            live, floor = each.on(self._details), self._floors.get(each.key, 0)
            has = live.running if only_running else live.placed
            if has < self._at_capacity(floor) and needed[each.key] < floor:
                fits = math.floor(has * 100 / (self._details.target_capacity or 100))
                if self._at_capacity(needed[each.key]) <= has or needed[each.key] == each.least:
                    lowered.append(f"{each} has {has} of {self._at_capacity(floor)}")
                    self._cap(each, self._in_gangs(each, max(fits, needed[each.key]), up=False))
        return lowered

    def _stop_waiting(self, *, only_running: bool) -> None:
        least = {each.key: each.least for each in self._deployments}
        lowered = self._lower_floors(least, only_running=only_running)
        if self._lacks_room_for_a_minimum():  # The extra replicas of another deployment may have taken it.
            for each in self._extra_replicas():
                lowered.append(f"{each} is back at {self._at_capacity(each.least)}")
                self._cap(each, each.least)
        if self._is_uncounted():
            lowered.append(f"RayCluster {self._active.name} has not said how many it runs")
        if lowered:
            note = (
                f"RayCluster {self._pending.name} will take traffic with fewer replicas than are serving, "
                f"after a wait of {WAIT_SECONDS // 60} minutes: {listing(lowered)}"
            )
            self._parts.append(Event("WarmUpTimedOut", "Reconcile", note, warning=True))
        self._state = replace(self._state, timed_out=True)

    def _extra_replicas(self) -> list[Autoscaled]:
        return [each for each in self._deployments if self._floors.get(each.key, 0) > each.least]

    def _lacks_room_for_a_minimum(self) -> bool:
        own = {(each.application, each.name): each.least for each in self._deployments}
        return any(
            each.placed < self._at_capacity(own.get((application, name), each.deployment_config.least))
            for application, app in self._details.applications.items()
            for name, each in app.deployments.items()
        )

    def _cap(self, deployment: Autoscaled, replicas: int) -> None:
        """Sets both bounds to this count. A lower `min_replicas` alone would leave Ray's target as it is."""
        self._floors[deployment.key] = replicas
        self._capped.add(deployment.key)

    def _in_gangs(self, deployment: Autoscaled, replicas: int, *, up: bool) -> int:
        """Rounds a count to a multiple of the gang size, since Ray accepts no other bound."""
        gang = deployment.on(self._details).deployment_config.gang_scheduling_config
        size = max(gang.gang_size, 1) if gang else 1
        return deployment.within_bounds((replicas + (size - 1 if up else 0)) // size * size)

    def _at_capacity(self, replicas: int) -> int:
        return scaling.replicas_at(replicas, self._details.target_capacity)

    def _is_uncounted(self) -> bool:
        final = self._decided.record.served or self._state.timed_out
        return bool(self._deployments) and not final and self._state.counted_for != self._config.digest

    def _why_waiting(self) -> Blocker | None:
        if self._is_uncounted():
            why = self._active.serve.error or "Ray has not answered yet"
            message = f"it waits to learn how many replicas RayCluster {self._active.name} runs: {why}"
            return Blocker(ServiceReason.DEPLOYING, message, quote=self._active.serve.quote)
        short = {
            f"{each} has {live.running} of {floor}": live.message
            for each in self._deployments
            if (live := each.on(self._details)).running
            < (floor := self._at_capacity(self._floors.get(each.key, 0)))
        }
        if not short:
            crowded = self._extra_replicas() and self._lacks_room_for_a_minimum()
            message = "a deployment waits for room, which the warmed ones may have taken"
            return Blocker(ServiceReason.DEPLOYING, message) if crowded else None
        counts = (
            f"it is starting as many replicas as RayCluster {self._active.name} runs: {listing([*short])}"
        )
        return Blocker(
            ServiceReason.DEPLOYING, counts, quote=summarize(next(filter(None, short.values()), ""))
        )

    def _since(self) -> int:
        created = seconds(self._pending.cluster.metadata.creation_timestamp)
        since = self._state.waiting_since
        return since and math.ceil(start_of_wait(since, self._ctx.observed.now, created=created))

    def _deadline(self) -> float | None:
        """None before the wait begins, and if only the user's own timeout is to end it."""
        since, record = self._since(), self._decided.record
        # Between the steps of an incremental upgrade, giving up would stop or overload replicas that serve.
        has_traffic = record.served and record.capacity is not None
        if not since or has_traffic or duration(self._ctx.service, UPGRADE_TIMEOUT):
            return None
        return since + WAIT_SECONDS

    def _what_ends_the_wait(self) -> str:
        if (deadline := self._deadline()) is None:
            return f"the upgrade waits for that, and only {UPGRADE_TIMEOUT} limits the wait"
        return f"from {timestamp(deadline)} on, the upgrade goes on with the replicas that have room"

    def _report_not_warmable(self) -> None:
        serving = self._active.serve.details
        if self._state.reported or serving is None:
            return
        running = {key: each.running for key, each in not_warmable(self._config, serving).items()}
        fewer = [
            "/".join(key)
            for key, each in not_warmable(self._config, self._details).items()
            if len(each.replicas) < running.get(key, 0)
        ]
        if fewer:
            why = why_not_warmed(fewer)
            self._parts.append(Event("NotWarmed", "Reconcile", why[0].upper() + why[1:], warning=True))
            self._state = replace(self._state, reported=True)

    def _record(self) -> ClusterRecord:
        # Putting `initial_replicas` back would make Ray drop to it at once, under traffic.
        afterwards = {
            each.key: each.least
            for each in self._deployments
            if each.key in self._floors and each.bounds.initial_replicas is not None
        }
        state = replace(self._state, afterwards=afterwards)
        return replace(
            self._decided.record,
            min_replicas=self._floors,
            capped=tuple(sorted(self._capped)),
            warming=None if state == Warming() else state,
        )


def end_warming(
    ctx: DecisionContext, roles: Roles, active: ManagedCluster, record: ClusterRecord
) -> tuple[ClusterRecord, Plan]:
    """Returns the active cluster's record, with the user's own bounds once the traffic has moved over."""
    if roles.pending and record.capacity is not None:
        return record, Plan()  # An incremental upgrade that is rolled back needs its counts again.
    if record.warming:
        if record.min_replicas and (wait := _until_traffic_has_moved(ctx, roles)) > 0:
            message = f"RayCluster {active.name} keeps its replicas until the traffic has moved over to it"
            return record, Plan.of(Blocker(ServiceReason.UPDATING, message), RequeueAfter(wait))
        record = replace(record, min_replicas=record.warming.afterwards, capped=(), warming=None)
    details, desired = active.serve.details, ctx.desired if active.name == roles.target else None
    if record.min_replicas and details and not details.app_configs:
        record = replace(record, min_replicas={})  # A new head starts with `initial_replicas` again.
    if record.min_replicas and desired and desired.config.digest != record.last_good_config:
        unedited = {each.key for each in autoscaled(desired.config)}
        record = replace(record, min_replicas={k: v for k, v in record.min_replicas.items() if k in unedited})
    return record, Plan()


def _until_traffic_has_moved(ctx: DecisionContext, roles: Roles) -> float:
    now = ctx.observed.now
    others = (each for name, each in ctx.clusters.items() if name not in (roles.active, roles.pending))
    replaced = [record for each in others if (record := each.stored_record()) and record.served]
    return max(((record.retired_at or now) + HOLD_SECONDS - now for record in replaced), default=0)
