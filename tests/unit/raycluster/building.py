"""Runs the pure builders and the decider on a manifest."""

import msgspec
from msgspec.structs import replace

from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.observe import interpret
from ray_operator.controllers.raycluster.spec import validate
from ray_operator.kube.kinds import POD, SERVICE
from ray_operator.kube.views import Child, Secret, SecretMeta
from ray_operator.reconcile.plan import Create
from ray_operator.resources.names import PodNames, head_service
from ray_operator.resources.pods.build import head_pod, worker_prototype
from ray_operator.resources.pods.context import PodContext
from ray_operator.settings import Settings
from tests.support.manifests import ray_cluster


def cluster_of(name="demo", **fields):
    manifest = ray_cluster(name, **fields)
    manifest["metadata"] |= {"namespace": "ns", "uid": f"uid-{name}", "generation": 1}
    return msgspec.convert(manifest, RayCluster)


def pod_context_of(**fields):
    return PodContext.of(cluster_of(**fields), Settings())


def built_head(**fields):
    return head_pod(pod_context_of(**fields), "head")


def built_worker(**fields):
    pod_context = pod_context_of(**fields)
    return worker_prototype(pod_context, pod_context.spec.worker_group_specs[0])


def decision_for(cluster, pods=(), *, now=0.0, settings=None):
    return decide(observed_for(cluster, pods, now=now, settings=settings), settings or Settings())


def observed_for(cluster, pods=(), *, now=0.0, settings=None):
    """`pods` are manifests. With any, the head Service and the token Secret exist as well."""
    existing = _service_and_secret(cluster, settings) if pods else {}
    observed = Observed(
        cluster=cluster,
        validated=validate(cluster, settings or Settings()),
        now=now,
        pod_names=PodNames("seed", {}),
        pods=[POD.decode(msgspec.json.encode(pod)) for pod in pods],
        **existing,
    )
    return interpret(observed, settings or Settings())


def _service_and_secret(cluster, settings):
    cluster = replace(cluster, spec=replace(cluster.spec, worker_group_specs=()))  # They may be invalid.
    [service] = [
        each
        for each in created(decision_for(cluster, settings=settings), "Service")
        if each["metadata"]["name"] == head_service(cluster)
    ]
    secret = Secret(metadata=SecretMeta(), data={"auth_token": b"token"})
    return {
        "children": {
            (SERVICE, head_service(cluster)): msgspec.json.decode(msgspec.json.encode(service), type=Child)
        },
        "secrets": {PodContext.of(cluster, settings or Settings()).token_secret: secret},
    }


def actions(decision, verb, kind):
    every = (action for step in decision.plan.steps for action in step.actions)
    return [action for action in every if isinstance(action, verb) and action.kind.name == kind]


def created(decision, kind):
    return [action.manifest for action in actions(decision, Create, kind)]
