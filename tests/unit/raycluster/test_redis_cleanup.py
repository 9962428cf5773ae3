"""The Job that erases a deleted cluster's state from Redis."""

import subprocess
import sys
from pathlib import Path

import pytest

from ray_operator.resources.pods.redis_cleanup import cleanup_job
from tests.support.manifests import head, template
from tests.unit.raycluster.building import pod_context_of

GPU = {"key": "nvidia.com/gpu.product", "operator": "In", "values": ["A100"]}
NO_GPU = {"key": "nvidia.com/gpu.product", "operator": "DoesNotExist"}
ZONE = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]}


def job_pod(**pod):
    """The Job's Pod spec, for a head with these fields in its own."""
    job = cleanup_job(pod_context_of(gcsFaultToleranceOptions={}, head=head(template=template(pod=pod))))
    return job["spec"]["template"]["spec"]


def requiring(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required} if terms else {}}


def run_script(folder, environment, *, permit):
    """Runs the Job's command in the Pod `mine`, on a Ray that prints its call, and with no waiting."""
    module = folder / "ray" / "_private" / "gcs_utils.py"
    module.parent.mkdir(parents=True)
    module.write_text(
        "import time\n"
        "time.sleep = lambda seconds: None\n"
        "def cleanup_redis_storage(host, port, password, use_ssl, storage_namespace, username=''):\n"
        "    print(host, port, repr(password), use_ssl, storage_namespace, username)\n"
    )
    (folder / "uid").write_text("mine")
    (folder / "permit").write_text(permit)
    container = job_pod()["containers"][0]
    script = container["args"][0].replace(container["volumeMounts"][-1]["mountPath"], str(folder))
    environment |= {"PATH": str(Path(sys.executable).parent), "RAY_external_storage_namespace": "ns"}
    command = [*container["command"], script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("permit", ["", "the Pod in the backup"])
def test_a_restored_job_or_pod_erases_nothing(tmp_path, permit):
    result = run_script(tmp_path, {"RAY_REDIS_ADDRESS": "redis"}, permit=permit)
    assert (result.stdout, result.returncode) == ("", 1) and "Nothing was erased" in result.stderr


@pytest.mark.parametrize(
    ("environment", "call"),
    [
        ({"RAY_REDIS_ADDRESS": "redis"}, "redis 6379 '' False ns"),
        ({"RAY_REDIS_ADDRESS": "rediss://:pw@a:1,b:2"}, "a 1 'pw' True ns"),
        (
            {"RAY_REDIS_ADDRESS": "a:1", "REDIS_PASSWORD": "p w", "REDIS_USERNAME": "me"},
            "a 1 'p w' False ns me",
        ),
    ],
)
def test_the_clean_up_job_reads_every_form_of_redis_address(tmp_path, environment, call):
    result = run_script(tmp_path, environment, permit="mine")
    assert (result.stdout.strip(), result.returncode) == (call, 1)


def test_the_clean_up_job_waits_for_no_gate_and_stays_where_its_runtime_class_is():
    placement = {"nodeSelector": {"gpu": "yes"}, "affinity": requiring([GPU])}
    pod = job_pod(runtimeClassName="nvidia", schedulingGates=[{"name": "a"}], **placement)
    assert placement.items() <= pod.items() and "schedulingGates" not in pod


@pytest.mark.parametrize(
    ("heads", "jobs"),
    [
        ([[GPU]], []),
        ([[GPU, ZONE]], [[ZONE]]),
        ([[GPU], [ZONE]], []),
        ([[NO_GPU, ZONE]], [[NO_GPU, ZONE]]),
    ],
)
def test_the_clean_up_job_needs_no_node_with_an_accelerator_and_keeps_its_other_affinity(heads, jobs):
    assert job_pod(affinity=requiring(*heads))["affinity"] == requiring(*jobs)


@pytest.mark.parametrize(
    "affinity",
    ["a", {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [1]}}, requiring(GPU)],
)
def test_a_malformed_affinity_is_left_for_the_api_server_to_refuse(affinity):
    assert job_pod(affinity=affinity)["affinity"] == affinity
