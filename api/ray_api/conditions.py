"""Condition types and reasons. Other tools wait on these names, so never rename one."""

from typing import Final

# Types on both kinds.
ACCEPTED: Final = "Accepted"
READY: Final = "Ready"
UP_TO_DATE: Final = "UpToDate"

# Types on all kinds but RayCronJob, which Helm and Flux read. Each is absent unless it is true.
RECONCILING: Final = "Reconciling"
STALLED: Final = "Stalled"

# Reasons of Accepted=False.
INVALID_SPEC: Final = "InvalidSpec"
UNSUPPORTED: Final = "Unsupported"
RUN_REFUSED: Final = "RunRefused"

# Types on a RayCluster. The last two also use the type name as their reason.
HEAD_POD_READY: Final = "HeadPodReady"
PROVISIONED: Final = "RayClusterProvisioned"
REPLICA_FAILURE: Final = "ReplicaFailure"
CLUSTER_SUSPENDING: Final = "RayClusterSuspending"
CLUSTER_SUSPENDED: Final = "RayClusterSuspended"

# Reasons on a RayCluster.
HEAD_POD_NOT_FOUND: Final = "HeadPodNotFound"
HEAD_POD_RUNNING_AND_READY: Final = "HeadPodRunningAndReady"
CLUSTER_IDLE_SUSPENDED: Final = "RayClusterIdleSuspended"
UNKNOWN: Final = "Unknown"
PODS_PROVISIONING: Final = "RayClusterPodsProvisioning"
ALL_PODS_READY_FIRST_TIME: Final = "AllPodRunningAndReadyFirstTime"
FAILED_CREATE_HEAD_POD: Final = "FailedCreateHeadPod"
FAILED_DELETE_HEAD_POD: Final = "FailedDeleteHeadPod"
FAILED_CREATE_WORKER_POD: Final = "FailedCreateWorkerPod"
FAILED_DELETE_WORKER_POD: Final = "FailedDeleteWorkerPod"
FAILED_DELETE_ALL_PODS: Final = "FailedDeleteAllPods"

# Types on a RayService.
UPGRADE_IN_PROGRESS: Final = "UpgradeInProgress"
ROLLBACK_IN_PROGRESS: Final = "RollbackInProgress"
SUSPENDING: Final = "Suspending"
SUSPENDED: Final = "Suspended"

# Reasons on a RayService.
INITIALIZING: Final = "Initializing"
INITIALIZING_TIMEOUT: Final = "InitializingTimeout"
NON_ZERO_SERVE_ENDPOINTS: Final = "NonZeroServeEndpoints"
ZERO_SERVE_ENDPOINTS: Final = "ZeroServeEndpoints"
VALIDATION_FAILED: Final = "ValidationFailed"
BOTH_CLUSTERS_EXIST: Final = "BothActivePendingClustersExist"
NO_PENDING_CLUSTER: Final = "NoPendingCluster"
NO_ACTIVE_CLUSTER: Final = "NoActiveCluster"
DESIRED_CLUSTER_SPEC_CHANGED: Final = "DesiredClusterSpecChanged"
SUSPEND_REQUESTED: Final = "SuspendRequested"
SUSPEND_IN_PROGRESS: Final = "SuspendInProgress"
SUSPEND_COMPLETE: Final = "SuspendComplete"
RESUMED: Final = "RayServiceResumed"

# Types on a RayJob: its job has succeeded; it has ended in any other way.
COMPLETE: Final = "Complete"
FAILED: Final = "Failed"

# Reasons on a RayJob, beside the values of status.reason.
SUCCEEDED: Final = "Succeeded"
STOPPED: Final = "Stopped"
DISRUPTED: Final = "Disrupted"
