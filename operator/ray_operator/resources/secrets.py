"""The Secrets that the operator creates for a cluster: its token, and its last good Serve config."""

import re

from controller_runtime.objects import controller_of, owner_reference
from ray_api import labels
from ray_api.meta import Json
from ray_api.raycluster import RayCluster
from ray_operator.kube.kinds import RAY_CLUSTER, SECRET
from ray_operator.kube.views import Secret
from ray_operator.reconcile.plan import Create
from ray_operator.resources import names
from ray_operator.resources.pods.auth_mode import TOKEN_KEY

TLS_KEYS = ("tls.crt", "tls.key", "ca.crt")
SERVE_CONFIG_KEY = "config.v1.json.gz"
PREVIOUS_SERVE_CONFIG_KEY = "previous.v1.json.gz"
_GENERATED_TOKEN = re.compile(rb"[A-Za-z0-9+/]{43}=")  # 32 bytes in base64, as KubeRay's are too.


def ownership(cluster: RayCluster) -> Json:
    """Returns the metadata that marks a Secret as the cluster's."""
    return {
        "labels": {labels.CLUSTER: cluster.metadata.name},
        "ownerReferences": [owner_reference(RAY_CLUSTER, cluster)],
    }


def creation(cluster: RayCluster, name: str, data: dict[str, bytes]) -> Create:
    metadata = {"name": name, "namespace": cluster.metadata.namespace, **ownership(cluster)}
    return Create(SECRET, {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})


def is_orphan_of(secret: Secret, cluster: RayCluster) -> bool:
    """Whether the Secret has no owner, and has the name, label and content that an operator gives it."""
    name, cluster_name = secret.metadata.name, cluster.metadata.name
    if controller_of(secret) or secret.metadata.labels.get(labels.CLUSTER) != cluster_name:
        return False
    if name == names.serve_config_secret(cluster_name):
        return SERVE_CONFIG_KEY in secret.data
    options = cluster.spec.auth_options
    return (
        name == names.short(cluster_name)
        and not (options and options.secret_name == name)
        and secret.data.keys() == {TOKEN_KEY}
        and _GENERATED_TOKEN.fullmatch(secret.data[TOKEN_KEY]) is not None
    )
