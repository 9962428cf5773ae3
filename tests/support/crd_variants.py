"""CRDs of other releases, made by changing ours."""

import copy

from hack.paths import CRD_FOLDER
from tests.support.kube import load_manifests
from tests.support.waiting import eventually


def our_crd(plural):
    return load_manifests(CRD_FOLDER / f"ray.io_{plural}.yaml")[0]


def schema_at(crd, path):
    """The v1 schema of the field at a dotted path. A list stands for its items, except at the end."""
    schema = next(each for each in crd["spec"]["versions"] if each["name"] == "v1")["schema"][
        "openAPIV3Schema"
    ]
    for name in path.split("."):
        schema = schema.get("items", schema)["properties"][name]
    return schema


def with_atomic_groups():
    """The RayCluster CRD with `workerGroupSpecs` as in KubeRay v1.7.0 and our 0.1.0."""
    crd = our_crd("rayclusters")
    groups = schema_at(crd, "spec.workerGroupSpecs")
    del groups["x-kubernetes-list-type"], groups["x-kubernetes-list-map-keys"]
    return crd


def with_nested_job_template():
    """The RayCronJob CRD as in KubeRay v1.8.0: only `jobTemplate.metadata` and `.spec`, and no conditions."""
    crd, job = our_crd("raycronjobs"), our_crd("rayjobs")
    metadata = copy.deepcopy(schema_at(job, "spec.submitterPodTemplate.metadata"))
    schema_at(crd, "spec")["properties"]["jobTemplate"] = {
        "type": "object",
        "properties": {"metadata": metadata, "spec": schema_at(job, "spec")},
        "required": ["spec"],
    }
    status = schema_at(crd, "status")
    status["properties"] = {"lastScheduleTime": status["properties"]["lastScheduleTime"]}
    return crd


def install(kube, crd):
    """Creates or replaces a CRD, and waits until the API server has taken up its schema."""
    crds, name = kube.within(None), crd["metadata"]["name"]
    if crds.find("CustomResourceDefinition", name):
        version = crds.get("CustomResourceDefinition", name)["metadata"]["generation"]
    else:
        version = 0
    # A default shows which schema is in use.
    crd = copy.deepcopy(crd)
    marker = {"type": "object", "default": {}, "properties": {"n": {"type": "integer", "default": version}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["installed"] = marker
    if version:
        crds.edit("CustomResourceDefinition", name, lambda live: live.update(spec=crd["spec"]))
    else:
        crds.create(crd)
    probe = {"apiVersion": "ray.io/v1", "kind": crd["spec"]["names"]["kind"], "metadata": {"name": "probe"}}
    eventually(lambda: kube.create(probe, dry_run=True).get("installed"), {"n": version})
