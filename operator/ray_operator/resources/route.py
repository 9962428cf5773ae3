"""An OpenShift Route: the fields that are read, and how one is compared with a live one."""
# ruff: noqa: RUF012

from controller_runtime.objects import Kind
from ray_api import labels
from ray_api.annotations import LAST_APPLIED
from ray_api.meta import Json, Model, ObjectMeta
from ray_operator.kube.views import StatusCondition
from ray_operator.reconcile.children import Desired, TakeoverPatch
from ray_operator.state import stored
from ray_operator.state.stored import Applied


class RouterVerdict(Model, frozen=True, kw_only=True):
    conditions: tuple[StatusCondition, ...] | None = None


class RouteStatus(Model, frozen=True, kw_only=True):
    ingress: tuple[RouterVerdict, ...] | None = None


class Route(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    spec: Json = {}
    status: RouteStatus = RouteStatus()

    @property
    def rejection(self) -> StatusCondition | None:
        """Why the routers turned it down, unless one has admitted it."""
        conditions = (each for router in self.status.ingress or () for each in router.conditions or ())
        verdicts = [each for each in conditions if each.type == "Admitted"]
        return verdicts[0] if verdicts and all(each.status == "False" for each in verdicts) else None


ROUTE = Kind(
    api_version="route.openshift.io/v1",
    name="Route",
    plural="routes",
    type=Route,
    selector=labels.CLUSTER,
    index_label=labels.CLUSTER,
    optional=True,
)


class DesiredRoute(Desired):
    """What the spec does not set is left alone: the host that OpenShift chose, or TLS added by hand."""

    kind = ROUTE
    # KubeRay copies this annotation from the cluster, and it can contain a password.
    annotations_to_remove = (LAST_APPLIED,)

    def changes(self, live: Route, applied_before: Applied) -> Json:
        spec = self.body["spec"]
        patch: Json = {key: None for key in applied_before.spec if key in live.spec and key not in spec}
        patch |= {
            key: spec[key] for key in ("host", "path") if key in spec and live.spec.get(key) != spec[key]
        }
        if live.spec.get("to", {}).get("name") != spec["to"]["name"]:
            patch["to"] = spec["to"]
        if live.spec.get("port") != spec["port"]:
            patch["port"] = spec["port"]
        tls, policy = live.spec.get("tls"), "insecureEdgeTerminationPolicy"
        if "tls" in spec and not tls:
            patch["tls"] = spec["tls"]
        elif tls and tls.get(policy) == "Allow" and "tls" in spec and "tls" not in applied_before.spec:
            patch["tls"] = {policy: spec["tls"][policy]}  # The spec has just asked for TLS.
        return {"spec": patch} if patch else {}

    def must_be_replaced(self, live: Route) -> bool:
        """Whether the host was removed. OpenShift ignores that, and chooses a host only for a new Route."""
        record = stored.read(live.metadata.annotations, stored.APPLIED, Applied)
        return record is not None and "host" in record.spec and "host" not in self.body["spec"]

    def split_for_takeover(self, live: Route, patch: Json) -> TakeoverPatch:
        metadata = dict(patch.get("metadata", {}))
        annotations = dict(metadata.pop("annotations", {}))
        now = {"metadata": {"annotations": {LAST_APPLIED: None}}} if LAST_APPLIED in annotations else {}
        annotations.pop(LAST_APPLIED, None)
        return TakeoverPatch(
            now, [*patch.get("spec", ()), *metadata, *(["annotations"] if annotations else [])]
        )
