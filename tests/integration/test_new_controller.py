"""The examples in docs/architecture.md: a new controller takes a folder and an entry in the registry."""

import re
import shutil
import subprocess

import pytest

from hack.paths import REPO
from tests.support.kube import condition
from tests.support.neighbours import bare_crd
from tests.support.operator_process import COMMAND
from tests.support.waiting import eventually

REGISTRY_ENTRY = """
from ray_operator.controllers.note.controller import NOTE_CONTROLLER
CONTROLLERS += (NOTE_CONTROLLER,)
"""


@pytest.fixture
def with_example(tmp_path):
    """The environment in which the operator runs from a copy of its source, with the examples added."""
    package = shutil.copytree(REPO / "operator/ray_operator", tmp_path / "source/ray_operator")
    (package / "controllers/note").mkdir()
    page = (REPO / "docs/architecture.md").read_text()
    for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", page):
        (package / name).write_text(code)
    with (package / "controllers/registry.py").open("a") as registry:
        registry.write(REGISTRY_ENTRY)
    return {"PYTHONPATH": str(package.parent)}


@pytest.fixture
def forked():
    """A forked operator would not load the copy of the source."""
    return False


def note_crd():
    crd = bare_crd("example.com", "Note")
    [version] = crd["spec"]["versions"]
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    version["subresources"] = {"status": {}}
    return crd


@pytest.mark.crds("platform")
def test_an_optional_controller_waits_for_its_crd_and_permissions_and_then_works(
    kube, make_operator, with_example
):
    def enabled(controller):
        return operator.metric("ray_operator_controller_enabled", controller=controller)

    def grant(verbs):
        name = verbs.replace(",", "-")
        kube.kubectl(
            "create",
            "role",
            name,
            f"--verb={verbs}",
            "--resource=notes,notes/status,notes/finalizers,configmaps",
        )
        kube.kubectl("create", "rolebinding", name, f"--role={name}", "--group=system:serviceaccounts")

    operator = make_operator(env=with_example).start()
    eventually(lambda: "Notes are off: the cluster has no CRD for notes.example.com" in operator.log())
    assert (enabled("note"), enabled("raycluster")) == (0, 1)

    kube.create(note_crd())
    kube.kubectl("wait", "--for=condition=Established", "crd/notes.example.com")
    eventually(
        lambda: "Notes are off: the operator may not list, watch notes.example.com" in operator.log(),
        timeout=60,
    )
    kube.create(
        {"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": "a"}, "spec": {"k": "1"}}
    )
    plan = [COMMAND, "plan", f"--kubeconfig={kube.kubeconfig}", f"--watch-namespace={kube.namespace}"]
    printed = subprocess.check_output([*plan, "--keep-crds"], env=with_example, text=True)
    assert f"Note {kube.namespace}/a\n  create  ConfigMap a\n" in printed

    grant("list")
    eventually(lambda: "the operator may not watch notes.example.com" in operator.log(), timeout=60)
    grant("watch,get,create,update,patch,delete")
    eventually(lambda: kube.get("ConfigMap", "a")["data"], {"k": "1"}, timeout=60)
    assert enabled("note") == 1

    before = kube.patch("ConfigMap", "a", {"immutable": True})
    kube.patch("Note", "a", {"spec": {"k": None, "other": "2"}})
    eventually(lambda: kube.get("ConfigMap", "a")["data"], {"other": "2"})
    assert kube.get("ConfigMap", "a")["metadata"]["uid"] != before["metadata"]["uid"]
    eventually(lambda: condition(kube.get("Note", "a"), "UpToDate")["status"], "True")
    assert operator.stop() == 0
