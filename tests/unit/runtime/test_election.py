"""Leader election on a virtual clock, over a record in memory."""

import asyncio
import random
import re
import time

import pytest

from controller_runtime.election import Elector
from controller_runtime.errors import ApiError, FatalError, LeaseLostError, TransportError
from controller_runtime.lease import Lease, LeaseRecord

pytestmark = pytest.mark.looptime

LONG_AGO, FAR_AHEAD = "2001-01-01T00:00:00.000000Z", "2101-01-01T00:00:00.000000Z"


def now():
    return asyncio.get_running_loop().time()


async def smooth():
    pass


async def refused():
    raise TransportError("cut off")


async def hung():
    await asyncio.Event().wait()


class Record:
    def __init__(self, spec=None):
        self.lease = spec and Lease({"resourceVersion": 0}, spec)
        self.watchers = []

    def store(self, spec):
        version = self.lease.metadata["resourceVersion"] + 1 if self.lease else 0
        self.lease = Lease({"resourceVersion": version}, spec)
        for changed in self.watchers:
            changed.set()


class Lock:
    """One candidate's access to the record. `there` and `back` simulate the network in each direction."""

    name = "unit"

    def __init__(self, record):
        self.record = record
        self.there = self.back = smooth

    async def read(self):
        await self.there()
        return self.record.lease

    async def watch(self, changed):
        self.record.watchers.append(changed)

    async def write(self, spec, previous):
        await self.there()
        if previous != self.record.lease:
            raise ApiError(409, "Conflict", "the record has changed")
        self.record.store(spec)
        stored = self.record.lease
        await self.back()
        return stored


def candidate(record, identity, **options):
    lock = Lock(record)
    return Elector(lock, identity, **options), lock


async def lead(elector):
    await elector.acquire()
    await elector.hold()


def may_write(elector):
    try:
        elector.check()
    except LeaseLostError:
        return False
    return True


async def timed(call):
    started = now()
    await call
    return now() - started


async def test_the_first_candidate_leads_at_once_and_writes_utc_to_the_microsecond(monkeypatch):
    record = Record()
    elector, _ = candidate(record, "a", wall_clock=lambda: 86400.0)
    assert not may_write(elector)
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "EAST-9")
        time.tzset()
        took = await timed(elector.acquire())
    time.tzset()
    moment = "1970-01-02T00:00:00.000000Z"
    assert (took, record.lease.spec) == (0, LeaseRecord("a", 15, moment, moment, 0))
    assert may_write(elector)


async def test_a_leader_renews_every_two_seconds_and_keeps_its_acquire_time():
    record = Record()
    elector, _ = candidate(record, "a", wall_clock=now)
    await elector.acquire()
    first = record.lease.spec
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(elector.hold(), 61)
    last = record.lease.spec
    assert record.lease.metadata["resourceVersion"] == 30
    assert (last.acquire_time, last.lease_transitions) == (first.acquire_time, 0)
    assert last.renew_time > first.renew_time


@pytest.mark.parametrize("skew", [0, -3600, 3600])
async def test_a_standby_waits_while_the_leader_lives_and_leads_soon_after_whatever_its_clock(skew):
    record = Record()
    leader, _ = candidate(record, "a", wall_clock=lambda: 10_000 + now())
    standby, _ = candidate(record, "b", wall_clock=lambda: 10_000 + skew + now())
    leading = asyncio.create_task(lead(leader))
    waiting = asyncio.create_task(standby.acquire())
    await asyncio.sleep(120.1)
    assert not waiting.done()
    leading.cancel()
    assert 14.8 <= await timed(waiting) <= 20
    assert (record.lease.spec.holder_identity, record.lease.spec.lease_transitions) == ("b", 1)


@pytest.mark.parametrize("renewed", [LONG_AGO, FAR_AHEAD])
async def test_an_abandoned_record_is_timed_from_first_sight_against_the_duration_it_states(renewed):
    elector, _ = candidate(Record(LeaseRecord("other", 60, renewed, renewed, 4)), "a")
    assert 60 <= await timed(elector.acquire()) <= 63


async def test_a_released_lease_is_free_at_once_and_its_holder_may_no_longer_write():
    record = Record()
    (leader, _), (standby, _) = candidate(record, "a"), candidate(record, "b")
    await leader.acquire()
    await leader.release()
    assert not may_write(leader)
    assert await timed(standby.acquire()) == 0


@pytest.mark.parametrize(("watches", "within"), [(True, 0), (False, 2.4)])
async def test_a_standby_notices_a_release_at_once_or_without_a_watch_at_its_next_try(watches, within):
    record = Record()
    (leader, _), (standby, _) = candidate(record, "a"), candidate(record, "b")
    await leader.acquire()
    waiting = asyncio.create_task(standby.acquire())
    await asyncio.sleep(0.5)
    if not watches:
        record.watchers.clear()
    await leader.release()
    assert await timed(waiting) <= within


