"""The names of the objects that the operator creates. They match KubeRay's."""

import hashlib
import string
from collections.abc import Mapping
from typing import NamedTuple

from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_operator.kube.gateway_api import GATEWAY_SUFFIX, ROUTE_SUFFIX

_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # As for Kubernetes' generateName: it spells no words.
_SUFFIX_LENGTH = 5


def _tail(name: str, length: int, *, digit_may_lead: bool = False) -> str:
    """Returns the end of a name that is too long, changed to start with a legal character."""
    kept = name[-length:]
    unusable = string.punctuation + ("" if digit_may_lead else string.digits)
    return "r" + kept[1:] if kept[0] in unusable else kept


def derived_suffix(*seeds: str) -> str:
    """Returns a suffix that looks random, but is always the same for the same seeds."""
    data = hashlib.sha256("/".join(seeds).encode()).digest()
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in data[:_SUFFIX_LENGTH])


def is_derived_suffix(text: str) -> bool:
    """Whether this operator or KubeRay can have generated the suffix."""
    return len(text) == _SUFFIX_LENGTH and set(text) <= set(_ALPHABET)


def head_prefix(cluster: str) -> str:
    return f"{cluster[:50]}-head-"


def worker_prefix(cluster: str, group: str) -> str:
    return f"{cluster}-{group}"[:50].lower() + "-worker-"


def disruption_budget(cluster: str, group: str) -> str:
    return f"{worker_prefix(cluster, group)}budget-{derived_suffix(cluster, group)}"


def head_service(cluster: RayCluster) -> str:
    given = (cluster.spec.head_group_spec.head_service or {}).get("metadata") or {}
    return given.get("name") or default_head_service(cluster.metadata.name)


def default_head_service(owner: str) -> str:
    return f"{owner}-head-svc"


def serve_service(service: RayService) -> str:
    metadata = (service.spec.serve_service or {}).get("metadata")
    given = metadata.get("name") if isinstance(metadata, dict) else None
    return given if given and isinstance(given, str) else default_serve_service(service.metadata.name)


def default_serve_service(owner: str) -> str:
    return f"{owner}-serve-svc"


def backend_services(service: str) -> tuple[str, str]:
    """Returns the names of the two Services behind a RayService's HTTPRoute. KubeRay has no such Services."""
    return f"{service}-blue-svc", f"{service}-green-svc"


def gateway(service: str) -> str:
    return service + GATEWAY_SUFFIX


def http_route(service: str) -> str:
    return service + ROUTE_SUFFIX


def worker_service(cluster: str) -> str:
    return f"{cluster}-headless"


def ingress(cluster: str) -> str:
    return _tail(f"{cluster}-head-ingress", 50)


def routes(cluster: str, namespace: str) -> list[str]:
    """Returns the names that a cluster's Route may have, the preferred one first.

    OpenShift makes a DNS label of a Route's name and namespace, so the name is cut to fit. KubeRay's way of
    cutting comes first, but can give two clusters the same name, or leave none.
    """
    full, suffix = f"{cluster}-head-route", derived_suffix(cluster)
    cut = full[: max(51 - len(namespace), 0)]
    usual = [_tail(cut, 50)] if cut[-1:].isalnum() else []
    stem = full[: max(56 - len(namespace), 0)].rstrip("-.")
    return [*usual, f"{stem}-{suffix}" if stem else suffix]


def short(cluster: str) -> str:
    """Returns the name of the autoscaler's ServiceAccount, Role and RoleBinding, and of the token Secret."""
    return _tail(cluster, 50)


def redis_cleanup_job(cluster: str) -> str:
    return _tail(f"{cluster}-redis-cleanup", 63, digit_may_lead=True)


def other_redis_cleanup_job(cluster: RayCluster) -> str:
    """Returns the name for the clean-up Job when another Job has the usual one."""
    return redis_cleanup_job(f"{cluster.metadata.name}-{derived_suffix(cluster.metadata.uid)}")


def redis_secret(cluster: str) -> str:
    return f"{cluster}-redis-credentials"


def gcs_claim(cluster: str) -> str:
    return f"{cluster}-gcs-pvc"


def tls_secret(cluster: str, node_type: str) -> str:
    return f"ray-{node_type}-secret-{cluster}"


def serve_config_secret(cluster: str) -> str:
    return f"{cluster}-serve-config"


class PodNames(NamedTuple):
    """Gives random-looking names to new Pods, without drawing random numbers.

    A name stays reserved until a Pod has it. A create that is repeated after a lost reply then collides
    with the first, instead of making a second Pod.
    """

    seed: str
    """Random, and new for each reconcile."""
    reserved: Mapping[str, str]
    """The names that earlier reconciles chose and no Pod has yet, by slot."""

    def name(self, prefix: str, slot: str) -> str:
        """Returns the name for `slot`, which says what the name is for, such as a group and an index."""
        return self.reserved.get(slot) or prefix + derived_suffix(self.seed, slot)
