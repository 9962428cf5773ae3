"""The RayCluster resource. A string in `Annotated` is what `kubectl explain` shows for the field."""
# msgspec copies an empty default for each instance.
# ruff: noqa: RUF012

from typing import Annotated

from msgspec import field

from ray_api.alpha import (
    ActivePassiveHeadOptions,
    GcsStorage,
    HistoryServerOptions,
    LabelRef,
    NetworkPolicy,
    TlsOptions,
)
from ray_api.meta import Condition, Json, Model, ObjectMeta, Spec
from ray_api.schema import (
    DEFAULTED,
    INT64,
    QUANTITY,
    REQUIRED,
    TIME,
    Schema,
    Time,
    core,
    keyed_by,
    networking,
    one_of,
    rule,
)

KIND = "RayCluster"
PLURAL = "rayclusters"
MAX_INT32 = 2**31 - 1
MANAGER = "ray.io/kuberay-operator"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"

# Both the CRD and validation enforce these values, because the API server never sees a local file, and
# checks only types in objects written as v1alpha1.
PATH_TYPES = ("Exact", "Prefix", "ImplementationSpecific")
AUTOSCALER_VERSIONS = ("v1", "v2")
UPSCALING_MODES = ("Default", "Aggressive", "Conservative")
AUTH_MODES = ("disabled", "token")
GCS_BACKENDS = ("redis", "rocksdb")
UPGRADE_TYPES = ("Recreate", "None")
IDLE_DELETE, IDLE_SUSPEND = IDLE_POLICIES = ("Delete", "Suspend")

ManagedBy = Annotated[
    str | None,
    f"The controller that manages this resource. With {MULTIKUEUE}, this operator ignores it. "
    "The value cannot be changed.",
    rule("self == oldSelf", "managedBy cannot be changed; create a new resource"),
    rule(f"self in ['{MANAGER}', '{MULTIKUEUE}']", f"managedBy must be {MANAGER} or {MULTIKUEUE}"),
]
_Template = Annotated[
    Json, "The Pod to run. Ray starts in its first container, whatever its name.", core("PodTemplateSpec")
]
_StartParams = Annotated[
    dict[str, str],
    'Options for `ray start`, without their dashes. "true" gives a bare flag and "false" leaves it out. '
    "The shell expands values.",
]
_Resources = Annotated[
    dict[str, str],
    "Ray's logical resources per node, as quantities: CPU, GPU, memory or custom names. Replaces "
    "the start parameters num-cpus, num-gpus, memory and resources.",
]
_Labels = Annotated[dict[str, str], "Ray node labels for scheduling. The Pods get them as labels too."]


class IngressOptions(Spec, frozen=True, kw_only=True):
    host: Annotated[str | None, "The host name to match. Defaults to any host."] = None
    path: Annotated[str | None, "The URL path of the dashboard. Defaults to /."] = None
    path_type: Annotated[str | None, "How path is matched. Defaults to Prefix.", one_of(*PATH_TYPES)] = None
    tls: Annotated[tuple[Json, ...], "Certificates, as in an Ingress.", networking("IngressTLS")] = ()


class HeadGroupSpec(Spec, frozen=True, kw_only=True):
    template: _Template
    ray_start_params: _StartParams = {}
    resources: _Resources = {}
    labels: _Labels = {}
    service_type: Annotated[
        str | None,
        "The type of the head and serve Services. If unset or ClusterIP, the head Service is headless.",
    ] = None
    head_service: Annotated[
        Json | None,
        "A template for the head Service. Its selector and namespace are ignored. Setting it, even "
        "empty, turns off the headless default; headServiceCustomLabels adds labels and keeps that default.",
        core("Service"),
    ] = None
    enable_ingress: Annotated[bool | None, "Publishes the dashboard through an Ingress."] = None
    ingress_options: Annotated[IngressOptions | None, "Host, path and TLS of that Ingress."] = None


class ScaleGate(Spec, frozen=True, kw_only=True):
    type: Annotated[str, "Names the gate."]


class ScaleStrategy(Spec, frozen=True, kw_only=True):
    workers_to_delete: Annotated[
        tuple[str, ...], "Pods of this group to delete. They are replaced unless replicas is lowered too."
    ] = ()
    scale_gate: Annotated[
        tuple[ScaleGate, ...],
        "Set by another controller while the group cannot grow. The operator does not act on it.",
        keyed_by("type"),
    ] = ()