async def test_of_two_candidates_that_read_a_free_lease_together_one_wins():
    record, electors = Record(LeaseRecord("")), []
    for identity in "ab":
        elector, lock = candidate(record, identity)
        lock.there = lambda: asyncio.sleep(0.5)
        electors.append(elector)
    attempts = [asyncio.create_task(elector.acquire()) for elector in electors]
    await asyncio.sleep(5)
    assert sorted(map(may_write, electors)) == [False, True]
    for attempt in attempts:
        attempt.cancel()


@pytest.mark.parametrize("network", [refused, hung])
async def test_a_leader_that_is_cut_off_gives_up_at_the_renew_deadline(network):
    elector, lock = candidate(Record(), "a")
    await elector.acquire()
    lock.there, started = network, now()
    with pytest.raises(LeaseLostError, match="not renewed in time"):
        await elector.hold()
    assert now() - started == pytest.approx(10)


async def test_the_deadline_counts_from_when_the_renewal_was_sent():
    elector, lock = candidate(Record(), "a")
    lock.back = lambda: asyncio.sleep(4)
    await elector.acquire()
    await asyncio.sleep(5.9)
    assert may_write(elector)
    await asyncio.sleep(0.2)
    assert not may_write(elector)


@pytest.mark.parametrize("direction", ["there", "back"])
@pytest.mark.parametrize("network", [refused, hung])
async def test_one_failed_renewal_does_not_cost_the_lease(network, direction):
    async def once():
        setattr(lock, direction, smooth)
        await network()

    elector, lock = candidate(Record(), "a")
    await elector.acquire()
    setattr(lock, direction, once)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(elector.hold(), 60)
    assert may_write(elector)


async def test_a_leader_that_finds_another_holder_stops_at_once_and_releases_nothing():
    record = Record()
    elector, _ = candidate(record, "a")
    await elector.acquire()
    record.store(LeaseRecord("other", 15))
    started = now()
    with pytest.raises(LeaseLostError, match="to other"):
        await elector.hold()
    assert now() - started == pytest.approx(2)
    assert not may_write(elector)
    await elector.release()
    assert record.lease.spec.holder_identity == "other"


async def test_a_release_outlasts_a_renewal_that_takes_effect_meanwhile():
    async def renewal_lands_before_the_write():
        trips.append(now())
        if len(trips) == 2:
            record.store(record.lease.spec)

    record, trips = Record(), []
    elector, lock = candidate(record, "a")
    await elector.acquire()
    lock.there = renewal_lands_before_the_write
    await elector.release()
    assert record.lease.spec.holder_identity == ""


async def test_a_release_that_hangs_is_given_up(caplog):
    elector, lock = candidate(Record(), "a")
    await elector.acquire()
    lock.there = hung
    assert await timed(elector.release()) == pytest.approx(5)
    assert re.search("could not release .* no answer in time", caplog.text)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
async def test_on_a_bad_network_two_candidates_may_never_write_at_once(seed):
    dice, record, electors, terms = random.Random(seed), Record(), [], set()

    async def weather():
        await dice.choice([smooth] * 8 + [refused, hung, lambda: asyncio.sleep(dice.uniform(0, 4.5))])()

    async def process(slot):
        while True:
            elector, lock = candidate(record, f"{slot}-{len(electors)}")
            lock.there = lock.back = weather
            electors.append(elector)
            with pytest.raises(LeaseLostError):
                await lead(elector)

    async with asyncio.TaskGroup() as tasks:
        processes = [tasks.create_task(process(slot)) for slot in range(3)]
        for _ in range(2000):
            await asyncio.sleep(0.5)
            writers = list(filter(may_write, electors))
            assert len(writers) <= 1
            terms.update(writers)
        for task in processes:
            task.cancel()
    assert len(terms) > 3


async def test_a_renewal_is_one_request():
    async def count():
        trips.append(now())

    (elector, lock), trips = candidate(Record(), "a"), []
    await elector.acquire()
    lock.there = count
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(elector.hold(), 21)
    assert len(trips) == 10


@pytest.mark.parametrize("status", [403, 404])
async def test_a_lease_that_is_refused_for_half_a_minute_ends_the_process_but_an_outage_does_not(status):
    async def forbidden():
        raise ApiError(status, "", "not here")

    elector, lock = candidate(Record(), "a")
    lock.there = refused
    waiting = asyncio.create_task(elector.acquire())
    await asyncio.sleep(600)
    lock.there, started = forbidden, now()
    with pytest.raises(FatalError, match="unit: not here; check that --leader-election-namespace"):
        await waiting
    assert 27 <= now() - started <= 33
