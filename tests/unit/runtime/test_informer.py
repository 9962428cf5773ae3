"""An informer's timing, on a virtual clock. What the API server decides is tested against a real one."""

import asyncio
import contextlib
import itertools
import json

import pytest

from controller_runtime.api import Listing
from controller_runtime.errors import ApiError, FatalError, TransportError
from controller_runtime.informer import Informer
from tests.support.toys import POD

pytestmark = pytest.mark.looptime


def pod(number):
    return {"metadata": {"namespace": "default", "name": f"p{number}", "resourceVersion": str(number + 1)}}


def added(number):
    return json.dumps({"type": "ADDED", "object": pod(number)}).encode()


class Source:
    """Hands an informer one listing and then the batches of `stream`, without ever suspending."""

    def __init__(self, stream, listed=0):
        self.transport, self.stream = self, stream
        self._listing = Listing([POD.decode(json.dumps(pod(n)).encode()) for n in range(listed)], listed)

    async def list(self, kind, namespace):
        return self._listing


async def run_for(seconds, informer):
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(informer.run(), seconds)


async def test_failures_back_off_from_under_a_second_to_thirty_and_progress_resets_that():
    attempts = []

    async def stream(path, query):
        attempts.append(asyncio.get_running_loop().time())
        if len(attempts) == 10:
            yield [added(0)]
        raise TransportError("cut")

    await run_for(200, Informer(Source(stream), POD, None))
    pauses = [later - earlier for earlier, later in itertools.pairwise(attempts)]
    for pause, least in zip(pauses, [0.8, 1.6, 3.2, 6.4, 12.8, 24, 24, 24, 24, 0, 0.8], strict=False):
        assert least - 1e-3 <= pause <= least * 1.25 + 1e-3
    assert len(pauses) > 11
    assert len(set(pauses[5:9])) > 1


@pytest.mark.parametrize(("listed", "watched"), [(1000, 0), (0, 1000)])
async def test_a_flood_of_objects_leaves_turns_for_the_lease(listed, watched):
    async def stream(path, query):
        yield [added(n) for n in range(watched)]
        await asyncio.Event().wait()

    informer, sizes, seen = Informer(Source(stream, listed), POD, None), [], [0]
    informer.handlers.append(lambda change: sizes.append(len(informer.store.objects)))
    running = asyncio.create_task(informer.run())
    while seen[-1] < 1000:
        await asyncio.sleep(0)
        seen.append(len(sizes))
    running.cancel()
    assert max(later - earlier for earlier, later in itertools.pairwise(seen)) <= 100
    assert sizes[0] == (listed or 1), "a list reaches the store whole, before any handler runs"


def failing_with(error):
    async def stream(path, query):
        raise error
        yield

    return stream


async def silent(path, query):
    await asyncio.sleep(70)
    raise TransportError("no answer in time")
    yield


FORBIDDEN = ApiError(403, "Forbidden", "pods is forbidden")


@pytest.mark.parametrize(
    ("stream", "within"),
    [(failing_with(FORBIDDEN), 31), (failing_with(ApiError(502, "", "bad gateway")), 151), (silent, 141)],
    ids=["forbidden", "failing", "silent"],
)
async def test_lists_keep_the_store_current_while_no_watch_works(stream, within):
    source = Source(stream, listed=1)
    informer = Informer(source, POD, None)
    running = asyncio.create_task(informer.run())
    await asyncio.sleep(1000)
    source._listing = Listing([], 2)
    await asyncio.sleep(within)
    running.cancel()
    assert (informer.store.objects, informer.problem()) == ({}, None)


@pytest.mark.parametrize("bookmarks", [False, True])
async def test_a_quiet_watch_causes_no_warning_and_no_list(bookmarks, caplog):
    asked = []

    async def stream(path, query):
        asked.append(seconds := int(query["timeoutSeconds"]))
        if bookmarks:
            yield [json.dumps({"type": "BOOKMARK", "object": pod(0)}).encode()]
        elif seconds > 70:
            await anext(silent(path, query))
        for _ in range(seconds):
            await asyncio.sleep(1)
            if bookmarks:
                yield []

    source = Source(stream)
    informer = Informer(source, POD, None)
    running = asyncio.create_task(informer.run())
    await informer.synced.wait()
    source.list = None
    await asyncio.sleep(700)
    assert running.cancel()
    assert (caplog.text, {each >= 300 for each in asked[1:]}) == ("", {bookmarks})


async def lose_access(error):
    """Return an informer that has listed once, and whose requests all fail from then on, and its task."""

    async def fail(kind, namespace):
        raise error

    source = Source(failing_with(error))
    informer = Informer(source, POD, None)
    running = asyncio.create_task(informer.run())
    await informer.synced.wait()
    source.list = fail
    return informer, running


async def test_losing_the_permission_to_list_ends_the_process():
    _, running = await lose_access(FORBIDDEN)
    with pytest.raises(FatalError, match=r"could not list pods for 120 s.*forbidden"):
        await asyncio.wait_for(running, 160)


async def test_a_long_outage_is_reported_but_does_not_end_the_process():
    informer, running = await lose_access(TransportError("connection refused"))
    await asyncio.sleep(100)
    assert informer.problem() is None
    await asyncio.sleep(900)
    assert informer.problem() == "cannot list pods: connection refused"
    assert running.cancel()
