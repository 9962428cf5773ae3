"""The RayJob resource. A string in `Annotated` is what `kubectl explain` shows for the field."""
# msgspec copies an empty default for each instance.
# ruff: noqa: RUF012

from typing import Annotated, Final

from msgspec import field

from ray_api.meta import Condition, Json, Model, ObjectMeta, Spec
from ray_api.raycluster import ManagedBy, RayClusterSpec, RayClusterStatus
from ray_api.schema import DEFAULTED, INT64, TIME, Schema, core, keyed_by, one_of, rule

KIND: Final = "RayJob"
PLURAL: Final = "rayjobs"

# Values of spec.submissionMode.
K8S_JOB_MODE: Final = "K8sJobMode"
HTTP_MODE: Final = "HTTPMode"
INTERACTIVE_MODE: Final = "InteractiveMode"
SIDECAR_MODE: Final = "SidecarMode"
SUBMISSION_MODES: Final = (K8S_JOB_MODE, HTTP_MODE, INTERACTIVE_MODE, SIDECAR_MODE)

# The name of the default submitter's container. KubeRay finds a sidecar by it.
SUBMITTER_CONTAINER: Final = "ray-job-submitter"

# Policies in spec.deletionStrategy.
DELETE_CLUSTER: Final = "DeleteCluster"
DELETE_WORKERS: Final = "DeleteWorkers"
DELETE_SELF: Final = "DeleteSelf"
DELETE_NONE: Final = "DeleteNone"
DELETION_POLICIES: Final = (DELETE_CLUSTER, DELETE_WORKERS, DELETE_SELF, DELETE_NONE)

# Values of status.jobDeploymentStatus. Flyte takes any other value for an error, so none may be added.
NEW: Final = ""
INITIALIZING: Final = "Initializing"
WAITING: Final = "Waiting"
RUNNING: Final = "Running"
SUSPENDING: Final = "Suspending"
SUSPENDED: Final = "Suspended"
RETRYING: Final = "Retrying"
COMPLETE: Final = "Complete"
FAILED: Final = "Failed"
VALIDATION_FAILED: Final = "ValidationFailed"
LIVE_STATES: Final = (INITIALIZING, WAITING, RUNNING)
FINISHED_STATES: Final = (COMPLETE, FAILED)

# Values of status.jobStatus, which are Ray's.
JOB_PENDING: Final = "PENDING"
JOB_RUNNING: Final = "RUNNING"
JOB_SUCCEEDED: Final = "SUCCEEDED"
JOB_FAILED: Final = "FAILED"
JOB_STOPPED: Final = "STOPPED"
ENDED_JOB_STATUSES: Final = (JOB_SUCCEEDED, JOB_FAILED, JOB_STOPPED)

# Values of status.reason. VALIDATION_FAILED is its own reason.
APP_FAILED: Final = "AppFailed"
SUBMISSION_FAILED: Final = "SubmissionFailed"
DEADLINE_EXCEEDED: Final = "DeadlineExceeded"
PRE_RUNNING_DEADLINE_EXCEEDED: Final = "PreRunningDeadlineExceeded"
STATUS_CHECK_TIMEOUT_EXCEEDED: Final = "JobStatusCheckTimeoutExceeded"
TRANSITION_GRACE_PERIOD_EXCEEDED: Final = "JobDeploymentStatusTransitionGracePeriodExceeded"


class SubmitterConfig(Spec, frozen=True, kw_only=True):
    backoff_limit: Annotated[int | None, "How often a failed submitter Pod is replaced. Unset, 2."] = None


class DeletionPolicy(Spec, frozen=True, kw_only=True):
    policy: Annotated[str | None, "What to delete.", one_of(*DELETION_POLICIES)] = None


class DeletionCondition(Spec, frozen=True, kw_only=True):
    job_status: Annotated[
        str | None, "Matches this value of status.jobStatus.", one_of(JOB_SUCCEEDED, JOB_FAILED)
    ] = None
    job_deployment_status: Annotated[
        str | None, "Matches this value of status.jobDeploymentStatus.", one_of(FAILED)
    ] = None
    ttl_seconds: Annotated[
        int, "How long to wait after status.endTime.", DEFAULTED, Schema({"minimum": 0})
    ] = 0


class DeletionRule(Spec, frozen=True, kw_only=True):
    policy: Annotated[str, "What to delete.", one_of(*DELETION_POLICIES)]
    condition: Annotated[
        DeletionCondition,
        "For which result the rule applies, and when.",
        rule(
            "has(self.jobStatus) != has(self.jobDeploymentStatus)",
            "give exactly one of jobStatus and jobDeploymentStatus",
        ),
    ]


class DeletionStrategy(Spec, frozen=True, kw_only=True):
    on_success: Annotated[
        DeletionPolicy | None, "Applies ttlSecondsAfterFinished after success. Deprecated: use deletionRules."
    ] = None
    on_failure: Annotated[
        DeletionPolicy | None, "Applies ttlSecondsAfterFinished after failure. Deprecated: use deletionRules."
    ] = None
    deletion_rules: Annotated[
        tuple[DeletionRule, ...],
        "Steps of clean-up, each with its own delay. Not with shutdownAfterJobFinishes.",
        Schema({"minItems": 1}),
    ] = ()


