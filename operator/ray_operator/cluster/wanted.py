"""The Services, Ingress and RBAC that a cluster should have."""

from collections.abc import Iterator

from ray_api import annotations, labels, raycluster
from ray_api.meta import Json
from ray_api.raycluster import IngressOptions
from ray_operator import kinds, names, ports, services, stored
from ray_operator.children import Key, Wanted
from ray_operator.pods import autoscaler
from ray_operator.pods.layout import Layout
from ray_operator.steps import Note
from ray_operator.views import Pod

_BY_CLUSTER = (labels.CLUSTER,)
_RBAC = "rbac.authorization.k8s.io"


def needed_names(layout: Layout) -> Iterator[Key]:
    """The names of all that `rbac` and `networking` give, without the cost of building it."""
    yield kinds.SERVICE, layout.head_service
    if _has_multi_host_group(layout):
        yield kinds.SERVICE, names.worker_service(layout.name)
    if _asks_for_serve_service(layout):
        yield kinds.SERVICE, names.default_serve_service(layout.name)
    if _gets_ingress(layout):
        yield kinds.INGRESS, names.ingress(layout.name)
    if layout.autoscaling:
        own_account = () if autoscaler.users_account(layout) else (kinds.SERVICE_ACCOUNT,)
        yield from (
            (kind, names.short(layout.name)) for kind in (*own_account, kinds.ROLE, kinds.ROLE_BINDING)
        )


def rbac(layout: Layout, head: Pod | None) -> list[Wanted]:
    if not layout.autoscaling:
        return []
    name, namespace = names.short(layout.name), layout.cluster.metadata.namespace
    accounts = [autoscaler.account(layout)]
    # A head keeps its account for life, and its autoscaler must go on working until it is replaced.
    if head and any(container.name == "autoscaler" for container in head.spec.containers):
        accounts = list(dict.fromkeys([*accounts, head.spec.service_account_name or accounts[0]]))
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {
            "apiGroups": ["ray.io"],
            "resources": ["rayclusters"],
            "resourceNames": [layout.name],
            "verbs": ["get", "patch"],
        },
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": each, "namespace": namespace} for each in accounts],
    }
    own_account = [] if autoscaler.users_account(layout) else [(kinds.SERVICE_ACCOUNT, Json())]
    return [
        Wanted(kind=kind, name=name, labels=_labels(layout), identity=_BY_CLUSTER, body=body)
        for kind, body in (*own_account, (kinds.ROLE, {"rules": rules}), (kinds.ROLE_BINDING, binding))
    ]


def networking(layout: Layout, *, held: bool) -> tuple[list[Wanted], list[Note]]:
    """The head Service comes first. The notes say what was asked for and cannot be made."""
    head = _head_service(layout, held=held)
    wanted, notes = [head], []
    if _has_multi_host_group(layout):
        wanted.append(_worker_service(layout))
    if _asks_for_serve_service(layout):
        if serve := _serve_service(layout):
            wanted.append(serve)
        else:
            message = (
                f"{annotations.ENABLE_SERVE_SERVICE} needs a port named serve; declare one in "
                "spec.headGroupSpec.template.spec.containers[0].ports"
            )
            notes.append(Note("NoServePort", message))
    if _gets_ingress(layout):
        wanted.append(_ingress(layout, head))
    elif layout.spec.head_group_spec.enable_ingress:
        message = (
            "spec.headGroupSpec.enableIngress: OpenShift Routes are not managed; keep a Route of your own, "
            "or start the operator with USE_INGRESS_ON_OPENSHIFT=true"
        )
        notes.append(Note("RouteNotManaged", message))
    return wanted, notes


def _has_multi_host_group(layout: Layout) -> bool:
    return any(group.num_of_hosts > 1 for group in layout.spec.worker_group_specs)


def _asks_for_serve_service(layout: Layout) -> bool:
    """A RayService's annotations are copied to its clusters, but it has the one serve Service."""
    asked = layout.cluster.metadata.annotations.get(annotations.ENABLE_SERVE_SERVICE) == "true"
    return asked and not layout.serves


def _gets_ingress(layout: Layout) -> bool:
    routes_instead = layout.settings.openshift and not layout.settings.ingress_on_openshift
    return bool(layout.spec.head_group_spec.enable_ingress) and not routes_instead


def _labels(layout: Layout) -> dict[str, str]:
    return {
        labels.CLUSTER: layout.name,
        labels.APP_NAME: labels.DEFAULT_APP_NAME,
        labels.CREATED_BY: labels.DEFAULT_CREATED_BY,
    }


def _head_service(layout: Layout, *, held: bool) -> Wanted:
    template_labels = (layout.spec.head_group_spec.template.get("metadata") or {}).get("labels") or {}
    own_labels = {
        **_labels(layout),
        labels.APP_NAME: template_labels.get(labels.APP_NAME, labels.DEFAULT_APP_NAME),
        labels.NODE_TYPE: labels.HEAD,
        labels.IDENTIFIER: f"{layout.name}-head",
    }
    return services.head_service(
        layout.spec,
        layout.settings,
        name=layout.head_service,
        cluster=layout.name,
        own_labels=own_labels,
        identity=(labels.CLUSTER, labels.NODE_TYPE),
        as_kuberay=held,
    )


def _worker_service(layout: Layout) -> Wanted:
    spec = {
        "type": "ClusterIP",
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {labels.CLUSTER: layout.name, labels.NODE_TYPE: labels.WORKER},
    }
    return Wanted(
        kind=kinds.SERVICE,
        name=names.worker_service(layout.name),
        labels={labels.HEADLESS_WORKER_SERVICE: layout.name},
        identity=(labels.HEADLESS_WORKER_SERVICE,),
        body={"spec": spec},
    )


def _serve_service(layout: Layout) -> Wanted | None:
    return services.serve_service(
        layout.spec.head_group_spec,
        None,
        name=names.default_serve_service(layout.name),
        owner=(raycluster.KIND, layout.name),
        selector={labels.CLUSTER: layout.name},
    )


def _ingress(layout: Layout, head_service: Wanted) -> Wanted:
    head, given = layout.spec.head_group_spec, layout.cluster.metadata.annotations
    options = head.ingress_options or IngressOptions()
    published = {port["name"]: port["port"] for port in head_service.body["spec"]["ports"]}
    port = published.get("dashboard") or ports.published_dashboard(head)
    path = {
        "path": options.path or "/",
        "pathType": options.path_type or "Prefix",
        "backend": {"service": {"name": layout.head_service, "port": {"number": port}}},
    }
    # The server drops empty fields, which would then seem to be missing on every pass.
    tls = [{key: value for key, value in entry.items() if value} for entry in options.tls]
    optional = {"tls": tls, "ingressClassName": given.get(annotations.INGRESS_CLASS)}
    spec = {
        "rules": [{**({"host": options.host} if options.host else {}), "http": {"paths": [path]}}],
        **{key: value for key, value in optional.items() if value},
    }
    return Wanted(
        kind=kinds.INGRESS,
        name=names.ingress(layout.name),
        labels={**_labels(layout), labels.IDENTIFIER: f"{layout.name}-head"},
        identity=_BY_CLUSTER,
        annotations={
            key: value for key, value in stored.passed_on(given).items() if key != annotations.INGRESS_CLASS
        },
        body={"spec": spec},
        user_spec=("ingressClassName",) if "ingressClassName" in spec else (),
    )
