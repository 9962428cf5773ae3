"""The RayCronJob resource. A string in `Annotated` is what `kubectl explain` shows for the field."""

from typing import Annotated, Final

from ray_api.meta import Condition, Json, Model, ObjectMeta, Spec
from ray_api.rayjob import RayJobSpec
from ray_api.schema import ABRIDGED, INT64, TIME, UNCHECKED, Schema, keyed_by, one_of

KIND: Final = "RayCronJob"
PLURAL: Final = "raycronjobs"
TEMPLATE_PATH: Final = "spec.jobTemplate"

# Values of spec.concurrencyPolicy.
ALLOW: Final = "Allow"
FORBID: Final = "Forbid"
REPLACE: Final = "Replace"
CONCURRENCY_POLICIES: Final = (ALLOW, FORBID, REPLACE)

_NOT_NEGATIVE = Schema({"minimum": 0})


class JobTemplate(RayJobSpec, frozen=True, kw_only=True):
    """Either a RayJob's `metadata` and `spec`, as from KubeRay v1.8.0 on, or its spec itself, as before."""

    metadata: Annotated[
        Json,
        "Beside spec: the labels and annotations of each RayJob. Otherwise, what Ray keeps with the job.",
        UNCHECKED,
    ] = {}  # noqa: RUF012
    spec: Annotated[RayJobSpec | None, "The spec of each RayJob.", ABRIDGED] = None

    @property
    def job_spec(self) -> RayJobSpec:
        return self.spec or self

    @property
    def job_spec_path(self) -> str:
        return f"{TEMPLATE_PATH}.spec" if self.spec else TEMPLATE_PATH

    @property
    def job_metadata(self) -> Json:
        return self.metadata if self.spec else {}

    @property
    def is_empty(self) -> bool:
        """Whether there is no job in it, as when it is read under a CRD that has only the other shape."""
        job = self.job_spec
        return not (job.entrypoint or job.ray_cluster_spec or job.cluster_selector)


class RayCronJobSpec(Spec, frozen=True, kw_only=True):
    schedule: Annotated[
        str, "When to run: five cron fields, a name such as @daily, or @every and a duration."
    ]
    job_template: Annotated[
        JobTemplate, "Each RayJob: its metadata and spec, or else the fields of its spec alone."
    ]
    time_zone: Annotated[
        str | None,
        "The schedule's time zone, such as Europe/Paris. Unset, the operator's, which is UTC in its image.",
        Schema({"minLength": 1}),
    ] = None
    suspend: Annotated[bool, "Creates no RayJob while true. Those that exist carry on."] = False
    concurrency_policy: Annotated[
        str | None,
        "What happens when a run is due while an earlier RayJob has not finished. Allow, the default, runs "
        "both. Forbid waits for the earlier one. Replace deletes it first.",
        one_of(*CONCURRENCY_POLICIES),
    ] = None
    starting_deadline_seconds: Annotated[
        int | None,
        "Skips a run that cannot start within this long of its scheduled time. Unset, no limit.",
        INT64,
        _NOT_NEGATIVE,
    ] = None
    successful_jobs_history_limit: Annotated[
        int | None, "How many Complete RayJobs to keep. Unset, all.", _NOT_NEGATIVE
    ] = None
    failed_jobs_history_limit: Annotated[
        int | None, "How many Failed or ValidationFailed RayJobs to keep. Unset, all.", _NOT_NEGATIVE
    ] = None


class RayCronJobStatus(Model, frozen=True, kw_only=True):
    conditions: Annotated[
        tuple[Condition, ...], "Accepted says whether the spec can run.", keyed_by("type")
    ] = ()
    last_schedule_time: Annotated[str, "The latest scheduled time that was run or skipped.", TIME] = ""
    next_schedule_time: Annotated[
        str, "When the next run is due. Absent while suspended or invalid.", TIME
    ] = ""
    observed_generation: Annotated[int, "The generation that this status describes.", INT64] = 0


class RayCronJob(Model, frozen=True, kw_only=True):
    """Creates a RayJob at each time of a cron schedule."""

    metadata: ObjectMeta
    spec: Annotated[RayCronJobSpec, "The schedule and the job that are wanted."]
    status: Annotated[RayCronJobStatus, "The schedule as the operator last saw it."] = RayCronJobStatus()
