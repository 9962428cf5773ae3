"""RayCronJobs on a real API server. A run is made due by an old `lastScheduleTime`, not by waiting for it."""

import asyncio
import time

import pytest

from ray_operator.kube.times import seconds, timestamp
from ray_operator.plan import live
from ray_operator.plan.reader import Reader, refuse_writes
from ray_operator.rayclient.client import RayClient
from ray_operator.settings import Settings
from tests.support import recorded
from tests.support.forked import run_forked
from tests.support.kube import condition
from tests.support.manifests import job_spec, ray_cron_job
from tests.support.proxy_fixtures import make_proxy as make_proxy
from tests.support.proxy_fixtures import proxy as proxy
from tests.support.waiting import eventually

GATE = "--feature-gates=RayCronJob=true"
DAY = 86400
# The RayJob controller leaves these alone, so the tests can give them any state.
IDLE_JOB = job_spec(shutdownAfterJobFinishes=True, managedBy="kueue.x-k8s.io/multikueue")


def overdue(kube, name="demo", days=1, manifest=None, **fields):
    """Creates a daily RayCronJob that has missed that many runs. Returns the last one's time, an hour ago."""
    due = int(time.time() - 3600) // 60 * 60
    daily = {"schedule": f"{due // 60 % 60} {due // 3600 % 24} * * *", "timeZone": "UTC"}
    manifest = manifest or ray_cron_job(name, job=IDLE_JOB, **fields)
    kube.create(manifest | {"spec": manifest["spec"] | daily})
    kube.set_status("RayCronJob", name, {"lastScheduleTime": timestamp(due - days * DAY)})
    return due


def earlier_run(kube, name, when, state):
    owner = {key: kube.get("RayCronJob", name)["metadata"][key] for key in ("name", "uid")}
    metadata = {
        "name": f"{name}-{when // 60}",
        "labels": {"ray.io/cronjob-name": name},
        "annotations": {"ray.io/cronjob-scheduled-timestamp": timestamp(when)},
        "ownerReferences": [owner | {"apiVersion": "ray.io/v1", "kind": "RayCronJob", "controller": True}],
    }
    kube.create({"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": IDLE_JOB})
    return kube.set_status("RayJob", metadata["name"], {"jobDeploymentStatus": state})["metadata"]["name"]


def runs(kube, name="demo"):
    return kube.names("RayJob", {"ray.io/cronjob-name": name})


def status(kube, name="demo"):
    return kube.get("RayCronJob", name).get("status", {})


def accepted(kube, name="demo"):
    return condition(kube.get("RayCronJob", name), "Accepted")


def reasons(kube, name="demo"):
    return sorted(event["reason"] for event in kube.events(name))


@pytest.mark.crds("ours", "kuberay")
def test_the_latest_missed_time_runs_once_even_if_the_operator_dies_right_after_the_create(
    kube, make_operator, proxy, crd_set
):
    due = overdue(kube, days=3)
    operator = make_operator(GATE, kubeconfig=proxy.kubeconfig)
    proxy.when("create", "rayjobs", times=1).after(operator.kill)
    operator.start(wait=False).wait()
    assert runs(kube) == [f"demo-{due // 60}"]
    assert status(kube)["lastScheduleTime"] == timestamp(due - 3 * DAY)

    operator.start()

    eventually(lambda: status(kube)["lastScheduleTime"], timestamp(due))
    assert len(proxy.calls("create", "rayjobs")) == 1
    if crd_set == "ours":
        assert status(kube)["nextScheduleTime"] == timestamp(due + DAY)
        assert timestamp(due + DAY) in kube.kubectl("get", "raycronjobs")

    # Neither a deleted RayJob nor a CRD without conditions makes anything happen twice.
    kube.patch("RayCronJob", "demo", {"spec": {"suspend": True}})
    eventually(lambda: "SuspendedRayCronJob" in reasons(kube))
    kube.delete("RayJob", f"demo-{due // 60}")
    kube.patch("RayCronJob", "demo", {"spec": {"schedule": "daily"}})
    eventually(lambda: "InvalidRayCronJobSpec" in reasons(kube))
    (suspended,) = (each for each in kube.events("demo") if each["reason"] == "SuspendedRayCronJob")
    assert not suspended.get("series")
    assert len(proxy.calls("create", "rayjobs")) == 1


