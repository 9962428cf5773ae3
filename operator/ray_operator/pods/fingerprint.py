"""Fingerprints of what shapes a group's Pods.

They cover the spec, never the built Pod, so that neither a new release nor a changed operator setting
makes a running Pod outdated.
"""

import msgspec

from ray_api.meta import Json
from ray_api.raycluster import HeadGroupSpec
from ray_operator import names
from ray_operator.digests import digest
from ray_operator.pods import redis
from ray_operator.pods.layout import Layout, group_name
from ray_operator.ports import Group
from ray_operator.stored import Fingerprint

PLACEMENT_FIELDS = ("tolerations", "schedulingGates")


def fingerprints(layout: Layout) -> dict[str, Fingerprint]:
    return {group_name(group): fingerprint(layout, group) for group in layout.groups}


def fingerprint(layout: Layout, group: Group) -> Fingerprint:
    pod: Json = group.template["spec"]
    placement = {key: pod[key] for key in PLACEMENT_FIELDS if pod.get(key)}
    auth, metadata = layout.token_auth, group.template.get("metadata") or {}
    join = {
        "token": auth and [auth.secret_name or "", bool(auth.enable_k8s_token_auth)],
        "gcsPort": None if layout.gcs_port_is_default else layout.gcs_port,
    }
    inputs = {
        "metadata": {key: metadata.get(key) for key in ("labels", "annotations", "finalizers")},
        "spec": {key: value for key, value in pod.items() if key not in PLACEMENT_FIELDS},
        "rayStartParams": group.ray_start_params,
        "resources": group.resources,
        "labels": group.labels,
        "rayVersion": layout.spec.ray_version,
        **join,
        "switches": [layout.keeps_commands, layout.serves, layout.fault_tolerant, layout.autoscaler_v2],
    }
    if isinstance(group, HeadGroupSpec):
        inputs |= {"name": metadata.get("name"), **_head_inputs(layout)}
    if not isinstance(group, HeadGroupSpec) or pod.get("initContainers"):
        renamed = layout.head_service != names.default_head_service(layout.name)
        inputs["headServiceName"] = layout.head_service if renamed else None
    return Fingerprint(
        v=1,
        pod=digest(inputs),
        placement=digest(placement) if placement else "",
        ray=layout.spec.ray_version or "",
        join=digest(join) if any(join.values()) else "",
    )


def _head_inputs(layout: Layout) -> Json:
    inputs: Json = {}
    if layout.autoscaling:
        options = msgspec.to_builtins(layout.spec.autoscaler_options) or {}
        read_live = ("idleTimeoutSeconds", "upscalingMode")  # Ray reads them from the resource.
        inputs["autoscaler"] = [{key: value for key, value in options.items() if key not in read_live}]
        # A digest drops what is empty, but empty `resources` still replace the sidecar's defaults.
        inputs["sidecarResourcesGiven"] = "resources" in options
    if layout.fault_tolerant:
        options = msgspec.to_builtins(layout.spec.gcs_fault_tolerance_options) or {}
        namespace = redis.storage_namespace(layout.cluster)
        inputs["redis"] = {
            **options,
            "backend": None,
            "credentialsGiven": sorted(redis.start_parameters(layout)),  # Even empty ones are passed to Ray.
            "externalStorageNamespace": None if namespace == layout.cluster.metadata.uid else namespace,
        }
    return inputs
