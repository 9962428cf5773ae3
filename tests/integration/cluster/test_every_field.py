"""Each of Ray's own fields is set, changed and removed on a live cluster.

After each edit the cluster must look like a new one made from the same spec. Only its Pods may differ, and
then a condition must name their group. An edit that is refused must be named in Accepted.
"""

import copy
import json
import re
from typing import NamedTuple

import msgspec.inspect
import pytest

from ray_api.raycluster import RayClusterSpec
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, template
from tests.support.objects import annotations_of, labels_of, name_of
from tests.support.waiting import eventually

HEAD, GROUP = "headGroupSpec", "workerGroupSpecs[]"
# One of the group's Pods, whose name is not known beforehand.
A_WORKER = ["a worker"]


class Edits(NamedTuple):
    values: list
    given: dict = {}  # noqa: RUF012
    """What the rest of the spec needs for the field to count."""
    inert: bool = False
    """It changes no object: Ray reads it from the resource, or it governs later edits."""
    required: bool = False


SCALING = {"enableInTreeAutoscaling": True}
TOKEN = {"authOptions": {"mode": "token"}}
REDIS = {"gcsFaultToleranceOptions": {}}
INGRESS = {"head": head(enableIngress=True)}
SECRET_KEYS = [{"secretKeyRef": {"name": "redis", "key": key}} for key in "ab"]
ALPHA = ("storage", "tlsOptions", "networkPolicy", "historyServerOptions")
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
    "tlsOptions": Edits([{}, {"enabled": True}]),
    "networkPolicy": Edits([{}, {"mode": "DenyAllEgress"}]),
    "historyServerOptions": Edits([{}, {"collectorOptions": {"image": "a"}}]),
    f"{HEAD}.template": Edits([template(image="a"), template(labels={"a": "1"})], required=True),
    f"{HEAD}.rayStartParams": Edits([{"port": "7000"}, {"num-cpus": "0"}]),
    f"{HEAD}.resources": Edits(MAPS),
    f"{HEAD}.labels": Edits(MAPS),
    f"{HEAD}.serviceType": Edits(["NodePort", "LoadBalancer"]),
    f"{HEAD}.headService": Edits(
        [
            {"metadata": {"labels": {"a": "1"}}, "spec": {"sessionAffinity": "ClientIP"}},
            {"spec": {"ports": [{"name": "extra", "port": 1}]}},
        ]
    ),
    f"{HEAD}.enableIngress": Edits([True, False, True]),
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
    f"{GROUP}.scaleStrategy.workersToDelete": Edits([A_WORKER, A_WORKER], inert=True),
}


def own_fields(info, path=""):
    """Kubernetes' types, and the blocks that are unsupported as a whole, count as one field."""
    if isinstance(info, msgspec.inspect.Metadata):
        return own_fields(info.type, path)
    if isinstance(info, msgspec.inspect.UnionType):
        return own_fields(info.types[0], path)
    if isinstance(info, msgspec.inspect.VarTupleType) and (inner := own_fields(info.item_type, f"{path}[]")):
        return [path] if inner == [f"{path}[]"] else inner
    if isinstance(info, msgspec.inspect.StructType) and info.cls.__module__ == RayClusterSpec.__module__:
        return [
            each for field in info.fields for each in own_fields(field.type, f"{path}.{field.encode_name}")
        ]
    return [path]


def with_value(spec, path, value):
    spec = holder = copy.deepcopy(spec)
    *parents, last = path.split(".")
    for key in parents:
        holder = holder[key[:-2]][0] if key.endswith("[]") else holder.setdefault(key, {})
    holder[last] = value
    return spec


def portrait(cluster):
    """What the cluster consists of, less what differs between any two: names, UIDs and addresses."""
    owner = cluster.get()["metadata"]["uid"]
    objects, pods = {}, {}
    for kind in ("Service", "Ingress", "Role", "RoleBinding"):
        for obj in cluster.kube.list(kind, "ray.io/cluster=" + cluster.name):
            objects[f"{kind}/{name_of(obj)}"] = _essence(obj)
    for pod in cluster.pods():
        pods.setdefault(labels_of(pod)["ray.io/group"], []).append(json.dumps(_essence(pod), sort_keys=True))
    text = json.dumps([objects, {name: sorted(each) for name, each in pods.items()}]).replace(owner, "UID")
    return json.loads(re.sub(rf"\b{cluster.name}\b", "NAME", re.sub(r"kube-api-access-\w+", "", text)))


def _essence(obj):
    spec = obj.get("spec", {})
    if obj["kind"] == "Service":
        spec["clusterIP"] = spec.pop("clusterIPs") == ["None"]
        for port in spec.get("ports", ()):
            port["nodePort"] = "nodePort" in port
    marks = {**labels_of(obj), **annotations_of(obj)}
    varying = re.compile("operator.ray.io/|recreate-hash|replica-name|replica-index")
    marks = {key: value for key, value in marks.items() if not varying.search(key)}
    return [marks, spec, obj.get("rules"), obj.get("subjects")]


def at_rest(cluster):
    if cluster.get()["spec"].get("suspend"):
        cluster.reaches("RayClusterSuspended", "True")
    else:
        cluster.ready()
    return cluster


def create(cluster, spec):
    cluster.kube.create(
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": cluster.name}, "spec": spec}
    )
    return cluster


def check_like(cluster, expected):
    def alike():
        objects, pods = portrait(cluster)
        assert objects == expected[0]
        assert {name: len(each) for name, each in pods.items()} == {
            name: len(each) for name, each in expected[1].items()
        }
        up_to_date = condition(cluster.get(), "UpToDate")
        for name in (name for name in pods if pods[name] != expected[1][name]):
            assert up_to_date["status"] == "False" and name.removesuffix("group") in up_to_date["message"]

    eventually(alike)


def test_every_field_of_the_spec_is_covered():
    assert sorted(FIELDS) == sorted(
        path[1:] for path in own_fields(msgspec.inspect.type_info(RayClusterSpec))
    )


@pytest.mark.parametrize("path", FIELDS)
def test_an_edit_takes_effect_or_is_reported(site, cluster, path):
    edits = FIELDS[path]
    base = cluster_spec(**edits.given)
    original = portrait(create(cluster, base).settled())
    for step, value in enumerate(edits.values):
        doomed = sorted(cluster.names("small"))[:1] if value is A_WORKER else []
        spec = with_value(base, path, doomed or value)
        cluster.kube.edit("RayCluster", cluster.name, lambda obj, spec=spec: obj.update(spec=spec))
        accepted = condition(cluster.seen().get(), "Accepted")
        if accepted["status"] == "False":
            assert path in accepted["message"] and path.split(".")[-1] in ALPHA
            continue
        expected = original if edits.inert else portrait(at_rest(create(site.cluster(), spec)))
        assert step or edits.inert or expected != original, "the field has no effect even on a new cluster"
        check_like(at_rest(cluster), expected)
        assert not cluster.names() & set(doomed)
    if not edits.required:
        cluster.kube.edit("RayCluster", cluster.name, lambda obj: obj.update(spec=base))
        check_like(at_rest(cluster), original)
