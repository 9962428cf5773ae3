"""A RayService's surroundings on a virtual clock. The real driver runs here, and its writes are checked."""

import asyncio
import atexit
import contextlib
import itertools
import random
from dataclasses import dataclass, field, replace

import msgspec

from controller_runtime.errors import TransportError
from controller_runtime.objects import Request, is_controlled_by
from controller_runtime.patches import apply_merge_patch
from controller_runtime.reconcile import Context, Result, Slot
from ray_operator.command import gates
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayservice.controller import RAY_SERVICE_CONTROLLER, ServiceReconciler
from ray_operator.controllers.rayservice.model import (
    DeployAttempt,
    DrainProgress,
    ManagedCluster,
    SendConfig,
    ServeObservation,
)
from ray_operator.controllers.rayservice.release.counts import Counts, add_scrape
from ray_operator.kube import kinds
from ray_operator.kube.gateway_api import GATEWAY, HTTP_ROUTE
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import EndpointSlice, Pod, Secret
from ray_operator.rayclient.replies import Tally
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.reconcile.plan import Create, Delete, Patch, target_name
from ray_operator.settings import Settings
from tests.support.kube import condition
from tests.support.manifests import merged, ray_container, template
from tests.support.serve_model import Refused, Serve
from tests.unit.rayservice.gateway_model import Gateways

DELAY, DRAIN_TIMEOUT = 30, 300
SERVE_SERVICE = "demo-serve-svc"
EXITED, CRASH_LOOPING = {"terminated": {"exitCode": 1}}, {"waiting": {"reason": "CrashLoopBackOff"}}
_UP_TO_DATE = {"type": "UpToDate", "status": "True", "reason": "", "message": "", "lastTransitionTime": ""}
_READY = _UP_TO_DATE | {"type": "Ready"}
_SUSPENDED = _UP_TO_DATE | {"type": "RayClusterSuspended"}


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def typed(obj, type_):
    return msgspec.convert(obj, type_)


def build_template(build, **container):
    """Return a Pod template for a build. A different build needs a new cluster."""
    return template(env=[{"name": "BUILD", "value": build}], **container)


def build_of(spec):
    return next((each["value"] for each in ray_container(spec["headGroupSpec"]).get("env", ())), None)


@dataclass
class Running:
    """What runs in one cluster, and the operator's volatile memory of it."""

    address: str
    up: bool = False
    head_label: str = "false"
    sidecar: dict | None = None
    """The state of the head's log sidecar, unless it runs. Without it the head is not ready, but Ray is."""
    probes: int = 0
    """How many steps the worker has had a proxy for."""
    serve: Serve = field(default_factory=Serve)
    hung: bool = False
    busy: bool = True
    put: DeployAttempt | None = None
    sending: SendConfig | None = None
    has_run: list = field(default_factory=list)
    left_at: float | None = None
    """When the serve Service last selected it."""
    answered: Tally = field(default_factory=Tally)
    """What its proxy's counters say."""
    scrapable: bool = True
    scrapes: int = 0
    counts: Counts = field(default_factory=Counts)
    closing: bool = False
    """Its proxies end each connection after one request."""
    jobs: set = field(default_factory=set)

    @property
    def worker_ready(self):
        return self.probes > 3

    def words(self):
        firsts = (entry.get("deployments", [{}])[0] for entry in self.serve.running())
        return [each["user_config"]["word"] for each in firsts if "user_config" in each]

    def lose_head(self):
        self.up, self.probes, self.head_label, self.serve = False, 0, "false", Serve()
        self.sidecar, self.answered, self.closing, self.jobs = None, Tally(), False, set()

    def progress(self):
        """Take one step of starting up."""
        self.probes = self.probes + 1 if self.serve.routes else 0
        self.up = True
        self.serve.settle()
        self.has_run += self.words()

    def report(self):
        pods = {f"{self.address}.{number}": "pod" for number in ((1, 2) if self.serve.routes else (1,))}
        return typed(self.serve.describe(pods, {}), ServeDetails)


