"""The RayCronJob decider and its status, on a schedule that runs every hour."""

import msgspec
import pytest

from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_operator.controllers.raycronjob import jobs, status
from ray_operator.controllers.raycronjob.decide import decide
from ray_operator.controllers.raycronjob.model import Observed
from ray_operator.controllers.raycronjob.spec import validate
from ray_operator.kube.times import seconds, timestamp
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.plan import target_name
from ray_operator.settings import Settings
from tests.support.manifests import merged, ray_cron_job


def at(clock):
    """`clock` is HH:MM or HH:MM:SS on one day."""
    return int(seconds(f"2027-01-01T{clock}Z"))


def name(clock):
    return f"demo-{at(clock) // 60}"


def cron(last=None, created="00:30", **fields):
    manifest = ray_cron_job(**{"timeZone": "UTC"} | fields)
    manifest["metadata"] |= {"namespace": "ns", "uid": "cron", "generation": 1}
    manifest["metadata"]["creationTimestamp"] = timestamp(at(created))
    manifest["status"] = {"lastScheduleTime": timestamp(at(last))} if last else {}
    return msgspec.convert(manifest, RayCronJob)


def job(clock, state="Running", **metadata):
    changes = {"metadata": {"uid": clock, **metadata}, "status": {"jobDeploymentStatus": state}}
    return msgspec.convert(merged(jobs.new_job(cron(), at(clock)).manifest, changes), RayJob)


class Reconcile:
    """One reconcile, in which every step succeeds unless it has the verb `refused`."""

    def __init__(self, cron_job, now, *existing, refused=None, **more):
        observed = Observed(
            cron_job=cron_job,
            validated=validate(cron_job, Settings()),
            now=at(now) + 0.25,
            jobs=existing,
            **more,
        )
        decision, outcome = decide(observed), Outcome()
        self.plan, self.writes = decision.plan, []
        for step in self.plan.steps:
            if step.verb == refused:
                outcome.failures[step.key] = StepFailure(step.key, "exceeded quota", "", 1, 0.0, 1)
            elif outcome.failures.keys().isdisjoint(step.after):
                outcome.succeeded.add(step.key)
                self.writes += [(step.verb, target_name(action)) for action in step.actions]
        new, _ = status.compute(observed, decision, outcome)
        self.after = msgspec.structs.replace(cron_job, status=new)
        self.times = (new.last_schedule_time[11:16], new.next_schedule_time[11:16])
        (self.accepted,) = new.conditions
        events = [*self.plan.events, *status.events(observed)]
        self.events = {event.reason: event.note for event in events}


def test_nothing_runs_before_the_first_time_after_creation_and_the_timer_is_set_for_it():
    done = Reconcile(cron(created="00:00"), "00:59:50")
    assert (done.writes, done.times, done.events) == ([], ("", "01:00"), {})
    assert done.plan.requeue_after == 9.75
    assert (done.accepted.status, done.after.status.observed_generation) == ("True", 1)


def test_a_run_starts_on_the_second_and_only_once():
    done = Reconcile(cron(), "01:00")
    assert (done.writes, done.times, done.events) == ([("Create", name("01:00"))], ("01:00", "02:00"), {})
    again = Reconcile(done.after, "01:00:01")
    assert (again.writes, again.after) == ([], done.after)


def test_a_rayjob_has_the_template_and_the_labels_but_not_the_annotations():
    cron_job = cron(
        labels={"kueue.x-k8s.io/queue-name": "q", "ray.io/cronjob-name": "x"}, annotations={"a": "b"}
    )
    made = msgspec.convert(jobs.new_job(cron_job, at("01:00")).manifest, RayJob)
    assert msgspec.to_builtins(made.spec) == msgspec.to_builtins(cron_job.spec.job_template)
    assert made.metadata.name == "demo-29979420"
    assert made.metadata.labels == {"kueue.x-k8s.io/queue-name": "q", "ray.io/cronjob-name": "demo"}
    assert made.metadata.annotations == {"ray.io/cronjob-scheduled-timestamp": "2027-01-01T01:00:00Z"}


@pytest.mark.parametrize(
    ("cron_job", "skipped"),
    [
        (cron("03:00"), "the run for 2027-01-01T04:00:00Z is skipped"),
        (cron(), "4 runs from 2027-01-01T01:00:00Z to 2027-01-01T04:00:00Z are skipped"),
        (cron(schedule="* * * * *"), "more than 100 runs from 2027-01-01T00:31:00Z to 2027-01-01T04:59:00Z"),
    ],
)
def test_only_the_latest_missed_time_runs_and_the_others_are_counted(cron_job, skipped):
    done = Reconcile(cron_job, "05:00:30")
    assert done.writes == [("Create", name("05:00"))]
    assert done.events["SkippedRun"].startswith(skipped)
    assert Reconcile(done.after, "05:00:31").events == {}


