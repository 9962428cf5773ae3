"""Hashes the parts of the spec that a group's Pods are built from, to detect outdated Pods.

A fingerprint covers the spec, never the generated Pod, so that neither a new release nor a changed operator
setting makes a running Pod outdated.
"""

import msgspec

from ray_api import unknown_fields
from ray_api.meta import Json
from ray_api.queries import gcs_storage, uses_tls
from ray_api.raycluster import HeadGroupSpec
from ray_operator.resources import names
from ray_operator.resources.pods import redis
from ray_operator.resources.pods.context import PodContext, group_name
from ray_operator.resources.ports import Group
from ray_operator.state.digests import digest
from ray_operator.state.stored import Fingerprint

PLACEMENT_FIELDS = ("tolerations", "schedulingGates")


def fingerprints(pod_context: PodContext) -> dict[str, Fingerprint]:
    return {group_name(group): fingerprint(pod_context, group) for group in pod_context.groups}


def fingerprint(pod_context: PodContext, group: Group) -> Fingerprint:
    pod: Json = group.template["spec"]
    placement = {key: pod[key] for key in PLACEMENT_FIELDS if pod.get(key)}
    auth, metadata = pod_context.token_auth, group.template.get("metadata") or {}
    join = {
        "token": auth and [auth.secret_name or "", bool(auth.enable_k8s_token_auth)],
        "gcsPort": None if pod_context.gcs_port_is_default else pod_context.gcs_port,
        "tls": uses_tls(pod_context.spec) or None,
    }
    inputs = {
        "metadata": {key: metadata.get(key) for key in ("labels", "annotations", "finalizers")},
        "spec": {key: value for key, value in pod.items() if key not in PLACEMENT_FIELDS},
        "rayStartParams": group.ray_start_params,
        "resources": group.resources,
        "labels": group.labels,
        "rayVersion": pod_context.spec.ray_version,
        **join,
        "collector": _collector_inputs(pod_context),
        "switches": [
            pod_context.keeps_commands,
            pod_context.belongs_to_service,
            pod_context.fault_tolerant,
            pod_context.autoscaler_v2,
        ],
    }
    if isinstance(group, HeadGroupSpec):
        inputs |= {"name": metadata.get("name"), **_head_inputs(pod_context)}
    if (
        not isinstance(group, HeadGroupSpec)
        or pod.get("initContainers")
        or join["tls"]
        or inputs["collector"]
    ):
        renamed = pod_context.head_service != names.default_head_service(pod_context.name)
        inputs["headServiceName"] = pod_context.head_service if renamed else None
    return Fingerprint(
        v=1,
        pod=digest(inputs),
        placement=digest(placement) if placement else "",
        ray=pod_context.spec.ray_version or "",
        join=digest(join) if any(join.values()) else "",
    )


def _collector_inputs(pod_context: PodContext) -> Json | None:
    history = pod_context.spec.history_server_options
    options = history.collector_options if history else None
    if options is None or not unknown_fields.as_json(options):
        return None
    return {**msgspec.to_builtins(options), "resourcesGiven": options.resources is not None}


def _head_inputs(pod_context: PodContext) -> Json:
    inputs: Json = {}
    if pod_context.autoscaling:
        options = msgspec.to_builtins(pod_context.spec.autoscaler_options) or {}
        # Ray reads these from the RayCluster, so changing them needs no new Pod.
        read_live = ("idleTimeoutSeconds", "upscalingMode")
        inputs["autoscaler"] = [{key: value for key, value in options.items() if key not in read_live}]
        # The digest ignores empty values, but an empty `resources` still replaces the sidecar's defaults.
        inputs["sidecarResourcesGiven"] = "resources" in options
    if pod_context.uses_redis:
        options = msgspec.to_builtins(pod_context.spec.gcs_fault_tolerance_options) or {}
        namespace = redis.configured_namespace(pod_context.cluster)
        inputs["redis"] = {
            **options,
            "backend": None,
            "activePassiveHeadOptions": None,
            # Credentials are passed to Ray even if they are empty.
            "credentialsGiven": sorted(redis.start_parameters(pod_context)),
            "externalStorageNamespace": None if namespace == pod_context.cluster.metadata.uid else namespace,
        }
    elif pod_context.fault_tolerant:
        # The other options change only the claim.
        storage = gcs_storage(pod_context.spec)
        inputs["rocksdb"] = [storage.claim_name or "", storage.sub_path or ""]
    return inputs
