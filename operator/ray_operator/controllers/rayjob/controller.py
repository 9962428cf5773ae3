"""The RayJob controller: what it watches, and what it remembers from one reconcile to the next."""

import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from controller_runtime.objects import Object, Request
from controller_runtime.reconcile import Context
from ray_api import labels
from ray_api.annotations import JOB_FINALIZER
from ray_api.rayjob import SUBMITTER_CONTAINER, RayJob
from ray_operator.controllers.definition import ControllerDefinition, Dependencies, Watch
from ray_operator.controllers.metrics import JobMetrics
from ray_operator.controllers.rayjob import spec, status
from ray_operator.controllers.rayjob.decide import decide, needs_ray
from ray_operator.controllers.rayjob.disruption import Evictions
from ray_operator.controllers.rayjob.forecast import JobForecaster
from ray_operator.controllers.rayjob.gang.observe import observe_pod_group
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.observe import observe
from ray_operator.controllers.rayjob.poller import JobPoller
from ray_operator.kube import kinds
from ray_operator.kube.pod_health import is_scheduled
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.memo import SpecMemo
from ray_operator.reconcile.plan import StepKey
from ray_operator.reconcile.reconciler import ResourceReconciler, StatusUpdate

# The watch of Pods fills it in, and that is set up before any reconciler is.
_EVICTIONS = Evictions()


class JobReconciler(ResourceReconciler[RayJob, Observed, JobDecision]):
    __slots__ = ("_dependencies", "_poller", "_stopping_since", "_validated")

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._validated = SpecMemo[spec.ValidatedSpec]()
        self._poller: JobPoller | None = None
        self._stopping_since: float | None = None

    def validate(self, resource: RayJob) -> spec.ValidatedSpec:
        return self._validated.get(resource, partial(spec.validate, resource, self._dependencies.settings))

    async def observe(
        self, context: Context, resource: RayJob, failures: Mapping[StepKey, StepFailure]
    ) -> Observed:
        began, cluster = seconds(resource.status.start_time), resource.status.ray_cluster_name
        start = Observed(
            job=resource,
            validated=self.validate(resource),
            now=context.clock(),
            eviction=_EVICTIONS.since(began, resource.metadata.namespace, cluster),
            stopping_since=self._stopping_since,
        )
        observed = await observe(context.client, start)
        observed = await observe_pod_group(context, self._dependencies, observed)
        if not needs_ray(observed):
            self._poller = None
        return observed

    def needs_ray(self, observed: Observed) -> bool:
        return needs_ray(observed)

    async def ask_ray(self, context: Context, observed: Observed) -> Callable[[Observed], Observed]:
        self._poller = self._poller or JobPoller(self._dependencies.ray, context.clock)
        answer = await self._poller.poll(context.client, observed)

        def add_answer(fresh: Observed) -> Observed:
            holds = needs_ray(fresh) and _question(fresh) == _question(observed)
            return replace(fresh, answer=answer) if holds else fresh

        return add_answer

    def decide(self, observed: Observed) -> JobDecision:
        return decide(observed, self._dependencies.settings)

    def ray_calls(
        self, context: Context, observed: Observed, decision: JobDecision
    ) -> list[Coroutine[Any, Any, None]]:
        if decision.stopping:
            self._stopping_since = self._stopping_since or observed.now
        elif not needs_ray(observed):
            self._stopping_since = None
        if decision.call is None or self._poller is None:
            return []
        return [self._poller.send(decision.call, partial(context.record, observed.job))]

    def ray_watch(
        self, context: Context, observed: Observed, decision: JobDecision
    ) -> Callable[[], Coroutine[Any, Any, None]] | None:
        if decision.watching and self._poller and observed.answer:
            return self._poller.watch(observed, observed.answer)
        return None

    def status(self, observed: Observed, decision: JobDecision, outcome: Outcome) -> StatusUpdate | None:
        if observed.job.metadata.deletion_timestamp:
            return None
        return status.update(observed, decision, *status.compute(observed, decision, outcome))


def _question(observed: Observed) -> tuple[object, ...]:
    """Returns what must stay the same for an answer of Ray's to hold: the job, the head and the submitter."""
    head = observed.head.metadata.uid if observed.head else ""
    return observed.job_id, head, observed.submitter is None, observed.submitter_is_active


def _job_of_submitter_pod(pod: Object) -> Iterator[Request]:
    if name := pod.metadata.labels.get(labels.ORIGINATED_FROM_NAME):
        yield Request(pod.metadata.namespace, name)


def _job_of_ray_pod(pod: Object) -> Iterator[Request]:
    """Yields the RayJob of a Pod that was evicted, has just got its node, or has the submitter as a sidecar.

    The cluster's status may show none of that.
    """
    if not isinstance(pod, Pod):
        return
    has_sidecar = any(each.name == SUBMITTER_CONTAINER for each in pod.spec.containers)
    is_starting = pod.status.phase == "Pending" and is_scheduled(pod)
    if not (_EVICTIONS.note(pod, time.time()) or has_sidecar or is_starting):
        return
    # Pods lack the RayJob's name, but their cluster's is that and a suffix.
    if name := pod.metadata.labels.get(labels.CLUSTER, "").rpartition("-")[0]:
        yield Request(pod.metadata.namespace, name)


RAY_JOB_CONTROLLER = ControllerDefinition(
    kind=kinds.RAY_JOB,
    reconciler=JobReconciler,
    watches=(
        Watch(kinds.RAY_CLUSTER),
        Watch(kinds.SERVICE),
        Watch(kinds.SUBMITTER),
        Watch(kinds.SUBMITTER_POD, _job_of_submitter_pod),
        Watch(kinds.POD, _job_of_ray_pod),
    ),
    finalizer=JOB_FINALIZER,
    has_new_edit=lambda job: not spec.is_finished(job),
    metrics=JobMetrics,
    validate=spec.problems,
    warnings=spec.all_warnings,
    forecaster=JobForecaster(),
)
