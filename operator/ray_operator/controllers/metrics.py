"""KubeRay's per-resource gauges. They are read from the cache at each scrape, so none can go stale."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controller_runtime.cache import Cache
from ray_api import conditions as types
from ray_api import labels, rayjob
from ray_api.meta import ObjectMeta
from ray_api.queries import managed_elsewhere
from ray_operator.kube.kinds import RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from ray_operator.kube.times import seconds
from ray_operator.reconcile.conditions import find, is_true
from ray_operator.state import stored


def kuberay_gauge(name: str, description: str, *more_labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(
        f"kuberay_{name}", description, labels=["name", "namespace", "uid", *more_labels]
    )


def identity_labels(metadata: ObjectMeta) -> list[str]:
    return [metadata.name, metadata.namespace, metadata.uid]


class ClusterMetrics(Collector):
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        info = kuberay_gauge("cluster_info", "One for each RayCluster.", "owner_kind")
        provisioned = kuberay_gauge(
            "cluster_condition_provisioned", "Whether all Pods have once been ready.", "condition"
        )
        duration = kuberay_gauge(
            "cluster_provisioned_duration_seconds", "Time from creation until all Pods were ready."
        )
        for cluster in self._cache.objects(RAY_CLUSTER):
            metadata, identity = cluster.metadata, identity_labels(cluster.metadata)
            info.add_metric([*identity, metadata.labels.get(labels.ORIGINATED_FROM_CRD, "None")], 1)
            condition = find(cluster.status.conditions, types.PROVISIONED)
            done = condition is not None and condition.status == "True"
            provisioned.add_metric([*identity, str(done).lower()], 1)
            if condition and done and not managed_elsewhere(cluster.spec):
                elapsed = seconds(condition.last_transition_time) - seconds(metadata.creation_timestamp)
                duration.add_metric(identity, max(elapsed, 0.0))
        yield from (info, provisioned, duration)


class ServiceMetrics(Collector):
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        info = kuberay_gauge("service_info", "One for each RayService.")
        by_condition = {
            types.READY: kuberay_gauge("service_condition_ready", "Whether it has an endpoint.", "condition"),
            types.UPGRADE_IN_PROGRESS: kuberay_gauge(
                "service_condition_upgrade_in_progress", "Whether it has a second cluster.", "condition"
            ),
        }
        rolled_back = GaugeMetricFamily(
            "ray_operator_release_rolled_back",
            "1 while a RayService's release is rolled back, with the counts that caused it.",
            labels=["namespace", "name", "application", "errors", "requests"],
        )
        for service in self._cache.objects(RAY_SERVICE):
            state = stored.read(service.metadata.annotations, stored.STATE, stored.ServiceState)
            if cause := state and state.release and state.release.rolled_back:
                counts = [cause.application, str(cause.errors), str(cause.requests)]
                rolled_back.add_metric([service.metadata.namespace, service.metadata.name, *counts], 1)
            identity = identity_labels(service.metadata)
            info.add_metric(identity, 1)
            for kind, gauge in by_condition.items():
                gauge.add_metric([*identity, str(is_true(service.status.conditions, kind)).lower()], 1)
        yield info
        yield from by_condition.values()
        yield rolled_back


class JobMetrics(Collector):
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        info = kuberay_gauge("job_info", "One for each RayJob.")
        states = kuberay_gauge("job_deployment_status", "The state of each RayJob.", "deployment_status")
        duration = kuberay_gauge(
            "job_execution_duration_seconds",
            "How long each attempt took that has ended.",
            "job_deployment_status",
            "retry_count",
        )
        for job in self._cache.objects(RAY_JOB):
            identity, status, state = (
                identity_labels(job.metadata),
                job.status,
                job.status.job_deployment_status,
            )
            info.add_metric(identity, 1)
            states.add_metric([*identity, state], 1)
            record = stored.read(job.metadata.annotations, stored.STATE, stored.JobState)
            for earlier, elapsed in record.durations if record else ():
                if earlier < status.failed:
                    duration.add_metric([*identity, rayjob.RETRYING, str(earlier)], elapsed)
            if state in rayjob.FINISHED_STATES and status.start_time and status.end_time:
                earlier = max(status.failed - (state == rayjob.FAILED), 0)
                duration.add_metric(
                    [*identity, state, str(earlier)], seconds(status.end_time) - seconds(status.start_time)
                )
        yield from (info, states, duration)
