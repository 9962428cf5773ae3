"""Keeps a cluster that has no `authOptions` in the mode that its head started with.

The default depends on the version of Ray, on a flag and on which operator made the Pods. Each can change
under a running cluster, and a Pod in another mode cannot join it.
"""

import dataclasses

from ray_api import conditions as types
from ray_api import labels
from ray_api.queries import ray_container
from ray_api.raycluster import RayCluster
from ray_api.versions import TOKEN_BY_DEFAULT, at_least
from ray_operator.controllers.raycluster.model import AuthChoice, Observed
from ray_operator.controllers.raycluster.pods.outdated import built_from
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.pod_health import is_ready
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import is_true
from ray_operator.reconcile.takeover import is_awaiting_edit
from ray_operator.resources.pods import auth_mode
from ray_operator.resources.pods.auth_mode import WITH_TOKEN, default_mode, mode_in
from ray_operator.settings import Settings
from ray_operator.state.stored import AuthMode, ClusterState, KeptAuth


def choose(observed: Observed, pods: ClusterPods, state: ClusterState, settings: Settings) -> AuthChoice:
    cluster, options = observed.cluster, observed.cluster.spec.auth_options
    if options and options.mode != "disabled":
        # Removing `mode` by mistake must not turn authentication off.
        on = options.mode == "token" or state.token_auth
        return AuthChoice(AuthMode.TOKEN if on else AuthMode.UNSET, None)
    if auth_mode.has_own_setup(cluster, settings):
        own = auth_mode.users_variables(cluster, settings)
        running = pods.head.ray_container.variables() if pods.head else own
        changes = any(
            running.get(name) != own[name] for name in own.keys() & {auth_mode.MODE, auth_mode.TOKEN}
        )
        return AuthChoice(AuthMode.DISABLED if options else AuthMode.UNSET, None, changes=changes)
    default = default_mode(cluster, settings)
    if options:
        wanted = KeptAuth(mode=AuthMode.DISABLED, from_spec=True)
        needs_record = default in WITH_TOKEN
    else:
        wanted = _kept(observed, pods, state, settings) or KeptAuth(mode=default)
        needs_record = (wanted.mode, default) != (AuthMode.UNSET, AuthMode.UNSET)
    # Most Pods have the same variables, so one of each kind is looked at.
    kinds = {bytes(pod.ray_container.env): pod for pod in pods.active}
    conflicting = {env for env, pod in kinds.items() if _conflicts(observed, pods, pod, wanted.mode)}
    outdated = frozenset(pod.name for pod in pods.active if bytes(pod.ray_container.env) in conflicting)
    head, mode = pods.head, wanted.mode
    changes = head is not None and head.name in outdated
    if head and changes and _can_be_joined(observed, pods, state):
        mode = mode_in(head, cluster.metadata.name)
    return AuthChoice(mode, wanted if needs_record else None, outdated, changes)


def _kept(observed: Observed, pods: ClusterPods, state: ClusterState, settings: Settings) -> KeptAuth | None:
    """Returns the mode to keep, or None if the cluster is new or its `authOptions` were just removed."""
    kept, cluster = state.auth, observed.cluster
    if pods.head and is_awaiting_edit(state.takeover):
        kept = None  # The other operator may have replaced the Pods since it was stored.
    elif kept.from_spec if kept else state.token_auth:
        return None
    if kept is None and (pod := pods.head or next(iter(pods.active), None)):
        mode = mode_in(pod, cluster.metadata.name)
        if mode is not AuthMode.UNSET:
            return KeptAuth(mode=mode) if _can_be_joined(observed, pods, state) else None
        if _cannot_start_unset(observed, pods):
            return None
        built = built_from(pod, state.baselines)
        declared = built.ray if built else cluster.spec.ray_version or ""
        kept = KeptAuth(mode=mode, image=_short(pod.ray_container.image), ray=declared)
    return _for_new_head(cluster, kept, settings) if kept and pods.head is None else kept


def _for_new_head(cluster: RayCluster, kept: KeptAuth, settings: Settings) -> KeptAuth:
    """Returns the kept mode, unless the spec now has a Ray that may not run in it."""
    image = _short(ray_container(cluster.spec.head_group_spec.template).get("image") or "")
    unset = KeptAuth(mode=AuthMode.UNSET, image=image, ray=cluster.spec.ray_version or "")
    version = auth_mode.ray_version(cluster)
    if kept.mode is AuthMode.OFFERED and version and not at_least(version, TOKEN_BY_DEFAULT):
        return unset
    if kept.mode is not AuthMode.UNSET or kept == unset:
        return kept
    if settings.default_auth_mode == "token":  # It would lock out the workers that remain.
        settings = dataclasses.replace(settings, default_auth_mode=None)
    mode = default_mode(cluster, settings)
    return unset if mode is AuthMode.UNSET else KeptAuth(mode=mode)


def _conflicts(observed: Observed, pods: ClusterPods, pod: Pod, wanted: AuthMode) -> bool:
    """Whether an operator built the Pod for another mode. What a template or a webhook set does not count."""
    given = {name for name in pod.ray_container.variables() if name.startswith("RAY_AUTH_")}
    if not given:
        return wanted is not AuthMode.UNSET and _cannot_start_unset(observed, pods)
    running = mode_in(pod, observed.cluster.metadata.name)
    if wanted in WITH_TOKEN:
        return running is AuthMode.DISABLED and not given & {auth_mode.TOKEN, auth_mode.TOKEN_PATH}
    return running in WITH_TOKEN and auth_mode.OPEN_METRICS in given


def _cannot_start_unset(observed: Observed, pods: ClusterPods) -> bool:
    """Whether Ray needs a token or a mode, and nothing shows that the image or `envFrom` supplies one."""
    cluster = observed.cluster
    has_run = is_true(cluster.status.conditions, types.PROVISIONED) or any(map(is_ready, pods.active))
    return not has_run and at_least(auth_mode.ray_version(cluster), TOKEN_BY_DEFAULT)


def _can_be_joined(observed: Observed, pods: ClusterPods, state: ClusterState) -> bool:
    """Whether the head, if there is one, has the spec's `authOptions`, GCS port and TLS setting."""
    built = built_from(pods.head, state.baselines) if pods.head else None
    return built is None or built.join == observed.validated.template_hashes[labels.HEAD_GROUP].join


def _short(image: str) -> str:
    """Returns the image without its registry, which an admission webhook may have rewritten."""
    return image.rpartition("/")[2]