class WorkerGroupSpec(Spec, frozen=True, kw_only=True):
    group_name: Annotated[str, "The group's name, unique in the cluster. It is part of each Pod's name."]
    template: _Template
    replicas: Annotated[
        int,
        "How many replicas to run, within minReplicas and maxReplicas. Ray's autoscaler sets it.",
        DEFAULTED,
    ] = 0
    min_replicas: Annotated[int, "The minimum number of replicas.", DEFAULTED, REQUIRED] = 0
    max_replicas: Annotated[int, "The maximum number of replicas.", DEFAULTED, REQUIRED] = MAX_INT32
    num_of_hosts: Annotated[
        int, "Pods per replica. The Pods of a replica are created and deleted together.", DEFAULTED
    ] = 1
    priority: Annotated[
        int, "The autoscaler prefers groups with a higher value. Needs autoscaler v2 and Ray 2.56.", DEFAULTED
    ] = 0
    idle_timeout_seconds: Annotated[
        int | None, "Overrides autoscalerOptions.idleTimeoutSeconds for this group. Needs autoscaler v2."
    ] = None
    suspend: Annotated[
        bool | None, "Deletes the group's Pods while true. Cannot be used with autoscaling."
    ] = None
    ray_start_params: _StartParams = {}
    resources: _Resources = {}
    labels: _Labels = {}
    label_refs: Annotated[tuple[LabelRef, ...], "Ray labels from the node's labels. Not supported."] = ()
    scale_strategy: Annotated[ScaleStrategy | None, "Which Pods to delete when the group scales down."] = None


class AutoscalerOptions(Spec, frozen=True, kw_only=True):
    version: Annotated[
        str | None,
        "Which autoscaler runs. If unset, Ray chooses: v2 from Ray 2.47.",
        one_of(*AUTOSCALER_VERSIONS),
    ] = None
    upscaling_mode: Annotated[
        str | None,
        "Conservative limits how many workers start at once; the other two do not.",
        one_of(*UPSCALING_MODES),
    ] = None
    idle_timeout_seconds: Annotated[
        int | None, "How long a worker may be idle before it is removed. Defaults to 60."
    ] = None
    image: Annotated[
        str | None, "The sidecar's image. Defaults to the image of the head's Ray container."
    ] = None
    image_pull_policy: Annotated[str | None, "When to pull that image. Defaults to IfNotPresent."] = None
    resources: Annotated[
        Json | None, "Replaces the sidecar's 500m CPU and 512Mi of memory.", core("ResourceRequirements")
    ] = None
    security_context: Annotated[Json | None, "The sidecar's security context.", core("SecurityContext")] = (
        None
    )
    env: Annotated[tuple[Json, ...], "More environment variables for the sidecar.", core("EnvVar")] = ()
    env_from: Annotated[
        tuple[Json, ...], "Sources of environment variables for the sidecar.", core("EnvFromSource")
    ] = ()
    volume_mounts: Annotated[
        tuple[Json, ...], "Volumes of the head Pod to mount in the sidecar.", core("VolumeMount")
    ] = ()
    command: Annotated[tuple[str, ...], "Replaces the sidecar's command, a shell."] = ()
    args: Annotated[tuple[str, ...], "Replaces the sidecar's arguments, which start the autoscaler."] = ()


class AuthOptions(Spec, frozen=True, kw_only=True):
    mode: Annotated[
        str | None,
        "Required. With token, Ray refuses requests that lack the token; this needs Ray 2.52.",
        one_of(*AUTH_MODES),
    ] = None
    secret_name: Annotated[
        str | None, "A Secret with the token under the key auth_token. If unset, one is generated."
    ] = None
    enable_k8s_token_auth: Annotated[
        bool | None, "Uses Kubernetes service account tokens instead of a Secret. Needs Ray 2.55."
    ] = field(default=None, name="enableK8sTokenAuth")


class RedisCredential(Spec, frozen=True, kw_only=True):
    value: Annotated[str | None, "The value in plain text."] = None
    value_from: Annotated[Json | None, "Where to read the value, such as a Secret.", core("EnvVarSource")] = (
        None
    )


class GcsFaultToleranceOptions(Spec, frozen=True, kw_only=True):
    backend: Annotated[
        str | None,
        "Where GCS state is stored. Defaults to redis; rocksdb uses a volume. The value cannot be changed.",
        one_of(*GCS_BACKENDS),
        rule("self == oldSelf", "backend cannot be changed; create a new resource"),
    ] = None
    redis_address: Annotated[str | None, "Redis as host:port, or as a redis:// or rediss:// URL."] = None
    redis_username: Annotated[RedisCredential | None, "The user to log in to Redis as."] = None
    redis_password: Annotated[RedisCredential | None, "The password for Redis."] = None
    external_storage_namespace: Annotated[
        str | None, "Separates this cluster's keys from others in Redis. Defaults to the RayCluster's UID."
    ] = None
    storage: Annotated[GcsStorage | None, "The volume of the rocksdb backend."] = None
    active_passive_head_options: Annotated[
        ActivePassiveHeadOptions | None, "A standby head. Not supported."
    ] = None


class IdleTerminationOptions(Spec, frozen=True, kw_only=True):
    timeout_seconds: Annotated[int, "How long the cluster may have no driver. Serve traffic does not count."]
    policy: Annotated[str, "Whether it is then suspended or deleted.", one_of(*IDLE_POLICIES), DEFAULTED] = (
        IDLE_SUSPEND
    )


class RayClusterUpgradeStrategy(Spec, frozen=True, kw_only=True):
    type: Annotated[
        str | None,
        "Recreate restarts every Pod after an edit that changes them. With None or unset, only new Pods "
        "get the edit.",
        one_of(*UPGRADE_TYPES),
    ] = None


