"""Label keys, the values that have a fixed meaning, and which labels a resource passes on to its Pods."""

from collections.abc import Mapping
from typing import Final

# Users cannot override these three on a Pod, so only they are safe in selectors.
CLUSTER: Final = "ray.io/cluster"
NODE_TYPE: Final = "ray.io/node-type"
GROUP: Final = "ray.io/group"

IS_RAY_NODE: Final = "ray.io/is-ray-node"
IDENTIFIER: Final = "ray.io/identifier"
APP_NAME: Final = "app.kubernetes.io/name"
CREATED_BY: Final = "app.kubernetes.io/created-by"
SERVE: Final = "ray.io/serve"
REPLICA_INDEX: Final = "ray.io/worker-group-replica-index"
REPLICA_NAME: Final = "ray.io/worker-group-replica-name"
HOST_INDEX: Final = "ray.io/replica-host-index"
HEADLESS_WORKER_SERVICE: Final = "ray.io/headless-worker-svc"
ORIGINATED_FROM_CRD: Final = "ray.io/originated-from-crd"
ORIGINATED_FROM_NAME: Final = "ray.io/originated-from-cr-name"
ORIGIN: Final = (ORIGINATED_FROM_CRD, ORIGINATED_FROM_NAME)
SUBMISSION_MODE: Final = "ray.io/job-submission-mode"
CRON_JOB_NAME: Final = "ray.io/cronjob-name"
GANG_SCHEDULING: Final = "ray.io/gang-scheduling-enabled"
KUEUE_PREFIX: Final = "kueue.x-k8s.io/"
KUEUE_QUEUE: Final = KUEUE_PREFIX + "queue-name"

# Values of NODE_TYPE.
HEAD: Final = "head"
WORKER: Final = "worker"
STRANDED_HEAD: Final = "stranded-head"
REDIS_CLEANUP: Final = "redis-cleanup"

# The head's value of GROUP, which Ray's autoscaler expects.
HEAD_GROUP: Final = "headgroup"

# Users' selectors and dashboards match these values of APP_NAME and CREATED_BY.
DEFAULT_APP_NAME: Final = "kuberay"
DEFAULT_CREATED_BY: Final = "kuberay-operator"

# Labels in these domains and their subdomains are instructions to Kubernetes, Kueue, a scheduler, a
# deployment tool, a webhook or this operator. A Pod would be queued again, pruned or given a sidecar.
_RESERVED_DOMAINS = (
    ".ray.io",
    ".kubernetes.io",
    ".k8s.io",
    ".x-k8s.io",
    ".volcano.sh",
    ".yunikorn.apache.org",
    ".kai.scheduler",
    ".run.ai",
    ".runai",
    ".codeflare.dev",
    ".argoproj.io",
    ".fluxcd.io",
    ".istio.io",
    ".workload.identity",
)
_RESERVED_KEYS = {
    "app.kubernetes.io/managed-by",
    # Services select by these, so one of an application that is deployed with Ray would send it requests.
    *("app", "k8s-app", "component", "name", "run"),
    *(APP_NAME, "app.kubernetes.io/instance", "app.kubernetes.io/component"),
    # Jobs and ReplicaSets find their Pods by these.
    "controller-uid",
    "job-name",
    "pod-template-hash",
    # YuniKorn and KAI still read these from a Pod.
    "applicationId",
    "priorityClassName",
    "queue",
    "spark-app-selector",
}


def for_children(cluster: str) -> dict[str, str]:
    """Returns the labels of most objects that are created for a cluster."""
    return {CLUSTER: cluster, APP_NAME: DEFAULT_APP_NAME, CREATED_BY: DEFAULT_CREATED_BY}


def for_pods(resource_labels: Mapping[str, str]) -> dict[str, str]:
    """Returns the labels of a Ray resource that its new Pods get. A template's labels win over them."""
    return {key: value for key, value in resource_labels.items() if _only_describes(key)}


def _only_describes(key: str) -> bool:
    domain = key.rpartition("/")[0]
    reserved = domain != "app.kubernetes.io" and f".{domain}".endswith(_RESERVED_DOMAINS)
    return not reserved and key not in _RESERVED_KEYS
