"""Why a RayService's UpToDate condition is false. docs/troubleshooting.md explains each reason."""

from enum import StrEnum

from ray_api import conditions
from ray_operator.reconcile.reasons import Reason


class ServiceReason(StrEnum):
    APPLICATION_UNHEALTHY = "ApplicationUnhealthy"
    AWAITING_PROMOTION = "AwaitingPromotion"
    CLUSTER_FAILED = "ClusterFailed"
    DEPLOYING = "Deploying"
    GATEWAY_NOT_READY = "GatewayNotReady"
    INITIALIZING = conditions.INITIALIZING
    INITIALIZING_TIMEOUT = conditions.INITIALIZING_TIMEOUT
    NO_REPLICAS = "NoReplicas"
    NO_SERVE_PORT = "NoServePort"
    NOT_APPLIED = "NotApplied"
    RAY_UNREACHABLE = "RayUnreachable"
    RELEASE_ROLLED_BACK = "ReleaseRolledBack"
    REPLACING_HEAD = "ReplacingHead"
    ROLLING_BACK = "RollingBack"
    SERVE_CONFIG_FAILED = "ServeConfigFailed"
    SHARED_STORAGE = "SharedStorage"
    UPDATING = "Updating"
    UPGRADE_DISABLED = "UpgradeDisabled"
    UPGRADE_TIMED_OUT = "UpgradeTimedOut"
    UPGRADING = "Upgrading"


NEEDS_THE_USER = (
    ServiceReason.AWAITING_PROMOTION,
    ServiceReason.SERVE_CONFIG_FAILED,
    ServiceReason.NO_SERVE_PORT,
    ServiceReason.SHARED_STORAGE,
    Reason.SUSPENDING,
)
"""Waiting does not end these, so status shows them as the reason, and not Upgrading or Initializing."""
