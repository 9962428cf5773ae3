"""`ray-operator plan -f`."""

import io
import json
import re
import sys
from typing import NamedTuple

import pytest
import yaml

from hack.paths import REPO
from ray_api.yaml_loader import load_documents
from ray_operator.plan import command
from tests.support import recorded
from tests.support.manifests import (
    NO_AUTH,
    SERVE_CONFIG,
    cluster_spec,
    group,
    head,
    merged,
    places,
    ray_cluster,
    ray_cron_job,
    ray_job,
    ray_service,
    template,
)

SAMPLES = REPO / "config" / "samples"
CLUSTER = ray_cluster(groups=[group(template=template(env=[{"name": "GREETING", "value": "héllo 🙂"}]))])
TEXT = yaml.safe_dump(CLUSTER, allow_unicode=True)
LINES = TEXT.count("\n")
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}}


class Outcome(NamedTuple):
    code: int
    out: str
    errors: list[str]
    warnings: list[str]

    @property
    def objects(self):
        return list(load_documents(self.out, max_bytes=2**24))


@pytest.fixture
def plan(tmp_path, monkeypatch, capsys):
    """Plans a file, ray.yaml, of these manifests or bytes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def run(*contents, flags=("-f", "ray.yaml")):
        as_given = contents and isinstance(contents[0], bytes | str)
        data = contents[0] if as_given else yaml.safe_dump_all(contents, sort_keys=False)
        (tmp_path / "ray.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
        code = command.main(flags)
        out, err = capsys.readouterr()
        return Outcome(code, out, *(re.findall(f"(?m)^{word}: (.*)", err) for word in ("error", "warning")))

    return run


AS_YAML = ("-f", "ray.yaml", "-o", "yaml")


def listed(outcome):
    return [
        re.sub(r"-[b-z2-9]{5}\b(?=,|$| )", "-*", " ".join(line.split())) for line in outcome.out.splitlines()
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"entrypointNumCpus": 0.5}, ["create RayCluster", "create Secret", "create Job", "create Service"]),
        ({"entrypoint": "a && b", "clusterSelector": {"ray.io/cluster": "shared"}}, ["note the", "note Ray"]),
        ({"submissionMode": "HTTPMode", "entrypointNumCpus": 1}, ["create RayCluster", "create Service"]),
        ({"suspend": True, "shutdownAfterJobFinishes": True}, ["note nothing"]),
        ({"clusterSelector": {"ray.io/cluster": "shared"}}, ["note the"]),
    ],
)
def test_it_lists_what_a_rayjob_creates(plan, fields, expected):
    outcome = plan(ray_job(**fields))
    assert (outcome.code, outcome.errors, outcome.warnings) == (0, [], [])
    own = outcome.out.partition("\nRayCluster ")[0].splitlines()[1:]
    assert [" ".join(line.split()[:2]) for line in own] == expected


def test_a_raycronjob_is_followed_down_to_the_pods_of_its_first_run(plan):
    kinds = [each["kind"] for each in plan(ray_cron_job(), flags=AS_YAML).objects]
    assert kinds == ["RayJob", "RayCluster", "Secret", "Job", "Service", "Pod", "Pod", "Service"]


@pytest.mark.parametrize(
    ("manifest", "error"),
    [
        (ray_job(entrypointNumCpus="1"), "spec.entrypointNumCpus: must be a number, not a string"),
        (ray_job(runtimeEnvYaml=""), "did you mean runtimeEnvYAML?"),
        (ray_job(deletionStrategy={"deletionRules": []}), "spec.deletionStrategy.deletionRules: is empty"),
        (ray_job(suspend=True), "spec.suspend: needs shutdownAfterJobFinishes"),
        (ray_cron_job(schedule="0 0 * * 7"), "spec.schedule: the weekday field"),
        (ray_cron_job(timezone="UTC"), "did you mean timeZone?"),
        (ray_cron_job() | {"apiVersion": "ray.io/v1alpha1"}, "write ray.io/v1"),
    ],
)
def test_a_mistake_in_a_rayjob_or_raycronjob_gives_one_error(plan, manifest, error):
    outcome = plan(manifest)
    assert outcome.code == 1
    assert [error in each for each in outcome.errors] == [True]


def test_it_lists_what_a_cluster_is_made_of_and_skips_other_kinds(plan):
    outcome = plan(SERVICE, ray_cluster(groups=[group(replicas=3)], authOptions={"mode": "token"}))
    assert (outcome.code, outcome.errors, outcome.warnings) == (0, [], [])
    assert listed(outcome) == [
        "RayCluster default/demo",
        "create Secret demo",
        "create Pod demo-head-*",
        "create 3 Pods, demo-small-worker-*, demo-small-worker-* and 1 more",
        "create Service demo-head-svc",
    ]


def test_a_service_is_planned_down_to_its_pods(plan):
    outcome = plan(ray_service(), flags=AS_YAML)
    made = sorted(
        (each["kind"], re.sub(r"-[b-z2-9]{5}\b(?<!serve)", "-*", each["metadata"]["name"]))
        for each in outcome.objects
    )
    assert made == [
        ("Pod", "demo-*-head-*"),
        ("Pod", "demo-*-small-worker-*"),
        ("RayCluster", "demo-*"),
        ("Service", "demo-*-head-svc"),
        ("Service", "demo-head-svc"),
        ("Service", "demo-serve-svc"),
    ]


def test_yaml_output_has_no_token_and_keeps_text_as_text(plan):
    values = ["y", "1e3", "0o17", "08", "", "two\nlines"]
    env = [{"name": f"V{n}", "value": value} for n, value in enumerate(values)]
    manifest = ray_cluster(head=head(template=template(env=env)), groups=[], authOptions={"mode": "token"})
    secret, pod, _ = plan(json.dumps(manifest), flags=AS_YAML).objects
    assert secret["data"] == {"auth_token": "<generated>"}
    assert [each.get("value", "") for each in pod["spec"]["containers"][0]["env"][: len(values)]] == values


def test_the_environment_and_the_config_file_count_as_for_the_operator(plan, tmp_path, monkeypatch):
    config = {"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration", "defaultPodLabels": {"a": "b"}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.setenv("ENABLE_DETERMINISTIC_HEAD_POD_NAME", "true")
    metadata = plan(CLUSTER, flags=(*AS_YAML, "--config=config.yaml")).objects[0]["metadata"]
    assert (metadata["name"], metadata["labels"]["a"]) == ("demo-head", "b")


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (ray_cluster(managedBy="kueue.x-k8s.io/multikueue"), "left alone"),
        (ray_cluster(groups=[group(replicas=20_000)]), "growing to 20000 replicas"),
        (ray_cluster(suspend=True), "create  Service demo-head-svc"),
    ],
)
def test_it_says_when_not_every_pod_is_listed(plan, manifest, said):
    assert said in plan(manifest).out


EXPORTED = merged(
    CLUSTER,
    {
        "metadata": {
            "namespace": "default",
            "uid": "6f1c",
            "resourceVersion": "7",
            "generation": 3,
            "creationTimestamp": "2025-01-01T00:00:00Z",
            "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {}}}],
            "annotations": {
                "kubectl.kubernetes.io/last-applied-configuration": "{}",
                "operator.ray.io/state": '{"v":1,"nextHead":"x","adoption":{"edit":"y"}}',
            },
        },
        "status": {"state": "suspended", "conditions": [], "newerField": 1},
    },
)
EXPORTED["spec"]["headGroupSpec"]["template"]["spec"]["volumes"] = None
SAVED_FORMS = {
    "BOM": TEXT.encode("utf-8-sig"),
    "joined files with BOMs": f"\ufeff{yaml.safe_dump(SERVICE)}---\n\ufeff{TEXT}",
    "joined files with BOMs and markers": f"\ufeff---\n{yaml.safe_dump(SERVICE)}\ufeff---\r\n{TEXT}",
    "joined UTF-16 files": f"{yaml.safe_dump(SERVICE)}---\n".encode("utf-16") + TEXT.encode("utf-16"),
    "joined JSON files with BOMs": f"\ufeff{json.dumps(SERVICE)}\ufeff{json.dumps(CLUSTER)}",
    "a repeated key in another kind": f"{yaml.safe_dump(SERVICE)}  name: again\n---\n{TEXT}",
    "a key that overrides a merge": TEXT.replace("  name: demo", "  <<: {name: other}\n  name: demo"),
    "UTF-16": TEXT.encode("utf-16"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "no last newline": TEXT.rstrip(),
    "empty documents": f"---\n# a comment\n---\n{TEXT}...\n---\n",
    "flow style": yaml.safe_dump(CLUSTER, default_flow_style=True),
    "JSON": json.dumps(CLUSTER, indent="\t"),
    "JSON stream": f"\ufeff {json.dumps(SERVICE)}\r\n{json.dumps(CLUSTER)}\r\n",
    "JSON documents": f"{json.dumps(SERVICE)}\n---\n{json.dumps(CLUSTER, ensure_ascii=False)}",
    "whole floats": json.dumps(CLUSTER).replace('"replicas": 1', '"replicas": 1.0'),
    "List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [SERVICE, EXPORTED]}),
    "typed list": json.dumps(
        {"apiVersion": "ray.io/v1", "kind": "RayClusterList", "items": [merged(EXPORTED, {"kind": None})]}
    ),
    "kubectl get": yaml.safe_dump(EXPORTED),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them_read_the_same(plan, form):
    expected = plan(TEXT, flags=AS_YAML)
    assert {"name": "GREETING", "value": "héllo 🙂"} in expected.objects[1]["spec"]["containers"][0]["env"]
    assert plan(SAVED_FORMS[form], flags=AS_YAML) == expected


def test_a_dash_reads_standard_input(plan, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert plan(flags=("-f", "-")) == plan(TEXT)


def test_each_problem_names_its_file_resource_and_field(plan):
    container = template(imagePulPolicy="Never", env=[{"name": "A", "value": 1}])
    first = ray_cluster("one", groups=[group(template=container, minReplicas=2, maxReplicas=1, replica=2)])
    second = ray_service(
        "two", serveConfigV2="a: [", cluster=cluster_spec(authOptions={"mode": "token", "secretName": "A"})
    )
    second["metadata"]["namespace"] = "ml"
    outcome = plan(first, CLUSTER, second)
    ray = "spec.workerGroupSpecs[0].template.spec.containers[0]"
    assert outcome.code == 1
    assert [error.split(": ")[:3] for error in outcome.errors] == [
        ["ray.yaml", "RayCluster one", f"{ray}.imagePulPolicy"],
        ["ray.yaml", "RayCluster one", f"{ray}.env[0].value"],
        ["ray.yaml", "RayCluster one", "spec.workerGroupSpecs[0].replica"],
        ["ray.yaml", "RayCluster one", "spec.workerGroupSpecs[0].minReplicas"],
        ["ray.yaml", "RayService ml/two", "spec.rayClusterConfig.authOptions.secretName"],
        ["ray.yaml", "RayService ml/two", "spec.serveConfigV2"],
    ]
    assert "RayCluster default/demo" in outcome.out
    assert plan(first, CLUSTER, flags=AS_YAML).out == ""


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            TEXT.replace("rayVersion", "rayversion"),
            "spec.rayversion: is not a field here; did you mean rayVersion?",
        ),
        (TEXT.replace("headGroupSpec", "headGroup"), "did you mean headGroupSpec?"),
        (
            TEXT.replace("  name: demo", "  name: demo\n  label: {}"),
            "metadata.label: is not a field here; did",
        ),
        (
            TEXT + "  minReplicas: 1\n",
            "spec.minReplicas: is not a field here; move it under workerGroupSpecs",
        ),
        (TEXT + "  zzz: 1\n", "remove it, or check its indentation"),
        (TEXT.replace("kind: RayCluster", "kind: Raycluster"), "did you mean RayCluster?"),
        (TEXT.replace("ray.io/v1", "ray.io/v2"), "apiVersion: 'ray.io/v2' is unknown; write ray.io/v1"),
        (TEXT.replace("apiVersion: ray.io/v1\n", ""), "apiVersion: is required"),
        (TEXT.replace("kind: RayCluster\n", ""), "document 1: is not a Kubernetes object"),
        (
            TEXT.replace("  name: demo", "  namespace: ml"),
            "RayCluster in document 1: metadata.name: is required",
        ),
        (TEXT.replace("name: demo", "name: demo\n  namespace: ML"), "metadata.namespace: 'ML' cannot name"),
        (TEXT.replace("2.60.0\n  workerG", "2.60\n  workerG"), "spec.rayVersion: must be a string"),
        (TEXT.replace("replicas: 1", "replicas: 2147483648"), "replicas: is out of range"),
        (TEXT + '  "a\\nb": 1\n', r"spec.'a\nb': is not a field here"),
        (TEXT.replace("replicas: 1", "replicas: '1'"), "without quotes"),
        ("---\n# The export has failed.\n", "ray.yaml: holds no object"),
        (TEXT + TEXT, f"line {LINES + 1}: the key 'apiVersion' is already on line 1; put a line of ---"),
        (TEXT + yaml.safe_dump(SERVICE), f"line {LINES + 1}: the key 'apiVersion' is already on line 1"),
        (TEXT + "  rayVersion: x\n", f"line {LINES + 1}: the key 'rayVersion' is already on line"),
        (
            json.dumps(SERVICE) + "\n" + json.dumps(CLUSTER)[:-1] + ',\n"sp\\u0065c": {}}',
            "line 3: the key 'spec' is already on line 2",
        ),
        ("- a\n", "document 1: is not a Kubernetes object"),
        ("a:\n\tb: 1\n", "ray.yaml: line 2, column 1"),
        ('{"kind": "RayCluster",\n "spec": }}', "ray.yaml: line 2"),
        (json.dumps(CLUSTER).replace("\\ude42", ""), "ray.yaml: line 1"),
        ("a: 1\nb: é".encode("latin-1"), "line 2: is not UTF-8"),
        ("a: " + "[" * 101 + "]" * 101, "nested more than 100 deep"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested more than 100 deep"),
        ('{"a":' * 100_000, "nested more than 100 deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases expand",
        ),
    ],
    ids=lambda each: repr(each[-30:]),
)
def test_one_mistake_gives_one_error_with_its_remedy(plan, text, error):
    outcome = plan(text)
    assert (outcome.code, outcome.out, len(outcome.errors)) == (1, "", 1)
    assert error in outcome.errors[0]


@pytest.mark.parametrize("name", [".", "..", "a/b", "Token"])
def test_a_secrets_name_must_be_valid_if_it_is_used(plan, name):
    [error] = plan(ray_cluster(authOptions={"mode": "token", "secretName": name})).errors
    assert f"spec.authOptions.secretName: '{name}' cannot name a Secret" in error
    assert plan(ray_cluster(authOptions={"mode": "disabled", "secretName": name})).errors == []


def test_a_serve_config_that_ray_refuses_is_an_error(plan):
    outcome = plan(ray_service(serveConfigV2="applications:\n- import_pth: app:app\n"))
    [error] = outcome.errors
    assert "spec.serveConfigV2.applications[0].import_path: is required; rename 'import_pth' to it" in error
    assert outcome.code == 1


def test_the_size_limit_is_sixteen_mebibytes(plan):
    padded = TEXT.encode().ljust(16 * 2**20, b"#")
    assert plan(padded).code == 0
    assert plan(padded + b"#").errors == ["ray.yaml: is larger than 16 MiB; split it"]


def test_a_missing_file_is_an_error_and_the_others_are_still_planned(plan):
    outcome = plan(CLUSTER, flags=("-f", "absent.yaml", "-f", "ray.yaml"))
    assert (outcome.code, outcome.errors) == (1, ["absent.yaml: cannot be read: No such file or directory"])
    assert "RayCluster default/demo" in outcome.out


@pytest.mark.parametrize(
    ("manifests", "warning"),
    [
        ([CLUSTER | {"apiVersion": "ray.io/v1alpha1"}], "is deprecated"),
        ([ray_job(entrypoint=" ")], "spec.entrypoint: is empty"),
        ([CLUSTER, CLUSTER], "is given twice"),
        ([ray_service(serveConfigV2=SERVE_CONFIG + "  route_prefx: /a\n")], "did you mean route_prefix?"),
        (
            [ray_service(serveConfigV2=SERVE_CONFIG + "  name: b\n")],
            "line 4: the key 'name' is already on line 2",
        ),
        (
            [ray_cluster(annotations={"operator.ray.io/worker-update": "Rolling"})],
            "operator.ray.io/worker-updates?",
        ),
        (
            [ray_service(cluster=cluster_spec(enableInTreeAutoscaling=True, groups=[]))],
            "spec.rayClusterConfig.workerGroupSpecs: is empty",
        ),
    ],
)
def test_a_warning_does_not_fail_the_check(plan, manifests, warning):
    outcome = plan(*manifests)
    assert (outcome.code, len(outcome.warnings)) == (0, 1)
    assert warning in outcome.warnings[0]


@pytest.mark.parametrize("junk", [None, -5, "", "x", [], [None], {}], ids=repr)
def test_no_value_in_any_place_gives_a_traceback(plan, junk):
    whole, broken = ray_service(labels={"a": "b"}, annotations={"c": "d"}), []
    for *parents, last in places(whole):
        manifest = target = json.loads(json.dumps(whole))
        for key in parents:
            target = target[key]
        target[last] = junk
        broken.append(json.dumps(manifest))
    assert plan("\n".join(broken)).code == 1


@pytest.mark.parametrize(
    ("sample", "gate", "expected"),
    [
        ("tls", "RayClusterMTLS", {"Issuer": 2, "Certificate": 3}),
        ("network-policy", "RayClusterNetworkPolicy", {"NetworkPolicy": 2}),
        ("rocksdb", "GCSFaultToleranceEmbeddedStorage", {"PersistentVolumeClaim": 1}),
        ("history-server", "RayClusterHistoryServer", {}),
    ],
)
def test_a_field_with_a_gate_is_planned_unless_the_gate_is_said_to_be_off(plan, sample, gate, expected):
    flags = ("-f", str(SAMPLES / f"raycluster-{sample}.yaml"), "-o", "yaml")
    kinds = [each["kind"] for each in plan(flags=flags).objects]
    assert {kind: kinds.count(kind) for kind in kinds} == {"Pod": 2, "Service": 1, "Secret": 1} | expected
    [error] = plan(flags=(*flags, f"--feature-gates={gate}=false")).errors
    assert f"--feature-gates={gate}=true" in error


def test_the_samples_pass_with_no_warning(plan):
    files = [word for sample in sorted(SAMPLES.glob("ray*.yaml")) for word in ("-f", str(sample))]
    outcome = plan(flags=("-f", str(SAMPLES)))
    assert (outcome.code, outcome.errors, outcome.warnings) == (0, [], [])
    assert "RayService default/hello" in outcome.out
    assert outcome == plan(flags=files)


@pytest.mark.parametrize("name", recorded.sample_names("ray-cluster"))
def test_it_plans_as_many_pods_and_the_same_services_as_kuberay_created(plan, name):
    sample = recorded.sample(name)
    outcome = plan(json.dumps(sample["given"]), flags=AS_YAML)
    assert outcome.errors == []
    services = {each["metadata"]["name"] for each in outcome.objects if each["kind"] == "Service"}
    assert services == {each["metadata"]["name"] for each in sample["made"].get("services", ())}
    assert sum(each["kind"] == "Pod" for each in outcome.objects) == sum(sample["made"]["podCounts"].values())


@pytest.mark.parametrize("name", recorded.sample_names("ray-service"))
def test_the_services_that_kuberay_ran_pass(plan, name):
    assert plan(json.dumps(recorded.sample(name)["given"])).errors == []


def test_a_scheduler_and_openshift_can_be_planned_for(plan):
    flags = ("-f", "ray.yaml", "-o", "yaml", "--batch-scheduler=volcano", "--openshift")
    outcome = plan(
        ray_job(cluster=cluster_spec(head=head(enableIngress=True), authOptions=NO_AUTH)), flags=flags
    )
    kinds = [each["kind"] for each in outcome.objects]
    assert (outcome.code, kinds.count("PodGroup"), kinds.count("Route")) == (0, 1, 1)
    assert outcome.out.count("schedulerName: volcano") == 3

    labels = {
        "volcano.sh/network-topology-mode": "hard",
        "volcano.sh/network-topology-highest-tier-allowed": "x",
    }
    [error] = plan(ray_cluster(labels=labels), flags=flags).errors
    assert "write a whole number" in error


@pytest.mark.parametrize("shape", [lambda spec: spec, lambda spec: {"spec": spec}], ids=["v1.7.0", "v1.8.0"])
def test_it_says_which_new_clusters_will_demand_a_token(plan, shape):
    new = cluster_spec(head=head(template=template(image="rayproject/ray:2.61.0")))
    cron = ray_cron_job(job=shape(ray_job(cluster=new)["spec"]))
    assert "will need the token" in plan(cron).out
    assert "will need the token" in plan(ray_job(cluster=new)).out
    assert "token" not in plan(ray_job(cluster=new | {"authOptions": {"mode": "disabled"}})).out
