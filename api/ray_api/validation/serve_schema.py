"""Checks a Serve config's keys and values against the schemas of Ray 2.41 to 2.61.

An error is something that every one of those versions refuses. Ray converts between types freely, so a value
is judged only where no conversion could save it. A newer Ray may accept more, which is why these errors are
not part of `validate_service`: the operator sends the config, and Ray decides.
"""

import difflib
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.serve_config import MAX_BYTES, ServeConfigError, convert_serve_config
from ray_api.validation.syntax import shown
from ray_api.yaml_loader import RepeatedKey, load_documents

_ROOT = "spec.serveConfigV2"
_MOST_PROBLEMS = 10

# The keys that any of those versions knows, by the key that leads to their mapping.
_KEY_NAMES = {
    _ROOT: """applications config_id controller_options grpc_options http_options logging_config
        proxy_location target_capacity tracing_config""",
    "applications": """args autoscaling_policy deployments external_scaler_enabled host import_path
        logging_config name port route_prefix runtime_env""",
    "deployments": """autoscaling_config backpressure_config deployment_actors gang_scheduling_config
        graceful_shutdown_timeout_s graceful_shutdown_wait_loop_s health_check_period_s health_check_timeout_s
        logging_config max_ongoing_requests max_queued_requests max_replicas_per_node max_surge_percent name
        num_replicas placement_group_bundle_label_selector placement_group_bundles placement_group_strategy
        ray_actor_options request_router_config rolling_update_percentage user_config""",
    "autoscaling_config": """aggregation_function downscale_delay_s downscale_smoothing_factor
        downscale_to_zero_delay_s downscaling_factor initial_replicas look_back_period_s max_replicas
        metrics_interval_s min_replicas policy smoothing_factor target_ongoing_requests upscale_delay_s
        upscale_smoothing_factor upscaling_factor""",
    "ray_actor_options": """accelerator_type fallback_strategy label_selector memory num_cpus num_gpus
        resources runtime_env""",
    "http_options": """host keep_alive_timeout_s port request_timeout_s root_path ssl_ca_certs ssl_certfile
        ssl_keyfile ssl_keyfile_password""",
    "grpc_options": "enable_reflection grpc_servicer_functions port request_timeout_s",
    "logging_config": "additional_log_standard_attrs enable_access_log encoding log_level logs_dir",
}
_KEYS = {section: frozenset(names.split()) for section, names in _KEY_NAMES.items()}
_LISTS = ("applications", "deployments")
_ABOVE_ZERO = (
    *("max_ongoing_requests", "health_check_period_s", "health_check_timeout_s"),
    *("max_replicas", "target_ongoing_requests"),
)
_NOT_NEGATIVE = (
    *("target_capacity", "graceful_shutdown_timeout_s", "graceful_shutdown_wait_loop_s"),
    *("num_cpus", "num_gpus", "memory"),
    *("min_replicas", "initial_replicas", "upscale_delay_s", "downscale_delay_s"),
)
_PROXY_LOCATIONS = ("EveryNode", "HeadOnly", "Disabled")


class _Section(NamedTuple):
    """A mapping in the config whose keys Ray defines."""

    name: str
    path: str
    fields: Json

    def problem(self, key: str, message: str) -> Problem:
        plain = key.isidentifier() and len(key) <= 70
        return Problem(f"{self.path}.{key if plain else shown(key)}", message)

    def number(self, key: str) -> float | None:
        try:
            return float(self.fields[key])
        except (KeyError, TypeError, ValueError, OverflowError):
            return None

    def unknown_keys(self) -> Iterator[str]:
        return (key for key in self.fields if key not in _KEYS[self.name])


def serve_config_errors(text: str) -> list[Problem]:
    """Return the first things that Ray will refuse in a config."""
    return _first(problem for section in _sections(text) for problem in _errors(section))


def serve_config_warnings(text: str) -> list[Problem]:
    """Return the first keys that Ray will ignore in a config."""
    return _first(
        section.problem(key, f"is unknown to Ray 2.61 and older, which ignore it; {_remedy(key, section)}")
        for section in _sections(text)
        if section.name != "logging_config"
        for key in section.unknown_keys()
    )


def repeated_key_warnings(text: str) -> list[Problem]:
    """Return the first keys that a valid config repeats. It parses the YAML again, which can be slow."""
    repeats: list[RepeatedKey] = []
    next(load_documents(text, max_bytes=MAX_BYTES, on_repeated_key=repeats.append))
    remedy = "remove one, or start a new list item with '- '"
    return _first(Problem(_ROOT, f"{each}, so the earlier value is lost; {remedy}") for each in repeats)


def _first(problems: Iterable[Problem]) -> list[Problem]:
    return list(itertools.islice(problems, _MOST_PROBLEMS))


def _sections(text: str) -> Iterator[_Section]:
    try:
        config = convert_serve_config(text)
    except ServeConfigError:
        return  # `validate_service` reports it.
    yield from _within(_Section(_ROOT, _ROOT, msgspec.json.decode(config.json)))


def _within(section: _Section) -> Iterator[_Section]:
    yield section
    for key in sorted(section.fields.keys() & _KEYS[section.name] & _KEYS.keys()):
        value, path = section.fields[key], f"{section.path}.{key}"
        if key in _LISTS:
            for index, item in _mappings(value):
                yield from _within(_Section(key, f"{path}[{index}]", item))
        elif isinstance(value, dict):
            yield from _within(_Section(key, path, value))


