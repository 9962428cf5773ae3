"""The trace of one edit: its root span, and a span for each phase.

A span can be exported only once it has ended. So a failure ends the root and the current phase at once, and
whoever looks at a failing edit finds a whole trace. If the edit recovers, its later phases follow the root.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from controller_runtime.objects import Metadata
from controller_runtime.spans import Attributes, SpanData, derived_id
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.reconcile.transitions import Failure
from ray_operator.traces.progress import Phase, Progress

IN_EFFECT, FAILED, SUPERSEDED, DELETED = "in_effect", "failed", "superseded", "deleted"


def describe(kind: str, metadata: Metadata, generation: int) -> Attributes:
    """Returns the tags that every span gets, since Jaeger finds only a span with all tags of a search."""
    return {
        "k8s.namespace.name": metadata.namespace,
        "k8s.resource.kind": kind,
        "k8s.resource.name": metadata.name,
        "k8s.resource.generation": generation,
    }


def mark(span: SpanData, failure: Failure) -> None:
    span.fail(f"{failure.reason}: {failure.message}")
    span.set(
        {
            "condition.type": failure.type,
            "condition.reason": failure.reason,
            "condition.message": failure.message,
        }
    )


class _Key(NamedTuple):
    """What tells one phase's span from another's."""

    name: str
    cluster: str
    failing: bool


class Edit:
    """Its IDs depend only on the UID, the generation and the phases, so any process can continue it."""

    def __init__(
        self,
        kind: str,
        metadata: Metadata,
        generation: int,
        *,
        began: float,
        export: Callable[[int, SpanData], None],
        evicted: str = "",
    ) -> None:
        """With `evicted`, it is no edit, but the replacement of the cluster of that name with a copy."""
        self.trace_id = derived_id(metadata.uid, evicted or generation, bits=128)
        self.began = began
        self._export = export
        self._attributes = describe(kind, metadata, generation)
        self._root = SpanData(
            name=f"replace head of {kind}" if evicted else f"edit {kind}",
            start=began,
            span_id=derived_id(self.trace_id, "root"),
            attributes=dict(self._attributes),
        )
        self._open: list[tuple[_Key, SpanData]] = []
        self._repeats: Counter[tuple[int, _Key]] = Counter()
        self._last_change = began
        self._failure: Failure | None = None
        self._done = False

    @property
    def is_over(self) -> bool:
        return self._done and not self._open

    @property
    def parent_id(self) -> int:
        """The span that a reconcile goes under. A failing phase may stay open, and so unseen, for days."""
        return self._open[-1][1].span_id if self._open and not self._failure else self._root.span_id

    def resume(self, progress: Progress, now: float) -> None:
        """Continues from where an earlier process left off. That has exported all that had ended."""
        self._failure, self._done = progress.failure, progress.done
        if progress.failure or progress.done:
            self._root.end = now
        for phase in progress.phases:
            self._last_change = min(max(phase.since, self._last_change), now)
            self._begin(phase, self._last_change)

    def advance(self, progress: Progress, since: float, now: float) -> None:
        """Brings the spans up to the progress. A new phase includes the reconcile begun at `since`."""
        if progress.failure and progress.failure.reason == ServiceReason.RELEASE_ROLLED_BACK and self._done:
            self._done = False
            self._add_result("rolled back", FAILED, now, progress.failure)
        if self._done and not progress.done:
            return  # Whatever else goes wrong during a drain is not this edit's doing.
        failure = None if self._done else progress.failure
        finishes = progress.done and not self._done
        fails = failure is not None and self._failure is None
        if fails and progress.phases:
            # The phase that fails may be one that has only just begun.
            self._move_to(progress, None, max(since, self._last_change))
        at = max(now if finishes or fails else since, self._last_change)
        self._done = progress.done
        self._move_to(progress, failure, at)
        if failure:
            self._end_root(FAILED, at, failure)
        elif finishes and not self._end_root(IN_EFFECT, at):
            self._add_result("in effect", IN_EFFECT, at)

    def end(self, result: str, now: float) -> None:
        """Ends it early, because the resource was edited again or is gone."""
        self._end_phases(0, now, self._failure)
        self._end_root(result, now)
        self._done = True

    def _move_to(self, progress: Progress, failure: Failure | None, at: float) -> None:
        keys = [_Key(each.name, each.cluster, failure is not None) for each in progress.phases]
        kept = 0
        while kept < min(len(keys), len(self._open)) and keys[kept] == self._open[kept][0]:
            kept += 1
        if kept < len(self._open) or failure or self._failure:
            self._last_change = at
        self._end_phases(kept, at, progress.failed_attempt or failure or self._failure)
        self._failure = failure
        for phase in progress.phases[kept:]:
            self._begin(phase, self._last_change if not self._open else at)

    def _begin(self, phase: Phase, start: float) -> None:
        key = _Key(phase.name, phase.cluster, self._failure is not None)
        parent_id = self._open[-1][1].span_id if self._open else self._root.span_id
        # A new process knows this of an edit that is failing, but not how often a phase has come before.
        follows_root = bool(self._root.end or self._failure or self._done)
        span = SpanData(
            name=phase.name,
            start=start,
            span_id=derived_id(parent_id, *key, follows_root, self._repeats[parent_id, key]),
            parent_id=parent_id,
            attributes={**self._attributes, "edit.phase": phase.name},
        )
        if phase.cluster:
            span.set({"ray.cluster.name": phase.cluster})
        self._repeats[parent_id, key] += 1
        self._open.append((key, span))

    def _end_phases(self, first: int, at: float, failure: Failure | None) -> None:
        ending = self._open[first:]
        del self._open[first:]
        for _, span in ending:
            self._send(span, at, failure)

    def _add_result(self, name: str, result: str, at: float, failure: Failure | None = None) -> None:
        """Adds a span for a result that differs from the one with which the root has ended."""
        attributes = {**self._attributes, "edit.result": result}
        self._send(
            SpanData(name=name, start=at, parent_id=self._root.span_id, attributes=attributes), at, failure
        )

    def _end_root(self, result: str, at: float, failure: Failure | None = None) -> bool:
        """Ends the root span. Returns False if it has ended before."""
        if self._root.end:
            return False
        self._root.set({"edit.result": result})
        self._send(self._root, at, failure)
        return True

    def _send(self, span: SpanData, end: float, failure: Failure | None = None) -> None:
        span.end = end
        if failure:
            mark(span, failure)
        self._export(self.trace_id, span)
