"""Which workers are busy, as Ray reports it. That decides which go first, and never holds up a deletion."""

from collections.abc import Iterable, Mapping, Sequence

from ray_api import annotations
from ray_api.queries import target_replicas
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.pods.replicas import named_for_deletion
from ray_operator.kube.pod_health import has_ended, is_running
from ray_operator.kube.views import Pod
from ray_operator.rayclient.nodes import Work
from ray_operator.reconcile.wording import count, listing


def work_of(work: Mapping[str, Work], pods: Iterable[Pod]) -> Work:
    """Returns the total for these Pods. One that Ray does not list counts as idle."""
    return Work(*map(sum, zip(*(work.get(pod.name, Work()) for pod in pods), strict=True)))


def amount(work: Work) -> tuple[int, bool]:
    """Sorts the least work first. Stored objects only break ties, since Ray can usually rebuild them."""
    return work.tasks + work.actors, work.object_bytes > 0


def may_matter(observed: Observed) -> bool:
    """Returns whether workers may have to be chosen: a group has a surplus, or rolling updates are on."""
    groups, workers = observed.cluster.spec.worker_group_specs, observed.own_pods.workers
    named = named_for_deletion(groups)
    return annotations.WORKER_UPDATES in observed.cluster.metadata.annotations or any(
        len({pod.name for pod in workers.get(group.group_name, ())} - named)
        > target_replicas(group) * group.num_of_hosts
        for group in groups
    )


def can_have_work(pod: Pod) -> bool:
    return is_running(pod) and not has_ended(pod)


def report(work: Mapping[str, Work], chosen: Sequence[Pod]) -> str:
    """Returns what Ray has said about the chosen Pods, for the event of their deletion."""
    known = {pod.name: work[pod.name] for pod in chosen if pod.name in work}
    busy = {name: each for name, each in known.items() if each.busy}
    if not known:
        return f"Ray did not report on {'it' if len(chosen) == 1 else 'them'}"
    if len(chosen) == 1:
        [only] = known.values()
        return f"Ray reports it as busy with {_describe(only)}" if busy else "Ray reports it as idle"
    parts = [f"{count(len(known) - len(busy), 'worker')} as idle"] if len(known) > len(busy) else []
    if busy:
        details = listing([f"{name} with {_describe(each)}" for name, each in busy.items()])
        parts.append(f"{count(len(busy), 'worker')} as busy ({details})")
    return f"Ray reports {' and '.join(parts)}"


def _describe(work: Work) -> str:
    numbers = {"task": work.tasks, "actor": work.actors}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)
