"""The RayCluster controller: what it watches, and what it remembers from one reconcile to the next."""

import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from controller_runtime.objects import Object, Request
from controller_runtime.reconcile import Context
from ray_api import labels
from ray_api.annotations import IDLE_FINALIZER, REDIS_CLEANUP_FINALIZER
from ray_api.raycluster import KIND, RayCluster
from ray_api.validation import cluster_warnings, validate_cluster
from ray_operator.controllers.definition import ControllerDefinition, Dependencies, Watch, generation_is_new
from ray_operator.controllers.metrics import ClusterMetrics
from ray_operator.controllers.raycluster import status
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.desired import CHILD_KINDS
from ray_operator.controllers.raycluster.features.observe import observe_features
from ray_operator.controllers.raycluster.forecast import ClusterForecaster
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.controllers.raycluster.observe import find_orphans, observe
from ray_operator.controllers.raycluster.pods import busy
from ray_operator.controllers.raycluster.poller import ServeWatch
from ray_operator.controllers.raycluster.spec import ValidatedSpec, validate
from ray_operator.controllers.raycluster.urgency import pods_differ_from_status
from ray_operator.kube import kinds
from ray_operator.kube.overdue import is_stranded, without_stranded
from ray_operator.kube.pod_health import is_ready
from ray_operator.kube.times import timestamp
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.reconcile.conditions import validation_events, warning_notice
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.memo import SpecMemo
from ray_operator.reconcile.plan import StepKey
from ray_operator.reconcile.reconciler import ResourceReconciler, StatusUpdate
from ray_operator.resources.names import PodNames

log = logging.getLogger(__name__)


class ClusterReconciler(ResourceReconciler[RayCluster, Observed, ClusterDecision]):
    __slots__ = (
        "_dashboard",
        "_dependencies",
        "_last_head",
        "_may_have_orphans",
        "_reserved_names",
        "_serve",
        "_validated",
    )

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._validated = SpecMemo[ValidatedSpec]()
        self._reserved_names: Mapping[str, str] = {}
        self._last_head = ""
        self._may_have_orphans = True
        self._dashboard = Dashboard()
        self._serve: ServeWatch | None = None

    def validate(self, resource: RayCluster) -> ValidatedSpec:
        return self._validated.get(resource, lambda: validate(resource, self._dependencies.settings))

    async def observe(
        self, context: Context, resource: RayCluster, failures: Mapping[StepKey, StepFailure]
    ) -> Observed:
        settings = self._dependencies.settings
        pods = await context.client.labelled(kinds.POD, resource.metadata.namespace, resource.metadata.name)
        self._release_names(pods)
        now = context.clock()
        observed = await observe(
            context.client,
            settings,
            Observed(
                cluster=resource,
                validated=self.validate(resource),
                now=now,
                pods=without_stranded(pods, now),
                stranded={pod.name: pod for pod in pods if is_stranded(pod, now)},
                pod_names=PodNames(str(self._dependencies.random.getrandbits(64)), self._reserved_names),
                last_head=self._last_head,
                runs_serve=self._serve is not None and self._serve.found,
                failing={key: failure.cause for key, failure in failures.items()},
                over_quota=frozenset(key for key, failure in failures.items() if failure.over_quota),
            ),
        )
        observed = await observe_features(context, self._dependencies.optional_kinds, settings, observed)
        # Only a new UID leaves orphans, and it also gets a new reconciler. So the search can end for good.
        if self._may_have_orphans:
            orphans = await find_orphans(context.client, observed)
            self._may_have_orphans = orphans != []
            observed = replace(observed, orphans=orphans or ())
        return observed

    def needs_ray(self, observed: Observed) -> bool:
        """Whether workers are about to be chosen for deletion. `may_matter` spares most a second decision."""
        return busy.may_matter(observed) and decide(observed, self._dependencies.settings).chooses_workers

    async def ask_ray(self, context: Context, observed: Observed) -> Callable[[Observed], Observed]:
        cluster = observed.cluster
        head = observed.own_pods.head
        try:
            work = await self._dashboard.ask(context.client, cluster, head, self._dependencies.ray.work)
        except RayError as error:
            log.info("could not ask Ray which workers are busy: %s", error)
            work = {}
        return lambda fresh: replace(fresh, work=work)

    def decide(self, observed: Observed) -> ClusterDecision:
        decision = decide(observed, self._dependencies.settings)
        self._reserved_names = decision.reserved_names
        return decision

    def status(self, observed: Observed, decision: ClusterDecision, outcome: Outcome) -> StatusUpdate:
        old, (new, causes) = observed.cluster.status, status.compute(observed, decision, outcome)
        self._release_names(outcome.written(kinds.POD))
        if new.head and new.head.pod_name:
            self._last_head = new.head.pod_name
        return StatusUpdate(
            old=old,
            new=new,
            causes=causes,
            on_change={"lastUpdateTime": timestamp(observed.now)},
            events=validation_events(KIND, old.conditions, new.conditions, observed.validated.problems),
            notice=warning_notice(KIND, status.warnings(observed)),
            may_wait=status.only_shows_progress(old, new),
            requeue=decision.suspended,  # A suspension advances through its conditions.
        )

    def ray_watch(
        self, context: Context, observed: Observed, decision: ClusterDecision
    ) -> Callable[[], Coroutine[Any, Any, None]] | None:
        cluster, head = observed.cluster, decision.pods.head
        if not (cluster.spec.idle_termination_options and head) or observed.validated.problems:
            self._serve = None
            return None
        self._serve = self._serve or ServeWatch(self._dependencies.ray, self._dashboard)
        return partial(self._serve.until_changed, context.client, cluster, head) if is_ready(head) else None

    def _release_names(self, pods: Iterable[Object]) -> None:
        """Ends the reservation of names that Pods now have, so that a replacement gets another."""
        if self._reserved_names:
            used = {
                name
                for pod in pods
                for name in (pod.metadata.name, pod.metadata.labels.get(labels.REPLICA_NAME))
            }
            reserved = self._reserved_names
            self._reserved_names = {slot: name for slot, name in reserved.items() if name not in used}


def _cluster_in_label(obj: Object) -> Iterator[Request]:
    """Yields the cluster that the label names. An orphan and a queued cluster's Job have no controller."""
    if name := obj.metadata.labels.get(labels.CLUSTER):
        yield Request(obj.metadata.namespace, name)


RAY_CLUSTER_CONTROLLER = ControllerDefinition(
    kind=kinds.RAY_CLUSTER,
    reconciler=ClusterReconciler,
    watches=(
        Watch(kinds.POD, _cluster_in_label),
        Watch(kinds.JOB, _cluster_in_label),
        *map(Watch, CHILD_KINDS),
    ),
    finalizer=REDIS_CLEANUP_FINALIZER,
    rays_finalizers=(IDLE_FINALIZER,),
    required=True,
    needs_repair=pods_differ_from_status,
    has_new_edit=generation_is_new,
    metrics=ClusterMetrics,
    validate=validate_cluster,
    warnings=lambda cluster: cluster_warnings(cluster.spec, cluster.metadata.annotations),
    forecaster=ClusterForecaster(),
)
