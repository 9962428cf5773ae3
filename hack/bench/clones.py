"""Copies a ready cluster inside etcd, which takes a fraction of the time of creating a large fleet.

The API server reads the copies as it reads any object. A name or UID is replaced by one of the same length,
so the stored encoding stays valid.
"""

import asyncio
import re
import uuid
from base64 import b64decode, b64encode

import aiohttp

from hack.bench import manifests
from hack.bench.stage import Stage
from hack.bench.wire import NAMESPACE, for_each

_KINDS = ("ray.io/rayclusters", "secrets", "services/specs", "pods")  # The owner comes first.
_CATCH_UP_SECONDS = 300
_UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def name(number: int) -> str:
    return f"clone-{number:06}"


async def fleet(stage: Stage, size: int) -> None:
    """Make `size` ready clusters, and leave the measured process stopped."""
    await stage.create_cluster(name(0))
    await stage.until_ready([name(0)])
    await stage.settle()
    stage.subject.stop()
    async with aiohttp.ClientSession(stage.etcd_url, raise_for_status=True) as etcd:
        stored = [pair for kind in _KINDS for pair in await _read(etcd, f"/registry/{kind}/{NAMESPACE}/")]
        original = [(key, value) for key, value in stored if name(0).encode() in key]
        await for_each(range(1, size), lambda number: _copy(etcd, original, name(number)), at_once=4)
    async with asyncio.timeout(_CATCH_UP_SECONDS):
        while len(stage.pods.objects) < size * manifests.PODS_PER_CLUSTER:
            await asyncio.sleep(1)


async def _read(etcd: aiohttp.ClientSession, prefix: str) -> list[tuple[bytes, bytes]]:
    bounds = {"key": _text(prefix.encode()), "range_end": _text(prefix.encode() + b"\xff")}
    async with etcd.post("/v3/kv/range", json=bounds) as reply:
        return [
            (b64decode(each["key"]), b64decode(each["value"])) for each in (await reply.json()).get("kvs", ())
        ]


async def _copy(etcd: aiohttp.ClientSession, original: list[tuple[bytes, bytes]], new_name: str) -> None:
    def renamed(data: bytes) -> str:
        data = _UID.sub(lambda old: str(uuid.uuid5(uuid.UUID(old[0].decode()), new_name)).encode(), data)
        return _text(data.replace(name(0).encode(), new_name.encode()))

    # Not in one transaction, in which all would get the same resourceVersion.
    for key, value in original:
        async with etcd.post("/v3/kv/put", json={"key": renamed(key), "value": renamed(value)}) as reply:
            await reply.read()


def _text(data: bytes) -> str:
    return b64encode(data).decode()
