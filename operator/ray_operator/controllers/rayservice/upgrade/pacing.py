"""Takes the next step of an incremental upgrade, or of its rollback.

Traffic moves to one cluster, the receiver: the pending one, or in a rollback the active one. While the
receiver has more capacity than traffic, it gets a step of traffic each interval. Then the other cluster's
capacity is lowered if the two add up to more than 100, and otherwise the receiver's is raised.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.limits import doubling
from ray_operator.controllers.rayservice.upgrade.health import Health
from ray_operator.state.stored import IncrementalUpgrade

SETTLE_SECONDS = 5
"""The least time from a change of weights to a cut in capacity. Gateways report it before they follow it."""
FAILURE_SECONDS = 10
"""How long a cluster may fail before the other gets its full capacity. It loses its traffic at once."""
GIVE_UP_SECONDS = 120
"""How long the active cluster may fail before the pending one replaces it. A head restarts within that."""
_FIRST_RETRY, _LONGEST_RETRY = 60.0, 1800.0


class Situation(NamedTuple):
    active: Health
    pending: Health
    routed: bool
    """The planned weights are in force."""
    now: float


class NextStep(NamedTuple):
    upgrade: IncrementalUpgrade
    doing: str = ""
    """What the upgrade does or waits for, in words that stay the same while it does."""
    awaits: str = ""
    """The cluster that has to become ready, if that is what it waits for."""


class _Share(NamedTuple):
    """One cluster's part in the upgrade."""

    name: str
    health: Health
    capacity: int
    weight: int


def routed_weight(upgrade: IncrementalUpgrade, active: Health, pending: Health) -> int:
    """Returns the pending cluster's weight in the route: the planned one, unless one cluster is worse off."""
    planned = upgrade.pending_weight
    ranks = [
        (active.failure is None, active.has_endpoint),
        (pending.served and pending.failure is None, planned > 0 and pending.has_endpoint),
    ]
    if ranks[0] == ranks[1] or (ranks[0][0] and ranks[1][0]):
        return planned
    return 100 if ranks[1] > ranks[0] else 0


def until_recovered(upgrade: IncrementalUpgrade, active: Health, pending: Health, now: float) -> Health:
    """Keeps the active cluster failed until it has all of its replicas, if the pending one has taken over."""
    failed = upgrade.failing_since and now >= upgrade.failing_since + FAILURE_SECONDS
    if failed and upgrade.pending_capacity == 100 and not (pending.not_ready or upgrade.rolling_back):
        return active._replace(
            failure=active.failure or (active.not_ready.message if active.not_ready else None)
        )
    return active


def is_under_way(upgrade: IncrementalUpgrade) -> bool:
    """Whether dropping the pending cluster now would cost requests or capacity."""
    return upgrade.pending_weight > 0 or upgrade.active_capacity < 100


def next_step(upgrade: IncrementalUpgrade, seen: Situation, *, may_step: bool) -> NextStep:
    """Returns the upgrade after this reconcile. Without `may_step`, only a failure changes anything."""
    upgrade = replace(upgrade, finished=False)
    if failed := _after_failure(upgrade, seen):
        return failed
    upgrade = replace(
        upgrade, failing_since=0, routed_at=_since(upgrade.routed_at, seen) if seen.routed else 0
    )
    if not may_step:
        return NextStep(upgrade, "it goes on once the spec is valid")
    # Without capacity it answers no request, so a Gateway that is broken need not hold it up.
    may_serve = seen.pending.served and (upgrade.pending_capacity or seen.routed)
    if upgrade.rolling_back and not is_under_way(upgrade) and not may_serve:
        return NextStep(replace(upgrade, finished=True), "it is about to be deleted")
    if not seen.routed:
        return NextStep(upgrade, "it waits for the Gateway to accept the route")
    return _step(upgrade, seen)


def _since(start: int, seen: Situation) -> int:
    """Returns the start of a wait: the stored one, unless there is none or it is in the future."""
    now = math.ceil(seen.now)
    return min(start or now, now)


