"""Whose an object is, and how one without an owner is adopted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from controller_runtime.objects import Kind, Object, controller_of, is_controlled_by, owner_reference
from ray_api.meta import Json
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import is_awaiting_edit
from ray_operator.state.stored import Applied, Takeover


@dataclass(frozen=True, slots=True, kw_only=True)
class Owner:
    """The resource that is being reconciled, as the owner of its children."""

    kind: Kind[Any]
    obj: Object
    awaiting_edit: bool = False
    """It was taken over and has not been edited since. Report differences, and disrupt nothing."""
    applied: Mapping[str, Applied] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: Kind[Any], obj: Object, takeover: Takeover | None) -> "Owner":
        applied = takeover.applied if takeover else {}
        return cls(kind=kind, obj=obj, awaiting_edit=is_awaiting_edit(takeover), applied=applied)

    def manifest(
        self, kind: Kind[Any], name: str, labels: Mapping[str, str], annotations: Json, **body: Any
    ) -> Json:
        """Returns the manifest of a child that this resource controls."""
        metadata = {
            "name": name,
            "namespace": self.obj.metadata.namespace,
            "labels": labels,
            "ownerReferences": [owner_reference(self.kind, self.obj)],
            **({"annotations": annotations} if annotations else {}),
        }
        return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}


def belongs_to(obj: Object, owner: Object, identity: Mapping[str, str]) -> bool:
    """Whether `owner` controls `obj`, or `obj` has no controller and has the labels in `identity`."""
    if controller_of(obj):
        return is_controlled_by(obj, owner)
    return identity.items() <= obj.metadata.labels.items()


def belongs_to_predecessor(obj: Object, kind: Kind[Any], owner: Object) -> bool:
    """Whether the controller of `obj` is an earlier resource with the kind and name of `owner`."""
    found = controller_of(obj)
    same_name = found is not None and (found.kind, found.name) == (kind.name, owner.metadata.name)
    return same_name and not is_controlled_by(obj, owner)


def adoption_patch(owner: Owner, orphan: Object) -> Json:
    """Returns the patch for the orphan's metadata that makes `owner` its controller."""
    others = [each for each in orphan.metadata.owner_references if each.uid != owner.obj.metadata.uid]
    return {"ownerReferences": [*others, owner_reference(owner.kind, owner.obj)]}


def plain_reference(kind: Kind[Any], owner: Object) -> Json:
    """Returns a reference to an owner that is not the controller, and whose deletion it never blocks."""
    return {key: owner_reference(kind, owner)[key] for key in ("apiVersion", "kind", "name", "uid")}


def name_conflict(kind: Kind[Any], live: Object) -> Blocker:
    """Returns the blocker for somebody else's object that has a name which we need."""
    owner = controller_of(live)
    whose = f"belongs to another {owner.kind}, {owner.name}" if owner else "was not created for this resource"
    message = f"{kind.name} {live.metadata.name} {whose}; delete it or choose another name"
    return Blocker(Reason.NAME_CONFLICT, message)
