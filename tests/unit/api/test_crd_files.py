import functools
import itertools
import json
import re
import subprocess
import sys

import pytest
import yaml

from hack.paths import CRD_FOLDER, REPO
from tests.support.planes import RECORDED

PLURALS = ("rayclusters", "raycronjobs", "rayjobs", "rayservices")
CLUSTER_ROOTS = {
    "rayclusters": ".spec",
    "raycronjobs": ".spec.jobTemplate.rayClusterSpec",
    "rayjobs": ".spec.rayClusterSpec",
    "rayservices": ".spec.rayClusterConfig",
}
ADDED_FIELDS = {
    "rayservices": {".spec.upgradeStrategy.clusterUpgradeOptions.gatewayRef"},
    "rayjobs": {".status.previousAttempts", ".status.conditions"},
    "raycronjobs": {
        ".spec.jobTemplate.spec",
        ".spec.concurrencyPolicy",
        ".spec.startingDeadlineSeconds",
        ".spec.successfulJobsHistoryLimit",
        ".spec.failedJobsHistoryLimit",
        ".status.conditions",
        ".status.nextScheduleTime",
        ".status.observedGeneration",
    },
}
# What KubeRay v1.8.0 has and the recorded CRDs, of v1.7.0, lack.
NEWER_CLUSTER_FIELDS = (
    "idleSuspend",
    "idleTerminationOptions",
    "workerGroupSpecs[].labelRefs",
    "workerGroupSpecs[].scaleStrategy.scaleGate",
    "gcsFaultToleranceOptions.activePassiveHeadOptions",
    "historyServerOptions.collectorOptions.securityContext",
)
NEWER_POD_FIELDS = {"bindMountOptions", "defaultUser", "evictionResponders", "mode", "protocol", "user"}
UNCHECKED = re.compile(r"\.ephemeralContainers\[]|\.jobTemplate\.metadata")
UP_TO_DATE = ["up-to-date", "up-to-date reason", "spec"]
ADDED_COLUMNS = {"rayjobs": ["reason", *UP_TO_DATE], "raycronjobs": ["next schedule", "accepted", "reason"]}


@functools.cache
def crd(plural, folder=CRD_FOLDER):
    if not folder.exists():
        pytest.skip("KubeRay's recorded CRDs are not beside this checkout")
    return yaml.load((folder / f"ray.io_{plural}.yaml").read_text(), yaml.CSafeLoader)


def version(definition, name="v1"):
    return next(each for each in definition["spec"]["versions"] if each["name"] == name)


def keywords_by_path(schema, path=""):
    nested = {f"{path}.{name}": child for name, child in schema.get("properties", {}).items()}
    nested |= {f"{path}[]": schema[key] for key in ("items", "additionalProperties") if key in schema}
    found = {
        path: {k: v for k, v in schema.items() if k not in ("properties", "items", "additionalProperties")}
    }
    for child_path, child in nested.items():
        found |= keywords_by_path(child, child_path)
    return found


def fields(definition):
    return keywords_by_path(version(definition)["schema"]["openAPIV3Schema"])


def crdgen(*arguments):
    command = [sys.executable, "-m", "hack.crdgen", *arguments]
    return subprocess.run(command, cwd=REPO, capture_output=True, text=True, check=False)


@pytest.mark.long
def test_the_check_names_exactly_the_file_that_is_stale(tmp_path):
    for file in CRD_FOLDER.glob("ray.io_*.yaml"):
        text = file.read_text()
        (tmp_path / file.name).write_text(text.replace("stepSizePercent", "stepSize"))
    outcome = crdgen("--check", f"--directory={tmp_path}")
    assert outcome.returncode == 1
    assert [line.split()[0] for line in outcome.stderr.splitlines()] == [
        f"{tmp_path}/ray.io_rayservices.yaml"
    ]


@pytest.mark.parametrize("plural", PLURALS)
def test_a_crd_fits_the_annotation_of_kubectl_apply(plural):
    assert len(json.dumps(crd(plural), separators=(",", ":")).encode()) < 262_144


