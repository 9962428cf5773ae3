"""Recognises the Deployment of KubeRay or of this operator, and reads its settings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from controller_runtime.errors import FatalError
from ray_api.meta import Json
from ray_operator.command import flags
from ray_operator.command.options import Options
from ray_operator.command.parsing import UsageError

_NAME, _COMPONENT = "app.kubernetes.io/name", "app.kubernetes.io/component"
# Mirrors and vendors keep these words in the image's name.
_KUBERAY_IMAGE = re.compile(r"kuberay[/-]operator")
_SETTING = re.compile("CLUSTER_DOMAIN|ENABLE_|RAYCLUSTER_|USE_INGRESS_")
_REFERENCE = re.compile(r"\$\((\w+)\)")


@dataclass(frozen=True, kw_only=True)
class Setup:
    options: Options
    environ: Mapping[str, str]
    unread: tuple[str, ...] = ()
    """The sources of settings that could not be read."""


def is_ours(deployment: Json) -> bool:
    labels = deployment["metadata"].get("labels") or {}
    named = labels.get(_NAME, deployment["metadata"].get("name"))
    return (named == "ray-operator" or is_from_our_chart(deployment)) and not _kuberay_containers(deployment)


def is_from_our_chart(obj: Json) -> bool:
    """Return whether our chart made the object. It has KubeRay's name and labels, except for this one."""
    chart = (obj["metadata"].get("labels") or {}).get("helm.sh/chart", "")
    return str(chart).startswith("ray-operator-")


def is_kuberays(deployment: Json) -> bool:
    labels = deployment["metadata"].get("labels") or {}
    labelled = "kuberay-operator" in (labels.get(_NAME), labels.get(_COMPONENT))
    return (labelled or bool(_kuberay_containers(deployment))) and not is_ours(deployment)


def config_source(deployment: Json) -> tuple[str, str] | None:
    """Return the ConfigMap name and key of the file that `--config` names, or None."""
    with suppress(FatalError):
        path = PurePosixPath(getattr(flags.parser().parse_leniently(_arguments(deployment))[0], "config", ""))
        volumes = {volume["name"]: volume for volume in _pod(deployment).get("volumes") or ()}
        for mount in _container(deployment).get("volumeMounts") or ():
            source = volumes.get(mount["name"], {}).get("configMap")
            if source and path.is_relative_to(mount["mountPath"]):
                file = str(PurePosixPath(mount.get("subPath", ""), path.relative_to(mount["mountPath"])))
                keys = {item["path"]: item["key"] for item in source.get("items") or ()}
                return source["name"], keys.get(file, file)
    return None


def setup(deployment: Json, config: str | None) -> Setup:
    """Return the Deployment's settings.

    `config` is the text that `config_source` points to. Options that cannot be read keep their defaults.
    """

    def read(path: str) -> str:
        if config is None:
            raise FatalError(f"--config {path} is not in a ConfigMap that can be read")
        return config

    unread = ["variables from envFrom"] if _container(deployment).get("envFrom") else []
    indirect = [each["name"] for each in _container(deployment).get("env") or () if "valueFrom" in each]
    unread += [f"{name} from valueFrom" for name in indirect if _SETTING.match(name)]
    try:
        options = Options.from_flags(flags.parser().parse_leniently(_arguments(deployment))[0], read)
    except FatalError as error:
        options = Options()
        unread.append(f"its flags ({error.problem if isinstance(error, UsageError) else error})")
    return Setup(options=options, environ=_environ(deployment), unread=tuple(unread))


def our_setup_among(objects: Sequence[Json]) -> Setup:
    """Return the settings of this operator's Deployment, or raise LookupError if it is not in `objects`.

    The objects come from files, so they may be malformed.
    """
    deployment = next((each for each in objects if each.get("kind") == "Deployment" and is_ours(each)), None)
    if deployment is None:
        raise LookupError("no Deployment of ray-operator")
    name, key = config_source(deployment) or ("", "")
    maps = {each["metadata"]["name"]: each for each in objects if each.get("kind") == "ConfigMap"}
    return setup(deployment, maps.get(name, {}).get("data", {}).get(key))


def _pod(deployment: Json) -> Json:
    pod: Json = deployment["spec"]["template"]["spec"]
    return pod


def _kuberay_containers(deployment: Json) -> list[Json]:
    return [each for each in _pod(deployment)["containers"] if _KUBERAY_IMAGE.search(each.get("image", ""))]


def _container(deployment: Json) -> Json:
    return (_kuberay_containers(deployment) or _pod(deployment)["containers"])[0]


def _environ(deployment: Json) -> dict[str, str]:
    environ = {}
    for variable in _container(deployment).get("env") or ():
        if "valueFrom" not in variable:
            environ[variable["name"]] = str(variable.get("value", ""))
        elif variable["valueFrom"].get("fieldRef", {}).get("fieldPath") == "metadata.namespace":
            environ[variable["name"]] = deployment["metadata"].get("namespace", "")
    return environ


def _arguments(deployment: Json) -> list[str]:
    container, environ = _container(deployment), _environ(deployment)
    words = [*(container.get("command") or ())[1:], *(container.get("args") or ())]
    return [
        _REFERENCE.sub(lambda match: environ.get(match[1], match[0]), str(word))
        for word in words
        if word not in ("-h", "-help", "--help")
    ]