class Model:
    def __init__(self, service):
        self.now = 1_700_000_000.0
        self.clusters, self.services, self.secrets, self.running = {}, {}, {}, {}
        self._versions = itertools.count(1)
        self.service = self._stored(service)
        self.gateway = Gateways(self)
        self._tables = {
            kinds.RAY_CLUSTER: self.clusters,
            kinds.SERVICE: self.services,
            kinds.SECRET: self.secrets,
            GATEWAY: self.gateway.gateways,
            HTTP_ROUTE: self.gateway.routes,
        }
        self.events, self.result, self.jobs = [], None, set()
        self.rate = 0
        """How many requests arrive each second."""
        self.error_share = {"bad": 1.0}
        """By a cluster's build or its config's word: the share of requests that get a 5xx."""
        self.restart()

    @property
    def spec(self):
        return self.service["spec"]

    @property
    def selected(self):
        return self.selected_by(SERVE_SERVICE)

    def selected_by(self, service):
        return self.services.get(service, {}).get("spec", {}).get("selector", {}).get("ray.io/cluster")

    def endpoints(self, name):
        running = self.running.get(name)
        if running is None or not running.up:
            return []
        taking = {
            "head": running.head_label == "true" and not running.sidecar,
            "worker": running.worker_ready,
        }
        return [f"{name}-{role}" for role, takes in taking.items() if takes]

    def edit(self, **spec):
        self.service = self._changed(self.service, {"spec": spec})

    def annotate(self, key, value):
        self.service = self._changed(self.service, {"metadata": {"annotations": {key: value}}})

    def remove_cluster(self, name):
        del self.clusters[name], self.running[name]
        self.secrets.pop(f"{name}-serve-config", None)
        self.services.pop(f"{name}-serve-svc", None)

    def restore(self):
        """Give the service a new UID and no status, and take the owner off its children."""
        self.service = self._stored({key: value for key, value in self.service.items() if key != "status"})
        tables = (self.clusters, self.services, self.gateway.gateways, self.gateway.routes)
        for obj in itertools.chain.from_iterable(map(dict.values, tables)):
            obj["metadata"].pop("ownerReferences", None)

    def restart(self):
        controller = replace(RAY_SERVICE_CONTROLLER, reconciler=_Reconciler)
        self._driver = controller.driver(
            Dependencies(Settings(gates=frozenset(gates.HONOURED)), self, random.Random(0))
        )
        for running in self.running.values():
            running.put = running.sending = None
            running.counts = Counts()

    def shares(self):
        return self.gateway.traffic() or ({self.selected: 100} if self.selected else {})

    def take_requests(self, seconds):
        for name, share in self.shares().items():
            if (running := self.running.get(name)) and self.endpoints(name):
                version = [build_of(self.clusters[name]["spec"]), *running.words()]
                requests = self.rate * seconds * share // 100
                errors = round(requests * max(self.error_share.get(each, 0) for each in version))
                running.answered = running.answered.plus(Tally(requests, errors))

    def is_rolled_back(self):
        return "rolledBack" in self.service["metadata"].get("annotations", {}).get(
            "operator.ray.io/state", ""
        )

    def deliver(self):
        """Let the PUTs that are under way end."""
        for running in self.running.values():
            call, running.sending = running.sending, None
            if call is None:
                continue
            ended = running.put._replace(outcome="failed", ended_at=self.now)
            try:
                if running.up and not running.hung:
                    running.serve.apply(msgspec.json.decode(call.config.json))
                    ended = ended._replace(outcome="accepted", deployed_hash=running.report().deployed_hash)
            except Refused as refusal:
                ended = ended._replace(outcome="refused", error="HTTP 400", quote=str(refusal))
            running.put = ended

    def reconcile(self, *, lost=(), crash_at=None, error=None):
        """Run one reconcile, and return how many writes and calls it made or tried.

        Its writes are numbered: those in `lost` fail, by default without a reply and otherwise with `error`.
        The operator crashes before `crash_at`.
        """
        client, _LOOP.now = _Client(self, lost, crash_at), self.now
        client.error = error or TransportError("lost")
        context = Context(
            client=client,
            slot=Slot(asyncio.Semaphore(0)),
            record=lambda obj, event: self.events.append(event),
            spawn=client.call_ray,
            clock=lambda: self.now,
        )
        with contextlib.suppress(TransportError, _Crash):
            self.reconciled = _LOOP.run_until_complete(
                self._driver.run(Request("ns", self.service["metadata"]["name"]), context)
            )
            self.result = self.reconciled.result if self.reconciled else Result()
        return client.writes

    def read(self, kind, name):
        if kind is kinds.RAY_SERVICE:
            return typed(self.service, kind.type)
        obj = self._tables[kind].get(name)
        if obj and kind is kinds.RAY_CLUSTER:
            up_to_date = _UP_TO_DATE | {"observedGeneration": obj["metadata"]["generation"]}
            up = name in self.running and self.running[name].up
            ready = [_SUSPENDED] if obj["spec"].get("suspend") else [_READY] * up
            obj = obj | {"status": {"conditions": [up_to_date, *ready]}}
        return obj and typed(obj, kind.type)

    def read_all(self, kind):
        return [self.read(kind, name) for name in self._tables[kind]]

    def pods(self, name):
        running = self.running[name]
        pods = [
            _pod(
                f"{name}-head",
                "head",
                f"{running.address}.1",
                running.head_label,
                ready=True,
                sidecar=running.sidecar,
            ),
            _pod(f"{name}-worker", "worker", f"{running.address}.2", "true", ready=running.worker_ready),
        ]
        return pods if running.up else []

    def apply(self, action):
        name = target_name(action)
        if action.kind is kinds.RAY_SERVICE:
            self.service = self._changed(self.service, action.patch)
            return
        if action.kind is kinds.POD:
            label = action.patch["metadata"]["labels"]["ray.io/serve"]
            self.running[name.removesuffix("-head")].head_label = label
            return
        table, selected, traffic = self._tables[action.kind], self.selected, self.gateway.traffic()
        if isinstance(action, Delete) and action.kind is kinds.RAY_CLUSTER:
            self._check_deletion(name)
            self.remove_cluster(name)
        elif isinstance(action, Delete):
            del table[name]
        elif isinstance(action, Create):
            assert name not in table
            table[name] = self._stored(action.manifest)
            if action.kind is kinds.RAY_CLUSTER:
                self._check_creation(name)
                self.running[name] = Running(f"10.0.{next(self._versions)}")
        else:
            table[name] = self._changed(table[name], action.patch)
        if self.selected and self.selected != selected:
            self._check_switch(selected, self.selected)
        if selected in self.running and self.selected != selected:
            self.running[selected].left_at = self.now
        if action.kind is HTTP_ROUTE and self.gateway.route:
            self.gateway.check_route()
        # Making a lost backend again moves nothing: the route was already sending its share there.
        remade = isinstance(action, Create) and action.kind is kinds.SERVICE
        self.gateway.check_traffic({} if remade else traffic)

    def send(self, call):
        running, cluster = self.running[call.cluster], self.clusters[call.cluster]
        assert running.sending is None, "two PUTs at once"
        upgrades = self.spec.get("upgradeStrategy", {}).get("type") != "None"
        if upgrades and build_of(cluster["spec"]) != build_of(self.spec["rayClusterConfig"]):
            entry = msgspec.json.decode(call.config.json)["applications"][0]
            word = entry["deployments"][0]["user_config"]["word"]
            assert word in running.has_run, "an outdated cluster was sent a config that never ran on it"
        running.put, running.sending = DeployAttempt(call.config.digest, call.text_digest), call

    def _check_creation(self, name):
        assert self.service["status"]["pendingServiceStatus"]["rayClusterName"] == name
        for other in self.clusters.keys() - {name}:
            assert ManagedCluster(cluster=self.read(kinds.RAY_CLUSTER, other)).stored_record().served, (
                "two clusters wait for their turn"
            )

    def _check_switch(self, old, new):
        status = self.service.get("status")
        if (status["activeServiceStatus"].get("rayClusterName") == new) if status else not old:
            return  # A Service that was lost is recreated.
        if not old and (status or {}).get("pendingServiceStatus", {}).get("trafficRoutedPercent") is not None:
            return  # The Service takes the place of a route, as that ends its upgrade.
        wanted = self.running[new].has_run[-1:] if self.is_rolled_back() else [self.word()]
        assert self.running[new].words() == wanted, "switched to a cluster without the current config"
        assert self.endpoints(new) or not self.endpoints(old), "switched to a cluster without endpoints"

    def _check_deletion(self, name):
        is_suspending = condition(self.service, "Suspending").get("status") == "True"
        if is_suspending or "deletionTimestamp" in self.service["metadata"]:
            return
        assert name not in (self.selected, *self.gateway.traffic()), "deleted the cluster that takes requests"
        running = self.running[name]
        if running.left_at is not None:
            assert self.now >= running.left_at + DELAY, "cut the deletion delay short"
            if running.busy and running.up:
                assert self.now >= running.left_at + DELAY + DRAIN_TIMEOUT, "cut off a request"

    def word(self):
        return self.spec["serveConfigV2"].partition("word: ")[2].split()[0]

    def _stored(self, manifest):
        version = str(next(self._versions))
        metadata = {"namespace": "ns", "uid": f"uid-{version}", "resourceVersion": version, "generation": 1}
        if manifest.get("kind") == "RayCluster":
            metadata["creationTimestamp"] = timestamp(self.now)
        return merged(plain(manifest), {"metadata": metadata})

    def _changed(self, obj, patch):
        changed = apply_merge_patch(obj, plain(patch))
        changed["metadata"] = changed["metadata"] | {
            "resourceVersion": str(next(self._versions)),
            "generation": obj["metadata"]["generation"] + (changed.get("spec") != obj.get("spec")),
        }
        return changed


