"""The list of a RayCluster's optional features."""

from collections.abc import Callable
from typing import NamedTuple

from ray_api import annotations, labels
from ray_api.queries import asks_for_gang, controlling_job, uses_rocksdb, uses_tls
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.features import (
    disruption_budgets,
    gcs_claim,
    network_policy,
    route,
    scheduling,
    tls,
)
from ray_operator.controllers.raycluster.features.feature import Feature
from ray_operator.controllers.raycluster.features.pod_group import PodGroupFeature
from ray_operator.resources.schedulers import scheduler_plugins, volcano
from ray_operator.settings import SCHEDULER_PLUGINS, VOLCANO, Settings


class Entry(NamedTuple):
    feature: Feature
    field: str
    """The field to name if a CRD or a permission is missing. Empty for an operator-wide setting."""
    is_wanted: Callable[[RayCluster, Settings], bool]
    may_have_leftovers: Callable[[Settings], bool] = lambda settings: False
    """Whether to look for its objects in every cluster, because KubeRay may have left some."""


# The keys are stored in a cluster's state, so they never change.
FEATURES: dict[str, Entry] = {
    "scheduling": Entry(
        scheduling.BatchScheduling(), "", lambda cluster, settings: bool(settings.batch_scheduler)
    ),
    "volcano": Entry(
        PodGroupFeature(volcano.SCHEDULER),
        f"--batch-scheduler={VOLCANO}",
        # A RayJob keeps the PodGroup for its clusters.
        lambda cluster, settings: (
            settings.batch_scheduler == VOLCANO and not controlling_job(cluster.metadata)
        ),
    ),
    "scheduler-plugins": Entry(
        PodGroupFeature(scheduler_plugins.SCHEDULER),
        f"metadata.labels[{labels.GANG_SCHEDULING}]",
        lambda cluster, settings: (
            settings.batch_scheduler == SCHEDULER_PLUGINS and asks_for_gang(cluster.metadata)
        ),
    ),
    "disruption-budgets": Entry(
        disruption_budgets.DisruptionBudgets(),
        f"metadata.annotations[{annotations.DISRUPTION_BUDGET}]",
        lambda cluster, settings: bool(cluster.metadata.annotations.get(annotations.DISRUPTION_BUDGET)),
    ),
    "route": Entry(
        route.DashboardRoute(),
        "spec.headGroupSpec.enableIngress",
        lambda cluster, settings: settings.uses_routes and bool(cluster.spec.head_group_spec.enable_ingress),
        may_have_leftovers=lambda settings: settings.uses_routes,
    ),
    "networkPolicy": Entry(
        network_policy.NetworkPolicies(),
        "spec.networkPolicy",
        lambda cluster, _: cluster.spec.network_policy is not None,
    ),
    "tls": Entry(tls.Tls(), "spec.tlsOptions", lambda cluster, _: uses_tls(cluster.spec)),
    "gcsClaim": Entry(
        gcs_claim.GcsClaim(),
        "spec.gcsFaultToleranceOptions.backend",
        lambda cluster, _: uses_rocksdb(cluster.spec),
    ),
}
