"""The head and serve Services, which RayClusters and RayServices both have."""

from collections.abc import Mapping

from ray_api import labels
from ray_api.annotations import PREFIX
from ray_api.meta import Json
from ray_api.raycluster import HeadGroupSpec, RayClusterSpec
from ray_operator.kube.kinds import SERVICE
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired, TakeoverPatch
from ray_operator.resources import ports, service_diff
from ray_operator.resources.exposure import Guard
from ray_operator.resources.service_diff import UserService, merge_ports
from ray_operator.settings import Settings
from ray_operator.state.stored import Applied


class DesiredService(Desired):
    kind = SERVICE

    def changes(self, live: Child, applied_before: Applied) -> Json:
        patch = service_diff.changes(self.body["spec"], live.spec, applied_before.spec)
        return {"spec": patch} if patch else {}

    def must_be_replaced(self, live: Child) -> bool:
        return service_diff.must_be_replaced(self.body["spec"], live.spec)

    def split_for_takeover(self, live: Child, patch: Json) -> TakeoverPatch:
        """Fixes a wrong selector at once, and defers the rest, since clients depend on a Service."""
        spec = dict(patch.get("spec", {}))
        routing = service_diff.pop_routing(spec)
        deferred = [*patch.get("metadata", ()), *spec]
        if self.must_be_replaced(live):
            deferred.append("clusterIP")
        return TakeoverPatch({"spec": routing} if routing else {}, deferred)


def head_service(
    spec: RayClusterSpec,
    settings: Settings,
    *,
    name: str,
    cluster: str,
    own_labels: Mapping[str, str],
    identity: tuple[str, ...],
    guard: Guard,
    live: Child | None,
    as_kuberay: bool = False,
) -> Desired:
    """Returns a head Service. `as_kuberay` leaves out the ports that KubeRay does not add."""
    head = spec.head_group_spec

    def build(base: UserService) -> Desired:
        kind = base.type or head.service_type or "ClusterIP"
        # On any other type, a port that the user did not declare would be published outside the cluster.
        numbers = ports.head_ports(head, essential=kind == "ClusterIP" and not as_kuberay)
        generated = [{"name": key, "port": number, "appProtocol": "tcp"} for key, number in numbers.items()]
        body: Json = {
            **base.other_spec,
            "type": kind,
            # Users can override every other label of the head Pod.
            "selector": {labels.CLUSTER: cluster, labels.NODE_TYPE: labels.HEAD},
            "ports": merge_ports(base.ports, generated),
        }
        if head.head_service is None and kind == "ClusterIP" and not settings.head_cluster_ip:
            body |= {"clusterIP": "None", "publishNotReadyAddresses": True}
        annotations = {**base.annotations, **spec.head_service_annotations}
        return DesiredService(
            name=name,
            labels=own_labels,
            identity=identity,
            user_labels={**base.labels, **spec.head_service_custom_labels},
            annotations={key: value for key, value in annotations.items() if not key.startswith(PREFIX)},
            body={"spec": body},
            user_spec=tuple(sorted(base.other_spec)),
        )

    return guard.service(UserService.of(head.head_service), build, live, head=True)


def serve_service(
    head: HeadGroupSpec,
    given: Json | None,
    *,
    name: str,
    owner: tuple[str, str],
    selector: Mapping[str, str],
    guard: Guard,
    live: Child | None,
) -> Desired | None:
    """Returns a serve Service, or None if it would have no port. `owner` is a kind and a name."""
    generated = [{"name": key, "port": number} for key, number in ports.serve_ports(head).items()]

    def build(base: UserService) -> Desired:
        body = {
            **base.other_spec,
            "type": base.type or head.service_type or "ClusterIP",
            "selector": dict(selector),
            "ports": merge_ports(base.ports, generated),
        }
        return DesiredService(
            name=name,
            labels={**origin_labels(*owner), labels.SERVE: f"{owner[1]}-serve"},
            identity=labels.ORIGIN,
            user_labels=base.labels,
            annotations=base.annotations,
            body={"spec": body},
            user_spec=tuple(sorted(base.other_spec)),
        )

    users = UserService.of(given)
    return guard.service(users, build, live, head=False) if generated or users.ports else None


def origin_labels(kind: str, name: str) -> dict[str, str]:
    return {labels.ORIGINATED_FROM_CRD: kind, labels.ORIGINATED_FROM_NAME: name}
