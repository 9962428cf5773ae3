"""Brings back the version that served before, after a revert of the spec or a rollback for errors.

A retired cluster becomes the pending one again, and gets the traffic as any pending cluster does. A Serve
config takes the place of the spec's until it runs again.
"""

from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api.annotations import MAX_ERROR_PERCENT, max_error_percent
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, Records, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import last_good
from ray_operator.controllers.rayservice.spec import DesiredCluster, upgrades_enabled
from ray_operator.kube.times import seconds
from ray_operator.reconcile.plan import Blocker, Stuck
from ray_operator.state.stored import ClusterRecord, Release, TimedOutUpgrade


def roles_after_revert(
    ctx: DecisionContext,
    desired: DesiredCluster,
    roles: Roles,
    records: Records,
    timed_out: TimedOutUpgrade | None,
) -> Roles | None:
    """Takes back a retired cluster that runs just what the spec asks for, if neither of `roles` does."""
    if timed_out or ctx.suspends_clusters or not upgrades_enabled(ctx.service, ctx.settings):
        return None
    running = [name for name, record in records.items() if desired.is_run_by(record) and not record.rejected]
    if roles.active in running:
        return None
    if roles.pending in running:
        # One that was taken back stays. If the rules for a new cluster dropped it, it would be taken again.
        was_retired = records[roles.pending].returns or records[roles.pending].retired_at
        return Roles(roles.active, roles.pending, target=roles.pending) if was_retired else None
    retired = (name for name in running if records[name].served and _keeps_its_head(ctx.clusters[name]))
    return next((Roles(roles.active, name, name) for name in retired), None)


def _keeps_its_head(managed: ManagedCluster) -> bool:
    return managed.pods.head is not None and not (managed.head_is_leaving or managed.cluster.spec.suspend)


def is_going_back(ctx: DecisionContext, roles: Roles, release: Release | None) -> bool:
    """Whether the traffic moves to a version that had it before, which need not be tried step by step."""
    if release and release.rolled_back:
        return True
    record = ctx.stored_record(roles.pending)
    if not (record and record.returns) or roles.target != roles.pending:
        return False
    active, pending = (seconds(ctx.clusters[name].cluster.metadata.creation_timestamp) for name in roles.both)
    return pending < active


def roles_after_rollback(
    ctx: DecisionContext, roles: Roles, records: Records, release: Release | None
) -> Roles | None:
    """Returns the roles that keep the version before a release that was rolled back, or bring it back."""
    if not (release and release.rolled_back and (roles.active or release.previous_cluster in records)):
        return None
    verdict, previous = release.rolled_back, release.previous_cluster
    pending = previous if previous != roles.active and previous in records else ""
    restoring = roles.active == previous and last_good.to_restore(release, records.get(previous))
    target = previous if ctx.desired and ctx.desired.config.digest == restoring else ""
    what = "spec.serveConfigV2" if release.previous_config else f"RayCluster {release.cluster}"
    if previous not in records:
        state = f"RayCluster {previous} is gone, so revert the edit"
    elif release.previous_config:
        state = f"the last good config is {'being restored' if restoring else 'kept'}"
        if restoring and not target and ctx.clusters[previous].serve.secret_read:
            state = "the last good config is lost, so revert the edit"
    else:
        state = f"{'traffic returns to' if pending else 'traffic stays with'} RayCluster {previous}"
    message = (
        f"{what} is rolled back: application {verdict.application} answered {verdict.errors} of "
        f"{verdict.requests} requests with 5xx, which is more than the "
        f"{max_error_percent(ctx.service.metadata.annotations)}% of {MAX_ERROR_PERCENT}, and the version "
        f"before did not; {state}; the next edit tries again"
    )
    blocker = Blocker(ServiceReason.RELEASE_ROLLED_BACK, message, stuck=Stuck.FOR_GOOD)
    return Roles(roles.active, pending, target, blocker, returning=bool(pending))


def with_roles(records: Records, roles: Roles, release: Release | None) -> dict[str, ClusterRecord]:
    """Marks a retired cluster that has a role again, and one that has lost its role to a rollback."""
    marked = dict(records)
    for name, record in records.items():
        if name in roles.both and record.retired_at:
            marked[name] = replace(record, retired_at=0, returns=record.returns + 1, closes_connections=True)
        elif name not in roles.both and release and release.rolled_back and name == release.cluster:
            marked[name] = replace(record, rejected=True)
    return marked


def with_previous_config(ctx: DecisionContext, records: Records, release: Release | None) -> DecisionContext:
    """Returns the context, told which config to keep, and with that in the spec's place during a rollback."""
    if release is None or not release.previous_config or release.cluster not in ctx.clusters:
        return ctx
    ctx, managed = updated(ctx, previous_config=release.previous_config), ctx.clusters[release.cluster]
    digest = last_good.to_restore(release, records.get(managed.name))
    config = last_good.find(managed.serve.secret, managed.cluster, digest)
    if config is None or ctx.desired is None or ctx.desired.replaces:
        return ctx
    return ctx.asking_for(updated(ctx.desired, config=config, config_text_digest=config.digest))
