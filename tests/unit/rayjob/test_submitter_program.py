"""The submitter's program, as its Secret has it, against the stand-in for Ray's Jobs API."""

import asyncio
import json
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from ray_operator.controllers.rayjob import payload
from ray_operator.kube import kinds
from tests.support import jobs_model
from tests.support.manifests import ray_job
from tests.unit.rayjob.situations import decode

ID = "it's $(WORD) $WORD"


class Ray:
    """A dashboard that asks for a token, and a submitter's files."""

    def __init__(self, folder):
        self.folder, self.jobs, self.errors, self.calls = folder, {}, [], 0
        self.chunks, self.authorization = ["one\n", "two\n"], "Bearer token"
        self.session = folder / payload.SESSION_FILE
        self.session.write_text("session_1")

    async def handle(self, request):
        self.calls += 1
        path = request.path.removeprefix(jobs_model.JOBS_PATH)
        offered = request.headers.get("Authorization", "")
        if offered and not self.authorization:
            return web.Response(status=401, text="authentication is off")
        if path == "/api/gcs_healthz":
            return web.Response(text="success")
        if offered != self.authorization:
            return web.Response(status=401, text="no token")
        if path == "/api/version":
            return web.json_response({"session_name": "session_1", "ray_version": "2.61.0"})
        if request.method == "POST":
            reply = jobs_model.submit(self.jobs, await request.json())
            return web.Response(status=self.errors.pop()) if self.errors else reply
        if path.endswith("/logs"):
            return web.json_response({"logs": "".join(self.chunks)})
        return await self.stream(request) if path.endswith("/tail") else jobs_model.get(self.jobs, path)

    async def stream(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        for chunk in (*self.chunks, "three\n"):
            await socket.send_str(chunk)
        jobs_model.end(self.jobs[ID])
        return socket

    def run(self, *, mark="", sidecar=False, token="token", when_held=None, **fields):
        """Returns the program's exit code and what it has printed."""
        job = decode(kinds.RAY_JOB, {**ray_job(**fields), "status": {"jobId": ID}})
        mounts = [
            {"mountPath": each} for each in (str(self.folder), *([] if sidecar else [payload.POD_FOLDER]))
        ]

        async def run():
            app = web.Application()
            app.router.add_route("*", "/{path:.*}", self.handle)
            async with TestServer(app) as server:
                address = f"http://127.0.0.1:{server.port}"
                files = payload.secret_data(job, {"volumeMounts": mounts}, address=address, mark=mark)
                files["job.json"] = files["job.json"].replace(payload.POD_FOLDER.encode(), bytes(self.folder))
                for name, content in files.items():
                    (self.folder / name).write_bytes(content)
                env = {"RAY_AUTH_TOKEN": token, "WORD": "4", "PYTHONUNBUFFERED": "1"}
                process = await asyncio.create_subprocess_exec(
                    sys.executable, *files, cwd=self.folder, env=env, stdout=-1, stderr=-2
                )
                if when_held:
                    when_held(await process.stdout.readline())
                output, _ = await process.communicate()
                return process.returncode, output.decode()

        return asyncio.run(run())


@pytest.fixture
def ray(tmp_path):
    return Ray(tmp_path)


def test_it_calls_nothing_while_it_is_held_and_then_submits_the_job_as_written(ray):
    def release(line):
        assert (line, ray.calls) == (b"Waiting until the cluster is ready.\n", 0)
        ray.session.write_text("session_1")

    ray.session.write_text("")
    (key := ray.folder / "key").write_text("secret\n")
    elsewhere = f"$(cat {__file__})"
    environment = json.dumps({"env_vars": {"KEY": f"$(cat {key})", "OTHER": elsewhere}})
    fields = {"entrypoint": "a && b", "runtimeEnvYAML": environment, "entrypointResources": '{"TPU": $WORD}'}
    code, output = ray.run(when_held=release, **fields)
    assert (code, output.splitlines()[1:]) == (0, ["one", "two", f"Job '{ID}' succeeded"])
    assert (ray.jobs[ID]["entrypoint"], ray.jobs[ID]["entrypoint_resources"]) == ("a && b", {"TPU": 4})
    assert ray.jobs[ID]["runtime_env"] == {"env_vars": {"KEY": "secret", "OTHER": elsewhere}}


def test_it_never_submits_to_a_restarted_head(ray):
    ray.session.write_text("session_0")
    code, output = ray.run()
    assert (code, "not submitted again" in output, ray.jobs) == (1, True, {})


def test_a_submission_whose_reply_was_lost_is_followed_and_somebody_elses_job_is_not(ray):
    ray.errors = [502]
    code, output = ray.run(entrypoint="sleep 9", mark="ours")
    assert (code, output.splitlines()[1:]) == (0, ["one", "two", "three", f"Job '{ID}' succeeded"])
    code, output = ray.run(mark="theirs")
    assert (code, "somebody else's job" in output) == (1, True)


def test_a_long_log_goes_on_as_a_stream_and_no_line_is_printed_twice(ray):
    ray.chunks = ["x" * 150_000 + "\n"] * 2
    assert ray.run(entrypoint="sleep 9")[1].splitlines()[1:-1] == ["x" * 150_000] * 2 + ["three"]


@pytest.mark.parametrize(("sidecar", "expected"), [(False, 0), (True, 1)])
def test_only_a_sidecar_fails_with_its_job(ray, sidecar, expected):
    code, output = ray.run(entrypoint="exit 3", sidecar=sidecar)
    assert (code, "exit code 3" in output) == (expected, True)


def test_it_stops_offering_its_token_to_a_ray_that_has_authentication_off(ray):
    ray.authorization = ""
    code, output = ray.run(entrypoint="true")
    assert (code, output.splitlines()[-1]) == (0, f"Job '{ID}' succeeded")


def test_a_wrong_token_ends_it_with_rays_answer(ray):
    code, output = ray.run(token="wrong")
    assert (code, "401" in output, "no token" in output) == (1, True, True)
