"""Rules for GCS fault tolerance with the `rocksdb` backend."""

from collections.abc import Iterator, Mapping

from ray_api.alpha import ACCESS_MODES, CLAIM_POLICIES, GCS_ENV, GCS_FOLDER, GCS_VOLUME, GcsStorage
from ray_api.problems import Problem
from ray_api.quantity import parse_quantity
from ray_api.queries import gcs_storage
from ray_api.raycluster import RayClusterSpec
from ray_api.validation import reserved, shapes, syntax
from ray_api.versions import ROCKSDB, parse_version

_FEATURE = "the rocksdb backend"


def check(spec: RayClusterSpec, pods: Mapping[str, shapes.PodSpec], root: str) -> Iterator[Problem]:
    options, path = spec.gcs_fault_tolerance_options, f"{root}.gcsFaultToleranceOptions"
    assert options is not None
    for field, value in (
        ("redisAddress", options.redis_address),
        ("redisUsername", options.redis_username),
        ("redisPassword", options.redis_password),
        ("externalStorageNamespace", options.external_storage_namespace),
    ):
        if value:
            yield Problem(f"{path}.{field}", "is only for the redis backend; remove it")
    storage = gcs_storage(spec)
    yield from _check_claim(storage, f"{path}.storage")
    if storage.sub_path and (storage.sub_path.startswith("/") or ".." in storage.sub_path.split("/")):
        yield Problem(f"{path}.storage.subPath", "leaves the volume; use a relative path without '..'")
    head_path = f"{root}.headGroupSpec.template.spec"
    if head := pods.get(head_path):
        yield from _check_head(head, head_path)


def warnings(spec: RayClusterSpec) -> Iterator[Problem]:
    """Warns if Ray is too old for RocksDB. It is no error, as `rayVersion` often lags behind the image."""
    if parse_version(spec.ray_version):
        yield from syntax.check_ray_version(
            spec.ray_version, ROCKSDB, "spec.gcsFaultToleranceOptions.backend"
        )


def _check_claim(storage: GcsStorage, path: str) -> Iterator[Problem]:
    yield from syntax.check_choice(storage.deletion_policy, CLAIM_POLICIES, f"{path}.deletionPolicy")
    for field, name in (("claimName", storage.claim_name), ("storageClassName", storage.storage_class_name)):
        if name and not syntax.is_dns_name(name):
            remedy = "use lower-case letters, digits, '-' or '.'"
            yield Problem(f"{path}.{field}", f"{syntax.shown(name)} is not an object's name; {remedy}")
    if storage.claim_name:
        if storage.size is not None or storage.storage_class_name is not None or storage.access_modes:
            remedy = "remove it, or remove size, storageClassName and accessModes"
            yield Problem(f"{path}.claimName", f"names a claim that the operator never changes; {remedy}")
        return
    for index, mode in enumerate(storage.access_modes):
        yield from syntax.check_choice(mode, ACCESS_MODES, f"{path}.accessModes[{index}]")
    try:
        if storage.size is not None and parse_quantity(storage.size) <= 0:
            yield Problem(f"{path}.size", "is not above zero; use a size such as 1Gi")
    except ValueError as error:
        yield Problem(f"{path}.size", str(error))


def _check_head(head: shapes.PodSpec, path: str) -> Iterator[Problem]:
    ray, ray_path = head.containers[0], f"{path}.containers[0]"
    yield from reserved.check_env(ray.env, GCS_ENV, ray_path, _FEATURE)
    yield from reserved.check_mounts(ray.volume_mounts, GCS_VOLUME, GCS_FOLDER, ray_path, _FEATURE)
    for index, volume in enumerate(head.volumes):
        if volume.name == GCS_VOLUME:
            message = f"{GCS_VOLUME} is the volume that {_FEATURE} adds; use another name"
            yield Problem(f"{path}.volumes[{index}].name", message)
