"""The head Pod's autoscaler sidecar."""

from ray_api.meta import Json
from ray_api.queries import AUTOSCALER_V2_ENV
from ray_api.raycluster import AutoscalerOptions
from ray_api.versions import AUTOSCALER_GCS_ADDRESS, at_least
from ray_operator.resources import names
from ray_operator.resources.pods import auth, drain, shell
from ray_operator.resources.pods.containers import append, fixed_resources, from_field, mount, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.environment import CLUSTER_IDENTITY
from ray_operator.resources.pods.restrictions import restrict
from ray_operator.state.stored import AuthMode

_COMMAND = (
    "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
)
_LOGS = {"name": "ray-logs", "emptyDir": {}}


def users_account(pod_context: PodContext) -> str | None:
    pod: Json = pod_context.spec.head_group_spec.template["spec"]
    return pod.get("serviceAccountName") or pod.get("serviceAccount") or None


def account(pod_context: PodContext) -> str:
    return users_account(pod_context) or names.short(pod_context.name)


def select_version(pod_context: PodContext, ray: Json) -> None:
    options = pod_context.spec.autoscaler_options
    if options and options.version:
        append(ray, "env", [variable(AUTOSCALER_V2_ENV, "true" if options.version == "v2" else "false")])


def _script(pod_context: PodContext, command: str) -> str:
    """Return the command, and in a head that lingers, what makes the container end together with Ray.

    The autoscaler takes a terminating head for a lost one, so it is stopped. But a container that exits
    would make the Pod unready, and one that ignores SIGTERM would use up the whole grace period.
    """
    if not drain.head_lingers(pod_context):
        return command
    ray_runs = f"(: <>/dev/tcp/localhost/{shell.word(pod_context.gcs_port)}) 2>/dev/null"
    stop = f"stop() {{ kill -KILL $!; while {ray_runs}; do sleep 1; done; exit 0; }}"
    return f"{stop}; trap stop TERM; {command} & wait $!"


def add_sidecar(pod_context: PodContext, pod: Json, ray: Json) -> None:
    options = pod_context.spec.autoscaler_options or AutoscalerOptions()
    command = _COMMAND
    if not pod_context.gcs_port_is_default and at_least(pod_context.spec.ray_version, AUTOSCALER_GCS_ADDRESS):
        command += f" --gcs-address 127.0.0.1:{shell.word(pod_context.gcs_port)}"
    sidecar: Json = {
        "name": "autoscaler",
        "image": options.image or ray.get("image"),
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "command": list(options.command) or pod_context.shell,
        "args": list(options.args) or [command if options.command else _script(pod_context, command)],
        "resources": fixed_resources("500m", "512Mi") if options.resources is None else options.resources,
        "env": [
            *CLUSTER_IDENTITY,
            from_field("RAY_HEAD_POD_NAME", "metadata.name"),
            variable("KUBERAY_CRD_VER", "v1"),
            variable("KUBERAY_GEN_AUTOSCALER_START_CMD", command),
        ],
    }
    restrict(sidecar, options.security_context, pod, pod_context.settings)
    if pod_context.auth is AuthMode.OFFERED:
        append(sidecar, "envFrom", ray.get("envFrom") or ())  # It may hold the head's mode or token.
    append(sidecar, "env", options.env)
    append(sidecar, "envFrom", options.env_from)
    append(sidecar, "volumeMounts", options.volume_mounts)
    auth.configure(pod_context, pod, sidecar)
    for container in (ray, sidecar):
        mount(pod, container, _LOGS, "/tmp/ray")
    pod["serviceAccountName"] = account(pod_context)
    append(pod, "containers", [sidecar])
