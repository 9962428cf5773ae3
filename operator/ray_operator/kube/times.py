"""Kubernetes timestamps, as seconds since the epoch and back."""

from datetime import UTC, datetime

_CLOCK_SKEW = 60.0  # How far another machine's clock may be ahead before its times are taken to be wrong.


def seconds(timestamp: str | None) -> float:
    """Returns the seconds since the epoch, or 0 for a missing or unreadable timestamp."""
    try:
        parsed = datetime.fromisoformat((timestamp or "").upper())
    except ValueError:
        return 0.0
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()


def timestamp(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def is_plausible(when: float, now: float) -> bool:
    """Whether `when` can be the time of something that has already happened."""
    return 0 < when <= now + _CLOCK_SKEW


def start_of_wait(when: float, now: float, *, created: float) -> float:
    """Returns the time from which to count a delay or timeout that is recorded as having begun at `when`.

    An implausible time starts it now, so the caller must store the result. It never starts before the object
    was `created`, as a time from a backup or a slow clock would.
    """
    if not is_plausible(when, now):
        return now
    return max(when, created) if created <= now else when
