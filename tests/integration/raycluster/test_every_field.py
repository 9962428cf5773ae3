"""Each of Ray's own fields is set, changed and removed on a live cluster.

After each edit the cluster must look like a new one made from the same spec. Only its Pods may differ, and
then a condition must name their group. An edit that is refused must be named in Accepted.
"""

import json
import re

import msgspec.inspect
import pytest

from ray_api.raycluster import RayClusterSpec
from tests.support.fields import A_WORKER, ALPHA, FIELDS, own_fields, with_value
from tests.support.kube import condition
from tests.support.manifests import cluster_spec
from tests.support.objects import annotations_of, labels_of, name_of
from tests.support.waiting import PASSES, eventually


def snapshot(cluster):
    """Return the cluster's objects without what differs between any two clusters: names,
    UIDs and addresses.
    """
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
    if "operator.ray.io/replace-on-exit" in annotations_of(obj):
        del spec[
            "restartPolicy"
        ]  # Stating a `version` that was already the default changes it only in new Pods.
    for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        # On this version of Ray, that is the same as no mode.
        container["env"] = [each for each in container.get("env", ()) if each.get("value") != "disabled"]
    marks = {**labels_of(obj), **annotations_of(obj)}
    varying = re.compile("operator.ray.io/|recreate-hash|replica-name|replica-index")
    marks = {key: value for key, value in marks.items() if not varying.search(key)}
    return [marks, spec, obj.get("rules"), obj.get("subjects")]


def at_rest(cluster):
    if any(map(cluster.get()["spec"].get, ("suspend", "idleSuspend"))):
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
        objects, pods = snapshot(cluster)
        assert objects == expected[0]
        assert {name: len(each) for name, each in pods.items()} == {
            name: len(each) for name, each in expected[1].items()
        }
        up_to_date = condition(cluster.get(), "UpToDate")
        for name in (name for name in pods if pods[name] != expected[1][name]):
            assert up_to_date["status"] == "False" and name.removesuffix("group") in up_to_date["message"]

    eventually(alike, PASSES)


def test_every_field_of_the_spec_is_covered():
    assert sorted(FIELDS) == sorted(
        path[1:] for path in own_fields(msgspec.inspect.type_info(RayClusterSpec))
    )


@pytest.mark.parametrize("path", FIELDS)
@pytest.mark.long
def test_an_edit_takes_effect_or_is_reported(site, cluster, path):
    edits = FIELDS[path]
    base = cluster_spec(**edits.given)
    original = snapshot(create(cluster, base).settled())
    for step, value in enumerate(edits.values):
        doomed = sorted(cluster.names("small"))[:1] if value is A_WORKER else []
        spec = with_value(base, path, doomed or value)
        cluster.kube.edit("RayCluster", cluster.name, lambda obj, spec=spec: obj.update(spec=spec))
        accepted = condition(cluster.seen().get(), "Accepted")
        if accepted["status"] == "False":
            assert path.replace("[]", "[0]") in accepted["message"] and path.split(".")[-1] in ALPHA
            continue
        expected = original if edits.inert else snapshot(at_rest(create(site.cluster(), spec)))
        assert step or edits.inert or expected != original, "the field has no effect even on a new cluster"
        check_like(at_rest(cluster), expected)
        assert not cluster.names() & set(doomed)
    if not edits.required:
        cluster.kube.edit("RayCluster", cluster.name, lambda obj: obj.update(spec=base))
        check_like(at_rest(cluster), original)
