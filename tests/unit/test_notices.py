"""What lasts gets one event, when it first appears."""

from controller_runtime.objects import key_of
from controller_runtime.reconcile import Context
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.raycronjob.controller import RAY_CRON_JOB_CONTROLLER
from ray_operator.kube import kinds
from ray_operator.plan.dry_run_client import DryRunClient
from ray_operator.settings import Settings
from tests.unit.raycronjob.test_decide import Reconcile, at, cron, job


async def events_of(cron_job, times, *jobs):
    """Returns the reasons of the events of each reconcile that one operator process makes."""
    driver, found = RAY_CRON_JOB_CONTROLLER.driver(Dependencies(Settings(), None, None)), []
    for time in times:
        objects = [(kinds.RAY_CRON_JOB, cron_job), *((kinds.RAY_JOB, each) for each in jobs)]
        found.append([])
        context = Context(
            client=DryRunClient(None, objects),
            slot=None,
            record=lambda _, event: found[-1].append(event.reason),
            spawn=None,
            clock=lambda time=time: at(time),
        )
        await driver.reconcile(key_of(cron_job), context)
        cron_job = Reconcile(cron_job, time, *jobs).after
    return found


async def test_a_remark_gets_its_event_when_it_appears_and_not_again_after_a_restart():
    forbidding, running = cron("01:00", concurrencyPolicy="Forbid"), job("01:00")
    assert await events_of(forbidding, ["01:30", "02:00", "02:01"], running) == [[], ["DelayedRun"], []]
    assert await events_of(Reconcile(forbidding, "02:00", running).after, ["02:01"], running) == [[]]


async def test_a_warning_about_the_spec_is_not_repeated_when_the_status_changes():
    found = await events_of(cron(schedule="@every 25s", timeZone=None), ["00:30:30", "00:31:30"])
    assert [each.count("QuestionableRayCronJobSpec") for each in found] == [1, 0]
