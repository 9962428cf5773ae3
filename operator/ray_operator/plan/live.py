"""`ray-operator plan` without -f: shows what the operator would do first if it took over the cluster now."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from controller_runtime.cache import Cache
from controller_runtime.client import Client
from controller_runtime.errors import ApiError, first_of
from controller_runtime.ledger import Ledger
from controller_runtime.objects import Kind, PartialObject
from controller_runtime.tasks import alongside
from ray_api import GROUP
from ray_operator.command import gates
from ray_operator.controllers.definition import ControllerDefinition, Dependencies
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.plan.dry_run import forecast_live
from ray_operator.plan.output import show, show_forecast
from ray_operator.plan.reader import Reader
from ray_operator.plan.report import Forecast, subject_of
from ray_operator.plan.stored_types import undecodable_by_kuberay
from ray_operator.rayclient.client import RayClient
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.wording import count
from ray_operator.settings import Settings

_RESOURCES_AT_ONCE = 16

_T = TypeVar("_T")


async def forecasts(
    reader: Reader,
    ray: RayClient,
    namespaces: Sequence[str],
    settings: Settings,
    feature_gates: Sequence[tuple[str, bool]] = (),
) -> list[Forecast]:
    """Return a forecast for each Ray resource, starting with those that would lose a Pod."""
    present = await controllers(reader, namespaces, feature_gates)
    if not present:
        return []
    cache = await snapshot(reader, namespaces, present)
    client = Client(reader.api, cache, Ledger())
    dependencies = Dependencies(settings, ray, random.Random(), OptionalKinds(reader.api))
    found = await in_turns(
        partial(forecast_live, definition, obj, client, dependencies)
        for definition in present
        for namespace in namespaces or [""]
        if (informer := cache.informer(definition.kind, namespace))
        for _, obj in sorted(informer.store.objects.items())
    )
    notes = await _notes_on_types(reader, namespaces, [each.kind for each in present])
    for forecast in found:
        if note := notes.get(forecast.subject):
            forecast.remarks.append(note)
    return sorted(found, key=lambda forecast: not forecast.deletes_pods)


async def in_turns(calls: Iterable[Callable[[], Awaitable[_T]]]) -> list[_T]:
    """Make a few calls at a time, and return their results in order."""
    turns = asyncio.Semaphore(_RESOURCES_AT_ONCE)

    async def in_turn(call: Callable[[], Awaitable[_T]]) -> _T:
        async with turns:
            return await call()

    try:
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(in_turn(call)) for call in calls]
    except BaseExceptionGroup as group:
        raise first_of(group) from None
    return [task.result() for task in running]


def show_all(found: Sequence[Forecast]) -> None:
    for forecast in found:
        show_forecast(forecast)
    changing = [each for each in found if each.steps or each.sends]
    parts = [
        f"{sum(each.deletes_pods for each in found)} would lose Pods",
        f"{sum(not each.deletes_pods for each in changing)} would change otherwise",
        f"{sum(bool(each.problems) for each in found)} would not be accepted",
    ]
    show(count(len(found), "Ray resource") + (f": {', '.join(parts)}" if found else ""))


async def controllers(
    reader: Reader,
    namespaces: Sequence[str],
    feature_gates: Sequence[tuple[str, bool]],
    *,
    only: Collection[str] | None = None,
) -> list[ControllerDefinition]:
    """Returns the controllers that would run and whose objects can be read. `only` names their kinds."""
    served = {
        version: await reader.api.served(version)
        for version in {each.kind.api_version for each in CONTROLLERS}
    }
    return [
        each
        for each in _switched_on(dict(feature_gates))
        if (only is None or each.kind.name in only)
        and each.kind.plural in served[each.kind.api_version]
        and (each.required or await _can_list(reader, namespaces, each))
    ]


def _switched_on(feature_gates: dict[str, bool]) -> Iterator[ControllerDefinition]:
    """Yields the controllers that would run with these gates, owners before the kinds that they create."""
    for definition in reversed(CONTROLLERS):
        if not definition.gate or gates.is_on(definition.gate, feature_gates):
            yield definition
        elif definition.while_gate_is_off:
            yield definition.while_gate_is_off


async def _can_list(reader: Reader, namespaces: Sequence[str], definition: ControllerDefinition) -> bool:
    """Whether the controller's kinds can be listed. If not, the preflight checks warn of that."""
    for kind, namespace in itertools.product(definition.cached_kinds, namespaces or [""]):
        try:
            if await reader.get(kind.path(namespace), {"limit": "1"}) is None:
                return False
        except ApiError as error:
            if error.status != 403:
                raise
            return False
    return True


async def _notes_on_types(
    reader: Reader, namespaces: Sequence[str], kinds: Sequence[Kind[Any]]
) -> dict[str, str]:
    """Returns, by subject, a note for each stored resource that would keep KubeRay from taking over again."""
    return {
        subject_of(kind, msgspec.convert(stored, PartialObject)): note
        for kind in kinds
        if kind.group == GROUP
        for stored in await reader.every(kind.api_version, kind.plural, namespaces)
        if (note := undecodable_by_kuberay(stored, kind.plural))
    }


async def snapshot(
    reader: Reader, namespaces: Sequence[str], present: Sequence[ControllerDefinition]
) -> Cache:
    """Fill the operator's own cache once, stop its watches and return it."""
    cache = Cache(reader.api, namespaces)
    wanted = [*(each.kind for each in present), *(kind for each in present for kind in each.cached_kinds)]
    for kind in dict.fromkeys(wanted):
        cache.subscribe(kind, lambda change: None)
        # An informer would keep retrying if a permission is missing. This request fails immediately instead.
        for namespace in namespaces or [""]:
            await reader.get(kind.path(namespace), {"limit": "1"})
    try:
        async with alongside(cache.run()):
            await cache.wait_for_sync()
    except BaseExceptionGroup as group:
        raise first_of(group) from None
    return cache
