"""What Ray's dashboard says about Serve, and how that compares with a Serve config."""

from typing import Annotated, Any

import msgspec

from ray_api.meta import Json
from ray_api.serve_config import ServeConfig, as_config
from ray_operator.rayclient.errors import summarize
from ray_operator.state.digests import exact_digest

_FIXED_AT_START = {"proxy_location": "EveryNode", "http_options": {"port": 8000}, "grpc_options": {}}
_UNREPORTED = ("controller_options", "tracing_config")
_Count = Annotated[int, msgspec.Meta(ge=0)]


class Replica(msgspec.Struct, frozen=True):
    replica_id: str = ""
    state: str = ""
    node_ip: str | None = None


class Autoscaling(msgspec.Struct, frozen=True):
    min_replicas: _Count = 1
    initial_replicas: _Count | None = None
    max_replicas: _Count = 1


class Gang(msgspec.Struct, frozen=True):
    gang_size: _Count = 1


class DeploymentConfig(msgspec.Struct, frozen=True):
    """The options in force, from the code and the config together. `target_capacity` is not applied."""

    num_replicas: _Count | str | None = None
    autoscaling_config: Json | None = None
    gang_scheduling_config: Gang | None = None
    max_surge_percent: _Count = 0
    rolling_update_percentage: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2

    @property
    def least(self) -> int:
        block = self.autoscaling_config
        least = block.get("min_replicas", 1) if block else self.num_replicas
        return least if isinstance(least, int) and least > 0 else 0


class Deployment(msgspec.Struct, frozen=True):
    status: str = ""
    message: str = ""
    replicas: list[Replica] = []
    target_num_replicas: _Count = 0
    deployment_config: DeploymentConfig = DeploymentConfig()

    @property
    def running(self) -> int:
        """How many replicas have started, and are not stopping."""
        return sum(each.state not in ("STARTING", "STOPPING") for each in self.replicas)

    @property
    def placed(self) -> int:
        """How many replicas run, or are starting on a node. The others have no room yet."""
        return self.running + sum(each.state == "STARTING" and bool(each.node_ip) for each in self.replicas)

    @property
    def lacks_room_to_surge(self) -> bool:
        """Whether the only replicas that are starting are spare ones, and Ray has found no node in 30 s."""
        spare = self.running >= self.target_num_replicas and self.placed == self.running
        waiting = any(each.state == "STARTING" for each in self.replicas)
        return spare and waiting and "to be scheduled" in self.message


class Application(msgspec.Struct, frozen=True):
    status: str = ""
    message: str = ""
    deployed_app_config: Json | None = None
    """The config that Ray last accepted, whether or not it runs. None if the application is being deleted."""
    deployments: dict[str, Deployment] = {}
    source: str = ""
    """`declarative` for a config's application, and `imperative` for one of `serve.run`. Old Rays omit it."""
    external_scaler_enabled: bool | None = None
    """None before Ray 2.53, where any application can have an external scaler."""

    @property
    def is_from_config(self) -> bool:
        if self.source:
            return self.source == "declarative"
        return self.deployed_app_config is not None or self.status == "DELETING"


class Proxy(msgspec.Struct, frozen=True):
    status: str = ""
    node_ip: str | None = None


class ServeDetails(msgspec.Struct, frozen=True):
    applications: dict[str, Application]
    proxies: dict[str, Proxy] = {}
    proxy_location: str | None = None
    http_options: Json | None = None
    grpc_options: Json | None = None
    target_capacity: float | None = None
    restores_unset_config_options: bool = False

    def __repr__(self) -> str:
        return f"ServeDetails({', '.join(self.applications)})"  # Configs can hold tokens.

    def deployment(self, application: str, name: str) -> Deployment:
        return self.applications.get(application, Application()).deployments.get(name, Deployment())

    @property
    def can_surge(self) -> bool:
        """Whether Ray knows `max_surge_percent`, which came with the same release as this field."""
        return self.restores_unset_config_options

    @property
    def app_configs(self) -> dict[str, Json]:
        """The config of each application, by name."""
        return {
            name: app.deployed_app_config
            for name, app in self.applications.items()
            if app.deployed_app_config
        }

    @property
    def deployed_hash(self) -> str:
        """A digest of the config that Ray has, as Ray returns it."""
        return exact_digest([self.app_configs, self.target_capacity])

    @property
    def all_built(self) -> bool:
        """Ray lists an application's deployments only once it has built it."""
        return all(app.deployments for app in self.applications.values())

    @property
    def all_running(self) -> bool:
        return all(app.status == "RUNNING" for app in self.applications.values())

    @property
    def deploy_failed(self) -> bool:
        return any(app.status == "DEPLOY_FAILED" for app in self.applications.values())

    @property
    def replica_addresses(self) -> dict[str, str]:
        """The node address of each replica that could be handling a request, by its ID."""
        deployments = (each for app in self.applications.values() for each in app.deployments.values())
        return {
            replica.replica_id: replica.node_ip
            for each in deployments
            for replica in each.replicas
            if replica.node_ip and replica.state != "STARTING"
        }


