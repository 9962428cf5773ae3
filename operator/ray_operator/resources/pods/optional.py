"""Adds the features that need a gate to a Pod."""

from collections.abc import Iterator

from ray_api.alpha import COLLECTOR_CONTAINER, GCS_ENV, TLS_ENV, TLS_WAIT_CONTAINER
from ray_api.meta import Json
from ray_api.queries import ray_container, uses_rocksdb, uses_tls
from ray_api.raycluster import HeadGroupSpec
from ray_operator.kube.views import Pod
from ray_operator.resources.pods import history_server, tls
from ray_operator.resources.pods.containers import variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.ports import Group


def configure(pod_context: PodContext, group: Group, pod: Json) -> None:
    """Adds TLS and the collector. Call it once the Pod has all of the operator's other containers."""
    head = isinstance(group, HeadGroupSpec)
    if uses_tls(pod_context.spec):
        tls.configure(pod_context, pod, head=head)
    if (options := pod_context.spec.history_server_options) and options.collector_options:
        history_server.add_collector(pod_context, options.collector_options, pod, head=head)


def expected_containers(pod_context: PodContext, group: Group) -> Iterator[Json]:
    """Yield the parts of containers that show whether another operator's Pod has the spec's features."""
    spec, ray = pod_context.spec, ray_container(group.template)["name"]
    if uses_tls(spec):
        yield {"name": ray, "env": [variable(*entry) for entry in TLS_ENV.items()]}
    if uses_rocksdb(spec) and isinstance(group, HeadGroupSpec):
        yield {"name": ray, "env": [variable(*entry) for entry in GCS_ENV.items()]}
    if spec.history_server_options and (options := spec.history_server_options.collector_options):
        given = {"image": options.image, "env": options.env, "resources": options.resources}
        yield {"name": COLLECTOR_CONTAINER, **given}


def has_unwanted_tls(pod_context: PodContext, group: Group, pod: Pod) -> bool:
    """Return whether another operator created the Pod while the spec still had `tlsOptions`."""
    users = (each["name"] for each in group.template["spec"].get("initContainers") or ())
    added = {each.name for each in pod.status.init_container_statuses}.difference(users)
    return TLS_WAIT_CONTAINER in added and not uses_tls(pod_context.spec)
