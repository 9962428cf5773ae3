"""The manual's links lead somewhere, it explains every reason, and its examples work."""

import os
import re
import subprocess

import pytest

from hack.paths import REPO
from hack.tools import program
from tests.support.kube import condition
from tests.support.manifests import ray_cluster, ray_service
from tests.support.waiting import eventually

PAGES = [
    REPO / "README.md",
    REPO / "CHANGELOG.md",
    REPO / "tests/README.md",
    *sorted((REPO / "docs").glob("*.md")),
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_to_files_and_headings_that_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (REPO / "README.md").read_text()))
    assert listed == {page.name for page in (REPO / "docs").glob("*.md")}


def test_troubleshooting_explains_every_reason_of_up_to_date():
    source = "".join(path.read_text() for path in (REPO / "operator/ray_operator").rglob("reasons.py"))
    reasons = set(re.findall(r'= "(\w+)"', source))
    explained = set(re.findall(r"`(\w+)`", (REPO / "docs/troubleshooting.md").read_text()))
    assert len(reasons) > 20
    assert reasons - explained == set()


def test_the_command_for_going_back_removes_our_conditions_and_no_others(kube, plane, operator, tmp_path):
    both = {"Accepted", "UpToDate", "Reconciling"}
    ours = {"RayCluster": {*both, "Ready"}, "RayService": both}
    kube.create(ray_cluster("demo"))
    kube.create(ray_service("demo"))
    for kind in ours:
        eventually(lambda kind=kind: condition(kube.get(kind, "demo"), "Accepted")["status"], "True")
    operator.stop()

    def types(kind):
        return {each["type"] for each in kube.get(kind, "demo")["status"]["conditions"]}

    before = {kind: types(kind) for kind in ours}
    [script] = re.findall(r"```sh\n(.*?)```", (REPO / "docs/switching.md").read_text(), re.DOTALL)
    # Other tests share the API server.
    script = script.replace("--all-namespaces", f"--namespace={kube.namespace}")
    path = os.pathsep.join([str(program("kubectl").parent), str(program("jq").parent)])
    environment = {"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(plane.kubeconfig)}
    subprocess.run(["/bin/bash", "-eo", "pipefail", "-c", script], env=environment, check=True)

    for kind, removed in ours.items():
        assert removed < before[kind]
        assert types(kind) == before[kind] - removed
