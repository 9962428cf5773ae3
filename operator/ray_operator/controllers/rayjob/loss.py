"""Tells whether Ray has lost an attempt's job, and whether a job with its ID is really the attempt's."""

from ray_api import annotations, labels, rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.kube.pod_health import failure_cause, has_ended, ray_status, startup_progress, why_stuck
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.state import stored


def is_another_job(observed: Observed) -> bool:
    """Whether the job that Ray has under this ID was submitted for someone else."""
    job, record, status = observed.job_in_ray, observed.record, observed.status
    if not job or record.mode == rayjob.INTERACTIVE_MODE:
        return False
    if record.mark and (job.metadata or {}).get(annotations.ATTEMPT) != record.mark:
        return True
    if status.end_time and status.job_status:
        return has_restarted(observed)
    if record.mark or observed.job_was_seen or record.mode == rayjob.SIDECAR_MODE:
        return False
    # Without a mark, the job is ours only if our submission can have been made.
    has_shared_id = record.shared and bool(observed.job.spec.job_id)
    if has_shared_id and (status.end_time or (record.mode == rayjob.K8S_JOB_MODE and _had_no_pod(observed))):
        return True
    return not observed.may_be_submitted and record.session is None


def _had_no_pod(observed: Observed) -> bool:
    """Whether the submitter's Job or its first Pod has yet to be created, as when a quota refuses it."""
    if (job := observed.named_submitter) is None:
        return observed.state == rayjob.INITIALIZING
    pods = job.status.active + job.status.succeeded + job.status.failed + len(observed.submitter_pods)
    return not pods and job.end is None


def has_restarted(observed: Observed) -> bool:
    """Whether Ray's job is another run than the one that was seen, as when another submitter repeated it."""
    job, info = observed.job_in_ray, observed.status.ray_job_info
    if not job or not job.start_time or not info or not info.start_time:
        return False
    return job.start_time // 1000 != seconds(info.start_time)


def why_lost(observed: Observed) -> str | None:
    """Returns why the job can never end in Ray, or None if it still can."""
    answer, record, status = observed.answer, observed.record, observed.status
    if not _has_job_to_lose(observed):
        return None
    if answer and answer.job:
        return "the node of its driver has died" if answer.driver_node_is_dead else None
    if observed.live_cluster is None:
        return f"RayCluster {status.ray_cluster_name} was deleted"
    head = observed.head
    head_is_lost = head is None or head.metadata.uid != record.head or has_ended(head) or _is_restarting(head)
    if record.head and head_is_lost and not observed.job_survives_head:
        return head_fate(observed)
    if answer and observed.ray_has_no_job:
        if record.session and record.session != answer.session:
            return head_fate(observed)
        if observed.job_was_seen:
            return "Ray no longer has it, because the head restarted or the job's record was deleted"
    return None


def failed_with_cluster(observed: Observed, status: RayJobStatus) -> bool:
    """Whether the job has failed on a cluster that is losing its Pods. Kueue may suspend the cluster too."""
    cluster = observed.live_cluster
    return status.job_status == rayjob.JOB_FAILED and (cluster is None or bool(cluster.spec.suspend))


def head_fate(observed: Observed) -> str:
    """Returns what has happened to the head, as far as that is still known."""
    head = observed.head
    if head and observed.record.head in ("", head.metadata.uid):
        ray = ray_status(head)
        if has_ended(head):
            return f"head Pod {head.name} has ended: {failure_cause(head)}"
        if ray and (end := ray.last_state.terminated):
            return f"Ray exited in head Pod {head.name} with code {end.exit_code} ({end.reason})"
        if observed.ray_failing:
            return f"head Pod {head.name} {why_stuck(head) or startup_progress(head)}"
        return f"Ray restarted in head Pod {head.name}"
    cause = head_crash(observed)
    return f"the head Pod has ended: {cause}" if cause else "the head Pod was deleted or evicted"


def head_crash(observed: Observed) -> str:
    """Returns how the head ended, if its cluster has replaced it for a crash."""
    cluster = observed.cluster
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState) if cluster else None
    failure = state.failures.get(labels.HEAD_GROUP) if state else None
    return failure.cause if failure else ""


def _is_restarting(head: Pod) -> bool:
    """Whether Ray has exited, and the kubelet has yet to start it again."""
    ray = ray_status(head)
    return bool(ray and (ray.state.terminated or (ray.state.waiting and ray.last_state.terminated)))


def _has_job_to_lose(observed: Observed) -> bool:
    """Whether the job may be submitted, or may have been while no operator was there to see it."""
    # With the session stored, a submitter may have come and gone while no operator ran.
    if observed.may_be_submitted or observed.record.session is not None:
        return True
    # Another operator stores nothing when a sidecar starts, but its status shows that there was a head.
    copy = observed.status.ray_cluster_status
    had_head = bool(copy and copy.head and copy.head.pod_ip)
    return observed.record.mode == rayjob.SIDECAR_MODE and had_head
