"""A stand-in for Ray on the addresses of simulated Pods: dashboard, Serve proxies and metrics.

    with RayStandIn(kube, node) as ray:
        ray.defaults = {"deploying": True}         # for clusters that are not known yet
        ray.cluster("demo-x7k2p").set(dashboard="hung")
        assert len(ray.cluster("demo-x7k2p").puts) == 1

`Behaviour` lists what can be set. As on real Ray, a module that does not exist (here: any whose name
starts with "missing") gives DEPLOY_FAILED, and a new head knows nothing unless it has Redis.
tests/support/ray_contract.py holds the assertions that both this and real Ray must pass.
"""

import asyncio
import base64
import collections
import dataclasses
import functools
import json
import math
import ssl
import threading
import time
import uuid
from collections.abc import Callable

from aiohttp import web

from tests.support import jobs_model
from tests.support.node import READY, UNREADY
from tests.support.serve_model import LATEST, Refused, Serve

SERVE_PATH = "/api/serve/applications/"
JOBS_PATH = jobs_model.JOBS_PATH
_DEPLOY_SECONDS = 0.01
# How often a replica reports its gauge. Real Ray takes 10 s.
_REPORT_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class Behaviour:
    version: tuple[int, int] = LATEST
    """The major and minor version of Ray, whatever the spec says. Set it in `defaults`."""
    dashboard: str | int = "up"
    """Or "hung", "refusing" (the port is closed), or the HTTP status of every answer."""
    holding_puts: bool = False
    """A PUT gets no answer yet, like the one that starts Serve."""
    deploying: bool = False
    """Applications stay DEPLOYING."""
    constructor_error: str = ""
    """What the constructor of each new replica raises."""
    constructor_tries: float = math.inf
    """How often it may do so before the application is DEPLOY_FAILED."""
    error_text: str = "Failed to get a response from the controller."
    """The body of each answer while `dashboard` is an HTTP status."""
    head_proxy_misses: float = 0
    """How many of the next health checks the head's proxy fails."""
    spare: Callable[[dict], bool] = lambda pod: False
    """Which workers hold no replica, and so no proxy."""
    probes_pass: bool = True
    """Whether the kubelet has noticed yet that a worker's proxy is healthy."""
    in_flight: int = 0
    """How many requests the first replica of each Pod is handling."""
    holding_jobs: bool = False
    """Every job runs until `jobs_model.end` is called."""
    room: float = math.inf
    """How many replicas fit in the cluster. Any more stay STARTING."""
    in_code: dict = dataclasses.field(default_factory=dict)
    """By deployment: the options that its code declares."""
    scraped_by_others: bool = False
    """Prometheus always gets to the gauges of the proxy and of each Pod's first replica before we do."""
    metrics: str = "up"
    """Or "blank" (no Serve series), or "refusing"."""
    requests_per_scrape: int = 0
    """What each proxy has answered since the last scrape: with 500, if BUILD or the word is "broken"."""
    tasks: tuple[str, ...] = ()
    """For each running task, the name of its Pod."""
    actors: tuple[str, ...] = ()
    """For each live actor, the name of its Pod."""


