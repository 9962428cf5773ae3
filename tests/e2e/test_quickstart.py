"""The commands of docs/quickstart.md, as they stand on the page."""

import os

import pytest

from hack.local import images
from hack.process import run
from hack.tools import program
from tests.support import manual
from tests.support.real_ray import RAY_VERSION
from tests.support.waiting import eventually


@pytest.mark.short
def test_the_commands_print_what_the_page_shows(kube, tmp_path):
    environment = {
        "PATH": f"{program('kubectl').parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(kube.kubeconfig),
    }
    # A command's own -n comes later, and wins.
    in_namespace = f'kubectl() {{ command kubectl --namespace={kube.namespace} "$@"; }}\n'

    def shell(script):
        return run("bash", "-eo", "pipefail", "-c", in_namespace + script, env=environment, cwd=tmp_path)

    def last_line(output):
        return output.splitlines()[-1]

    script, printed, checked = "", "", []
    for language, text in manual.blocks(manual.DOCS / "quickstart.md"):
        if language == "yaml":
            (tmp_path / manual.file_name(text)).write_text(text.replace(images.RAY_VERSION, RAY_VERSION))
        elif language == "text":
            if last_line(printed) != text.strip():
                # kube-proxy follows a switch a moment later, which is sooner than a reader can type.
                eventually(lambda script=script: last_line(shell(script)), text.strip(), timeout=15)
            checked.append(text)
        elif text != "make demo\n":  # The fixtures start a cluster and deploy to it, as the demo does.
            script, printed = text, shell(text)

    assert len(checked) == 3
    assert kube.list("RayService") + kube.list("RayJob") == []
