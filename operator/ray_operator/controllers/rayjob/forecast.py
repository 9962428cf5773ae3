"""What `ray-operator plan` needs to know about RayJobs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from ray_api import rayjob
from ray_api.job_queries import runs_our_submitter
from ray_api.problems import Problem
from ray_api.raycluster import RayCluster
from ray_operator.controllers.definition import Forecaster
from ray_operator.controllers.rayjob import children
from ray_operator.controllers.rayjob.model import JobDecision, Observed, StopJob, SubmitJob
from ray_operator.controllers.rayjob.program.expansion import end_of_first_command
from ray_operator.kube import kinds
from ray_operator.reconcile.plan import Blocker, Create, Step
from ray_operator.settings import Settings

_ENDS = (rayjob.COMPLETE, rayjob.FAILED, rayjob.RETRYING)


class JobForecaster(Forecaster):
    def problems(self, observed: Observed) -> Sequence[Problem]:
        return observed.validated.problems

    def needs_second_reconcile(self, observed: Observed, decision: JobDecision) -> bool:
        """Whether the cluster has yet to be created. That happens only after status has its name."""
        return observed.state == rayjob.NEW and decision.status.job_deployment_status == rayjob.INITIALIZING

    def later_steps(
        self, observed: Observed, decision: JobDecision, settings: Settings, *, from_file: bool
    ) -> list[Step]:
        steps = _steps_on_new_cluster(observed, decision, settings) if from_file else ()
        return [replace(step, why="once the cluster has started") for step in steps]

    def sent_to_ray(self, decision: JobDecision) -> Iterator[str]:
        cluster = decision.status.ray_cluster_name
        if isinstance(decision.call, SubmitJob):
            yield f"job {decision.status.job_id} to RayCluster {cluster}, which does not have it yet"
        elif isinstance(decision.call, StopJob):
            yield f"a request to stop job {decision.call.job_id} to RayCluster {cluster}"

    def blockers(self, decision: JobDecision, *, from_file: bool, sends: bool) -> Sequence[Blocker]:
        """Returns the blockers to show.

        A manifest has none: it only waits for objects that do not exist yet.
        """
        return () if from_file else decision.plan.blockers

    def remarks(self, observed: Observed, decision: JobDecision, *, from_file: bool) -> Iterator[str]:
        status = decision.status
        state = status.job_deployment_status
        if from_file and observed.job.spec.suspend:
            yield "nothing is created while spec.suspend is true"
        elif from_file and observed.job.spec.cluster_selector:
            yield f"the job runs on RayCluster {status.ray_cluster_name}, once that exists and is ready"
        elif state in _ENDS and state != observed.state:
            cause = [status.reason, decision.failure.message if decision.failure else ""]
            yield ": ".join(filter(None, [f"it would become {state}", *cause]))
        spec = observed.job.spec
        is_ahead = state not in rayjob.FINISHED_STATES and not observed.may_be_submitted
        is_script = end_of_first_command(spec.entrypoint) < len(spec.entrypoint)
        if is_ahead and is_script and runs_our_submitter(spec):
            yield "Ray will run all of spec.entrypoint; KubeRay sends it only the first command"
        yield from (remark.message for remark in decision.plan.remarks)


def _steps_on_new_cluster(observed: Observed, decision: JobDecision, settings: Settings) -> Iterator[Step]:
    """Yields the creation of the submitter and the Service, for the cluster that the decision creates."""
    for action in (action for step in decision.plan.steps for action in step.actions):
        if isinstance(action, Create) and action.kind is kinds.RAY_CLUSTER:
            metadata = {**action.manifest["metadata"], "uid": observed.job.metadata.uid}
            cluster = msgspec.convert({**action.manifest, "metadata": metadata}, RayCluster)
            later = replace(observed, named_cluster=cluster)
            if observed.record.mode == rayjob.K8S_JOB_MODE:
                yield from children.create_submitter(later, cluster, settings, observed.record).steps
            yield from children.sync_service(later, settings).steps
