"""The steps that create, change and delete a RayJob's cluster, submitter and Service."""

from dataclasses import replace

from controller_runtime.objects import controller_of, is_controlled_by
from ray_api import annotations, labels, rayjob
from ray_api.job_queries import has_own_submitter_command
from ray_api.meta import Json, ObjectMeta
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayjob import payload
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.controllers.rayjob.submitter import head_with_sidecar, submitter_job
from ray_operator.kube.kinds import RAY_CLUSTER, SECRET, SUBMITTER
from ray_operator.reconcile.children import can_manage, sync_child
from ray_operator.reconcile.metadata import metadata_patch
from ray_operator.reconcile.ownership import adoption_patch, name_conflict
from ray_operator.reconcile.plan import Create, Delete, Patch, Plan, Step
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import names, ports, services
from ray_operator.resources.cluster_spec import spec_as_json
from ray_operator.resources.pods.context import PodContext
from ray_operator.settings import Settings
from ray_operator.state.stored import JobState, cluster_annotations


def create_cluster(observed: Observed, settings: Settings, mark: str = "") -> Plan:
    job, name, mode = observed.job, observed.status.ray_cluster_name, observed.record.mode
    config = job.spec.ray_cluster_spec
    assert config is not None, "a valid spec without a clusterSelector has one"
    spec, inherited = spec_as_json(config), cluster_annotations(job.metadata.annotations)
    if mode == rayjob.SIDECAR_MODE:
        planned = ObjectMeta(name=name, namespace=job.metadata.namespace, annotations=inherited)
        cluster = RayCluster(metadata=planned, spec=config)
        spec["headGroupSpec"]["template"] = head_with_sidecar(job, cluster, settings)
        inherited[annotations.DISABLE_HEAD_RESTART] = "true"
    own_labels = {**job.metadata.labels, **observed.origin, labels.SUBMISSION_MODE: mode}
    manifest = observed.owner.manifest(RAY_CLUSTER, name, own_labels, inherited, spec=spec)
    step = Step(JobStep.CREATE_CLUSTER.key(name), "Create", "RayCluster", [Create(RAY_CLUSTER, manifest)])
    if mode != rayjob.SIDECAR_MODE:
        return Plan.of(step)
    address = f"http://127.0.0.1:{ports.published_dashboard(config.head_group_spec)}"
    sidecar = spec["headGroupSpec"]["template"]["spec"]["containers"][-1]
    return _after_secret(observed, payload.secret_data(job, sidecar, address=address, mark=mark), step)


def _after_secret(observed: Observed, data: dict[str, bytes], step: Step) -> Plan:
    """Stores the job for the submitter that `step` creates. Each attempt uses the same Secret."""
    job, live, name = observed.job, observed.submitter_secret, payload.secret_name(observed.job)
    if live and not is_controlled_by(live, job):
        return Plan.of(name_conflict(SECRET, live))
    if live and live.data == data:
        return Plan.of(step)
    key = JobStep.STORE_JOB.key(name)
    if live:
        write = Step(key, "Update", "", [Patch(SECRET, live, {"data": data})])
    else:
        manifest = observed.owner.manifest(SECRET, name, observed.origin, {}, data=data)
        write = Step(key, "Create", "", [Create(SECRET, manifest)], failed_subject="RayJobSubmitter")
    return Plan.of(write, replace(step, after=[key]))


def adopt_cluster(observed: Observed) -> Step | None:
    """Becomes the owner of a cluster that has none, as after a restore from a backup."""
    cluster = observed.live_own_cluster
    if cluster is None or controller_of(cluster):
        return None
    patch = Patch(RAY_CLUSTER, cluster, {"metadata": adoption_patch(observed.owner, cluster)})
    key = JobStep.ADOPT_CLUSTER.key(cluster.metadata.name)
    return Step(key, "Update", "RayCluster", [patch], check_owner=True)


def update_disruption_budget(observed: Observed) -> Step | None:
    """Copies the budget's annotation to the cluster.

    Unlike the other annotations, it follows edits: it may be needed, or in the way, during a long job.
    """
    cluster, key = observed.live_own_cluster, annotations.DISRUPTION_BUDGET
    if cluster is None or observed.validated.problems:
        return None
    if not (patch := metadata_patch(cluster, {key: observed.job.metadata.annotations.get(key)}, {})):
        return None
    action = Patch(RAY_CLUSTER, cluster, patch, unchanged=False)
    return Step(JobStep.UPDATE_BUDGET.key(cluster.metadata.name), "Update", "RayCluster", [action], why=key)


