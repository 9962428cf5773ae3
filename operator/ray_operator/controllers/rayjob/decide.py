"""Decides what to do about a RayJob, by its state."""

from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api import rayjob
from ray_api.annotations import JOB_FINALIZER
from ray_api.job_queries import selected_cluster, submission_mode
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob import attempt, backup
from ray_operator.controllers.rayjob.clean_up import decide_clean_up
from ray_operator.controllers.rayjob.disruption import shield_head
from ray_operator.controllers.rayjob.gang.decide import with_gang
from ray_operator.controllers.rayjob.model import LONGEST_MESSAGE, JobDecision, Observed
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.result import cancel_retry, without_attempt
from ray_operator.controllers.rayjob.spec import TEMPLATE_FIELDS, is_finished
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.controllers.rayjob.stopping import has_job_to_stop, stop_job
from ray_operator.controllers.rayjob.teardown import decide_teardown
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.conditions import describe
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter, failed_read
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.resources.names import derived_suffix
from ray_operator.settings import Settings

_ASK_AGAIN_SECONDS = 0.1
_LEFT_ITS_QUEUE = "Kueue counts this RayJob as finished and gives it no quota, so create the RayJob again"


def needs_ray(observed: Observed) -> bool:
    """Whether deciding needs Ray's answer about the job."""
    if observed.job.metadata.deletion_timestamp:
        return JOB_FINALIZER in observed.job.metadata.finalizers and has_job_to_stop(observed)
    if observed.state == rayjob.SUSPENDING:
        return has_job_to_stop(observed)
    if observed.cluster is None or not observed.status.job_id or observed.job_has_ended:
        return False
    return observed.state in rayjob.LIVE_STATES and (observed.may_be_submitted or observed.cluster_is_ready)


def decide(observed: Observed, settings: Settings) -> JobDecision:
    if observed.state == rayjob.NEW and not observed.job.metadata.deletion_timestamp:
        decision = backup.restore(observed) or cancel_retry(observed) or _new(observed)
    else:
        decision = _by_state(observed, settings)
        decision = updated(decision, state=backup.with_saved_status(observed, decision))
    if _nothing_can_run(observed, decision.status):
        decision = updated(decision, finalizers={JOB_FINALIZER: False})
    plan = decision.plan
    # Each change of state is followed by another reconcile, in which the head may be about to go.
    if decision.status.job_deployment_status == observed.state and not _deletes_cluster(plan):
        plan = Plan.of(plan, shield_head(observed, decision.status))
    if settings.batch_scheduler or observed.pod_group:
        plan = with_gang(observed, plan, settings)
    return updated(decision, plan=plan)


def _nothing_can_run(observed: Observed, status: RayJobStatus) -> bool:
    """Whether a deletion would have no job to stop, so that it need not wait for an operator."""
    if status.job_deployment_status not in rayjob.FINISHED_STATES:
        return status.job_deployment_status == rayjob.SUSPENDED
    if status.job_status in rayjob.ENDED_JOB_STATUSES or observed.ray_has_no_job:
        return True
    return not observed.record.shared or not has_job_to_stop(observed)


def _deletes_cluster(plan: Plan) -> bool:
    return any(step.key.type in (JobStep.DELETE_CLUSTER, JobStep.DELETE_SELF) for step in plan.steps)


def _by_state(observed: Observed, settings: Settings) -> JobDecision:
    status, state = observed.status, observed.state
    if observed.job.metadata.deletion_timestamp:
        return _deleted(observed)
    if observed.undecodable_cluster:
        plan = failed_read(f"RayCluster {status.ray_cluster_name}", observed.undecodable_cluster)
        return JobDecision(status=status, plan=plan)
    if state in rayjob.LIVE_STATES:
        if needs_ray(observed) and observed.answer is None:
            decision = JobDecision(status=status, plan=Plan.of(RequeueAfter(_ASK_AGAIN_SECONDS)))
        else:
            decision = attempt.decide_attempt(observed, settings)
        plan = Plan.of(decision.plan, _late_edits(observed))
        return updated(decision, plan=plan, finalizers={JOB_FINALIZER: True})
    if state in (rayjob.SUSPENDING, rayjob.RETRYING):
        return decide_teardown(observed, settings)
    if state == rayjob.SUSPENDED:
        return JobDecision(
            status=status if observed.job.spec.suspend else without_attempt(status, rayjob.NEW)
        )
    if state in rayjob.FINISHED_STATES:
        plan = Plan.of(decide_clean_up(observed, settings), _late_edits(observed))
        return JobDecision(status=status, plan=plan, final=True)
    if state == rayjob.VALIDATION_FAILED and not status.ray_cluster_name:
        return _rejected(observed)
    message = (
        f"another operator left it {state}, and its job may have run; create a new RayJob to run it again"
    )
    return JobDecision(status=status, plan=Plan.of(Blocker(Reason.NOT_ACCEPTED, message)))


