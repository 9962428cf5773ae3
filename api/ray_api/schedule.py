"""A RayCronJob's schedule, in the syntax of a Kubernetes CronJob. Times are whole seconds since 1970.

cronsim finds the matching wall-clock times. It follows Debian's cron, so this module rewrites the forms that
Kubernetes reads differently, and maps wall-clock times to instants by Kubernetes' rule for clock changes.
"""

import bisect
import re
import zoneinfo
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from ray_api.duration import parse_duration

_LONGEST = 1000
_EVERY = "@every "
_NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_VALUE = r"[0-9]{1,9}|[a-z]{3}"
_TERM = re.compile(rf"(?:[*?]|(?P<first>{_VALUE})(?:-(?P<last>{_VALUE}))?)(?:/(?P<step>[0-9]{{1,9}}))?")
_ZONE_NAME = re.compile(r"[A-Za-z][-+\w]{0,30}(?:/[A-Za-z][-+\w]{0,30}){0,3}", re.ASCII)


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    hint: str = ""


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day", 1, 31),
    _Field("month", 1, 12, " or jan to dec"),
    _Field("weekday", 0, 6, " (0 is Sunday) or sun to sat"),
)


class ScheduleError(ValueError):
    """A schedule or a time zone cannot be used. The message says why, and gives the remedy."""


class Schedule(ABC):
    """The times at which to run. `since` is the last scheduled time, or else the RayCronJob's creation."""

    @abstractmethod
    def next(self, since: int) -> int:
        """Returns the first scheduled time after `since`."""

    @abstractmethod
    def latest(self, since: int, now: int) -> int | None:
        """Returns the last scheduled time after `since` and not after `now`, if there is one."""


@dataclass(frozen=True)
class Interval(Schedule):
    seconds: int

    def next(self, since: int) -> int:
        return since + self.seconds

    def latest(self, since: int, now: int) -> int | None:
        return now - (now - since) % self.seconds if self.next(since) <= now else None


@dataclass(frozen=True)
class _Cron(Schedule):
    """A local time that a clock change skips does not run, and one that it repeats runs twice."""

    expression: str
    zone: tzinfo | None

    def next(self, since: int) -> int:
        local = datetime.fromtimestamp(since, self.zone).replace(tzinfo=None, fold=0)
        # When the clock is about to go back, earlier wall-clock times are still to come.
        start = local - timedelta(seconds=self._instants(local)[-1] - since)
        found = []
        for match in CronSim(self.expression, start):
            instants = self._instants(match)
            found += [each for each in instants if each > since]
            if instants and instants[0] > since:
                break
        return min(found)

    def latest(self, since: int, now: int) -> int | None:
        first = self.next(since)
        if first > now:
            return None
        if self.next(first) > now:
            return first
        # It is the earliest second from which the next run lies in the future. Years of missed runs take
        # some 30 steps this way.
        return first + bisect.bisect_right(range(first, now), now, key=self.next)

    def _instants(self, local: datetime) -> list[int]:
        """Returns when the zone's clocks show this time: never, once or twice."""
        candidates = {int(local.replace(tzinfo=self.zone, fold=fold).timestamp()) for fold in (0, 1)}
        return sorted(
            each
            for each in candidates
            if datetime.fromtimestamp(each, self.zone).replace(tzinfo=None) == local
        )


def parse_time_zone(name: str | None) -> tzinfo | None:
    """Returns the zone with that IANA name, or None for this process's own. Raises ScheduleError."""
    if name is None or name == "Local":
        return None
    unknown = ScheduleError(f"{name[:64]!r} is not a time zone; use an IANA name such as Europe/Paris or UTC")
    if not _ZONE_NAME.fullmatch(name):
        raise unknown
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise unknown from None


@lru_cache(maxsize=256)
def parse_schedule(text: str, zone: tzinfo | None) -> Schedule:
    """Returns the schedule in that zone. Raises ScheduleError for bad syntax, and if it would never run."""
    if len(text) > _LONGEST:
        raise ScheduleError(f"has {len(text)} characters; use at most {_LONGEST}")
    if "TZ" in text:
        raise ScheduleError("cannot hold a time zone; remove TZ or CRON_TZ, and set spec.timeZone")
    if text.startswith(_EVERY):
        return _parse_interval(text.removeprefix(_EVERY))
    if text.startswith("@") and text not in _NAMED:
        raise ScheduleError(f"{text[:64]!r} is unknown; use {', '.join(_NAMED)}, or @every and a duration")
    return _Cron(_parse_fields(_NAMED.get(text, text).split()), zone)


def _parse_interval(text: str) -> Interval:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise ScheduleError(str(error)) from None
    if seconds <= 0 or text[-1].isdigit():
        raise ScheduleError(f"{text[:64]!r} is not a positive duration; write one such as 10m or 1h30m")
    return Interval(max(1, int(seconds)))


def _parse_fields(words: list[str]) -> str:
    """Returns the expression that means the same to cronsim."""
    if len(words) != len(_FIELDS):
        raise ScheduleError(
            f"needs 5 fields but has {len(words)}; give minute, hour, day, month and weekday, as in 0 3 * * *"
        )
    rewritten = []
    for index, (word, field) in enumerate(zip(words, _FIELDS, strict=True)):
        try:
            terms = [_rewrite(term, field) for term in word.lower().split(",") if term]
            # One field at a time, so that the message can name it.
            CronSim("* " * index + ",".join(terms) + " *" * (len(_FIELDS) - 1 - index), datetime.min)
        except (ValueError, CronSimError):
            raise ScheduleError(
                f"the {field.name} field {word[:64]!r} cannot be read; use *, or values from {field.lowest} "
                f"to {field.highest}{field.hint}, as a list (1,3), a rising range (1-5) or a step (*/2)"
            ) from None
        # Day and weekday must both match if either has a star. cronsim looks only at a field's start.
        rewritten.append("*" if "*" in terms else ",".join(terms))
    expression = " ".join(rewritten)
    try:
        CronSim(expression, datetime.min)
    except CronSimError:
        raise ScheduleError("would never run, as none of its months has that day; change one") from None
    return expression


def _rewrite(term: str, field: _Field) -> str:
    """Returns `*` for every value, and gives any step an explicit range: cronsim's weekdays go up to 7."""
    match = _TERM.fullmatch(term)
    if match is None:
        raise ValueError(term)
    first, last, step = match.group("first", "last", "step")
    if any(value and value.isdigit() and int(value) > field.highest for value in (first, last)):
        raise ValueError(term)
    if first is None:
        return "*" if int(step or 1) == 1 else f"{field.lowest}-{field.highest}/{step}"
    return f"{first}-{last or field.highest}/{step}" if step else term
