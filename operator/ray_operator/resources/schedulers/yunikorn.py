"""YuniKorn reads a gang from an annotation on its Pods, and needs no other object."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec

from ray_api.meta import Json, ObjectMeta
from ray_api.queries import asks_for_gang
from ray_operator.kube.views import Pod
from ray_operator.resources.pods.scheduling import Scheduling
from ray_operator.resources.schedulers.gang import SUBMITTER_GROUP, Gang, Member, pod_requests
from ray_operator.resources.schedulers.scheduler import Scheduler

_TASK_GROUPS = "yunikorn.apache.org/task-groups"
_TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name"


class YuniKorn(Scheduler):
    scheduler_name = "yunikorn"
    copied_labels: ClassVar = {
        "applicationId": "yunikorn.apache.org/app-id",
        "queue": "yunikorn.apache.org/queue",
    }

    def forms_gang(self, cluster: ObjectMeta) -> bool:
        return asks_for_gang(cluster)

    def is_member(self, cluster: ObjectMeta, pod: Pod) -> bool:
        return _TASK_GROUP_NAME in pod.metadata.annotations

    def in_gang(self, cluster: ObjectMeta, gang: Gang, groups: Sequence[str]) -> dict[str, Scheduling]:
        alone, task_groups = self.alone(cluster), _task_groups(cluster, gang)
        if not task_groups:
            return dict.fromkeys(groups, alone)
        return {
            group: alone._replace(annotations={_TASK_GROUP_NAME: group, _TASK_GROUPS: task_groups})
            for group in groups
        }

    def for_submitter(self, job: ObjectMeta, cluster: ObjectMeta | None) -> Scheduling:
        if cluster and self.forms_gang(cluster):
            return self.in_gang(cluster, Gang(), [SUBMITTER_GROUP])[SUBMITTER_GROUP]
        return self.alone(cluster or job)

    def cluster_annotations(self, cluster: ObjectMeta, gang: Gang) -> dict[str, str]:
        """Passes the task groups to the cluster. All Pods need the same, and only the RayJob knows them."""
        return {_TASK_GROUPS: _task_groups(cluster, gang)} if gang.submitter else {}


def _task_groups(cluster: ObjectMeta, gang: Gang) -> str:
    """Returns the task groups' annotation. A gang has no empty group, for which YuniKorn rejects them all."""
    if given := cluster.annotations.get(_TASK_GROUPS):
        return given
    groups = [_task_group(member) for member in gang.with_submitter]
    return msgspec.json.encode(groups).decode() if groups else ""


def _task_group(member: Member) -> Json:
    placement = {key: member.spec.get(key) for key in ("nodeSelector", "tolerations", "affinity")}
    return {
        "minResource": pod_requests(member.spec),
        "name": member.group,
        "minMember": member.pods,
        **{key: value for key, value in placement.items() if value},
    }


SCHEDULER = YuniKorn()
