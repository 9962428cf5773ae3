"""Deletes what a finished RayJob's spec says, when it says, and stops a submitter that has no work left."""

from typing import NamedTuple

from ray_api import rayjob
from ray_operator.controllers.rayjob import children
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.controllers.rayjob.reasons import JobReason
from ray_operator.controllers.rayjob.spec import CLEAN_UP_FIELDS
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.kube.kinds import RAY_JOB
from ray_operator.kube.times import seconds, timestamp
from ray_operator.reconcile.plan import Blocker, Delete, Plan, Remark, RequeueAfter, Step
from ray_operator.settings import Settings

_STRONGEST_FIRST = (rayjob.DELETE_SELF, rayjob.DELETE_CLUSTER, rayjob.DELETE_WORKERS)
_JOB_ENDS_WITHIN_SECONDS = 60


class _Deletion(NamedTuple):
    policy: str
    ttl: int


def decide_clean_up(observed: Observed, settings: Settings) -> Plan:
    submitter = _end_submitter(observed) if observed.has_record else _report_submitter(observed)
    if not observed.validated.is_valid(*CLEAN_UP_FIELDS):
        return Plan.of(submitter)
    deletions = sorted(
        (each for each in _deletions(observed, settings) if each.policy in _STRONGEST_FIRST),
        key=lambda each: _STRONGEST_FIRST.index(each.policy),
    )
    pending = [(each, step) for each in deletions if (step := _step(observed, each.policy))]
    if pending and not observed.has_record and _kuberay_skips(observed):
        policy = pending[0][0].policy
        message = (
            f"it finished under KubeRay, which skips {policy} in this case; delete what you no longer need"
        )
        return Plan.of(Blocker(JobReason.CLEAN_UP_SKIPPED, message))
    later: list[Remark | RequeueAfter] = []
    for deletion, step in pending:
        # The end time is cut to seconds, and nothing is deleted early.
        due = seconds(observed.status.end_time) + deletion.ttl + 1 if deletion.ttl else 0.0
        if due <= observed.now:
            return Plan.of(submitter, step, *later)
        later += [Remark(f"{deletion.policy} is due at {timestamp(due)}"), RequeueAfter(due - observed.now)]
    return Plan.of(submitter, *later)


def _deletions(observed: Observed, settings: Settings) -> list[_Deletion]:
    spec, status = observed.job.spec, observed.status
    strategy, ttl = spec.deletion_strategy, spec.ttl_seconds_after_finished
    if strategy and strategy.deletion_rules:
        return [
            _Deletion(rule.policy, rule.condition.ttl_seconds)
            for rule in strategy.deletion_rules
            if rule.condition.job_status == status.job_status
            or rule.condition.job_deployment_status == observed.state
        ]
    if strategy:
        member = strategy.on_success if observed.state == rayjob.COMPLETE else strategy.on_failure
        return [_Deletion(member.policy, ttl)] if member and member.policy else []
    if spec.shutdown_after_job_finishes and not observed.record.shared:
        return [
            _Deletion(rayjob.DELETE_SELF if settings.delete_finished_jobs else rayjob.DELETE_CLUSTER, ttl)
        ]
    return []


def _kuberay_skips(observed: Observed) -> bool:
    """Whether KubeRay would have left everything as it is. Its user may rely on that by now."""
    strategy, status = observed.job.spec.deletion_strategy, observed.status
    if observed.record.shared:
        return True
    expected = rayjob.JOB_SUCCEEDED if observed.state == rayjob.COMPLETE else rayjob.JOB_FAILED
    return strategy is not None and not strategy.deletion_rules and status.job_status != expected


def _step(observed: Observed, policy: str) -> Step | None:
    """Returns None if the policy has nothing left to delete."""
    why = f"the RayJob is {observed.state}, and its policy is {policy}"
    if policy == rayjob.DELETE_SELF:
        delete = Delete(RAY_JOB, observed.job, unchanged=True)
        return Step(JobStep.DELETE_SELF.key(), "Delete", "RayJob", [delete], why=why)
    if policy == rayjob.DELETE_CLUSTER:
        return children.delete_cluster(observed, why)
    return children.delete_workers(observed, why)


def _end_submitter(observed: Observed) -> Step | RequeueAfter | None:
    """Stops a finished RayJob's submitter, which would wait for ever or still submit the job."""
    if observed.record.mode == rayjob.SIDECAR_MODE:
        return _end_sidecar(observed)
    was_seen_to_end = observed.status.ray_job_info and observed.status.ray_job_info.end_time
    if was_seen_to_end and observed.live_cluster:
        return None  # It may be doing work of the user's.
    step = children.stop_submitter(observed, "the RayJob has finished")
    left = seconds(observed.status.end_time) + _JOB_ENDS_WITHIN_SECONDS - observed.now
    has_exited = not observed.submitter_pods or not observed.submitter_is_active
    # A deadline would fail the Job of a submitter that has done its work, and delete its logs.
    return RequeueAfter(left) if step and was_seen_to_end and has_exited and left > 0 else step


def _end_sidecar(observed: Observed) -> Step | None:
    new_head = observed.head is not None and observed.record.head not in ("", observed.head.metadata.uid)
    yet_to_submit = not observed.status.job_status and not (observed.sidecar and observed.sidecar.terminated)
    if new_head or yet_to_submit:
        return children.delete_cluster(observed, "its head would submit the job of a finished RayJob")
    return None


def _report_submitter(observed: Observed) -> Blocker | None:
    if observed.submitter and observed.submitter_is_active and observed.cluster is None:
        message = f"the submitter waits for a cluster that is gone; delete Job {observed.job.metadata.name}"
        return Blocker(JobReason.CLEAN_UP_SKIPPED, message)
    return None
