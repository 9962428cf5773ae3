"""What Ray Serve's controller does with a config, as far as an operator can tell. No I/O."""

import copy
import hashlib
import itertools
import json
import math
import re
import time
from dataclasses import dataclass, field

LATEST = (2, 60)

_HTTP_DEFAULTS = {
    "host": "0.0.0.0",
    "port": 8000,
    "root_path": "",
    "request_timeout_s": None,
    "keep_alive_timeout_s": 90,
    "ssl_keyfile": None,
    "ssl_certfile": None,
    "ssl_keyfile_password": None,
    "ssl_ca_certs": None,
}
_GRPC_DEFAULTS = {
    "port": 9000,
    "grpc_servicer_functions": [],
    "request_timeout_s": None,
    "enable_reflection": True,
}
_APP_KEYS = {
    "name",
    "route_prefix",
    "import_path",
    "runtime_env",
    "args",
    "deployments",
    "logging_config",
    "external_scaler_enabled",
}


class Refused(Exception):
    """Ray's 400. Like Ray's, the text quotes the input."""

    def __init__(self, place, problem, value):
        detail = f"{problem} [type=value_error, input_value={value!r}, input_type={type(value).__name__}]"
        super().__init__(f"1 validation error for ServeDeploySchema\n{place}\n  {detail}")


def node_id(ip):
    return hashlib.sha224(ip.encode()).hexdigest()


def at_capacity(replicas, capacity):
    if capacity is None:
        return replicas
    return max(1, math.floor(replicas * capacity / 100 + 0.5)) if replicas and capacity else 0


@dataclass
class Deployment:
    options: dict = field(default_factory=dict)
    """Those of the code, with the config's laid over them."""
    target: int = 0
    capacity: float | None = None
    replicas: list = field(default_factory=list)
    """The IDs of the replicas that run. The rest of the target is starting."""
    version: str = ""
    """What a replica has to restart for."""
    started_as: dict = field(default_factory=dict)
    """The version of each replica, by its ID."""
    updating: bool = False
    """It has not reached its target since a config changed it. Autoscaling does not count."""
    error: str = ""
    """What the constructor of its last replica raised."""
    failed_starts: int = 0

    @property
    def outdated(self):
        """The replicas that a surge has yet to replace."""
        return [each for each in self.replicas if self.started_as.get(each, self.version) != self.version]

    @property
    def autoscaling(self):
        given, auto = self.options.get("autoscaling_config"), self.options.get("num_replicas") == "auto"
        defaults = {"min_replicas": 1, "initial_replicas": None, "max_replicas": 100 if auto else 1}
        return defaults | (given or {}) if given or auto else None


@dataclass
class Application:
    config: dict
    status: str = "DEPLOYING"
    message: str = ""
    deployed_at: float = field(default_factory=time.time)
    running: dict | None = None
    """The entry whose replicas answer. A build that fails leaves them as they were."""
    built: bool = False
    """Whether the code of `config` has been built. Any config with other code ends that."""
    options: dict = field(default_factory=dict)
    """The config's options in force, by deployment."""
    deployments: dict = field(default_factory=dict)


