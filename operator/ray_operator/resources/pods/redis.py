"""Configures Pods for GCS fault tolerance, which stores the head's state in Redis."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ray_api import annotations
from ray_api.meta import Json
from ray_api.queries import env_value, ray_container, uses_redis
from ray_api.raycluster import RayCluster, RedisCredential
from ray_api.validation import shapes
from ray_operator.resources import names
from ray_operator.resources.pods.containers import add_missing, append, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.shell import word
from ray_operator.state import stored

_NAMESPACE = "RAY_external_storage_namespace"
_ADDRESS = "RAY_REDIS_ADDRESS"
_PASSWORD = "REDIS_PASSWORD"
_QUOTED_PASSWORD = "REDIS_PASSWORD_QUOTED"
_DEFAULT_PORT = 6379
_UNKNOWN_SERVER = re.compile(r"\.|localhost\.|127\.|\[|.*\$\(")
_REFERENCE = re.compile(r"\$\([A-Za-z_][\w.-]*\)")
_SHELL_VARIABLE = re.compile(r'"?\$\{?[A-Za-z_]\w*\}?"?')


class Storage(NamedTuple):
    """A Redis address and storage namespace. Two clusters with equal values share their state."""

    address: str
    namespace: str

    @property
    def names_a_server(self) -> bool:
        """Whether the address means the same in every Pod. A sidecar's or a variable's does not."""
        return not _UNKNOWN_SERVER.match(self.address)


def storage_namespace(cluster: RayCluster) -> str:
    """Return the namespace that the user set, or else the cluster's UID from before any restore."""
    if configured := configured_namespace(cluster):
        return configured
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState)
    if state and state.storage and state.storage.cluster == full_name(cluster):
        return state.storage.namespace or cluster.metadata.uid
    return cluster.metadata.uid


def configured_namespace(cluster: RayCluster) -> str | None:
    options = cluster.spec.gcs_fault_tolerance_options
    annotated = cluster.metadata.annotations.get(annotations.EXTERNAL_STORAGE_NAMESPACE)
    return (options.external_storage_namespace if options else None) or annotated or None


def full_name(cluster: RayCluster) -> str:
    return f"{cluster.metadata.namespace}/{cluster.metadata.name}"


def storage(cluster: RayCluster) -> Storage | None:
    """Return where the head stores its state, for comparison. None without Redis or a valid template."""
    if not uses_redis(cluster.spec, cluster.metadata.annotations):
        return None
    # This runs for every cluster of every namespace, so it validates no more than it reads.
    if not shapes.read_pod(cluster.spec.head_group_spec.template, "", []):
        return None
    head = ray_container(cluster.spec.head_group_spec.template)
    options = cluster.spec.gcs_fault_tolerance_options
    address = (options.redis_address if options else env_value(head, _ADDRESS)) or ""
    host, _, port = address.rpartition("://")[2].rpartition("@")[2].partition(":")
    if "." not in host:
        host += f".{cluster.metadata.namespace}"
    namespace = env_value(head, _NAMESPACE) or _namespace_source(cluster, head) or storage_namespace(cluster)
    return Storage(f"{host.partition('.svc')[0]}:{port or _DEFAULT_PORT}", namespace)


def _namespace_source(cluster: RayCluster, head: Json) -> str | None:
    """Describe the ConfigMap or Secret key that supplies the storage namespace, if any.

    The operator does not read the value, so it compares clusters by this description.
    """
    entry: Json = next((each for each in reversed(head.get("env") or ()) if each["name"] == _NAMESPACE), {})
    for field, kind in (("configMapKeyRef", "ConfigMap"), ("secretKeyRef", "Secret")):
        if source := (entry.get("valueFrom") or {}).get(field):
            return f"<key {source.get('key')} of {kind} {cluster.metadata.namespace}/{source.get('name')}>"
    return None


def _credentials(pod_context: PodContext) -> dict[str, RedisCredential]:
    options = pod_context.spec.gcs_fault_tolerance_options
    given = {"username": options.redis_username, "password": options.redis_password} if options else {}
    return {key: credential for key, credential in given.items() if credential is not None}


def start_parameters(pod_context: PodContext) -> dict[str, str]:
    return {f"redis-{key}": f'"$REDIS_{key.upper()}"' for key in _credentials(pod_context)}


def secret_values(cluster: RayCluster) -> dict[str, bytes]:
    """Return the head's variables that hold a password as the spec wrote it, and so go into a Secret."""
    head, given = cluster.spec.head_group_spec, {}
    if options := cluster.spec.gcs_fault_tolerance_options:
        password, address = options.redis_password, options.redis_address or ""
        given[_PASSWORD] = password.value if password and not password.value_from else ""
        given[_ADDRESS] = address if "@" in address else ""
    elif env_value(ray_container(head.template), _PASSWORD) is None:
        parameter = head.ray_start_params.get("redis-password", "")
        given[_PASSWORD] = "" if _SHELL_VARIABLE.fullmatch(parameter) else parameter
        given[_QUOTED_PASSWORD] = word(parameter) if word(parameter) != parameter else ""
    # Kubernetes expands `$(NAME)` and reduces `$$` in a Pod's spec, but not in a Secret.
    return {
        name: text.replace("$$", "$").encode()
        for name, text in given.items()
        if text and not _REFERENCE.search(text)
    }


def hidden_parameters(pod_context: PodContext, quote: Callable[[str], str]) -> dict[str, str]:
    """Return what replaces a password in `rayStartParams`. Kubernetes fills it in as the container starts."""
    if not pod_context.uses_redis or pod_context.spec.gcs_fault_tolerance_options:
        return {}
    given = pod_context.spec.head_group_spec.ray_start_params.get("redis-password", "")
    name = _PASSWORD if quote(given) == given else _QUOTED_PASSWORD
    return {"redis-password": f"$({name})"} if name in secret_values(pod_context.cluster) else {}


def configure_head(pod_context: PodContext, container: Json) -> None:
    add_missing(container, "env", [variable(_NAMESPACE, storage_namespace(pod_context.cluster))])
    if options := pod_context.spec.gcs_fault_tolerance_options:
        append(container, "env", [variable(_ADDRESS, options.redis_address or "")])
        for key, credential in _credentials(pod_context).items():
            source = {"value": credential.value, "valueFrom": credential.value_from}
            entry = {
                "name": f"REDIS_{key.upper()}",
                **{name: value for name, value in source.items() if value},
            }
            append(container, "env", [entry])
    elif (password := pod_context.spec.head_group_spec.ray_start_params.get("redis-password")) is not None:
        add_missing(container, "env", [variable(_PASSWORD, password)])
    secret, hidden = names.redis_secret(pod_context.name), secret_values(pod_context.cluster)
    add_missing(container, "env", [{"name": name} for name in hidden])
    container["env"] = [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}}
        if (name := each["name"]) in hidden
        else each
        for each in container["env"]
    ]


def configure_worker(container: Json) -> None:
    add_missing(container, "env", [variable("RAY_gcs_rpc_server_reconnect_timeout_s", "600")])
