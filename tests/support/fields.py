"""Each of Ray's own fields in a cluster's spec, with values to try."""

import copy
from typing import NamedTuple

import msgspec.inspect

from ray_api.raycluster import RayClusterSpec
from tests.support.manifests import NO_AUTH, group, head, template

HEAD, GROUP = "headGroupSpec", "workerGroupSpecs[]"
# One of the group's Pods, whose name is not known beforehand.
A_WORKER = ["a worker"]


class Edits(NamedTuple):
    values: list
    given: dict = {}  # noqa: RUF012
    """The other settings that the spec needs for this field to have an effect."""
    inert: bool = False
    """Whether the field changes no object, because Ray reads it from the resource or it
    governs later edits.
    """
    required: bool = False


SCALING = {"enableInTreeAutoscaling": True}
TOKEN = {"authOptions": {"mode": "token"}}
REDIS = {"gcsFaultToleranceOptions": {}}
OPEN = {"authOptions": NO_AUTH}
INGRESS = {"head": head(enableIngress=True), **OPEN}
SECRET_KEYS = [{"secretKeyRef": {"name": "redis", "key": key}} for key in "ab"]
ALPHA = (
    "storage",
    "tlsOptions",
    "networkPolicy",
    "historyServerOptions",
    "activePassiveHeadOptions",
    "labelRefs",
)
IDLE = SCALING | {"autoscalerOptions": {"version": "v2"}, "rayVersion": "2.60.0"}
ZONE = {"valueFrom": {"nodeRef": {"fieldPath": "metadata.labels['zone']"}}}
BACKEND = [{"name": "STORAGE_BACKEND", "value": "other"}]
MAPS = [{"a": "1"}, {"b": "2"}]
MOUNTS = [[{"name": "shared-mem", "mountPath": path}] for path in ("/a", "/b")]

