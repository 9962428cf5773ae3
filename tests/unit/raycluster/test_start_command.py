"""The `ray start` command line, and what else a Ray container is given."""

import http.server
import subprocess
import threading

import pytest

from tests.support.manifests import group, head, template
from tests.unit.raycluster.building import built_head, built_worker

ALWAYS = {"--block", "--dashboard-agent-listen-port=52365", "--metrics-export-port=8080"}
ADDRESS = "--address=demo-head-svc.ns.svc.cluster.local:6379"


def ray(pod):
    return pod["spec"]["containers"][0]


def options(limits=None, requests=None, **fields):
    """Those of a worker, beyond what every worker has."""
    given = template()
    ray(given)["resources"] = {"limits": limits or {}, "requests": requests or {}}
    start = ray(built_worker(groups=[group(template=given, **fields)]))["args"][0].partition("ray start ")[2]
    return set(start.split()) - ALWAYS - {ADDRESS}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"limits": {"cpu": "1500m", "memory": "1Ki"}}, {"--num-cpus=2", "--memory=1024"}),
        ({"requests": {"cpu": "100m", "memory": "1Gi"}}, {"--num-cpus=1"}),
        ({"limits": {"cpu": "0", "nvidia.com/gpu": 0}, "requests": {"cpu": 3}}, {"--num-cpus=3"}),
        ({"limits": {"nvidia.com/gpu": 2, "amd.com/gpu": 1}}, {"--num-gpus=1"}),
        ({"limits": {"nvidia.com/mig-1g.10gb": 2}}, {"--num-gpus=2"}),
        ({"limits": {"huawei.com/Ascend910": 4}}, {"""--resources='{"NPU":4}'"""}),
        ({"limits": {"huawei.com/npu": 1, "huawei.com/ascend-core": 8}}, {"""--resources='{"NPU":1}'"""}),
        ({"limits": {"huawei.com/Ascend910-memory": 8}}, set()),
        ({"limits": {"aws.amazon.com/neuroncore": 2}}, {"""--resources='{"neuron_cores":2}'"""}),
        ({"limits": {"cpu": 4}, "rayStartParams": {"num-cpus": "0"}}, {"--num-cpus=0"}),
        (
            {"limits": {"cpu": 4, "google.com/tpu": 4}, "resources": {"CPU": "2", "GPU": "1", "x": "500m"}},
            {"--num-cpus=2", "--num-gpus=1", """--resources='{"TPU":4,"x":0.5}'"""},
        ),
        ({"limits": {"google.com/tpu": 4}, "resources": {"TPU": "1"}}, {"""--resources='{"TPU":1}'"""}),
        ({"labels": {"b": "2", "a": "1"}}, {"--labels=a=1,b=2"}),
        (
            {
                "rayStartParams": {
                    "a": "TRUE",
                    "b": "false",
                    "log-color": "false",
                    "block": "false",
                    "c": "$C",
                }
            },
            {"--a", "--log-color=false", "--c=$C"},
        ),
    ],
)
def test_options_follow_from_resources_labels_and_parameters(given, expected):
    assert options(**given) == expected


@pytest.mark.parametrize(
    ("version", "word"),
    [("2.44.1", """--labels='{"a":"1"}'"""), ("2.45.0", "--labels=a=1"), (None, "--labels=a=1")],
)
def test_labels_are_written_as_that_version_of_ray_reads_them(version, word):
    assert word in ray(built_worker(groups=[group(labels={"a": "1"})], rayVersion=version))["args"][0].split()


@pytest.mark.parametrize(
    ("resources", "passed"),
    [
        (r'"{\"x\":1}"', """'{"TPU":4,"x":1}'"""),
        ("""'{"x":1}'""", """'{"TPU":4,"x":1}'"""),
        ("$MINE", "$MINE"),
    ],
)
def test_gpus_are_counted_however_the_resources_parameter_is_written(resources, passed):
    found = options({"nvidia.com/gpu": 1, "google.com/tpu": 4}, rayStartParams={"resources": resources})
    assert found == {"--num-gpus=1", f"--resources={passed}"}


def test_a_users_command_runs_before_ray_starts():
    [script] = ray(built_head(head=head(template=template(command=["echo", "a"], args=["b"]))))["args"]
    assert script.startswith(
        " echo  a  b  && ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head "
    )


@pytest.mark.parametrize("where", ["cluster", "template"])
def test_the_overwrite_annotation_keeps_the_command_and_offers_the_generated_one(where):
    overwrite = {"ray.io/overwrite-container-cmd": "True"}
    given = template(command=["mine"], annotations=overwrite if where == "template" else None)
    container = ray(
        built_head(head=head(template=given), annotations=overwrite if where == "cluster" else None)
    )
    assert container["command"] == ["mine"] and "args" not in container
    [offered] = [each["value"] for each in container["env"] if each["name"] == "KUBERAY_GEN_RAY_START_CMD"]
    assert offered.startswith("ray start --head ")


def test_a_users_probe_mount_and_variables_are_kept():
    probe, mount = {"tcpSocket": {"port": 1}}, {"name": "mine", "mountPath": "/dev/shm"}
    given = template(
        readinessProbe=probe, volumeMounts=[mount], env=[{"name": "RAY_ADDRESS", "value": "mine"}]
    )
    container = ray(built_worker(groups=[group(template=given)]))
    assert (container["readinessProbe"], container["volumeMounts"]) == (probe, [mount])
    assert [each["value"] for each in container["env"] if each["name"] == "RAY_ADDRESS"] == ["mine"]


def test_the_wait_for_the_head_has_the_ray_containers_sources_of_variables():
    sources = [{"secretRef": {"name": "tls"}}]
    worker = built_worker(groups=[group(template=template(envFrom=sources))])
    assert worker["spec"]["initContainers"][-1]["envFrom"] == sources


@pytest.mark.parametrize(("version", "told"), [("2.60.0", True), ("2.46.0", False), (None, False)])
def test_the_autoscaler_is_told_of_another_gcs_port_if_it_knows_the_option(version, told):
    pod = built_head(
        rayVersion=version, enableInTreeAutoscaling=True, head=head(rayStartParams={"port": "7000"})
    )
    assert ("--gcs-address" in pod["spec"]["containers"][1]["args"][0]) == told


@pytest.mark.parametrize(
    ("raylet", "gcs", "passes"), [(200, 200, True), (503, 200, False), (200, 503, False)]
)
def test_the_probe_for_older_ray_needs_only_bash(raylet, gcs, passes):
    class Health(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status = {"/api/local_raylet_healthz": raylet, "/api/gcs_healthz": gcs}[self.path]
            self.send_response(status if "User-Agent" in self.headers else 500)  # As Ray 2.41 does.
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Health) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        parameters = dict.fromkeys(("dashboard-port", "dashboard-agent-listen-port"), str(server.server_port))
        probe = ray(built_head(rayVersion="2.46.0", head=head(rayStartParams=parameters)))["readinessProbe"]
        _, *arguments = probe["exec"]["command"]
        result = subprocess.run(["/bin/bash", *arguments], env={"PATH": ""}, check=False)
        server.shutdown()
    assert (result.returncode == 0) == passes


def test_the_probe_suits_an_official_image_that_is_older_than_rayversion_says():
    worker = built_worker(groups=[group(template=template(image="rayproject/ray:2.46.0"))])
    assert "exec" in worker["spec"]["containers"][0]["readinessProbe"]