def test_policies_limits_a_refusal_and_the_timer(kube, make_operator, proxy):
    due = overdue(kube, "forbid", concurrencyPolicy="Forbid", successfulJobsHistoryLimit=0)
    running = earlier_run(kube, "forbid", due - DAY, "Running")
    replace_due = overdue(kube, "replace", concurrencyPolicy="Replace")
    earlier_run(kube, "replace", replace_due - DAY, "Running")
    refused_due = overdue(kube, "refused", concurrencyPolicy="Replace")
    kept = earlier_run(kube, "refused", refused_due - DAY, "Running")
    refusal = proxy.when("create", "rayjobs", f"refused-{refused_due // 60}").refuse(403, message="no queue")

    operator = make_operator(GATE, kubeconfig=proxy.kubeconfig).start()

    eventually(lambda: running in accepted(kube, "forbid")["message"])
    assert runs(kube, "forbid") == [running]
    kube.set_status("RayJob", running, {"jobDeploymentStatus": "Complete"})
    eventually(lambda: runs(kube, "forbid"), [f"forbid-{due // 60}"])
    eventually(lambda: reasons(kube, "forbid"), ["CreatedRayJob", "DelayedRun", "DeletedRayJob"])

    eventually(lambda: runs(kube, "replace"), [f"replace-{replace_due // 60}"])

    eventually(lambda: "no queue" in accepted(kube, "refused")["message"])
    assert runs(kube, "refused") == [kept]
    refusal.release()
    eventually(lambda: runs(kube, "refused"), [f"refused-{refused_due // 60}"])
    eventually(lambda: accepted(kube, "refused")["message"], "")

    created = kube.create(ray_cron_job("timer", schedule="@every 2s", job=IDLE_JOB))["metadata"]
    eventually(lambda: runs(kube, "timer"))
    assert seconds(eventually(lambda: status(kube, "timer")["lastScheduleTime"])) >= (
        seconds(created["creationTimestamp"]) + 2
    )
    assert operator.metric("ray_operator_controller_enabled", controller="raycronjob") == 1


def test_a_rayjob_is_the_one_that_kuberay_made_of_its_sample(kube, make_operator):
    sample = recorded.job("ray-cronjob.sample")
    theirs, name = sample["made"]["rayjobs"][0], sample["given"]["metadata"]["name"]
    due = overdue(kube, name, manifest=sample["given"])
    make_operator(GATE).start()

    ours = eventually(lambda: kube.find("RayJob", f"{name}-{due // 60}"))

    key = "ray.io/cronjob-scheduled-timestamp"
    assert (
        theirs["metadata"]["name"] == f"{name}-{int(seconds(theirs['metadata']['annotations'][key])) // 60}"
    )
    assert ours["metadata"]["annotations"][key] == timestamp(due)
    assert ours["metadata"]["labels"] == theirs["metadata"]["labels"]
    assert [each | {"uid": ""} for each in ours["metadata"]["ownerReferences"]] == [
        each | {"uid": ""} for each in theirs["metadata"]["ownerReferences"]
    ]
    assert without_empty(ours["spec"]) == without_empty(theirs["spec"])


def without_empty(value):
    """Go writes an empty struct where nothing was given."""
    if isinstance(value, dict):
        return {key: without_empty(each) for key, each in value.items() if each != {}}
    return [*map(without_empty, value)] if isinstance(value, list) else value


def test_with_the_gate_off_nothing_runs_and_the_status_and_plan_say_why(kube, make_operator):
    due = overdue(kube)
    flags = [f"--kubeconfig={kube.kubeconfig}", f"--watch-namespace={kube.namespace}"]
    planned = run_forked("plan", *flags, "--keep-crds").stdout
    assert f"unsupported RayCronJobs are off; start the operator with {GATE}" in planned
    assert "create" not in planned

    operator = make_operator().start()

    eventually(lambda: accepted(kube)["reason"], "Unsupported")
    assert GATE in accepted(kube)["message"]
    assert (runs(kube), status(kube)["lastScheduleTime"]) == ([], timestamp(due - DAY))
    assert operator.metric("ray_operator_controller_enabled", controller="raycronjob") == 0


def test_plan_shows_the_run_that_would_start_and_those_that_would_be_skipped(kube):
    async def forecasts():
        async with Reader.connect(str(kube.kubeconfig)) as reader:
            ray = RayClient(relay=None, fence=refuse_writes)
            return await live.forecasts(reader, ray, [kube.namespace], Settings(), [("RayCronJob", True)])

    due = overdue(kube, days=3)
    (forecast,) = asyncio.run(forecasts())
    create, note = forecast.lines()
    assert create == ("create", f"RayJob demo-{due // 60}: scheduled for {timestamp(due)}")
    assert note.text.startswith(f"2 runs from {timestamp(due - 2 * DAY)}")
    assert runs(kube) == []
