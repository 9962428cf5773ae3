"""Forecasts what the operator would do about one resource, by running its driver on a `DryRunClient`."""

import asyncio
import random
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from typing import Any

import msgspec

from controller_runtime.client import Client
from controller_runtime.errors import DecodeError
from controller_runtime.objects import Kind, Object, Undecodable, key_of
from controller_runtime.reconcile import Context, Slot
from ray_api import unknown_fields
from ray_api.meta import Spec
from ray_api.validation import decode_problem
from ray_operator.controllers.definition import ControllerDefinition, Dependencies
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.plan import tokens
from ray_operator.plan.dry_run_client import DryRunClient
from ray_operator.plan.reader import refuse_writes
from ray_operator.plan.report import Forecast, left_alone, subject_of
from ray_operator.rayclient.client import RayClient
from ray_operator.reconcile.driver import Reconciled, other_manager
from ray_operator.reconcile.metadata import metadata_patch
from ray_operator.reconcile.plan import Create, Patch, Step, StepKey, StepType, Verb
from ray_operator.settings import Settings


class _DriverStep(StepType):
    SET_FINALIZERS = "set the finalizers"


async def forecast_live(
    definition: ControllerDefinition, resource: Object, client: Client, dependencies: Dependencies
) -> Forecast:
    """Returns the forecast for a resource in the cluster that `client` reads."""
    if isinstance(resource, Undecodable):
        return Forecast(
            subject=subject_of(definition.kind, resource), problems=[decode_problem(resource.error)]
        )
    return await _forecast(definition, resource, DryRunClient(client), dependencies, from_file=False)


async def forecast_manifest(resource: Object, settings: Settings) -> list[Forecast]:
    """Returns forecasts for a new resource in an empty namespace, and for the Ray resources it creates."""
    definition = next(each for each in CONTROLLERS if isinstance(resource, each.kind.type))
    client = DryRunClient(
        None, [(definition.kind, resource), *definition.forecaster.assumed_objects(resource)]
    )
    ray = RayClient(relay=None, fence=refuse_writes)  # It is never called, since no Pod runs.
    found = [
        await _forecast(
            definition, resource, client, Dependencies(settings, ray, random.Random()), from_file=True
        )
    ]
    for action in found[0].actions:
        if isinstance(action, Create) and any(action.kind is each.kind for each in CONTROLLERS):
            metadata = {**action.manifest["metadata"], "uid": resource.metadata.uid, "generation": 1}
            child = msgspec.convert({**action.manifest, "metadata": metadata}, action.kind.type)
            found += await forecast_manifest(child, settings)
    return found


async def _forecast(
    definition: ControllerDefinition,
    resource: Object,
    client: DryRunClient,
    dependencies: Dependencies,
    *,
    from_file: bool,
) -> Forecast:
    kind = definition.kind
    if other_manager(resource):
        return left_alone(kind, resource)
    try:
        # The seed makes the same input give the same Pod names.
        dependencies = dependencies._replace(random=random.Random(resource.metadata.name))
        reconciles = await _reconcile(definition, resource, client, dependencies)
    except DecodeError as error:
        return Forecast(subject=subject_of(kind, resource), remarks=[f"nothing can be done while {error}"])
    return to_forecast(definition, resource, reconciles, dependencies.settings, from_file=from_file)


def to_forecast(
    definition: ControllerDefinition,
    resource: Object,
    reconciles: Sequence[Reconciled],
    settings: Settings,
    *,
    from_file: bool,
) -> Forecast:
    kind, forecaster = definition.kind, definition.forecaster
    first, last = reconciles[0], reconciles[-1]
    later = forecaster.later_steps(last.observed, last.decision, settings, from_file=from_file)
    steps: dict[tuple[StepKey, Verb], Step] = {}
    for step in (*(step for each in reconciles for step in each.decision.plan.steps), *later):
        steps.setdefault((step.key, step.verb), step)
    listed = list(steps.values())
    if not from_file:
        listed += finalizer_steps(kind, resource, first.decision.finalizers)
    sends = sorted({what for each in reconciles for what in forecaster.sent_to_ray(each.decision)})
    problems = forecaster.problems(first.observed)
    problems = definition.validate(resource) if problems is None else problems
    token = None if problems else tokens.remark(resource, first, settings, from_file=from_file)
    spec = getattr(resource, "spec", None)
    unknown = unknown_fields.warnings(spec) if isinstance(spec, Spec) else []
    remarks = [
        *forecaster.remarks(last.observed, last.decision, from_file=from_file),
        *(each.message for each in last.decision.plan.remarks if each.notice),
        *filter(None, [token]),
        *map(str, unknown),
    ]
    return Forecast(
        subject=subject_of(kind, resource),
        steps=listed,
        sends=sends,
        blockers=list(forecaster.blockers(last.decision, from_file=from_file, sends=bool(sends))),
        problems=problems,
        remarks=list(dict.fromkeys(remarks)),
    )


def finalizer_steps(kind: Kind[Any], resource: Object, finalizers: Mapping[str, bool]) -> list[Step]:
    """Returns the driver's own write of the finalizers as a step, so that it is printed."""
    patch = metadata_patch(resource, {}, finalizers)
    return (
        [Step(_DriverStep.SET_FINALIZERS.key(), "Update", "", [Patch(kind, resource, patch)])]
        if patch
        else []
    )


async def _reconcile(
    definition: ControllerDefinition, resource: Object, client: DryRunClient, dependencies: Dependencies
) -> list[Reconciled]:
    """Runs one reconcile, or two if the kind needs that."""
    reconciles = reconciles_of(definition, resource, client, dependencies)
    first = await anext(reconciles)
    if definition.forecaster.needs_second_reconcile(first.observed, first.decision):
        return [first, await anext(reconciles, first)]
    return [first]


async def reconciles_of(
    definition: ControllerDefinition, resource: Object, client: DryRunClient, dependencies: Dependencies
) -> AsyncIterator[Reconciled]:
    """Yields one reconcile after another. Events and writes to Ray are dropped."""
    driver = definition.driver(dependencies)
    context = Context(
        client=client, slot=Slot(asyncio.Semaphore(0)), record=lambda obj, event: None, spawn=_drop
    )
    while reconciled := await driver.run(key_of(resource), context):
        yield reconciled


def _drop(call: Coroutine[Any, Any, None]) -> None:
    call.close()
