"""Says whose clients will need a token that no `authOptions` asked for."""

from ray_api.meta import ObjectMeta
from ray_api.raycluster import RayCluster, RayClusterSpec
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_api.rayservice import RayService
from ray_operator.controllers.raycluster import kept_auth
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.reconcile.driver import Reconciled
from ray_operator.resources import names
from ray_operator.resources.pods.auth_mode import WITH_TOKEN, default_mode, mode_in, ray_version
from ray_operator.settings import Settings
from ray_operator.state.stored import AuthMode, inherited_annotations


def remark(resource: object, first: Reconciled, settings: Settings, *, from_file: bool) -> str | None:
    """Returns a remark if the resource's next cluster, or a cluster's next head, gets a generated token."""
    match resource:
        case RayCluster() if isinstance(first.decision, ClusterDecision):
            return _of_cluster(first.observed, first.decision, settings)
        case RayCronJob():
            return _of_next_cluster(
                resource.metadata, resource.spec.job_template.job_spec.ray_cluster_spec, settings
            )
        case _ if from_file:
            return None  # The cluster that it creates has a remark of its own.
        case RayService():
            return _of_next_cluster(resource.metadata, resource.spec.ray_cluster_config, settings)
        case RayJob() if not resource.status.end_time:
            return _of_next_cluster(resource.metadata, resource.spec.ray_cluster_spec, settings)
    return None


def _of_cluster(observed: Observed, decision: ClusterDecision, settings: Settings) -> str | None:
    cluster, head, name = observed.cluster, decision.pods.head, observed.cluster.metadata.name
    if cluster.spec.auth_options or cluster.metadata.deletion_timestamp:
        return None
    if head and mode_in(head, name) in WITH_TOKEN:
        return None
    mode = kept_auth.choose(observed, ClusterPods(), decision.state, settings).mode
    when = "once its head is replaced, " if head else ""
    return _needs(cluster, mode, f"{when}its clients will need the token in Secret {names.short(name)}")


def _of_next_cluster(owner: ObjectMeta, spec: RayClusterSpec | None, settings: Settings) -> str | None:
    if spec is None or spec.auth_options:
        return None
    cluster = RayCluster(metadata=ObjectMeta(annotations=inherited_annotations(owner.annotations)), spec=spec)
    what = (
        "clients of each new cluster's dashboard will need the token in the Secret named after that cluster"
    )
    return _needs(cluster, default_mode(cluster, settings), what)


def _needs(cluster: RayCluster, mode: AuthMode, what: str) -> str | None:
    if mode not in WITH_TOKEN:
        return None
    doubt = (
        ", if its image has Ray 2.61 or later"
        if mode is AuthMode.OFFERED and not ray_version(cluster)
        else ""
    )
    return f"{what}{doubt}; to run without a token, set authOptions.mode or --default-auth-mode to disabled"
