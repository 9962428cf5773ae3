"""Ray's Jobs API for the stand-in dashboard, and `check_jobs_contract`, which real Ray must pass too.

A job runs by its entrypoint: `sleep N` until it is stopped or `end` is called, `exit N` fails at once, and
anything else succeeds at once.
"""

import time
from urllib.parse import quote

from aiohttp import web

from tests.support.waiting import eventually

JOBS_PATH = "/api/jobs/"
_ENTRYPOINT_KEYS = {f"entrypoint_{name}" for name in ("num_cpus", "num_gpus", "memory", "resources")}
_KEYS = {"entrypoint", "submission_id", "runtime_env", "metadata", *_ENTRYPOINT_KEYS}


def submit(jobs, request, *, hold=False):
    """Adds the job to `jobs`, by its ID, and returns Ray's reply."""
    id_, entrypoint = request.get("submission_id"), request.get("entrypoint")
    if not isinstance(entrypoint, str) or request.keys() - _KEYS:
        return web.Response(status=400, text="TypeError: the request is not a JobSubmitRequest")
    if id_ in jobs:
        return web.Response(status=500, text=f"ValueError: Job with submission_id {id_} already exists.")
    unknown = dict.fromkeys(("end_time", "error_type", "driver_exit_code"))
    jobs[id_] = {**request, **unknown, "type": "SUBMISSION", "start_time": _now()}
    jobs[id_] |= {"status": "RUNNING", "message": "The job is running."}
    if not hold and not entrypoint.startswith("sleep "):
        end(jobs[id_], int(entrypoint.removeprefix("exit ")) if entrypoint.startswith("exit ") else 0)
    return web.json_response({"job_id": id_, "submission_id": id_})


def end(job, exit_code=0):
    result = {"status": "SUCCEEDED", "message": "The job has ended."}
    if exit_code:
        message = f"The command failed with exit code {exit_code}:\nits last line"
        result = {"status": "FAILED", "message": message, "error_type": "JOB_ENTRYPOINT_COMMAND_ERROR"}
    job.update(result, end_time=_now(), driver_exit_code=exit_code)


def target_of(submitter_pod):
    """Returns the name of the cluster that the Pod is to submit to, and the job's ID."""
    env = {each["name"]: each.get("value") for each in submitter_pod["spec"]["containers"][0]["env"]}
    return env["RAY_DASHBOARD_ADDRESS"].partition("-head-svc")[0], env["RAY_JOB_SUBMISSION_ID"]


def is_held(submitter_pod):
    """Whether the operator has yet to let the Pod submit."""
    return submitter_pod["metadata"].get("annotations", {}).get("operator.ray.io/submit-to") == ""


def get(jobs, id_):
    return web.json_response(jobs[id_]) if id_ in jobs else _not_found(id_)


def stop(jobs, id_):
    if id_ not in jobs:
        return _not_found(id_)
    if running := jobs[id_]["status"] == "RUNNING":
        jobs[id_].update(status="STOPPED", message="The job was stopped.", end_time=_now())
    return web.json_response({"stopped": running})


def check_jobs_contract(send, *, has_error_type=True, timeout=30):
    """`send(method, path, **options)` reaches a dashboard, and returns a `requests` response."""
    odd_id = "two words;é"
    odd_path = JOBS_PATH + quote(odd_id, safe="")

    def post(id_, entrypoint, **more):
        return send("POST", JOBS_PATH, json={"submission_id": id_, "entrypoint": entrypoint, **more})

    def wait_for(path, status):
        eventually(lambda: send("GET", path).json()["status"], status, timeout=timeout)
        return send("GET", path).json()

    assert send("GET", "/api/version").json()["session_name"].startswith("session_")
    assert [send(*call).status_code for call in (("GET", odd_path), ("POST", odd_path + "/stop"))] == [
        404
    ] * 2
    assert [post("bad", 1).status_code, post("bad", "true", other=1).status_code] == [400, 400]

    assert post(odd_id, "sleep 600").json()["submission_id"] == odd_id
    started = send("GET", odd_path).json()["start_time"]
    assert post("fails", "exit 3").status_code == 200
    again = post(odd_id, "true")
    assert (again.status_code, "already exists" in again.text) == (500, True)
    assert wait_for(odd_path, "RUNNING")["end_time"] is None
    assert send("POST", odd_path + "/stop").json() == {"stopped": True}
    stopped = wait_for(odd_path, "STOPPED")
    assert started == stopped["start_time"] <= stopped["end_time"]

    failed = wait_for(JOBS_PATH + "fails", "FAILED")
    assert (failed["driver_exit_code"], "exit code 3" in failed["message"]) == (3, True)
    assert failed["error_type"] == ("JOB_ENTRYPOINT_COMMAND_ERROR" if has_error_type else None)


def _not_found(id_):
    return web.Response(status=404, text=f"Job {id_} does not exist")


def _now():
    return int(time.time() * 1000)
