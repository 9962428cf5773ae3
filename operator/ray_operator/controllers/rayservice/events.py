"""The events that say in words what a change of a RayService's clusters means for its traffic."""

from collections.abc import Iterator

from controller_runtime.events import Event
from ray_api.annotations import PROMOTE
from ray_api.rayservice import RayServiceStatus
from ray_operator.controllers.rayservice.model import ServiceDecision, named_in
from ray_operator.controllers.rayservice.upgrade.stage import Stage, stage_of


def upgrade_events(
    old: RayServiceStatus, new: RayServiceStatus, decision: ServiceDecision
) -> Iterator[Event]:
    (was_active, was_pending), (active, pending) = named_in(old), named_in(new)
    before, after = (stage_of(each, decision.state, decision.records) for each in (old, new))
    if not was_active or not active:
        return
    if active != was_active:
        note = (
            f"All new requests now go to RayCluster {active}. RayCluster {was_active} is retired, "
            "and is deleted after its deletion delay, once its requests have ended"
        )
        yield Event("SwitchedTraffic", "Update", note)
    elif after is Stage.AWAITING_PROMOTION and before is not after:
        note = f"RayCluster {pending} is ready, and gets no traffic until {PROMOTE} names it"
        yield Event("AwaitingPromotion", "Update", note)
    elif before.has_pending and not after.has_pending:
        note = f"The upgrade to RayCluster {was_pending} is rolled back. RayCluster {active} has all traffic"
        yield Event("RolledBackUpgrade", "Update", note)
