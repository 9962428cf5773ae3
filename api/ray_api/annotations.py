"""Annotation keys and finalizer names."""

from collections.abc import Mapping
from typing import Final

# Users set these. KubeRay reads the same keys.
OVERWRITE_CONTAINER_CMD: Final = "ray.io/overwrite-container-cmd"
ENABLE_SERVE_SERVICE: Final = "ray.io/enable-serve-service"
FT_ENABLED: Final = "ray.io/ft-enabled"
EXTERNAL_STORAGE_NAMESPACE: Final = "ray.io/external-storage-namespace"
GCS_FT_DELETION_TIMEOUT: Final = "ray.io/gcs-ft-deletion-timeout"
DISABLE_HEAD_RESTART: Final = "ray.io/disable-provisioned-head-restart"
INITIALIZING_TIMEOUT: Final = "ray.io/initializing-timeout"
INGRESS_CLASS: Final = "kubernetes.io/ingress.class"
LAST_APPLIED: Final = "kubectl.kubernetes.io/last-applied-configuration"

# The operator writes these so that KubeRay can manage the objects again after a switch back.
RECREATE_HASH: Final = "ray.io/upgrade-strategy-recreate-hash"
SPEC_HASH: Final = "ray.io/hash-without-replicas-and-workers-to-delete"
NUM_WORKER_GROUPS: Final = "ray.io/num-worker-groups"
KUBERAY_VERSION: Final = "ray.io/kuberay-version"

# Only this operator uses these.
PREFIX: Final = "operator.ray.io/"
WORKER_UPDATES: Final = "operator.ray.io/worker-updates"
MAX_UNAVAILABLE: Final = "operator.ray.io/max-unavailable"
DISRUPTION_BUDGET: Final = "operator.ray.io/disruption-budget"
DISRUPTION_RETRIES: Final = "operator.ray.io/disruption-retries"
UPGRADE_TIMEOUT: Final = "operator.ray.io/upgrade-timeout"
DRAIN_TIMEOUT: Final = "operator.ray.io/drain-timeout"
SUBMIT_TO: Final = "operator.ray.io/submit-to"
ATTEMPT: Final = "operator.ray.io/attempt"  # In the metadata of a job in Ray.
GATEWAY: Final = "operator.ray.io/gateway"
HOSTNAMES: Final = "operator.ray.io/hostnames"
SERVE_UPDATES: Final = "operator.ray.io/serve-updates"
PROMOTION: Final = "operator.ray.io/promotion"
PROMOTE: Final = "operator.ray.io/promote"
MAX_ERROR_PERCENT: Final = "operator.ray.io/max-error-percent"

# The only valid value of WORKER_UPDATES.
ROLLING: Final = "Rolling"
# The only valid value of PROMOTION.
MANUAL: Final = "Manual"
# A value of SERVE_UPDATES. The other is the strategy's name, NewCluster.
IN_PLACE: Final = "InPlace"

REDIS_CLEANUP_FINALIZER: Final = "ray.io/gcs-ft-redis-cleanup-finalizer"
# Ray adds this one before it deletes an idle cluster.
IDLE_FINALIZER: Final = "ray.io/idle-termination-cleanup-finalizer"
SERVICE_FINALIZER: Final = "ray.io/rayservice-finalizer"
JOB_FINALIZER: Final = "ray.io/rayjob-finalizer"

# On a RayJob that a RayCronJob created: the time for which it was scheduled.
SCHEDULED_TIMESTAMP: Final = "ray.io/cronjob-scheduled-timestamp"

# On a Pod under Volcano: the name of its PodGroup.
VOLCANO_POD_GROUP: Final = "scheduling.k8s.io/group-name"


def max_error_percent(given: Mapping[str, str]) -> int:
    """Return the share of 5xx replies above which a release is rolled back, or 0 if it is not valid."""
    text = given.get(MAX_ERROR_PERCENT) or "50"
    return int(text) if len(text) <= 3 and text.isascii() and text.isdecimal() and int(text) <= 100 else 0


def keeps_commands(given: Mapping[str, str]) -> bool:
    """Return whether the annotations ask the operator to leave a container's command as it is."""
    return given.get(OVERWRITE_CONTAINER_CMD, "").lower() == "true"
