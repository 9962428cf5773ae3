"""The batch schedulers by the name that `--batch-scheduler` takes."""

from ray_api.meta import ObjectMeta
from ray_api.problems import Problem
from ray_operator.resources.schedulers import kai, scheduler_plugins, volcano, yunikorn
from ray_operator.resources.schedulers.scheduler import Scheduler
from ray_operator.settings import KAI, SCHEDULER_PLUGINS, VOLCANO, YUNIKORN, Settings

_SCHEDULERS: dict[str, Scheduler] = {
    VOLCANO: volcano.SCHEDULER,
    YUNIKORN: yunikorn.SCHEDULER,
    KAI: kai.SCHEDULER,
    SCHEDULER_PLUGINS: scheduler_plugins.SCHEDULER,
}


def scheduler_in_use(settings: Settings) -> Scheduler | None:
    return _SCHEDULERS.get(settings.batch_scheduler)


def scheduler_problems(resource: ObjectMeta, settings: Settings) -> list[Problem]:
    scheduler = scheduler_in_use(settings)
    return scheduler.problems(resource) if scheduler else []
