"""Holds a ready cluster until the user promotes it, and lets a promoted one serve with too few replicas."""

from msgspec.structs import replace

from ray_api.annotations import MANUAL, PROMOTE, PROMOTION
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, Roles
from ray_operator.controllers.rayservice.reasons import NEEDS_THE_USER, ServiceReason
from ray_operator.controllers.rayservice.serve.scaling import unscaled_digest
from ray_operator.controllers.rayservice.upgrade.health import Health
from ray_operator.reconcile.plan import Blocker
from ray_operator.resources import names, ports
from ray_operator.state.stored import ClusterRecord


def with_promotion(
    ctx: DecisionContext, roles: Roles, health: Health, records: dict[str, ClusterRecord]
) -> tuple[Health, dict[str, ClusterRecord]]:
    """Returns the pending cluster's health and all records, as the user's annotations change them."""
    record, given = records.get(roles.pending), ctx.service.metadata.annotations
    if record is None or ctx.desired is None or roles.active not in records:
        return health, records
    managed, promoted = ctx.clusters[roles.pending], given.get(PROMOTE) == roles.pending
    waits = given.get(PROMOTION) == MANUAL and not (record.served or health.not_ready)
    # To approve a cluster that was ready does not let the later steps of an upgrade overload it.
    approved = promoted and (record.approved or waits)
    if waits and not promoted:
        health = health._replace(not_ready=_awaiting(ctx, managed, record))
    elif promoted and not approved and _only_lacks_replicas(ctx, roles, health, record):
        health = health._replace(not_ready=None)
    return health, records | {roles.pending: replace(record, approved=approved)}


def _only_lacks_replicas(ctx: DecisionContext, roles: Roles, health: Health, record: ClusterRecord) -> bool:
    """Whether the pending cluster answers for each application, with the version that it is meant to run."""
    details = ctx.clusters[roles.pending].serve.details
    needs_the_user = health.not_ready and health.not_ready.reason in NEEDS_THE_USER
    if details is None or health.failure or needs_the_user or not health.has_capacity:
        return False
    # Replicas of a config that ran there before may still be the ones that answer.
    sent = unscaled_digest(record.sent_config)
    is_current = ctx.desired and sent == ctx.desired.config.digest and record.last_good_config in ("", sent)
    return bool(roles.returning or (is_current and roles.target == roles.pending)) and details.all_built


def _awaiting(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> Blocker:
    metadata = ctx.service.metadata
    host = f"{names.head_service(managed.cluster)}.{metadata.namespace}.svc"
    address = f"{'https' if record.proxy_tls else 'http'}://{host}:{record.proxy_port or ports.SERVE}"
    command = f"kubectl -n {metadata.namespace} annotate --overwrite rayservice {metadata.name}"
    message = f"it is ready to be tried at {address}; to promote it, run: {command} {PROMOTE}={managed.name}"
    return Blocker(ServiceReason.AWAITING_PROMOTION, message)
