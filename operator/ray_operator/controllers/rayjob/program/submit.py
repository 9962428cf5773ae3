"""Submits a job to Ray unless Ray has it, and prints its logs until it ends.

Its Pod may be replaced at any time. Importing Ray takes seconds, so that is done only for local files.
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
import tempfile
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from ray_operator.controllers.rayjob.program import expansion

_ENDED = ("SUCCEEDED", "FAILED", "STOPPED")
_NO_ANSWER = (OSError, HTTPException)
_SUBMIT_FOR_SECONDS = 120
# Ray's log stream stays open for seconds after a job's end. So a short job with a short log is polled.
_POLL_FOR_SECONDS, _POLL_UP_TO_CHARACTERS = 20, 200_000


class Ray:
    """Ray's dashboard, reached with the variables that Ray's own client reads."""

    def __init__(self, address: str, job_id: str) -> None:
        given = os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS", "")
        self.address = given.rstrip("/") if given.startswith(("http://", "https://")) else address
        self.job_path = f"/api/jobs/{quote(job_id, safe='')}"
        self.headers: dict[str, str] = json.loads(os.environ.get("RAY_JOB_HEADERS") or "{}")
        self.token = "" if "authorization" in map(str.lower, self.headers) else _token()
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    def call(self, path: str, body: Any = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **self.headers}
        with urlopen(Request(self.address + path, data, headers), timeout=60 if data else 10) as reply:
            return bytes(reply.read())

    def job(self) -> Any:
        """Returns the job, or None if Ray has none with its ID."""
        try:
            return json.loads(self.call(self.job_path))
        except HTTPError as error:
            if error.code != 404:
                raise
        return None


def _token() -> str:
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return ""
    paths = [os.environ.get("RAY_AUTH_TOKEN_PATH", ""), f"{os.environ.get('HOME')}/.ray/auth_token"]
    if os.environ.get("RAY_ENABLE_K8S_TOKEN_AUTH", "").lower() in ("true", "1"):
        paths.insert(1, "/var/run/secrets/ray.io/serviceaccount/token")
    in_files = (Path(each).read_text() for each in paths if os.access(each, os.R_OK))
    return (os.environ.get("RAY_AUTH_TOKEN") or next(in_files, "")).strip()


def wait_for_session(path: Path) -> str:
    """Waits until the operator names the session of Ray to submit to, in an annotation of this Pod."""
    if not path.read_text():
        print("Waiting until the cluster is ready.")
    while not (session := path.read_text()):
        time.sleep(0.05)
    return session


def wait_for_ray(ray: Ray) -> None:
    began, last_problem = time.monotonic(), ""
    while True:
        try:
            ray.call("/api/gcs_healthz")
            return
        except _NO_ANSWER as error:
            if ray.token and isinstance(error, HTTPError) and error.code == 401:
                # This path needs no token, but with authentication off, Ray 2.61 and later refuse any.
                # An empty header also keeps Ray's own client from adding one.
                ray.token = ray.headers["Authorization"] = ""
                continue
            if str(error) != last_problem:
                print(f"Waiting for Ray at {ray.address}: {error}")
            last_problem = str(error)
        time.sleep(0.25 if time.monotonic() < began + 30 else 2)


def has_local_files(environment: dict[str, Any]) -> bool:
    """Whether the runtime environment names a file or folder that Ray's client would upload or read."""
    pip = environment.get("pip")
    requirements = [pip.get("packages") if isinstance(pip, dict) else pip, environment.get("uv")]
    paths = [environment.get("working_dir"), *(environment.get("py_modules") or ()), *requirements]
    in_file = str(environment.get("conda")).endswith((".yaml", ".yml"))
    return in_file or any(isinstance(each, str) and "://" not in each for each in paths)


def final_request(order: dict[str, Any], ray_version: str) -> dict[str, Any]:
    variables = {name: value for name, value in os.environ.items() if name != "_"}
    for path in map(Path, expansion.FILE.findall(json.dumps(order["request"]))):
        if any(Path(each) in (path, *path.parents) for each in order["mounts"]) and path.is_file():
            variables[str(path)] = path.read_text().rstrip("\n")
    old_ray = [int(part) for part in ray_version.split(".")[:2]] < order["keeps_quotes_from"]
    request = expansion.filled_request(order["request"], variables, old_ray=old_ray)
    if "entrypoint_resources" in request:
        request["entrypoint_resources"] = json.loads(request["entrypoint_resources"])
    return request


