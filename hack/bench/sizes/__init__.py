"""Measures inputs that the operator was not tuned to, each small and at ten times the size."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.sizes import cron, plan, templates, watch, webhooks, workers
from hack.bench.stage import Stage


class Case(NamedTuple):
    measure: Callable[[Stage, int], Awaitable[Figures]]
    small: int
    heading: str
    rows: Sequence[Row]


CASES = {
    "templates": Case(templates.measure, 2, "Templates of {:,} kB", templates.ROWS),
    "workers": Case(workers.measure, 500, "One cluster of {:,} workers", workers.ROWS),
    "plan": Case(plan.measure, 100, "`plan` for {:,} clusters", plan.ROWS),
    "webhooks": Case(webhooks.measure, 2, "Webhooks, templates of {:,} kB", webhooks.ROWS),
    "cron": Case(cron.measure, 4320, "A RayCronJob with {:,} RayJobs", cron.ROWS),
    "watch": Case(watch.measure, 20, "A release on {:,} Pods", watch.ROWS),
}
