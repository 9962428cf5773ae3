"""Runs the operator until it is told to stop."""

import asyncio
import logging
import os
import random
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

import uvloop

from controller_runtime import tracing
from controller_runtime.controller import ControllerOptions
from controller_runtime.manager import Manager, ManagerOptions, stop_on_signals
from ray_operator.command import discovery, flags, log_output, loop_errors
from ray_operator.command.options import Options
from ray_operator.command.parsing import UsageError
from ray_operator.command.version import USER_AGENT, VERSION
from ray_operator.settings import Settings

log = logging.getLogger(__name__)

# This is KubeRay's Lease name, so the two operators never act at the same time if they share a namespace.
LEASE_NAME = "ray-operator-leader"


def main(arguments: Sequence[str]) -> int:
    parsed = flags.parser().parse(arguments)
    if "version" in parsed:
        print(f"ray-operator {VERSION}")
        return 0
    options = Options.from_flags(parsed)
    if refusals := options.refusals(os.environ):
        raise UsageError(
            f"{'; '.join(refusals)}; remove {'that' if len(refusals) == 1 else 'those'} to start"
        )
    settings = options.settings(os.environ)
    log_output.install(options)
    for warning in options.warnings:
        log.warning("%s", warning)
    tracing.install("ray-operator", os.environ)
    uvloop.run(_operate(options, settings))
    return 0


def manager_options(options: Options) -> ManagerOptions:
    return ManagerOptions(
        user_agent=USER_AGENT,
        kubeconfig=options.kubeconfig,
        namespaces=options.watch_namespace,
        lease_name=LEASE_NAME if options.enable_leader_election else None,
        lease_namespace=options.leader_election_namespace or None,
        metrics_address=options.metrics_addr,
        probe_address=options.probe_addr,
        qps=options.qps,
        burst=options.burst,
    )


def controller_options(options: Options, settings: Settings) -> ControllerOptions:
    return ControllerOptions(
        concurrency=options.reconcile_concurrency or ControllerOptions.concurrency,
        resync=settings.resync_seconds,
    )


def _webhooks(options: Options, settings: Settings) -> AbstractAsyncContextManager[None]:
    if not settings.webhooks:
        return nullcontext()
    from ray_operator.webhooks import server

    temporary = os.environ.get("TMPDIR") or "/tmp"
    return server.serving(options.webhook_addr, temporary, settings, options.watch_namespace)


async def _operate(options: Options, settings: Settings) -> None:
    asyncio.get_running_loop().set_exception_handler(loop_errors.report)
    # Imported here, so that a wrong command line is answered without loading the controllers.
    from ray_operator.command import tuning
    from ray_operator.controllers import startup
    from ray_operator.controllers.barrier import BARRIER
    from ray_operator.controllers.condition_metrics import ConditionMetrics
    from ray_operator.controllers.definition import Dependencies
    from ray_operator.controllers.registry import CONTROLLERS
    from ray_operator.rayclient.client import RayClient
    from ray_operator.reconcile.optional_kinds import OptionalKinds

    tuning.tune()
    stop = stop_on_signals()
    connect = Manager.connect(replace(manager_options(options), barrier=BARRIER))
    async with _webhooks(options, settings), connect as manager:
        with discovery.explained(manager.api):
            await discovery.require_crds(manager.api, [each.kind for each in CONTROLLERS if each.required])
            settings = replace(settings, openshift=await discovery.is_openshift(manager.api))
        relay = manager.api.transport if settings.use_kubernetes_proxy else None
        dependencies = Dependencies(
            settings,
            RayClient(relay=relay, fence=manager.check_lease, open_files=tuning.raise_file_limit()),
            random.Random(),
            OptionalKinds(manager.api, manager.cache, all_namespaces=not manager.namespaces),
        )
        if tracing.enabled():
            from ray_operator.traces.tracer import EditTracer

            dependencies = dependencies._replace(observer=EditTracer(manager.cache))
        limits = controller_options(options, settings)
        for definition in CONTROLLERS:
            if definition.gate and definition.gate not in settings.gates:
                startup.report_gate_off(definition)
                if reporter := definition.while_gate_is_off:
                    startup.add_gate_reporter(manager, reporter, dependencies, limits)
            else:
                startup.add_controller(manager, definition, dependencies, limits)
        if settings.enable_metrics:
            manager.export(ConditionMetrics(manager.cache, [each.kind for each in CONTROLLERS]))
        watched = ", ".join(options.watch_namespace) or "all namespaces"
        log.info("ray-operator %s is starting, for %s at %s", VERSION, watched, manager.api.transport.server)
        await manager.run(stop)
