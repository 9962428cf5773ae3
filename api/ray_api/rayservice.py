"""The RayService resource. A string in `Annotated` is what `kubectl explain` shows for the field."""
# msgspec copies an empty default for each instance.
# ruff: noqa: RUF012

from typing import Annotated

from ray_api.meta import Condition, Json, Model, ObjectMeta, Spec
from ray_api.raycluster import ManagedBy, RayClusterSpec, RayClusterStatus
from ray_api.schema import DEFAULTED, INT64, TIME, Schema, core, keyed_by

KIND = "RayService"
PLURAL = "rayservices"

NEW_CLUSTER = "NewCluster"
INCREMENTAL = "NewClusterWithIncrementalUpgrade"
NO_UPGRADE = "None"


class GatewayRef(Spec, frozen=True, kw_only=True):
    name: Annotated[str, "The Gateway's name."]
    namespace: Annotated[str | None, "Its namespace. Defaults to the RayService's."] = None
    section_name: Annotated[str | None, "Uses only the listener with this name."] = None
    port: Annotated[int | None, "Uses only the listeners on this port."] = None


class ClusterUpgradeOptions(Spec, frozen=True, kw_only=True):
    gateway_class_name: Annotated[str, "The class of the Gateway to create. Give this or gatewayRef."] = ""
    gateway_ref: Annotated[
        GatewayRef | None, "An existing Gateway to attach the route to. The operator never changes it."
    ] = None
    step_size_percent: Annotated[int, "The share of traffic to move in one step."]
    interval_seconds: Annotated[int, "The time between two steps."]
    max_surge_percent: Annotated[int, "The share of capacity to add in one step.", DEFAULTED] = 100


class RayServiceUpgradeStrategy(Spec, frozen=True, kw_only=True):
    type: Annotated[
        str | None,
        "NewCluster, the default, creates a second cluster and switches traffic once that is ready. "
        "NewClusterWithIncrementalUpgrade moves capacity and traffic in steps, through a Gateway. None "
        "keeps the running cluster.",
    ] = None
    cluster_upgrade_options: Annotated[
        ClusterUpgradeOptions | None, "The pace of an incremental upgrade. Other types ignore it."
    ] = None


class RayServiceSpec(Spec, frozen=True, kw_only=True):
    ray_cluster_config: Annotated[RayClusterSpec, "The spec of each RayCluster that this service runs on."]
    serve_config_v2: Annotated[
        str, "Ray Serve's config as YAML text, up to 1 MiB. An edit is applied to the running cluster."
    ] = ""
    serve_service: Annotated[
        Json | None,
        "A template for the serve Service. Its selector and namespace are ignored.",
        core("Service"),
    ] = None
    exclude_head_pod_from_serve_svc: Annotated[bool | None, "Sends requests to worker Pods only."] = None
    ray_cluster_deletion_delay_seconds: Annotated[
        int | None,
        "The minimum time to keep an old cluster after traffic has left it. Defaults to 60.",
        Schema({"minimum": 0}),
    ] = None
    suspend: Annotated[bool | None, "Deletes the clusters and Services while true."] = None
    managed_by: ManagedBy = None
    upgrade_strategy: Annotated[
        RayServiceUpgradeStrategy | None, "What happens after an edit of rayClusterConfig that changes Pods."
    ] = None
    service_unhealthy_second_threshold: Annotated[int | None, "Deprecated and ignored."] = None
    deployment_unhealthy_second_threshold: Annotated[int | None, "Deprecated and ignored."] = None


class DeploymentStatus(Model, frozen=True, kw_only=True):
    status: Annotated[str, "The deployment's state as Ray reports it, such as HEALTHY."] = ""
    message: Annotated[str, "The message that Ray reports with that state."] = ""


class AppStatus(Model, frozen=True, kw_only=True):
    status: Annotated[str, "The application's state as Ray reports it, such as RUNNING."] = ""
    message: Annotated[str, "The message that Ray reports with that state."] = ""
    serve_deployment_statuses: Annotated[dict[str, DeploymentStatus], "Its deployments by name."] = {}


class ClusterServeStatus(Model, frozen=True, kw_only=True):
    ray_cluster_name: Annotated[str, "The RayCluster in this role."] = ""
    ray_cluster_status: Annotated[RayClusterStatus | None, "A copy of its status, which may lag."] = None
    application_statuses: Annotated[dict[str, AppStatus], "Its Serve applications by name."] = {}
    target_capacity: Annotated[int | None, "Its share of capacity in an incremental upgrade."] = None
    traffic_routed_percent: Annotated[int | None, "Its share of traffic in an incremental upgrade."] = None
    last_traffic_migrated_time: Annotated[str | None, "When that share of traffic last changed.", TIME] = None


class RayServiceStatus(Model, frozen=True, kw_only=True):
    conditions: Annotated[
        tuple[Condition, ...], "Current health. Start with Accepted, Ready and UpToDate.", keyed_by("type")
    ] = ()
    service_status: Annotated[str, "Running while Ready is True. Deprecated: use conditions."] = ""
    num_serve_endpoints: Annotated[int, "Ready Pods behind the serve Service."] = 0
    active_service_status: Annotated[ClusterServeStatus, "The cluster that receives traffic."] = (
        ClusterServeStatus()
    )
    pending_service_status: Annotated[ClusterServeStatus, "The cluster being prepared to take over."] = (
        ClusterServeStatus()
    )
    observed_generation: Annotated[int, "The generation that this status describes.", INT64] = 0
    last_update_time: Annotated[str, "When this status was written.", TIME] = ""


class RayService(Model, frozen=True, kw_only=True):
    """Ray Serve applications behind a stable Service, on a RayCluster that is replaced without downtime."""

    metadata: ObjectMeta
    spec: Annotated[RayServiceSpec, "The desired applications and cluster."]
    status: Annotated[RayServiceStatus, "The last observed state of the service."] = RayServiceStatus()
