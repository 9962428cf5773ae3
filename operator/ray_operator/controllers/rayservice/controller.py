"""The RayService controller: what it watches, and what it remembers from one reconcile to the next."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from controller_runtime.errors import DecodeError
from controller_runtime.objects import Object, Request
from controller_runtime.reconcile import Context
from ray_api import labels, rayservice
from ray_api.annotations import SERVICE_FINALIZER
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_api.validation import validate_service
from ray_api.validation.serve_schema import serve_config_errors
from ray_operator.controllers.definition import ControllerDefinition, Dependencies, Watch, generation_is_new
from ray_operator.controllers.metrics import ServiceMetrics
from ray_operator.controllers.rayservice import status
from ray_operator.controllers.rayservice.decide import decide
from ray_operator.controllers.rayservice.events import upgrade_events
from ray_operator.controllers.rayservice.eviction.observe import with_leaving_heads
from ray_operator.controllers.rayservice.forecast import ServiceForecaster
from ray_operator.controllers.rayservice.model import (
    CountReplies,
    ManagedCluster,
    Observed,
    RunJob,
    SendConfig,
    ServiceDecision,
)
from ray_operator.controllers.rayservice.observe import has_valid_spec, observe, with_gateway
from ray_operator.controllers.rayservice.release.monitor import ReplyMonitor
from ray_operator.controllers.rayservice.serve.poller import ServePoller
from ray_operator.controllers.rayservice.spec import ValidatedSpec, all_warnings, validate
from ray_operator.controllers.rayservice.upgrade.timeouts import initializing_timeout_events
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.conditions import Conditions, validation_events, warning_notice
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.memo import SpecMemo
from ray_operator.reconcile.plan import StepKey
from ray_operator.reconcile.reconciler import ResourceReconciler, StatusUpdate


class ServiceReconciler(ResourceReconciler[RayService, Observed, ServiceDecision]):
    __slots__ = ("_cluster_is_valid", "_dependencies", "_monitors", "_pollers", "_validated")

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._validated = SpecMemo[ValidatedSpec]()
        # Each by the cluster's UID.
        self._monitors: dict[str, ReplyMonitor] = {}
        self._pollers: dict[str, ServePoller] = {}
        self._cluster_is_valid: defaultdict[str, SpecMemo[bool]] = defaultdict(SpecMemo)

    def validate(self, resource: RayService) -> ValidatedSpec:
        return self._validated.get(resource, lambda: validate(resource, self._dependencies.settings))

    async def observe(
        self, context: Context, resource: RayService, failures: Mapping[StepKey, StepFailure]
    ) -> Observed:
        validated = self.validate(resource)
        start = Observed(service=resource, validated=validated, now=context.clock(), failing=failures)
        try:
            observed = await observe(context.client, start, is_valid=self._is_valid)
            observed = await with_gateway(context, self._dependencies.optional_kinds, observed)
            observed = await with_leaving_heads(context.client, observed)
        except DecodeError as error:
            if error.kind is not kinds.RAY_CLUSTER:
                raise
            return replace(start, undecodable_cluster=str(error))
        uids = {each.cluster.metadata.uid for each in observed.clusters.values()}
        for by_uid in (self._monitors, self._pollers, self._cluster_is_valid):
            for uid in by_uid.keys() - uids:
                del by_uid[uid]
        return observed

    def needs_ray(self, observed: Observed) -> bool:
        if observed.service.metadata.deletion_timestamp or observed.service.spec.suspend:
            return any(each.head_is_leaving for each in observed.clusters.values())
        return bool(observed.clusters)

    async def ask_ray(self, context: Context, observed: Observed) -> Callable[[Observed], Observed]:
        async with asyncio.TaskGroup() as tasks:
            answers = {
                _cluster_and_head(each): tasks.create_task(
                    self._poller(context, each).poll(context.client, observed.service, each)
                )
                for each in observed.clusters.values()
                if not each.deleted
            }

        def add_answers(fresh: Observed) -> Observed:
            clusters = dict(fresh.clusters)
            for name, each in clusters.items():
                if answer := answers.get(_cluster_and_head(each)):
                    counts = self._monitor(context, each).counts
                    clusters[name] = replace(each, serve=replace(answer.result(), counts=counts))
            return replace(fresh, clusters=clusters)

        return add_answers

    def decide(self, observed: Observed) -> ServiceDecision:
        return decide(observed, self._dependencies.settings)

    def ray_calls(
        self, context: Context, observed: Observed, decision: ServiceDecision
    ) -> Iterator[Coroutine[Any, Any, None]]:
        for call in decision.ray_calls:
            managed = observed.clusters[call.cluster]
            poller = self._poller(context, managed)
            if isinstance(call, SendConfig):
                yield poller.send(call, partial(context.record, observed.service))
            elif isinstance(call, RunJob):
                yield poller.run_job(call.request)
            elif isinstance(call, CountReplies):
                yield self._monitor(context, managed).count(managed, call.period, poller.token)
            else:
                yield poller.submit_drain_job(managed)

    def ray_watch(
        self, context: Context, observed: Observed, decision: ServiceDecision
    ) -> Callable[[], Coroutine[Any, Any, None]] | None:
        if not decision.watching:
            return None
        active = observed.clusters[decision.active]
        return partial(self._poller(context, active).until_change, context.client, observed.service, active)

    def status(self, observed: Observed, decision: ServiceDecision, outcome: Outcome) -> StatusUpdate | None:
        if observed.service.metadata.deletion_timestamp:
            return None
        old = observed.service.status
        conditions = Conditions(old.conditions, observed.service.metadata.generation, observed.now)
        new = status.compute(observed, decision, outcome, conditions)
        events = validation_events(
            rayservice.KIND, old.conditions, new.conditions, observed.validated.problems
        )
        return StatusUpdate(
            old=old,
            new=new,
            causes=conditions.causes,
            on_change={"lastUpdateTime": timestamp(observed.now)},
            events=[
                *events,
                *initializing_timeout_events(old, new),
                *upgrade_events(old, new, decision),
            ],
            notice=warning_notice(rayservice.KIND, observed.validated.warnings),
            requeue=status.unblocks_next_step(old, new),
        )

    def _poller(self, context: Context, managed: ManagedCluster) -> ServePoller:
        uid = managed.cluster.metadata.uid
        if uid not in self._pollers:
            self._pollers[uid] = ServePoller(self._dependencies.ray, context.clock)
        return self._pollers[uid]

    def _monitor(self, context: Context, managed: ManagedCluster) -> ReplyMonitor:
        uid = managed.cluster.metadata.uid
        if uid not in self._monitors:
            self._monitors[uid] = ReplyMonitor(self._dependencies.ray, context.clock)
        return self._monitors[uid]

    def _is_valid(self, cluster: RayCluster) -> bool:
        return self._cluster_is_valid[cluster.metadata.uid].get(cluster, lambda: has_valid_spec(cluster))


def _cluster_and_head(managed: ManagedCluster) -> tuple[str, str]:
    """Returns both UIDs. What Ray said holds only as long as the same head runs."""
    return managed.cluster.metadata.uid, managed.pods.head.metadata.uid if managed.pods.head else ""


def _service_of_pod(pod: Object) -> Iterator[Request]:
    """Yields the RayService of a Pod that has the serve label. Its clusters have its name and a suffix."""
    found = pod.metadata.labels
    if labels.SERVE in found and (name := found.get(labels.CLUSTER, "").rpartition("-")[0]):
        yield Request(pod.metadata.namespace, name)


def _service_of_slice(endpoints: Object) -> Iterator[Request]:
    found = endpoints.metadata.labels
    if found.get(labels.ORIGINATED_FROM_CRD) == rayservice.KIND and labels.ORIGINATED_FROM_NAME in found:
        yield Request(endpoints.metadata.namespace, found[labels.ORIGINATED_FROM_NAME])


RAY_SERVICE_CONTROLLER = ControllerDefinition(
    kind=kinds.RAY_SERVICE,
    reconciler=ServiceReconciler,
    watches=(
        Watch(kinds.RAY_CLUSTER),
        Watch(kinds.SERVICE),
        Watch(kinds.POD, _service_of_pod),
        Watch(kinds.ENDPOINT_SLICE, _service_of_slice),
    ),
    finalizer=SERVICE_FINALIZER,
    required=True,
    has_new_edit=generation_is_new,
    metrics=ServiceMetrics,
    validate=validate_service,
    refused_by_ray=lambda service: serve_config_errors(service.spec.serve_config_v2),
    warnings=all_warnings,
    forecaster=ServiceForecaster(),
)
