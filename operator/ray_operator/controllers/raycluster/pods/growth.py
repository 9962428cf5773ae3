"""Limits how many workers one reconcile creates, and how far the autoscaler can grow a cluster."""

from collections.abc import Mapping
from typing import NamedTuple

from ray_api.queries import describe_worker_limit, minimum_replicas, most_worker_pods, target_replicas
from ray_api.raycluster import WorkerGroupSpec
from ray_operator.controllers.raycluster.model import DecisionContext
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.reconcile.plan import Blocker

# These keep a reconcile short, so that status, and an edit that follows, are never far behind.
_MOST_PODS_PER_GROUP, _MOST_PODS_PER_RECONCILE = 256, 1024


class Growth(NamedTuple):
    pods_per_group: int
    """The same for each group, so that one whose Pods are refused takes nothing from the others."""
    withheld: Mapping[str, int]
    """For each group that does not fit within the limit, the replicas that it does not get."""
    limit: str

    @classmethod
    def of(cls, ctx: DecisionContext) -> "Growth":
        spec = ctx.cluster.spec
        groups = spec.worker_group_specs
        growing = sum(len(ctx.pods.workers.get(each.group_name, ())) < _pods(each) for each in groups)
        # Validation has checked that the minimums fit. Small groups come next, so a runaway one starves none.
        room = most_worker_pods(spec) - sum(minimum_replicas(each) * each.num_of_hosts for each in groups)
        withheld = {}
        for group in sorted(groups, key=_pods):
            wanted = target_replicas(group) - minimum_replicas(group)
            granted = min(wanted, room // group.num_of_hosts)
            room -= granted * group.num_of_hosts
            if granted < wanted:
                withheld[group.group_name] = wanted - granted
        share = min(_MOST_PODS_PER_GROUP, _MOST_PODS_PER_RECONCILE // max(growing, 1))
        return cls(share, withheld, describe_worker_limit(spec))

    def allow(self, group: WorkerGroupSpec, missing: int) -> tuple[int, Blocker | None]:
        """Returns how many of the missing replicas to create now, and why the others are not created."""
        name, target = group.group_name, target_replicas(group)
        withheld = self.withheld.get(name, 0)
        # A replica's Pods are created together, however many they are.
        number = min(max(missing - withheld, 0), max(self.pods_per_group // group.num_of_hosts, 1))
        if withheld:
            message = (
                f"group {name} gets {target - withheld} of {target} replicas, because a cluster may have "
                f"{self.limit}; lower its maxReplicas"
            )
            return number, Blocker(ClusterReason.SCALING, message)
        growing = Blocker(ClusterReason.SCALING, f"group {name} is growing to {target} replicas")
        return number, growing if number < missing else None


def _pods(group: WorkerGroupSpec) -> int:
    return target_replicas(group) * group.num_of_hosts