def _mappings(items: Any) -> Iterator[tuple[int, Json]]:
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def _nearest(key: str, choices: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(key[:70], choices, n=1, cutoff=0.75)), None)


def _remedy(key: str, section: _Section) -> str:
    meant = _nearest(key, _KEYS[section.name])
    return f"did you mean {meant}?" if meant else "remove it, or check its indentation"


def _errors(section: _Section) -> Iterator[Problem]:
    yield from _check_numbers(section)
    yield from _check_lists(section)
    match section.name:
        case "applications":
            yield from _check_application(section)
        case "deployments":
            yield from _check_deployment(section)
        case "autoscaling_config":
            yield from _check_replica_bounds(section)
        case "logging_config":
            for key in section.unknown_keys():
                yield section.problem(key, f"is not a logging option; {_remedy(key, section)}")
        case name if name == _ROOT:
            yield from _check_top_level(section)


def _check_numbers(section: _Section) -> Iterator[Problem]:
    for key in (*_ABOVE_ZERO, *_NOT_NEGATIVE):
        if key not in _KEYS[section.name] or section.fields.get(key) is None:
            continue
        number = section.number(key)
        if number is None:
            yield section.problem(key, "is not a number; write one, without a unit")
        elif number <= 0 and key in _ABOVE_ZERO:
            yield section.problem(key, f"{number:g} is not above zero; raise it")
        elif number <= -1 or (number < 0 and not key.endswith("_replicas")):  # An older Ray rounds counts.
            yield section.problem(key, f"{number:g} is negative; use 0 or more")


def _check_lists(section: _Section) -> Iterator[Problem]:
    for key in _LISTS:
        items = section.fields.get(key, []) if key in _KEYS[section.name] else []
        if not isinstance(items, list):
            yield section.problem(key, "is not a list; start each item with '- ', or write []")
            continue
        for index, item in enumerate(items):
            if not isinstance(item, dict | list):
                yield Problem(f"{section.path}.{key}[{index}]", "is not a mapping; write its fields as keys")


def _required(section: _Section, key: str) -> Problem:
    misspelt = _nearest(key, list(itertools.islice(section.unknown_keys(), 100)))
    return section.problem(key, f"is required; {f'rename {shown(misspelt)} to it' if misspelt else 'add it'}")


def _check_top_level(config: _Section) -> Iterator[Problem]:
    if "applications" not in config.fields:
        yield _required(config, "applications")
    if config.fields.get("proxy_location") not in (None, *_PROXY_LOCATIONS):
        yield config.problem("proxy_location", f"is unknown; use {' or '.join(_PROXY_LOCATIONS)}")
    if (config.number("target_capacity") or 0) > 100:
        yield config.problem("target_capacity", "is a percentage; use at most 100")
    for key, default in (("name", "default"), ("route_prefix", "/")):
        first_with: dict[str, int] = {}
        for index, application in _mappings(config.fields.get("applications")):
            value = application.get(key, default)
            if isinstance(value, str) and (first := first_with.setdefault(value, index)) != index:
                yield Problem(
                    f"{config.path}.applications[{index}].{key}",
                    f"{shown(value)} is also that of applications[{first}]; give each application its own",
                )


def _check_application(application: _Section) -> Iterator[Problem]:
    fields = application.fields
    if (path := fields.get("import_path")) is None:
        yield _required(application, "import_path")
    elif isinstance(path, str) and not _is_import_path(path):
        yield application.problem("import_path", "names no application; write it as module:application")
    if fields.get("name") == "":
        yield application.problem("name", "is empty; name the application, or remove the key")
    for key in ("host", "port"):
        if key in fields:
            yield application.problem(key, "cannot be set for one application; move it to http_options")
    match fields.get("runtime_env"):
        case {"working_dir": str(folder)} if ":" not in folder:
            yield Problem(
                f"{application.path}.runtime_env.working_dir",
                "is not a URI; give that of an archive, or remove it if the code is in the image",
            )


def _is_import_path(path: str) -> bool:
    module, _, attribute = path.rpartition(":" if ":" in path else ".")
    return bool(module and attribute) and ":" not in module


def _check_deployment(deployment: _Section) -> Iterator[Problem]:
    given = {key: value for key, value in deployment.fields.items() if value is not None}
    if "name" not in given:
        yield _required(deployment, "name")
    if given.get("num_replicas", "auto") != "auto":
        if (deployment.number("num_replicas") or 0) <= 0:
            yield deployment.problem("num_replicas", "is not a usable count; write 1 or more, or auto")
        elif "autoscaling_config" in given:
            yield deployment.problem(
                "num_replicas", "conflicts with autoscaling_config; remove it or write auto"
            )
    if (queued := deployment.number("max_queued_requests")) is not None and queued < 1 and queued != -1:
        yield deployment.problem("max_queued_requests", "is too low; use 1 or more, or -1 for no limit")
    if "max_replicas_per_node" in given and "placement_group_bundles" in given:
        yield deployment.problem(
            "max_replicas_per_node", "conflicts with placement_group_bundles; remove one"
        )


def _check_replica_bounds(scaling: _Section) -> Iterator[Problem]:
    for low, high in itertools.combinations(("min_replicas", "initial_replicas", "max_replicas"), 2):
        lower, upper = scaling.number(low), scaling.number(high)
        if lower is not None and upper is not None and lower // 1 > upper:
            yield scaling.problem(low, f"{lower:g} is above {high} ({upper:g}); lower it, or raise {high}")