@pytest.mark.long
@pytest.mark.parametrize("plural", PLURALS)
def test_no_field_of_kuberays_is_missing_and_only_the_documented_ones_are_added(plural):
    ours, theirs = fields(crd(plural)), fields(crd(plural, RECORDED / "crd"))
    assert {path for path in theirs.keys() - ours.keys() if not UNCHECKED.search(path)} == set()
    outermost = {path for path in ours.keys() - theirs.keys() if re.sub(r"(\.\w+|\[])$", "", path) in theirs}
    own = {path for path in outermost if path.rpartition(".")[2] not in NEWER_POD_FIELDS}
    in_cluster = (
        f"{CLUSTER_ROOTS[plural]}.{name}" for name in ("headServiceCustomLabels", *NEWER_CLUSTER_FIELDS)
    )
    assert own == {*in_cluster, *ADDED_FIELDS.get(plural, ())}
    assert {path.rpartition(".")[2] for path in outermost - own} == NEWER_POD_FIELDS


@pytest.mark.parametrize("plural", PLURALS)
def test_fields_are_stored_and_merged_as_under_kuberays_crds_and_no_more_is_refused(plural):
    ours, differences = fields(crd(plural)), []
    for path, theirs in fields(crd(plural, RECORDED / "crd")).items():
        if UNCHECKED.search(path):
            continue
        if path.endswith(".workerGroupSpecs"):  # As in v1.8.0.
            theirs |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["groupName"]}
        if path == ".status" and plural != "raycronjobs":  # So that Helm and Flux wait for the first status.
            theirs |= {"default": {"observedGeneration": 0}}
        for keyword in (ours[path].keys() | theirs.keys()) - {"description"}:
            if keyword == "x-kubernetes-validations" and path.endswith(("deletionStrategy", ".condition")):
                continue  # These rules are worded differently. An API server compares what they refuse.
            if not compatible(keyword, ours[path].get(keyword), theirs.get(keyword)):
                differences.append((path, keyword, ours[path].get(keyword), theirs.get(keyword)))
    assert differences == []


def compatible(keyword, ours, theirs):
    match keyword:
        case "required":
            return set(ours or ()) <= set(theirs or ())
        case "enum":
            return ours is None or set(theirs or [object()]) <= set(ours)
        case "pattern":  # The next test compares what they match.
            return ours is None or theirs is not None
        case "x-kubernetes-validations":
            return {each["rule"] for each in ours or ()} == {each["rule"] for each in theirs or ()}
        case "x-kubernetes-list-type":
            return (ours or "atomic") == (theirs or "atomic")
        case "maxLength" | "minLength" | "minimum":
            return ours in (None, theirs)
    return ours == theirs


def test_a_quantity_has_the_same_forms_as_under_kuberays_crds():
    ours, theirs = (
        re.compile(fields(each)[".status.desiredCPU"]["pattern"])
        for each in (crd("rayclusters"), crd("rayclusters", RECORDED / "crd"))
    )
    for length in range(6):
        for text in map("".join, itertools.product("1.+-eEKim", repeat=length)):
            assert bool(ours.search(text)) == bool(theirs.search(text)), text


@pytest.mark.parametrize("plural", PLURALS)
def test_names_versions_and_columns_are_kuberays_with_our_columns_after_them(plural):
    ours, theirs = crd(plural), crd(plural, RECORDED / "crd")
    assert [ours["spec"][key] for key in ("group", "names", "scope")] == [
        theirs["spec"][key] for key in ("group", "names", "scope")
    ]
    for key in ("name", "served", "storage", "subresources", "deprecated"):
        assert [each.get(key) for each in ours["spec"]["versions"]] == [
            each.get(key) for each in theirs["spec"]["versions"]
        ]
    columns, shared = (version(each)["additionalPrinterColumns"] for each in (ours, theirs))
    assert columns[: len(shared)] == shared
    added = [each["name"] for each in columns[len(shared) :]]
    assert added == ADDED_COLUMNS.get(plural, ["ready", "reason", *UP_TO_DATE])
