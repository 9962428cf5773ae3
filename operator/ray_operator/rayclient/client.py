"""The calls that the operator makes to Ray: about Serve, jobs and nodes."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TypeVar
from urllib.parse import quote

import msgspec
import tenacity

from controller_runtime.bodies import is_too_costly
from controller_runtime.transport import Transport
from ray_api.job_queries import is_usable_job_id
from ray_api.meta import Json
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint, RayHttp
from ray_operator.rayclient.jobs import JobInfo, read_job
from ray_operator.rayclient.limits import TOO_COSTLY
from ray_operator.rayclient.nodes import (
    MOST_ROWS,
    Load,
    Node,
    NodeList,
    NodeSummary,
    Placements,
    Work,
    work_by_pod,
)
from ray_operator.rayclient.replies import Counters, read_counters
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.resources.pods.probes import SERVE_HEALTH_PATH

_SERVE_PATH, _JOBS_PATH, _NODES_PATH = "/api/serve/applications/", "/api/jobs/", "/api/v0/nodes"
_TASKS_PATH, _ACTORS_PATH = "/api/v0/tasks", "/api/v0/actors"
_HEALTH_SECONDS = 2.0
_DEPLOY_SECONDS = 70.0  # The PUT that starts Serve waits up to 60 s for the head's proxy.
_SUBMIT_SECONDS = 20.0  # Ray waits up to 10 s for an agent to take a job.
_RELAY_REFUSALS = (401, 403, 429)

_Reply = TypeVar("_Reply")

# Only a call that fails fast is retried here. After a timeout, the next reconcile is soon enough.
_retrying = tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: isinstance(error, RayError) and error.transient),
    stop=tenacity.stop_after_attempt(3) | tenacity.stop_after_delay(2),
    wait=tenacity.wait_random_exponential(multiplier=0.1, max=0.5),
    reraise=True,
)


class _Version(msgspec.Struct):
    ray_version: str
    session_name: str = ""


class RayClient:
    """One for the whole process. `Dashboard` finds a cluster's endpoint. Failed calls raise RayError.

    `relay` sends calls through the API server. `fence` runs before each write, and stops it by raising.
    """

    def __init__(self, *, relay: Transport | None, fence: Callable[[], None], open_files: int = 1024) -> None:
        self._http = RayHttp(relay=relay, fence=fence, open_files=open_files)

    def keeping_connection(self, dashboard: PodEndpoint) -> AbstractAsyncContextManager[PodEndpoint]:
        """Yields an endpoint whose reads share one connection, for polling."""
        return self._http.keeping_connection(dashboard)

    async def version(self, dashboard: PodEndpoint) -> str | None:
        """Returns the version of Ray that is running. None if something in front of it hides that path."""
        try:
            return (await self._get(dashboard, "/api/version", _Version, "a version")).ray_version
        except RayError as error:
            if error.status == 404:
                return None
            raise

    async def _get(
        self,
        dashboard: PodEndpoint,
        path: str,
        reply: type[_Reply],
        expected: str,
        query: dict[str, str] | None = None,
    ) -> _Reply:
        decode: Callable[[bytes], _Reply] = partial(msgspec.json.decode, type=reply)
        return _decode(await self._http.request(dashboard, "GET", path, query=query), decode, expected)

    # Serve

    async def serve_details(self, dashboard: PodEndpoint, *, retry: bool = True) -> ServeDetails:
        """Returns the state of Serve, with only the applications that came from a config."""
        get = self._retried_serve_details if retry else self._serve_details
        details = await get(dashboard, {"api_type": "declarative"})
        # Older versions of Ray ignore `api_type`.
        applications = {name: app for name, app in details.applications.items() if app.is_from_config}
        return msgspec.structs.replace(details, applications=applications)

    async def full_serve_details(self, dashboard: PodEndpoint) -> ServeDetails:
        """Returns the state of Serve, including the applications that `serve.run` started."""
        return await self._retried_serve_details(dashboard, None)

    async def _serve_details(self, dashboard: PodEndpoint, query: dict[str, str] | None) -> ServeDetails:
        return await self._get(dashboard, _SERVE_PATH, ServeDetails, "a description of Serve", query)

    _retried_serve_details = _retrying(_serve_details)

    async def deploy(self, dashboard: PodEndpoint, config: bytes) -> None:
        """Sends a Serve config. Ray answers once it has accepted it, before it runs."""
        await self._http.request(dashboard, "PUT", _SERVE_PATH, body=config, timeout=_DEPLOY_SECONDS)

    async def proxy_is_healthy(self, proxy: PodEndpoint) -> bool | None:
        """Whether a Serve proxy passes its health check. None if the API server refused to relay it."""
        try:
            await self._http.request(proxy, "GET", SERVE_HEALTH_PATH, timeout=_HEALTH_SECONDS)
        except RayError as error:
            return None if self._http.relay and error.status in _RELAY_REFUSALS else False
        return True

    # Jobs

    async def job(self, dashboard: PodEndpoint, submission_id: str) -> JobInfo | None:
        """Returns None if Ray has no such job."""
        try:
            return _decode(
                await self._http.request(dashboard, "GET", _job_path(submission_id)), read_job, "a job"
            )
        except RayError as error:
            if error.status == 404:
                return None
            raise

    async def submit_job(self, dashboard: PodEndpoint, request: Json) -> None:
        """Submits a job. Ray refuses an ID that it knows, and may have accepted a call that failed."""
        body = msgspec.json.encode(request)
        await self._http.request(dashboard, "POST", _JOBS_PATH, body=body, timeout=_SUBMIT_SECONDS)

    async def stop_job(self, dashboard: PodEndpoint, submission_id: str) -> None:
        """Tells Ray to stop a job. Ray answers at once, and the job ends some seconds later."""
        await self._http.request(dashboard, "POST", _job_path(submission_id) + "/stop")

    async def session_name(self, dashboard: PodEndpoint) -> str:
        """Returns a name that changes when the head restarts and forgets its jobs."""
        return (await self._get(dashboard, "/api/version", _Version, "Ray's version")).session_name

    # Nodes

    async def nodes(self, dashboard: PodEndpoint) -> list[Node]:
        """Returns the cluster's nodes, dead ones included."""
        query = {"limit": str(MOST_ROWS)}
        return (await self._get(dashboard, _NODES_PATH, NodeList, "a list of nodes", query)).nodes

    async def work(self, dashboard: PodEndpoint) -> dict[str, Work]:
        """Returns what runs on each live node, by the name of its Pod."""

        async def get(path: str, reply: type[_Reply], expected: str, query: dict[str, str]) -> _Reply:
            return await self._get(dashboard, path, reply, expected, query)

        # Without `nocache`, the dashboard repeats its last answer, however old that is.
        summary = {"view": "summary", "nocache": "1"}
        try:
            async with asyncio.TaskGroup() as calls:
                nodes = calls.create_task(get("/nodes", NodeSummary, "a list of nodes", summary))
                tasks = calls.create_task(get(_TASKS_PATH, Placements, "a task list", _in_state("RUNNING")))
                actors = calls.create_task(get(_ACTORS_PATH, Placements, "an actor list", _in_state("ALIVE")))
        except* RayError as errors:
            raise errors.exceptions[0] from None
        return work_by_pod(nodes.result(), tasks.result(), actors.result())

    async def load(self, metrics: PodEndpoint) -> Load | None:
        """Returns what a node's metrics say about requests in flight, or None if they cannot be read."""
        try:
            return Load.of(await self._http.request(metrics, "GET", "/metrics"))
        except (RayError, ValueError):
            return None

    async def replies(self, metrics: PodEndpoint) -> Counters:
        """Returns how many requests a node's Serve processes have answered, and how many with 5xx."""
        return read_counters(await self._http.request(metrics, "GET", "/metrics"))


def _in_state(state: str) -> dict[str, str]:
    return {"filter_keys": "state", "filter_predicates": "=", "filter_values": state, "limit": str(MOST_ROWS)}


def _job_path(submission_id: str) -> str:
    if not is_usable_job_id(submission_id):
        raise RayError("the job's ID cannot be part of a URL")
    return _JOBS_PATH + quote(submission_id, safe="")


def _decode(body: bytes, decode: Callable[[bytes], _Reply], expected: str) -> _Reply:
    """Pass the only reference to `body`. An error keeps its frames' variables, often long after its use."""
    try:
        if is_too_costly(body):
            raise RayError(TOO_COSTLY)
        return decode(body)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        quote = str(error)[:1000]
    finally:
        del body
    raise RayError(f"its answer is not {expected}", quote=quote)