class RayJobSpec(Spec, frozen=True, kw_only=True):
    entrypoint: Annotated[
        str, "The job's command line. Ray's shell runs it, with any variables of the submitter filled in."
    ] = ""
    ray_cluster_spec: Annotated[RayClusterSpec | None, "The cluster to create for each attempt."] = None
    cluster_selector: Annotated[
        dict[str, str],
        "Runs the job on the existing RayCluster that the key ray.io/cluster names, and creates none.",
    ] = {}
    submission_mode: Annotated[
        str,
        "Who submits the job: a Kubernetes Job (K8sJobMode), the operator (HTTPMode), a container in the "
        "head Pod (SidecarMode) or you (InteractiveMode).",
        DEFAULTED,
    ] = K8S_JOB_MODE
    job_id: Annotated[
        str, "Ray's submission ID. Unset, one is generated; in InteractiveMode, set it to the ID you submit."
    ] = ""
    runtime_env_yaml: Annotated[str, "The job's runtime environment as YAML text, up to 130 kB as JSON."] = (
        field(default="", name="runtimeEnvYAML")
    )
    metadata: Annotated[dict[str, str], "Metadata that Ray keeps with the job."] = {}
    entrypoint_num_cpus: Annotated[float, "CPUs to reserve for the driver."] = 0.0
    entrypoint_num_gpus: Annotated[float, "GPUs to reserve for the driver."] = 0.0
    entrypoint_resources: Annotated[
        str, "Other resources to reserve for the driver, as a JSON object of numbers."
    ] = ""
    submitter_pod_template: Annotated[
        Json | None,
        "Replaces the submitter's Pod in K8sJobMode. It needs an image and a restartPolicy. If its first "
        "container has a command, that command must submit the job.",
        core("PodTemplateSpec"),
    ] = None
    submitter_config: Annotated[SubmitterConfig | None, "Settings of the submitter's Kubernetes Job."] = None
    backoff_limit: Annotated[
        int, "How often a failed job is run again, each time on a new cluster.", DEFAULTED
    ] = 0
    active_deadline_seconds: Annotated[
        int | None, "Fails the RayJob, with no retry, this long after status.startTime."
    ] = None
    pre_running_deadline_seconds: Annotated[
        int | None,
        "Fails an attempt whose job Ray does not have this long after status.startTime.",
        Schema({"minimum": 1}),
    ] = None
    suspend: Annotated[
        bool,
        "Stops the job and deletes its cluster while true. Resuming runs the job from the start. Needs "
        "shutdownAfterJobFinishes.",
    ] = False
    shutdown_after_job_finishes: Annotated[bool, "Deletes the cluster once the RayJob has finished."] = False
    ttl_seconds_after_finished: Annotated[
        int, "How long that deletion waits. Needs shutdownAfterJobFinishes.", DEFAULTED
    ] = 0
    deletion_strategy: Annotated[
        DeletionStrategy | None,
        "What to delete once the RayJob has finished, depending on its result.",
        rule(
            "has(self.onSuccess) == has(self.onFailure) && has(self.onSuccess) != has(self.deletionRules)",
            "give either deletionRules, or both onSuccess and onFailure",
        ),
    ] = None
    managed_by: ManagedBy = None


class RayJobInfo(Model, frozen=True, kw_only=True):
    start_time: Annotated[str, "When Ray accepted the job.", TIME] = ""
    end_time: Annotated[str, "When the job ended.", TIME] = ""


class PreviousAttempt(Model, frozen=True, kw_only=True):
    attempt: Annotated[int, "Its number, from 1. A suspended attempt is not counted."] = 0
    reason: Annotated[str, "Disrupted if a Pod was evicted or lost, and otherwise its status.reason."] = ""
    message: Annotated[str, "Why it failed, with the job's last lines."] = ""
    ray_cluster_name: Annotated[str, "Its RayCluster."] = ""
    start_time: Annotated[str, "When it began.", TIME] = ""
    end_time: Annotated[str, "When it failed.", TIME] = ""


class RayJobStatus(Model, frozen=True, kw_only=True):
    conditions: Annotated[
        tuple[Condition, ...], "Accepted, UpToDate, and at the end Complete or Failed.", keyed_by("type")
    ] = ()
    job_deployment_status: Annotated[
        str,
        "Initializing, Waiting, Running, Suspending, Suspended, Retrying, Complete, Failed or "
        "ValidationFailed.",
    ] = NEW
    job_status: Annotated[str, "Ray's status of the job, as last seen, such as SUCCEEDED."] = ""
    reason: Annotated[str, "Why the attempt failed, as one word for programs."] = ""
    message: Annotated[str, "What the RayJob waits for, or why it ended."] = ""
    job_id: Annotated[str, "This attempt's submission ID."] = ""
    ray_cluster_name: Annotated[str, "This attempt's RayCluster."] = ""
    dashboard_url: Annotated[str, "The host and port of that cluster's dashboard."] = field(
        default="", name="dashboardURL"
    )
    start_time: Annotated[str, "When this attempt began.", TIME] = ""
    end_time: Annotated[str, "When the RayJob became Complete or Failed.", TIME] = ""
    ray_job_info: Annotated[RayJobInfo | None, "The job's times by Ray's clock."] = None
    succeeded: Annotated[int, "1 once the job has succeeded.", DEFAULTED] = 0
    failed: Annotated[int, "The number of failed attempts.", DEFAULTED] = 0
    previous_attempts: Annotated[
        tuple[PreviousAttempt, ...],
        "The last five attempts that failed and were retried, oldest first.",
    ] = ()
    ray_cluster_status: Annotated[
        RayClusterStatus | None, "A copy of the cluster's status, which may lag."
    ] = None
    job_status_check_failure_start_time: Annotated[
        str, "Since when Ray has not answered about the job.", TIME
    ] = ""
    observed_generation: Annotated[int, "The generation that this status describes.", INT64] = 0


class RayJob(Model, frozen=True, kw_only=True):
    """A Ray job that runs once, on a RayCluster of its own or on an existing one."""

    metadata: ObjectMeta
    spec: Annotated[RayJobSpec, "The job and the cluster that are wanted."] = RayJobSpec()
    status: Annotated[RayJobStatus, "The job as the operator last saw it."] = RayJobStatus()