@pytest.mark.parametrize("policy", ["Allow", "Forbid", "Replace"])
def test_a_rayjob_whose_time_was_never_recorded_counts_as_that_run(policy):
    done = Reconcile(cron("01:00", concurrencyPolicy=policy), "02:10", job("02:00"))
    assert (done.writes, done.times, done.events) == ([], ("02:00", "03:00"), {})


def test_only_the_times_since_the_last_recorded_run_are_read(monkeypatch):
    history, read = [job(f"{hour:02}:00", "Complete") for hour in range(10, 0, -1)], []
    monkeypatch.setattr(jobs, "seconds", lambda text: read.append(text[11:16]) or seconds(text))
    done = Reconcile(cron("09:00"), "10:10", *history)
    assert (done.writes, done.times, set(read)) == ([], ("10:00", "11:00"), {"09:00", "10:00"})


def test_a_run_is_not_repeated_if_its_rayjob_goes_before_the_status_can_be_written():
    done = Reconcile(cron("01:00"), "02:10", remembered=at("02:00"))
    assert (done.writes, done.times) == ([], ("02:00", "03:00"))


def test_a_refused_run_shows_in_the_status_and_stays_due_until_a_later_one_is():
    done = Reconcile(cron(), "02:10", refused="Create")
    assert done.times == ("01:00", "02:00")
    assert done.accepted.message == f"could not create RayJob {name('02:00')}: exceeded quota"
    retried = Reconcile(done.after, "02:20")
    assert (retried.writes, retried.accepted.message, retried.events) == ([("Create", name("02:00"))], "", {})
    assert Reconcile(done.after, "03:00").writes == [("Create", name("03:00"))]


@pytest.mark.parametrize(
    ("deadline", "now", "runs"), [(60, "01:01", 1), (60, "01:01:01", 0), (0, "01:00", 1)]
)
def test_a_run_past_the_starting_deadline_is_skipped_and_recorded(deadline, now, runs):
    done = Reconcile(cron(startingDeadlineSeconds=deadline), now)
    assert (len(done.writes), done.times) == (runs, ("01:00", "02:00"))
    assert ("startingDeadlineSeconds" in done.events.get("SkippedRun", "")) == (not runs)


def test_runs_overlap_by_default():
    assert Reconcile(cron("01:00"), "02:00", job("01:00")).writes == [("Create", name("02:00"))]


@pytest.mark.parametrize(
    "earlier",
    [
        *(job("01:00", state) for state in ("", "Running", "Suspended", "Retrying")),
        job("01:00", deletionTimestamp=timestamp(at("01:59"))),
    ],
)
def test_forbid_waits_for_an_unfinished_rayjob_and_says_so(earlier):
    done = Reconcile(cron("01:00", concurrencyPolicy="Forbid"), "02:00", earlier)
    assert (done.writes, done.times) == ([], ("01:00", "02:00"))
    assert name("01:00") in done.accepted.message
    [remark] = done.plan.remarks
    assert (remark.notice.reason, remark.notice.note) == ("DelayedRun", done.accepted.message)
    assert Reconcile(done.after, "02:01", earlier).plan.remarks == [remark]


@pytest.mark.parametrize("state", ["Complete", "Failed", "ValidationFailed"])
def test_forbid_starts_the_latest_time_once_the_earlier_rayjob_has_finished(state):
    waiting = Reconcile(cron("01:00", concurrencyPolicy="Forbid"), "03:00", job("01:00"))
    assert waiting.times == ("02:00", "03:00")
    done = Reconcile(waiting.after, "03:20", job("01:00", state))
    assert (done.writes, done.accepted.message) == ([("Create", name("03:00"))], "")


def test_a_waiting_run_is_given_up_at_its_starting_deadline():
    cron_job = cron("01:00", concurrencyPolicy="Forbid", startingDeadlineSeconds=30)
    assert Reconcile(cron_job, "02:00", job("01:00")).plan.requeue_after == 30.75
    assert Reconcile(cron_job, "02:00:31", job("01:00")).times == ("02:00", "03:00")


def test_replace_deletes_only_unfinished_rayjobs_and_only_for_a_run_that_can_start():
    cron_job = cron("02:00", concurrencyPolicy="Replace", startingDeadlineSeconds=60)
    existing = job("01:00", "Complete"), job("02:00")
    done = Reconcile(cron_job, "03:00", *existing)
    assert done.writes == [("Delete", name("02:00")), ("Create", name("03:00"))]
    assert done.plan.steps[0].dry_run_first == done.plan.steps[1].actions
    assert Reconcile(cron_job, "03:00", *existing, refused="Delete").writes == []
    assert Reconcile(cron_job, "03:02", *existing).writes == []


@pytest.mark.parametrize(("policy", "runs"), [("Allow", 1), ("Forbid", 0), ("Replace", 0)])
def test_a_rayjob_that_cannot_be_decoded_holds_up_only_a_policy_that_must_know_its_state(policy, runs):
    done = Reconcile(cron(concurrencyPolicy=policy), "01:00", undecodable_job="RayJob x cannot be decoded")
    assert (len(done.writes), "RayJob x" in done.accepted.message) == (runs, not runs)


