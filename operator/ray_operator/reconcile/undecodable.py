"""Handles a resource that does not fit its type, such as one with text where a number belongs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from controller_runtime.errors import DecodeError
from controller_runtime.events import Event
from controller_runtime.objects import Kind, Undecodable
from controller_runtime.reconcile import Context
from ray_api import raycronjob
from ray_api.meta import Condition, Model
from ray_api.problems import Problem
from ray_api.validation import decode_problem
from ray_operator.reconcile.conditions import Conditions, problem_event
from ray_operator.reconcile.metadata import metadata_patch
from ray_operator.reconcile.observer import Observer
from ray_operator.reconcile.plan import Plan
from ray_operator.reconcile.reconciler import StatusUpdate
from ray_operator.reconcile.transitions import new_failures


class _Status(Model, frozen=True, kw_only=True):
    conditions: tuple[Condition, ...] = ()


class _OnlyStatus(Model, frozen=True, kw_only=True):
    status: _Status = _Status()


async def handle_undecodable(
    context: Context, kind: Kind[Any], obj: Undecodable, finalizers: Sequence[str], observer: Observer
) -> None:
    """Reports what is wrong, leaves the resource's children alone, and never blocks its deletion."""
    observer.saw(kind, obj)
    problems = [decode_problem(obj.error)]
    # The replies to these writes cannot be decoded either.
    with suppress(DecodeError):
        if not obj.metadata.deletion_timestamp:
            await _report(context, kind, obj, problems, observer)
        elif patch := metadata_patch(obj, {}, dict.fromkeys(finalizers, False)):
            note = f"Deleted without clean-up, since the spec cannot be read: {problems[0]}"
            context.record(obj, Event(f"Invalid{kind.name}Spec", "Cleanup", note, warning=True))
            await context.client.patch(kind, obj, patch)


async def _report(
    context: Context, kind: Kind[Any], obj: Undecodable, problems: list[Problem], observer: Observer
) -> None:
    """Reports the problems in status and an event. Under a CRD without conditions, only the event remains."""
    try:
        previous = msgspec.json.decode(obj.raw, type=_OnlyStatus).status.conditions
    except msgspec.ValidationError:
        previous = ()
    conditions = Conditions(previous, obj.metadata.generation, context.clock())
    conditions.set_accepted(problems)
    if kind.name != raycronjob.KIND:  # It has no UpToDate, so nothing would ever clear one.
        conditions.set_up_to_date(problems, Plan())
    if conditions.result() != previous:
        new = _Status(conditions=conditions.result())
        # Before the write, since its reply raises DecodeError.
        update = StatusUpdate(old=_Status(conditions=previous), new=new, causes=conditions.causes)
        observer.reported(kind, obj, update, new_failures(previous, {}, new.conditions, update.causes))
        context.record(obj, problem_event(kind.name, problems))
        status = {"conditions": conditions.result(), "observedGeneration": obj.metadata.generation}
        await context.client.patch_status(kind, obj, status)
