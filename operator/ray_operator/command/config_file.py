"""KubeRay's `config.ray.io/v1alpha1` Configuration file."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import msgspec

from controller_runtime.errors import FatalError
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.validation import decode_problem, shapes, syntax
from ray_api.yaml_loader import RepeatedKey, load_documents
from ray_operator.command import parsing
from ray_operator.settings import PodDefaults

_HEADER = {"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration"}
_MAX_BYTES = 2**20
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _NodeEventForwarder(msgspec.Struct, frozen=True):
    enabled: bool | None = None


class Configuration(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """The keys of the config file. As in KubeRay, an empty string or a zero selects the default."""

    api_version: str
    kind: str
    metrics_addr: str = ""
    probe_addr: str = ""
    enable_leader_election: bool = True
    leader_election_namespace: str = ""
    watch_namespace: str = ""
    reconcile_concurrency: _Count = 0
    qps: float = 0
    burst: _Count = 0
    enable_metrics: bool = False
    use_kubernetes_proxy: bool = False
    log_file: str = ""
    log_stdout_encoder: Literal["", "json", "console"] = ""
    log_file_encoder: Literal["", "json", "console"] = ""
    batch_scheduler: str = ""
    enable_batch_scheduler: bool = False
    default_auth_mode: Literal["", "token", "disabled"] = ""
    collector_image: str = ""
    allowed_node_labels: tuple[str, ...] = ()
    node_event_forwarder: _NodeEventForwarder = _NodeEventForwarder()
    head_sidecar_containers: tuple[Json, ...] = ()
    worker_sidecar_containers: tuple[Json, ...] = ()
    default_container_envs: tuple[Json, ...] = ()
    default_pod_labels: dict[str, str] = {}
    default_pod_annotations: dict[str, str] = {}


KEYS = [field.encode_name for field in msgspec.structs.fields(Configuration)]


def read(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise FatalError(f"cannot use --config {path}: it is larger than 1 MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise FatalError(f"cannot read --config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FatalError(f"cannot read --config {path}: it is not UTF-8 text") from None


def parse(text: str, path: str) -> tuple[dict[str, Any], list[str]]:
    """Return the file's values, keyed by `Options` field name, and a warning for each unknown key.

    A key that is probably a typo is an error, since the default could be to watch all namespaces.
    """
    try:
        document = _only_document(text)
        given = {key: value for key, value in document.items() if value is not None}
        file = msgspec.convert(given, Configuration)
        if problems := _problems(file):
            raise ValueError(problems[0])
        values = _values(file)
    except msgspec.ValidationError as error:
        raise FatalError(f"cannot use --config {path}: {decode_problem(str(error))}") from None
    except ValueError as error:
        raise FatalError(f"cannot use --config {path}: {error}") from None
    unknown = [key for key in document if key not in KEYS]
    return values, [f"{path}: ignoring unknown key {key}{parsing.suggestion(key, KEYS)}" for key in unknown]


def _only_document(text: str) -> Json:
    def refuse(repeated: RepeatedKey) -> NoReturn:
        raise ValueError(
            f"the key {repeated.key[:70]!r} is already on line {repeated.earlier_line}; keep one"
        )

    documents = filter(None, load_documents(text, max_bytes=_MAX_BYTES, on_repeated_key=refuse))
    document = next(documents, None)
    if not isinstance(document, dict) or not _HEADER.items() <= document.items():
        raise ValueError("it must start with apiVersion: config.ray.io/v1alpha1 and kind: Configuration")
    if next(documents, None):
        raise ValueError("it has a second YAML document; remove the --- so that all keys are in one")
    _check_spelling(document, KEYS)
    return document


def _check_spelling(mapping: Json, known: Collection[str], path: str = "") -> None:
    for key in mapping:
        if meant := parsing.misspelt(key, known):
            raise ValueError(f"{path}{key[:70]} is not a key; write {meant}, or remove it")


def _values(file: Configuration) -> dict[str, Any]:
    pod_defaults = PodDefaults(
        head_sidecars=file.head_sidecar_containers,
        worker_sidecars=file.worker_sidecar_containers,
        env=file.default_container_envs,
        labels=file.default_pod_labels,
        annotations=file.default_pod_annotations,
    )
    values = {
        **msgspec.structs.asdict(file),
        "watch_namespace": _parsed("watchNamespace", parsing.namespaces, file.watch_namespace),
        "leader_election_namespace": _parsed(
            "leaderElectionNamespace", parsing.namespace, file.leader_election_namespace
        ),
        "collector_image": _parsed("collectorImage", parsing.image, file.collector_image),
        "enable_node_event_forwarder": file.node_event_forwarder.enabled,
        "qps": max(file.qps, 0),
        "pod_defaults": pod_defaults,
    }
    return {name: value for name, value in values.items() if value or value is False}


def _parsed(key: str, parse_flag: Callable[[str], object], text: str) -> object:
    """Parse a value as its flag is parsed, and name the key in an error."""
    try:
        return parse_flag(text)
    except ArgumentTypeError as error:
        raise ValueError(f"{key}: {error}") from None


def _problems(file: Configuration) -> list[Problem]:
    """Validate the Pod defaults at startup. Otherwise an error in them would make every Pod fail."""
    problems = list(syntax.check_labels(file.default_pod_labels, "defaultPodLabels"))
    # An annotation's key is like a label's, but for its case.
    keys = dict.fromkeys(map(str.lower, file.default_pod_annotations), "")
    problems += syntax.check_labels(keys, "defaultPodAnnotations")
    for index, variable in enumerate(file.default_container_envs):
        _check_spelling(variable, ("name", "value", "valueFrom"), f"defaultContainerEnvs[{index}].")
    for key, sidecars in (
        ("headSidecarContainers", file.head_sidecar_containers),
        ("workerSidecarContainers", file.worker_sidecar_containers),
    ):
        for index, sidecar in enumerate(sidecars):
            if container := shapes.read(sidecar, shapes.Container, f"{key}[{index}]", problems):
                shapes.check_quantities(container.resources, f"{key}[{index}].resources", problems)
                if not container.image:
                    problems.append(Problem(f"{key}[{index}].image", "is required"))
    shapes.read(file.default_container_envs, tuple[shapes.EnvVar, ...], "defaultContainerEnvs", problems)
    return problems
