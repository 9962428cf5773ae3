"""Compare an operator with a bare client that sends only the necessary requests. Prints Markdown tables."""

import argparse
import compileall
import os
import platform
import shlex
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from hack import release
from hack.bench import clusters, crowded, jobs, report, services, sizes, takeover
from hack.bench.clusters import Figures, Scale
from hack.bench.real_ray import measure as real_ray
from hack.bench.report import Row
from hack.bench.sample import Sample
from hack.bench.stage import Stage, perform
from hack.paths import CRD_FOLDER, REPO, crd_files
from hack.process import run_main, say

T = TypeVar("T")

TABLE = ("latency", "fleet", "neighbour", "restart")
CHECKS = ("hung", "jobs", "finished", "rest", "crowded", "takeover", *sizes.CASES)
_REAL_RAY = "ray"  # It needs the local cluster, so `all` leaves it out.
_ADDRESSES = ("--metrics-addr={address}", "--health-probe-bind-address={address}")
_OURS = (str(Path(sys.executable).with_name("ray-operator")), *_ADDRESSES)


@dataclass(frozen=True, kw_only=True)
class Bench:
    operator: Sequence[str]
    release: Sequence[str]
    """The last release's command, if it is to be measured too."""
    crds: Sequence[Path]
    scale: Scale
    parts: frozenset[str]
    repeats: int

    def run(
        self, title: str, scenario: Callable[[Stage], Awaitable[T]], command: Sequence[str] = ()
    ) -> tuple[Sample, T]:
        """Run a scenario on a fresh control plane, against `command` or, by default, the operator."""

        async def warmed_up(stage: Stage) -> tuple[Sample, T]:
            return await clusters.warm_up(stage), await scenario(stage)

        say(f"{title}...")
        started = time.monotonic()
        sample, figures = perform(command or self.operator, self.crds, warmed_up)
        say(f"  {time.monotonic() - started:.0f} s: {_in_brief(figures)}")
        return sample, figures


def _in_brief(figures: object) -> str:
    if isinstance(figures, tuple | list):
        return "\n  ".join(map(_in_brief, filter(None, figures)))
    assert isinstance(figures, dict)
    return " ".join(f"{key}={value:.4g}" for key, value in figures.items())


def _measure_clusters(bench: Bench) -> None:
    """The programs take turns, so that a slow period on the machine affects them all."""
    bare, released, operator = [], [], []
    measure = partial(clusters.measure, scale=bench.scale, parts=bench.parts)
    for number in range(1, bench.repeats + 1):
        turn = f"run {number} of {bench.repeats}"
        sample, figures = bench.run(f"Operator, {turn}", measure)
        operator.append(figures)
        with tempfile.NamedTemporaryFile(prefix="bench-sample-") as file:
            Path(file.name).write_bytes(msgspec.json.encode(sample))
            command = [sys.executable, "-m", "hack.bench.bare", "{kubeconfig}", file.name]
            bare.append(bench.run(f"Bare client, {turn}", measure, command)[1])
        if bench.release:
            released.append(bench.run(f"Release, {turn}", measure, bench.release)[1])
    rows = report.cluster_rows(bench.scale)
    _show(report.table(rows, ("Bare client", "Operator"), report.medians(bare), report.medians(operator)))
    if released:
        rows = report.release_rows(bench.scale)
        _show(report.table(rows, ("Release", "Operator"), report.medians(released), report.medians(operator)))


def _beside_release(
    bench: Bench, title: str, scenario: Callable[[Stage], Awaitable[Figures]], rows: Sequence[Row]
) -> None:
    """Measure once, and the release too if that was asked for."""
    released = bench.run(f"{title}, release", scenario, bench.release)[1] if bench.release else {}
    _, figures = bench.run(title, scenario)
    _show(report.table(rows, ("Release" if released else "", title), released, figures))


def _alone(
    bench: Bench, title: str, scenario: Callable[[Stage], Awaitable[Figures]], rows: Sequence[Row]
) -> None:
    _beside_release(replace(bench, release=()), title, scenario, rows)


def _measure_hung(bench: Bench) -> None:
    scale = bench.scale
    _, rounds = bench.run("RayServices", partial(services.beside_hung, scale=scale, rounds=bench.repeats))
    headings = (f"{scale.services:,} RayServices", f"{scale.hung:,} of them hung")
    _show(report.table(report.SERVICE_ROWS, headings, *map(report.medians, rounds)))


def _measure_tenfold(bench: Bench, case: sizes.Case) -> None:
    def at(size: int) -> Figures:
        return bench.run(case.heading.format(size), lambda stage: case.measure(stage, size))[1]

    headings = (case.heading.format(case.small), f"With {10 * case.small:,}")
    _show(report.table(case.rows, headings, at(case.small), at(10 * case.small)))


