"""Sends AdmissionReviews to a second replica over one HTTPS connection, as the API server does."""

import asyncio
import copy
import ssl
import statistics
import time
from contextlib import suppress

import aiohttp
import msgspec

from hack.bench import manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.sizes import templates
from hack.bench.stage import Stage
from hack.bench.subject import Subject
from hack.bench.wire import NAMESPACE, Json
from hack.certificates import write_self_signed
from hack.process import ToolError, free_port

_CALLS = 50

ROWS = (
    Row("cluster", "A new RayCluster, median", "ms", 1),
    Row("service", "A new RayService, median", "ms", 1),
    Row("scaling", "An edit by the autoscaler, median", "ms", 1),
    Row("slowest", "The slowest of all", "ms", 1),
)


async def measure(stage: Stage, kilobytes: int) -> Figures:
    folder, port = stage.subject.kubeconfig.parent, free_port()
    certificate = folder / "k8s-webhook-server/serving-certs/tls.crt"
    certificate.parent.mkdir(parents=True)
    write_self_signed(certificate, certificate.with_suffix(".key"), addresses=["127.0.0.1"], names=[])
    command = ["env", "ENABLE_WEBHOOKS=true", f"TMPDIR={folder}", *stage.subject.command]
    replica = Subject(
        [*command, f"--webhook-addr=127.0.0.1:{port}"], stage.subject.kubeconfig, folder / "log"
    )
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate))
    try:
        async with aiohttp.ClientSession(f"https://127.0.0.1:{port}", connector=connector) as session:
            await _until_serving(session, replica)
            times = {
                key: [await _review(session, *_changes(f"model-{n}", kilobytes)[key]) for n in range(_CALLS)]
                for key in ("cluster", "service", "scaling")
            }
    finally:
        replica.daemon.kill()
    medians = {key: statistics.median(each) for key, each in times.items()}
    return medians | {"slowest": max(map(max, times.values()))}


async def _until_serving(session: aiohttp.ClientSession, replica: Subject) -> None:
    while True:
        replica.daemon.raise_if_exited()
        with suppress(aiohttp.ClientConnectorError):
            await _review(session, manifests.ray_cluster("first"), None)
            await asyncio.sleep(1)  # It fills its cache next.
            return
        await asyncio.sleep(0.1)


def _changes(name: str, kilobytes: int) -> dict[str, tuple[Json, Json | None]]:
    cluster, service = templates.ray_cluster(name, kilobytes), manifests.ray_service(name, "model")
    service["spec"]["rayClusterConfig"] = cluster["spec"]
    cluster["spec"]["enableInTreeAutoscaling"] = True
    scaled = copy.deepcopy(cluster)
    scaled["spec"]["workerGroupSpecs"][0]["replicas"] += 1
    return {"cluster": (cluster, None), "service": (service, None), "scaling": (scaled, cluster)}


async def _review(session: aiohttp.ClientSession, new: Json, old: Json | None) -> float:
    request = {"uid": "1", "namespace": NAMESPACE, "object": new, "oldObject": old}
    body, started = msgspec.json.encode({"request": request}), time.monotonic()
    async with session.post(f"/validate-ray-io-v1-{new['kind'].lower()}", data=body) as reply:
        response = (await reply.json())["response"]
    if not response["allowed"]:
        raise ToolError(f"the webhook refused a valid resource: {response['status']['message']}")
    return (time.monotonic() - started) * 1000
