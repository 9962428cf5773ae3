"""The RayJob's children and its submission, beside KubeRay's."""

import json
import shlex

import pytest

from ray_api import annotations
from ray_api.job_queries import has_own_submitter_command
from ray_operator.controllers.rayjob import children, payload, spec
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.controllers.rayjob.program.submit import final_request
from ray_operator.kube import kinds
from ray_operator.settings import Settings
from ray_operator.state.digests import normalize
from tests.support import recorded
from tests.unit.rayjob.situations import decode

RAY_JOBS = [name for name in recorded.job_names() if "cronjob" not in name]


def request_of(calls):
    """Returns the request that the recorded call of `ray job submit` stands for."""
    [call] = [each for each in calls if each[1] == "submit"]
    options, words = (
        [each for each in call[2 : call.index("--")] if each != "--no-wait"],
        call[call.index("--") + 1 :],
    )
    request = {
        name[2:].removesuffix("-json").replace("-", "_"): json.loads(value)
        if name not in ("--address", "--submission-id")
        else value
        for name, value in zip(options[::2], options[1::2], strict=True)
    }
    return {**request, "entrypoint": words}


def within(ours, theirs):
    """Whether `theirs` has all of `ours`. The API server has added its defaults to it."""
    if isinstance(ours, dict):
        return all(within(value, (theirs or {}).get(key)) for key, value in ours.items())
    if isinstance(ours, list):
        return len(ours) == len(theirs or ()) and all(map(within, ours, theirs or ()))
    return ours == theirs or (not ours and not theirs)


@pytest.mark.parametrize("name", RAY_JOBS)
def test_the_children_and_the_submission_are_kuberays(name):
    recording, settings = recorded.job(name), Settings()
    given, made = recording["given"], recording["made"]
    [theirs] = made["rayclusters"]
    given["metadata"]["namespace"] = "default"
    for owner in theirs["metadata"].get("ownerReferences", ()):
        given["metadata"] |= {"name": owner["name"], "uid": owner["uid"]}
    job, cluster = (
        decode(kinds.RAY_JOB, {**given, "status": made["status"]}),
        decode(kinds.RAY_CLUSTER, theirs),
    )
    services = {each["metadata"]["name"]: each for each in made["services"]}
    of_cluster = decode(kinds.SERVICE, services[cluster.status.head.service_name])
    observed = Observed(
        job=job,
        validated=spec.validate(job, settings),
        now=0,
        named_cluster=cluster,
        cluster_service=of_cluster,
    )
    assert children.dashboard_url(observed, cluster, settings) == job.status.dashboard_url

    def check_submission(plan, ours, theirs):
        """Compares what Ray gets, and then takes what carries it there out of our Pod."""
        if has_own_submitter_command(job.spec):
            return
        order = json.loads(plan.steps[0].actions[0].manifest["data"]["job.json"])
        request = final_request(order, "2.60.0")
        request |= {"entrypoint": shlex.split(request["entrypoint"]), "address": order["address"]}
        assert request == request_of(made["submitterCalls"])
        ours["containers"][-1]["args"] = theirs["containers"][-1]["args"]
        del ours["containers"][-1]["volumeMounts"]
        ours["volumes"] = [each for each in ours["volumes"] if not each["name"].startswith("ray-job-")]

    if not job.spec.cluster_selector:
        plan = children.create_cluster(observed, settings)
        ours = plan.steps[-1].actions[0].manifest
        if job.spec.submission_mode == "SidecarMode":
            heads = (each["spec"]["headGroupSpec"]["template"]["spec"] for each in (ours, theirs))
            check_submission(plan, *heads)
        assert within(normalize(ours), normalize(theirs))
        assert ours["metadata"]["labels"] == theirs["metadata"]["labels"]
    if theirs := services.get(f"{job.metadata.name}-head-svc"):
        ours = children.sync_service(observed, settings).steps[0].actions[0].manifest
        assert ours["metadata"]["labels"] == theirs["metadata"]["labels"]
        assert within(ours["spec"]["selector"], theirs["spec"]["selector"])
        ports = [{(port["name"], port["port"]) for port in each["spec"]["ports"]} for each in (ours, theirs)]
        assert ports[0] >= ports[1] and ours["spec"]["type"] == theirs["spec"]["type"]
    for theirs in made.get("jobs") or ():
        plan = children.create_submitter(observed, cluster, settings, observed.record)
        ours = plan.steps[-1].actions[0].manifest
        check_submission(plan, *(each["spec"]["template"]["spec"] for each in (ours, theirs)))
        ours["spec"]["template"]["metadata"].get("annotations", {}).pop(annotations.SUBMIT_TO, None)
        assert within(normalize(ours["spec"]), normalize(theirs["spec"]))
        assert ours["metadata"]["labels"] == theirs["metadata"]["labels"]
    if "posted" in made:
        assert payload.http_request(job) == made["posted"]
