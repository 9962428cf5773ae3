"""What the runtime needs to know about a Kubernetes object and its kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import quote

import msgspec

from controller_runtime.nesting import CUT, cut_short, is_too_deep

Json = dict[str, Any]


class Request(NamedTuple):
    """The name of an object to reconcile.

    It carries no event, because a reconciler reads the current state.
    """

    namespace: str
    name: str


class Owner(Protocol):
    @property
    def api_version(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def uid(self) -> str: ...
    @property
    def controller(self) -> bool | None: ...


class Metadata(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def uid(self) -> str: ...
    @property
    def resource_version(self) -> str: ...
    @property
    def generation(self) -> int: ...
    @property
    def deletion_timestamp(self) -> str | None: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def annotations(self) -> Mapping[str, str]: ...
    @property
    def finalizers(self) -> Sequence[str]: ...
    @property
    def owner_references(self) -> Sequence[Owner]: ...


class Object(Protocol):
    """Any type that msgspec can decode and that has standard metadata."""

    @property
    def metadata(self) -> Metadata: ...


T = TypeVar("T", bound=Object)


class _Owner(msgspec.Struct, frozen=True, rename="camel"):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class _Metadata(msgspec.Struct, frozen=True, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[_Owner, ...] = ()


class PartialObject(msgspec.Struct, frozen=True):
    """An object's metadata only. The API server validates metadata for every kind, so it always decodes."""

    metadata: _Metadata


class Undecodable(msgspec.Struct, frozen=True):
    """A placeholder in the store for an object that does not match its type, so that it
    never looks deleted.
    """

    metadata: _Metadata
    error: str
    raw: bytes


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind(Generic[T]):
    """A namespaced API resource, the type it decodes to, and how it is cached."""

    api_version: str
    name: str
    plural: str
    type: type[T]
    selector: str | None = None
    """A label selector that the server applies to lists and watches."""
    index_label: str | None = None
    """A label to index by, for objects that may have no owner reference."""
    complete: Callable[[T, bytes | msgspec.Raw], T] | None = None
    """A function that adds to a decoded object what its type alone cannot read from the JSON."""
    trim: Callable[[T], T] | None = None
    """A function that drops the fields that need not stay in memory."""
    free_form: bool = False
    """Whether objects can contain JSON of any depth.

    If so, their depth is checked first, because an object that decodes may still be too deep to process.
    """
    optional: bool = False
    """Whether its CRD or the permission to list it may be missing, or go away.

    That never ends the process or makes it unready. While the kind is not cached, it is read from the server.
    """

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    def path(self, namespace: str | None, name: str = "") -> str:
        """Return the path of an object, or of a collection. Raises ValueError for `.` and `..`."""
        scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
        return f"{self.root}{scope}/{self.plural}" + (f"/{_segment(name)}" if name else "")

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[T]:
        return msgspec.json.Decoder(self.type)

    def decode(self, raw: bytes | msgspec.Raw) -> T | Undecodable:
        if self.free_form and is_too_deep(whole := bytes(raw)):
            return self.decode_cut(cut_short(whole))
        try:
            try:
                decoded = self._decoder.decode(raw)
                if self.complete:
                    decoded = self.complete(decoded, raw)
            except msgspec.ValidationError as error:
                return _undecodable(bytes(raw), str(error))
        except RecursionError:
            return self.decode_cut(cut_short(bytes(raw)))
        return self.trim(decoded) if self.trim else decoded

    def decode_cut(self, raw: bytes | msgspec.Raw) -> T | Undecodable:
        """Decode the output of `cut_short`. A truncated object is Undecodable, so that nothing acts on it."""
        whole = bytes(raw)
        return _undecodable(whole, "it is nested too deeply") if CUT in whole else self.decode(whole)


def can_name_an_object(text: str) -> bool:
    """Return whether the API server accepts this as a name in a path. Most kinds have stricter rules too."""
    return text not in ("", ".", "..") and "/" not in text and "%" not in text


def _segment(name: str) -> str:
    if name in (".", ".."):  # No escape protects these: the HTTP client resolves them.
        raise ValueError(f"{name!r} cannot name an object or a namespace")
    return quote(name, safe="")


def _undecodable(raw: bytes, error: str) -> Undecodable:
    return Undecodable(msgspec.json.decode(raw, type=PartialObject).metadata, error, raw)


def key_of(obj: Object) -> Request:
    return Request(obj.metadata.namespace, obj.metadata.name)


def version_of(obj: Object) -> int:
    """Return the resourceVersion as a number. Only versions of the same kind may be compared."""
    return int(obj.metadata.resource_version)


def controller_of(obj: Object) -> Owner | None:
    for owner in obj.metadata.owner_references:
        if owner.controller:
            return owner
    return None


def is_controlled_by(obj: Object, owner: Object) -> bool:
    controller = controller_of(obj)
    return controller is not None and controller.uid == owner.metadata.uid


def owner_reference(kind: Kind[Any], owner: Object) -> Json:
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "name": owner.metadata.name,
        "uid": owner.metadata.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def micro_time(seconds: float) -> str:
    """Format seconds since the epoch as a Kubernetes MicroTime."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
