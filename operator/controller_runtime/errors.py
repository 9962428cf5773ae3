"""The runtime's exceptions, named for what the caller should do about them."""

from typing import Any

from controller_runtime.objects import Kind, Undecodable


class FatalError(Exception):
    """The process must exit. The message is one line, written for the person who runs it."""


class LeaseLostError(FatalError):
    """This process is no longer the leader and must not write."""


class TerminalError(Exception):
    """Raised by a reconciler when retrying cannot help. The next event still triggers a reconcile."""


class RequestError(Exception):
    """A request to the API server did not succeed."""

    @property
    def outcome_unknown(self) -> bool:
        """Whether the write may have been applied, or may still be applied later."""
        return True


class TransportError(RequestError):
    """The request got no complete reply."""


class TooLargeError(TransportError):
    """The reply was not read to its end."""


class ApiError(RequestError):
    """The API server answered with a failure."""

    def __init__(self, status: int, reason: str, message: str, *, cause: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.cause = cause
        """The first of the reply's machine-readable causes, such as NamespaceTerminating."""
        self.after_failed_attempt = False
        """An earlier attempt ended in a server error, and so may have been applied."""

    @property
    def outcome_unknown(self) -> bool:
        return self.status >= 500 or self.after_failed_attempt

    @property
    def not_found(self) -> bool:
        return self.status == 404

    @property
    def already_exists(self) -> bool:
        return self.reason == "AlreadyExists"

    @property
    def conflict(self) -> bool:
        return self.status == 409 and not self.already_exists

    @property
    def over_quota(self) -> bool:
        """Whether a ResourceQuota rejected the request. The API server says so only in the message text."""
        return self.status == 403 and "exceeded quota" in str(self)

    @property
    def expired(self) -> bool:
        """Whether the resourceVersion or continue token is no longer usable, so the
        caller must list again.
        """
        return self.status == 410 or "too large resource version" in str(self).lower()


class DecodeError(Exception):
    """A read returned an object that does not match its type."""

    def __init__(self, kind: Kind[Any], obj: Undecodable) -> None:
        metadata = obj.metadata
        super().__init__(f"{kind.name} {metadata.namespace}/{metadata.name} cannot be decoded: {obj.error}")
        self.kind = kind
        self.object = obj


def first_of(error: BaseException) -> BaseException:
    """Return the first exception in an exception group, however deeply the groups are nested."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
