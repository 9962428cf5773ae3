"""A worker group's replicas. Each is `numOfHosts` Pods, which are created and deleted together."""

from collections.abc import Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple

from ray_api import conditions as types
from ray_api import labels
from ray_api.queries import ray_container
from ray_api.raycluster import WorkerGroupSpec
from ray_operator.controllers.raycluster.model import DecisionContext
from ray_operator.kube.kinds import POD
from ray_operator.kube.pod_health import is_ready, waits_only_for_ray_probe
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Create, Delete, Step, StepKey
from ray_operator.reconcile.undone import changed_pod_labels
from ray_operator.resources import names
from ray_operator.resources.pods.build import named, worker_prototype

Replica = Sequence[Pod]


def as_replicas(pods: Iterable[Pod]) -> list[Replica]:
    replicas: dict[str, list[Pod]] = {}
    for pod in pods:
        replicas.setdefault(pod.metadata.labels.get(labels.REPLICA_NAME) or pod.name, []).append(pod)
    return list(replicas.values())


def index_of(replica: Replica) -> str | None:
    return replica[0].metadata.labels.get(labels.REPLICA_INDEX)


def is_multi_host(replica: Replica) -> bool:
    return labels.REPLICA_NAME in replica[0].metadata.labels


def named_for_deletion(specs: Iterable[WorkerGroupSpec]) -> frozenset[str]:
    """Returns the names in any group's `workersToDelete`.

    Ray patches a group by its position, so after a reorder it can list a worker under another group.
    """
    strategies = filter(None, (spec.scale_strategy for spec in specs))
    return frozenset(name for strategy in strategies for name in strategy.workers_to_delete)


class HealthCheck(NamedTuple):
    """Tells whether a Pod of one group counts as healthy."""

    probe_checks_serve: bool

    @classmethod
    def of(cls, group: WorkerGroupSpec, *, belongs_to_service: bool) -> "HealthCheck":
        return cls(belongs_to_service and not ray_container(group.template).get("readinessProbe"))

    def passes(self, pod: Pod) -> bool:
        """Whether the Pod is healthy. A worker without a Serve proxy is, though it never becomes ready."""
        return is_ready(pod) or (self.probe_checks_serve and waits_only_for_ray_probe(pod))


class NewPods(NamedTuple):
    actions: list[Create]
    reserved_names: dict[str, str]


def new_replicas(
    ctx: DecisionContext, group: WorkerGroupSpec, kept: Iterable[Replica], number: int
) -> NewPods:
    """Returns the Pods of `number` new replicas, at the lowest indexes that `kept` leaves free."""
    prototype, pod_names = worker_prototype(ctx.pod_context, group), ctx.observed.pod_names
    prefix = names.worker_prefix(ctx.pod_context.name, group.group_name)
    taken, new = set(map(index_of, kept)), NewPods([], {})
    for index in islice((text for text in map(str, count()) if text not in taken), number):
        replica_slot, own_labels = f"{group.group_name}/{index}", {labels.REPLICA_INDEX: index}
        if group.num_of_hosts > 1:
            replica_name = pod_names.name(f"{group.group_name}-", replica_slot)
            own_labels[labels.REPLICA_NAME] = new.reserved_names[replica_slot] = replica_name
        for host in range(group.num_of_hosts):
            slot = f"{replica_slot}/{host}"
            name = new.reserved_names[slot] = pod_names.name(prefix, slot)
            host_label = {labels.HOST_INDEX: str(host)} if group.num_of_hosts > 1 else {}
            new.actions.append(Create(POD, named(prototype, name, own_labels | host_label)))
    return new


def dry_run_pod(ctx: DecisionContext, group: WorkerGroupSpec) -> Create:
    """Returns a Pod of the group, to check that the API server would accept one."""
    name = names.worker_prefix(ctx.pod_context.name, group.group_name) + "trial"
    return Create(POD, named(worker_prototype(ctx.pod_context, group), name, {labels.REPLICA_INDEX: "0"}))


def delete_replicas(
    key: StepKey,
    replicas: Iterable[Replica],
    why: str,
    *,
    dry_run_first: Sequence[Create] = (),
    failed_subject: str = "",
) -> Step:
    return Step(
        key,
        "Delete",
        "WorkerPod",
        [Delete(POD, pod) for replica in replicas for pod in replica],
        why=why,
        dry_run_first=dry_run_first,
        check=changed_pod_labels,
        failed_subject=failed_subject,
        replica_failure=types.FAILED_DELETE_WORKER_POD,
    )