class Cluster:
    """One Ray cluster. `puts` holds the body of each PUT, and `requests` each dashboard (method, path)."""

    def __init__(self, ray, name):
        self.name = name
        self.behaviour = Behaviour(**ray.defaults)
        self.serve = Serve(self.behaviour.version)
        self.puts = []
        self.requests = []
        self.jobs = {}
        self.runs = []
        self.session = _new_session()
        self.head_checks = 0
        self.token = None
        self.pods = {}
        self._ray = ray
        self._listeners = {}
        self._last_report_scraped = {}
        self._answered = collections.defaultdict(collections.Counter)
        self._syncing = asyncio.Lock()

    def set(self, **changes):
        """Change fields of `Behaviour`. The changes are in effect when this returns."""
        self.behaviour = dataclasses.replace(self.behaviour, **changes)
        self._ray.run(self._sync())

    def deploy(self, config):
        """Run a Serve config that somebody other than the operator sent."""
        self.serve.apply(config)
        self.serve.settle()
        self._ray.run(self._sync())

    def autoscale(self, replicas, **names):
        """Scale a deployment as Serve's autoscaler would under load, within the bounds in force."""

        async def scale():
            self.serve.autoscale(replicas, **names)

        self._ray.run(scale())

    def forget(self):
        """Lose everything, as when the head's container restarts in place."""
        self.serve, self.jobs, self.session = Serve(self.behaviour.version), {}, _new_session()
        self._ray.run(self._sync())

    def proxies(self):
        """Return the Pods that have a proxy, by address."""
        location = self.serve.proxy_location
        return {
            ip: pod
            for ip, pod in list(self.pods.items())
            if location == "EveryNode" or (location == "HeadOnly" and _is_head(pod))
            if _is_head(pod) or (self.serve.routes and not self.behaviour.spare(pod))
        }

    async def _add(self, pod, ip):
        self.pods[ip] = pod
        await self._sync()

    async def _remove(self, pod, ip):
        self.pods.pop(ip, None)
        if _is_head(pod) and "RAY_REDIS_ADDRESS" not in _env(pod):
            self.serve, self.jobs, self.session = Serve(self.behaviour.version), {}, _new_session()
        await self._sync()

    async def _sync(self):
        """Open and close ports until they match the state."""
        async with self._syncing:
            self.serve.room, self.serve.in_code = self.behaviour.room, self.behaviour.in_code
            self.serve.constructor_error = self.behaviour.constructor_error
            self.serve.constructor_tries = self.behaviour.constructor_tries
            if not self.behaviour.deploying:
                self.serve.settle()
            wanted = self._wanted_ports()
            for key in self._listeners.keys() - wanted.keys():
                await _close(*self._listeners.pop(key))
            for key in wanted.keys() - self._listeners.keys():
                ip, port, tls = key
                server = web.Server(wanted[key], handler_cancellation=True, access_log=None)
                listener = await asyncio.get_running_loop().create_server(
                    server, ip, port, ssl=self._ray.tls if tls else None
                )
                self._listeners[key] = (listener, server)
        self._ray.on_change()

    def _wanted_ports(self):
        wanted = {}
        for ip, pod in self.pods.items():
            if _is_head(pod) and self.behaviour.dashboard != "refusing":
                wanted[ip, _port(pod, "dashboard", 8265), False] = self._dashboard
            if self.behaviour.metrics != "refusing":
                wanted[ip, _port(pod, "metrics", 8080), False] = functools.partial(self._metrics, ip)
        options = self.serve.http_options
        for ip, pod in self.proxies().items():
            wanted[ip, options["port"], bool(options["ssl_certfile"])] = functools.partial(self._proxy, pod)
        return wanted

    async def _dashboard(self, request):
        self.requests.append((request.method, request.path))
        while self.behaviour.dashboard == "hung":
            await asyncio.sleep(0.2)
        if isinstance(self.behaviour.dashboard, int):
            return web.Response(status=self.behaviour.dashboard, text=self.behaviour.error_text)
        if (refusal := self._authenticate(request.headers)) is not None:
            return refusal
        match request.method, request.path:
            case "GET", path if path == SERVE_PATH:
                return self._get_serve(request.query.get("api_type"))
            case "PUT", path if path == SERVE_PATH:
                return await self._put_serve(await request.json())
            case "GET", "/api/version":
                ray_version = "{}.{}.0".format(*self.behaviour.version)
                return web.json_response(
                    {"version": "4", "ray_version": ray_version, "session_name": self.session}
                )
            case "POST", path if path == JOBS_PATH:
                return self.submit_job(await request.json())
            case "POST", path if path.startswith(JOBS_PATH) and path.endswith("/stop"):
                return jobs_model.stop(self.jobs, path.removeprefix(JOBS_PATH).removesuffix("/stop"))
            case "GET", path if path.startswith(JOBS_PATH):
                return jobs_model.get(self.jobs, path.removeprefix(JOBS_PATH))
        return self._get_work(request.path)

    def _get_work(self, path):
        if path == "/nodes":
            names = [pod["metadata"]["name"] for pod in self.pods.values()]
            nodes = [{"nodeId": f"id-{name}", "state": "ALIVE", "instanceId": name} for name in names]
            return web.json_response({"data": {"summary": [{"raylet": node} for node in nodes]}})
        if path in ("/api/v0/tasks", "/api/v0/actors"):
            rows = [{"node_id": f"id-{pod}"} for pod in getattr(self.behaviour, path.rpartition("/")[2])]
            return web.json_response({"data": {"result": {"result": rows}}})
        return web.Response(status=404, text="404: Not Found")

    def _authenticate(self, headers):
        offered = headers.get("Authorization") or headers.get("X-Ray-Authorization")
        if self.token is None and offered and self.behaviour.version >= (2, 61):
            return web.Response(status=401, text="The cluster has token authentication disabled.")
        if self.token is None or offered == f"Bearer {self.token}":
            return None
        if not offered:
            return web.Response(status=401, text="Unauthorized: Missing authentication token")
        return web.Response(status=403, text="Forbidden: Invalid authentication token")

    def _get_serve(self, api_type):
        if api_type not in (None, "declarative", "imperative") and self.behaviour.version >= (2, 50):
            return web.Response(status=400, text=f"Invalid 'api_type' value: '{api_type}'.")
        return web.json_response(self.describe_serve(api_type))

    def describe_serve(self, api_type):
        proxies = {ip: pod["metadata"]["name"] for ip, pod in self.proxies().items()}
        return self.serve.describe(proxies, self._replica_hosts(), api_type=api_type)

    def _replica_hosts(self):
        """The workers that are not spare, or else the head."""
        workers = {ip: p for ip, p in self.pods.items() if not _is_head(p) and not self.behaviour.spare(p)}
        hosts = workers or {ip: pod for ip, pod in self.pods.items() if _is_head(pod)}
        return {ip: pod["metadata"]["name"] for ip, pod in hosts.items()}

    async def _put_serve(self, config):
        self.puts.append(config)
        while self.behaviour.holding_puts:
            await asyncio.sleep(0.05)
        try:
            self.serve.apply(config)
        except Refused as refusal:
            return web.Response(status=400, text=str(refusal))
        self._ray.later(_DEPLOY_SECONDS, self._sync)
        return web.Response()

    def submit_job(self, job):
        """Take a job, as from the operator or from a submitter. `runs` lists each that was accepted."""
        reply = jobs_model.submit(self.jobs, job, hold=self.behaviour.holding_jobs)
        if reply.status == 200:
            self.runs.append(job)
        return reply

    async def _proxy(self, pod, request):
        if request.path not in ("/-/healthz", "/-/routes"):
            return web.Response(status=404, text=f"Path '{request.path}' not found.")
        if _is_head(pod):
            self.head_checks += 1
            if (misses := self.behaviour.head_proxy_misses) > 0:
                self.behaviour = dataclasses.replace(self.behaviour, head_proxy_misses=misses - 1)
                return web.Response(status=503, text="This node is being drained.")
        if not self.serve.has_had_routes:
            return web.Response(status=503, text="Route table is not populated yet.")
        return web.Response(text="success" if request.path == "/-/healthz" else json.dumps(self.serve.routes))

    async def _metrics(self, ip, request):
        wants_token = self.behaviour.version >= (2, 61) and "RAY_AUTH_SKIP_METRICS" not in _env(self.pods[ip])
        if wants_token and self.token and (refusal := self._authenticate(request.headers)) is not None:
            return refusal
        return web.Response(body=self.metrics(ip), content_type="text/plain")

    def metrics(self, ip):
        series = [("ray_node_cpu_count", f'ip="{ip}"', 2)]
        if self.behaviour.metrics == "up":
            series += self._serve_gauges(ip) + self._serve_counters(ip)
        return "".join(f"{name}{{{tags}}} {n:.1f}\n" for name, tags, n in series).encode()

    def _serve_counters(self, ip):
        if self.behaviour.requests_per_scrape and ip in self.proxies():
            broken = "broken" in json.dumps([_env(self.pods[ip]).get("BUILD"), self.serve.running()])
            self._answered[ip][500 if broken else 200] += self.behaviour.requests_per_scrape
        return [
            ("ray_serve_num_http_requests_total", f'application="echo",status_code="{code}"', count)
            for code, count in self._answered[ip].items()
        ]

    def _serve_gauges(self, ip):
        version, busy = self.behaviour.version, self.behaviour.in_flight
        proxy = []
        # A proxy reports only for some seconds after its count changes, and a replica all the time.
        if ip in self.proxies() and busy:
            proxy = [("ray_serve_num_ongoing_http_requests", f'node_ip_address="{ip}"', busy)]
        here = [each for each, host in self.serve.placement(self._replica_hosts()).items() if host == ip]
        replicas = [
            ("ray_serve_replica_processing_queries", f'replica="{each}"', 0 if n else busy)
            for n, each in enumerate(here)
        ]
        if version < (2, 42):
            # A replica that has never had a request has no gauge.
            return proxy + replicas[: 1 if busy else 0]
        if (2, 52) <= version < (2, 57):
            # A scrape erases the gauges until they are next reported.
            report = self._ray.clock() // _REPORT_SECONDS
            erased, self._last_report_scraped[ip] = self._last_report_scraped.get(ip) == report, report
            if erased or self.behaviour.scraped_by_others:
                return [] if erased else replicas[1:]
        return proxy + replicas


