import copy

import msgspec
import pytest

from ray_api import validation
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_api.runtime_env import convert_runtime_env
from tests.support import recorded
from tests.support.manifests import (
    cluster_spec,
    group,
    head,
    job_spec,
    places,
    ray_cron_job,
    ray_job,
    template,
)

SHARED = {"clusterSelector": {"ray.io/cluster": "shared"}}
SHUTDOWN = {"shutdownAfterJobFinishes": True}
SIDECAR = {"submissionMode": "SidecarMode"}
HTTP = {"submissionMode": "HTTPMode"}
SUBMITTER = template(pod={"restartPolicy": "Never"})
OWN_SUBMITTER = template(pod={"restartPolicy": "Never"}, command=["submit"])
RULES = "deletionStrategy.deletionRules"
HEAD_POD = "rayClusterSpec.headGroupSpec.template.spec"


def problems(manifest, **gates):
    is_job = manifest["kind"] == "RayJob"
    try:
        resource = msgspec.convert(manifest, RayJob if is_job else RayCronJob)
    except msgspec.ValidationError as error:
        return [validation.decode_problem(str(error))]
    return (validation.validate_job if is_job else validation.validate_cron_job)(resource, **gates)


def warnings(manifest):
    assert problems(manifest) == []
    if manifest["kind"] == "RayJob":
        return validation.job_warnings(msgspec.convert(manifest, RayJob).spec)
    return validation.cron_job_warnings(msgspec.convert(manifest, RayCronJob).spec)


def fields(found):
    assert all("; " in each.message for each in found)
    return [each.field for each in found]


def pair(on_success, on_failure="DeleteSelf"):
    return {"deletionStrategy": {"onSuccess": {"policy": on_success}, "onFailure": {"policy": on_failure}}}


def rule(policy, ttl=0, **status):
    return {"policy": policy, "condition": {"ttlSeconds": ttl, **(status or {"jobStatus": "FAILED"})}}


def rules(*each):
    return {"deletionStrategy": {"deletionRules": list(each)}}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"rayClusterSpec": None}, "rayClusterSpec"),
        ({"submissionMode": "HttpMode"}, "submissionMode"),
        ({"suspend": True}, "suspend"),
        ({"ttlSecondsAfterFinished": 1}, "ttlSecondsAfterFinished"),
        ({"ttlSecondsAfterFinished": -1}, "ttlSecondsAfterFinished"),
        ({"backoffLimit": -1}, "backoffLimit"),
        ({"backoffLimit": 1, "submissionMode": "InteractiveMode"}, "backoffLimit"),
        ({"activeDeadlineSeconds": 0}, "activeDeadlineSeconds"),
        ({"preRunningDeadlineSeconds": -1}, "preRunningDeadlineSeconds"),
        ({"runtimeEnvYAML": "- pip"}, "runtimeEnvYAML"),
        ({"runtimeEnvYAML": "pip: ["}, "runtimeEnvYAML"),
        ({"runtimeEnvYAML": "a: " + "b" * 2**18}, "runtimeEnvYAML"),
        ({"entrypointResources": "TPU=4"}, "entrypointResources"),
        ({"entrypointResources": '{"TPU": $N}', **HTTP}, "entrypointResources"),
        ({"clusterSelector": {"app": "ray"}}, "clusterSelector"),
        ({"clusterSelector": {"ray.io/cluster": "../x"}}, "clusterSelector[ray.io/cluster]"),
        ({**SHARED, **SHUTDOWN, "suspend": True}, "suspend"),
        ({**SHARED, **SIDECAR}, "submissionMode"),
        ({**SHARED, "backoffLimit": 1}, "backoffLimit"),
        ({**SHARED, **pair("DeleteCluster")}, "deletionStrategy.onSuccess.policy"),
        ({**SHARED, **rules(rule("DeleteWorkers"))}, f"{RULES}[0].policy"),
        ({"submitterConfig": {"backoffLimit": -1}}, "submitterConfig.backoffLimit"),
        ({"submitterPodTemplate": {}}, "submitterPodTemplate.spec.containers"),
        ({"submitterPodTemplate": template()}, "submitterPodTemplate.spec.restartPolicy"),
        (
            {"submitterPodTemplate": template(pod={"restartPolicy": "Never"}, image=None)},
            "submitterPodTemplate.spec.containers[0].image",
        ),
        ({**SIDECAR, "submitterPodTemplate": SUBMITTER}, "submitterPodTemplate"),
        ({**SIDECAR, "submitterConfig": {}}, "submitterConfig"),
        (
            {
                **SIDECAR,
                "cluster": cluster_spec(head=head(template=template(pod={"restartPolicy": "Always"}))),
            },
            f"{HEAD_POD}.restartPolicy",
        ),
        (
            {**SIDECAR, "cluster": cluster_spec(head=head(template=template(name="ray-job-submitter")))},
            f"{HEAD_POD}.containers[0].name",
        ),
        (
            {"cluster": cluster_spec(authOptions={"mode": "token", "enableK8sTokenAuth": True})},
            "rayClusterSpec.authOptions.enableK8sTokenAuth",
        ),
        (
            {"cluster": cluster_spec(upgradeStrategy={"type": "Recreate"})},
            "rayClusterSpec.upgradeStrategy.type",
        ),
        (
            {"cluster": cluster_spec(groups=[group(numOfHosts=0)])},
            "rayClusterSpec.workerGroupSpecs[0].numOfHosts",
        ),
        ({"deletionStrategy": {}}, "deletionStrategy"),
        ({"deletionStrategy": {"onSuccess": {"policy": "DeleteSelf"}}}, "deletionStrategy"),
        (pair("DeleteSelf", None), "deletionStrategy.onFailure.policy"),
        (pair("DeleteAll"), "deletionStrategy.onSuccess.policy"),
        ({**SHUTDOWN, **pair("DeleteNone")}, "deletionStrategy.onSuccess.policy"),
        (
            {"cluster": cluster_spec(enableInTreeAutoscaling=True), **pair("DeleteWorkers")},
            "deletionStrategy.onSuccess.policy",
        ),
        ({**SHUTDOWN, **rules(rule("DeleteSelf"))}, RULES),
        (rules(rule("DeleteSelf"), rule("DeleteSelf", 5)), f"{RULES}[1]"),
        (rules(rule("DeleteSelf", 5), rule("DeleteWorkers", 6)), f"{RULES}[0].condition.ttlSeconds"),
        (rules(rule("DeleteSelf", -1)), f"{RULES}[0].condition.ttlSeconds"),
        (rules(rule("DeleteSelf", jobStatus="STOPPED")), f"{RULES}[0].condition.jobStatus"),
        (rules({"policy": "DeleteSelf", "condition": {}}), f"{RULES}[0].condition"),
    ],
)
def test_one_mistake_gives_one_problem_in_a_rayjob_and_in_a_job_template(spec, field):
    assert fields(problems(ray_job(**spec))) == [f"spec.{field}"]
    assert fields(problems(ray_cron_job(job=job_spec(**spec)))) == [f"spec.jobTemplate.{field}"]


