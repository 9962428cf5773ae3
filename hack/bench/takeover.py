"""The measurements of a standby that takes over a fleet, after a crash and in a planned restart."""

import signal
import statistics
import time
from contextlib import ExitStack

from hack.bench import clusters, manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.stage import Stage
from hack.bench.views import Lease
from hack.bench.wire import LEASES, PODS, Mirror

TAKEOVER_ROWS = (
    Row("after_crash", "Taking the Lease after a crash to replacing a lost Pod, median", "s", 2, most=3),
    Row("after_crash_slowest", "The same, slowest", "s", 2),
    Row("planned", "SIGTERM to the leader, to the standby replacing a lost Pod, median", "s", 2, most=2),
    Row("planned_slowest", "The same, slowest", "s", 2),
    Row("standby_memory", "Memory of a standby", "MiB"),
)


async def takeover(stage: Stage, *, size: int, rounds: int) -> Figures:
    handovers: list[float] = []

    def on_lease(old: Lease | None, new: Lease | None) -> None:
        if old and new and old.spec.holder_identity != new.spec.holder_identity:
            handovers.append(time.monotonic())

    await stage.follow(Mirror(stage.api, LEASES, Lease, on_lease))
    await clusters.fleet(stage, size)
    figures, waits = {}, {"after_crash": list[float](), "planned": list[float]()}
    for case in (*waits,) * rounds:
        with ExitStack() as stack:
            await stage.until_idle()
            leader = stage.subject.daemon
            stack.callback(leader.kill)
            stage.subject.start()
            await stage.until_idle()
            figures["standby_memory"] = stage.subject.memory_mib()
            handovers.clear()
            signalled = time.monotonic()
            leader.send_signal(signal.SIGTERM if case == "planned" else signal.SIGKILL)
            if case == "planned":  # Until then the old leader could still do the repair.
                await stage.until(lambda: handovers, "the Lease to be released")
            repaired = await _lose_a_pod(stage, f"fleet-{size - 1}")
            waits[case].append(repaired - (signalled if case == "planned" else handovers[0]))
    for case, seconds in waits.items():
        figures |= {case: statistics.median(seconds), f"{case}_slowest": max(seconds)}
    return figures


async def _lose_a_pod(stage: Stage, cluster: str) -> float:
    """Delete one of the cluster's workers, and return the time at which its replacement appears."""
    pods = stage.pods.objects
    lost = next(name for name, pod in pods.items() if pod.cluster == cluster and "worker" in name)
    await stage.write("DELETE", f"{PODS}/{lost}")
    await stage.until(
        lambda: lost not in stage.pods.objects and stage.pod_counts[cluster] == manifests.PODS_PER_CLUSTER,
        f"Pod {lost} to be replaced",
    )
    return time.monotonic()
