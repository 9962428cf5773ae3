"""The distribution, installed far from this checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from hack.paths import REPO
from hack.process import run
from tests.support.kube import condition
from tests.support.operator_process import COMMAND
from tests.support.waiting import eventually

UV = Path(sys.executable).with_name("uv")
SAMPLE = REPO / "config" / "samples" / "raycluster.yaml"


def wheel(source, folder):
    # By way of a source archive, which must therefore be complete too.
    run(UV, "build", "--quiet", f"--python={sys.executable}", f"--out-dir={folder}", source)
    return next(folder.glob("*.whl"))


def git_url(source, folder):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Test")
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def installed(request, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for folder in ("api", "operator", "config"):
        shutil.copytree(REPO / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, REPO.iterdir()):
        if file.name != ".git":
            shutil.copy(file, source)
    package = request.param(source, tmp_path / "dist")
    run(UV, "venv", f"--python={sys.executable}", environment)
    locked = f"--constraint={REPO}/requirements/runtime.txt"
    run(UV, "pip", "install", f"--python={environment}", locked, package, cwd=tmp_path)
    shutil.rmtree(source)
    return environment / "bin" / "ray-operator"


def test_an_installed_package_prints_the_crds_plans_and_runs_a_cluster(installed, kube, node, make_operator):
    assert run(installed, "crds", f"--kubeconfig={kube.kubeconfig}", cwd=Path("/")) == run(
        COMMAND, "crds", "--skip-check"
    )
    assert "Service basic-head-svc" in run(installed, "plan", "-f", SAMPLE, cwd=Path("/"))
    operator = make_operator()
    operator.command = [installed]
    operator.start()
    kube.apply_file(SAMPLE)
    eventually(lambda: condition(kube.get("RayCluster", "basic"), "Ready")["status"], "True")