class Crash:
    """Crashes the operator once, after so many writes and calls to Ray, and starts it again."""

    def __init__(self, after):
        self.after = self._left = after

    @property
    def happened(self):
        return self._left < 0

    def reconcile(self, model):
        writes = model.reconcile(crash_at=self._left)
        if 0 <= self._left < writes:
            model.deliver()
            model.restart()
        self._left -= writes
        return writes


def each_crash(*, more_than):
    """Yield a crash before each write in turn, until a run has ended before its crash."""
    for crash in map(Crash, itertools.count()):
        yield crash
        if not crash.happened:
            assert crash.after > more_than
            return


def run(model, rounds, seconds=2, crash=None):
    """Run the operator and Ray, with no fault but that crash. Return the writes of the last reconcile."""
    for _ in range(rounds):
        model.now += seconds
        model.take_requests(seconds)
        model.deliver()
        model.gateway.progress()
        for name, running in model.running.items():
            if model.clusters[name]["spec"].get("suspend"):
                running.lose_head()
            else:
                running.progress()
        writes = crash.reconcile(model) if crash else model.reconcile()
    return writes


class _VirtualLoop(asyncio.SelectorEventLoop):
    """Its time is the model's, by which failed steps then back off."""

    now = 0.0

    def time(self):
        return self.now