def _measure(bench: Bench) -> None:
    if _REAL_RAY in bench.parts:
        _show(real_ray.measure(repeats=bench.repeats, with_release=bool(bench.release)))
    if bench.parts.intersection(TABLE):
        _measure_clusters(bench)
    if "hung" in bench.parts:
        _measure_hung(bench)
    _measure_once(bench)
    for part in sorted(bench.parts & sizes.CASES.keys()):
        _measure_tenfold(bench, sizes.CASES[part])


def _measure_once(bench: Bench) -> None:
    """Run the parts that need one run each."""
    scale = bench.scale
    if "takeover" in bench.parts:
        measure = partial(takeover.takeover, size=scale.most_clusters, rounds=bench.repeats)
        _alone(bench, f"A standby for {scale.most_clusters:,} clusters", measure, takeover.TAKEOVER_ROWS)
    if "jobs" in bench.parts:
        title = f"{scale.jobs:,} running RayJobs, {scale.hung_jobs:,} of them hung"
        _alone(bench, title, partial(jobs.running, scale=scale), report.RUNNING_JOB_ROWS)
    if "finished" in bench.parts:
        title = f"{scale.finished_jobs:,} finished RayJobs"
        _alone(bench, title, partial(jobs.finished, scale=scale), report.FINISHED_JOB_ROWS)
    if "rest" in bench.parts:
        title = f"{scale.services:,} RayServices at rest"
        _beside_release(bench, title, partial(services.at_rest, scale=scale), services.REST_ROWS)
    if "crowded" in bench.parts:
        title = f"{2 * scale.clusters:,} RayServices and as many running RayJobs"
        _alone(bench, title, partial(crowded.crowded, scale=scale), crowded.CROWDED_ROWS)


def _show(text: str) -> None:
    print(text, end="\n\n", flush=True)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parts(text: str) -> frozenset[str]:
    groups = {"table": TABLE, "checks": CHECKS, "all": TABLE + CHECKS}
    parts = frozenset(part for word in text.split(",") for part in groups.get(word, (word,)))
    if unknown := parts.difference(groups["all"], [_REAL_RAY]):
        choices = ", ".join((*groups, *groups["all"], _REAL_RAY))
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {choices}")
    return parts


def parse(arguments: Sequence[str]) -> Bench:
    parser = argparse.ArgumentParser(prog="python -m hack.bench", description=__doc__)
    add = parser.add_argument
    add(
        "--operator",
        type=shlex.split,
        default=_OURS,
        metavar="COMMAND",
        help="default: this operator. $KUBECONFIG is set; "
        "{kubeconfig} and {address} (a free loopback address) are filled in",
    )
    add("--release", action="store_true", help="also measure the last release, from git history")
    add("--crds", type=Path, default=CRD_FOLDER, metavar="FOLDER", help="default: this project's CRDs")
    add(
        "--parts",
        type=_parts,
        default="table",
        metavar="A,B",
        help=f"table (default): {', '.join(TABLE)}; checks: {', '.join(CHECKS)}; all of those; "
        f"{_REAL_RAY}: waits on real Ray",
    )
    add(
        "--clusters",
        type=_positive,
        default=500,
        metavar="N",
        help="number of RayClusters (500); the other sizes scale with it",
    )
    add("--repeats", type=_positive, default=3, metavar="N", help="runs to take each median from (3)")
    add("--idle-seconds", type=_positive, default=15, metavar="N", help="how long CPU at rest is timed (15)")
    given = parser.parse_args(arguments)
    if not given.operator:
        parser.error("--operator is empty")
    if not (crds := crd_files(given.crds)):
        parser.error(f"--crds: {given.crds} holds no .yaml file")
    if _REAL_RAY in given.parts and given.operator != _OURS:
        parser.error(f"--operator cannot be combined with --parts {_REAL_RAY}")
    scale = Scale(clusters=given.clusters, idle_seconds=given.idle_seconds)
    return Bench(
        operator=given.operator,
        release=(*release.command(), *_ADDRESSES) if given.release else (),
        crds=crds,
        scale=scale,
        parts=given.parts,
        repeats=given.repeats,
    )


def main() -> None:
    bench, started = parse(sys.argv[1:]), time.monotonic()
    # Compile first, as the image does. Otherwise, if Python is told not to write bytecode, startup time would
    # include compiling.
    for folder in ("operator", "api", "hack/bench"):
        compileall.compile_dir(REPO / folder, quiet=1)
    if bench.release:
        compileall.compile_dir(release.checkout(), quiet=1)
    _measure(bench)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}. This run took {(time.monotonic() - started) / 60:.0f} minutes.")


if __name__ == "__main__":
    run_main(main)
