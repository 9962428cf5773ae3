"""Takes a healthy attempt one step further: its cluster, its submission, and then watching its job."""

from dataclasses import replace as updated
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import rayjob
from ray_api.job_queries import is_usable_job_id, selected_cluster, submission_mode
from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob import children, spec, submission
from ray_operator.controllers.rayjob.model import POLL_SECONDS, JobDecision, Observed, RayAnswer, SubmitJob
from ray_operator.controllers.rayjob.payload import http_request
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.result import fail, without_attempt
from ray_operator.kube.kinds import RAY_CLUSTER, SUBMITTER
from ray_operator.kube.pod_health import startup_progress, why_stuck
from ray_operator.reconcile.cluster_readiness import how_stuck, why_not_ready
from ray_operator.reconcile.ownership import name_conflict
from ray_operator.reconcile.plan import Blocker, Part, Plan, Remark, RequeueAfter, Stuck
from ray_operator.settings import Settings
from ray_operator.state.stored import JobState

_POLL, _SLOW_POLL = RequeueAfter(POLL_SECONDS), RequeueAfter(3.0)
# Only the RayJob's own cluster triggers a reconcile when it changes, and status has a copy of the cluster's.
_SHARED_CLUSTER_SECONDS = 30.0
_SUBMIT_SECONDS = 300
_SIDECAR = f"the head's container {rayjob.SUBMITTER_CONTAINER}"
_SPEC_IS_UNUSABLE = "nothing is created or submitted until the spec is valid"


class _SubmitterEnd(NamedTuple):
    how: str
    succeeded: bool = False


def has_interactive_id(observed: Observed) -> bool:
    """Whether an interactive attempt that is not Running yet has its job's ID and its cluster."""
    if observed.record.mode != rayjob.INTERACTIVE_MODE or observed.state == rayjob.RUNNING:
        return False
    can_submit = observed.cluster is not None and (
        observed.state == rayjob.WAITING or observed.cluster_is_ready
    )
    return can_submit and is_usable_job_id(observed.job.spec.job_id)


def advance(observed: Observed, status: RayJobStatus, record: JobState, settings: Settings) -> JobDecision:
    cluster = observed.cluster
    if cluster is None:
        return _without_cluster(observed, status, record, settings)
    if observed.state == rayjob.WAITING:
        if not has_interactive_id(observed):
            remedy = _not_submitted("submit the job, and set spec.jobId to its ID")
            return _wait(status, record, remedy, _shared_cluster_timer(record))
        status = replace(
            status, job_deployment_status=rayjob.RUNNING, job_id=observed.job.spec.job_id, message=""
        )
        return JobDecision(status=status, state=record)
    if submission.must_be_replaced(observed):
        deletion = children.delete_submitter(observed, "it ended before the cluster was ready")
        return _wait(status, record, deletion, _initializing("the submitter's Job is being replaced"))
    if observed.ray_has_no_job and (end := _submitter_end(observed)):
        reason = rayjob.APP_FAILED if end.succeeded else rayjob.SUBMISSION_FAILED
        return fail(observed, status, record, Blocker(reason, f"Ray has no job with this ID, and {end.how}"))
    if observed.state == rayjob.INITIALIZING:
        return _initialize(observed, cluster, status, record, settings)
    decision = _watch(observed, status, record, settings)
    return updated(decision, plan=Plan.of(decision.plan, children.sync_service(observed, settings)))


def _wait(status: RayJobStatus, record: JobState, *parts: Part) -> JobDecision:
    return JobDecision(status=status, state=record, plan=Plan.of(*parts), waiting=not status.job_status)


def _once(record: JobState, event: Event) -> tuple[JobState, Event | None]:
    """Returns the record with the event noted, and the event unless the attempt has had it."""
    if event.reason in record.reported:
        return record, None
    return replace(record, reported=(*record.reported, event.reason)), event


def _shared_cluster_timer(record: JobState) -> RequeueAfter | None:
    return RequeueAfter(_SHARED_CLUSTER_SECONDS) if record.shared else None


def _initializing(message: str) -> Blocker:
    return Blocker(JobReason.INITIALIZING, message)


def _not_submitted(why: str, *, quote: str = "") -> Blocker:
    return Blocker(JobReason.NOT_SUBMITTED, f"Ray does not have the job yet: {why}", quote=quote)