FIELDS = {
    "rayVersion": Edits(["2.60.0", "2.52.0"], {"rayVersion": None}),
    "suspend": Edits([True, False, True]),
    "managedBy": Edits(["ray.io/kuberay-operator"], inert=True),
    "upgradeStrategy.type": Edits(["Recreate", "None"], inert=True),
    "headServiceAnnotations": Edits(MAPS),
    "headServiceCustomLabels": Edits(MAPS),
    "enableInTreeAutoscaling": Edits([True, False, True]),
    "autoscalerOptions.version": Edits(["v1", "v2"], SCALING),
    "autoscalerOptions.upscalingMode": Edits(["Conservative", "Default"], SCALING, inert=True),
    "autoscalerOptions.idleTimeoutSeconds": Edits([1, 2], SCALING, inert=True),
    "autoscalerOptions.image": Edits(["a", "b"], SCALING),
    "autoscalerOptions.imagePullPolicy": Edits(["Always", "Never"], SCALING),
    "autoscalerOptions.resources": Edits([{}, {"limits": {"cpu": "2"}}], SCALING),
    "autoscalerOptions.securityContext": Edits([{"runAsUser": 0}, {"runAsUser": 1}], SCALING),
    "autoscalerOptions.env": Edits([[{"name": "A"}], [{"name": "B"}]], SCALING),
    "autoscalerOptions.envFrom": Edits([[{"secretRef": {"name": name}}] for name in "ab"], SCALING),
    "autoscalerOptions.volumeMounts": Edits(MOUNTS, SCALING),
    "autoscalerOptions.command": Edits([["a"], ["b"]], SCALING),
    "autoscalerOptions.args": Edits([["a"], ["b"]], SCALING),
    "idleSuspend": Edits([True, False, True]),
    "idleTerminationOptions.timeoutSeconds": Edits([1, 2], IDLE, inert=True),
    "idleTerminationOptions.policy": Edits(
        ["Delete", "Suspend"], IDLE | {"idleTerminationOptions": {"timeoutSeconds": 1}}
    ),
    "authOptions.mode": Edits(["token", "disabled"]),
    "authOptions.secretName": Edits(["a", "b"], TOKEN),
    "authOptions.enableK8sTokenAuth": Edits([True, False], TOKEN),
    "gcsFaultToleranceOptions.backend": Edits(["redis"], REDIS, inert=True),
    "gcsFaultToleranceOptions.redisAddress": Edits(["a", "b"]),
    "gcsFaultToleranceOptions.redisUsername.value": Edits(["a", "b"], REDIS),
    "gcsFaultToleranceOptions.redisUsername.valueFrom": Edits(SECRET_KEYS, REDIS),
    "gcsFaultToleranceOptions.redisPassword.value": Edits(["", "b"], REDIS),
    "gcsFaultToleranceOptions.redisPassword.valueFrom": Edits(SECRET_KEYS, REDIS),
    "gcsFaultToleranceOptions.externalStorageNamespace": Edits(["a", "b"], REDIS),
    "gcsFaultToleranceOptions.storage": Edits([{}, {"size": "1Gi"}], REDIS),
    "gcsFaultToleranceOptions.activePassiveHeadOptions": Edits([{"enabled": True}], REDIS),
    "tlsOptions": Edits([{"enabled": True}]),
    "networkPolicy": Edits([{}, {"mode": "DenyAllEgress"}]),
    "historyServerOptions": Edits([{"collectorOptions": {"image": each, "env": BACKEND}} for each in "ab"]),
    f"{HEAD}.template": Edits([template(image="a"), template(labels={"a": "1"})], required=True),
    f"{HEAD}.rayStartParams": Edits([{"port": "7000"}, {"num-cpus": "0"}]),
    f"{HEAD}.resources": Edits(MAPS),
    f"{HEAD}.labels": Edits(MAPS),
    f"{HEAD}.serviceType": Edits(["NodePort", "LoadBalancer"], OPEN),
    f"{HEAD}.headService": Edits(
        [
            {"metadata": {"labels": {"a": "1"}}, "spec": {"sessionAffinity": "ClientIP"}},
            {"spec": {"ports": [{"name": "extra", "port": 1}]}},
        ]
    ),
    f"{HEAD}.enableIngress": Edits([True, False, True], OPEN),
    f"{HEAD}.ingressOptions.host": Edits(["a.example.com", "b.example.com"], INGRESS),
    f"{HEAD}.ingressOptions.path": Edits(["/a", "/b"], INGRESS),
    f"{HEAD}.ingressOptions.pathType": Edits(["Exact", "ImplementationSpecific"], INGRESS),
    f"{HEAD}.ingressOptions.tls": Edits([[{"secretName": name}] for name in "ab"], INGRESS),
    f"{GROUP}.groupName": Edits(["a", "b"], required=True),
    f"{GROUP}.template": Edits(
        [template(image="a"), template(pod={"tolerations": [{"operator": "Exists"}]})], required=True
    ),
    f"{GROUP}.replicas": Edits([2, 1], {"groups": [group(replicas=0)]}),
    f"{GROUP}.minReplicas": Edits([3, 2]),
    f"{GROUP}.maxReplicas": Edits([0, 1], {"groups": [group(replicas=2)]}),
    f"{GROUP}.numOfHosts": Edits([2, 3]),
    f"{GROUP}.priority": Edits([1, 2], SCALING, inert=True),
    f"{GROUP}.idleTimeoutSeconds": Edits([1, 2], SCALING, inert=True),
    f"{GROUP}.suspend": Edits([True, False, True]),
    f"{GROUP}.rayStartParams": Edits(MAPS),
    f"{GROUP}.resources": Edits(MAPS),
    f"{GROUP}.labels": Edits(MAPS),
    f"{GROUP}.labelRefs": Edits([[ZONE]]),
    f"{GROUP}.scaleStrategy.scaleGate[].type": Edits(["a", "b"], inert=True),
    f"{GROUP}.scaleStrategy.workersToDelete": Edits([A_WORKER, A_WORKER], inert=True),
}


def own_fields(info, path=""):
    """Kubernetes' types, and the blocks that need a feature gate, count as one field."""
    if isinstance(info, msgspec.inspect.Metadata):
        return own_fields(info.type, path)
    if isinstance(info, msgspec.inspect.UnionType):
        return own_fields(info.types[0], path)
    if isinstance(info, msgspec.inspect.VarTupleType) and (inner := own_fields(info.item_type, f"{path}[]")):
        return [path] if inner == [f"{path}[]"] else inner
    if isinstance(info, msgspec.inspect.StructType) and info.cls.__module__ == RayClusterSpec.__module__:
        return [
            each
            for field in info.fields
            if field.name != "unknown"
            for each in own_fields(field.type, f"{path}.{field.encode_name}")
        ]
    return [path]


def with_value(spec, path, value):
    spec = holder = copy.deepcopy(spec)
    *parents, last = path.split(".")
    for key in parents:
        holder = holder.setdefault(key[:-2], [{}])[0] if key.endswith("[]") else holder.setdefault(key, {})
    holder[last] = value
    return spec
