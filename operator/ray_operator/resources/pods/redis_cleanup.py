"""The Job that erases a deleted cluster's state from Redis."""

import re
from contextlib import suppress

from ray_api import annotations, labels
from ray_api.meta import Json
from ray_api.queries import ray_container
from ray_operator.resources import names
from ray_operator.resources.pods import autoscaler
from ray_operator.resources.pods.build import head_pod
from ray_operator.resources.pods.containers import amounts, append, cpu_and_memory, mount, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.state import stored

_FOLDER = "/var/run/ray-redis-cleanup"
_FILES = {"uid": "metadata.uid", "permit": f"metadata.annotations['{stored.MAY_ERASE}']"}
# The Pod waits for the operator's word, since a Job or Pod that is restored from a backup runs again.
_SCRIPT = """\
import os, sys, time
from urllib.parse import urlparse
from ray._private.gcs_utils import cleanup_redis_storage

for _ in range(1200):
    if open(sys.argv[1] + "/permit").read() == open(sys.argv[1] + "/uid").read():
        break
    time.sleep(0.25)
else:
    sys.exit("Nothing was erased: the operator has not confirmed that this cluster is being deleted.")
address = os.environ.get("RAY_REDIS_ADDRESS", "").split(",")[0].strip()
url = urlparse(address if "://" in address else "redis://" + address)
user = {"username": os.environ["REDIS_USERNAME"]} if "REDIS_USERNAME" in os.environ else {}
erased = cleanup_redis_storage(
    host=url.hostname,
    port=url.port or 6379,
    password=os.environ.get("REDIS_PASSWORD", url.password or ""),
    use_ssl=url.scheme == "rediss",
    storage_namespace=os.environ["RAY_external_storage_namespace"],
    **user,
)
sys.exit(0 if erased else 1)
"""
_ACCELERATOR_LABEL = re.compile("gpu|tpu|accelerator|neuron", re.IGNORECASE)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_HEAD_ONLY_ANNOTATIONS = (
    annotations.RECREATE_HASH,
    annotations.KUBERAY_VERSION,
    stored.FINGERPRINT,
    stored.REPLACE_ON_EXIT,
)


def cleanup_job(pod_context: PodContext) -> Json:
    """Return the clean-up Job.

    Its Pod is the head Pod, reduced to what is needed to reach Redis, and able to run on a node without
    accelerators.
    """
    name = names.redis_cleanup_job(pod_context.name)
    head = head_pod(pod_context, name)
    metadata = {
        "labels": {**_not_head_only(head["metadata"]["labels"]), labels.NODE_TYPE: labels.REDIS_CLEANUP},
        "annotations": _not_head_only(head["metadata"]["annotations"]),
    }
    dropped = ("initContainers", "resourceClaims", "schedulingGates")
    pod = {key: value for key, value in head["spec"].items() if key not in dropped}
    pod.update(containers=[_container(pod_context, pod["containers"][0])], restartPolicy="Never")
    items = [{"path": file, "fieldRef": {"fieldPath": field}} for file, field in _FILES.items()]
    mount(pod, pod["containers"][0], {"name": "ray-redis-cleanup", "downwardAPI": {"items": items}}, _FOLDER)
    # A runtime class may exist only on the nodes with accelerators.
    if not pod.get("runtimeClassName"):
        # A v1alpha1 object can contain malformed fields. The API server then rejects the Job, which is
        # reported.
        with suppress(AttributeError, TypeError, ValueError):
            pod.update(_without_accelerators(pod))
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            **metadata,
            "name": name,
            "namespace": head["metadata"]["namespace"],
            "ownerReferences": [_owner(pod_context, head)],
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": 300,
            "template": {"metadata": metadata, "spec": pod},
        },
    }


def fallback_job(pod_context: PodContext) -> Json:
    """Return the Job to create if the Pod of `cleanup_job` is refused.

    It has the head's CPU and memory, which a LimitRange has admitted before. It does without the
    autoscaler's ServiceAccount, which a foreground deletion removes.
    """
    job = cleanup_job(pod_context)
    pod = job["spec"]["template"]["spec"]
    pod["containers"][0]["resources"] = cpu_and_memory(
        ray_container(pod_context.spec.head_group_spec.template)
    )
    if not autoscaler.users_account(pod_context):
        pod.pop("serviceAccountName", None)
    return job


def pod_of(job: Json) -> Json:
    """Return a Pod like the one that Kubernetes will create for the Job."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": job["metadata"],
        "spec": job["spec"]["template"]["spec"],
    }


def _not_head_only(values: Json) -> Json:
    """Return the labels or annotations without those of a Ray node and of Kueue's workload."""
    dropped = (labels.KUEUE_PREFIX, *_HEAD_ONLY_ANNOTATIONS)
    return {key: value for key, value in values.items() if not key.startswith(dropped)}


def _owner(pod_context: PodContext, head: Json) -> Json:
    """Return the reference to the cluster, which is the Job's controller unless Kueue manages it.

    Kueue suspends whatever a resource controls once that has given its quota back, as it has by now.
    """
    keys = (
        *pod_context.cluster.metadata.labels,
        *head["metadata"]["labels"],
        *head["metadata"]["annotations"],
    )
    is_queued = any(key.startswith(labels.KUEUE_PREFIX) for key in keys)
    return {**head["metadata"]["ownerReferences"][0], "controller": not is_queued}


def _without_accelerators(pod: Json) -> Json:
    """Return the Pod's node selector and affinity without the terms that require an accelerator."""
    fields: Json = {}
    if selector := pod.get("nodeSelector"):
        fields["nodeSelector"] = {
            key: selector[key] for key in selector if not _ACCELERATOR_LABEL.search(key)
        }
    affinity = pod.get("affinity") or {}
    nodes = dict(affinity.get("nodeAffinity") or {})
    if required := nodes.pop(_REQUIRED, None):
        terms = [_term_without_accelerators(term) for term in required.get("nodeSelectorTerms") or ()]
        # A node needs to match only one term, so if any term is now empty, every node matches.
        if all(terms):
            nodes[_REQUIRED] = {"nodeSelectorTerms": terms}
        fields["affinity"] = {**affinity, "nodeAffinity": nodes}
    return fields


def _term_without_accelerators(term: Json) -> Json:
    kept = [
        each
        for each in term.get("matchExpressions") or ()
        if each.get("operator") in ("NotIn", "DoesNotExist")
        or not _ACCELERATOR_LABEL.search(each.get("key", ""))
    ]
    return {key: value for key, value in {**term, "matchExpressions": kept}.items() if value}


def _container(pod_context: PodContext, ray: Json) -> Json:
    dropped = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "ports")
    container = {key: value for key, value in ray.items() if key not in dropped}
    # Small requests fit on a full node. The memory limit is the head's, since importing Ray may need more.
    memory = amounts(ray, "limits").get("memory")
    resources = {
        "requests": {"cpu": "200m", "memory": "256Mi"},
        "limits": {"cpu": "200m", **({"memory": memory} if memory else {})},
    }
    container.update(
        command=pod_context.shell, args=[f"python -c '{_SCRIPT}' {_FOLDER}"], resources=resources
    )
    retries = {"RAY_redis_db_connect_retries": "120", "RAY_redis_db_connect_wait_milliseconds": "500"}
    append(container, "env", [variable(*entry) for entry in retries.items()])
    return container