def mappings(value: Any) -> list[Json]:
    """Returns the mappings in a list of a config. Ray refuses a config that has anything else there."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def application_names(config: ServeConfig) -> set[str]:
    entries = mappings(msgspec.json.decode(config.json).get("applications"))
    return {str(each.get("name", "default")) for each in entries}


def rebuild_config(details: ServeDetails) -> ServeConfig:
    """Returns a config that deploys what is running now, for when the original text is lost."""
    options = {key: getattr(details, key) for key in (*_FIXED_AT_START, "target_capacity")}
    config = {
        "applications": list(details.app_configs.values()),
        **{k: v for k, v in options.items() if v is not None},
    }
    return as_config(msgspec.json.encode(config, order="sorted"))


def has_config(details: ServeDetails, config: ServeConfig) -> bool:
    """Whether Ray certainly has this config. Ray converts some values, so an equal one may give False."""
    data: Json = msgspec.json.decode(config.json)
    entries = data.get("applications")
    if not entries or not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        return False
    shared = {"logging_config": data["logging_config"]} if data.get("logging_config") else {}
    expected = {str(each.get("name", "default")): {**shared, **each} for each in entries}
    return bool(expected == details.app_configs and data.get("target_capacity") == details.target_capacity)


def start_options(config: ServeConfig) -> Json:
    """Returns the config's options that Serve reads only when it starts."""
    data: Json = msgspec.json.decode(config.json)
    options: Json = {}
    for key, default in _FIXED_AT_START.items():
        given = data.get(key)
        if isinstance(default, dict):
            options[key] = {**default, **(given if isinstance(given, dict) else {})}
        else:
            options[key] = given or default
    return options


def unreported_options(config: ServeConfig) -> dict[str, str]:
    """Returns a digest of each option that Serve reads only at its start, and never reports."""
    data: Json = msgspec.json.decode(config.json)
    return {key: exact_digest(data[key])[:8] for key in _UNREPORTED if data.get(key) is not None}


def without_tracing(config: ServeConfig) -> ServeConfig:
    """Returns the config without `tracing_config`, under the same digest. Serve then keeps the one it has."""
    data: Json = msgspec.json.decode(config.json)
    data.pop("tracing_config", None)
    return ServeConfig(msgspec.json.encode(data, order="sorted"), config.digest)


def ignored_options(details: ServeDetails, options: Json) -> list[str]:
    """Returns the names of the `start_options` that differ from those that Serve is running with."""
    ignored = []
    for key, wanted in options.items():
        in_force: Any = getattr(details, key)
        if isinstance(in_force, dict):
            ignored += [
                f"{key}.{name}"
                for name, value in wanted.items()
                if str(in_force.get(name, value)) != str(value) and in_force.get(name) != value
            ]
        elif in_force and in_force != wanted:
            ignored.append(key)
    return ignored


def worst_application(details: ServeDetails) -> tuple[str, str]:
    """Returns the name of the worst of the applications that are not running, and what Ray says of it."""
    not_running = [(name, app) for name, app in details.applications.items() if app.status != "RUNNING"]
    name, app = min(
        not_running, key=lambda pair: (pair[1].status != "DEPLOY_FAILED", pair[1].status != "UNHEALTHY")
    )
    deployments = [
        f"{key}: {each.message}"
        for key, each in app.deployments.items()
        if each.message and each.status != "HEALTHY"
    ]
    return name, " ".join(summarize(text) for text in (app.message, *deployments[:1]) if text.strip())
