"""Taking a resource over from KubeRay. Nothing disruptive is done to it until its user next edits it."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ray_api import annotations as keys
from ray_api.conditions import ACCEPTED
from ray_api.meta import Condition, Json
from ray_api.raycluster import RayClusterSpec
from ray_operator.reconcile.conditions import find
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import Reason
from ray_operator.state.digests import digest
from ray_operator.state.stored import Applied, Takeover, write

_WRITTEN_BY_OPERATORS = (keys.SPEC_HASH, keys.NUM_WORKER_GROUPS, keys.KUBERAY_VERSION)
_SET_BY_USERS = (
    keys.WORKER_UPDATES,
    keys.MAX_UNAVAILABLE,
    keys.DISRUPTION_BUDGET,
    keys.UPGRADE_TIMEOUT,
    keys.DRAIN_TIMEOUT,
    keys.SERVE_UPDATES,
    keys.GATEWAY,
    keys.HOSTNAMES,
    keys.PROMOTION,
    keys.MAX_ERROR_PERCENT,
    keys.INGRESS_CLASS,
)


def written_by_kuberay(conditions: Sequence[Condition], observed_generation: int) -> bool:
    """Whether KubeRay wrote a status last. It leaves the Accepted condition out, or lets it go stale."""
    accepted = find(conditions, ACCEPTED)
    if accepted is None:
        return bool(conditions or observed_generation)
    return accepted.observed_generation != observed_generation


def without_autoscaler_fields(spec: RayClusterSpec) -> Json:
    """Returns the spec without the fields that Ray's autoscaler writes."""
    data: Json = msgspec.to_builtins(spec)
    # The options concern only Ray, and stored digests do not cover them.
    data.pop("idleTerminationOptions", None)
    data.pop("idleSuspend", None)
    for group in data.get("workerGroupSpecs", ()):
        group.pop("scaleStrategy", None)
        if spec.enable_in_tree_autoscaling:
            group.pop("replicas", None)
    return data


def spec_digest(spec: object, annotations: Mapping[str, str]) -> str:
    """Returns a digest that changes with a user's edit, but not with other controllers' annotations."""
    chosen = {
        key: value
        for key, value in annotations.items()
        if key in _SET_BY_USERS or (key.startswith("ray.io/") and key not in _WRITTEN_BY_OPERATORS)
    }
    return digest({"spec": spec, "annotations": chosen})


def after_edit(takeover: Takeover, current_digest: str) -> Takeover:
    """Returns the record, no longer awaiting an edit if the spec has changed. A revert does not undo that."""
    return takeover if takeover.spec_digest == current_digest else replace(takeover, spec_digest="")


def is_awaiting_edit(takeover: Takeover | None) -> bool:
    return takeover is not None and bool(takeover.spec_digest)


def with_applied(takeover: Takeover | None, applied: Mapping[str, Applied]) -> Takeover | None:
    """Keeps each child's `Applied` keys in the record, since children are not annotated before an edit."""
    if takeover is None or not takeover.spec_digest:
        return takeover
    return replace(takeover, applied={title: record for title, record in applied.items() if write(record)})


def awaiting_edit(difference: str) -> Blocker:
    """Returns the blocker for a difference from the spec that is not fixed until the next edit."""
    message = f"{difference}; it is left as it was at the takeover until the spec is next edited"
    return Blocker(Reason.AWAITING_EDIT, message)
