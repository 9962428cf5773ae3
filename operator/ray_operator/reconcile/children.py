"""Creates, updates and deletes an owner's child objects, such as Services and Roles.

Only the fields that the operator sets are compared, so what other writers add is left alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from controller_runtime.events import Event
from controller_runtime.objects import Kind, Object, controller_of
from ray_api.meta import Json
from ray_operator.reconcile.ownership import Owner, adoption_patch, belongs_to, name_conflict
from ray_operator.reconcile.plan import (
    Blocker,
    Create,
    Delete,
    Part,
    Patch,
    Plan,
    RequeueAfter,
    Step,
    StepKey,
    StepType,
)
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.reconcile.undone import fields_in_both
from ray_operator.state import stored
from ray_operator.state.stored import Applied

ChildKey = tuple[Kind[Any], str]
"""A child's kind and name."""

_CONFLICT_POLL_SECONDS = 30.0
_NOTHING_APPLIED = Applied(v=1)


class ChildStep(StepType):
    SYNC = "create or update {} {}"
    DELETE = "delete {} {}"


class TakeoverPatch(NamedTuple):
    patch: Json
    """The part of a patch that must be applied at once."""
    deferred: Sequence[str]
    """The names of the fields that differ, but wait for the user's next edit."""


@dataclass(frozen=True, kw_only=True)
class Desired(ABC):
    """A child object as it should be. Each kind has a subclass, which says how it is compared."""

    kind: ClassVar[Kind[Any]]
    annotations_to_remove: ClassVar[tuple[str, ...]] = ()

    name: str
    labels: Mapping[str, str]
    """The operator's labels. They win over `user_labels`."""
    identity: tuple[str, ...]
    """The keys in `labels` by which an object without an owner is recognised, and then adopted."""
    user_labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    body: Json = field(default_factory=dict)
    """All of the manifest but `apiVersion`, `kind` and `metadata`."""
    user_spec: tuple[str, ...] = ()
    """The keys in the body's spec that are there only because the user set them."""
    guarded: bool = False
    """What to store as `Applied.guarded`."""
    report: Part = None
    """What to tell the user about it, such as a part of the spec that it leaves out."""

    @abstractmethod
    def changes(self, live: Any, applied_before: Applied) -> Json:
        """Returns the merge patch that makes the live object match `body`. Metadata is handled for you."""

    def must_be_replaced(self, live: Any) -> bool:
        """Whether an immutable field differs, so that the object must be deleted and created again."""
        return False

    def split_for_takeover(self, live: Any, patch: Json) -> TakeoverPatch | None:
        """Returns what may be changed while a takeover awaits an edit, or None if the whole patch is safe."""
        return None

    @property
    def key(self) -> ChildKey:
        return (self.kind, self.name)

    @property
    def step_key(self) -> StepKey:
        return ChildStep.SYNC.key(self.kind.name, self.name)

    @property
    def title(self) -> str:
        return f"{self.kind.name}/{self.name}"

    @property
    def applied(self) -> Applied:
        return Applied(
            v=1,
            labels=tuple(sorted(self.user_labels.keys() - self.labels.keys())),
            annotations=tuple(sorted(self.annotations)),
            spec=self.user_spec,
            guarded=self.guarded,
        )


def can_manage(desired: Desired, live: Object, owner: Object) -> bool:
    """Whether the live object is the owner's, or is an orphan that the owner may adopt."""
    return belongs_to(live, owner, {key: desired.labels[key] for key in desired.identity})


def manifest(owner: Owner, desired: Desired) -> Json:
    labels, record = {**desired.user_labels, **desired.labels}, stored.write(desired.applied)
    annotations = {**desired.annotations, **({stored.APPLIED: record} if record else {})}
    return owner.manifest(desired.kind, desired.name, labels, annotations, **desired.body)


def sync_child(owner: Owner, desired: Desired, live: Object | None) -> Plan:
    """Returns the plan that makes the child as desired. `live` is the object of that name, if any."""
    return Plan.of(_sync(owner, desired, live), desired.report)