def _after_failure(upgrade: IncrementalUpgrade, seen: Situation) -> NextStep | None:
    """Returns the step that follows if a cluster with traffic fails. The route has left it out already."""
    active, pending = seen.active, seen.pending
    since = _since(upgrade.failing_since, seen)
    failing = replace(upgrade, failing_since=since, routed_at=0)
    if pending.failure and upgrade.pending_weight:
        if pending.exists and seen.now < since + FAILURE_SECONDS:
            return NextStep(failing, f"it has failed: {pending.failure}")
        restarted = replace(
            failing,
            active_capacity=100,
            pending_weight=0,
            failing_since=0,
            failures=upgrade.failures + 1,
            failed_at=math.ceil(seen.now),
            failure=pending.failure,
        )
        return NextStep(restarted, f"it has failed: {pending.failure}")
    if active.failure and upgrade.pending_weight < 100 and seen.pending.served and not pending.failure:
        if seen.now >= since + FAILURE_SECONDS:
            failing = replace(failing, pending_capacity=100)
        if seen.now >= since + GIVE_UP_SECONDS:
            failing = replace(failing, pending_weight=100, finished=True)
        return NextStep(failing, f"RayCluster {upgrade.active} has failed: {active.failure}")
    return None


def _step(upgrade: IncrementalUpgrade, seen: Situation) -> NextStep:
    active = _Share(upgrade.active, seen.active, upgrade.active_capacity, 100 - upgrade.pending_weight)
    pending = _Share(upgrade.pending, seen.pending, upgrade.pending_capacity, upgrade.pending_weight)
    receiver, other = (active, pending) if upgrade.rolling_back else (pending, active)
    routed_for, surge = seen.now - upgrade.routed_at, upgrade.surge
    # After a failure, or an edit of the surge, there may be no room for what the two clusters have.
    if receiver.capacity > (most := max(receiver.weight, 100 + surge - other.capacity)):
        if routed_for >= SETTLE_SECONDS:
            upgrade = _with_capacity(upgrade, receiver, most)
        return NextStep(upgrade, f"the next step is to lower the capacity of RayCluster {receiver.name}")
    if receiver.weight < receiver.capacity:
        return _move_traffic(upgrade, seen, receiver, other)
    if receiver.capacity + other.capacity > 100:
        # A cluster without traffic may hold the very resources that the receiver waits for.
        if other.weight and receiver.health.not_ready:
            return NextStep(upgrade, awaits=receiver.name)
        in_a_hurry = other.health.failure or (upgrade.rolling_back and upgrade.failures and not other.weight)
        if routed_for >= max(SETTLE_SECONDS, 0 if in_a_hurry else upgrade.interval):
            upgrade = _with_capacity(upgrade, other, max(other.capacity - surge, other.weight))
    elif other.health.has_capacity and receiver.capacity < 100:
        return NextStep(
            _with_capacity(upgrade, receiver, min(receiver.capacity + surge, 100)), awaits=receiver.name
        )
    elif other.health.has_capacity:
        return NextStep(replace(upgrade, finished=True), "the last step is done")
    return NextStep(upgrade, f"the next step is to lower the capacity of RayCluster {other.name}")


def _move_traffic(upgrade: IncrementalUpgrade, seen: Situation, receiver: _Share, other: _Share) -> NextStep:
    if is_held_back(upgrade, seen.now):
        delay = round(_retry_delay(upgrade))
        return NextStep(
            upgrade, f"it failed ({upgrade.failure}), and gets no traffic for {delay} s after that"
        )
    if receiver.health.not_ready:
        return NextStep(upgrade, awaits=receiver.name)
    if seen.now >= upgrade.routed_at + upgrade.interval:
        weight = min(receiver.weight + upgrade.step, receiver.capacity)
        upgrade = replace(
            upgrade, pending_weight=100 - weight if upgrade.rolling_back else weight, routed_at=0
        )
    return NextStep(upgrade, f"traffic moves from RayCluster {other.name} in steps of {upgrade.step}%")


def is_held_back(upgrade: IncrementalUpgrade, now: float) -> bool:
    """Whether the pending cluster failed so recently that it is not given traffic again yet."""
    recent = upgrade.failures > 0 and upgrade.failed_at - 1 <= now < upgrade.failed_at + _retry_delay(upgrade)
    return recent and not upgrade.rolling_back


def _retry_delay(upgrade: IncrementalUpgrade) -> float:
    return doubling(_FIRST_RETRY, _LONGEST_RETRY, upgrade.failures)


def _with_capacity(upgrade: IncrementalUpgrade, share: _Share, capacity: int) -> IncrementalUpgrade:
    if share.name == upgrade.active:
        return replace(upgrade, active_capacity=capacity)
    return replace(upgrade, pending_capacity=capacity)