HISTORY = [
    job("05:00", "Complete"),
    job("01:00", "Running"),
    job("02:00", "Complete"),
    job("03:00", "Failed"),
    job("04:00", "ValidationFailed"),
    job("06:00", "Complete", deletionTimestamp=timestamp(at("06:10"))),
]


@pytest.mark.parametrize(
    ("limits", "pruned"),
    [
        ({}, []),
        ({"successfulJobsHistoryLimit": 1}, ["02:00"]),
        ({"successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1}, ["03:00"]),
        (
            {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0},
            ["02:00", "05:00", "03:00", "04:00"],
        ),
    ],
)
def test_the_oldest_finished_rayjobs_past_each_limit_are_pruned(limits, pruned):
    done = Reconcile(cron("06:00", **limits), "06:30", *HISTORY)
    assert done.writes == [("Delete", name(each)) for each in pruned]


def test_a_rayjob_is_pruned_only_after_its_time_is_recorded():
    done = Reconcile(cron(successfulJobsHistoryLimit=0), "01:30", job("01:00", "Complete"))
    assert done.writes == []
    assert Reconcile(done.after, "01:30", job("01:00", "Complete")).writes == [("Delete", name("01:00"))]


def test_a_restored_run_is_adopted_and_other_rayjobs_with_the_label_are_left_alone():
    other = {"apiVersion": "ray.io/v1", "kind": "RayCronJob", "name": "demo", "uid": "x", "controller": True}
    strangers = [
        job("01:00", ownerReferences=[other]),
        job("01:00", ownerReferences=None, name="manual-copy"),
        job(
            "02:00", "Complete", ownerReferences=None, annotations={"ray.io/cronjob-scheduled-timestamp": "?"}
        ),
    ]
    cron_job = cron(created="03:30", concurrencyPolicy="Forbid", successfulJobsHistoryLimit=0)
    assert Reconcile(cron_job, "04:00", *strangers).writes == [("Create", name("04:00"))]
    restored = job("03:00", ownerReferences=None)
    assert Reconcile(cron_job, "04:00", restored, *strangers).writes == [("Update", name("03:00"))]


def test_suspension_starts_nothing_and_resuming_runs_the_latest_missed_time():
    done = Reconcile(cron("01:00", suspend=True, concurrencyPolicy="Replace"), "04:10", job("01:00"))
    assert (done.writes, done.times, [*done.events]) == ([], ("01:00", ""), ["SuspendedRayCronJob"])
    assert Reconcile(done.after, "04:20").events == {}
    resumed = msgspec.structs.replace(done.after, spec=cron().spec)
    assert Reconcile(resumed, "04:30").writes == [("Create", name("04:00"))]


def test_an_invalid_spec_starts_and_prunes_nothing_and_is_reported_once():
    done = Reconcile(cron("06:00", schedule="0 0 30 2 *", failedJobsHistoryLimit=0), "09:00", *HISTORY)
    assert (done.writes, done.times) == ([], ("06:00", ""))
    assert (done.accepted.status, done.accepted.reason) == ("False", "InvalidSpec")
    assert done.events == {"InvalidRayCronJobSpec": done.accepted.message}
    assert Reconcile(done.after, "09:01").events == {}


def test_an_interval_counts_from_creation_and_then_from_the_last_scheduled_time():
    done = Reconcile(cron(schedule="@every 45m", timeZone=None), "02:10")
    assert (done.writes, done.times) == ([("Create", name("02:00"))], ("02:00", "02:45"))


def test_an_interval_under_a_minute_runs_once_a_minute_and_draws_a_warning():
    cron_job, created = cron(schedule="@every 25s", timeZone=None), []
    for second in range(0, 180, 5):
        done = Reconcile(cron_job, f"00:{30 + second // 60}:{second % 60:02}")
        cron_job, created = done.after, created + done.writes
    assert created == [("Create", name(each)) for each in ("00:30", "00:31", "00:32")]
    assert done.accepted.message.startswith("spec.schedule: ")


def test_the_time_zone_applies():
    assert Reconcile(cron(schedule="0 9 * * *", timeZone="Asia/Kolkata"), "01:00").times == ("", "03:30")


def test_a_last_schedule_time_in_the_future_is_replaced_and_runs_go_on():
    done = Reconcile(cron("23:00"), "02:10")
    assert (done.writes, done.times) == ([], ("02:10", "03:00"))
    assert Reconcile(done.after, "03:00").writes == [("Create", name("03:00"))]
    unwritten = Reconcile(cron("23:00"), "03:00", remembered=at("02:10"))
    corrected = Reconcile(cron("02:00"), "03:00", remembered=at("23:00"))
    for each in (unwritten, corrected):
        assert (each.writes, each.times) == ([("Create", name("03:00"))], ("03:00", "04:00"))
