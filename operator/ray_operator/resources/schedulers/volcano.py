"""Volcano reads a gang from a PodGroup that an annotation of its Pods names. Every cluster has one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ray_api.annotations import LAST_APPLIED, VOLCANO_POD_GROUP
from ray_api.meta import Json, ObjectMeta
from ray_api.problems import Problem
from ray_api.queries import controlling_job
from ray_operator.kube.pod_health import is_scheduled
from ray_operator.kube.views import Child, Pod
from ray_operator.reconcile.children import TakeoverPatch
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources.pods.scheduling import Scheduling
from ray_operator.resources.schedulers.gang import SUBMITTER_GROUP, Gang
from ray_operator.resources.schedulers.pod_groups import (
    SIZE_FIELDS,
    DesiredPodGroup,
    PodGroupScheduler,
    is_ours,
    pod_group_kind,
)
from ray_operator.state import stored
from ray_operator.state.stored import Applied

_QUEUE = "volcano.sh/queue-name"
_PRIORITY_CLASS = "ray.io/priority-class-name"
_TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
_HIGHEST_TIER = "volcano.sh/network-topology-highest-tier-allowed"
_TASK = "volcano.sh/task-spec"
# Volcano gives a Pod that names no PodGroup one of its own, in this queue.
_QUEUE_OF_LONE_POD = "scheduling.volcano.sh/queue-name"

_TOPOLOGY, _TIER = "networkTopology", "highestTierAllowed"
_TIER_SYNTAX = re.compile("[0-9]{1,9}")


class _PodGroup(DesiredPodGroup):
    """The CRD and Volcano's webhook fill in defaults, so only the fields that a label set are compared."""

    kind = pod_group_kind("scheduling.volcano.sh/v1beta1")

    def changes(self, live: Child, applied_before: Applied) -> Json:
        spec = self.body["spec"]
        patch = self.resize(live, spec)
        dropped = set(applied_before.spec) - set(self.user_spec)
        for key in ("queue", "priorityClassName"):
            if key in spec and live.spec.get(key) != spec[key]:
                patch[key] = spec[key]
        patch |= dict.fromkeys(dropped & {"queue", "priorityClassName", _TOPOLOGY})
        if topology := spec.get(_TOPOLOGY):
            found = live.spec.get(_TOPOLOGY) or {}
            changed = {key: value for key, value in topology.items() if found.get(key) != value}
            if changed := changed | dict.fromkeys(dropped & {_TIER}):
                patch[_TOPOLOGY] = changed
        return {"spec": patch} if patch else {}

    def split_for_takeover(self, live: Child, patch: Json) -> TakeoverPatch:
        """Applies the size at once, which is all that KubeRay kept current, and defers the rest."""
        spec, annotations = patch.get("spec", {}), patch.get("metadata", {}).get("annotations", {})
        now: Json = {}
        if size := {key: spec[key] for key in SIZE_FIELDS if key in spec}:
            now["spec"] = size
        if LAST_APPLIED in annotations:
            now["metadata"] = {"annotations": {LAST_APPLIED: None}}
        deferred = [key for key in spec if key not in SIZE_FIELDS]
        return TakeoverPatch(
            now, [*deferred, *(["annotations"] if annotations.keys() - {LAST_APPLIED} else [])]
        )


class Volcano(PodGroupScheduler):
    scheduler_name = "volcano"
    copied_labels: ClassVar = {_QUEUE: _QUEUE, _PRIORITY_CLASS: _PRIORITY_CLASS}
    pod_group = _PodGroup

    def problems(self, resource: ObjectMeta) -> list[Problem]:
        tier = resource.labels.get(_HIGHEST_TIER)
        if tier is None or not resource.labels.get(_TOPOLOGY_MODE) or _TIER_SYNTAX.fullmatch(tier):
            return []
        message = f"is {tier!r}; write a whole number, or remove the label"
        return [Problem(f"metadata.labels[{_HIGHEST_TIER}]", message, tolerated=True)]

    def forms_gang(self, cluster: ObjectMeta) -> bool:
        return True

    def is_member(self, cluster: ObjectMeta, pod: Pod) -> bool:
        return pod.metadata.annotations.get(VOLCANO_POD_GROUP) == self._pod_group_of(cluster)

    def in_gang(self, cluster: ObjectMeta, gang: Gang, groups: Sequence[str]) -> dict[str, Scheduling]:
        alone, name = self.alone(cluster), self._pod_group_of(cluster)
        return {
            group: alone._replace(annotations={VOLCANO_POD_GROUP: name, _TASK: group}) for group in groups
        }

    def for_submitter(self, job: ObjectMeta, cluster: ObjectMeta | None) -> Scheduling:
        if cluster:
            return self.in_gang(cluster, Gang(), [SUBMITTER_GROUP])[SUBMITTER_GROUP]
        queue = job.labels.get(_QUEUE)
        return self.alone(job)._replace(annotations={_QUEUE_OF_LONE_POD: queue} if queue else {})

    def pod_group_name(self, owner: str) -> str:
        return f"ray-{owner}-pg"

    def sync(self, owner: Owner, gang: Gang, live: Child | None, members: Sequence[Pod]) -> Plan:
        metadata = owner.obj.metadata
        fields, held = _from_labels(metadata.labels), None
        if live and is_ours(owner, live) and any(map(is_scheduled, members)):
            fields, held = _in_same_queue(fields, live)
        desired = _PodGroup(
            name=self.pod_group_name(metadata.name),
            labels={},
            identity=(),
            annotations=stored.inherited_annotations(metadata.annotations),
            body={"spec": {**_PodGroup.sized(gang), **fields}, "status": {"phase": "Pending"}},
            user_spec=(*fields, *([_TIER] if _TIER in fields.get(_TOPOLOGY, ()) else [])),
        )
        return Plan.of(desired.sync(owner, live), held)

    def _pod_group_of(self, cluster: ObjectMeta) -> str:
        return self.pod_group_name(controlling_job(cluster) or cluster.name)


def _from_labels(labels: Mapping[str, str]) -> Json:
    topology: dict[str, Any] = {}
    if mode := labels.get(_TOPOLOGY_MODE):
        tier = labels.get(_HIGHEST_TIER, "")
        topology = {"mode": mode, **({_TIER: int(tier)} if _TIER_SYNTAX.fullmatch(tier) else {})}
    fields = {
        "queue": labels.get(_QUEUE),
        "priorityClassName": labels.get(_PRIORITY_CLASS),
        _TOPOLOGY: topology,
    }
    return {key: value for key, value in fields.items() if value}


def _in_same_queue(fields: Json, live: Child) -> tuple[Json, Blocker | None]:
    """Keeps a running gang in its queue. In another, it would have room that it was never granted."""
    record = stored.read(live.metadata.annotations, stored.APPLIED, Applied)
    current = live.spec.get("queue")
    was_chosen = record is not None and "queue" in record.spec
    if not current or fields.get("queue", None if was_chosen else current) == current:
        return fields, None
    message = (
        f"the label {_QUEUE} has changed, but PodGroup {live.metadata.name} stays in queue {current} while "
        "its Pods run; suspend and resume to move it"
    )
    kept = {key: value for key, value in fields.items() if key != "queue"}
    return {**kept, **({"queue": current} if was_chosen else {})}, Blocker(Reason.QUEUE_CHANGED, message)


SCHEDULER = Volcano()
