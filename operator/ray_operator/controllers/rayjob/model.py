"""What one reconcile of a RayJob sees, and what it decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api import labels, queries, rayjob
from ray_api.job_queries import is_usable_job_id, submission_mode
from ray_api.meta import Json
from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJob, RayJobStatus
from ray_operator.controllers.rayjob.spec import ValidatedSpec
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import RAY_JOB
from ray_operator.kube.pod_health import has_ended, ray_is_ready, ray_status
from ray_operator.kube.views import Child, ContainerState, Job, Pod, Secret, StatusCondition
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.reconcile.cluster_readiness import is_suspended
from ray_operator.reconcile.conditions import find, is_true
from ray_operator.reconcile.ownership import Owner, belongs_to
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reconciler import Decision
from ray_operator.resources.services import origin_labels
from ray_operator.state import stored
from ray_operator.state.stored import JobState

# Ray sends no events. At this interval, half of all jobs' ends are seen within three quarters of a second.
POLL_SECONDS = 1.5
LONGEST_MESSAGE = 4096


class Failing(NamedTuple):
    """Calls that have failed in a row. Only this process's own count, so downtime never adds to it."""

    since: float
    error: str
    status: int = 0
    quote: str = ""
    """What Ray answered, as in `Blocker.quote`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RayAnswer:
    """With neither `job` nor `failing`, Ray has answered that it has no such job."""

    job: JobInfo | None = None
    failing: Failing | None = None
    session: str = ""
    """Asked for only when Ray has no such job."""
    driver_node_is_dead: bool = False
    dead_addresses: frozenset[str] = frozenset()
    """Those of the nodes that Ray has lost. Asked for only when the job has failed."""
    headless_since: float | None = None
    """Since when this process has seen no head that runs."""
    submitting: bool = False
    """A submission was on its way when Ray was asked."""
    may_call: bool = True
    """No write to Ray is on its way or has only just ended."""
    submit_failing: Failing | None = None


class PodGroupRead(NamedTuple):
    live: Child | None = None
    """The Volcano PodGroup with the name of the RayJob's own, whoever owns it."""
    error: str = ""
    """Why it could not be read."""
    postponed: bool = False
    """A finished RayJob lacks the CRD or a permission, which is not reported as a fault of its own."""


