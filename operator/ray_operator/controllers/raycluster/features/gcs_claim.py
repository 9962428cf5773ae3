"""Creates and grows the claim of the `rocksdb` backend, and decides whether the cluster owns it."""

from collections.abc import Iterator

from controller_runtime.events import Event
from controller_runtime.objects import controller_of, is_controlled_by, owner_reference
from ray_api import labels
from ray_api.alpha import RETAIN, GcsStorage
from ray_api.quantity import parse_quantity
from ray_api.queries import gcs_storage
from ray_operator.controllers.raycluster import faults
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import RAY_CLUSTER
from ray_operator.kube.pod_health import is_running
from ray_operator.kube.times import seconds
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.ownership import adoption_patch, name_conflict
from ray_operator.reconcile.plan import (
    Blocker,
    Create,
    Part,
    Patch,
    Plan,
    Remark,
    RequeueAfter,
    Step,
    StepType,
)
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.resources import claims, names
from ray_operator.resources.claims import CLAIM, Claim
from ray_operator.settings import Settings

_FIELD = "spec.gcsFaultToleranceOptions.storage"
_SUBJECT = "PVC"  # As in KubeRay's events.
_POLL = RequeueAfter(10.0)  # Only claims with the cluster's label are watched.


class ClaimStep(StepType):
    CREATE = "create PersistentVolumeClaim {}"
    SET_OWNER = "change the owner of PersistentVolumeClaim {}"
    GROW = "expand PersistentVolumeClaim {}"


class GcsClaim(Feature):
    kinds = (CLAIM,)

    def names(self, observed: Observed, settings: Settings) -> Iterator[ChildKey]:
        cluster = observed.cluster
        if not (users := gcs_storage(cluster.spec).claim_name):
            yield CLAIM, names.gcs_claim(cluster.metadata.name)
        elif not _head_runs(observed.own_pods) and not observed.validated.refuses(faults.GCS):
            yield CLAIM, users

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        if ctx.observed.validated.refuses(faults.GCS):
            return FeaturePlan()
        storage, name = gcs_storage(ctx.cluster.spec), names.gcs_claim(ctx.pod_context.name)
        live: Claim | None = found.objects.get((CLAIM, name))
        if not found.wanted or storage.claim_name:
            missing = found.wanted and _check_users_claim(ctx, found, storage.claim_name or "")
            return FeaturePlan(Plan.of(missing or None, _give_up(ctx, storage, live)))
        if live is None:
            return _create(ctx, storage, name)
        if live.metadata.deletion_timestamp:
            message = (
                f"{CLAIM.name} {name} is being deleted, and is created again, empty, once no Pod uses it"
            )
            return _hold_head(Plan.of(Blocker(Reason.REPLACING, message), _POLL))
        if controller_of(live) and not is_controlled_by(live, ctx.cluster):
            return _hold_head(Plan.of(name_conflict(CLAIM, live), _POLL))
        # Each patch needs the claim unchanged. The owner comes first, since an expansion may be refused.
        change = _set_owner(ctx, storage, live) or _resize(ctx, storage, live)
        reused = Remark(f"{CLAIM.name} {name} existed before this cluster, and will not be deleted with it")
        return FeaturePlan(
            Plan.of(change, *_immutable_edits(storage, live), None if _is_own(ctx, live) else reused)
        )


def _head_runs(pods: ClusterPods) -> bool:
    return pods.head is not None and is_running(pods.head)


def _hold_head(plan: Plan) -> FeaturePlan:
    return FeaturePlan(plan, held_steps=[ClusterStep.CREATE_HEAD.key()])


def _create(ctx: DecisionContext, storage: GcsStorage, name: str) -> FeaturePlan:
    owners = [] if storage.deletion_policy == RETAIN else [owner_reference(RAY_CLUSTER, ctx.cluster)]
    key, create = (
        ClaimStep.CREATE.key(name),
        Create(CLAIM, claims.manifest(ctx.cluster.metadata, storage, owners)),
    )
    plan = Plan.of(Step(key, "Create", _SUBJECT, [create]))
    return _hold_head(plan) if key in ctx.observed.failing else FeaturePlan(plan, pods_after=[key])