@pytest.mark.parametrize(
    "spec",
    [
        {},
        SHARED,
        SIDECAR,
        {"submissionMode": ""},
        {"submissionMode": "InteractiveMode", "entrypoint": None},
        {**SHUTDOWN, "suspend": True, "ttlSecondsAfterFinished": 60, "submitterPodTemplate": SUBMITTER},
        {"submitterPodTemplate": OWN_SUBMITTER, "entrypoint": None, "entrypointResources": "unused"},
        {"entrypointResources": '{"TPU": $N}', "entrypointNumCpus": 1, "entrypointNumGpus": 0.5},
        {"runtimeEnvYAML": "# nothing yet"},
        {"entrypoint": "sh -c 'a && b; c' \\\n  \"d | e\" f\\;\n"},
        {**HTTP, "entrypoint": "a && b", "metadata": {"price": "$5"}},
        {**SHARED, **pair("DeleteSelf", "DeleteNone")},
        rules(rule("DeleteWorkers", 5), rule("DeleteCluster", 5), rule("DeleteSelf", jobStatus="SUCCEEDED")),
        rules(rule("DeleteCluster", 5), rule("DeleteSelf", jobDeploymentStatus="Failed")),
    ],
)
def test_a_sound_spec_has_no_problem_and_no_warning(spec):
    assert warnings(ray_job(**spec)) == []


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (ray_job("a" * 48), "metadata.name"),
        (ray_job("1st"), "metadata.name"),
        ({key: value for key, value in ray_job().items() if key != "spec"}, "spec.rayClusterSpec"),
        (
            ray_job(annotations={"operator.ray.io/worker-updates": "Fast"}),
            "metadata.annotations[operator.ray.io/worker-updates]",
        ),
        (ray_cron_job("a" * 37), "metadata.name"),
        (ray_cron_job("a.b"), "metadata.name"),
        (ray_cron_job(schedule="0 0 30 2 *"), "spec.schedule"),
        (ray_cron_job(schedule=None), "spec.schedule"),
        (ray_cron_job(timeZone="Paris"), "spec.timeZone"),
        (ray_cron_job(concurrencyPolicy="Queue"), "spec.concurrencyPolicy"),
        (ray_cron_job(startingDeadlineSeconds=-1), "spec.startingDeadlineSeconds"),
        (ray_cron_job(successfulJobsHistoryLimit=-1), "spec.successfulJobsHistoryLimit"),
        (ray_cron_job(failedJobsHistoryLimit=-1), "spec.failedJobsHistoryLimit"),
    ],
)
def test_a_mistake_outside_the_job_spec_gives_one_problem(manifest, field):
    assert fields(problems(manifest)) == [field]