@dataclass(frozen=True, kw_only=True)
class Observed:
    job: RayJob
    validated: ValidatedSpec
    now: float
    named_cluster: RayCluster | None = None
    """The RayCluster with the name in status, whoever owns it."""
    undecodable_cluster: str = ""
    pods: Sequence[Pod] = ()
    """Those with that cluster's label, even if it is gone."""
    named_submitter: Job | None = None
    """The Job with the RayJob's name, whoever owns it."""
    submitter_pods: Sequence[Pod] = ()
    """Those that have not ended."""
    submitter_secret: Secret | None = None
    """Read only if the submitter is about to be created."""
    submitter_is_stranded: bool = False
    """The submitter's only Pods that have not ended are on a node that is gone."""
    service: Child | None = None
    """The Service with the name of the RayJob's own."""
    cluster_service: Child | None = None
    pod_group: PodGroupRead | None = None
    """None unless the RayJob has, or is to have, one."""
    answer: RayAnswer | None = None
    """None if Ray was not asked, or if what it was asked about has changed since."""
    eviction: str = ""
    """An eviction that this process has seen during the attempt. Its Pod may be gone."""
    stopping_since: float | None = None
    """When this process began to stop the job."""

    @property
    def status(self) -> RayJobStatus:
        return self.job.status

    @property
    def state(self) -> str:
        return self.job.status.job_deployment_status

    @property
    def is_admitted(self) -> bool:
        """Whether Kueue has let the RayJob start. It holds quota for it until it finishes or is rejected."""
        return self.is_queued and not self.job.spec.suspend

    @property
    def is_queued(self) -> bool:
        return labels.KUEUE_QUEUE in self.job.metadata.labels and not self.job.spec.cluster_selector

    @property
    def job_id(self) -> str:
        """The job's ID. An interactive job's comes from the spec until it is Running, when status gets it."""
        given = self.job.spec.job_id
        return given if self.state == rayjob.WAITING and is_usable_job_id(given) else self.status.job_id

    @property
    def job_was_seen(self) -> bool:
        """Whether Ray ever reported the job. KubeRay can blank jobStatus again, but leaves the start time."""
        info = self.status.ray_job_info
        return bool(self.status.job_status or (info and info.start_time))

    @property
    def job_has_ended(self) -> bool:
        """Whether status had the job's end before this reconcile."""
        return self.status.job_status in rayjob.ENDED_JOB_STATUSES

    @property
    def job_in_ray(self) -> JobInfo | None:
        """The job that Ray has just reported under this ID."""
        return self.answer.job if self.answer else None

    @property
    def ray_has_no_job(self) -> bool:
        """Whether Ray has just answered that it has no job with this ID."""
        return self.answer is not None and self.answer.job is None and self.answer.failing is None

    @property
    def ray_failing(self) -> Failing | None:
        return self.answer.failing if self.answer else None

    @property
    def owner(self) -> Owner:
        return Owner(kind=RAY_JOB, obj=self.job)

    @property
    def origin(self) -> dict[str, str]:
        return origin_labels(rayjob.KIND, self.job.metadata.name)

    @cached_property
    def annotation(self) -> JobState:
        return stored.read(self.job.metadata.annotations, stored.STATE, JobState) or JobState(v=1)

    @property
    def history(self) -> JobState:
        """What the stored state says of earlier attempts, which each new attempt's record starts with."""
        old = self.annotation if self.status.failed else JobState(v=1)
        return JobState(v=1, durations=old.durations, previous=old.previous, disrupted=old.disrupted)

    @property
    def _attempt(self) -> str:
        return f"{self.status.ray_cluster_name}/{self.status.start_time}"

    @property
    def has_record(self) -> bool:
        """Whether this operator has stored anything about the attempt."""
        return self.annotation.attempt == self._attempt

    @cached_property
    def record(self) -> JobState:
        """The attempt's stored state or, for a new or an adopted one, what can be told from its objects."""
        if self.has_record:
            return self.annotation
        cluster, spec = self.named_cluster, self.job.spec
        own = cluster if cluster and is_controlled_by(cluster, self.job) else None
        mode = (own.metadata.labels.get(labels.SUBMISSION_MODE) if own else "") or submission_mode(spec)
        return replace(
            self.history,
            attempt=self._attempt,
            mode=rayjob.INTERACTIVE_MODE if self.state == rayjob.WAITING else mode,
            shared=bool(spec.cluster_selector) and own is None,
        )

    @cached_property
    def own_cluster(self) -> RayCluster | None:
        """The only cluster that may be changed or deleted."""
        cluster = self.named_cluster
        is_own = cluster and not self.record.shared and belongs_to(cluster, self.job, self.origin)
        return cluster if is_own else None

    @property
    def cluster(self) -> RayCluster | None:
        """The cluster that the job runs on."""
        return self.named_cluster if self.record.shared else self.own_cluster

    @property
    def live_cluster(self) -> RayCluster | None:
        """The cluster that the job runs on, unless it is being deleted."""
        return None if self.cluster is None or self.cluster.metadata.deletion_timestamp else self.cluster

    @property
    def live_own_cluster(self) -> RayCluster | None:
        return None if self.record.shared else self.live_cluster

    def needed_pods_are(self, fit: Callable[[Pod], bool]) -> bool:
        """Whether the head and each group's workers are fit. With an autoscaler, its minimum will do."""
        if (cluster := self.live_cluster) is None:
            return False
        pods = ClusterPods.of(cluster, self.pods)
        needed = (
            queries.minimum_replicas if cluster.spec.enable_in_tree_autoscaling else queries.target_replicas
        )
        return (pods.head is not None and fit(pods.head)) and all(
            sum(map(fit, pods.workers.get(group.group_name, ()))) >= needed(group) * group.num_of_hosts
            for group in cluster.spec.worker_group_specs
        )

    @property
    def cluster_is_ready(self) -> bool:
        """Whether the job may be submitted: the head is ready, and the workers that it needs have been."""
        cluster, head = self.live_cluster, self.head
        if cluster is None or is_suspended(cluster.status):
            return False
        if head is None or head.terminating or not ray_is_ready(head):
            return False
        if cluster.status.state == "ready" or is_true(cluster.status.conditions, types.PROVISIONED):
            return True
        return bool(cluster.spec.enable_in_tree_autoscaling) and self.needed_pods_are(ray_is_ready)

    @property
    def cluster_is_valid(self) -> bool:
        accepted = find(self.cluster.status.conditions, types.ACCEPTED) if self.cluster else None
        return accepted is None or accepted.status == "True"

    @property
    def job_survives_head(self) -> bool:
        """Whether a new head would know the job. The head of a sidecar is never replaced."""
        cluster = self.cluster
        if cluster is None or self.record.mode == rayjob.SIDECAR_MODE:
            return False
        return queries.fault_tolerant(cluster.spec, cluster.metadata.annotations)

    @cached_property
    def head(self) -> Pod | None:
        """The head Pod, even a terminating one: Ray may still answer there."""
        if self.cluster is None:
            return None
        pods = ClusterPods.of(self.cluster, [pod for pod in self.pods if pod.node_type == labels.HEAD])
        return pods.head or next(iter(pods.heads), None)

    @property
    def head_lives(self) -> bool:
        """Whether Ray runs in the head Pod, as far as Kubernetes knows. It need not be ready."""
        head = self.head
        if head is None or head.status.phase != "Running" or has_ended(head):
            return False
        ray = ray_status(head)
        return not (ray and (ray.state.waiting or ray.state.terminated))

    @property
    def submitter(self) -> Job | None:
        found = self.named_submitter
        return found if found and is_controlled_by(found, self.job) else None

    @property
    def submitter_end(self) -> StatusCondition | None:
        """Kubernetes does not end a Job while it has a terminating Pod, even a stranded one."""
        if self.submitter is None:
            return None
        return self.submitter.end or (self.submitter.coming_end if self.submitter_is_stranded else None)

    @property
    def sidecar(self) -> ContainerState | None:
        """The state of the submitter in the head Pod, once it has started."""
        if self.record.mode != rayjob.SIDECAR_MODE or self.head is None:
            return None
        states = (
            each.state
            for each in self.head.status.container_statuses
            if each.name == rayjob.SUBMITTER_CONTAINER
        )
        return next((state for state in states if state.running or state.terminated), None)

    @property
    def submitter_is_active(self) -> bool:
        """Whether a submitter of either kind runs, or its Job may still start a Pod."""
        if self.sidecar:
            return self.sidecar.running is not None
        # Kubernetes ends a Job some seconds after its containers have exited.
        ends = [
            each.state.terminated for pod in self.submitter_pods for each in pod.status.container_statuses
        ]
        has_exited = bool(ends) and all(end and not end.exit_code for end in ends)
        return self.submitter is not None and self.submitter_end is None and not has_exited

    @property
    def submitter_is_held(self) -> bool:
        """Whether the submitter has started beside the cluster, and is not allowed to submit yet."""
        return self.submitter is not None and self.record.early and self.record.session is None

    @property
    def submitter_is_released(self) -> bool:
        return self.submitter is not None and not self.submitter_is_held

    @property
    def may_be_submitted(self) -> bool:
        """Whether the attempt has come far enough for Ray to have been given the job."""
        if self.status.dashboard_url or self.job_was_seen or self.submitter_is_released:
            return True
        return self.record.mode == rayjob.SIDECAR_MODE and bool(self.record.head or self.sidecar)

    @property
    def suspend(self) -> bool:
        return self.job.spec.suspend and not self.record.shared and self.validated.is_valid("suspend")

    def using(self, record: JobState, *fields: str) -> JobState:
        """Returns the record with these fields noted as used now, unless they were used before."""
        digests = self.validated.digests
        return replace(record, used={**{name: digests.get(name, "") for name in fields}, **record.used})


class SubmitJob(NamedTuple):
    request: Json


class StopJob(NamedTuple):
    job_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class JobDecision(Decision):
    plan: Plan = field(default_factory=Plan)
    state: JobState | None = None
    status: RayJobStatus
    """The new status, but for its conditions."""
    failure: Blocker | None = None
    """Why the attempt fails, in the decision that fails it."""
    call: SubmitJob | StopJob | None = None
    stopping: bool = False
    """The job is being stopped, which may take only so long."""
    watching: bool = False
    """Ray has the job, and nothing is to be done until it says something else."""
    waiting: bool = False
    """`status.message` is to say what the plan's blockers and failed steps say."""
