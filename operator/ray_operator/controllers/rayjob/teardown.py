"""Ends an attempt that is Suspending or Retrying. The next one begins only when all its Pods are gone."""

from dataclasses import replace

from controller_runtime.limits import doubling
from ray_api import rayjob
from ray_operator.controllers.rayjob.children import delete_cluster, delete_submitter
from ray_operator.controllers.rayjob.disruption import with_disruption
from ray_operator.controllers.rayjob.ending import by_rays_result
from ray_operator.controllers.rayjob.loss import failed_with_cluster, is_another_job
from ray_operator.controllers.rayjob.model import JobDecision, Observed
from ray_operator.controllers.rayjob.result import cancel_retry, with_answer, without_attempt
from ray_operator.controllers.rayjob.stopping import LOOK_AGAIN, stop_job
from ray_operator.kube.pod_health import has_stopped, is_stuck, why_stuck
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter, Stuck
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.wording import count
from ray_operator.settings import Settings

# As for the Pods of a Kubernetes Job.
_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 10.0, 360.0


def decide_teardown(observed: Observed, settings: Settings) -> JobDecision:
    suspending, record = observed.state == rayjob.SUSPENDING, observed.record
    status, stopped = observed.status, Plan()
    if suspending:
        status = status if is_another_job(observed) else with_answer(observed)
        ended_by_itself = status.job_status in (rayjob.JOB_SUCCEEDED, rayjob.JOB_FAILED)
        if ended_by_itself and not failed_with_cluster(observed, status):
            return by_rays_result(observed, status, with_disruption(observed, record), settings)
        stop = stop_job(observed, status)
        if stop.stopping:
            return replace(stop, waiting=True)
        stopped = stop.plan
    elif failed := cancel_retry(observed):
        return failed
    reason = Reason.SUSPENDING if suspending else Reason.RETRYING
    if left := _what_is_left(observed, reason):
        why = "the RayJob is suspended" if suspending else "the attempt has failed"
        plan = Plan.of(
            stopped, delete_cluster(observed, why), delete_submitter(observed, why), left, LOOK_AGAIN
        )
        return JobDecision(status=status, plan=plan, stopping=suspending, waiting=suspending)
    if suspending or observed.suspend:
        return JobDecision(status=without_attempt(status, rayjob.SUSPENDED))
    due = record.failed_at + doubling(_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS, max(status.failed, 1))
    if observed.now < due:
        blocker = Blocker(reason, f"attempt {status.failed + 1} begins at {timestamp(due)}")
        return JobDecision(status=status, plan=Plan.of(blocker, RequeueAfter(due - observed.now)))
    return JobDecision(status=without_attempt(status, rayjob.NEW))


def _what_is_left(observed: Observed, reason: str) -> Blocker | None:
    if observed.own_cluster:
        return Blocker(reason, f"RayCluster {observed.status.ray_cluster_name} is being deleted")
    if observed.submitter:
        return Blocker(reason, "the submitter's Job is being deleted")
    of_cluster = () if observed.named_cluster or observed.record.shared else observed.pods
    pods = [pod for pod in (*of_cluster, *observed.submitter_pods) if not has_stopped(pod)]
    if not pods:
        return None
    first = min(pods, key=lambda pod: pod.name)
    doing = why_stuck(first) or "is not deleted yet"
    message = f"waiting for {count(len(pods), 'Pod')} to go: Pod {first.name} {doing}"
    return Blocker(reason, message, stuck=Stuck.FOR_NOW if is_stuck(first) else Stuck.NO)
