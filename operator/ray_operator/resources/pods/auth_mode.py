"""Chooses how a cluster's Pods authenticate, and recognises what a running Pod was given."""

from collections.abc import Iterable

from ray_api import annotations
from ray_api.meta import Json
from ray_api.queries import image_ray_version, ray_container, version_in_tag
from ray_api.raycluster import AuthOptions, RayCluster
from ray_api.versions import TOKEN_AUTH, TOKEN_BY_DEFAULT, at_least, parse_version
from ray_operator.kube.views import Pod
from ray_operator.resources import names
from ray_operator.resources.pods.containers import starts_ray_itself
from ray_operator.settings import Settings
from ray_operator.state import stored
from ray_operator.state.stored import AuthMode

MODE, TOKEN, TOKEN_PATH = "RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"
KUBERNETES_TOKEN = "RAY_ENABLE_K8S_TOKEN_AUTH"
OPEN_METRICS = "RAY_AUTH_SKIP_METRICS"
TOKEN_KEY = "auth_token"
TOKEN_FOLDER = "/var/run/secrets/ray.io/auth"
TOKEN_FILE = f"{TOKEN_FOLDER}/{TOKEN_KEY}"
WITH_TOKEN = (AuthMode.TOKEN, AuthMode.OFFERED)


def mode_of(cluster: RayCluster, settings: Settings) -> AuthMode:
    """Returns the mode in `authOptions`, or else the one that the cluster keeps, or else the default."""
    if options := cluster.spec.auth_options:
        return {"token": AuthMode.TOKEN, "disabled": AuthMode.DISABLED}.get(
            options.mode or "", AuthMode.UNSET
        )
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState)
    return state.auth.mode if state and state.auth else default_mode(cluster, settings)


def default_mode(cluster: RayCluster, settings: Settings) -> AuthMode:
    """Returns the mode of a new cluster that has no `authOptions`."""
    if has_own_setup(cluster, settings):
        return AuthMode.UNSET
    version, own_mode = ray_version(cluster), MODE in users_variables(cluster, settings)
    if settings.default_auth_mode and not own_mode:
        too_old = settings.default_auth_mode == "token" and version and not at_least(version, TOKEN_AUTH)
        return AuthMode.UNSET if too_old else AuthMode(settings.default_auth_mode)
    if not version:
        # Only our own start command can hide the token from the versions that mishandle it.
        return AuthMode.UNSET if _has_own_start(cluster, settings) else AuthMode.OFFERED
    if not at_least(version, TOKEN_BY_DEFAULT):
        return AuthMode.UNSET
    # A variable of ours would outrank a mode that comes from `envFrom`.
    return AuthMode.OFFERED if own_mode or _head(cluster).get("envFrom") else AuthMode.TOKEN


def ray_version(cluster: RayCluster) -> str | None:
    """Returns the version in the tag of an official image, or else `rayVersion` if that is a version."""
    declared = cluster.spec.ray_version
    return image_ray_version(cluster.spec) or (declared if parse_version(declared) else None)


def users_variables(cluster: RayCluster, settings: Settings) -> dict[str, Json]:
    """Returns the authentication variables that the user gave the head, by name."""
    defaults = () if cluster.spec.auth_options else settings.pod_defaults.env
    given = (*defaults, *(_head(cluster).get("env") or ()))
    return {
        each["name"]: each for each in given if each["name"] in (MODE, TOKEN, TOKEN_PATH, KUBERNETES_TOKEN)
    }


def has_own_setup(cluster: RayCluster, settings: Settings) -> bool:
    """Whether the user's variables supply a token or switch authentication off."""
    own = users_variables(cluster, settings)
    return bool(own.keys() - {MODE}) or _literal_mode(own) == "disabled"


def secret_name(cluster: str, mode: AuthMode, options: AuthOptions | None) -> str | None:
    """Returns the name of the Secret that contains the token, or None if no Secret is used."""
    if mode not in WITH_TOKEN or (options and options.enable_k8s_token_auth):
        return None
    return (options and options.secret_name) or names.short(cluster)


def mode_in(pod: Pod, cluster: str) -> AuthMode:
    """Returns the mode that an operator gave the Pod. A token from any other source counts as unset."""
    env = pod.ray_container.variables()
    if _literal_mode(env) == "disabled":
        return AuthMode.DISABLED
    if token_in(pod, cluster) != (names.short(cluster), TOKEN_KEY):
        return AuthMode.UNSET
    return AuthMode.TOKEN if _literal_mode(env) == "token" else AuthMode.OFFERED


def token_in(pod: Pod, cluster: str) -> str | tuple[str, str] | None:
    """Returns the Pod's token, or the name and key of the Secret that has it. None if it has none."""
    env = pod.ray_container.variables()
    if _literal_mode(env) == "disabled":
        return None
    match env.get(TOKEN), env.get(TOKEN_PATH, {}).get("value"):
        case {"valueFrom": {"secretKeyRef": {"name": str(name), "key": str(key)}}}, _:
            return name, key
        case {"value": str(token)}, _:
            return token
        case _, path if path == TOKEN_FILE:
            return names.short(cluster), TOKEN_KEY
    return None


def is_waived(cluster: RayCluster, settings: Settings) -> bool:
    """Whether the user has chosen to do without a token."""
    options, own = cluster.spec.auth_options, _literal_mode(users_variables(cluster, settings))
    return "disabled" in (own, options.mode if options else settings.default_auth_mode)


def was_given_token(pod: Pod, cluster: RayCluster, settings: Settings) -> bool:
    """Whether an operator gave the Pod its token. A template or a webhook would give the next Pod one too."""
    if has_own_setup(cluster, settings):
        return False
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState)
    return bool(state and state.token_auth) or mode_in(pod, cluster.metadata.name) in WITH_TOKEN


def why_open(cluster: RayCluster, settings: Settings, mode: AuthMode, heads: Iterable[Pod]) -> str:
    """Returns what to do so that the running heads, and the next one in `mode`, demand a token, if any."""
    planned, version = _literal_mode(users_variables(cluster, settings)) or mode, ray_version(cluster)
    too_old = version and not at_least(version, TOKEN_AUTH)
    if too_old or not _demands_token(planned, _head(cluster).get("image") or ""):
        return "set authOptions.mode to token, or to disabled if something else protects the cluster"
    for pod in heads:
        if not has_token(pod):
            return f"replace the head Pod {pod.name}, which started without the token of authOptions"
    return ""


def has_token(pod: Pod) -> bool:
    return _demands_token(_literal_mode(pod.ray_container.variables()), pod.ray_container.image)


def _demands_token(mode: str, image: str) -> bool:
    """Without a mode it depends on Ray's version. Only an official tag is trusted for that."""
    version = version_in_tag(image)
    if mode == AuthMode.TOKEN:
        return version is None or at_least(version, TOKEN_AUTH)
    return mode != AuthMode.DISABLED and at_least(version, TOKEN_BY_DEFAULT)


def _literal_mode(env: dict[str, Json]) -> str:
    return str(env.get(MODE, {}).get("value", "")).lower()


def _head(cluster: RayCluster) -> Json:
    return ray_container(cluster.spec.head_group_spec.template)


def _has_own_start(cluster: RayCluster, settings: Settings) -> bool:
    on_template = (cluster.spec.head_group_spec.template.get("metadata") or {}).get("annotations") or {}
    every = (cluster.metadata.annotations, on_template, settings.pod_defaults.annotations)
    return starts_ray_itself(_head(cluster)) or any(map(annotations.keeps_commands, every))