def delete_cluster(observed: Observed, why: str) -> Step | None:
    if (cluster := observed.live_own_cluster) is None:
        return None
    key = JobStep.DELETE_CLUSTER.key(cluster.metadata.name)
    return Step(key, "Delete", "RayCluster", [Delete(RAY_CLUSTER, cluster)], why=why)


def delete_workers(observed: Observed, why: str) -> Step | None:
    cluster = observed.live_own_cluster
    if cluster is None or all(group.suspend for group in cluster.spec.worker_group_specs):
        return None
    groups = [{**group, "suspend": True} for group in spec_as_json(cluster.spec)["workerGroupSpecs"]]
    patch = Patch(RAY_CLUSTER, cluster, {"spec": {"workerGroupSpecs": groups}})
    return Step(JobStep.DELETE_WORKERS.key(cluster.metadata.name), "Update", "RayCluster", [patch], why=why)


def create_submitter(observed: Observed, cluster: RayCluster, settings: Settings, record: JobState) -> Plan:
    """Creates the Job. Unless the record has Ray's session, the Job is held."""
    session = "" if record.session is None else record.session or payload.UNNAMED_SESSION
    address = dashboard_url(observed, cluster, settings)
    manifest = submitter_job(
        observed.job, cluster, settings, dashboard=address, session=session, head=observed.head
    )
    step = Step(JobStep.CREATE_SUBMITTER.key(), "Create", "RayJobSubmitter", [Create(SUBMITTER, manifest)])
    if has_own_submitter_command(observed.job.spec):
        return Plan.of(step)
    container = manifest["spec"]["template"]["spec"]["containers"][0]
    data = payload.secret_data(observed.job, container, address=f"http://{address}", mark=record.mark)
    return _after_secret(observed, data, step)


def stop_submitter(observed: Observed, why: str) -> Step | None:
    """Gives the Job a deadline that has passed. Unlike a deletion, that keeps the logs of its ended Pods."""
    job = observed.submitter
    if job is None or observed.submitter_end or job.spec.active_deadline_seconds == 1:
        return None
    patch = Patch(SUBMITTER, job, {"spec": {"activeDeadlineSeconds": 1}}, unchanged=False)
    return Step(JobStep.STOP_SUBMITTER.key(), "Update", "RayJobSubmitter", [patch], why=why)


def delete_submitter(observed: Observed, why: str) -> Step | None:
    job = observed.submitter
    if job is None or job.metadata.deletion_timestamp:
        return None
    key = JobStep.DELETE_SUBMITTER.key()
    return Step(key, "Delete", "RayJobSubmitter", [Delete(SUBMITTER, job)], why=why)


def sync_service(observed: Observed, settings: Settings) -> Plan:
    """Creates the RayJob's own head Service, or points it at this attempt's cluster."""
    cluster, live, name = observed.own_cluster, observed.service, observed.job.metadata.name
    if cluster is None or not observed.cluster_is_valid:
        return Plan()
    if names.head_service(cluster) == names.default_head_service(name):
        return Plan()  # The cluster's own Service has that name, and does the same.
    desired = services.head_service(
        cluster.spec,
        settings,
        name=names.default_head_service(name),
        cluster=cluster.metadata.name,
        own_labels={**observed.origin, labels.NODE_TYPE: labels.HEAD, labels.IDENTIFIER: f"{name}-head"},
        identity=tuple(observed.origin),
        guard=PodContext.of(cluster, settings).guard(filter(None, [observed.head])),
        live=live,
    )
    selected = (live.spec.get("selector") or {}).get(labels.CLUSTER) if live else None
    # It is left as it is for the rest of an attempt, so a takeover changes nothing. Only a lost token does.
    if (
        live
        and selected == cluster.metadata.name
        and controller_of(live)
        and can_manage(desired, live, observed.job)
        and all(each.reason != Reason.UNPUBLISHING for each in Plan.of(desired.report).blockers)
    ):
        return Plan.of(desired.report)
    return sync_child(observed.owner, desired, live)


def dashboard_url(observed: Observed, cluster: RayCluster, settings: Settings) -> str:
    listed: list[Json] = observed.cluster_service.spec.get("ports", []) if observed.cluster_service else []
    port = next((each["port"] for each in listed if each.get("name") == "dashboard"), None)
    host = PodContext.of(cluster, settings).head_host
    return f"{host}:{port or ports.dashboard(cluster.spec.head_group_spec)}"
