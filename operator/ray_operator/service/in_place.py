"""Carries the edits that need no new cluster into a running one.

An edit is found by comparing the spec with what was last taken from it, never with the live cluster: the
autoscaler, queueing systems and admission webhooks write there too, and what they write stays.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from controller_runtime.patches import merge_patch
from ray_api import conditions as types
from ray_api.meta import Json
from ray_api.raycluster import RayCluster
from ray_api.validation import validate_cluster
from ray_operator.adoption import held_note
from ray_operator.conditions import find
from ray_operator.kinds import RAY_CLUSTER
from ray_operator.service.members import stamp
from ray_operator.service.observed import Member
from ray_operator.service.review import Goal
from ray_operator.service.shape import GROUPS, POD_ANNOTATIONS, Path, can_become, key_of
from ray_operator.service.situation import ServicePlan, Situation
from ray_operator.steps import Note, Patch, Step, listing
from ray_operator.stored import Membership


def update(plan: ServicePlan, now: Situation, goal: Goal, member: Member, *, active: bool) -> Step | None:
    """The step that updates the cluster, if one is due. What cannot be applied goes into the plan's notes."""
    record = plan.records[member.name]
    _report_fixed(plan, now, member)
    before = _as_json(member.cluster)
    after = _as_json(member.cluster)
    appended = _append_groups(after, now, goal, record)
    edited = [path for path in _edited(goal, record) if _root(after, path) is not None]
    if now.parent.held and (waiting := [path for path in edited if not _in_groups(path, appended)]):
        plan.notes.append(held_note(f"RayCluster {member.name} differs from the spec in {_shown(waiting)}"))
        edited = [path for path in edited if path not in waiting]
    shape = goal.shape if can_become(record.shape, goal.shape) else record.shape
    if not edited and shape == record.shape:
        _report_cluster(plan, member)
        return None
    settings = dict(record.settings)
    for path in edited:
        _assign(after, path, goal.settings.get(path))
        settings.pop(key_of(path), None)
    settings.update((key, goal.digests[key]) for key in map(key_of, edited) if key in goal.digests)
    what = _shown(
        [*(("spec", GROUPS, name) for name in appended), *(p for p in edited if not _in_groups(p, appended))]
    )
    if member.readable and (
        problems := [
            each for each in validate_cluster(msgspec.convert(after, RayCluster)) if not each.tolerated
        ]
    ):
        plan.notes.append(Note("NotApplied", f"RayCluster {member.name} cannot take {what}: {problems[0]}"))
        return None
    for key, value in stamp(replace(record, shape=shape, settings=settings), active=active).items():
        _assign(after, ("metadata", "annotations", key), value)
    plan.notes.append(Note("Updating", f"RayCluster {member.name} is being updated: {what}"))
    action = Patch(RAY_CLUSTER, member.cluster, merge_patch(before, after))
    return Step(f"update RayCluster {member.name}", "Update", "RayCluster", [action], why=what)


def _as_json(cluster: RayCluster) -> Json:
    data: Json = msgspec.json.decode(
        msgspec.json.encode({"metadata": cluster.metadata, "spec": cluster.spec})
    )
    return data


def _append_groups(cluster: Json, now: Situation, goal: Goal, record: Membership) -> list[str]:
    if not can_become(record.shape, goal.shape):
        return []
    present = {group["groupName"] for group in cluster["spec"].get(GROUPS, ())}
    tail = now.service.spec.ray_cluster_config.worker_group_specs[len(record.shape) - 1 :]
    added = [group for group in tail if group.group_name not in present]
    if added:
        cluster["spec"].setdefault(GROUPS, []).extend(msgspec.json.decode(msgspec.json.encode(added)))
    return [group.group_name for group in added]


def _edited(goal: Goal, record: Membership) -> list[Path]:
    keys = [
        key
        for key in {**goal.digests, **record.settings}
        if goal.digests.get(key) != record.settings.get(key)
    ]
    paths = [tuple(key.split(" ")) for key in keys]
    if can_become(record.shape, goal.shape):
        return paths
    # The cluster stays as it was built. A group that the spec lacks keeps its size, and so does every
    # group when one of the two autoscales and the other does not.
    groups = {path[2] for path in goal.settings if path[1] == GROUPS}
    return [
        path
        for path in paths
        if path[1] != "authOptions"
        and (path[1] != GROUPS or (path[2] in groups and (path[3] != "replicas" or path in goal.settings)))
    ]


def _in_groups(path: Path, names: Iterable[str]) -> bool:
    return path[1] == GROUPS and path[2] in names


def _root(cluster: Json, path: Path) -> tuple[Json, Path] | None:
    """The object that the path leads into, and the rest of it. None for a group that the cluster lacks."""
    if path[1] != GROUPS:
        return cluster, path
    return next(
        ((each, path[3:]) for each in cluster["spec"].get(GROUPS, ()) if each["groupName"] == path[2]), None
    )


def _assign(cluster: Json, path: Path, value: Any) -> None:
    """None unsets."""
    found = _root(cluster, path)
    if found is None:
        return
    target, (*parents, last) = found
    for part in parents:
        target = target.get(part, {}) if value is None else target.setdefault(part, {})
    if value is None:
        target.pop(last, None)
        if last == "mode" and not target:
            cluster["spec"].pop("authOptions", None)  # Left empty, it would be invalid.
    else:
        target[last] = msgspec.json.decode(msgspec.json.encode(value))


def _shown(paths: Iterable[Path]) -> str:
    return listing([".".join(path[1:]) for path in paths]) or "its worker groups"


def _report_fixed(plan: ServicePlan, now: Situation, member: Member) -> None:
    wanted, cluster = now.service.metadata.annotations, member.cluster
    if keys := [key for key in POD_ANNOTATIONS if wanted.get(key) != cluster.metadata.annotations.get(key)]:
        message = (
            f"the annotation {listing(keys)} changes Pods, so RayCluster {member.name} keeps its old value; "
            "edit a Pod template to get a new cluster"
        )
        plan.notes.append(Note("NotApplied", message))
    config = now.service.spec.ray_cluster_config
    if bool(config.suspend) != bool(cluster.spec.suspend):
        plan.remarks.append(
            "rayClusterConfig.suspend only reaches new clusters; spec.suspend stops the service"
        )
    if config.enable_in_tree_autoscaling:
        plan.remarks.append(
            "Ray's autoscaler sets each group's replicas; rayClusterConfig's only reach new clusters"
        )


def _report_cluster(plan: ServicePlan, member: Member) -> None:
    """An edit is in effect only once the cluster says so."""
    verdict = find(member.cluster.status.conditions, types.UP_TO_DATE)
    if verdict is None or verdict.observed_generation != member.cluster.metadata.generation:
        plan.notes.append(Note("Updating", f"RayCluster {member.name} has not reported on its spec yet"))
    elif verdict.status != "True":
        plan.notes.append(Note(verdict.reason, f"RayCluster {member.name}: {verdict.message}"))
