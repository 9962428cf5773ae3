"""For each recorded manifest, the operator creates the same objects as KubeRay did.

Each `allow_*` function permits one intended difference.
"""

import json
import re
from collections import Counter

import pytest

from ray_api.labels import for_pods
from tests.support import recorded
from tests.support.kube import condition
from tests.support.objects import labels_of, name_of
from tests.support.waiting import eventually

SAMPLES = recorded.sample_names("ray-cluster")
ELSEWHERE = "kueue.x-k8s.io/multikueue"
OTHER_KINDS = ("Service", "Ingress", "ServiceAccount", "Role", "RoleBinding", "Secret")


def comparable(obj):
    """Drop the fields that differ between runs and those that the recordings omit."""
    metadata = obj["metadata"]
    kept = {key: metadata.get(key) or {} for key in ("labels", "annotations", "finalizers")}
    kept["owners"] = [{**each, "uid": None} for each in metadata["ownerReferences"]]
    kept["labels"].pop("ray.io/worker-group-replica-name", None)
    spec = obj.get("spec", {})
    if obj["kind"] == "Pod":
        kept["generateName"] = metadata["generateName"]
        assert name_of(obj)[:-5] == metadata["generateName"]
        spec.pop("nodeName", None)
        for holder, key in [(spec, "volumes"), *((each, "volumeMounts") for each in containers(spec))]:
            holder[key] = [
                each for each in holder.get(key, ()) if not each["name"].startswith("kube-api-access")
            ]
    if obj["kind"] == "Service":
        spec["clusterIP"] = spec.pop("clusterIPs") == ["None"]
        for port in spec.get("ports", ()):
            port["nodePort"] = "nodePort" in port
    return {"metadata": kept, "spec": spec, **{key: obj.get(key) for key in ("rules", "subjects", "roleRef")}}


def containers(pod_spec):
    return [*pod_spec["containers"], *pod_spec.get("initContainers", ())]


def allow_our_annotations(theirs, ours):
    for key in [key for key in ours if key.startswith("operator.ray.io/")]:
        del ours[key]
    if "ray.io/kuberay-version" in theirs:
        assert re.fullmatch("[0-9A-V]{32}", ours["ray.io/upgrade-strategy-recreate-hash"])
        theirs["ray.io/upgrade-strategy-recreate-hash"] = ours["ray.io/upgrade-strategy-recreate-hash"]
        theirs["ray.io/kuberay-version"] = "ray-operator"


def allow_probes_without_wget(theirs, ours, given):
    for probe in {"livenessProbe", "readinessProbe"} & theirs.keys() - given.keys():
        if "exec" in theirs[probe]:
            script = ours[probe]["exec"]["command"][-1]
            checked = re.findall(r"localhost:(\d+)(\S+)", theirs[probe]["exec"]["command"][-1])
            assert re.findall(r"/dev/tcp/localhost/(\d+) .*?GET (\S+)", script) == checked
            theirs[probe]["exec"]["command"][-1] = script


def allow_a_quicker_start(theirs, given):
    if "readinessProbe" not in given:
        del theirs["readinessProbe"]["initialDelaySeconds"]
    if not given.keys() & {"startupProbe", "livenessProbe", "readinessProbe"}:
        theirs["startupProbe"] = theirs["livenessProbe"] | {"periodSeconds": 1, "failureThreshold": 660}
        del theirs["startupProbe"]["initialDelaySeconds"]


def allow_our_wait_script(theirs, ours, given):
    """The recordings have a stand-in for the script."""
    assert "ray health-check --address" in ours["args"][0]
    theirs["args"], theirs["resources"] = ours["args"], ours["resources"]
    if "envFrom" in given:
        theirs["envFrom"] = given["envFrom"]


def allow_quoted_redis_credentials(theirs, spec):
    def quoted(text):
        return re.sub(r"(--redis-\w+=)(\$REDIS_\w+)", r'\1"\2"', text)

    if "gcsFaultToleranceOptions" in spec:
        theirs["args"] = [quoted(each) for each in theirs["args"]]
        for variable in theirs["env"]:
            if variable["name"] == "KUBERAY_GEN_RAY_START_CMD":
                variable["value"] = quoted(variable["value"])


def allow_sidecars_to_restart(theirs, template):
    if theirs["restartPolicy"] == "Never" and "restartPolicy" not in template["spec"]:
        theirs["restartPolicy"] = "OnFailure"


def allow_a_narrow_selector(theirs):
    if theirs["selector"].get("ray.io/node-type") == "head":
        theirs["selector"] = {key: theirs["selector"][key] for key in ("ray.io/cluster", "ray.io/node-type")}


def allow_sorted_and_essential_ports(theirs):
    if "ports" not in theirs:
        return
    if theirs["type"] == "ClusterIP" and theirs["selector"].get("ray.io/node-type") == "head":
        for name, number in (("gcs-server", 6379), ("dashboard", 8265)):
            if number not in [port["port"] for port in theirs["ports"]]:
                port = {"name": name, "port": number, "targetPort": number, "nodePort": False}
                theirs["ports"].append(port | {"protocol": "TCP", "appProtocol": "tcp"})
    theirs["ports"].sort(key=lambda port: port["name"])


def allow_a_role_for_one_cluster(rules, name):
    for rule in rules:
        if rule["resources"] == ["rayclusters"]:
            rule["resourceNames"] = [name]


def allow_an_offered_token(ours):
    """A manifest that names no version of Ray gets a token, in case it runs on one that demands it."""
    for container in containers(ours):
        if any(each["name"] == "RAY_AUTH_SKIP_METRICS" for each in container.get("env", ())):
            container["env"] = [each for each in container["env"] if not each["name"].startswith("RAY_AUTH_")]
            container["args"] = [each.rpartition(" esac; ")[2] for each in container["args"]]


