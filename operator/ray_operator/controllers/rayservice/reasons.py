"""Why a RayService's UpToDate condition is false. docs/troubleshooting.md explains each reason."""

from enum import StrEnum

from ray_api import conditions


class ServiceReason(StrEnum):
    APPLICATION_UNHEALTHY = "ApplicationUnhealthy"
    CLUSTER_FAILED = "ClusterFailed"
    DEPLOYING = "Deploying"
    GATEWAY_NOT_READY = "GatewayNotReady"
    INITIALIZING = conditions.INITIALIZING
    INITIALIZING_TIMEOUT = conditions.INITIALIZING_TIMEOUT
    NO_SERVE_PORT = "NoServePort"
    NOT_APPLIED = "NotApplied"
    RAY_UNREACHABLE = "RayUnreachable"
    REPLACING_HEAD = "ReplacingHead"
    ROLLING_BACK = "RollingBack"
    SERVE_CONFIG_FAILED = "ServeConfigFailed"
    SHARED_STORAGE = "SharedStorage"
    UPDATING = "Updating"
    UPGRADE_DISABLED = "UpgradeDisabled"
    UPGRADE_TIMED_OUT = "UpgradeTimedOut"
    UPGRADING = "Upgrading"
