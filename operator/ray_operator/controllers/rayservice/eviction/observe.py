"""Finds the heads that serve on while they terminate, and reads what a copy of their cluster needs."""

from dataclasses import replace

from msgspec import structs

from controller_runtime.client import Client
from ray_api import labels
from ray_api.queries import drains
from ray_operator.controllers.rayservice.model import ManagedCluster, Observed, named_in, stored_state
from ray_operator.controllers.rayservice.serve import last_good
from ray_operator.controllers.rayservice.traffic.selector import takes_requests
from ray_operator.controllers.rayservice.traffic.services import selected_cluster
from ray_operator.kube import kinds
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.overdue import overdue_at
from ray_operator.kube.pod_health import ray_is_ready
from ray_operator.kube.views import Pod
from ray_operator.resources import names
from ray_operator.state.stored import LINGERS


async def with_leaving_heads(client: Client, observed: Observed) -> Observed:
    clusters = {name: _with_serving_pods(each, observed.now) for name, each in observed.clusters.items()}
    observed, service = replace(observed, clusters=clusters), observed.service
    selected = clusters.get(selected_cluster(service, observed.services))
    head = selected.pods.head if selected and selected.head_is_leaving else None
    if head and takes_requests(head) and not observed.endpoints:
        # kube-proxy falls back on the terminating Pods of a Service that has no other.
        observed = replace(observed, endpoints=[head.metadata.uid])
    active, pending = map(clusters.get, named_in(service.status))
    record = pending.stored_record() if pending else None
    if active and (active.head_is_leaving or (record and record.replaces)):
        name = names.serve_config_secret(active.name)
        secret = await client.get(kinds.SECRET, service.metadata.namespace, name)
        restored = last_good.to_restore(stored_state(service).release, active.stored_record())
        config = last_good.find(secret, active.cluster, restored) or last_good.read(secret, active.cluster)
        return replace(observed, config_to_copy=config)
    return observed


def _with_serving_pods(managed: ManagedCluster, now: float) -> ManagedCluster:
    """Shows terminating Pods that still serve as ordinary ones, so that they are polled and waited for.

    Those are a lingering head and, once the cluster is retired, the workers that drain.
    """
    pods = managed.pods
    running = [_staying(pod) for pod in pods.terminating if now < overdue_at(pod)]
    heads = [pod for pod in running if LINGERS in pod.metadata.annotations and ray_is_ready(pod)]
    shown = [] if pods.head else heads[:1]
    head_is_leaving = bool(shown)
    if running and (record := managed.stored_record()) and record.retired_at:
        workers = (pod for pod in running if pod.node_type == labels.WORKER)
        shown += [pod for pod in workers if drains(pod.spec.termination_grace_period_seconds)]
    if not shown:
        return managed
    by_name = {pod.name: pod for pod in (*pods.active, *pods.terminating, *shown)}
    pods = ClusterPods.of(managed.cluster, by_name.values())
    return replace(managed, pods=pods, head_is_leaving=head_is_leaving)


def _staying(pod: Pod) -> Pod:
    return structs.replace(pod, metadata=structs.replace(pod.metadata, deletion_timestamp=None))
