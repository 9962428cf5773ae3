"""Erases a deleted cluster's state from Redis. In any case the finalizer is removed by a deadline."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from controller_runtime.events import Event
from controller_runtime.objects import is_controlled_by
from ray_api import annotations
from ray_api.meta import Json
from ray_api.queries import uses_redis
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster import redis_storage
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.pods.decide import delete_all
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import JOB, POD
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Job, Pod
from ray_operator.reconcile.plan import Create, Patch, Plan, RequeueAfter, Step
from ray_operator.resources import names
from ray_operator.resources.pods import redis
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.redis_cleanup import cleanup_job, fallback_job, pod_of
from ray_operator.settings import Settings
from ray_operator.state.stored import MAY_ERASE, AuthMode

_DEFAULT_TIMEOUT = 300


class CleanupPlan(NamedTuple):
    plan: Plan
    keep_finalizer: bool


_DONE = CleanupPlan(Plan(), keep_finalizer=False)


def decide(observed: Observed, pods: ClusterPods, settings: Settings) -> CleanupPlan:
    cluster, job = observed.cluster, observed.cleanup_job
    if not _needs_cleanup(cluster, pods, settings):
        return _DONE
    if obstacle := _why_skip(observed):
        return _give_up(observed, "SkippedRedisCleanup", obstacle)
    if job and all(each.uid != cluster.metadata.uid for each in job.metadata.owner_references):
        job = None
    ended = {each.type for each in job.status.conditions if each.status == "True"} if job else set()
    if "Complete" in ended:
        return _DONE
    if job and ended & {"Failed", "FailureTarget"}:
        return _give_up(observed, "FailedRedisCleanup", f"Job {job.metadata.name} failed")
    remaining = seconds(cluster.metadata.deletion_timestamp) + _timeout(cluster) - observed.now
    if remaining <= 0:
        return _give_up(observed, "ForceDeletedStuckCluster", f"it did not end within {_timeout(cluster)} s")
    steps: list[Step] = []
    if pods.active:
        # Only if unchanged, which spares a Pod that `kubectl delete --cascade=orphan` has just released.
        why = "the cluster is deleted"
        steps.append(delete_all(ClusterStep.DELETE_ALL_PODS, pods.active, why, unchanged=True))
    # A running head would write its state back, and a foreground deletion would delete the Job.
    if job is None and not pods.heads and "foregroundDeletion" not in cluster.metadata.finalizers:
        pod_context = _head_only_context(cluster, settings)
        # A Job that an earlier cluster of this name left may have the usual name.
        name = names.other_redis_cleanup_job(cluster) if observed.cleanup_job else None
        steps += redis_storage.sync_secret(observed).steps  # A foreground deletion has removed it.
        steps.append(_start(ClusterStep.START_REDIS_CLEANUP, cleanup_job(pod_context), name))
        if ClusterStep.START_REDIS_CLEANUP.key() in observed.failing:
            steps.append(_start(ClusterStep.START_REDIS_CLEANUP_LIKE_HEAD, fallback_job(pod_context), name))
    permit = _permit(observed.pods, job) if job and not pods.heads else None
    return CleanupPlan(Plan.of(*steps, permit, RequeueAfter(remaining)), keep_finalizer=True)


def _start(step: ClusterStep, job: Json, other_name: str | None) -> Step:
    """Creates the Job after a dry run of its Pod. The API server accepts a Job whose Pod it will refuse."""
    if other_name:
        job = {**job, "metadata": {**job["metadata"], "name": other_name}}
    trial = Create(POD, pod_of(job))
    return Step(step.key(), "Create", "RedisCleanupJob", [Create(JOB, job)], dry_run_first=[trial])


def _permit(pods: Iterable[Pod], job: Job) -> Step | None:
    """Returns the step that tells the Job's Pods to go ahead, unless they have been told."""
    patches = [
        Patch(POD, pod, {"metadata": {"annotations": {MAY_ERASE: pod.metadata.uid}}}, unchanged=False)
        for pod in pods
        if is_controlled_by(pod, job) and pod.metadata.annotations.get(MAY_ERASE) != pod.metadata.uid
    ]
    return Step(ClusterStep.PERMIT_REDIS_CLEANUP.key(), "Update", "", patches) if patches else None


def _needs_cleanup(cluster: RayCluster, pods: ClusterPods, settings: Settings) -> bool:
    finalizers = cluster.metadata.finalizers
    if "orphan" in finalizers or pods.orphans:
        return False  # The Pods are meant to keep running, and need their state.
    return (
        annotations.REDIS_CLEANUP_FINALIZER in finalizers
        and settings.redis_cleanup
        and uses_redis(cluster.spec, cluster.metadata.annotations)
    )


def _why_skip(observed: Observed) -> str | None:
    if other := observed.shares_redis_with:
        return f"{redis_storage.describe(other, observed.cluster)} uses the same keys"
    if observed.failing.get(ClusterStep.START_REDIS_CLEANUP.key()) == "NamespaceTerminating":
        return "the namespace is being deleted, so no Job can start in it"
    if observed.validated.refuses("spec.headGroupSpec"):
        return "spec.headGroupSpec is invalid, and the Job is built from it"
    return None


def _head_only_context(cluster: RayCluster, settings: Settings) -> PodContext:
    """Returns the context from which the clean-up's Pod is built.

    Leaves out the workers, which may be invalid, and the token and TLS, whose Secrets may be gone.
    """
    spec = structs.replace(cluster.spec, worker_group_specs=(), tls_options=None, history_server_options=None)
    pod_context = PodContext.of(structs.replace(cluster, spec=spec), settings)
    return replace(pod_context, token_auth=None, chosen_auth=AuthMode.DISABLED)


def _timeout(cluster: RayCluster) -> int:
    given = cluster.metadata.annotations.get(annotations.GCS_FT_DELETION_TIMEOUT, "")
    return (int(given) if given.isdecimal() and len(given) < 10 else 0) or _DEFAULT_TIMEOUT


def _give_up(observed: Observed, reason: str, why: str) -> CleanupPlan:
    storage = redis.storage(observed.cluster)
    namespace = storage.namespace if storage else redis.storage_namespace(observed.cluster)
    note = f"Redis was not cleaned up, since {why}. The keys of storage namespace {namespace} may remain."
    return CleanupPlan(Plan.of(Event(reason, "Cleanup", note, warning=True)), keep_finalizer=False)
