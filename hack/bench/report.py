"""Formats runs as Markdown tables of medians, ratios and whether each target was met. It does no I/O."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hack.bench.clusters import Figures, Scale


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    unit: str = ""
    digits: int = 0
    most: float | None = None
    """The maximum allowed value, compared after rounding."""
    times: float | None = None
    """The maximum allowed ratio to the baseline."""

    def show(self, value: float | None) -> str:
        # Adding zero turns -0.0 into 0.0.
        return (
            "" if value is None else f"{round(value, self.digits) + 0:,.{self.digits}f} {self.unit}".strip()
        )

    def cells(self, baseline: float | None, value: float) -> list[str]:
        ratio = value / baseline if baseline and self.most != 0 else None
        target, met = "", None
        if self.most is not None:
            target = f"at most {self.most:g} {self.unit}".strip() if self.most else "0"
            met = round(value, self.digits) <= self.most
        elif self.times is not None:
            target, met = f"at most {self.times:g}x", None if ratio is None else round(ratio, 2) <= self.times
        verdict = {True: "yes", False: "**no**", None: ""}[met]
        shown = "" if ratio is None else f"{ratio:.2f}x"
        return [self.title, self.show(baseline), self.show(value), shown, target, verdict]


def cluster_rows(scale: Scale) -> list[Row]:
    all_pods = scale.fleet_pods + scale.neighbour_pods
    return [
        Row("first_pod", "New cluster to its first Pod, when idle", "ms", 1, times=2),
        Row("fleet_seconds", f"{scale.clusters:,} clusters of 4 Pods, all ready", "s", 1, times=1.1),
        Row("fleet_cpu", "Operator CPU for that", "s", 2, times=2),
        Row("server_cpu", "API server and etcd CPU for that", "s", 1),
        Row("writes", "Writes per cluster, events aside", "", 2, most=8),
        Row("events", "Events per cluster", "", 2),
        Row("idle_memory", "Memory, idle", "MiB", 1, most=55),
        Row("fleet_memory", f"Memory with those {scale.fleet_pods:,} Pods", "MiB", 1, most=75),
        Row("beside_neighbour", f"First Pod while a neighbour adds {scale.neighbour_pods:,}", "ms", times=5),
        Row("restart", f"Restart to acting on a new cluster, at {all_pods:,} Pods", "s", 2, times=2.5),
        Row("restart_memory", "Memory after that restart", "MiB", 1),
    ]


def release_rows(scale: Scale) -> list[Row]:
    targets = {"idle_memory": 1, "fleet_memory": 1, "restart": 0.67}
    shown = (*targets, "fleet_seconds", "fleet_cpu", "restart_memory")
    rows = (row for row in cluster_rows(scale) if row.key in shown)
    return [replace(row, most=None, times=targets.get(row.key)) for row in rows]


# The targets allow 20% for noise, because everything runs on one machine.
SERVICE_ROWS = (
    Row("sent", "Edit to Ray receiving it, median", "ms", 1, times=1.2),
    Row("sent_slowest", "Edit to Ray receiving it, slowest", "ms"),
    Row("shown", "Edit to status showing it running, median", "s", 2, times=1.2),
    Row("polling_cpu", "Operator CPU while nothing changes", "millicores"),
    Row("service_memory", "Memory", "MiB", 1),
)


RUNNING_JOB_ROWS = (
    Row("end_shown", "A job's end to status showing it, median", "s", 2, most=1),
    Row("end_shown_slowest", "A job's end to status showing it, slowest", "s", 2),
    Row("job_polling_cpu", "Operator CPU while nothing changes", "millicores"),
    Row("job_memory", "Memory", "MiB", 1),
)

# The system counts CPU time in steps of 10 ms, so a millicore in a few seconds cannot be told from none.
FINISHED_JOB_ROWS = (
    Row("finished_memory", "Memory for each", "KiB", 1, most=10),
    Row("finished_cpu", "CPU for all, above that of an idle operator", "millicores", most=1),
    Row("finished_writes", "Writes and events after a restart", most=0),
)


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]} if runs else {}


def table(rows: Sequence[Row], headings: tuple[str, str], baseline: Figures, measured: Figures) -> str:
    """Return a Markdown table of the rows that were measured."""
    lines = [["", *headings, "Ratio", "Target", "Met"], ["---"] * 6]
    lines += [row.cells(baseline.get(row.key), measured[row.key]) for row in rows if row.key in measured]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
