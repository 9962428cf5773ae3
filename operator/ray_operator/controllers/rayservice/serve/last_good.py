"""A cluster's last good Serve config: the last one seen running, kept in a Secret that it owns.

Beside it, the Secret keeps the config that a rollback of an edit in place would restore.
"""

import gzip
import zlib

import msgspec

from controller_runtime.objects import is_controlled_by
from ray_api.raycluster import RayCluster
from ray_api.serve_config import ServeConfig, as_config
from ray_operator.controllers.rayservice.serve.scaling import unscaled_digest
from ray_operator.controllers.rayservice.steps import ServiceStep
from ray_operator.kube.kinds import SECRET
from ray_operator.kube.views import Secret
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.limits import check_decoding_cost
from ray_operator.reconcile.plan import Patch, Step
from ray_operator.resources import names, secrets
from ray_operator.state.stored import ClusterRecord, Release

_LARGEST, _LARGEST_SECRET = 16 * 2**20, 2**20
_KEYS = (secrets.SERVE_CONFIG_KEY, secrets.PREVIOUS_SERVE_CONFIG_KEY)


class _Outline(msgspec.Struct):
    """What every config that has run contains. Anything else in the Secret is treated as lost."""

    applications: list[dict[str, msgspec.Raw]]


def belongs_to_cluster(secret: Secret, cluster: RayCluster) -> bool:
    return is_controlled_by(secret, cluster) or secrets.is_orphan_of(secret, cluster)


def find(secret: Secret | None, cluster: RayCluster, digest: str) -> ServeConfig | None:
    """Returns the config with this digest, whether it is the last good one or the one before."""
    configs = (read(secret, cluster, key) for key in _KEYS if digest)
    return next((each for each in configs if each and each.digest == digest), None)


def read(
    secret: Secret | None, cluster: RayCluster, key: str = secrets.SERVE_CONFIG_KEY
) -> ServeConfig | None:
    if secret is None or not belongs_to_cluster(secret, cluster):
        return None
    reader = zlib.decompressobj(wbits=31)
    try:
        encoded = reader.decompress(secret.data.get(key, b""), _LARGEST)
        check_decoding_cost(encoded)  # Anyone who can edit the Secret can put anything in it.
        msgspec.json.decode(encoded, type=_Outline)
    except (zlib.error, RayError, msgspec.DecodeError, RecursionError):
        return None
    return as_config(encoded) if reader.eof else None


def save(secret: Secret | None, cluster: RayCluster, config: ServeConfig, *, keep: str = "") -> Step:
    """Returns the step that saves the config. The one with the digest `keep` stays too, if both fit."""
    name = names.serve_config_secret(cluster.metadata.name)
    data = {secrets.SERVE_CONFIG_KEY: gzip.compress(config.json, mtime=0)}
    key = ServiceStep.SAVE_CONFIG.key(name)
    if secret:
        kept = find(secret, cluster, keep) if keep != config.digest else None
        previous = gzip.compress(kept.json, mtime=0) if kept else b""
        fits = 0 < len(previous) <= _LARGEST_SECRET - len(data[secrets.SERVE_CONFIG_KEY])
        both = data | {secrets.PREVIOUS_SERVE_CONFIG_KEY: previous if fits else None}
        patch = {"metadata": secrets.ownership(cluster), "data": both}
        return Step(key, "Update", "", [Patch(SECRET, secret, patch)])
    return Step(key, "Create", "", [secrets.creation(cluster, name, data)])


def to_restore(release: Release | None, record: ClusterRecord | None) -> str:
    """Returns the digest of the config before an edit that is rolled back, until it runs again."""
    if not (record and release and release.rolled_back):
        return ""
    is_back = record.last_good_config == unscaled_digest(record.sent_config) == release.previous_config
    return "" if is_back else release.previous_config