_LOOP = _VirtualLoop()
atexit.register(_LOOP.close)


class _Crash(Exception):
    pass


class _Client:
    """Gives the driver the model's objects, and counts its writes."""

    def __init__(self, model, lost, crash_at):
        self.writes = 0
        self._model, self._lost, self._crash_at = model, lost, crash_at

    async def get(self, kind, namespace, name, *, live=False):
        return self._model.read(kind, name)

    async def owned(self, kind, owner):
        return [obj for obj in self._model.read_all(kind) if is_controlled_by(obj, owner)]

    async def labelled(self, kind, namespace, value):
        if kind is kinds.POD:
            return self._model.pods(value)
        if kind is kinds.RAY_CLUSTER:
            return self._model.read_all(kind)
        uids = self._model.endpoints(self._model.selected_by(value))
        endpoints = [{"conditions": {"ready": True}, "targetRef": {"uid": uid}} for uid in uids]
        return [typed({"metadata": {}, "endpoints": endpoints}, EndpointSlice)]

    async def try_create(self, kind, manifest):
        pass

    async def create(self, kind, manifest):
        return self._write(Create(kind, manifest))

    async def patch(self, kind, obj, patch, *, unchanged=True):
        return self._write(Patch(kind, obj, patch))

    async def patch_status(self, kind, obj, status):
        return self._write(Patch(kind, obj, {"status": status}))

    async def delete(self, kind, obj, *, unchanged=False):
        self._write(Delete(kind, obj))

    def call_ray(self, call):
        if call and self._takes_effect():
            self._model.send(call)

    def _write(self, action):
        if not self._takes_effect():
            raise self.error
        self._model.apply(action)
        if action.kind is kinds.POD:
            return self._model.pods(target_name(action).removesuffix("-head"))[0]
        return self._model.read(action.kind, target_name(action))

    def _takes_effect(self):
        number, self.writes = self.writes, self.writes + 1
        if number == self._crash_at:
            raise _Crash
        return number not in self._lost


