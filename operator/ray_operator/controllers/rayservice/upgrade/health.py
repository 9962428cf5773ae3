"""Says of one cluster why requests would fail on it, and why it cannot take more of them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ray_api import labels
from ray_api.queries import fault_tolerant
from ray_operator.controllers.rayservice.model import ClusterPlan, DecisionContext, ManagedCluster, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import entries, last_good, scaling
from ray_operator.controllers.rayservice.traffic import services
from ray_operator.controllers.rayservice.traffic.selector import takes_requests
from ray_operator.controllers.rayservice.traffic.way import Traffic
from ray_operator.kube.pod_health import is_ready, ray_is_ready, ray_status, why_stuck
from ray_operator.rayclient.serve import Application, ServeDetails
from ray_operator.reconcile.plan import Blocker
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import ClusterRecord

WAIT_SECONDS = 600
"""How long a rollback waits for an application that is down in the cluster that it returns to."""


class Health(NamedTuple):
    failure: str | None
    """Why requests that it gets would fail."""
    not_ready: Blocker | None
    """Why its share of the traffic cannot grow to its capacity yet."""
    exists: bool = False
    served: bool = False
    """Its record says that it may have traffic."""
    has_endpoint: bool = False
    has_capacity: bool = True
    """False while its Ray answers, and has another capacity than the one planned."""


def _waiting(why: str | None) -> Blocker | None:
    return Blocker(ServiceReason.UPGRADING, why) if why else None


def health_of(
    ctx: DecisionContext, roles: Roles, name: str, synced: Mapping[str, ClusterPlan], traffic: Traffic
) -> Health:
    """Returns the health of the active or the pending cluster, given what was decided to sync it."""
    record, problem = (synced[name].record, synced[name].problem) if name in synced else (None, None)
    if record is None:
        return Health("it is gone", problem or _waiting("it does not exist yet"))
    managed, capacity = ctx.clusters[name], _capacity(record)
    details, has_endpoint = managed.serve.details, traffic.reaches(managed)
    failure = _why_not_answering(
        managed, ctx.clusters.get(roles.active, managed), has_steps=bool(roles.incremental)
    )
    failure = failure or (None if has_endpoint else "it has no ready endpoint")
    failure = failure if capacity else "it has no capacity"
    unfit = (problem or _why_unfit(ctx, roles, managed, record)) if name == roles.pending else None
    cold = _why_not_warm(ctx, roles, name, details, record) if details else "Ray does not answer"
    # A switch in one step need not wait for an endpoint while the service has none; `_why_unfit` judges that.
    awaited = failure if has_endpoint or roles.incremental else None
    # A cluster with no saved config cannot be sent another capacity, so nothing waits for that.
    scalable = details if details and details.applications and record.last_good_config else None
    return Health(
        failure=failure,
        not_ready=unfit or _waiting(cold or awaited),
        exists=True,
        served=record.served,
        has_endpoint=has_endpoint,
        has_capacity=scalable is None or scaling.capacity_in_force(scalable, record) == capacity,
    )


def _why_unfit(
    ctx: DecisionContext, roles: Roles, pending: ManagedCluster, record: ClusterRecord
) -> Blocker | None:
    """Returns why a pending cluster whose Serve config runs would lose requests on their way to it."""
    active, details = ctx.clusters.get(roles.active), pending.serve.details
    if pending.name != roles.target and not roles.returning:
        return _waiting("the spec does not ask for it")
    if services.desired_serve_service(ctx, pending) is None:
        return services.NO_SERVE_PORT
    if details and not details.applications:
        return _waiting("the Serve config lists no application")
    if active is None or details is None:
        return None
    return services.port_mismatch(ctx, pending, record) or _waiting(
        _why_no_proxy(ctx, pending, details, active)
    )


def _why_no_proxy(
    ctx: DecisionContext, pending: ManagedCluster, details: ServeDetails, active: ManagedCluster
) -> str | None:
    """Names a Pod that has a Serve proxy and takes no requests yet, or says that no Pod has one."""
    pods = pending.pods.active
    if ctx.service.spec.exclude_head_pod_from_serve_svc:
        pods = [pod for pod in pods if pod.node_type != labels.HEAD]
    with_proxy = {each.node_ip for each in details.proxies.values() if each.status in ("STARTING", "HEALTHY")}
    awaited = [pod for pod in pods if pod.status.pod_ip in with_proxy and not takes_requests(pod)]
    has_endpoint = any(map(takes_requests, pods))
    # If the active cluster has no endpoint, waiting protects nothing, unless an endpoint is on its way.
    if not any(map(takes_requests, active.pods.active)) and (has_endpoint or not awaited):
        return None
    if awaited:
        problem = why_stuck(awaited[0]) or "is not ready for requests"
        return f"Pod {awaited[0].name} has a Serve proxy, but {problem}"
    return None if has_endpoint else "no Pod that the serve Service may select has a Serve proxy"


def _why_not_warm(
    ctx: DecisionContext, roles: Roles, name: str, details: ServeDetails, record: ClusterRecord
) -> str | None:
    """Returns why the cluster does not run the replicas for its capacity yet."""
    steps = roles.incremental
    # An application may have been down since before the upgrade, which was to mend it.
    stalled = steps and steps.rolling_back and 0 < steps.routed_at <= ctx.observed.now - WAIT_SECONDS
    down = [key for key, app in details.applications.items() if _why_down(key, app)]
    without = down if stalled and name == roles.active else ()
    return scaling.why_not_warm(details, record, _capacity(record), without=without)


def _capacity(record: ClusterRecord) -> int:
    return 100 if record.capacity is None else record.capacity


def _why_not_answering(managed: ManagedCluster, active: ManagedCluster, *, has_steps: bool) -> str | None:
    """Returns why requests would fail even at an endpoint. A proxy stays ready when every replica is gone."""
    cluster, head, details = managed.cluster, managed.pods.head, managed.serve.details
    if not (head and ray_is_ready(head)) and not fault_tolerant(cluster.spec, cluster.metadata.annotations):
        return "its head is not ready"
    if details is None:
        return None
    if not details.applications:
        return "it runs no application"
    if details.target_capacity == 0 and not has_steps:
        return None  # The user's own config asks for no replica.
    lost = _lost_addresses(managed, details)
    down = {name: _why_down(name, app, lost) for name, app in details.applications.items() if app.deployments}
    if managed is active:
        # Its other applications would overload a new cluster that has only the capacity of a step.
        return next(iter(down.values()), None) if all(down.values()) else None
    # The old cluster could not answer for an application that an edit adds. One that replaces another counts.
    old = active.serve.details.applications if active.serve.details else details.applications
    only_adds = old.keys() <= details.applications.keys()
    starting = {name for name, app in details.applications.items() if app.status == "DEPLOYING"}
    added = starting - old.keys() if old and only_adds else ()
    return next((why for name, why in down.items() if why and name not in added), None)


def _lost_addresses(managed: ManagedCluster, details: ServeDetails) -> set[str]:
    """Returns those of its replicas where Ray runs in no Pod. Ray itself takes some 13 s to notice that."""
    pods, of_replicas = managed.pods, set(details.replica_addresses.values())
    ready = {pod.status.pod_ip for pod in pods.active if is_ready(pod)}
    if not ready or not ready <= of_replicas | {each.node_ip for each in details.proxies.values()}:
        return set()  # Ray may know its nodes by other addresses, as under a service mesh.
    alive = (
        pod for pod in (*pods.active, *pods.terminating) if (ray := ray_status(pod)) and ray.state.running
    )
    return of_replicas - ready - {pod.status.pod_ip for pod in alive}


def no_replicas(ctx: DecisionContext, roles: Roles) -> Blocker | None:
    """Reports the applications that have run on the active cluster, and have no replica to answer now."""
    active = ctx.clusters.get(roles.active)
    details = active.serve.details if active else None
    if active is None or details is None or details.target_capacity == 0:
        return None
    # The Secret is read whenever Ray has another config, such as one that adds an application.
    ran = last_good.read(active.serve.secret, active.cluster)
    names = entries.applications(ran) if ran else details.applications
    down = [
        why for name, app in details.applications.items() if name in names and (why := _why_down(name, app))
    ]
    if not down:
        return None
    return Blocker(ServiceReason.NO_REPLICAS, f"RayCluster {active.name} cannot answer: {listing(down)}")


def _why_down(application: str, app: Application, lost: Collection[str] = ()) -> str | None:
    for name, each in app.deployments.items():
        # Its status alone would not do: a config that is sent again turns DEPLOY_FAILED into UPDATING.
        needs_one = each.deployment_config.least or each.status in ("UNHEALTHY", "DEPLOY_FAILED")
        left = replace(each, replicas=[replica for replica in each.replicas if replica.node_ip not in lost])
        if needs_one and not left.running:
            return f"deployment {application}/{name} has no running replica"
    return None
