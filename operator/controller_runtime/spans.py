"""Spans as plain data. A reconcile's spans are held until it ends, and are then exported or dropped.

That lets a reconciler decide late which trace a reconcile belongs to, and whether it was worth tracing. It
can also export spans that began in another process, with IDs that both can derive.
"""

import hashlib
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

Attributes = Mapping[str, str | int]


class Span:
    """A span that records nothing. Never put a request or response body in an attribute."""

    def set(self, attributes: Attributes) -> None:
        pass

    def fail(self, description: str) -> None:
        pass

    def expect_failure(self) -> None:
        """Say that a failure is an answer like any other, as for a health check, and is not an error."""

    def set_http_status(self, status: int) -> None:
        self.set({"http.response.status_code": status})
        # A missing object and a conflict are routine: the next reconcile deals with them.
        if status >= 400 and status not in (404, 409):
            self.fail(f"HTTP {status}")


def derived_id(*parts: object, bits: int = 64) -> int:
    """Return an ID that depends only on `parts`. A trace's has 128 bits."""
    digest = hashlib.sha256("/".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[: bits // 8]) or 1


def _random_id(bits: int = 64) -> int:
    return secrets.randbits(bits) or 1


class Link(NamedTuple):
    trace_id: int
    span_id: int


@dataclass(slots=True, kw_only=True)
class SpanData(Span):
    """Times are seconds since the epoch. A `parent_id` of 0 makes it the root of its trace."""

    name: str
    start: float = field(default_factory=time.time)
    end: float = 0.0
    span_id: int = field(default_factory=_random_id)
    parent_id: int = 0
    attributes: dict[str, str | int] = field(default_factory=dict)
    error: str | None = None
    is_client: bool = False
    may_fail: bool = False
    links: Sequence[Link] = ()

    def set(self, attributes: Attributes) -> None:
        self.attributes.update(attributes)

    def fail(self, description: str) -> None:
        if self.may_fail:
            self.attributes["error.type"] = description
        else:
            self.error = description

    def expect_failure(self) -> None:
        self.may_fail = True


class Recording(Span):
    """The span of one reconcile, and its children."""

    def __init__(self, tracer: "RecordingTracer", span: SpanData) -> None:
        self.span = span
        self.trace_id = _random_id(128)
        self._tracer = tracer
        self._unexported = [span]
        self._wanted = True
        self._kept = False

    def set(self, attributes: Attributes) -> None:
        self.span.set(attributes)

    def fail(self, description: str) -> None:
        self.span.fail(description)
        self.keep()

    def move(self, trace_id: int, parent_id: int) -> None:
        """Make the reconcile a part of another trace."""
        self.trace_id, self.span.parent_id = trace_id, parent_id

    def drop_if_idle(self) -> None:
        """Export nothing unless the reconcile writes, fails, or names its trace in a log line or an event."""
        self._wanted = False

    def keep(self) -> None:
        self._kept = True
        self.flush()

    def add(self, child: SpanData) -> None:
        """Add a child that has ended. A background call may do that after the reconcile has."""
        child.parent_id = child.parent_id or self.span.span_id
        self._unexported.append(child)
        self._kept |= child.attributes.get("http.request.method") != "GET"
        self.flush()

    def flush(self) -> None:
        if self.span.end and (self._wanted or self._kept):
            spans, self._unexported = self._unexported, []
            for span in spans:
                self._tracer.export(self.trace_id, span)


_current: ContextVar[Recording | None] = ContextVar("recording", default=None)
_outer_call: ContextVar[SpanData | None] = ContextVar("outer_call", default=None)


def current() -> Recording | None:
    """Return the recording of the reconcile that this task runs, or that started this task."""
    return _current.get()


class RecordingTracer(ABC):
    """A subclass says where the spans go."""

    @abstractmethod
    def export(self, trace_id: int, span: SpanData) -> None:
        """Send a span that has ended, without blocking."""

    @abstractmethod
    def is_sampled(self, trace_id: int) -> bool: ...

    @abstractmethod
    async def shutdown(self) -> None: ...

    @contextmanager
    def root(self, name: str, attributes: Attributes, links: Sequence[Span]) -> Iterator[Span]:
        causes = [Link(each.trace_id, each.span.span_id) for each in links if isinstance(each, Recording)]
        recording = Recording(self, SpanData(name=name, attributes=dict(attributes), links=causes))
        if causes:
            # Zipkin's format has no links.
            recording.set({"reconcile.caused_by_trace": f"{causes[-1].trace_id:032x}"})
        token = _current.set(recording)
        try:
            # A reconcile is cancelled only when the operator stops, which is no failure of the resource.
            with _failing_on(Exception, recording):
                yield recording
        finally:
            _current.reset(token)
            recording.span.end = time.time()
            recording.flush()

    def child(self, name: str, attributes: Attributes) -> AbstractContextManager[Span]:
        recording = current()
        return _call(recording, name, attributes) if recording else nullcontext(Span())

    def trace_id(self) -> str | None:
        recording = current()
        if recording is None or not self.is_sampled(recording.trace_id):
            return None
        recording.keep()
        return f"{recording.trace_id:032x}"


@contextmanager
def _call(recording: Recording, name: str, attributes: Attributes) -> Iterator[Span]:
    span = SpanData(name=name, attributes=dict(attributes), is_client=True)
    if outer := _outer_call.get():
        span.parent_id, span.may_fail = outer.span_id, outer.may_fail
    token = _outer_call.set(span)
    try:
        with _failing_on(BaseException, span):
            yield span
    finally:
        _outer_call.reset(token)
        span.end = time.time()
        recording.add(span)


@contextmanager
def _failing_on(errors: type[BaseException], span: Span) -> Iterator[None]:
    """Fail the span with an exception's type. Its text is left out, as it may quote a request."""
    try:
        yield
    except errors as error:
        span.fail(type(error).__name__)
        raise
