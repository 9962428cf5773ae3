import itertools
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from ray_api.schedule import ScheduleError, parse_schedule, parse_time_zone

FRIDAY = "2027-01-01T00:00Z"


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def runs(text, since=FRIDAY, zone="UTC"):
    schedule, time = parse_schedule(text, parse_time_zone(zone)), seconds(since)
    while True:
        time = schedule.next(time)
        yield datetime.fromtimestamp(time, UTC)


def first(count, form, *arguments):
    return " ".join(f"{each:{form}}" for each in itertools.islice(runs(*arguments), count))


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("* * * * *", "%H:%M", "00:01 00:02"),
        ("? ? ? ? ?", "%H:%M", "00:01 00:02"),
        (" 5\t4  * * * ", "%d.%H:%M", "01.04:05 02.04:05"),
        ("59 23 31 12 *", "%Y-%m-%d.%H:%M", "2027-12-31.23:59 2028-12-31.23:59"),
        ("07,3-4,50/5 * * * *", "%M", "03 04 07 50 55 03"),
        ("*/25 * * * *", "%M", "25 50 00 25"),
        ("?/25 * * * *", "%M", "25 50 00 25"),
        ("*/90 * * * *", "%H:%M", "01:00 02:00"),
        ("10-30/10 * * * *", "%M", "10 20 30 10"),
        ("5-5/10 * * * *", "%H:%M", "00:05 01:05"),
        ("0 20/2 * * *", "%H", "20 22 20"),
        ("0 0 */10 * *", "%d", "11 21 31 01"),
        ("0 0 31 * *", "%m", "01 03 05"),
        ("0 0 29 2 *", "%Y", "2028 2032"),
        ("0 0 1 */5 *", "%m", "06 11 01"),
        ("0 0 1 FEB,Apr-may,oct/2 *", "%m", "02 04 05 10 12 02"),
        ("0 0 * * 0", "%a", "Sun Sun"),
        ("0 0 * * SUN-tue,6", "%a", "Sat Sun Mon Tue Sat"),
        # A step ends on Saturday. It never reaches a second Sunday.
        ("0 0 * * 1/2", "%a", "Mon Wed Fri Mon"),
        ("0 0 * * mon/3", "%a", "Mon Thu Mon"),
        ("0 0 * * */3", "%a", "Sat Sun Wed Sat"),
        # Day and weekday must both match if either has a star without a step above 1. Otherwise either.
        ("0 0 13 * fri", "%d", "08 13 15"),
        ("0 0 ? * fri", "%d", "08 15"),
        ("0 0 13 * ?", "%m-%d", "01-13 02-13"),
        ("0 0 */1 * fri", "%d", "08 15"),
        ("0 0 13,* * fri", "%d", "08 15"),
        ("0 0 13 * 1,?", "%m-%d", "01-13 02-13"),
        ("0 0 1-31 * fri", "%d", "02 03"),
        ("0 0 */10 * fri", "%d", "08 11 15 21 22"),
        ("0 0 13 * */6", "%d", "02 03 09 10 13"),
        ("0 0 30 2 mon", "%m-%d", "02-01 02-08"),
        ("@yearly", "%Y-%m-%d.%H:%M", "2028-01-01.00:00"),
        ("@annually", "%Y-%m-%d.%H:%M", "2028-01-01.00:00"),
        ("@monthly", "%m-%d.%H:%M", "02-01.00:00 03-01.00:00"),
        ("@weekly", "%a%d.%H:%M", "Sun03.00:00 Sun10.00:00"),
        ("@daily", "%d.%H:%M", "02.00:00 03.00:00"),
        ("@midnight", "%d.%H:%M", "02.00:00 03.00:00"),
        ("@hourly", "%H:%M", "01:00 02:00"),
        ("@every 1h30m10s", "%H:%M:%S", "01:30:10 03:00:20"),
        ("@every 90.9s", "%M:%S", "01:30 03:00"),
        ("@every 10ms", "%S", "01 02"),
    ],
)
def test_each_form_of_the_syntax_runs_at_its_times(text, form, expected):
    assert first(len(expected.split()), form, text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has 0"),
        ("* * * *", "has 4"),
        ("0 * * * * *", "has 6"),
        ("60 * * * *", "minute"),
        ("-1 * * * *", "minute"),
        (", * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("1/2/3 * * * *", "minute"),
        ("1-2-3 * * * *", "minute"),
        ("\N{ARABIC-INDIC DIGIT ONE} * * * *", "minute"),
        ("* 24 * * *", "hour"),
        ("* 22-2 * * *", "hour"),
        ("* mon * * *", "hour"),
        ("* * 0 * *", "the day"),
        ("* * 32 * *", "the day"),
        ("* * L * *", "the day"),
        ("* * LW * *", "the day"),
        ("* * 15W * *", "the day"),
        ("* * * 0 *", "month"),
        ("* * * 13 *", "month"),
        ("* * * january *", "month"),
        ("* * * * 7", "0 is Sunday"),
        ("* * * * 5-7", "weekday"),
        ("* * * * sat-sun", "weekday"),
        ("* * * * 5L", "weekday"),
        ("* * * * jul", "weekday"),
        ("* * * * 1#2", "weekday"),
        ("* * * * *,9", "weekday"),
        ("0 0 30 2 *", "never run"),
        ("0 0 31 2,apr ?", "never run"),
        ("@reboot", "@hourly"),
        ("@every", "@every and a duration"),
        ("@every ", "not a duration"),
        ("@every 1d", "not a duration"),
        ("@every 60", "such as 10m"),
        ("@every 0s", "positive"),
        ("@every -1m", "positive"),
        ("TZ=UTC 0 0 * * *", "spec.timeZone"),
        ("CRON_TZ=UTC 0 0 * * *", "spec.timeZone"),
        pytest.param("1," * 1000 + " * * * *", "at most 1000", id="long"),
    ],
)
def test_anything_else_is_refused_with_a_remedy(text, words):
    with pytest.raises(ScheduleError, match="; ") as refusal:
        parse_schedule(text, None)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "since", "zone", "expected"),
    [
        ("0 9 * * *", FRIDAY, "Asia/Kolkata", "01.03:30 02.03:30"),
        # 02:30 does not exist on 14 March, and 01:30 comes twice on 7 November.
        ("30 2 * * *", "2027-03-13T00:00Z", "America/New_York", "13.07:30 15.06:30"),
        ("30 1 * * *", "2027-11-07T00:00Z", "America/New_York", "07.05:30 07.06:30 08.06:30"),
        ("10,50 1 * * *", "2027-11-07T05:00Z", "America/New_York", "07.05:10 07.05:50 07.06:10 07.06:50"),
    ],
)
def test_times_are_local_and_follow_clock_changes(text, since, zone, expected):
    assert first(len(expected.split()), "%d.%H:%M", text, since, zone) == expected


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Paris", "2027-03-27"),
        ("Europe/Paris", "2027-10-30"),
        # Its clocks move by half an hour.
        ("Australia/Lord_Howe", "2027-04-03"),
        ("Australia/Lord_Howe", "2027-10-02"),
        # Its clocks move at midnight.
        ("America/Havana", "2027-03-13"),
        ("America/Havana", "2027-11-06"),
    ],
)
def test_around_a_clock_change_the_runs_are_the_minutes_at_which_the_local_clock_matches(zone, day):
    zone, start = parse_time_zone(zone), seconds(f"{day}T00:00Z")
    clock = {time: datetime.fromtimestamp(time, zone) for time in range(start + 60, start + 3 * 86400, 60)}
    for minutes, hours in (((0,), (0,)), ((0,), (3,)), ((15, 45), (0, 1, 2, 23))):
        schedule = parse_schedule(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zone)
        expected = [time for time, local in clock.items() if local.minute in minutes and local.hour in hours]
        assert [schedule.next(time) for time in [start, *expected[:-1]]] == expected
        assert [schedule.latest(start, time) for time in expected] == expected
        assert [schedule.latest(start, time - 1) for time in expected] == [None, *expected[:-1]]


