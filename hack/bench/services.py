"""The measurements on RayServices. The bare client does not handle RayServices."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence

from hack.bench import manifests
from hack.bench.clusters import Figures, Scale
from hack.bench.dashboards import HUNG_SECONDS
from hack.bench.report import Row
from hack.bench.serve import Dashboard, SimulatedServe
from hack.bench.stage import Stage
from hack.bench.views import RayService
from hack.bench.wire import RAY_SERVICES, Mirror, for_each

EDITS = 30
_BETWEEN_EDITS = 0.17  # All the edits together span one polling period.
POLL_SECONDS = 5.0
_FAULTS = 25
# By default, an edit that replaces an application gets a new cluster.
_IN_PLACE = {"metadata": {"annotations": {"operator.ray.io/serve-updates": "InPlace"}}}

# The times allow 5% for noise.
REST_ROWS = (
    Row("rest_cpu", "Operator CPU while nothing changes", "millicores", 1, times=0.33),
    Row("rest_memory", "Memory", "MiB", 1),
    Row("config_resent", "A lost config to Ray receiving it again, median", "s", 1, times=1.05),
    Row("head_removed", "A dead proxy to its head leaving the serve Service, median", "s", 1, times=1.05),
)


class Services:
    def __init__(self, stage: Stage) -> None:
        self.serve = SimulatedServe(stage)
        self.mirror = Mirror(stage.api, RAY_SERVICES, RayService, self._on_change)
        self._stage = stage
        self._expected: dict[str, str] = {}
        self._served_at: dict[str, float] = {}

    async def create(self, names: Sequence[str]) -> None:
        """Create RayServices, and wait until they are all ready."""
        self._stage.alongside(self.serve.run())
        await self._stage.follow(self.mirror)
        self._expected = dict.fromkeys(names, "first")
        write = self._stage.write
        await for_each(names, lambda name: write("POST", RAY_SERVICES, manifests.ray_service(name, "first")))
        await self._stage.until(lambda: not self._expected, "every RayService to be ready")

    def dashboard(self, name: str) -> Dashboard:
        return self.serve.dashboards[self.mirror.objects[name].cluster]

    async def edit(self, names: Sequence[str], application: str) -> Figures:
        """Change each service's application in turn, and time how soon Ray receives it
        and status shows it.
        """
        edited_at = {}
        for name in names:
            self._expected[name], edited_at[name] = application, time.monotonic()
            patch = manifests.serving(application) | _IN_PLACE
            await self._stage.write("PATCH", f"{RAY_SERVICES}/{name}", patch)
            await asyncio.sleep(_BETWEEN_EDITS)
        await self._stage.until(lambda: not self._expected, f"the application {application} to run")
        sent = [self.dashboard(name).sent_at[application] - edited_at[name] for name in names]
        return {
            "sent": statistics.median(sent) * 1000,
            "sent_slowest": max(sent) * 1000,
            "shown": statistics.median(self._served_at[name] - edited_at[name] for name in names),
        }

    def _on_change(self, old: RayService | None, new: RayService | None) -> None:
        if new is not None and new.serves(self._expected.get(name := new.metadata.name, "")):
            del self._expected[name]
            self._served_at[name] = time.monotonic()


async def beside_hung(stage: Stage, scale: Scale, rounds: int) -> tuple[list[Figures], list[Figures]]:
    """Return the figures of edits without hung dashboards, and beside them.

    Rounds with and without hung dashboards alternate, so that a slow period on the machine affects both.
    """
    names, services = [f"service-{number}" for number in range(scale.services)], Services(stage)
    await services.create(names)
    await stage.settle()
    results: tuple[list[Figures], list[Figures]] = [], []
    for number in range(2 * rounds):
        hung = number % 2 == 1
        for name in names[: scale.hung]:
            services.dashboard(name).hung = hung
        figures = {"polling_cpu": await stage.millicores(HUNG_SECONDS)}
        figures["service_memory"] = stage.subject.memory_mib()
        figures |= await services.edit(names[scale.hung :][:EDITS], f"round-{number}")
        results[hung].append(figures)
    return results


async def at_rest(stage: Stage, scale: Scale) -> Figures:
    """Measure what polling costs, and how soon it finds the faults of which Kubernetes says nothing."""
    names, services = [f"service-{number}" for number in range(scale.services)], Services(stage)
    await services.create(names)
    await stage.settle()
    await asyncio.sleep(POLL_SECONDS)
    figures = {"rest_cpu": await stage.millicores(scale.idle_seconds)}
    figures["rest_memory"] = stage.subject.memory_mib()

    async def lose_config(name: str) -> float:
        dashboard = services.dashboard(name)
        dashboard.applications = []
        return await _seconds_until(stage, lambda: dashboard.applications, f"{name} to get its config again")

    async def kill_proxy(name: str) -> float:
        services.dashboard(name).proxy_is_dead = True
        cluster = services.mirror.objects[name].cluster
        return await _seconds_until(
            stage, lambda: not services.serve.head_takes_requests(cluster), f"{name} to take its head out"
        )

    async def median_time(fault: Callable[[str], Awaitable[float]], among: Sequence[str]) -> float:
        """Each fault begins a fixed time after its own service's poll, and those times span a period."""

        async def after_poll(name: str, delay: float) -> float:
            await services.dashboard(name).next_poll()
            await asyncio.sleep(delay)
            return await fault(name)

        step = POLL_SECONDS / len(among)
        timed = (after_poll(name, (number + 0.5) * step) for number, name in enumerate(among))
        return statistics.median(await asyncio.gather(*timed))

    figures["config_resent"] = await median_time(lose_config, names[0::2][:_FAULTS])
    figures["head_removed"] = await median_time(kill_proxy, names[1::2][:_FAULTS])
    return figures


async def _seconds_until(stage: Stage, condition: Callable[[], object], what: str) -> float:
    started = time.monotonic()
    await stage.until(condition, what)
    return time.monotonic() - started
