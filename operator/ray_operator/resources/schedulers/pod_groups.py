"""Keeps a PodGroup at its gang's size. Volcano and scheduler-plugins each have a kind of that name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from msgspec import structs

from controller_runtime.objects import Kind, controller_of, is_controlled_by
from controller_runtime.patches import merge_patch
from ray_api.annotations import LAST_APPLIED
from ray_api.meta import Json
from ray_operator.kube.pod_health import is_scheduled
from ray_operator.kube.views import Child, Pod
from ray_operator.reconcile.children import ChildStep, Desired, delete_children, sync_child
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Patch, Plan, Remark, RequeueAfter, Step
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources.schedulers.gang import Gang
from ray_operator.resources.schedulers.scheduler import Scheduler
from ray_operator.state import stored
from ray_operator.state.digests import normalize
from ray_operator.state.stored import Applied

SIZE_FIELDS = ("minMember", "minResources")

# A PodGroup that is not the owner's does not trigger a reconcile.
_POLL = RequeueAfter(30.0)


def pod_group_kind(api_version: str) -> Kind[Child]:
    """Returns the PodGroup kind of an API. All are watched, since KubeRay's have no labels."""
    return Kind(
        api_version=api_version, name="PodGroup", plural="podgroups", type=Child, trim=_trim, optional=True
    )


def _trim(group: Child) -> Child:
    """Keeps little more than the name of one that belongs to another kind of workload."""
    owner = controller_of(group)
    if owner is None or owner.api_version.startswith("ray.io/"):
        return group
    return Child(metadata=structs.replace(group.metadata, labels={}, annotations={}))


@dataclass(frozen=True, kw_only=True)
class DesiredPodGroup(Desired):
    fewest_members: ClassVar[int] = 0
    # KubeRay copies this annotation from the owner, and it can contain a password.
    annotations_to_remove = (LAST_APPLIED,)

    @classmethod
    def sized(cls, gang: Gang) -> Json:
        resources = gang.resources
        return {
            "minMember": max(gang.size, cls.fewest_members),
            **({"minResources": resources} if resources else {}),
        }

    @classmethod
    def resize(cls, live: Child, spec: Json) -> Json:
        """Return the patch that gives the live spec the size in `spec`."""
        if _size(live.spec) == _size(spec):
            return {}
        before, after = ({key: each[key] for key in SIZE_FIELDS if key in each} for each in (live.spec, spec))
        return merge_patch(before, after)

    @classmethod
    def release(cls, owner: Owner, live: Child | None, why: str) -> Step | None:
        """Return the step that empties the owner's PodGroup, so that it holds no room and no Pod back."""
        if live is None or not is_ours(owner, live) or live.metadata.deletion_timestamp:
            return None
        if not (patch := cls.resize(live, cls.sized(Gang()))):
            return None
        key = ChildStep.SYNC.key(cls.kind.name, live.metadata.name)
        return Step(
            key, "Update", "PodGroup", [Patch(cls.kind, live, {"spec": patch}, unchanged=False)], why=why
        )

    @classmethod
    def remove(cls, owner: Owner, live: Child | None, members: Iterable[Pod]) -> Plan:
        """Return the plan for a PodGroup that is no longer wanted. `members` are the Pods that name it."""
        if live is None or not is_ours(owner, live):
            return Plan()
        waiting = next((pod for pod in members if not is_scheduled(pod)), None)
        if waiting is None or owner.awaiting_edit:
            return delete_children(owner, [(cls.kind, live)])
        message = (
            f"PodGroup {live.metadata.name} stays until Pod {waiting.name}, which names it, is scheduled"
        )
        return Plan.of(
            cls.release(owner, live, "the gang is switched off"), Blocker(Reason.REPLACING, message)
        )

    def changes(self, live: Child, applied_before: Applied) -> Json:
        patch = self.resize(live, self.body["spec"])
        return {"spec": patch} if patch else {}

    def sync(self, owner: Owner, live: Child | None) -> Plan:
        if live and controller_of(live) is None and not is_ours(owner, live):
            return Plan.of(self._report_users(live), _POLL)
        # The record of these fields also shows, after a restore, that the operator made the PodGroup.
        return sync_child(owner, replace(self, user_spec=("minMember", *self.user_spec)), live)

    def _report_users(self, live: Child) -> Blocker | Remark:
        said = f"PodGroup {self.name} was not created by the operator, and is used as it is"
        found, size = live.spec.get("minMember", 0), self.body["spec"]["minMember"]
        if found <= size:
            return Remark(said)
        message = f"{said}; it waits for {found} Pods, and the gang has {size}, so edit or delete it"
        return Blocker(Reason.NAME_CONFLICT, message)


class PodGroupScheduler(Scheduler, ABC):
    """A scheduler that reads a gang from a PodGroup."""

    reads_pod_labels = False
    pod_group: ClassVar[type[DesiredPodGroup]]

    @abstractmethod
    def pod_group_name(self, owner: str) -> str: ...

    @abstractmethod
    def sync(self, owner: Owner, gang: Gang, live: Child | None, members: Sequence[Pod]) -> Plan:
        """Return the plan for the owner's PodGroup. `members` are the Pods that name it."""


def _size(spec: Json) -> tuple[int, Json]:
    """Returns the gang's size in one spelling. Volcano writes it back without zeros, and respelt."""
    return spec.get("minMember", 0), normalize(spec.get("minResources") or {}, "requests")


def is_ours(owner: Owner, live: Child) -> bool:
    """Whether the PodGroup is the owner's. Under scheduler-plugins, KubeRay set no controller."""
    if controller_of(live):
        return is_controlled_by(live, owner.obj)
    owners = {each.uid for each in live.metadata.owner_references}
    return owner.obj.metadata.uid in owners or stored.APPLIED in live.metadata.annotations


def can_be_joined(owner: Owner, live: Child) -> bool:
    """Whether new Pods may name this PodGroup. In another owner's, they would count toward its gang."""
    is_foreign = controller_of(live) is not None and not is_controlled_by(live, owner.obj)
    return not is_foreign and not live.metadata.deletion_timestamp