def allow_a_check_that_ray_takes_the_token(ours):
    if "A token needs Ray" in str(ours.get("args")):
        ours["args"] = [each.rpartition(" esac; ")[2] for each in ours["args"]]


def check_pod(theirs, ours, spec):
    name = labels_of(theirs)["ray.io/group"]
    groups = {
        "headgroup": spec["headGroupSpec"],
        **{g["groupName"]: g for g in spec.get("workerGroupSpecs", ())},
    }
    template = groups[name]["template"]
    given = template["spec"]["containers"][0]
    theirs, ours = comparable(theirs), comparable(ours)
    allow_our_annotations(theirs["metadata"]["annotations"], ours["metadata"]["annotations"])
    allow_an_offered_token(ours["spec"])
    allow_a_check_that_ray_takes_the_token(ours["spec"]["containers"][0])
    allow_probes_without_wget(theirs["spec"]["containers"][0], ours["spec"]["containers"][0], given)
    allow_a_quicker_start(theirs["spec"]["containers"][0], given)
    allow_quoted_redis_credentials(theirs["spec"]["containers"][0], spec)
    allow_sidecars_to_restart(theirs["spec"], template)
    if name != "headgroup":
        allow_our_wait_script(theirs["spec"]["initContainers"][-1], ours["spec"]["initContainers"][-1], given)
    assert ours == theirs


def check_other(theirs, ours, cluster):
    kind, theirs, ours = ours["kind"], comparable(theirs), comparable(ours)
    allow_our_annotations(theirs["metadata"]["annotations"], ours["metadata"]["annotations"])
    if kind == "Service":
        allow_a_narrow_selector(theirs["spec"])
        allow_sorted_and_essential_ports(theirs["spec"])
    if kind == "Role":
        allow_a_role_for_one_cluster(theirs["rules"], cluster.name)
    assert ours == theirs


def check_status(theirs, cluster):
    obj = cluster.get()
    ours = obj["status"]
    for each in theirs["conditions"]:
        found = condition(obj, each["type"])
        assert (found["status"], found["reason"]) == (each["status"], each["reason"])
    for key in ("head", "stateTransitionTimes"):
        assert ours[key].keys() == theirs[key].keys()
    assert ours["head"]["serviceName"] == theirs["head"]["serviceName"]
    ports = cluster.service(ours["head"]["serviceName"])["spec"]["ports"]
    assert ours["endpoints"] == {
        port["name"]: str(port.get("nodePort", port["targetPort"])) for port in ports
    }
    assert ours["endpoints"].keys() >= theirs["endpoints"].keys()
    # KubeRay rewrites the spec when it adds its finalizer, which can raise the generation.
    left_out = (
        "conditions",
        "head",
        "stateTransitionTimes",
        "endpoints",
        "lastUpdateTime",
        "observedGeneration",
    )
    assert ours | dict.fromkeys(left_out) == theirs | dict.fromkeys(left_out)


@pytest.fixture
def name_is_free(site):
    """Several samples share a name, so each test removes what it made."""
    before = set(site.clusters)
    yield
    for name in site.clusters.keys() - before:
        del site.clusters[name]
        released = {"metadata": {"finalizers": None}, "spec": {"managedBy": ELSEWHERE}}
        uid = site.kube.patch("RayCluster", name, released)["metadata"]["uid"]
        site.kube.delete("RayCluster", name)
        # Until the operator has seen that, it would recreate the objects that are deleted below.
        eventually(lambda uid=uid: uid not in site.operator.metrics_text())
        for obj in owned(site.kube, uid, ("Pod", *OTHER_KINDS)).values():
            site.kube.delete(obj["kind"], name_of(obj), missing_ok=True)


def owned(kube, uid, kinds):
    listed = (obj for kind in kinds for obj in kube.list(kind))
    return {
        (obj["kind"], name_of(obj)): obj
        for obj in listed
        if uid in str(obj["metadata"].get("ownerReferences"))
    }


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.long
def test_a_recorded_manifest_gives_what_kuberay_created(site, name_is_free, name):
    sample = recorded.sample(name)
    given = sample["given"]
    cluster = site.cluster(name_of(given))
    kube = cluster.kube
    made = recorded.moved(sample["made"], kube.namespace)
    theirs = {(obj["kind"], name_of(obj)): obj for obj in recorded.objects(made | {"pods": []})}
    recorded.provide_for(kube, sample)
    uid = kube.create(given)["metadata"]["uid"]
    if cluster.ready().reaches("UpToDate", None)["reason"] == "NotPublished":
        cluster.patch(authOptions={"mode": "disabled"})
    cluster.settled()

    assert Counter(labels_of(pod)["ray.io/group"] for pod in cluster.pods()) == made["podCounts"]
    for pod in recorded.objects({"pods": made["pods"]}):
        pod = json.loads(json.dumps(pod).replace(pod["metadata"]["ownerReferences"][0]["uid"], uid))
        place = {key: value for key, value in labels_of(pod).items() if key.endswith(("/group", "-index"))}
        [ours] = kube.list("Pod", cluster.selector | place)
        pod["metadata"]["labels"] = for_pods(given["metadata"].get("labels", {})) | labels_of(pod)
        check_pod(pod, ours, given["spec"])
    ours = owned(kube, uid, OTHER_KINDS)
    if "RAY_AUTH_SKIP_METRICS" in json.dumps(cluster.head()):
        del ours["Secret", cluster.name]
    assert ours.keys() == theirs.keys()
    for key in ours:
        check_other(theirs[key], ours[key], cluster)
    check_status(made["status"], cluster)
    assert cluster.get()["metadata"].get("finalizers") == made.get("finalizers")
