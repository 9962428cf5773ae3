"""What the development commands do when a program hangs, a process vanishes or an argument is wrong."""

import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from hack import clusters, image, kubectl, process, progress
from hack.local import system
from hack.process import Detached, ToolError
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OPERATOR_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache" / "clusters").mkdir(parents=True)
    return tmp_path / "cache"


@pytest.mark.parametrize("name", ["", "..", "../tools", "{cache}/tools"])
def test_removing_a_cluster_deletes_no_other_folder(name, cache):
    (cache / "tools").mkdir()
    with pytest.raises(ToolError, match="cannot name a cluster"):
        clusters.remove(name.format(cache=cache))
    assert sorted(path.name for path in cache.iterdir()) == ["clusters", "tools"]


def test_kubectl_is_not_waited_for_without_end(tmp_path, monkeypatch):
    hanging = tmp_path / "kubectl"
    hanging.write_text("#!/bin/sh\nexec sleep 5\n")
    hanging.chmod(0o755)
    monkeypatch.setattr(kubectl, "program", lambda name: hanging)
    monkeypatch.setattr(kubectl, "TIMEOUT", 0.1)
    with pytest.raises(ToolError, match=r"kubectl get pod.* did not end within 0\.1 s"):
        kubectl.Kubectl().get("pod")


def test_a_program_that_ends_just_before_it_is_killed_is_no_error(tmp_path, monkeypatch):
    ended = psutil.Popen([sys.executable, "-c", ""])
    ended.wait()
    monkeypatch.setattr(process.Detached, "pid", ended.pid)
    Detached(tmp_path / "gone").kill()


def test_another_base_image_gives_the_image_another_name(monkeypatch):
    class Cluster:
        folder = image.REPO / "absent"
        sealed = False

    def name_only(name, registry):
        raise ToolError(name)

    def name_with(base):
        monkeypatch.setenv("BASE_IMAGE", base)
        with pytest.raises(ToolError) as built:
            image.build_into(Cluster())
        return str(built.value)

    monkeypatch.setattr(image, "build", name_only)
    assert name_with("") == name_with("") != name_with("localhost/other")


def test_building_an_image_with_no_tool_asks_for_one(monkeypatch):
    monkeypatch.setattr(image, "running_engine", lambda: None)
    monkeypatch.setattr(image.shutil, "which", lambda name: None)
    monkeypatch.setattr(system.os, "geteuid", lambda: 1000)
    with pytest.raises(ToolError, match="install buildah"):
        image.build("localhost/any")


def test_progress_shows_a_programs_latest_line_only_while_it_runs(tmp_path, monkeypatch, capsys):
    def reports():
        return [line.partition("still running")[2] for line in capsys.readouterr().err.splitlines()]

    def let_it_end():
        eventually(lambda: ": working" in reports())
        (tmp_path / "end").touch()

    monkeypatch.setattr(progress, "_INTERVAL", 0.01)
    with progress.Steps(1, tmp_path / "log").step("Work", logged=True), ThreadPoolExecutor() as threads:
        seen = threads.submit(let_it_end)
        process.run(
            "sh", "-c", "printf working; until [ -e end ]; do sleep 0.1; done", cwd=tmp_path, timeout=60
        )
        seen.result()
        eventually(lambda: "" in reports())
