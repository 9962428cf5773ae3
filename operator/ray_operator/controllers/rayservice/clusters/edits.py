"""Finds the edits that need no new cluster, and applies them to a copy of a running cluster.

An edit is found by comparing the spec with what was last copied from it, never with the live cluster: the
autoscaler, queueing systems and admission webhooks write there too, and what they write stays.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ray_api.meta import Json
from ray_api.queries import target_replicas
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.clusters.hashes import (
    GROUPS,
    Path,
    is_unknown,
    key_of,
)
from ray_operator.controllers.rayservice.model import DecisionContext
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.resources.cluster_spec import spec_as_json
from ray_operator.state.stored import ClusterRecord

_SIZES = ("replicas", "minReplicas", "maxReplicas", "suspend")


class Edits(NamedTuple):
    cluster: Json
    """The cluster's metadata and spec, with the edits applied."""
    record: ClusterRecord
    """The cluster's record after the edits."""
    applied: Sequence[Path]
    """An added group is listed once, for all of its fields."""
    deferred: Sequence[Path]
    """The edits that wait, because the service was taken over and has not been edited since."""


def find(ctx: DecisionContext, desired: DesiredCluster, cluster: RayCluster, record: ClusterRecord) -> Edits:
    copy = as_json(cluster)
    appended = _append_groups(copy, ctx, desired, record)
    edited = [path for path in _edited(desired, record) if key_of(path) not in record.held]
    edited = [path for path in edited if _root(copy, path) is not None]
    elsewhere = [path for path in edited if not _in_groups(path, appended)]
    deferred = elsewhere if ctx.owner.awaiting_edit else []
    due = [path for path in edited if path not in deferred]
    for path in due:
        _assign(copy, path, desired.in_place_fields.get(path))
    due_keys = [key_of(path) for path in due]
    in_place = {key: value for key, value in record.in_place_hashes.items() if key not in due_keys}
    in_place.update((key, desired.in_place_hashes[key]) for key in due_keys if key in desired.in_place_hashes)
    hashes = desired.upgrade_hashes if desired.fits(record) else record.upgrade_hashes
    return Edits(
        cluster=copy,
        record=replace(record, upgrade_hashes=hashes, in_place_hashes=in_place),
        applied=[*(("spec", GROUPS, name) for name in appended), *(() if deferred else elsewhere)],
        deferred=deferred,
    )


def noting_held(
    ctx: DecisionContext, desired: DesiredCluster, cluster: RayCluster, record: ClusterRecord
) -> ClusterRecord:
    """Returns the record with the sizes that would shrink a group, and are still as at a takeover."""
    if not (record.held or ctx.owner.awaiting_edit):
        return record
    config = ctx.service.spec.ray_cluster_config
    live = {group.group_name: group for group in cluster.spec.worker_group_specs}
    held: dict[str, str] = {}
    for group in (each for each in config.worker_group_specs if each.group_name in live):
        running = live[group.group_name]
        asked = replace(group, replicas=running.replicas) if config.enable_in_tree_autoscaling else group
        if target_replicas(asked) < target_replicas(running):
            keys = (key_of(("spec", GROUPS, group.group_name, name)) for name in _SIZES)
            held |= {key: desired.in_place_hashes.get(key, "") for key in keys}
    unedited = held.items() if ctx.owner.awaiting_edit else held.items() & record.held.items()
    copied = record.in_place_hashes
    return replace(
        record, held={key: value for key, value in sorted(unedited) if value != copied.get(key, "")}
    )


def as_json(cluster: RayCluster) -> Json:
    """Returns a deep copy, since the cluster belongs to the cache."""
    return {"metadata": _copied(cluster.metadata), "spec": spec_as_json(cluster.spec)}


def _copied(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _append_groups(
    cluster: Json, ctx: DecisionContext, desired: DesiredCluster, record: ClusterRecord
) -> list[str]:
    if not desired.fits(record):
        return []
    present = {group["groupName"] for group in cluster["spec"].get(GROUPS, ())}
    groups = spec_as_json(ctx.service.spec.ray_cluster_config).get(GROUPS, [])
    tail = groups[len(record.upgrade_hashes) - 1 :]
    added = [group for group in tail if group["groupName"] not in present]
    if added:
        cluster["spec"].setdefault(GROUPS, []).extend(added)
    return [group["groupName"] for group in added]


def _edited(desired: DesiredCluster, record: ClusterRecord) -> list[Path]:
    keys = [
        key
        for key in {**desired.in_place_hashes, **record.in_place_hashes}
        if desired.in_place_hashes.get(key) != record.in_place_hashes.get(key)
    ]
    paths = [tuple(key.split(" ")) for key in keys]
    if desired.fits(record):
        return paths
    # The spec needs a new cluster. On this one, a group that the spec lacks keeps its size, and so does
    # every group when one of the two autoscales and the other does not.
    groups = {path[2] for path in desired.in_place_fields if path[1] == GROUPS}
    return [
        path
        for path in paths
        if path[1] not in ("authOptions", "networkPolicy", "gcsFaultToleranceOptions")
        and not is_unknown(path)
        and (
            path[1] != GROUPS
            or (path[2] in groups and (path[3] != "replicas" or path in desired.in_place_fields))
        )
    ]


def _in_groups(path: Path, names: Iterable[str]) -> bool:
    return path[1] == GROUPS and path[2] in names


def _root(cluster: Json, path: Path) -> tuple[Json, Path] | None:
    """Returns the object that the path starts in, and the rest of it. None for a missing group."""
    if path[1] != GROUPS:
        return cluster, path
    return next(
        ((each, path[3:]) for each in cluster["spec"].get(GROUPS, ()) if each["groupName"] == path[2]), None
    )


def _assign(cluster: Json, path: Path, value: Any) -> None:
    """Sets a field in a copy from `as_json`. None removes it."""
    found = _root(cluster, path)
    if found is None:
        return
    target, (*parents, last) = found
    for part in parents:
        target = target.get(part, {}) if value is None else target.setdefault(part, {})
    if (
        path[1] == GROUPS
        and path[3:] == ("scaleStrategy",)
        and (gates := target.get(last, {}).get("scaleGate"))
    ):
        value = {**(value or {}), "scaleGate": gates}  # Another controller put them there.
    if value is None:
        target.pop(last, None)
        if path[:2] == ("spec", "authOptions") and not target:
            cluster["spec"].pop("authOptions", None)  # Left empty, it would be invalid.
    else:
        target[last] = _copied(value)
