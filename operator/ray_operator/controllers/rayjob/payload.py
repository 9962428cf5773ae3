"""What a submitter reads from its Secret: its program, and the job as data. A job can hold a token."""

import functools
import io
import zipfile
from importlib import resources
from typing import Final

import msgspec

from ray_api import annotations
from ray_api.job_queries import parse_entrypoint_resources
from ray_api.meta import Json
from ray_api.rayjob import RayJob
from ray_api.runtime_env import convert_runtime_env
from ray_api.versions import JOB_CLI_KEEPS_QUOTES, parse_version
from ray_operator.controllers.rayjob.program import expansion
from ray_operator.resources.names import derived_suffix

FOLDER: Final = "/var/run/ray-job"
SECRET_FOLDER: Final = f"{FOLDER}/secret"
POD_FOLDER: Final = f"{FOLDER}/pod"
SCRATCH_FOLDER: Final = f"{FOLDER}/tmp"
SESSION_FILE: Final = "session"
COMMAND: Final = f"exec python {SECRET_FOLDER}/submitter.zip {SECRET_FOLDER}/job.json"
UNNAMED_SESSION: Final = "unnamed"
"""Stands for the session of a Ray that gives no name, since an empty annotation holds the submitter."""


def secret_name(job: RayJob) -> str:
    return f"{job.metadata.name}-submitter-{derived_suffix(job.metadata.uid)}"


def http_request(job: RayJob, mark: str = "") -> Json:
    """Returns the body of `POST /api/jobs/`. `mark` tells the job from another with the same ID."""
    spec, environment = job.spec, convert_runtime_env(job.spec.runtime_env_yaml)
    optional = {
        "runtime_env": msgspec.json.decode(environment) if environment else None,
        "metadata": {**spec.metadata, **_marking(mark)},
        "entrypoint_num_cpus": max(spec.entrypoint_num_cpus, 0),
        "entrypoint_num_gpus": max(spec.entrypoint_num_gpus, 0),
        "entrypoint_resources": parse_entrypoint_resources(spec.entrypoint_resources),
    }
    given = {key: value for key, value in optional.items() if value}
    return {"entrypoint": spec.entrypoint, "submission_id": job.status.job_id, **given}


def secret_data(job: RayJob, container: Json, *, address: str, mark: str) -> dict[str, bytes]:
    """Returns the files for a submitter's finished `container`. `address` is the dashboard's URL."""
    mounts = [each["mountPath"] for each in container["volumeMounts"]]
    in_job = POD_FOLDER in mounts  # A sidecar runs once, and waits for nothing but Ray.
    # With a variable in it, this text becomes JSON only in the submitter.
    text = {"entrypoint_resources": job.spec.entrypoint_resources} if job.spec.entrypoint_resources else {}
    order = {
        "request": {**http_request(job, mark), **text},
        "address": address,
        "mark": _marking(mark),
        "mounts": mounts,
        "scratch": SCRATCH_FOLDER if SCRATCH_FOLDER in mounts else None,
        "session_file": f"{POD_FOLDER}/{SESSION_FILE}" if in_job else None,
        "unnamed_session": UNNAMED_SESSION,
        "keeps_quotes_from": (parse_version(JOB_CLI_KEEPS_QUOTES) or ())[:2],
        # Kubernetes would replace the Pod of a Job that exits with an error.
        "exit_code_of_failure": int(not in_job),
    }
    return {"submitter.zip": _program(), "job.json": msgspec.json.encode(order)}


def _marking(mark: str) -> dict[str, str]:
    return {annotations.ATTEMPT: mark} if mark else {}


@functools.cache
def _program() -> bytes:
    """Returns the program as a zip file that Python can run."""
    packages, packed = expansion.__name__.split(".")[:-1], io.BytesIO()
    source = resources.files(".".join(packages))
    files = {"/".join([*packages[: depth + 1], "__init__.py"]): b"" for depth in range(len(packages))}
    files["/".join([*packages, "expansion.py"])] = source.joinpath("expansion.py").read_bytes()
    files["__main__.py"] = source.joinpath("submit.py").read_bytes()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
