"""Why a RayCluster's UpToDate condition is false. docs/troubleshooting.md explains each reason."""

from enum import StrEnum


class ClusterReason(StrEnum):
    AUTOSCALER_ACCOUNT_NOT_FOUND = "AutoscalerServiceAccountNotFound"
    AWAITING_AUTOSCALER = "AwaitingAutoscaler"
    CERTIFICATE_EXPIRING = "CertificateExpiring"
    CERTIFICATE_NOT_READY = "CertificateNotReady"
    CLAIM_DIFFERS = "ClaimDiffers"
    CLAIM_MISSING = "ClaimMissing"
    DISRUPTION_BUDGET_NOT_MANAGED = "DisruptionBudgetNotManaged"
    FOREIGN_PODS = "ForeignPods"
    HEAD_RESTART_DISABLED = "HeadRestartDisabled"
    NO_SERVE_PORT = "NoServePort"
    OTHER_DISRUPTION_BUDGET = "OtherDisruptionBudget"
    OUTDATED_PODS = "OutdatedPods"
    RAY_VERSION_CHANGED = "RayVersionChanged"
    RECREATING = "Recreating"
    ROLL_HALTED = "RollHalted"
    ROLLING = "Rolling"
    ROUTE_NOT_ADMITTED = "RouteNotAdmitted"
    ROUTE_NOT_MANAGED = "RouteNotManaged"
    SCALING = "Scaling"
    SEVERAL_HEADS = "SeveralHeads"
    TOKEN_CHANGED = "TokenChanged"
    TOKEN_MISSING = "TokenMissing"
    UPDATING = "Updating"
