"""Works out from successive scrapes how long a cluster has had no request in flight.

Each replica has to show that it is idle with its own gauge. They need not do so in the same scrape, because
some versions of Ray give each value only to the first client that scrapes it, which may be Prometheus. A
proxy's gauge comes and goes, so it can show that the cluster is busy, but its absence means nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ray_api import versions
from ray_operator.rayclient.nodes import Load
from ray_operator.rayclient.serve import ServeDetails

# Two more of Ray's reports, so that a replica that Serve does not list has more chances to be seen.
_UNLISTED_SECONDS = 20.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Readings:
    """What the scrapes have shown since the last one that found a request in flight."""

    since: float | None = None
    """The time of the first of them."""
    pods: Mapping[str, float] = field(default_factory=dict)
    """When each Pod last answered, by its address."""
    idle_replicas: Mapping[str, float] = field(default_factory=dict)
    """When each replica's gauge was last seen at zero, by its ID."""
    busy_replicas: Mapping[str, str] = field(default_factory=dict)
    """The address of each replica that was busy when its gauge was last seen, by its ID."""


def add_scrape(readings: Readings, loads: Mapping[str, Load | None], now: float) -> Readings:
    """Adds a scrape. `loads` has each running Pod by its address, with None for one that did not answer."""
    answered = {address: load for address, load in loads.items() if load}
    idle = {replica: now for load in answered.values() for replica in load.idle_replicas}
    busy = {
        replica: address
        for replica, address in readings.busy_replicas.items()
        if replica not in idle and address in loads
    }
    busy |= {replica: address for address, load in answered.items() for replica in load.busy_replicas}
    if any(load.busy for load in answered.values()):
        return Readings(busy_replicas=busy)
    return Readings(
        since=now if readings.since is None else readings.since,
        pods={**readings.pods, **dict.fromkeys(answered, now)},
        idle_replicas={**readings.idle_replicas, **idle},
        busy_replicas=busy,
    )


def idle_for(
    readings: Readings, addresses: set[str], details: ServeDetails | None, ray_version: str | None
) -> float:
    """Returns how many seconds into the readings every Pod and replica that matters was still seen idle.

    `addresses` are those of the running Pods. `details` must include the applications of `serve.run`.
    """
    since = readings.since
    if since is None or (details is None and not readings.idle_replicas):
        return 0.0
    listed = details.replica_addresses if details else {}
    replicas = {replica: address for replica, address in listed.items() if address in addresses}
    margin = 0.0
    if details and details.all_running:
        pods = addresses & {*replicas.values(), *(proxy.node_ip for proxy in details.proxies.values())}
    else:
        # While an application is being built, or has failed to build, Ray does not list its replicas.
        pods, replicas = addresses, {**replicas, **readings.busy_replicas}
        margin = _UNLISTED_SECONDS if versions.scrape_erases_gauges(ray_version) else 0.0
    seen_at = [readings.pods.get(address, since) for address in pods or addresses]
    if not versions.unused_replica_has_no_gauge(ray_version):
        seen_at += [readings.idle_replicas.get(replica, since) for replica in replicas]
    return max(0.0, min(seen_at, default=since) - since - margin)
