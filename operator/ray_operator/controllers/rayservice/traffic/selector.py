"""Moves traffic with the serve Service's selector, which gives one cluster all of it."""

from controller_runtime.objects import is_controlled_by
from ray_api import labels
from ray_operator.controllers.rayservice.model import ManagedCluster
from ray_operator.controllers.rayservice.traffic import services
from ray_operator.controllers.rayservice.traffic.way import Move, Shares, Traffic
from ray_operator.kube.kinds import SERVICE
from ray_operator.kube.pod_health import is_ready
from ray_operator.kube.views import Child, Pod
from ray_operator.reconcile.children import delete_children
from ray_operator.reconcile.plan import Plan
from ray_operator.resources import ports


class Selector(Traffic):
    def shares(self) -> Shares:
        return {services.cluster_selected_by(live): 100} if (live := self._live()) else {}

    def reaches(self, managed: ManagedCluster) -> bool:
        return any(map(takes_requests, managed.pods.active))

    def move(self, shares: Shares) -> Move:
        if not shares:
            return Move()
        ctx, live = self._ctx, self._live()
        [target] = (ctx.clusters[name] for name in shares)
        desired = services.desired_serve_service(ctx, target) if services.can_build_services(ctx) else None
        if ctx.desired and not desired:
            return Move(Plan.of(services.NO_SERVE_PORT))
        # Without its ports, a Service can follow only to a cluster that listens where the last one did.
        active = ctx.clusters.get(ctx.service.status.active_service_status.ray_cluster_name)
        pointing = services.point(ctx, live, target) if _has_same_ports(target, active) else None
        move = services.sync_service(ctx, live, desired, pointing)
        renamed = self._delete_earlier_names(desired.name) if desired and ctx.desired else None
        return move._replace(plan=Plan.of(move.plan, renamed), in_force=self.shares() == shares)

    def leave(self, busiest: ManagedCluster | None, *, replaced: bool) -> Plan:
        """Keeps a serve Service that exists, since it may have clients."""
        return Plan.of(services.point(self._ctx, self._live(), busiest) if busiest else None)

    def _live(self) -> Child | None:
        return services.live_serve_service(self._ctx.service, self._ctx.observed.services)

    def _delete_earlier_names(self, name: str) -> Plan:
        """Deletes a serve Service that was renamed, once the one of this name exists."""
        ctx = self._ctx
        owned = {
            key: live
            for key, live in ctx.observed.services.items()
            if is_controlled_by(live, ctx.service) and services.is_serve_service(live)
        }
        earlier = [(SERVICE, live) for key, live in owned.items() if key != name and name in owned]
        return delete_children(ctx.owner, earlier)


def takes_requests(pod: Pod) -> bool:
    """Whether the Pod is an endpoint of any Service that selects its cluster."""
    return is_ready(pod) and pod.metadata.labels.get(labels.SERVE) == "true"


def _has_same_ports(target: ManagedCluster, active: ManagedCluster | None) -> bool:
    if active is None or not (active.valid and target.valid):
        return True
    new, old = (ports.serve_ports(each.cluster.spec.head_group_spec) for each in (target, active))
    return old.items() <= new.items()
