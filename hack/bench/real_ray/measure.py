"""Starts a local cluster, has the turns taken in it, and formats the figures."""

import json
import re
import subprocess
import sys

from hack import release
from hack.bench.clusters import Figures
from hack.bench.real_ray.inside import LIMIT, OPERATOR, RELEASE
from hack.bench.report import Row, medians, table
from hack.local.cluster import API_PORT, LocalCluster
from hack.paths import REPO
from hack.process import ToolError

_TIMES = {
    "cluster": "RayCluster ready",
    "service": "RayService's first answer",
    "job": "Trivial RayJob complete",
    "http_job": "The same in `HTTPMode`",
}
_ROWS = (
    *(Row(key, title, "s", 1, times=1.15) for key, title in _TIMES.items()),
    Row("dashboard", "Before the first answer: the dashboard answers", "s", 1),
    Row("proxy", "Before the first answer: the head's own proxy answers", "s", 1),
    Row("switch", "In an upgrade, from the new head's first answer to the Service's", "s", 1, most=1),
    Row("old_cluster", "An idle old cluster gone, after its deletion delay", "s", 1, most=5),
)
_DEFAULT_MODE = Row("job", _TIMES["job"], "s", 1, times=1.15)


def measure(*, repeats: int, with_release: bool) -> str:
    """Return Markdown tables of the medians. Each run's figures are printed as it ends."""
    runs = _take_turns(repeats, [LIMIT, OPERATOR, *([RELEASE] if with_release else [])])
    ours = medians(runs[OPERATOR])
    tables = [
        table(_ROWS, ("Limit", "Operator"), medians(runs[LIMIT]), ours),
        table([_DEFAULT_MODE], ("`HTTPMode`", "`K8sJobMode`"), {"job": ours["http_job"]}, ours),
    ]
    if with_release:
        released = medians(runs[RELEASE])
        rows = [Row(key, title, "s", 1) for key, title in _TIMES.items() if key in released]
        tables.append(table(rows, (f"Release {release.COMMIT[:7]}", "Operator"), released, ours))
    return "\n\n".join(tables)


def _take_turns(repeats: int, subjects: list[str]) -> dict[str, list[Figures]]:
    cluster = LocalCluster("bench")
    cluster.down()  # A run that was killed leaves its cluster behind.
    try:
        cluster.up()
        inside = cluster.folder / "admin.kubeconfig"
        inside.write_text(re.sub(r"(server: .*):\d+", rf"\1:{API_PORT}", cluster.kubeconfig.read_text()))
        program = [sys.executable, "-m", "hack.bench.real_ray.inside", str(cluster.folder), str(repeats)]
        done = subprocess.run([*cluster.in_network(), *program, *subjects], cwd=REPO, stdout=subprocess.PIPE)
    finally:
        cluster.down()
    if done.returncode != 0:
        raise ToolError("the measurement on real Ray failed, for the reason above")
    runs: dict[str, list[Figures]] = json.loads(done.stdout)
    return runs
