"""The runtime's exceptions, named for what the caller should do about them."""

from typing import Any

from controller_runtime.objects import Kind, Undecodable


class FatalError(Exception):
    """The process cannot go on. The message is one line, written for the person who runs it."""


class LeaseLostError(FatalError):
    """This process may no longer write."""


class TerminalError(Exception):
    """Raised by a reconciler when retrying cannot help. The next event still wakes it."""


class RequestError(Exception):
    """A request to the API server did not succeed."""

    @property
    def outcome_unknown(self) -> bool:
        """Whether a write may have been applied, or may still be."""
        return True


class TransportError(RequestError):
    """No whole reply came."""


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
        """Quota admission gives no reason or cause of its own, so only its words tell."""
        return self.status == 403 and "exceeded quota" in str(self)

    @property
    def expired(self) -> bool:
        """The server cannot continue from this resourceVersion or page token: list again."""
        return self.status == 410 or "too large resource version" in str(self).lower()


class DecodeError(Exception):
    """A read met an object that does not fit its type."""

    def __init__(self, kind: Kind[Any], obj: Undecodable) -> None:
        metadata = obj.metadata
        super().__init__(f"{kind.name} {metadata.namespace}/{metadata.name} cannot be decoded: {obj.error}")
        self.kind = kind
        self.object = obj


def first_of(error: BaseException) -> BaseException:
    """The failure that ended a task group, however deeply the groups were nested."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
