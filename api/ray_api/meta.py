"""The parts that every Kubernetes object shares."""

from typing import Annotated, Any, Final

import msgspec

from ray_api.schema import INT64, TIME, Schema, one_of

Json = dict[str, Any]


class Model(msgspec.Struct, frozen=True, kw_only=True, gc=False, rename="camel", omit_defaults=True):
    """Base class of the API types. Only the top level is frozen, so treat nested dicts as read-only too."""


UNKNOWN: Final = "$unknown"


class Spec(Model, frozen=True, kw_only=True):
    """Base class of a spec and its parts, to which a newer CRD may add fields."""

    unknown: Json | None = msgspec.field(default=None, name=UNKNOWN)
    """Those fields, and the known ones that were given empty. `unknown_fields` fills it in and reads it."""


class OwnerReference(Model, frozen=True, kw_only=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(Model, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None
    # msgspec copies an empty default for each instance.
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()


class Condition(Model, frozen=True, kw_only=True):
    type: Annotated[str, "What the condition is about.", Schema({"maxLength": 316})]
    status: Annotated[str, "Whether the condition is true.", one_of("True", "False", "Unknown")]
    reason: Annotated[
        str, "The cause, as one machine-readable word.", Schema({"minLength": 1, "maxLength": 1024})
    ]
    message: Annotated[str, "The cause, as human-readable text. May be empty.", Schema({"maxLength": 32768})]
    last_transition_time: Annotated[str, "When status last changed.", TIME]
    observed_generation: Annotated[
        int, "The generation that this condition describes.", INT64, Schema({"minimum": 0})
    ] = 0
