"""The Services, Ingress and RBAC that a cluster should have."""

from collections.abc import Iterator

from ray_api import annotations, labels, raycluster
from ray_api.meta import Json
from ray_api.raycluster import IngressOptions
from ray_operator.controllers.raycluster.model import DecisionContext
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.kube import kinds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.children import ChildKey, Desired
from ray_operator.reconcile.plan import Blocker, Part
from ray_operator.resources import names, ports, services
from ray_operator.resources.exposure import Guard
from ray_operator.resources.ingress import DesiredIngress, backend_ports
from ray_operator.resources.pods import autoscaler
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.rbac import DesiredRole, DesiredRoleBinding, DesiredServiceAccount
from ray_operator.state import stored

CHILD_KINDS = (kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING, kinds.SERVICE, kinds.INGRESS)

# Users put the cluster's label on objects of their own, so that alone does not show who created one.
_CREATED_FOR_CLUSTER = (labels.CLUSTER, labels.CREATED_BY)
_HEAD_SERVICE_IDENTITY = (*_CREATED_FOR_CLUSTER, labels.NODE_TYPE, labels.IDENTIFIER)
_RBAC = "rbac.authorization.k8s.io"


def needed_names(pod_context: PodContext) -> Iterator[ChildKey]:
    """Returns the names of all that `rbac` and `networking` return, without the cost of building it."""
    yield kinds.SERVICE, pod_context.head_service
    if _has_multi_host_group(pod_context):
        yield kinds.SERVICE, names.worker_service(pod_context.name)
    if _asks_for_serve_service(pod_context):
        yield kinds.SERVICE, names.default_serve_service(pod_context.name)
    if _gets_ingress(pod_context):
        yield kinds.INGRESS, names.ingress(pod_context.name)
    if pod_context.autoscaling:
        own_account = () if autoscaler.users_account(pod_context) else (kinds.SERVICE_ACCOUNT,)
        yield from (
            (kind, names.short(pod_context.name)) for kind in (*own_account, kinds.ROLE, kinds.ROLE_BINDING)
        )


def usual_names(cluster: str) -> dict[ChildKey, dict[str, str]]:
    """Returns the default name of each child that any spec can ask for, and the labels that identify it."""
    created = {labels.CLUSTER: cluster, labels.CREATED_BY: labels.DEFAULT_CREATED_BY}
    head = {**created, labels.NODE_TYPE: labels.HEAD, labels.IDENTIFIER: f"{cluster}-head"}
    return {
        (kinds.SERVICE, names.default_head_service(cluster)): head,
        (kinds.SERVICE, names.worker_service(cluster)): {labels.HEADLESS_WORKER_SERVICE: cluster},
        (kinds.SERVICE, names.default_serve_service(cluster)): services.origin_labels(
            raycluster.KIND, cluster
        ),
        (kinds.INGRESS, names.ingress(cluster)): created,
        **{
            (kind, names.short(cluster)): created
            for kind in (kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING)
        },
    }


def rbac(pod_context: PodContext, head: Pod | None) -> list[Desired]:
    if not pod_context.autoscaling:
        return []
    name, namespace = names.short(pod_context.name), pod_context.cluster.metadata.namespace
    accounts = [autoscaler.account(pod_context)]
    # A head keeps its account for life, and its autoscaler must go on working until it is replaced.
    if head and any(container.name == "autoscaler" for container in head.spec.containers):
        accounts = list(dict.fromkeys([*accounts, head.spec.service_account_name or accounts[0]]))
    idle = pod_context.spec.idle_termination_options
    deletes_itself = idle is not None and idle.policy == raycluster.IDLE_DELETE
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {
            "apiGroups": ["ray.io"],
            "resources": ["rayclusters"],
            "resourceNames": [pod_context.name],
            "verbs": ["get", "patch", "delete"] if deletes_itself else ["get", "patch"],
        },
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": each, "namespace": namespace} for each in accounts],
    }
    common: Json = {
        "name": name,
        "labels": labels.for_children(pod_context.name),
        "identity": _CREATED_FOR_CLUSTER,
    }
    own_account = [] if autoscaler.users_account(pod_context) else [DesiredServiceAccount(**common)]
    return [
        *own_account,
        DesiredRole(**common, body={"rules": rules}),
        DesiredRoleBinding(**common, body=binding),
    ]


def networking(ctx: DecisionContext) -> tuple[list[Desired], list[Part]]:
    """Returns the Services and Ingress, head Service first, and what to report about those left out."""
    pod_context, guard = ctx.pod_context, ctx.pod_context.guard(ctx.pods.heads)
    head = _head_service(ctx, guard)
    desired = [head]
    reports: list[Part] = []
    if _has_multi_host_group(pod_context):
        desired.append(_worker_service(pod_context))
    if _asks_for_serve_service(pod_context):
        if serve := _serve_service(ctx, guard):
            desired.append(serve)
        else:
            message = (
                f"{annotations.ENABLE_SERVE_SERVICE} needs a port named serve; declare one in "
                "spec.headGroupSpec.template.spec.containers[0].ports"
            )
            reports.append(Blocker(ClusterReason.NO_SERVE_PORT, message))
    if _gets_ingress(pod_context):
        port, target = dashboard_port(pod_context, head)
        asked = _ingress(pod_context, port)
        live = ctx.observed.children.get(asked.key)
        same_port = live is not None and not backend_ports(live).isdisjoint((port, target, "dashboard"))
        allowed, report = guard.ingress(asked, target, live, same_port=same_port)
        desired += [allowed] if allowed else []
        reports.append(report)
    # Validation reports a head Service that has another Service's name. The head Service keeps it.
    return [each for each in desired if each is head or each.key != head.key], reports


