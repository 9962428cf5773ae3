"""The head Pod's autoscaler sidecar."""

from ray_api.meta import Json
from ray_api.queries import AUTOSCALER_V2_ENV
from ray_api.raycluster import AutoscalerOptions
from ray_api.versions import at_least
from ray_operator import names
from ray_operator.pods import auth
from ray_operator.pods.containers import append, fixed_resources, from_field, mount, variable
from ray_operator.pods.environment import CLUSTER_IDENTITY
from ray_operator.pods.layout import Layout

_COMMAND = (
    "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
)
_KNOWS_GCS_ADDRESS = "2.60.0"  # The earliest version in which the option was seen.
_LOGS = {"name": "ray-logs", "emptyDir": {}}


def users_account(layout: Layout) -> str | None:
    pod: Json = layout.spec.head_group_spec.template["spec"]
    return pod.get("serviceAccountName") or pod.get("serviceAccount") or None


def account(layout: Layout) -> str:
    return users_account(layout) or names.short(layout.name)


def select_version(layout: Layout, ray: Json) -> None:
    options = layout.spec.autoscaler_options
    if options and options.version:
        append(ray, "env", [variable(AUTOSCALER_V2_ENV, "true" if options.version == "v2" else "false")])


def add_sidecar(layout: Layout, pod: Json, ray: Json) -> None:
    options = layout.spec.autoscaler_options or AutoscalerOptions()
    command = _COMMAND
    if not layout.gcs_port_is_default and at_least(layout.spec.ray_version, _KNOWS_GCS_ADDRESS):
        command += f" --gcs-address 127.0.0.1:{layout.gcs_port}"
    sidecar: Json = {
        "name": "autoscaler",
        "image": options.image or ray.get("image"),
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "command": list(options.command) or layout.shell,
        "args": list(options.args) or [command],
        "resources": fixed_resources("500m", "512Mi") if options.resources is None else options.resources,
        "env": [
            *CLUSTER_IDENTITY,
            from_field("RAY_HEAD_POD_NAME", "metadata.name"),
            variable("KUBERAY_CRD_VER", "v1"),
            variable("KUBERAY_GEN_AUTOSCALER_START_CMD", command),
        ],
    }
    if options.security_context is not None:
        sidecar["securityContext"] = options.security_context
    auth.configure(layout, pod, sidecar)
    append(sidecar, "env", options.env)
    append(sidecar, "envFrom", options.env_from)
    append(sidecar, "volumeMounts", options.volume_mounts)
    for container in (ray, sidecar):
        mount(pod, container, _LOGS, "/tmp/ray")
    pod["serviceAccountName"] = account(layout)
    append(pod, "containers", [sidecar])
