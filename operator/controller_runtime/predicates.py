"""Which updates wake a controller. A predicate belongs to one watch; adds and deletes always pass."""

from collections.abc import Callable
from typing import Any

from controller_runtime.objects import Object

Predicate = Callable[[Any, Any], bool]


def any_change(old: Object, new: Object) -> bool:
    return True


def intent_changed(old: Object, new: Object) -> bool:
    """The spec or the metadata changed, rather than the status alone."""
    before, after = old.metadata, new.metadata
    return (
        before.generation != after.generation
        or before.labels != after.labels
        or before.annotations != after.annotations
        or before.finalizers != after.finalizers
        or before.owner_references != after.owner_references
        or before.deletion_timestamp != after.deletion_timestamp
    )