def dashboard_port(pod_context: PodContext, head_service: Desired) -> tuple[int, int | str]:
    """Returns the head Service's port for the dashboard, and the Pod's port to which that leads."""
    listed = head_service.body["spec"]["ports"]
    for port in listed:
        if port["name"] == "dashboard":
            return port["port"], port["targetPort"]
    number = ports.published_dashboard(pod_context.spec.head_group_spec)
    return number, next((port["targetPort"] for port in listed if port["port"] == number), number)


def _has_multi_host_group(pod_context: PodContext) -> bool:
    return any(group.num_of_hosts > 1 for group in pod_context.spec.worker_group_specs)


def _asks_for_serve_service(pod_context: PodContext) -> bool:
    """Whether the cluster is to have a serve Service. A RayService's only inherits the annotation."""
    asked = pod_context.cluster.metadata.annotations.get(annotations.ENABLE_SERVE_SERVICE) == "true"
    return asked and not pod_context.belongs_to_service


def _gets_ingress(pod_context: PodContext) -> bool:
    return bool(pod_context.spec.head_group_spec.enable_ingress) and not pod_context.settings.uses_routes


def ingress_labels(pod_context: PodContext) -> dict[str, str]:
    return {**labels.for_children(pod_context.name), labels.IDENTIFIER: f"{pod_context.name}-head"}


def _head_service(ctx: DecisionContext, guard: Guard) -> Desired:
    pod_context = ctx.pod_context
    template_labels = (pod_context.spec.head_group_spec.template.get("metadata") or {}).get("labels") or {}
    own_labels = {
        **labels.for_children(pod_context.name),
        labels.APP_NAME: template_labels.get(labels.APP_NAME, labels.DEFAULT_APP_NAME),
        labels.NODE_TYPE: labels.HEAD,
        labels.IDENTIFIER: f"{pod_context.name}-head",
    }
    return services.head_service(
        pod_context.spec,
        pod_context.settings,
        name=pod_context.head_service,
        cluster=pod_context.name,
        own_labels=own_labels,
        identity=_HEAD_SERVICE_IDENTITY,
        guard=guard,
        live=ctx.observed.children.get((kinds.SERVICE, pod_context.head_service)),
        as_kuberay=ctx.owner.awaiting_edit,
    )


def _worker_service(pod_context: PodContext) -> Desired:
    spec = {
        "type": "ClusterIP",
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {labels.CLUSTER: pod_context.name, labels.NODE_TYPE: labels.WORKER},
    }
    return services.DesiredService(
        name=names.worker_service(pod_context.name),
        labels={labels.HEADLESS_WORKER_SERVICE: pod_context.name},
        identity=(labels.HEADLESS_WORKER_SERVICE,),
        body={"spec": spec},
    )


def _serve_service(ctx: DecisionContext, guard: Guard) -> Desired | None:
    pod_context, name = ctx.pod_context, names.default_serve_service(ctx.pod_context.name)
    return services.serve_service(
        pod_context.spec.head_group_spec,
        None,
        name=name,
        owner=(raycluster.KIND, pod_context.name),
        selector={labels.CLUSTER: pod_context.name},
        guard=guard,
        live=ctx.observed.children.get((kinds.SERVICE, name)),
    )


def _ingress(pod_context: PodContext, port: int) -> Desired:
    head, given = pod_context.spec.head_group_spec, pod_context.cluster.metadata.annotations
    options = head.ingress_options or IngressOptions()
    path = {
        "path": options.path or "/",
        "pathType": options.path_type or "Prefix",
        "backend": {"service": {"name": pod_context.head_service, "port": {"number": port}}},
    }
    # The server drops empty fields, which would then seem to be missing in every reconcile.
    tls = [{key: value for key, value in entry.items() if value} for entry in options.tls]
    optional = {"tls": tls, "ingressClassName": given.get(annotations.INGRESS_CLASS)}
    spec = {
        "rules": [{**({"host": options.host} if options.host else {}), "http": {"paths": [path]}}],
        **{key: value for key, value in optional.items() if value},
    }
    return DesiredIngress(
        name=names.ingress(pod_context.name),
        labels=ingress_labels(pod_context),
        identity=_CREATED_FOR_CLUSTER,
        annotations={
            key: value
            for key, value in stored.inherited_annotations(given).items()
            if key != annotations.INGRESS_CLASS
        },
        body={"spec": spec},
        user_spec=("ingressClassName",) if "ingressClassName" in spec else (),
    )