def _sync(owner: Owner, desired: Desired, live: Object | None) -> Plan:
    kind, what = desired.kind, f"{desired.kind.name} {desired.name}"
    if live is None:
        return Plan.of(Step(desired.step_key, "Create", kind.name, [Create(kind, manifest(owner, desired))]))
    if not can_manage(desired, live, owner.obj):
        conflict = name_conflict(kind, live)._replace(has_event=True)
        event = Event(f"FailedToCreate{kind.name}", "Create", conflict.message, warning=True)
        return Plan.of(conflict, event, RequeueAfter(_CONFLICT_POLL_SECONDS))
    if live.metadata.deletion_timestamp:
        return Plan.of(Blocker(Reason.REPLACING, f"{what} is being deleted, and will be created again"))
    patch = _changes(owner, desired, live)
    if owner.awaiting_edit and (split := desired.split_for_takeover(live, patch)):
        difference = f"{what} differs from the spec in {', '.join(split.deferred)}"
        update = _update(owner, desired, live, split.patch)
        return Plan.of(awaiting_edit(difference) if split.deferred else None, update)
    if desired.must_be_replaced(live):
        return _replace(owner, desired, live)
    return Plan.of(_update(owner, desired, live, _with_record(desired, live, patch)))


def delete_children(owner: Owner, unwanted: Iterable[tuple[Kind[Any], Object]]) -> Plan:
    """Returns the plan that deletes children which the spec no longer asks for."""
    parts: list[Step | Blocker] = []
    for kind, live in unwanted:
        name = live.metadata.name
        if live.metadata.deletion_timestamp:
            continue
        if owner.awaiting_edit:
            parts.append(awaiting_edit(f"the spec no longer asks for {kind.name} {name}"))
        else:
            key, why = ChildStep.DELETE.key(kind.name, name), "the spec no longer asks for it"
            parts.append(Step(key, "Delete", kind.name, [Delete(kind, live)], why=why))
    return Plan.of(*parts)


def _replace(owner: Owner, desired: Desired, live: Object) -> Plan:
    kind, why = desired.kind, "an immutable field has changed"
    # Only a dry run under a free name shows what would be stored.
    renamed = replace(desired, name=f"trial-{desired.name[-50:]}")
    trials = [Create(kind, manifest(owner, each)) for each in (desired, renamed)]

    def check(sent: Json, reply: Object) -> list[str]:
        return ["the new one's immutable field would differ too"] if desired.must_be_replaced(reply) else []

    deletion = [Delete(kind, live)]
    return Plan.of(
        Step(desired.step_key, "Delete", kind.name, deletion, why=why, dry_run_first=trials, check=check),
        Blocker(Reason.REPLACING, f"{kind.name} {desired.name} is being replaced, since {why}"),
    )


def _update(owner: Owner, desired: Desired, live: Object, patch: Json) -> Step | None:
    is_orphan = controller_of(live) is None
    if is_orphan:
        patch = {**patch, "metadata": {**patch.get("metadata", {}), **adoption_patch(owner, live)}}
    if not patch:
        return None

    def check(sent: Json, reply: Object) -> list[str]:
        still_needed = _with_record(desired, reply, _changes(owner, desired, reply))
        return [f"{path} is not stored as it was sent" for path in fields_in_both(sent, still_needed)]

    action = Patch(desired.kind, live, patch)
    return Step(desired.step_key, "Update", desired.kind.name, [action], check=check, check_owner=is_orphan)


def _with_record(desired: Desired, live: Object, patch: Json) -> Json:
    record = stored.write(desired.applied)
    if live.metadata.annotations.get(stored.APPLIED) != record:
        patch.setdefault("metadata", {}).setdefault("annotations", {})[stored.APPLIED] = record
    return patch


def _changes(owner: Owner, desired: Desired, live: Object) -> Json:
    before = (
        stored.read(live.metadata.annotations, stored.APPLIED, Applied)
        or owner.applied.get(desired.title)
        or _NOTHING_APPLIED
    )
    maps = {
        "labels": _map_changes(
            live.metadata.labels, {**desired.user_labels, **desired.labels}, before.labels
        ),
        "annotations": _map_changes(
            live.metadata.annotations, desired.annotations, before.annotations + desired.annotations_to_remove
        ),
    }
    metadata = {key: value for key, value in maps.items() if value}
    return {**({"metadata": metadata} if metadata else {}), **desired.changes(live, before)}


def _map_changes(live: Mapping[str, str], desired: Mapping[str, str], set_before: Iterable[str]) -> Json:
    removed = {key: None for key in set_before if key in live and key not in desired}
    return {**removed, **{key: value for key, value in desired.items() if live.get(key) != value}}
