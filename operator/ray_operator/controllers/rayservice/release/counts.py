"""Turns the scrapes of one cluster into each application's recent requests and errors.

It takes differences process by process, so a Pod that comes or goes changes no share.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ray_operator.rayclient.replies import Counters, Tally

LEAST_REQUESTS = 20
"""Fewer say nothing about a version."""
WINDOW_SECONDS = 30.0


class _Sample(NamedTuple):
    time: float
    added: Tally


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """It is kept only in memory. After a restart the counting starts over."""

    period: str = ""
    """Names what is being counted. The first scrape under another name starts from nothing."""
    began_at: float = 0.0
    read_at: float = 0.0
    reading: bool = False
    """A scrape is under way."""
    unread: str = ""
    """Which Pods the last scrape could not read, and why."""
    counters: Mapping[str, Counters] = field(default_factory=dict)
    """As last read, by the UID of the Pod."""
    earlier: Mapping[str, Tally] = field(default_factory=dict)
    """By application: the requests before the period, since they were last counted or their Pod started."""
    samples: Mapping[str, tuple[_Sample, ...]] = field(default_factory=dict)
    """By application: what each recent scrape of the period added, the latest first."""

    def recent(self, application: str, seconds: float = WINDOW_SECONDS) -> Tally:
        """Returns its requests in the `seconds` up to its last one, or in as long as it takes for enough."""
        total = Tally()
        for sample in _window(self.samples.get(application, ()), seconds):
            total = total.plus(sample.added)
        return total


def add_scrape(
    counts: Counts, period: str, scraped: Mapping[str, Counters | None], now: float, unread: str = ""
) -> Counts:
    """Adds a scrape. `scraped` has each Pod by its UID, with None for one that could not be read."""
    goes_on = period == counts.period
    earlier, samples = (dict(counts.earlier), dict(counts.samples)) if goes_on else ({}, {})
    added: dict[str, Tally] = {}
    counters = {uid: known for uid, known in counts.counters.items() if goes_on and uid in scraped}
    for uid, found in scraped.items():
        if found is None:
            continue
        # Nothing says when the requests in a Pod's first answer ended.
        totals, known = added if uid in counters else earlier, counts.counters.get(uid, {})
        for (application, process), tally in found.items():
            more = tally.since(known.get((application, process), Tally()))
            totals[application] = totals.get(application, Tally()).plus(more)
        counters[uid] = found or known
    for application, tally in added.items():
        if tally.requests:
            latest = (_Sample(now, tally), *samples.get(application, ()))
            samples[application] = _window(latest, WINDOW_SECONDS)
    present = {application for each in counters.values() for application, _ in each}
    return Counts(
        period=period,
        began_at=min(counts.began_at, now) if goes_on else now,
        read_at=now,
        unread=unread,
        counters=counters,
        earlier={name: each for name, each in earlier.items() if name in present},
        samples={name: each for name, each in samples.items() if name in present},
    )


def _window(samples: tuple[_Sample, ...], seconds: float) -> tuple[_Sample, ...]:
    requests = 0
    for index, sample in enumerate(samples):
        if requests >= LEAST_REQUESTS and sample.time <= samples[0].time - seconds:
            return samples[:index]
        requests += sample.added.requests
    return samples