class Serve:
    """`version` is the major and minor version of Ray."""

    def __init__(self, version=LATEST):
        self.version = version
        self.applications = {}
        self.run_by_hand = {}
        """The status of each application that `serve.run` started."""
        self.proxy_location = None
        self.http_options = dict(_HTTP_DEFAULTS)
        self.grpc_options = dict(_GRPC_DEFAULTS)
        self.tracing_config = self.controller_options = None
        self.target_capacity = None
        self.scaling_up = False
        """Whether `target_capacity` last rose. `initial_replicas` is then the lower bound."""
        self.in_code = {}
        """By deployment: the options that its code declares."""
        self.not_in_code = set()
        """The deployments that the next build lacks. A config that names one fails."""
        self.gaps = 0
        """How many times a config has stopped all of a deployment's replicas."""
        self.room = math.inf
        """How many replicas fit in the cluster."""
        self.constructor_error = ""
        """What each new replica's constructor raises, if anything. Such a replica never runs."""
        self.constructor_tries = math.inf
        """After so many failed starts in a row the application is DEPLOY_FAILED. Until then Serve retries."""
        self.has_had_routes = False
        self._ids = (f"r{number}" for number in itertools.count())

    @property
    def routes(self):
        apps = list(self.applications.items())
        return {app.running.get("route_prefix", "/"): name for name, app in apps if app.running}

    def running(self):
        """Return the entries whose replicas answer."""
        return [app.running for app in list(self.applications.values()) if app.running]

    def apply(self, config):
        _validate(config)
        if self.proxy_location is None:
            self.proxy_location = config.get("proxy_location", "EveryNode")
            self.http_options |= config.get("http_options", {})
            self.grpc_options |= config.get("grpc_options", {})
            self.tracing_config, self.controller_options = map(
                config.get, ("tracing_config", "controller_options")
            )
        elif self.version >= (2, 61) and config.get("tracing_config") not in (None, self.tracing_config):
            raise Refused("tracing_config", "It cannot change while Serve runs", config["tracing_config"])
        capacity = config.get("target_capacity")
        was, self.target_capacity = self.target_capacity, None if capacity is None else float(capacity)
        if {each.get("name", "default") for each in config["applications"]} != self.applications.keys():
            self.scaling_up = capacity is not None
        elif was != self.target_capacity:
            self.scaling_up = None not in (was, capacity) and was < self.target_capacity
        before, after = self.applications, {}
        for entry in config["applications"]:
            name = entry.get("name", "default")
            after[name] = Application(_echo(entry, config))
            if name in before:
                after[name].running, after[name].options = before[name].running, before[name].options
                after[name].deployments = before[name].deployments
                after[name].built = before[name].built and self._same_code(before[name].config, entry)
        self.applications = after

    def settle(self):
        """Finish whatever is deploying, as far as there is room."""
        for name, app in self.applications.items():
            if app.status != "DEPLOYING":
                continue
            module = re.split("[.:]", app.config["import_path"])[0]
            if module.startswith("missing"):
                app.status = "DEPLOY_FAILED"
                app.message = (
                    f"Deploying app '{name}' failed with exception:\nTraceback (most recent call last):\n"
                    f"ModuleNotFoundError: No module named '{module}'\n"
                )
                continue
            if absent := self.not_in_code & {each["name"] for each in app.config.get("deployments", ())}:
                app.status = "DEPLOY_FAILED"
                app.message = f"ValueError: Deployment '{min(absent)}' does not exist. Available: []"
                continue
            app.running, self.has_had_routes = app.config, True
            # Before 2.60, a config for code that is built already is laid over the options in force.
            options = app.options if app.built and self.version < (2, 60) else {}
            for each in app.config.get("deployments", ()):
                options = options | {each["name"]: options.get(each["name"], {}) | each}
            app.options, app.built = options, True
            app.deployments = {
                each: self._deploy(each, app.deployments.get(each), options.get(each, {}), app.config)
                for each in self.in_code | options or ["Main"]
            }
        self._start_and_stop_replicas()

    def autoscale(self, wanted, application="echo", deployment="Echo"):
        """Act as Serve's autoscaler does once the load has needed this many replicas for long enough."""
        found = self.applications[application].deployments[deployment]
        found.target = self._within_bounds(found.autoscaling, wanted)
        self._start_and_stop_replicas()

    def scale(self, replicas, application="echo", deployment="Echo"):
        """Act as an external scaler."""
        self.applications[application].deployments[deployment].target = replicas
        self._start_and_stop_replicas()

    def replicas(self, application="echo", deployment="Echo"):
        return list(self.applications[application].deployments[deployment].replicas)

    def placement(self, hosts):
        """Return the address of each running replica, by its ID. They are spread over the hosts."""
        ids = [replica for each in self._deployments() for replica in each.replicas]
        return dict(zip(ids, itertools.cycle(hosts or [None])))

    def _deployments(self):
        return [each for app in list(self.applications.values()) for each in app.deployments.values()]

    def _same_code(self, old, new):
        return self._code_version(old) == self._code_version(new)

    def _code_version(self, app):
        # From 2.51, it counts the deployments that have an `autoscaling_config`.
        blocks = sum("autoscaling_config" in each for each in app.get("deployments", ()))
        return f"{_code(app)} {blocks * (self.version >= (2, 51))}"

    def _deploy(self, name, before, options, config):
        before, options = before or Deployment(), self.in_code.get(name, {}) | options
        after = Deployment(
            options,
            replicas=before.replicas,
            version=f"{self._code_version(config)} {options.get('ray_actor_options')}",
            started_as={each: before.started_as.get(each, before.version) for each in before.replicas},
        )
        restarts = after.version != before.version
        if after.outdated and not (self.version >= (2, 60) and options.get("max_surge_percent")):
            after.replicas = [each for each in after.replicas if each not in after.outdated]
            self.gaps += not after.replicas
        changed, autoscaling = restarts or after.options != before.options, after.autoscaling
        after.capacity = self.target_capacity
        if autoscaling is None and not changed and before.capacity == after.capacity:
            after.target = before.target
        elif autoscaling is None:
            after.target = at_capacity(after.options.get("num_replicas", 1), self.target_capacity)
        else:
            initial = autoscaling["initial_replicas"] if changed else None
            after.target = self._within_bounds(autoscaling, before.target if initial is None else initial)
        after.updating = before.updating or changed or after.target != before.target
        return after

    def _within_bounds(self, autoscaling, replicas):
        initial = autoscaling["initial_replicas"] if self.scaling_up else None
        least = at_capacity(autoscaling["min_replicas"] if initial is None else initial, self.target_capacity)
        return max(least, min(replicas, at_capacity(autoscaling["max_replicas"], self.target_capacity)))

    def _start_and_stop_replicas(self):
        deployments = self._deployments()
        for each in deployments:
            each.replicas = each.replicas[: each.target]
        free = max(0, self.room - sum(len(each.replicas) for each in deployments))
        for each in deployments:
            starting = min(each.target - len(each.replicas), free)
            surging = bool(each.outdated) and free > starting
            each.error = self.constructor_error if starting or surging else ""
            each.failed_starts = each.failed_starts + 1 if each.error else 0
            starting = 0 if each.error else starting
            if surging and not each.error:
                each.replicas = [next(self._ids) if old in each.outdated else old for old in each.replicas]
            each.replicas += itertools.islice(self._ids, starting)
            free -= starting
            each.updating &= len(each.replicas) < each.target or bool(each.outdated)
        for app in self.applications.values():
            updating = any(each.updating for each in app.deployments.values())
            if app.status == "DEPLOYING" and app.running is app.config and not updating:
                app.status = "RUNNING"
            if any(each.failed_starts >= self.constructor_tries for each in app.deployments.values()):
                app.status, app.message = "DEPLOY_FAILED", "Failed to update the deployments."

    def describe(self, proxies, replica_hosts, *, api_type=None):
        """The body of a GET. The first two arguments map addresses to Pod names."""
        if self.proxy_location is None:
            return {"controller_info": {}, "proxies": {}, "applications": {}, "target_capacity": None}
        actors = {
            replica: _actor(ip, replica_hosts[ip]) if ip else {}
            for replica, ip in self.placement(replica_hosts).items()
        }
        applications = {
            name: _describe_application(name, app, actors) for name, app in self.applications.items()
        }
        for name, status in self.run_by_hand.items():
            applications[name] = {"status": status, "deployed_app_config": None, "source": "imperative"}
        if api_type and self.version >= (2, 50):
            applications = {name: app for name, app in applications.items() if app["source"] == api_type}
        for app in applications.values() if self.version >= (2, 53) else ():
            app["external_scaler_enabled"] = (app["deployed_app_config"] or {}).get(
                "external_scaler_enabled", False
            )
        if self.version < (2, 39):
            for app in applications.values():
                del app["source"]
        return {
            **({"restores_unset_config_options": True} if self.version >= (2, 60) else {}),
            "controller_info": {"actor_name": "SERVE_CONTROLLER_ACTOR"},
            "proxy_location": self.proxy_location,
            "http_options": self.http_options,
            "grpc_options": self.grpc_options,
            "proxies": {node_id(ip): _actor(ip, pod) | {"status": "HEALTHY"} for ip, pod in proxies.items()},
            "applications": applications,
            "target_capacity": self.target_capacity,
        }