def _without_cluster(
    observed: Observed, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision:
    fields, name = observed.job.spec, status.ray_cluster_name
    if not observed.validated.can_build:
        return _wait(status, record, _initializing(_SPEC_IS_UNUSABLE))
    if (selected_cluster(fields), submission_mode(fields)) != (name if record.shared else "", record.mode):
        # Nothing exists yet, so the edit can take effect in a new attempt. Its record must start empty.
        return JobDecision(status=without_attempt(status, rayjob.NEW), state=observed.history)
    if record.shared:
        note = f"RayCluster {name} does not exist; create it, or change spec.clusterSelector"
        record, event = _once(record, Event("RayClusterNotFound", "Validate", note, warning=True))
        return _wait(status, record, _initializing(note), event, _SLOW_POLL)
    if observed.named_cluster:
        conflict = name_conflict(RAY_CLUSTER, observed.named_cluster)
        return _wait(status, record, conflict, _SLOW_POLL)
    creating = _initializing(f"RayCluster {name} is being created")
    return _wait(status, record, children.create_cluster(observed, settings, record.mark), creating)


def _initialize(
    observed: Observed, cluster: RayCluster, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision:
    answer = observed.answer
    if not observed.submitter_is_released and not observed.cluster_is_ready:
        early = None
        if submission.can_start_early(observed) and _can_submit(observed):
            record = replace(record, early=True)
            early = children.create_submitter(observed, cluster, settings, record)
        timer = _POLL if record.shared or answer else None
        return _wait(status, record, _why_not_ready(observed, cluster), early, timer)
    if record.mode in (rayjob.K8S_JOB_MODE, rayjob.HTTP_MODE) and not observed.submitter_is_released:
        if answer is None or answer.failing:
            return _wait(status, record, _unreachable(observed), _POLL)
        record = _bound_to_session(observed, record, answer)
        if record.mode == rayjob.K8S_JOB_MODE and not answer.job and not observed.submitter:
            return _wait(status, record, _start_submitter(observed, cluster, settings, record), _POLL)
    state = rayjob.WAITING if record.mode == rayjob.INTERACTIVE_MODE else rayjob.RUNNING
    status = replace(
        status,
        job_deployment_status=state,
        dashboard_url=children.dashboard_url(observed, cluster, settings),
        message=status.message if status.job_status else "",
    )
    return JobDecision(status=status, state=record)


def _bound_to_session(observed: Observed, record: JobState, answer: RayAnswer) -> JobState:
    """Notes the head and its Ray session in the record.

    The driver stores the record before it acts, so a head that forgets the job is always recognised.
    """
    return replace(record, session=answer.session, head=observed.head.metadata.uid if observed.head else "")


def _start_submitter(observed: Observed, cluster: RayCluster, settings: Settings, record: JobState) -> Plan:
    if observed.named_submitter:
        return Plan.of(name_conflict(SUBMITTER, observed.named_submitter))
    if not _can_submit(observed):
        return Plan.of(_initializing(_SPEC_IS_UNUSABLE))
    creation = children.create_submitter(observed, cluster, settings, record)
    return Plan.of(creation, _initializing("the submitter's Job is being created"))


def _can_submit(observed: Observed) -> bool:
    """Whether the spec is fit to submit the job from.

    Validation covers only the fields of the spec's mode, which an edit may have changed.
    """
    fields = observed.job.spec
    unchecked = fields.submitter_pod_template or fields.entrypoint_resources
    return observed.validated.can_build and (submission_mode(fields) == observed.record.mode or not unchecked)


def _why_not_ready(observed: Observed, cluster: RayCluster) -> Blocker:
    what, cause = f"RayCluster {cluster.metadata.name} is not ready", why_not_ready(cluster, observed.pods)
    return cause.about(what)._replace(reason=JobReason.INITIALIZING) if cause else _initializing(what)


def _unreachable(observed: Observed) -> Blocker:
    failing = observed.ray_failing
    why, quote = (failing.error, failing.quote) if failing else ("status has no jobId", "")
    options = observed.cluster.spec.auth_options if observed.cluster else None
    if options and options.enable_k8s_token_auth:
        why += "; the operator has no token for a cluster with enableK8sTokenAuth, so use another cluster"
    return Blocker(JobReason.RAY_UNREACHABLE, f"Ray cannot be asked about the job: {why}", quote=quote)


def _submitter_end(observed: Observed) -> _SubmitterEnd | None:
    """Returns how the submitter has ended, or None if it has not or the mode has none."""
    if observed.sidecar and (exited := observed.sidecar.terminated):
        how = f"{_SIDECAR} exited with code {exited.exit_code} ({exited.reason})"
        return _SubmitterEnd(how, succeeded=not exited.exit_code)
    job, end = f"the submitter's Job {observed.job.metadata.name}", observed.submitter_end
    if end and end.type == "Failed":
        return _SubmitterEnd(f"{job} failed ({end.reason}: {end.message})")
    if end:
        return _SubmitterEnd(f"{job} has completed", succeeded=end.type == "Complete")
    had_job = observed.record.mode == rayjob.K8S_JOB_MODE and observed.state == rayjob.RUNNING
    return _SubmitterEnd(f"{job} was deleted") if had_job and not observed.submitter else None


def _watch(observed: Observed, status: RayJobStatus, record: JobState, settings: Settings) -> JobDecision:
    answer = observed.answer
    if answer is None or answer.failing:
        return _wait(status, record, _unreachable(observed), _SLOW_POLL)
    if answer.job:
        return _follow(observed, status, record)
    if record.session is None and record.mode != rayjob.INTERACTIVE_MODE:
        record = _bound_to_session(observed, record, answer)
    if record.mode == rayjob.HTTP_MODE:
        return _submit(observed, answer, status, record, settings)
    return _wait(status, record, _submitter_progress(observed), _POLL)


def _follow(observed: Observed, status: RayJobStatus, record: JobState) -> JobDecision:
    """Watches a job that Ray has, and says what it may be waiting for."""
    parts: list[Part] = [_shared_cluster_timer(record)]
    cause = why_not_ready(observed.cluster, observed.pods) if observed.cluster else None
    if cause and cause.stuck:
        note = f"the job may be waiting for RayCluster {status.ray_cluster_name}: {cause.message}"
        status = replace(status, message=f"{status.message}\n{note}".strip())
        # A shared cluster may be growing for another job.
        parts.append(Remark(note) if record.shared else Blocker(JobReason.SCALING, note, stuck=Stuck.FOR_NOW))
    if end := _submitter_end(observed):
        note = f"the job runs on, but its logs are no longer followed: {end.how}"
        record, event = _once(record, Event("LostJobLogs", "Reconcile", note, warning=True))
        parts += [Remark(note), event]
    return JobDecision(status=status, state=record, plan=Plan.of(*parts), watching=True)


def _submit(
    observed: Observed, answer: RayAnswer, status: RayJobStatus, record: JobState, settings: Settings
) -> JobDecision:
    """Submits the job over HTTP. Repeating that is safe: the same session refuses an ID that it knows."""
    failing = answer.submit_failing
    limit = settings.job_status_timeout_seconds or _SUBMIT_SECONDS
    overdue = failing and observed.now - failing.since >= limit
    if failing and not answer.submitting and (failing.status == 400 or overdue):
        message = f"Ray did not accept the job: {failing.error}"
        return fail(observed, status, record, Blocker(rayjob.SUBMISSION_FAILED, message, quote=failing.quote))
    if not _can_submit(observed):
        return _wait(status, record, _not_submitted(_SPEC_IS_UNUSABLE), _POLL)
    why = f"submitting it failed: {failing.error}" if failing else "it is being submitted"
    waiting = _not_submitted(why, quote=failing.quote if failing else "")
    decision = _wait(status, observed.using(record, *spec.SUBMISSION_FIELDS), waiting, _POLL)
    return updated(
        decision, call=SubmitJob(http_request(observed.job, record.mark)) if answer.may_call else None
    )


def _submitter_progress(observed: Observed) -> Blocker:
    if observed.record.mode == rayjob.INTERACTIVE_MODE:
        return _not_submitted("submit it with the ID in status.jobId")
    if observed.record.mode == rayjob.SIDECAR_MODE:
        return _not_submitted(f"{_SIDECAR} is about to submit it")
    if not observed.submitter_pods:
        name = observed.job.metadata.name
        return _not_submitted(
            f"the submitter has no Pod; if that lasts, `kubectl describe job {name}` says why"
        )
    pod = observed.submitter_pods[0]
    doing = "is about to submit it" if pod.status.phase == "Running" else startup_progress(pod)
    blocker = _not_submitted(f"the submitter's Pod {pod.name} {why_stuck(pod) or doing}")
    return blocker._replace(stuck=how_stuck(pod))
