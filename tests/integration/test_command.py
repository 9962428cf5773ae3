"""The operator as a process: how it starts, logs, fails and stops."""

import json
import socket
import sys
from importlib import metadata

import pytest
import yaml

from hack.controlplane import write_kubeconfig
from hack.process import free_port, run
from tests.support.manifests import ray_cluster
from tests.support.operator_process import COMMAND
from tests.support.planes import new_namespace
from tests.support.waiting import eventually


@pytest.fixture
def forked():
    """These tests are about the installed command itself."""
    return False


def startup_error(operator):
    """Runs an operator that cannot start, and returns all that it printed besides its log."""
    assert operator.start(wait=False).wait() == 1
    [line] = [line for line in operator.log().splitlines() if not line.startswith('{"level":"info"')]
    assert line.startswith("ray-operator: ")
    return line


def test_the_version_is_the_distributions():
    expected = f"ray-operator {metadata.version('ray-operator')}\n"
    assert run(COMMAND, "--version") == run(sys.executable, "-m", "ray_operator", "-version") == expected


@pytest.mark.crds("bare")
def test_missing_crds_give_one_line_with_the_command_that_installs_them(make_operator):
    line = startup_error(make_operator())
    assert "no CRD for rayclusters.ray.io or rayservices.ray.io" in line
    assert "`ray-operator crds | kubectl apply -f -`" in line


@pytest.mark.parametrize("content", [None, "just words", "clusters: ["])
def test_a_bad_kubeconfig_gives_one_line(make_operator, tmp_path, content):
    if content:
        (tmp_path / "config").write_text(content)
    assert f"cannot use kubeconfig {tmp_path}/config" in startup_error(
        make_operator(kubeconfig=tmp_path / "config")
    )


def test_a_server_that_is_not_there_gives_one_line(make_operator, plane, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        write_kubeconfig(tmp_path / "config", server=server, certificate=plane.certificate, token="any")
        line = startup_error(make_operator(kubeconfig=tmp_path / "config"))
    assert f"cannot reach the API server at {server}" in line


def test_refused_credentials_give_one_line(make_operator, plane, tmp_path):
    write_kubeconfig(tmp_path / "config", server=plane.url, certificate=plane.certificate, token="expired")
    line = startup_error(make_operator(kubeconfig=tmp_path / "config"))
    assert "answered 401" in line and "expired" not in line


def test_a_port_in_use_gives_one_line(make_operator):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot serve /metrics on {address}" in startup_error(
            make_operator(f"--metrics-addr={address}")
        )


def test_flags_and_environment_take_effect_and_sigterm_ends_it_cleanly(kube, make_operator, tmp_path):
    log_file, elsewhere = tmp_path / "logs" / "operator.log", new_namespace(kube)
    operator = make_operator(
        "--feature-gates=RayClusterStatusConditions=true,RayCronJob=false",
        *("--log-stdout-encoder", "console", "-log-file-path", str(log_file), "--zap-log-level=debug"),
        *("--enable-metrics=true", "--qps=100", "--burst=200", "--reconcile-concurrency=3"),
        env={"CLUSTER_DOMAIN": "example.test"},
    ).start()
    elsewhere.create(ray_cluster())
    kube.create(ray_cluster())
    [worker] = eventually(lambda: kube.list("Pod", {"ray.io/node-type": "worker"}))
    assert f"demo-head-svc.{kube.namespace}.svc.example.test" in worker["spec"]["containers"][0]["args"][0]
    assert operator.metric("controller_runtime_max_concurrent_reconciles", controller="raycluster") == 3
    assert operator.metric("kuberay_cluster_info") == 1
    assert operator.stop() == 0
    assert elsewhere.names("Pod") == []
    messages = [json.loads(line)["msg"] for line in log_file.read_text().splitlines()]
    assert any(message.startswith("Created Pod demo-head-") for message in messages)
    assert all(message in operator.log() for message in messages)
    assert operator.log_records() == []


def test_the_config_file_replaces_the_flags_and_sets_pod_defaults(kube, make_operator, tmp_path):
    operator = make_operator(f"--config={tmp_path}/config.yaml")
    operator.probe_port = free_port()
    config = {
        "apiVersion": "config.ray.io/v1alpha1",
        "kind": "Configuration",
        "metricsAddr": "0",
        "probeAddr": f"127.0.0.1:{operator.probe_port}",
        "enableLeaderElection": False,
        "watchNamespace": kube.namespace,
        "headSidecarContainers": [{"name": "logs", "image": "fluent-bit"}],
        "defaultPodLabels": {"team": "ml"},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    operator.start()
    kube.create(ray_cluster(groups=[]))
    [pod] = eventually(lambda: kube.list("Pod", {"team": "ml"}))
    assert [container["name"] for container in pod["spec"]["containers"]] == ["ray", "logs"]
    assert "--config replaces the flags for leaderElectionNamespace, metricsAddr;" in operator.log()


def test_the_operator_loads_nothing_that_only_plan_or_tracing_needs(kube, make_operator):
    operator = make_operator(env={"PYTHONPROFILEIMPORTTIME": "1"}).start()
    kube.create(ray_cluster())
    eventually(lambda: kube.names("Pod"))
    loaded = [line.rpartition("|")[2].strip() for line in operator.log().splitlines() if "|" in line]
    assert "ray_operator.controllers.raycluster.decide" in loaded
    unwanted = ("ray_operator.plan", "opentelemetry", "kubernetes_asyncio.client.api.")
    assert [name for name in loaded if name.startswith(unwanted)] == []
