"""Each operation runs cleanly once, and then again with a fault at its first write, its second, and so on."""

import itertools

import pytest

from tests.faults.scenarios import (
    Create,
    DeleteWithRedis,
    DeleteWithRepeatedJob,
    Promote,
    Resume,
    Revert,
    Roll,
    RollBackCluster,
    RollBackConfig,
    RollDrainingWorkers,
    Scale,
    Suspend,
    Upgrade,
    WarmUpgrade,
)
from tests.faults.world import PATIENCE
from tests.support.waiting import PASSES, eventually

pytestmark = pytest.mark.timeout(1200)


class Fault:
    """A fault that is injected into a scenario's write after the first `skip` writes."""

    keeps_counts = True
    """Whether the operator still creates and deletes exactly what it would without the fault."""

    def __init__(self, scenario, skip):
        self.operator = scenario.world.operator
        self.when = lambda **limit: scenario.world.proxy.when(
            "write", where=scenario.concerns, skip=skip, **limit
        )
        self.rule = self.arm()

    def recover(self):
        """Runs after the fault has been injected."""

    def end(self):
        """Runs after the operator has reached the end state despite the fault."""


class LostReply(Fault):
    def arm(self):
        return self.when(times=1).lose_reply()


class Crash(Fault):
    def arm(self):
        rule = self.when(times=1).after(self.operator.kill)
        self.later_writes = self.when().reset()
        return rule

    def recover(self):
        eventually(lambda: not self.operator.running)
        self.operator.start(wait=False)
        self.later_writes.release()


class LateAfterTimeout(Fault):
    def arm(self):
        return self.when(times=1).deliver_late()

    def end(self):
        self.rule.release()
        eventually(lambda: self.rule.calls[0].status)


class LateAfterItsOwner(LateAfterTimeout):
    """A create that arrives after its retry's object was garbage-collected.

    It succeeds, and the garbage collector deletes the new object too.
    """

    keeps_counts = False


class LateAfterCrash(LateAfterTimeout):
    keeps_counts = False

    def arm(self):
        return self.when(times=1).hold()

    def recover(self):
        self.operator.restart(graceful=False)


def finish(scenario):
    eventually(scenario.is_done, timeout=PATIENCE, message=scenario.name)


def disturbed(scenario, fault_type, skip):
    """Run a scenario to its end. Return False if it made too few writes to reach the fault."""
    scenario.prepare()
    fault = fault_type(scenario, skip)
    scenario.edit()
    eventually(lambda: fault.rule.calls or scenario.is_done(), timeout=PATIENCE, message=scenario.name)
    if not fault.rule.calls:
        return False
    fault.recover()
    finish(scenario)
    fault.end()
    finish(scenario)
    return True


def sweep(world, scenario_type, fault_type, skips):
    clean = scenario_type(world, "clean")
    clean.prepare()
    clean.edit()
    finish(clean)
    clean.verify()
    struck = 0
    for skip in skips:
        scenario = scenario_type(world, f"write{skip + 1:02}")
        if not disturbed(scenario, fault_type, skip):
            break
        struck += 1

        def ends_as_the_clean_run(scenario=scenario):
            assert scenario.end_state() == clean.end_state()

        eventually(ends_as_the_clean_run, PASSES, message=scenario.name)
        scenario.verify()
        if fault_type.keeps_counts:
            assert scenario.counts() == clean.counts(), scenario.name
        world.history.check()
    assert struck >= 2


@pytest.mark.parametrize(
    "scenario", [Create, Scale, Roll, RollDrainingWorkers, Suspend, Resume, DeleteWithRedis]
)
def test_a_crash_after_any_write_to_a_cluster_changes_nothing(world, scenario):
    sweep(world, scenario, Crash, itertools.count())


@pytest.mark.parametrize("share", range(3))
def test_a_crash_after_any_write_of_an_upgrade_changes_nothing(world, share):
    sweep(world, Upgrade, Crash, itertools.count(share, 3))


@pytest.mark.parametrize("share", range(3))
def test_a_crash_after_any_write_of_a_warm_upgrade_changes_nothing(world, share):
    sweep(world, WarmUpgrade, Crash, itertools.count(share, 3))


@pytest.mark.slow
@pytest.mark.parametrize("share", range(3))
@pytest.mark.parametrize("scenario", [Promote, Revert, RollBackCluster, RollBackConfig])
def test_a_crash_after_any_write_of_a_promotion_a_revert_or_a_rollback_changes_nothing(
    world, scenario, share
):
    sweep(world, scenario, Crash, itertools.count(share, 3))


@pytest.mark.parametrize("scenario", [Create, Roll, DeleteWithRedis])
def test_losing_the_reply_to_any_write_changes_nothing(world, scenario):
    sweep(world, scenario, LostReply, itertools.count())


@pytest.mark.parametrize("fault", [LateAfterTimeout, pytest.param(LateAfterCrash, marks=pytest.mark.slow)])
def test_any_write_that_takes_effect_late_leaves_one_head_and_no_surplus(world, fault):
    sweep(world, Create, fault, itertools.count())


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [Scale, Roll, Suspend, Upgrade])
def test_any_write_of_an_edit_that_takes_effect_late_changes_nothing(world, scenario):
    sweep(world, scenario, LateAfterTimeout, itertools.count())


def test_any_write_of_a_deletion_that_takes_effect_late_leaves_nothing_behind(world):
    sweep(world, DeleteWithRepeatedJob, LateAfterItsOwner, itertools.count())
