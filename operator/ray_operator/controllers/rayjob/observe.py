"""Reads a RayJob's objects from Kubernetes. `poller` adds what Ray says."""

from dataclasses import replace

from controller_runtime.client import Client
from controller_runtime.errors import DecodeError
from controller_runtime.objects import controller_of
from ray_api import rayjob
from ray_operator.controllers.rayjob import payload, submission
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.kube import kinds
from ray_operator.kube.overdue import without_stranded
from ray_operator.kube.pod_health import has_stopped
from ray_operator.resources import names


async def observe(client: Client, partial: Observed) -> Observed:
    """Returns `partial`, which has only the RayJob, with the objects of its attempt added."""
    namespace, name = partial.job.metadata.namespace, partial.job.metadata.name
    cluster_name = partial.status.ray_cluster_name
    if not cluster_name:
        return partial
    try:
        cluster = await client.get(kinds.RAY_CLUSTER, namespace, cluster_name)
        if cluster is None and partial.state in rayjob.LIVE_STATES and partial.may_be_submitted:
            # One kind's cache can lag behind another's, and a cluster that seems lost fails the attempt.
            cluster = await client.get(kinds.RAY_CLUSTER, namespace, cluster_name, live=True)
    except DecodeError as error:
        return replace(partial, undecodable_cluster=str(error))
    submitter_pods = [
        pod
        for pod in await client.labelled(kinds.SUBMITTER_POD, namespace, name)
        if (owner := controller_of(pod)) is None or (owner.kind, owner.name) == ("Job", name)
    ]
    service_name = names.head_service(cluster) if cluster else ""
    reachable = without_stranded(submitter_pods, partial.now)
    observed = replace(
        partial,
        named_cluster=cluster,
        pods=without_stranded(await client.labelled(kinds.POD, namespace, cluster_name), partial.now),
        named_submitter=await client.get(kinds.SUBMITTER, namespace, name),
        submitter_pods=reachable,
        submitter_is_stranded=len(reachable) < len(submitter_pods) and all(map(has_stopped, reachable)),
        service=await client.get(kinds.SERVICE, namespace, names.default_head_service(name)),
        cluster_service=await client.get(kinds.SERVICE, namespace, service_name) if cluster else None,
    )
    if not submission.is_due(observed):
        return observed
    secret = await client.get(kinds.SECRET, namespace, payload.secret_name(partial.job))
    return replace(observed, submitter_secret=secret)
