"""Decides what share of the traffic each cluster gets next, and says what the upgrade waits for.

Under any strategy, the pending cluster gets traffic only once it is ready and its record says that it may
have some. It then gets all of it at once, or in the steps that `pacing` sets.
"""

from typing import NamedTuple

from controller_runtime.events import Event
from ray_operator.controllers.rayservice.model import DecisionContext, Roles
from ray_operator.controllers.rayservice.reasons import NEEDS_THE_USER, ServiceReason
from ray_operator.controllers.rayservice.traffic.way import Shares, Traffic
from ray_operator.controllers.rayservice.upgrade import pacing
from ray_operator.controllers.rayservice.upgrade.health import Health
from ray_operator.controllers.rayservice.upgrade.timeouts import upgrade_timeout
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.state.stored import IncrementalUpgrade, TimedOutUpgrade

_ABOUT_TO_SERVE = Blocker(ServiceReason.UPGRADING, "it is about to get traffic")
_TAKEN_BACK = Blocker(ServiceReason.UPGRADING, "it was retired, and is being taken back")


class Progress(NamedTuple):
    shares: Shares
    plan: Plan = Plan()
    """It has no steps. It says what is waited for, and when to look again."""
    incremental: IncrementalUpgrade | None = None
    """The step to store, while traffic moves in steps."""
    pending_may_serve: bool = False
    """The pending cluster's record is to say so. That is stored first, so whatever had traffic is drained."""
    timed_out: TimedOutUpgrade | None = None
    """Set in the reconcile in which the upgrade times out."""


def advance(
    ctx: DecisionContext, roles: Roles, active: Health, pending: Health, traffic: Traffic
) -> Progress:
    """Returns the next shares, given the health of the two clusters."""
    if not roles.pending or not (ctx.desired or roles.incremental):
        return Progress({roles.active: 100} if roles.active else {})
    timeout = upgrade_timeout(ctx, roles)
    if (record := ctx.stored_record(roles.pending)) and record.retired_at:
        pending = pending._replace(not_ready=_TAKEN_BACK)
    may_serve = not (pending.not_ready or timeout.expired)
    if not (may_serve and pending.served):
        pending = pending._replace(not_ready=pending.not_ready or _ABOUT_TO_SERVE)
    if roles.incremental:
        progress = _in_steps(ctx, roles.incremental, active, pending, traffic)
    else:
        progress = _at_once(roles, pending)
    if not timeout.expired:
        return progress._replace(plan=Plan.of(progress.plan, timeout.plan), pending_may_serve=may_serve)
    note = f"Gave up the upgrade to RayCluster {roles.pending}; the UpToDate condition says why"
    return progress._replace(
        plan=Plan.of(progress.plan, Event("UpgradeTimedOut", "Reconcile", note, warning=True)),
        timed_out=TimedOutUpgrade(
            spec_digest=ctx.observed.validated.digest, cause=progress.plan.blockers[0].text
        ),
    )


def _at_once(roles: Roles, pending: Health) -> Progress:
    """Leaves the traffic where it is until the pending cluster is ready, and then gives that all of it."""
    serving = roles.active if pending.not_ready else roles.pending
    reason = ServiceReason.UPGRADING if roles.active else ServiceReason.INITIALIZING
    blocker = _as(reason, pending.not_ready or _ABOUT_TO_SERVE).about(f"RayCluster {roles.pending}")
    return Progress({serving: 100} if serving else {}, Plan.of(blocker))


def _in_steps(
    ctx: DecisionContext, before: IncrementalUpgrade, active: Health, pending: Health, traffic: Traffic
) -> Progress:
    """Takes the next step once the last is in force. A cluster that fails loses its share at once."""
    now = ctx.observed.now
    active = pacing.until_recovered(before, active, pending, now)

    def shares_at(upgrade: IncrementalUpgrade) -> Shares:
        weight = pacing.routed_weight(upgrade, active, pending)
        return {upgrade.active: 100 - weight, upgrade.pending: weight}

    last = traffic.move(shares_at(before))
    routed = last.in_force and shares_at(before)[before.pending] == before.pending_weight
    seen = pacing.Situation(active, pending, routed, now)
    step = pacing.next_step(before, seen, may_step=ctx.desired is not None)
    after, shares = step.upgrade, shares_at(step.upgrade)
    doing = _describe(step, seen, last.problem)
    where = f"has {shares[after.pending]}% of the traffic and a capacity of {after.pending_capacity}%"
    blocker = doing._replace(message=f"RayCluster {after.pending} {where}; {doing.message}")
    # A step is stored first. The next reconcile sends the new capacity to Ray, or ends the upgrade.
    old, new = ((each.active_capacity, each.pending_capacity, each.finished) for each in (before, after))
    return Progress(shares, Plan.of(blocker, RequeueAfter(0) if old != new else None), after)


def _describe(step: pacing.NextStep, seen: pacing.Situation, problem: Blocker | None) -> Blocker:
    """Says what a step does or waits for. `problem` is what keeps the traffic from following."""
    upgrade = step.upgrade
    reason = ServiceReason.ROLLING_BACK if upgrade.rolling_back else ServiceReason.UPGRADING
    doing = Blocker(reason, step.doing or "its capacity is being raised")
    if step.awaits == upgrade.pending:
        doing = _as(reason, seen.pending.not_ready or doing)
    elif step.awaits:
        doing = _as(reason, seen.active.not_ready or doing).about(f"it waits for RayCluster {step.awaits}")
    if upgrade.failing_since or pacing.is_held_back(upgrade, seen.now):
        return doing._replace(reason=ServiceReason.CLUSTER_FAILED)
    if problem and problem.reason == ServiceReason.UPDATING:
        return problem._replace(reason=doing.reason)
    return problem or doing


def _as(reason: str, cause: Blocker) -> Blocker:
    """Gives the cause this reason, unless its own calls for the user."""
    return cause if cause.reason in NEEDS_THE_USER else cause._replace(reason=reason)