def test_the_longest_names_are_accepted():
    assert problems(ray_job("a" * 47)) == problems(ray_cron_job("a" * 36)) == []


def test_a_deletion_strategy_is_unsupported_while_its_gate_is_off():
    spec = pair("DeleteSelf")
    for manifest in (ray_job(**spec), ray_cron_job(job=job_spec(**spec))):
        (problem,) = problems(manifest, deletion_policy_gate=False)
        assert problem.reason == "Unsupported" and "RayJobDeletionPolicy=true" in problem.message
    assert problems(ray_job(), deletion_policy_gate=False) == []


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (ray_job(entrypoint=" "), "entrypoint"),
        (ray_job(submissionMode="InteractiveMode"), "entrypoint"),
        (ray_job(submitterPodTemplate=OWN_SUBMITTER), "entrypoint"),
        (ray_job(submitterPodTemplate=SUBMITTER, **HTTP), "submitterPodTemplate"),
        (ray_job(cluster=cluster_spec(suspend=True)), "rayClusterSpec.suspend"),
        (ray_job(cluster=cluster_spec(), **SHARED), "rayClusterSpec"),
        (ray_job(**SHARED, **SHUTDOWN), "shutdownAfterJobFinishes"),
        (ray_job(clusterSelector={"ray.io/cluster": "a", "team": "b"}), "clusterSelector"),
        (ray_cron_job(schedule="@every 30s"), "schedule"),
        (ray_cron_job(schedule="@every 1h", timeZone="UTC"), "timeZone"),
        (ray_cron_job(job=job_spec()), "jobTemplate.shutdownAfterJobFinishes"),
        (ray_cron_job(job=job_spec(jobId="nightly", **SHARED)), "jobTemplate.jobId"),
        (ray_cron_job(job=job_spec(entrypoint=" ", **SHUTDOWN)), "jobTemplate.entrypoint"),
    ],
)
def test_a_likely_surprise_gives_one_warning(manifest, field):
    assert fields(warnings(manifest)) == [f"spec.{field}"]


@pytest.mark.parametrize("mode", ["K8sJobMode", "SidecarMode", "HTTPMode"])
def test_a_job_that_is_too_large_for_ray_to_start_is_refused(mode):
    def refused(**spec):
        return fields(problems(ray_job(submissionMode=mode, **spec)))

    assert refused(runtimeEnvYAML=f"env_vars: {{A: {'x' * 129_000}}} # {'x' * 20_000}") == []
    for value in ("x" * 140_000, "é" * 22_000):
        assert refused(runtimeEnvYAML=f"env_vars: {{A: {value}}}") == ["spec.runtimeEnvYAML"]
    assert refused(entrypoint="x" * 140_000) == ["spec.entrypoint"]


def test_a_runtime_environment_becomes_compact_sorted_json():
    text = "pip: [a]\nenv_vars: {B: '1', A: x}"
    assert convert_runtime_env(text) == b'{"env_vars":{"A":"x","B":"1"},"pip":["a"]}'
    assert [convert_runtime_env(each) for each in ("", "{}", "null")] == [None] * 3


@pytest.mark.parametrize("mode", ["K8sJobMode", "SidecarMode"])
def test_no_value_anywhere_in_a_job_template_makes_validation_raise(mode):
    spec = job_spec(
        submissionMode=mode,
        submitterPodTemplate=OWN_SUBMITTER,
        cluster=cluster_spec(groups=[]),
        **rules(rule("DeleteSelf")),
    )
    manifest, refused = ray_cron_job(job=spec, timeZone="UTC"), 0
    for *parents, last in places(manifest["spec"]):
        for value in (None, -1, "", "x", [], [None], {}):
            changed = holder = copy.deepcopy(manifest)
            for key in ("spec", *parents):
                holder = holder[key]
            holder[last] = value
            refused += bool(problems(changed))
    assert refused > 100


@pytest.mark.parametrize("name", recorded.job_names())
def test_kuberays_samples_are_valid_and_the_status_that_it_wrote_is_read(name):
    sample = recorded.job(name)
    sample["given"]["metadata"].setdefault("name", "generated")
    assert problems(sample["given"] | {"status": sample["made"]["status"]}) == []