def _actor(ip, pod):
    return {"node_id": node_id(ip), "node_ip": ip, "node_instance_id": pod}


def _describe_application(name, app, actors):
    built = app.running and _code(app.running) == _code(app.config)
    return {
        "name": name,
        "route_prefix": app.config.get("route_prefix", "/"),
        "status": app.status,
        "message": app.message,
        "last_deployed_time_s": app.deployed_at,
        "deployed_app_config": app.config,
        "source": "declarative",
        "deployments": {
            each: _describe_deployment(each, deployment, actors, deploying=app.status == "DEPLOYING")
            for each, deployment in (app.deployments.items() if built else ())
        },
    }


def _describe_deployment(name, deployment, actors, *, deploying):
    replicas = [actors[each] | {"state": "RUNNING", "replica_id": each} for each in deployment.replicas]
    waiting = deployment.target - len(replicas) + bool(deployment.outdated)
    replicas += [{"state": "STARTING", "replica_id": f"w{n}"} for n in range(waiting)]
    message = f"Deployment '{name}' has {waiting} replicas that have taken more than 30s to be scheduled."
    if deployment.error:
        message = f"A replica could not start, and is tried again. Error:\nRuntimeError: {deployment.error}"
    counts = {"num_replicas": deployment.options.get("num_replicas", 1)}
    if deployment.autoscaling:
        counts = {"autoscaling_config": deployment.autoscaling}
    if gang := deployment.options.get("gang_scheduling_config"):
        counts["gang_scheduling_config"] = gang
    return {
        "name": name,
        "status": "UPDATING" if deploying else "UPSCALING" if waiting else "HEALTHY",
        "message": message if waiting else "",
        "deployment_config": {"name": name} | counts,
        "target_num_replicas": deployment.target,
        "replicas": replicas,
    }