class RayClusterSpec(Spec, frozen=True, kw_only=True):
    head_group_spec: Annotated[HeadGroupSpec, "The head Pod and its Service."]
    worker_group_specs: Annotated[
        tuple[WorkerGroupSpec, ...], "Groups of identical worker Pods.", keyed_by("groupName")
    ] = ()
    ray_version: Annotated[
        str | None, "The version of Ray in the images. It selects probes and features, not the image."
    ] = None
    suspend: Annotated[bool | None, "Deletes all Pods while true. Services are kept."] = None
    idle_suspend: Annotated[
        bool | None, "Set by Ray when the cluster is idle, and acts like suspend. Set it to false to resume."
    ] = None
    idle_termination_options: Annotated[
        IdleTerminationOptions | None,
        "Lets Ray suspend or delete the cluster when it is idle. Needs autoscaler v2 and Ray 2.60.",
    ] = None
    managed_by: ManagedBy = None
    upgrade_strategy: Annotated[
        RayClusterUpgradeStrategy | None,
        "What an edit does to running Pods. Cannot be set inside a RayService.",
    ] = None
    head_service_annotations: Annotated[dict[str, str], "Annotations for the head Service."] = {}
    head_service_custom_labels: Annotated[
        dict[str, str],
        "Labels for the head Service. They never override the operator's labels and are not added to the "
        "selector.",
    ] = {}
    enable_in_tree_autoscaling: Annotated[
        bool | None, "Runs Ray's autoscaler in the head Pod. It then sets each group's replicas."
    ] = None
    autoscaler_options: Annotated[AutoscalerOptions | None, "Settings of that autoscaler."] = None
    auth_options: Annotated[AuthOptions | None, "Token authentication for Ray's own endpoints."] = None
    gcs_fault_tolerance_options: Annotated[
        GcsFaultToleranceOptions | None,
        "Keeps the head's state in Redis or on a volume, so that workers survive a head restart.",
    ] = None
    tls_options: Annotated[TlsOptions | None, "Mutual TLS between nodes, with cert-manager."] = None
    network_policy: Annotated[NetworkPolicy | None, "NetworkPolicies for the Pods."] = None
    history_server_options: Annotated[HistoryServerOptions | None, "Collection for Ray's history server."] = (
        None
    )


class HeadInfo(Model, frozen=True, kw_only=True):
    pod_name: Annotated[str, "The head Pod's name."] = ""
    pod_ip: Annotated[str, "The head Pod's address."] = field(default="", name="podIP")
    service_name: Annotated[str, "The head Service's name."] = ""
    service_ip: Annotated[str, "The head Service's address, or the Pod's if the Service is headless."] = (
        field(default="", name="serviceIP")
    )


class RayClusterStatus(Model, frozen=True, kw_only=True):
    conditions: Annotated[
        tuple[Condition, ...], "Current health. Start with Accepted, Ready and UpToDate.", keyed_by("type")
    ] = ()
    state: Annotated[str, "ready or suspended. Deprecated: use conditions."] = ""
    reason: Annotated[str, "Not used: conditions give the reasons."] = ""
    state_transition_times: Annotated[dict[str, Time], "When each state was last entered."] = {}
    desired_worker_replicas: Annotated[int, "The desired number of worker Pods."] = 0
    min_worker_replicas: Annotated[int, "The number of worker Pods with every group at minReplicas."] = 0
    max_worker_replicas: Annotated[int, "The number of worker Pods with every group at maxReplicas."] = 0
    available_worker_replicas: Annotated[int, "Worker Pods that are running."] = 0
    ready_worker_replicas: Annotated[int, "Worker Pods that are running and ready."] = 0
    desired_cpu: Annotated[int | str | None, "CPU that the desired Pods request.", QUANTITY] = field(
        default=None, name="desiredCPU"
    )
    desired_memory: Annotated[int | str | None, "Memory that the desired Pods request.", QUANTITY] = None
    desired_gpu: Annotated[int | str | None, "GPUs that the desired Pods request.", QUANTITY] = field(
        default=None, name="desiredGPU"
    )
    desired_tpu: Annotated[int | str | None, "TPUs that the desired Pods request.", QUANTITY] = field(
        default=None, name="desiredTPU"
    )
    endpoints: Annotated[
        dict[str, str],
        "The head Service's ports by name: the node port if there is one, otherwise the target port.",
    ] = {}
    head: Annotated[HeadInfo | None, "Where to find the head."] = None
    observed_generation: Annotated[int, "The generation that this status describes.", INT64] = 0
    last_update_time: Annotated[
        str | None, "When this status was written.", TIME, Schema({"nullable": True})
    ] = ""


class RayCluster(Model, frozen=True, kw_only=True):
    """A Ray cluster: one head Pod, groups of worker Pods, and the Services that expose them."""

    metadata: ObjectMeta
    spec: Annotated[RayClusterSpec, "The desired state of the cluster."]
    status: Annotated[RayClusterStatus, "The last observed state of the cluster."] = RayClusterStatus()
