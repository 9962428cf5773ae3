"""Adds controllers to the manager: required ones at once, and optional ones when they can run."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from prometheus_client import Gauge

from controller_runtime.controller import Controller, ControllerOptions
from controller_runtime.errors import RequestError
from controller_runtime.limits import doubling
from controller_runtime.manager import Manager
from controller_runtime.metrics import REGISTRY
from controller_runtime.objects import Kind
from ray_operator.controllers.definition import ControllerDefinition, Dependencies
from ray_operator.reconcile.optional_kinds import why_unusable

log = logging.getLogger(__name__)

_FIRST_CHECK_SECONDS, _LONGEST_CHECK_SECONDS = 1.0, 30.0

_ENABLED = Gauge(
    "ray_operator_controller_enabled",
    "1 if a controller is on, and 0 if its feature gate is off or it lacks a CRD or an RBAC permission.",
    ["controller"],
    registry=REGISTRY,
)


def add_controller(
    manager: Manager, definition: ControllerDefinition, dependencies: Dependencies, options: ControllerOptions
) -> None:
    """Adds a controller, to start as soon as it can. Call it before the manager runs."""
    register = partial(_register, manager, definition, dependencies, options)
    if definition.required:
        register()
    else:
        wait = partial(_wait_until_usable, manager, definition, partial(_report_unusable, definition))
        manager.controller_when(wait, register)


def report_gate_off(definition: ControllerDefinition) -> None:
    _ENABLED.labels(definition.name).set(0)
    log.info("%ss are off; turn them on with --feature-gates=%s=true", definition.kind.name, definition.gate)


def add_gate_reporter(
    manager: Manager, definition: ControllerDefinition, dependencies: Dependencies, options: ControllerOptions
) -> None:
    """Adds a `while_gate_is_off` controller. It waits for its CRD and RBAC, and logs nothing."""
    driver = definition.driver(dependencies)
    wait = partial(_wait_until_usable, manager, definition, lambda problem: None)
    manager.controller_when(wait, lambda: manager.controller(definition.kind, driver, options))


def _register(
    manager: Manager, definition: ControllerDefinition, dependencies: Dependencies, options: ControllerOptions
) -> Controller:
    controller = manager.controller(definition.kind, definition.driver(dependencies), options)
    for kind, mapper in definition.watches:
        if mapper:
            controller.watches(kind, mapper)
        else:
            controller.owns(kind)
    if definition.needs_repair:
        controller.first(partial(definition.needs_repair, manager.cache))
    if definition.has_new_edit:
        controller.first(definition.has_new_edit)
    if definition.metrics and dependencies.settings.enable_metrics:
        manager.export(definition.metrics(manager.cache))
    _ENABLED.labels(definition.name).set(1)
    return controller


def _report_unusable(definition: ControllerDefinition, problem: str) -> None:
    _ENABLED.labels(definition.name).set(0)
    log.warning("%ss are off: %s. The controller starts once this is fixed", definition.kind.name, problem)


async def _wait_until_usable(
    manager: Manager, definition: ControllerDefinition, report: Callable[[str], None]
) -> None:
    reported, checks = None, 0
    while problem := await _why_unusable(manager, definition):
        if problem != reported:
            report(problem)
            reported, checks = problem, 0  # Somebody may be installing it, so check again soon.
        checks += 1
        await asyncio.sleep(doubling(_FIRST_CHECK_SECONDS, _LONGEST_CHECK_SECONDS, checks))


async def _why_unusable(manager: Manager, definition: ControllerDefinition) -> str | None:
    """Returns which of the controller's kinds cannot be cached in any namespace, and the remedy, or None."""
    namespaces = manager.namespaces or [""]

    async def check(kind: Kind[Any]) -> str | None:
        for namespace in namespaces:
            if not (
                problem := await why_unusable(manager.api, kind, {"list": namespace, "watch": namespace})
            ):
                break
        return problem

    checks = [
        check(kind) for kind in definition.cached_kinds if not manager.cache.informer(kind, namespaces[0])
    ]
    try:
        return next(filter(None, await asyncio.gather(*checks)), None)
    except RequestError as error:
        return f"could not check its CRDs and permissions ({error}); check the API server"