def _echo(entry, config):
    echo = {key: copy.deepcopy(value) for key, value in entry.items() if key in _APP_KEYS}
    if "logging_config" in config:
        echo.setdefault("logging_config", config["logging_config"])
    for deployment in echo.get("deployments", ()):
        options = deployment.get("ray_actor_options", {})
        options |= {key: float(options[key]) for key in ("num_cpus", "num_gpus") if key in options}
    return echo


def _code(entry):
    return json.dumps(
        [entry.get(key) or None for key in ("import_path", "runtime_env", "args")], sort_keys=True
    )


def _validate(config):
    if not isinstance(config, dict) or not isinstance(config.get("applications"), list):
        raise Refused("applications", "Field required", config)
    for index, entry in enumerate(config["applications"]):
        place = f"applications.{index}"
        if "import_path" not in entry:
            raise Refused(f"{place}.import_path", "Field required", entry)
        if not re.fullmatch(r"[^:]+[.:][^:]+", entry["import_path"]):
            problem = "Value error, Import path must contain at least one dot or colon."
            raise Refused(f"{place}.import_path", problem, entry["import_path"])
        for number, deployment in enumerate(entry.get("deployments", ())):
            replicas = deployment.get("num_replicas", 1)
            if replicas != "auto" and not (isinstance(replicas, int) and replicas > 0):
                problem = "Input should be greater than 0"
                raise Refused(f"{place}.deployments.{number}.num_replicas", problem, replicas)
    if not 0 <= (capacity := config.get("target_capacity") or 0) <= 100:
        raise Refused("target_capacity", "Input should be between 0 and 100", capacity)
    for key, default in (("name", "default"), ("route_prefix", "/")):
        values = [value for entry in config["applications"] if (value := entry.get(key, default))]
        if len(set(values)) < len(values):
            problem = f"Value error, Found duplicate applications for {key}."
            raise Refused("applications", problem, config["applications"])
