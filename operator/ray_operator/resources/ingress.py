"""How an Ingress is compared with a live one."""

from controller_runtime.patches import merge_patch
from ray_api.annotations import LAST_APPLIED
from ray_api.meta import Json
from ray_operator.kube.kinds import INGRESS
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired
from ray_operator.state.stored import Applied


class DesiredIngress(Desired):
    kind = INGRESS
    # KubeRay copies this annotation from the cluster, and it can contain a password.
    annotations_to_remove = (LAST_APPLIED,)

    def changes(self, live: Child, applied_before: Applied) -> Json:
        ours = {"rules", "tls", *self.user_spec, *applied_before.spec}
        patch = merge_patch({key: live.spec[key] for key in ours & live.spec.keys()}, self.body["spec"])
        return {"spec": patch} if patch else {}


def backend_port(live: Child) -> object:
    """Returns the number or name of the Service's port that the first path leads to."""
    match live.spec.get("rules"):
        case [{"http": {"paths": [{"backend": {"service": {"port": dict(port)}}}, *_]}}, *_]:
            return port.get("number") or port.get("name")
    return None
