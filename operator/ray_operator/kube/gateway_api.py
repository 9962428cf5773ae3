"""The Gateway API kinds. They are optional, and watched only once a RayService needs them."""
# ruff: noqa: RUF012

from msgspec.structs import replace

from controller_runtime.objects import Kind
from ray_api.meta import Json, Model, ObjectMeta

GROUP = "gateway.networking.k8s.io"
GATEWAY_SUFFIX, ROUTE_SUFFIX = "-gateway", "-httproute"


class GatewayCondition(Model, frozen=True, kw_only=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    observed_generation: int = 0


class ParentStatus(Model, frozen=True, kw_only=True):
    parent_ref: Json = {}
    controller_name: str = ""
    conditions: tuple[GatewayCondition, ...] = ()


class GatewayStatus(Model, frozen=True, kw_only=True):
    conditions: tuple[GatewayCondition, ...] = ()
    """Only a Gateway has these."""
    parents: tuple[ParentStatus, ...] = ()
    """Only an HTTPRoute has these: one for each Gateway that it is attached to."""


class GatewayObject(Model, frozen=True, kw_only=True):
    """A Gateway or an HTTPRoute."""

    metadata: ObjectMeta
    spec: Json = {}
    status: GatewayStatus = GatewayStatus()


def _kind(name: str, plural: str, suffix: str) -> Kind[GatewayObject]:
    def trim(obj: GatewayObject) -> GatewayObject:
        """Keeps little of others' objects. KubeRay's have no labels, so no selector can exclude the rest."""
        if obj.metadata.name.endswith(suffix):
            return obj
        return GatewayObject(metadata=replace(obj.metadata, labels={}, annotations={}))

    return Kind(
        api_version=f"{GROUP}/v1", name=name, plural=plural, type=GatewayObject, trim=trim, optional=True
    )


GATEWAY = _kind("Gateway", "gateways", GATEWAY_SUFFIX)
HTTP_ROUTE = _kind("HTTPRoute", "httproutes", ROUTE_SUFFIX)