def _new(observed: Observed) -> JobDecision:
    """Names the attempt's cluster and job. Nothing is created until status has those names."""
    metadata, spec, status = observed.job.metadata, observed.job.spec, observed.status
    if problems := observed.validated.problems:
        # Flyte takes ValidationFailed for the end, so it is for a RayJob that never began. Kueue, though,
        # frees a RayJob's quota in no other state. A missing CRD or permission is looked for again.
        may_pass = status.start_time or (observed.pod_group and observed.pod_group.error)
        if may_pass and not observed.is_admitted:
            return JobDecision(status=replace(status, message=describe(problems)[:LONGEST_MESSAGE]))
        return _rejected(observed)

    def generated(purpose: str) -> str:
        return f"{metadata.name}-{derived_suffix(metadata.uid, metadata.resource_version, purpose)}"

    interactive = submission_mode(spec) == rayjob.INTERACTIVE_MODE
    status = replace(
        without_attempt(status, rayjob.INITIALIZING),
        job_id="" if interactive else spec.job_id or generated("job"),
        ray_cluster_name=selected_cluster(spec) or generated("cluster"),
        start_time=timestamp(observed.now),
    )
    return JobDecision(status=status, finalizers={JOB_FINALIZER: True})


def _rejected(observed: Observed) -> JobDecision:
    status, record, generation = observed.status, observed.record, observed.job.metadata.generation
    if problems := observed.validated.problems:
        message = describe(problems)[:LONGEST_MESSAGE]
        status = replace(
            status,
            job_deployment_status=rayjob.VALIDATION_FAILED,
            reason=rayjob.VALIDATION_FAILED,
            message=f"{message}\n{_LEFT_ITS_QUEUE}" if observed.is_queued else message,
        )
        return JobDecision(status=status, state=replace(record, rejected=True))
    if observed.is_admitted:
        blocker = Blocker(Reason.NOT_ACCEPTED, _LEFT_ITS_QUEUE)
        return JobDecision(status=status, plan=Plan.of(blocker), waiting=True)
    if record.rejected or record.held_generation not in (0, generation):
        return JobDecision(status=without_attempt(status, rayjob.NEW))
    blocker = awaiting_edit("KubeRay rejected this RayJob, whose spec is valid now")
    return JobDecision(
        status=status, state=replace(record, held_generation=generation), plan=Plan.of(blocker)
    )


def _deleted(observed: Observed) -> JobDecision:
    """Stops the job, and then lets the garbage collector delete the children."""
    # The job cannot outlive a cluster that is deleted with it.
    needs_no_stop = not needs_ray(observed) or (observed.own_cluster and observed.ray_failing)
    decision = JobDecision(status=observed.status) if needs_no_stop else stop_job(observed, observed.status)
    return decision if decision.stopping else updated(decision, finalizers={JOB_FINALIZER: False})


def _late_edits(observed: Observed) -> Blocker | None:
    finished, digests = is_finished(observed.job), observed.validated.digests
    edited = [
        f"spec.{name}"
        for name, used in observed.record.used.items()
        if digests.get(name, "") != used and not (finished and name in TEMPLATE_FIELDS)
    ]
    if not edited:
        return None
    remedy = "create a new RayJob to run it" if finished else "only a later attempt will use it"
    return Blocker(
        JobReason.EDIT_TOO_LATE, f"the edit of {', '.join(edited)} came too late for this attempt; {remedy}"
    )
