"""Runs the pure builders and the decider on a manifest."""

import random

import msgspec

from ray_api.raycluster import RayCluster
from ray_operator.cluster.decide import decide
from ray_operator.cluster.observed import Observed
from ray_operator.cluster.review import review
from ray_operator.names import Reservations
from ray_operator.pods.build import head_pod, worker_prototype
from ray_operator.pods.layout import Layout
from ray_operator.settings import Settings
from ray_operator.steps import Create
from ray_operator.views import Pod
from tests.support.manifests import ray_cluster


def cluster_of(name="demo", **fields):
    manifest = ray_cluster(name, **fields)
    manifest["metadata"] |= {"namespace": "ns", "uid": f"uid-{name}", "generation": 1}
    return msgspec.convert(manifest, RayCluster)


def layout_of(**fields):
    return Layout.of(cluster_of(**fields), Settings())


def built_head(**fields):
    return head_pod(layout_of(**fields), "head")


def built_worker(**fields):
    layout = layout_of(**fields)
    return worker_prototype(layout, layout.spec.worker_group_specs[0])


def decision_for(cluster, pods=(), *, now=0.0, settings=None):
    """`pods` are manifests."""
    settings = settings or Settings()
    seen = Observed(
        cluster=cluster,
        review=review(cluster, settings),
        now=now,
        names=Reservations(random.Random(0)),
        pods=[msgspec.json.decode(msgspec.json.encode(pod), type=Pod) for pod in pods],
    )
    return decide(seen, settings)


def actions(decision, verb, kind):
    every = (action for step in decision.plan.steps for action in step.actions)
    return [action for action in every if isinstance(action, verb) and action.kind.name == kind]


def created(decision, kind):
    return [action.manifest for action in actions(decision, Create, kind)]
