"""The development commands on other kinds of machine, with stubs for docker, podman, kind and kubectl."""

import os
import platform
import subprocess
import sys

import pytest
import yaml

from hack import clusters, demo, deploy, image, kind, kubectl, progress, tools
from hack.paths import REPO
from hack.process import ToolError, run
from ray_api.quantity import parse_quantity
from tests.unit.raycluster.building import built_head, built_worker


class Stubs:
    """Programs in a folder that is all of PATH. Each records its calls, then runs its script."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def add(self, name, script=""):
        path = self.folder / name
        path.write_text(f'#!/bin/sh\necho "$KIND_EXPERIMENTAL_PROVIDER $*" >> {path}.calls\n{script}\n')
        path.chmod(0o755)
        return path

    def calls(self, name):
        return [line.strip() for line in (self.folder / f"{name}.calls").read_text().splitlines()]


@pytest.fixture
def stubs(tmp_path, monkeypatch):
    made = Stubs(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(made.folder))
    monkeypatch.setenv("RAY_OPERATOR_CACHE", str(tmp_path / "cache"))
    for name in ("KIND_EXPERIMENTAL_PROVIDER", "BASE_IMAGE", "CLUSTER", "NODES"):
        monkeypatch.delenv(name, raising=False)
    for module in (kind, kubectl):
        monkeypatch.setattr(module, "program", lambda name: made.folder / name)
    made.add("kubectl")
    return made


def make(*arguments):
    """Return the arguments with which make would call Python."""
    env = {"PATH": os.defpath}
    command = ["make", "-s", "-o", ".venv/.installed", "BIN=printf '%s\\n' .", *arguments]
    return subprocess.check_output(command, cwd=REPO, env=env, text=True).splitlines()[1:]


def test_make_passes_each_variable_as_one_word():
    assert make("image", "IMG=a b", "PLATFORM=linux/amd64")[2:] == ["--platform=linux/amd64", "a b"]
    assert "WATCH=it's" in make("manifests", "WATCH=it's")


def test_an_image_is_built_for_the_platform_that_is_asked_for(stubs):
    stubs.add("docker")
    image.build("localhost/a", platform="linux/amd64")
    assert f"build --platform=linux/amd64 --tag localhost/a {REPO}" in stubs.calls("docker")


class Nodes:
    def __init__(self, *architectures):
        self.nodes = [{"status": {"nodeInfo": {"architecture": each}}} for each in architectures]

    def get(self, kind):
        return self.nodes


@pytest.mark.parametrize(
    ("built", "nodes", "hint"),
    [
        ("echo arm64", ["amd64"], "PLATFORM=linux/amd64"),
        ("echo arm64", ["arm64", "amd64"], None),
        ("echo amd64", ["amd64", "amd64"], None),
        ("exit 1", ["amd64"], None),
    ],
)
def test_deploy_warns_if_the_local_image_does_not_fit_the_nodes(stubs, capsys, built, nodes, hint):
    stubs.add("podman", built)
    deploy._warn_about_architecture(Nodes(*nodes), "localhost/a")
    said = capsys.readouterr().err
    assert f"{hint}`" in said if hint else said == ""


@pytest.mark.parametrize(
    "status",
    [
        {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "no match for platform"}}},
        {
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 255, "message": "exec /x: exec format error"}},
        },
    ],
)
def test_a_pod_that_fails_for_its_architecture_names_the_remedy(status):
    pod = {"spec": {"containers": [{"image": "a"}]}, "status": {"containerStatuses": [status]}}
    assert "PLATFORM=" in deploy._fault(pod, "a", is_new=True)


@pytest.mark.parametrize("machine", [("Darwin", "x86_64"), ("Darwin", "arm64"), ("Linux", "aarch64")])
def test_where_conda_forge_may_lack_a_program_the_one_on_path_is_used(stubs, monkeypatch, machine):
    def not_packaged(toolset):
        raise ToolError("could not install it")

    monkeypatch.setattr(platform, "system", lambda: machine[0])
    monkeypatch.setattr(platform, "machine", lambda: machine[1])
    monkeypatch.setattr(tools, "ensure", not_packaged)
    mine = stubs.add("kubectl")
    assert tools.program("kubectl") == mine
    with pytest.raises(ToolError, match="install etcd yourself and put it on PATH"):
        tools.program("etcd")


def test_on_linux_for_x86_the_pinned_program_wins(stubs, monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(tools, "ensure", lambda toolset: tmp_path / "pinned")
    stubs.add("kubectl")
    assert tools.program("kubectl") == tmp_path / "pinned" / "bin" / "kubectl"


def test_kind_starts_the_pinned_kubernetes_on_the_engine_that_runs(stubs):
    stubs.add("docker", "exit 1")
    stubs.add("podman")
    stubs.add("kind")
    clusters.choose("e2e").up()
    calls = stubs.calls("kind")
    assert all(call.startswith("podman ") for call in calls)
    assert f"--image=kindest/node:v{tools.KUBERNETES_VERSION}@sha256:" in calls[-1]


def test_a_kind_cluster_that_outlived_the_cache_is_used_again_and_can_be_removed(stubs):
    stubs.add("docker")
    stubs.add("kind", '[ "$1" != get ] || echo ray-operator-e2e')
    clusters.remove("e2e")
    assert stubs.calls("kind")[-1].startswith("docker delete cluster")
    cluster = clusters.choose("e2e")
    cluster.up()
    assert stubs.calls("kind")[-1].startswith(f"docker export kubeconfig --kubeconfig={cluster.kubeconfig}")
    assert cluster.folder.is_dir() and not any("create" in call for call in stubs.calls("kind"))


@pytest.mark.parametrize(
    ("docker", "chosen", "sealed"),
    [
        ("exit 0", "", False),
        ('[ "$1" != image ]', "", False),
        ('[ "$1" = info ]', "", True),
        ("exit 1", "", True),
        ("exit 0", "local", True),
        ('[ "$1" = info ]', "kind", False),
    ],
)
def test_the_cluster_is_sealed_if_no_engine_can_get_the_node_image(
    stubs, monkeypatch, docker, chosen, sealed
):
    stubs.add("docker", docker)
    monkeypatch.setenv("CLUSTER", chosen)
    assert clusters.choose("e2e").sealed == sealed


def test_a_kept_cluster_of_another_size_is_refused(stubs):
    stubs.add("docker")
    stubs.add("kind", '[ "$1" != get ] || echo ray-operator-e2e')
    with pytest.raises(ToolError, match="is up with NODES=1; remove it first to have NODES=3"):
        clusters.choose("e2e").up(3)


@pytest.mark.parametrize("nodes", ["0", "-1", "three"])
def test_nodes_must_be_a_positive_number(monkeypatch, nodes):
    monkeypatch.setenv("NODES", nodes)
    with pytest.raises(ToolError, match="give 1 or more"):
        clusters.wanted_nodes()


def test_the_autoscaler_sample_fits_on_kind_with_two_processors_and_two_workers():
    # kind's own Pods request 950m, and the operator's two replicas and Jaeger 250m.
    spec = yaml.safe_load((REPO / "config/samples/raycluster-autoscaler.yaml").read_text())["spec"]
    [workers] = spec.pop("workerGroupSpecs")
    head, worker = built_head(**spec), built_worker(groups=[workers])
    containers = [*head["spec"]["containers"], *worker["spec"]["containers"] * 2]
    assert sum(parse_quantity(each["resources"]["requests"]["cpu"]) for each in containers) * 1000 <= 800


def test_the_demo_numbers_its_steps_and_shows_what_a_slow_one_is_doing(stubs, monkeypatch, capsys, tmp_path):
    seen = tmp_path / "seen"
    wait = f"while not os.path.exists({str(seen)!r}): time.sleep(0.01)"
    slow = f"import os, time\nprint('unpacking', flush=True)\n{wait}"

    class Cluster:
        kubeconfig = tmp_path / "kubeconfig"

        def up(self, nodes):
            assert run(sys.executable, "-Sc", slow, timeout=60) == "unpacking\n"

    def say(text):
        print(text, file=sys.stderr)
        if text.endswith(": unpacking"):
            seen.touch()

    def fail(cluster):
        run("/bin/sh", "-c", "echo no $0 left >&2; exit 1", "space")

    monkeypatch.setattr(progress, "say", say)
    monkeypatch.setattr(progress, "_INTERVAL", 0.05)
    monkeypatch.setattr(clusters, "choose", lambda name: Cluster())
    monkeypatch.setattr(image, "build_into", fail)
    with pytest.raises(ToolError, match="no space left"):
        demo.up()
    said, log = capsys.readouterr().err, tmp_path / "cache" / "demo.log"
    assert str(log) in said and "[1/6] " in said and "[2/6] " in said
    assert {"unpacking", "no space left"} <= set(log.read_text().splitlines())
