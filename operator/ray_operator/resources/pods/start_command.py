"""The `ray start` command line."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction

import msgspec

from ray_api.meta import Json
from ray_api.quantity import parse_quantity
from ray_api.queries import is_gpu_key, parse_ray_resources, ray_container
from ray_api.raycluster import HeadGroupSpec
from ray_api.versions import needs_labels_as_json
from ray_operator.resources.pods import redis, shell
from ray_operator.resources.pods.containers import amounts, starts_ray_itself, users_command
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.ports import Group

_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}
_NPU = re.compile(r"huawei\.com/(npu|ascend.*)(?<!-memory)(?<!-core)", re.IGNORECASE)
_TAKE_A_BOOLEAN = ("log-color", "include-dashboard", "include-log-monitor")
_RAISE_FILE_LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}"
_PARSES_THE_VARIABLE = re.compile(r"\beval\b|\$\(KUBERAY_GEN_RAY_START_CMD\)")


def ray_start(pod_context: PodContext, group: Group) -> str:
    """Return the command as shell text, in which each parameter is one word."""
    return _command(pod_context, group, shell.word)


def for_users_command(pod_context: PodContext, group: Group) -> str:
    """Return the value of KUBERAY_GEN_RAY_START_CMD for a container that runs its own command.

    A shell that expands the bare variable splits it at spaces and does not remove quotes. So unless the
    command is seen to parse the variable, only values that have spaces are quoted.
    """
    if _PARSES_THE_VARIABLE.search(users_command(ray_container(group.template))):
        return ray_start(pod_context, group)
    return _command(pod_context, group, lambda text: shell.word(text) if re.search(r"\s", text) else text)


def _command(pod_context: PodContext, group: Group, quote: Callable[[str], str]) -> str:
    words = ["ray start --head " if isinstance(group, HeadGroupSpec) else "ray start "]
    for key, value in sorted(_parameters(pod_context, group, quote).items()):
        if key in _TAKE_A_BOOLEAN or value.lower() not in ("true", "false"):
            words.append(f" --{quote(key)}={quote(value)} ")
        elif value.lower() == "true":
            words.append(f" --{quote(key)} ")
    return "".join(words)


def script(container: Json, start: str) -> str | None:
    """Return the user's command followed by `start`, or None if the user's command starts Ray itself."""
    if starts_ray_itself(container):
        return None
    users = users_command(container)
    return (f"{users} && " if users else "") + f"{_RAISE_FILE_LIMIT}; {start}"


def _parameters(pod_context: PodContext, group: Group, quote: Callable[[str], str]) -> dict[str, str]:
    parameters = {"metrics-export-port": "8080", "dashboard-agent-listen-port": "52365"}
    container = ray_container(group.template)
    parameters |= _sizes(container)
    forced = {"block": "true"}
    if isinstance(group, HeadGroupSpec):
        parameters["dashboard-host"] = "0.0.0.0"
        forced |= redis.start_parameters(pod_context) | redis.hidden_parameters(pod_context, quote)
        forced |= {"no-monitor": "true"} if pod_context.autoscaling else {}
    else:
        parameters["address"] = pod_context.gcs_address_for_shell
    parameters |= group.ray_start_params | _logical_resources(group.resources) | forced
    if not isinstance(group, HeadGroupSpec):
        parameters.pop("redis-password", None)  # Only the head talks to Redis.
    if group.labels and needs_labels_as_json(pod_context.spec.ray_version):
        parameters["labels"] = shlex.quote(msgspec.json.encode(group.labels, order="sorted").decode())
    elif group.labels:
        parameters["labels"] = ",".join(f"{key}={value}" for key, value in sorted(group.labels.items()))
    if resources := _with_accelerator(parameters.get("resources", "{}"), container):
        parameters["resources"] = resources
    return parameters


def _quantities(given: Mapping[str, str | int | float]) -> dict[str, Fraction]:
    parsed = {}
    for key in sorted(given):
        with suppress(ValueError):
            parsed[key] = parse_quantity(given[key])
    return parsed


def _sizes(container: Json) -> dict[str, str]:
    limits = _quantities(amounts(container, "limits"))
    sizes = {
        "num-cpus": limits.get("cpu") or _quantities(amounts(container, "requests")).get("cpu"),
        "memory": limits.get("memory"),
        "num-gpus": next((amount for key, amount in limits.items() if amount and is_gpu_key(key)), None),
    }
    return {key: str(math.ceil(amount)) for key, amount in sizes.items() if amount}


def _logical_resources(resources: Mapping[str, str]) -> dict[str, str]:
    parameters, custom = {}, {}
    for key, amount in _quantities(resources).items():
        option = "num-gpus" if is_gpu_key(key) else {"cpu": "num-cpus", "memory": "memory"}.get(key.lower())
        if option:
            parameters[option] = str(math.ceil(amount))
        else:
            custom[key] = float(amount)
    return parameters | ({"resources": _as_argument(custom)} if custom else {})


def _with_accelerator(given: str, container: Json) -> str | None:
    limits = _quantities(amounts(container, "limits"))
    known = _ACCELERATORS | {key: "NPU" for key in limits if _NPU.fullmatch(key)}
    key = next((key for key in known if limits.get(key)), None)
    resources = parse_ray_resources(given) if key else None
    if key is None or resources is None or resources.keys() & known.values():
        return None
    return _as_argument({**resources, known[key]: float(limits[key])})


def _as_argument(resources: Mapping[str, float]) -> str:
    numbers = {key: int(amount) if amount == int(amount) else amount for key, amount in resources.items()}
    return shlex.quote(msgspec.json.encode(numbers, order="sorted").decode())