def submit(ray: Ray, order: dict[str, Any], session: str | None, client: Any) -> bool:
    """Submits the job, or returns False if Ray has it. One session refuses an ID that it knows."""
    if job := ray.job():
        if not order["mark"].items() <= (job.get("metadata") or {}).items():
            sys.exit("Ray has somebody else's job with this ID. Change or remove spec.jobId.")
        return False
    version = json.loads(ray.call("/api/version"))
    if session not in (None, version.get("session_name") or order["unnamed_session"]):
        sys.exit("Ray has restarted, and may have run this job before. It is not submitted again.")
    request = final_request(order, version["ray_version"])
    if client:
        client(ray.address, headers=ray.headers).submit_job(**request)
    else:
        ray.call("/api/jobs/", request)
    print(f"Job '{request['submission_id']}' submitted successfully")
    return True


def submit_patiently(ray: Ray, order: dict[str, Any], session: str | None, client: Any) -> bool:
    deadline = time.monotonic() + _SUBMIT_FOR_SECONDS
    while True:
        try:
            return submit(ray, order, session, client)
        except _NO_ANSWER as error:
            details = error.read().decode(errors="replace") if isinstance(error, HTTPError) else ""
            print(f"Could not submit the job to {ray.address}: {error} {details}")
            if (isinstance(error, HTTPError) and error.code < 500) or time.monotonic() > deadline:
                sys.exit(1)
        time.sleep(1)


class Logs:
    """Prints the job's log once, although every way of reading it starts at its first line."""

    def __init__(self, ray: Ray) -> None:
        self._ray, self._printed = ray, 0

    def _print(self, text: str, start: int) -> None:
        sys.stdout.write(text[max(self._printed - start, 0) :])
        self._printed = max(self._printed, start + len(text))

    def poll(self) -> Any:
        """Returns the job if it ends soon, and all of its log has been printed."""
        deadline = time.monotonic() + _POLL_FOR_SECONDS
        while time.monotonic() < deadline and self._printed < _POLL_UP_TO_CHARACTERS:
            try:
                job = self._ray.job()
                self._print(json.loads(self._ray.call(f"{self._ray.job_path}/logs"))["logs"], 0)
            except _NO_ANSWER:
                break
            if job and job["status"] in _ENDED:
                return job
            time.sleep(0.25)
        return None

    def follow(self) -> Any:
        """Returns the job once it has ended. A proxy can close the stream before that."""
        import asyncio

        while True:
            asyncio.run(self._stream())
            job = self._ray.job()
            if job is None or job["status"] in _ENDED:
                return job
            time.sleep(2)

    async def _stream(self) -> None:
        import aiohttp

        url, received = f"{self._ray.address}{self._ray.job_path}/logs/tail", 0
        async with aiohttp.ClientSession(headers=self._ray.headers) as http:
            async for message in await http.ws_connect(url, max_msg_size=0):
                if message.type == aiohttp.WSMsgType.TEXT:
                    self._print(message.data, received)
                    received += len(message.data)


def main(order_path: str) -> None:
    # As a container's first process, it ignores SIGTERM unless it handles it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    order = json.loads(Path(order_path).read_text(encoding="utf-8"))
    job_id, client = order["request"]["submission_id"], None
    ray = Ray(order["address"], job_id)
    tempfile.tempdir = order["scratch"]
    if has_local_files(final_request(order, "0.0").get("runtime_env", {})):
        if not _token():
            os.environ["RAY_AUTH_MODE"] = "disabled"  # Ray's client would refuse to start without one.
        client = importlib.import_module("ray.job_submission").JobSubmissionClient
    session = wait_for_session(Path(order["session_file"])) if order["session_file"] else None
    wait_for_ray(ray)
    is_new, logs = submit_patiently(ray, order, session, client), Logs(ray)
    # An earlier Pod's job may have a log too large to read in one piece.
    job = (is_new and logs.poll()) or logs.follow()
    if job is None:
        sys.exit(f"Ray no longer has job '{job_id}'.")
    print(f"Job '{job_id}' {job['status'].lower()}")
    if job["status"] == "FAILED":
        print(f"Status message: {job.get('message')}")
        sys.exit(order["exit_code_of_failure"])


if __name__ == "__main__":
    main(sys.argv[1])
