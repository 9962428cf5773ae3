"""Finds the roles of the clusters that a restore or `--cascade=orphan` left, which no status names."""

from controller_runtime.objects import controller_of
from ray_api.annotations import NUM_WORKER_GROUPS
from ray_operator.controllers.rayservice.model import DecisionContext, Records, Roles, named_in


def with_restored_clusters(ctx: DecisionContext, records: Records, roles: Roles) -> Roles:
    """Gives each role that has no cluster to a restored one. Those that get no role are retired."""
    named = any(named_in(ctx.service.status))
    # Clusters are adopted before status is written, so without a status those that we own count too.
    restored = [
        name
        for name, record in records.items()
        if name not in (roles.active, roles.pending)
        and not record.retired_at
        and (not named or controller_of(ctx.clusters[name].cluster) is None)
    ]
    if not restored:
        return roles

    def matches_spec(name: str) -> bool:
        desired = ctx.desired
        return bool(desired and desired.fits(records[name]))

    def was_active(name: str) -> bool:
        return NUM_WORKER_GROUPS in ctx.clusters[name].cluster.metadata.annotations

    # Creation times are no guide, since a restore renews them. In an upgrade, the active cluster is outdated.
    served = [name for name in restored if records[name].served]
    active = roles.active or min(
        served, key=lambda name: (not was_active(name), matches_spec(name)), default=""
    )
    if roles.pending in ctx.observed.clusters:
        return Roles(active, roles.pending)
    upgrading = not (active in records and matches_spec(active))
    candidates = [
        name
        for name in restored
        if name != active and (not records[name].served or (upgrading and matches_spec(name)))
    ]
    return Roles(active, max(candidates, key=matches_spec, default=roles.pending))
