"""Shrinks what the cache keeps of a finished RayJob and its submitter. Thousands can pile up."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ray_api import raycluster, rayjob
from ray_api.annotations import LAST_APPLIED
from ray_api.meta import ObjectMeta
from ray_operator.kube.sharing import share_metadata, shared, shared_json
from ray_operator.kube.views import Job, JobStatus, Pod, PodSpec, PodStatus

_NO_HEAD = raycluster.HeadGroupSpec(template={})
_NO_CONTAINERS = PodSpec(containers=())
_NO_CLUSTER = {
    autoscaling: raycluster.RayClusterSpec(head_group_spec=_NO_HEAD, enable_in_tree_autoscaling=autoscaling)
    for autoscaling in (None, False, True)
}

_Struct = TypeVar("_Struct", bound=msgspec.Struct)


def trim_ray_job(job: rayjob.RayJob) -> rayjob.RayJob:
    """Drops the Pod templates of a finished RayJob, since nothing is built from them again."""
    if job.status.job_deployment_status not in rayjob.FINISHED_STATES:
        return job
    cluster = job.spec.ray_cluster_spec and _NO_CLUSTER[job.spec.ray_cluster_spec.enable_in_tree_autoscaling]
    annotations = {key: value for key, value in job.metadata.annotations.items() if key != LAST_APPLIED}
    conditions = tuple(
        _sharing(each, "type", "status", "reason", "message") for each in job.status.conditions
    )
    status = _sharing(job.status, "job_deployment_status", "job_status", "reason", "message")
    spec = replace(
        job.spec,
        submission_mode=shared(job.spec.submission_mode),
        cluster_selector=shared_json(job.spec.cluster_selector),
        metadata=shared_json(job.spec.metadata),
        unknown=shared_json(job.spec.unknown),
        ray_cluster_spec=cluster,
        submitter_pod_template=None,
    )
    return rayjob.RayJob(
        metadata=_smaller(replace(job.metadata, annotations=annotations)),
        spec=spec,
        status=replace(status, conditions=conditions, ray_cluster_status=None),
    )


def trim_submitter(job: Job) -> Job:
    """Keeps only the owner and the result of one that has ended."""
    if (end := job.end) is None:
        return job
    metadata = _smaller(replace(job.metadata, labels={}, annotations={}, creation_timestamp=""))
    return Job(metadata=metadata, spec=shared(job.spec), status=shared(JobStatus(conditions=(end,))))


def trim_ended_pod(pod: Pod) -> Pod:
    """Keeps little more than the name."""
    old = pod.metadata
    metadata = _smaller(
        ObjectMeta(name=old.name, namespace=old.namespace, uid=old.uid, resource_version=old.resource_version)
    )
    return Pod(metadata=metadata, spec=_NO_CONTAINERS, status=shared(PodStatus(phase=pod.status.phase)))


def _smaller(metadata: ObjectMeta) -> ObjectMeta:
    """Shares the metadata's equal parts. Each object has another owner, so not the whole reference."""
    owners = tuple(_sharing(each, "api_version", "kind") for each in metadata.owner_references)
    return share_metadata(replace(metadata, owner_references=owners))


def _sharing(struct: _Struct, *fields: str) -> _Struct:
    return replace(struct, **{name: shared(getattr(struct, name)) for name in fields})