class _Poller:
    """Answers for one cluster's Ray. A config to send goes to `_Client.call_ray` as it is."""

    def __init__(self, model, name):
        self._model = model
        self._running = model.running[name]
        self.counts, self.token = self._running.counts, ""

    async def poll(self, client, service, managed):
        running, secret = (
            self._model.running[managed.name],
            self._model.secrets.get(f"{managed.name}-serve-config"),
        )
        if (record := managed.stored_record()) and record.retired_at:
            needs_job = ("close", record.returns) not in running.jobs
            return ServeObservation(drain=DrainProgress(needs_job, idle_for=0 if running.busy else 60))
        reopened = record and ("keep", record.returns) in running.jobs
        return ServeObservation(
            drain=DrainProgress(not reopened, reopening="done" if reopened else ""),
            details=running.report() if running.up and not running.hung else None,
            attempt=running.put,
            head_proxy_healthy=running.serve.has_had_routes,
            secret_read=True,
            secret=secret and typed(secret, Secret),
        )

    def send(self, call, record_event):
        return call

    def submit_drain_job(self, managed):
        record = managed.stored_record()
        self._running.closing = bool(record.retired_at)
        self._running.jobs.add(("close" if record.retired_at else "keep", record.returns))

    def count(self, managed, period, token):
        running = self._running
        found = {("echo", "proxy"): running.answered} if running.scrapable else None
        running.scrapes += 1
        unread = "" if running.scrapable else "the metrics cannot be read"
        running.counts = add_scrape(running.counts, period, {"head": found}, self._model.now, unread)

    def run_job(self, request):
        self._model.jobs.add(request["submission_id"])

    async def until_change(self, client, service, managed):
        raise NotImplementedError("the model reconciles at every step")


class _Reconciler(ServiceReconciler):
    def _poller(self, context, managed):
        return _Poller(self._dependencies.ray, managed.name)

    _monitor = _poller


def _pod(name, node_type, address, serve, *, ready, sidecar=None):
    containers = [
        {"name": "ray", "ready": ready, "state": {"running": {}}},
        {"name": "logs", "ready": not sidecar, "state": sidecar or {"running": {}}},
    ]
    labels = {"ray.io/node-type": node_type, "ray.io/group": "small", "ray.io/serve": serve}
    pod = {
        "metadata": {"name": name, "uid": name, "labels": labels},
        "spec": {"containers": [{"name": "ray"}, {"name": "logs"}]},
        "status": {
            "phase": "Running",
            "podIP": address,
            "conditions": [{"type": "Ready", "status": str(ready and not sidecar)}],
            "containerStatuses": containers,
        },
    }
    return typed(pod, Pod)
