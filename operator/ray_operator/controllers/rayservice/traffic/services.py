"""Builds and syncs the Services that lead to a RayService's clusters, and labels the head Pod for them."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from ray_api import labels, rayservice
from ray_api.meta import Json
from ray_api.queries import is_incremental
from ray_api.raycluster import HeadGroupSpec, RayClusterSpec
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, belongs_to_service
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.steps import ServiceStep
from ray_operator.controllers.rayservice.traffic.way import Move
from ray_operator.kube.kinds import POD, SERVICE
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired, sync_child
from ray_operator.reconcile.plan import Blocker, Part, Patch, Plan, Step
from ray_operator.reconcile.undone import changed_labels
from ray_operator.resources import names, ports, services
from ray_operator.resources.exposure import Guard
from ray_operator.resources.pods.context import PodContext
from ray_operator.state.stored import ClusterRecord

_GRPC_PORT = 9000
NO_SERVE_PORT = Blocker(
    ServiceReason.NO_SERVE_PORT,
    "the serve Service would have no port; declare one named serve in "
    "spec.rayClusterConfig.headGroupSpec.template.spec.containers[0].ports",
)


def live_serve_service(service: RayService, found: Mapping[str, Child]) -> Child | None:
    """Returns the serve Service that exists. Just after a rename, it still has its old name."""
    candidates = filter(None, (found.get(names.serve_service(service)), *found.values()))
    return next(
        (each for each in candidates if is_serve_service(each) and belongs_to_service(each, service)), None
    )


def selected_cluster(service: RayService, found: Mapping[str, Child]) -> str:
    """Returns the name of the cluster that the serve Service selects, or "" if there is none."""
    live = live_serve_service(service, found)
    return cluster_selected_by(live) if live else ""


def cluster_selected_by(live: Child) -> str:
    name: str = (live.spec.get("selector") or {}).get(labels.CLUSTER, "")
    return name


def is_serve_service(live: Child) -> bool:
    return labels.SERVE in live.metadata.labels and not is_backend(live)


def is_backend(live: Child) -> bool:
    """Whether this is the blue or the green Service, which are behind an HTTPRoute."""
    return live.metadata.labels.get(labels.SERVE, "").endswith(("-blue", "-green"))


def label_head(service: RayService, managed: ManagedCluster, *, leaves: bool = False) -> Step | None:
    """Puts the head behind the serve Service while its proxy is healthy, and takes it out otherwise."""
    head, healthy = managed.pods.head, managed.serve.head_proxy_healthy
    if leaves or service.spec.exclude_head_pod_from_serve_svc:
        healthy = False
    value = str(healthy).lower()
    if head is None or healthy is None or value == head.metadata.labels.get(labels.SERVE):
        return None
    action = Patch(POD, head, {"metadata": {"labels": {labels.SERVE: value}}}, unchanged=False)
    key = ServiceStep.LABEL_HEAD.key(managed.name)
    return Step(
        key, "Update", "HeadPodServeLabel", [action], why=f"{labels.SERVE} is {value}", check=changed_labels
    )


def desired_serve_service(ctx: DecisionContext, managed: ManagedCluster) -> Desired | None:
    """Returns the serve Service for this cluster, or None if it would have no port."""
    service = ctx.service
    given = None if is_incremental(service.spec) else service.spec.serve_service
    desired = _selecting(ctx, managed, names.serve_service(service), given)
    return desired and _keeping_ports(ctx, managed, desired)


def desired_backend_service(ctx: DecisionContext, managed: ManagedCluster, name: str) -> Desired | None:
    """Returns the blue or the green Service for this cluster, or None if it would have no port."""
    desired = _selecting(ctx, managed, name, {"spec": {"type": "ClusterIP"}})
    return desired and replace(desired, labels={**desired.labels, labels.SERVE: name.removesuffix("-svc")})


def _selecting(
    ctx: DecisionContext, managed: ManagedCluster, name: str, given: Json | None
) -> Desired | None:
    head, owner = _config_for(ctx, managed).head_group_spec, (rayservice.KIND, ctx.service.metadata.name)
    selector = {labels.CLUSTER: managed.name, labels.SERVE: "true"}
    guard, live = _guard(ctx, managed), ctx.observed.services.get(name)
    return services.serve_service(
        head, given, name=name, owner=owner, selector=selector, guard=guard, live=live
    )


def _guard(ctx: DecisionContext, managed: ManagedCluster) -> Guard:
    """Goes by the cluster's own `authOptions`: the RayService's may not have reached it."""
    if not managed.valid:
        head = ctx.service.spec.ray_cluster_config.head_group_spec
        return Guard(head, f"correct the spec of RayCluster {managed.name}")
    return PodContext.of(managed.cluster, ctx.settings).guard(managed.pods.heads)


def desired_head_service(ctx: DecisionContext, managed: ManagedCluster) -> Desired:
    name = ctx.service.metadata.name
    own_labels = {
        **services.origin_labels(rayservice.KIND, name),
        labels.NODE_TYPE: labels.HEAD,
        labels.IDENTIFIER: f"{name}-head",
    }
    config = _config_for(ctx, managed)
    desired = services.head_service(
        config,
        ctx.settings,
        name=names.default_head_service(name),
        cluster=managed.name,
        own_labels=own_labels,
        identity=labels.ORIGIN,
        guard=_guard(ctx, managed),
        live=ctx.observed.services.get(names.default_head_service(name)),
        as_kuberay=ctx.owner.awaiting_edit,
    )
    template_labels = (config.head_group_spec.template.get("metadata") or {}).get("labels") or {}
    if app_name := template_labels.get(labels.APP_NAME):
        # As one of the user's labels, it is removed again when the template drops it.
        desired = replace(desired, user_labels={**desired.user_labels, labels.APP_NAME: app_name})
    return _keeping_ports(ctx, managed, desired)


def _config_for(ctx: DecisionContext, managed: ManagedCluster) -> RayClusterSpec:
    """Returns the spec's Service settings, with the ports that this cluster listens on."""
    config = ctx.service.spec.ray_cluster_config
    if not managed.valid:
        return config
    live = managed.cluster.spec.head_group_spec
    head = structs.replace(
        config.head_group_spec, template=live.template, ray_start_params=live.ray_start_params
    )
    return structs.replace(config, head_group_spec=head)


