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


def backend_ports(live: Child) -> set[int | str]:
    """Returns the number or name of each Service port that a path leads to."""
    paths = (path for rule in live.spec.get("rules", ()) for path in rule.get("http", {}).get("paths", ()))
    return {port for path in paths for port in path["backend"].get("service", {}).get("port", {}).values()}
