"""Decides when a submitter's Job is created, and when it may submit.

It starts beside the cluster, and is held until the operator annotates its Pod with Ray's session.
"""

from msgspec.structs import replace

from ray_api import annotations, rayjob
from ray_api.job_queries import has_own_submitter_command
from ray_api.queries import fault_tolerant
from ray_api.rayjob import RayJobSpec
from ray_operator.controllers.rayjob import payload
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.kube.kinds import SUBMITTER_POD
from ray_operator.kube.pod_health import is_scheduled
from ray_operator.reconcile.plan import Patch, Step
from ray_operator.state.stored import JobState


def can_start_early(observed: Observed) -> bool:
    """Whether to create the Job before the cluster is ready.

    All of the cluster's Pods have their nodes first, so the submitter never takes their room, their quota
    or their place in a gang.
    """
    record = observed.record
    if record.shared or record.session is not None or observed.named_submitter:
        return False
    if record.mode != rayjob.K8S_JOB_MODE or not _can_be_held(observed.job.spec):
        return False
    all_have_nodes = all(pod.terminating or is_scheduled(pod) for pod in observed.pods)
    return all_have_nodes and observed.needed_pods_are(is_scheduled)


def _can_be_held(spec: RayJobSpec) -> bool:
    """Whether the Pod runs only the operator's program, with no deadline. The user's may expect a cluster."""
    match spec.submitter_pod_template:
        case {
            "spec": {"containers": [_, _, *_] | [{"lifecycle": {"postStart": _}}]}
            | {"initContainers": [_, *_]}
            | {"activeDeadlineSeconds": int()}
        }:
            return False
    return not has_own_submitter_command(spec)


def must_be_replaced(observed: Observed) -> bool:
    """Whether the cluster is ready, and its submitter was lost while held, which is no fault of the job's."""
    job = observed.submitter
    is_lost = job is not None and bool(observed.submitter_end or job.metadata.deletion_timestamp)
    return is_lost and observed.submitter_is_held and observed.cluster_is_ready


def is_due(observed: Observed) -> bool:
    """Whether this reconcile may create a submitter that runs the operator's program."""
    if observed.state != rayjob.INITIALIZING or has_own_submitter_command(observed.job.spec):
        return False
    if observed.record.mode == rayjob.SIDECAR_MODE:
        return observed.named_cluster is None
    lacks_job = observed.record.mode == rayjob.K8S_JOB_MODE and observed.named_submitter is None
    return lacks_job and (observed.cluster_is_ready or can_start_early(observed))


def release(observed: Observed, decision: JobDecision) -> Step | None:
    """Tells each Pod that waits for it which session to submit to, once the record has that session."""
    record = decision.state
    if decision.status.job_deployment_status != rayjob.RUNNING or record is None:
        return None
    held = [
        pod for pod in observed.submitter_pods if pod.metadata.annotations.get(annotations.SUBMIT_TO) == ""
    ]
    if not held or not (record.session is not None or observed.job_was_seen):
        return None
    patch = {"metadata": {"annotations": {annotations.SUBMIT_TO: record.session or payload.UNNAMED_SESSION}}}
    patches = [Patch(SUBMITTER_POD, pod, patch, unchanged=False) for pod in held]
    return Step(JobStep.RELEASE_SUBMITTER.key(), "Update", "", patches, why="Ray is ready for the job")


def with_mark(observed: Observed, record: JobState) -> JobState:
    """Notes the mark that the job is to have in Ray's metadata, until its submission is built.

    Only a fixed ID needs one, on a cluster that others use or that can inherit jobs through Redis.
    """
    job, is_sidecar = observed.job, record.mode == rayjob.SIDECAR_MODE
    is_built = observed.job_was_seen or observed.submitter or (is_sidecar and observed.cluster)
    if observed.state != rayjob.INITIALIZING or is_built:
        return record
    config = observed.cluster.spec if observed.cluster else job.spec.ray_cluster_spec
    exposed = record.shared or (config is not None and fault_tolerant(config, job.metadata.annotations))
    is_ours = record.mode != rayjob.INTERACTIVE_MODE and not has_own_submitter_command(job.spec)
    mark = record.mark or f"{job.metadata.uid}/{observed.status.start_time}"
    return replace(record, mark=mark if exposed and is_ours and job.spec.job_id else "")
