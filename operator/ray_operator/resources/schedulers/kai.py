"""KAI forms a gang of all the Pods that have the same top owner, and works out its size itself."""

from typing import ClassVar

from ray_api.meta import ObjectMeta
from ray_operator.resources.schedulers.scheduler import Scheduler

_QUEUE = "kai.scheduler/queue"


class Kai(Scheduler):
    scheduler_name = "kai-scheduler"
    copied_labels: ClassVar = {_QUEUE: _QUEUE}

    def for_submitter(self, job: ObjectMeta, cluster: ObjectMeta | None) -> None:
        """Keeps the submitter away from KAI, which would put it in a gang that it cannot start with."""


SCHEDULER = Kai()