def _check_users_claim(ctx: DecisionContext, found: FeatureObjects, name: str) -> Plan | None:
    """Reports a missing claim. The head is created anyway, and is scheduled once the claim exists."""
    if (CLAIM, name) in found.objects or _head_runs(ctx.pods):
        return None
    message = f"{_FIELD}.claimName: {CLAIM.name} {name} does not exist; create it, or remove the field"
    event = Event(f"FailedToCreate{_SUBJECT}", "Validate", message, warning=True)
    return Plan.of(Blocker(ClusterReason.CLAIM_MISSING, message), event, _POLL)


def _is_own(ctx: DecisionContext, live: Claim) -> bool:
    """Whether it was created for this cluster, and not kept from an earlier one of the same name."""
    metadata, cluster = live.metadata, ctx.cluster.metadata
    is_newer = seconds(metadata.creation_timestamp) >= seconds(cluster.creation_timestamp)
    return is_controlled_by(live, ctx.cluster) or (
        is_newer and metadata.labels.get(labels.CLUSTER) == cluster.name
    )


def _set_owner(ctx: DecisionContext, storage: GcsStorage, live: Claim) -> Step | None:
    owned = is_controlled_by(live, ctx.cluster)
    if storage.deletion_policy == RETAIN:
        return _release(ctx, live, "the deletion policy is Retain") if owned else None
    if owned or not _is_own(ctx, live):
        return None
    key, patch = ClaimStep.SET_OWNER.key(live.metadata.name), {"metadata": adoption_patch(ctx.owner, live)}
    why = "it is deleted with the cluster"
    return Step(key, "Update", _SUBJECT, [Patch(CLAIM, live, patch)], why=why, check_owner=True)


def _release(ctx: DecisionContext, live: Claim, why: str) -> Step:
    others = [each for each in live.metadata.owner_references if each.uid != ctx.cluster.metadata.uid]
    patch = Patch(CLAIM, live, {"metadata": {"ownerReferences": others}})
    return Step(ClaimStep.SET_OWNER.key(live.metadata.name), "Update", _SUBJECT, [patch], why=why)


def _resize(ctx: DecisionContext, storage: GcsStorage, live: Claim) -> Part:
    if storage.size is None:
        return None
    name, requested = live.metadata.name, live.spec.resources.requests.storage
    wanted, bound = parse_quantity(storage.size), live.status.phase == "Bound"
    differs = f"{_FIELD}.size is {storage.size}, but {CLAIM.name} {name}"
    if wanted < parse_quantity(requested):
        return Blocker(ClusterReason.CLAIM_DIFFERS, f"{differs} cannot shrink; set it to {requested}")
    if wanted == parse_quantity(requested):
        capacity = live.status.capacity.storage
        if not bound or parse_quantity(capacity) >= wanted:
            return None
        message = f"{differs} has only {capacity} so far; its events say how the expansion is going"
        return Blocker(ClusterReason.UPDATING, message)
    if ctx.owner.awaiting_edit:
        return awaiting_edit(f"{differs} asks for {requested}")
    if not bound:
        return Blocker(ClusterReason.CLAIM_DIFFERS, f"{differs} can be expanded only once it is bound")
    patch = Patch(CLAIM, live, {"spec": {"resources": {"requests": {"storage": str(storage.size)}}}})
    return Step(ClaimStep.GROW.key(name), "Update", _SUBJECT, [patch], why=f"its size is now {storage.size}")


def _immutable_edits(storage: GcsStorage, live: Claim) -> Iterator[Blocker]:
    class_name, modes = live.spec.storage_class_name or "", live.spec.access_modes
    for field, differs, current in (
        ("storageClassName", storage.storage_class_name not in (None, class_name), class_name),
        ("accessModes", storage.access_modes and set(storage.access_modes) != set(modes), ", ".join(modes)),
    ):
        if differs:
            yield Blocker(
                ClusterReason.CLAIM_DIFFERS,
                f"{_FIELD}.{field} cannot be changed on {CLAIM.name} {live.metadata.name}, which has "
                f"{current or 'none'}; revert it, or delete the claim and the head to start with no state",
            )


def _give_up(ctx: DecisionContext, storage: GcsStorage, live: Claim | None) -> Part:
    """Returns what to do with the claim that the operator created, once the spec no longer asks for it."""
    if live is None or not is_controlled_by(live, ctx.cluster):
        return None
    if storage.claim_name == live.metadata.name or storage.deletion_policy == RETAIN:
        return _release(ctx, live, "it is now the user's")
    return Remark(
        f"{CLAIM.name} {live.metadata.name} is not in the spec, but stays until you delete it or the cluster"
    )
