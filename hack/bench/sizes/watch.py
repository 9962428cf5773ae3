"""Counts the scrapes of one RayService's Pods at rest, and while an edit in place is watched for errors."""

import asyncio
import gzip
from contextlib import AsyncExitStack

from aiohttp import web

from hack.bench import manifests
from hack.bench.clusters import Figures
from hack.bench.dashboards import listen
from hack.bench.report import Row
from hack.bench.services import Services
from hack.bench.stage import Stage
from hack.bench.wire import RAY_SERVICES

_NAME, _METRICS_PORT = "watched", 8080
_PAGE_BYTES = 300_000
_TWO_APPLICATIONS = """applications:
- {name: first, import_path: "app:app"}
- {name: second, import_path: "app:app", route_prefix: /second}
"""
# Counting begins one of Ray's reports after the edit runs. A round of 200 Pods is due every 10 s.
_UNTIL_COUNTED, _REST_SECONDS, _WATCH_SECONDS = 15, 10, 31

ROWS = (
    Row("rest_scrapes", "Scrapes a second, at rest", most=0),
    Row("rest_cpu", "Operator CPU at rest", "millicores"),
    Row("watch_scrapes", "Scrapes a second, during the watch", "", 1),
    Row("watch_cpu", "Operator CPU during the watch", "millicores"),
)


def _page() -> bytes:
    labels = f'Component="core_worker",SessionName="session_1",Version="2.61.0",WorkerId="{"5e" * 28}"'
    counter = f'ray_serve_num_http_requests_total{{{labels},application="first",status_code="200"}} 9.0\n'
    page = ""
    while len(page) < _PAGE_BYTES:
        page += f'ray_serve_http_request_latency_ms_bucket{{{labels},le="{len(page)}"}} 9.0\n'
    return (page + counter * 10).encode()


async def measure(stage: Stage, pods: int) -> Figures:
    services, page, scrapes = Services(stage), gzip.compress(_page()), 0

    async def answer(request: web.BaseRequest) -> web.Response:
        nonlocal scrapes
        scrapes += 1
        return web.Response(body=page, headers={"Content-Encoding": "gzip"})

    async def during(what: str, seconds: float) -> Figures:
        before, cpu = scrapes, await stage.millicores(seconds)
        return {f"{what}_scrapes": (scrapes - before) / seconds, f"{what}_cpu": cpu}

    await services.create([_NAME])
    cluster, config = services.mirror.objects[_NAME].cluster, manifests.resized(pods - 1)["spec"]
    await stage.write("PATCH", f"{RAY_SERVICES}/{_NAME}", {"spec": {"rayClusterConfig": config}})
    await stage.until(lambda: stage.pod_counts[cluster] == pods, f"{pods} Pods")
    await stage.until_ready([cluster])
    await stage.settle()
    async with AsyncExitStack() as listeners:
        for pod in list(stage.pods.objects.values()):
            await listen(pod, [_METRICS_PORT], answer, listeners)
        figures = await during("rest", _REST_SECONDS)
        await stage.write("PATCH", f"{RAY_SERVICES}/{_NAME}", {"spec": {"serveConfigV2": _TWO_APPLICATIONS}})
        await stage.until(lambda: "second" in services.dashboard(_NAME).sent_at, "the edit to reach Ray")
        await asyncio.sleep(_UNTIL_COUNTED)
        return figures | await during("watch", _WATCH_SECONDS)