@pytest.mark.parametrize(
    ("text", "latest"),
    [("* * * * *", "2037-06-15T12:34Z"), ("* * * 1 *", "2037-01-31T23:59Z"), ("@every 7m", None)],
)
def test_the_latest_of_ten_years_of_missed_runs_is_found_directly(text, latest):
    since, now = seconds(FRIDAY), seconds("2037-06-15T12:34:56Z")
    expected = seconds(latest) if latest else range(since, now + 1, 420)[-1]
    assert parse_schedule(text, UTC).latest(since, now) == expected


@pytest.mark.parametrize(
    "name",
    ["", "Mars/Olympus", "Europe", "UTC+2", "../UTC", "/etc/localtime", "tzdata.zi", "leapseconds", "a\0"],
)
def test_what_is_not_an_iana_name_is_no_time_zone(name):
    with pytest.raises(ScheduleError, match="such as Europe/Paris"):
        parse_time_zone(name)


def python(script, **environment):
    return subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).split()


def test_zones_need_no_system_files_and_without_one_the_processs_own_applies():
    script = """
from ray_api.schedule import parse_schedule, parse_time_zone
print(*(parse_schedule("0 12 * * *", parse_time_zone(each)).next(0) // 3600 for each in ("Asia/Tokyo", None)))
"""
    assert python(script, PYTHONTZPATH="", TZ="EET-2") == ["3", "10"]