class RayStandIn:
    """Runs Ray for the Pods of a `Node`, as a context manager, and gives that node its policy.

    Without a node, call `start` and `stop` for each Pod. `clusters` holds those seen so far, by name.
    """

    def __init__(self, kube, node=None):
        self.defaults = {}
        self.clusters = {}
        self.tls = None
        self.clock = time.monotonic
        self.on_change = node.refresh if node else lambda: None
        self._kube = kube
        self._node = node
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="Ray stand-in", daemon=True)
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self):
        self._thread.start()
        if self._node:
            self._node.on_start.append(self.start)
            self._node.on_stop.append(self.stop)
            self._node.policy = self.policy
        return self

    def __exit__(self, *_):
        with self._lock:
            self._closed = True
            asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cluster(self, name):
        return self.clusters.get(name) or self.clusters.setdefault(name, Cluster(self, name))

    def use_certificate(self, certificate, key):
        """Give proxies the certificate to present when `http_options` asks for TLS."""
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(certificate, key)

    def policy(self, pod):
        """A worker whose readiness probe checks Serve is ready only while it has a healthy proxy."""
        if _is_head(pod) or "/-/healthz" not in json.dumps(_container(pod).get("readinessProbe")):
            return READY
        cluster = self.cluster(_labels(pod).get("ray.io/cluster"))
        uids = {other["metadata"]["uid"] for other in cluster.proxies().values()}
        return READY if pod["metadata"]["uid"] in uids and cluster.behaviour.probes_pass else UNREADY

    def start(self, pod, ip):
        if _labels(pod).get("ray.io/node-type") in ("head", "worker"):
            cluster = self.cluster(_labels(pod)["ray.io/cluster"])
            if _is_head(pod):
                cluster.token = self._token(pod)
            self.run(cluster._add(pod, ip))

    def stop(self, pod, ip):
        if _labels(pod).get("ray.io/node-type") in ("head", "worker"):
            self.run(self.cluster(_labels(pod)["ray.io/cluster"])._remove(pod, ip))

    def run(self, coroutine):
        """Run a coroutine on the stand-in's thread, unless that has ended."""
        with self._lock:
            if self._closed:
                coroutine.close()
            else:
                asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def later(self, seconds, action):
        self._loop.call_later(seconds, lambda: self._closed or self._loop.create_task(action()))

    async def _shut_down(self):
        for cluster in list(self.clusters.values()):
            cluster.pods.clear()
            await cluster._sync()

    def _token(self, pod):
        env = _env(pod)
        default = "token" if self.cluster(_labels(pod)["ray.io/cluster"]).behaviour.version >= (2, 61) else ""
        if env.get("RAY_AUTH_MODE", {}).get("value", default) != "token":
            return None
        if "value" in env["RAY_AUTH_TOKEN"]:
            return env["RAY_AUTH_TOKEN"]["value"]
        source = env["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"]
        secret = self._kube.within(pod["metadata"]["namespace"]).find("Secret", source["name"])
        return base64.b64decode(secret["data"][source["key"]]).decode() if secret else "unknown"


async def _close(listener, server):
    listener.close()
    for connection in server.connections:
        if connection.transport:
            connection.transport.abort()
    await server.shutdown(0.01)


def _new_session():
    return f"session_{uuid.uuid4().hex}"


def _labels(pod):
    return pod["metadata"].get("labels", {})


def _is_head(pod):
    return _labels(pod).get("ray.io/node-type") == "head"


def _container(pod):
    return pod["spec"]["containers"][0]


def _env(pod):
    return {variable["name"]: variable for variable in _container(pod).get("env", ())}


def _port(pod, name, default):
    ports = _container(pod).get("ports", ())
    return next((port["containerPort"] for port in ports if port.get("name") == name), default)
