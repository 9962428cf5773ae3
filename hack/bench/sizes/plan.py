"""Runs the `plan` command over a fleet with 2 kB templates. The files change each cluster's workers."""

import asyncio
import resource
import subprocess
import sys
import time
from pathlib import Path

import yaml

from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.sizes import templates
from hack.bench.stage import Stage
from hack.process import ToolError

_MODES = {"takeover": "`plan`", "files": "`plan -f`", "live": "`plan -f --live`"}

ROWS = tuple(
    Row(f"{mode}_{key}", f"{title}: {what}", "s", 1)
    for mode, title in _MODES.items()
    for key, what in (("seconds", "time"), ("cpu", "its CPU"))
)


async def measure(stage: Stage, size: int) -> Figures:
    names = [f"model-{number}" for number in range(size)]
    await templates.create(stage, names, 2)
    await stage.settle()
    edited = [templates.ray_cluster(name, 2) for name in names]
    for cluster in edited:
        cluster["spec"]["workerGroupSpecs"][0]["replicas"] += 1
    file = stage.subject.kubeconfig.with_name("fleet.yaml")
    file.write_text(yaml.dump_all(edited, Dumper=yaml.CSafeDumper))
    live = ["--kubeconfig", str(stage.subject.kubeconfig)]
    flags = {"takeover": live, "files": ["-f", str(file)], "live": ["-f", str(file), "--live", *live]}
    figures: Figures = {}
    for mode in _MODES:
        figures[f"{mode}_seconds"], figures[f"{mode}_cpu"] = await asyncio.to_thread(_run, flags[mode], size)
    return figures


def _run(flags: list[str], size: int) -> tuple[float, float]:
    command = [str(Path(sys.executable).with_name("ray-operator")), "plan", *flags]
    cpu, started = _cpu_of_children(), time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if f"model-{size - 1}" not in done.stdout or done.returncode:
        raise ToolError(f"{' '.join(command)} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")
    return time.monotonic() - started, _cpu_of_children() - cpu


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