def _keeping_ports(ctx: DecisionContext, managed: ManagedCluster, desired: Desired) -> Desired:
    """Keeps the live ports until the switch, if an edit has moved the ports that the head listens on."""
    live = ctx.observed.services.get(desired.name)
    in_spec = ports.declared(ctx.service.spec.ray_cluster_config.head_group_spec)
    moved = ports.declared(_config_for(ctx, managed).head_group_spec) != in_spec
    if not moved or live is None or cluster_selected_by(live) != managed.name:
        return desired
    kept = {key: live.spec[key] for key in ("ports", "type") if key in live.spec}
    return replace(desired, body={"spec": {**desired.body["spec"], **kept}})


def can_build_services(ctx: DecisionContext) -> bool:
    """Whether the part of the spec that the Services come from is valid."""
    return all(problem.field == "spec.serveConfigV2" for problem in ctx.observed.validated.problems)


def sync_service(ctx: DecisionContext, live: Child | None, desired: Desired | None, pointing: Part) -> Move:
    """Syncs a Service, selector and all. Where that cannot be done, `pointing` still changes the selector.

    An invalid spec only has a missing Service created again.
    """
    if desired is None or (live and not ctx.desired):
        return Move(Plan.of(pointing))
    renamed = live is not None and live.metadata.name != desired.name
    is_stuck = renamed or desired.step_key in ctx.observed.failing
    syncing = sync_child(ctx.owner, desired, ctx.observed.services.get(desired.name))
    return Move(Plan.of(pointing if is_stuck else None, syncing), children=[desired])


def sync_head_service(ctx: DecisionContext, active: ManagedCluster) -> Move:
    """Keeps the head Service on the active cluster, whichever way requests take."""
    live = ctx.observed.services.get(names.default_head_service(ctx.service.metadata.name))
    live = live if live and belongs_to_service(live, ctx.service) else None
    desired = desired_head_service(ctx, active) if can_build_services(ctx) else None
    return sync_service(ctx, live, desired, point(ctx, live, active))


def point(ctx: DecisionContext, live: Child | None, managed: ManagedCluster) -> Part:
    """Returns the step that changes only the Service's selector, if that is due, or else why it must not."""
    if live is None or cluster_selected_by(live) == managed.name:
        return None
    if refusal := _guard(ctx, managed).refusal(live, managed.name):
        return refusal
    # KubeRay's head Services also select on a label that has the cluster's name in it.
    patch = {"spec": {"selector": {labels.CLUSTER: managed.name, labels.IDENTIFIER: None}}}
    key = ServiceStep.POINT_SERVICE.key(live.metadata.name, managed.name)
    return Step(key, "Update", "Service", [Patch(SERVICE, live, patch)])


def port_mismatch(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> Blocker | None:
    """Reports a serve Service that targets a port on which Serve does not listen. Pods still look ready."""
    desired, details = desired_serve_service(ctx, managed), managed.serve.details
    if desired is None or details is None or not record.proxy_port or not managed.valid:
        return None
    head = managed.cluster.spec.head_group_spec
    grpc_port = (details.grpc_options or {}).get("port", _GRPC_PORT)
    listening = {record.proxy_port, grpc_port, *_sidecar_ports(head)}
    targets = [port["targetPort"] for port in desired.body["spec"]["ports"]]
    if any(ports.declared(head).get(target, target) in listening for target in targets):
        return None
    return Blocker(
        ServiceReason.NO_SERVE_PORT,
        f"Serve listens on port {record.proxy_port}, but the serve Service leads to {targets[0]}; "
        "make the head's port named serve equal http_options.port, or declare the port on its sidecar",
    )


def _sidecar_ports(head: HeadGroupSpec) -> set[int | str]:
    pod = head.template["spec"]
    sidecars = (*pod["containers"][1:], *(pod.get("initContainers") or ()))
    declared = [port for each in sidecars for port in each.get("ports") or ()]
    return {port[key] for port in declared for key in ("containerPort", "name") if key in port}
