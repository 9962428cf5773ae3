"""Creates, checks and deletes the Secret that holds a cluster's auth token.

`rayclient.dashboard` reads the token when the operator itself calls the cluster.
"""

from typing import NamedTuple

from controller_runtime.objects import is_controlled_by
from ray_api.versions import TOKEN_AUTH
from ray_operator.controllers.raycluster.model import DecisionContext, Observed
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.kinds import SECRET
from ray_operator.kube.pod_health import ray_status
from ray_operator.kube.times import is_plausible, seconds
from ray_operator.kube.views import Pod, Secret
from ray_operator.reconcile.ownership import belongs_to, name_conflict
from ray_operator.reconcile.plan import (
    Blocker,
    Delete,
    Part,
    Plan,
    Remark,
    RequeueAfter,
    Step,
    Stuck,
    failed_read,
)
from ray_operator.reconcile.wording import listing
from ray_operator.resources import names, secrets
from ray_operator.resources.pods.auth import RAY_TOO_OLD
from ray_operator.resources.pods.auth_mode import TOKEN_KEY, WITH_TOKEN, secret_name, token_in
from ray_operator.state.stored import AuthMode

# Secrets are not watched. One that is in place is read at each event and resync, and any other is polled.
_POLL, _POLL_WHILE_BLOCKED = RequeueAfter(30.0), RequeueAfter(5.0)
_OWN_FIELD_MANAGER = "ray-operator"  # The API server takes it from our user agent.


class TokenPlan(NamedTuple):
    plan: Plan
    in_use: bool
    """Pods may be running with a token."""
    blocks_pods: bool = False
    usable: bool = False
    """A new Pod would find its token, or needs none."""


def secrets_to_read(observed: Observed) -> set[str]:
    name = observed.cluster.metadata.name
    current = secret_name(name, observed.auth.mode, observed.cluster.spec.auth_options)
    return {each for each in (current, names.short(name) if observed.state.token_auth else None) if each}


def decide(ctx: DecisionContext) -> TokenPlan:
    options, name = ctx.pod_context.token_auth, ctx.pod_context.token_secret
    deletion, old_token_remains = _delete_unused(ctx, name)
    in_use = old_token_remains or ctx.pod_context.auth in WITH_TOKEN
    if name is None:
        return TokenPlan(Plan.of(deletion), in_use, usable=True)
    secret, generated = ctx.observed.secrets.get(name), not (options and options.secret_name)
    if secret and ctx.pod_context.token_auth is None and not secret.data.get(TOKEN_KEY):
        return _name_is_taken(ctx, name, Plan.of(deletion, _POLL))
    if secret and generated and not belongs_to(secret, ctx.cluster, {}):
        plan = Plan.of(deletion, name_conflict(SECRET, secret), _POLL_WHILE_BLOCKED)
        return TokenPlan(plan, in_use, blocks_pods=ctx.pods.empty)
    plan = Plan.of(deletion, _create_or_check(ctx, name, generated=generated))
    return TokenPlan(plan, in_use, usable=bool(secret and secret.data.get(TOKEN_KEY)))


def ray_is_too_old(ctx: DecisionContext) -> Blocker | None:
    """Reports a head that has refused to start, since its Ray would have ignored the token."""
    ray = ray_status(ctx.pods.head) if ctx.pods.head else None
    end = ray and (ray.state.terminated or ray.last_state.terminated)
    if not end or end.exit_code != RAY_TOO_OLD or ctx.pod_context.auth is not AuthMode.TOKEN:
        return None
    message = (
        f"the head's image has a Ray older than {TOKEN_AUTH}, which would ignore the token, whatever "
        "rayVersion says; use a newer image, or set authOptions.mode to disabled"
    )
    return Blocker(ClusterReason.TOKEN_UNSUPPORTED, message)


def _name_is_taken(ctx: DecisionContext, name: str, plan: Plan) -> TokenPlan:
    """Reports an unrelated Secret that has the name of a token which nobody asked for."""
    message = (
        f"Secret {name} has no key {TOKEN_KEY}, so the token that Ray 2.61 and later need cannot go there; "
        "add that key with a random value, or set authOptions"
    )
    if ctx.pod_context.auth is AuthMode.OFFERED:
        return TokenPlan(Plan.of(plan, Remark(message)), in_use=True, usable=True)
    blocker = Blocker(ClusterReason.TOKEN_MISSING, message, stuck=Stuck.FOR_GOOD)
    return TokenPlan(Plan.of(plan, blocker, _POLL_WHILE_BLOCKED), in_use=True, blocks_pods=ctx.pods.empty)


def _create_or_check(ctx: DecisionContext, name: str, *, generated: bool) -> Part:
    secret = ctx.observed.secrets.get(name)
    if error := ctx.observed.unread_secrets.get(name):
        return failed_read(f"Secret {name}", error)
    if secret is None and generated:
        key = ClusterStep.CREATE_TOKEN.key()
        create = secrets.creation(ctx.cluster, name, {TOKEN_KEY: ctx.observed.new_token.encode()})
        # Outdated Pods are replaced only once the Secret exists.
        pods_wait = ctx.outdated.names and key not in ctx.observed.failing
        return Plan.of(Step(key, "Create", "", [create]), RequeueAfter(0) if pods_wait else _POLL)
    if secret is None or not secret.data.get(TOKEN_KEY):
        message = f"spec.authOptions.secretName: no Secret {name} holds the key {TOKEN_KEY}; create it"
        return Plan.of(Blocker(ClusterReason.TOKEN_MISSING, message), _POLL_WHILE_BLOCKED)
    changed_at = _changed_at(secret, ctx.observed.now)
    earlier = (pod for pod in ctx.pods.active if 0 < _read_token_at(pod) < changed_at)
    if stale := [pod.name for pod in earlier if token_in(pod, ctx.pod_context.name) == (name, TOKEN_KEY)]:
        message = f"Secret {name} changed after Pod {listing(stale)} read its token; delete those Pods"
        return Blocker(ClusterReason.TOKEN_CHANGED, message)
    return None


def _delete_unused(ctx: DecisionContext, needed: str | None) -> tuple[Step | None, bool]:
    """Returns the step that deletes an unused generated Secret, and whether it or a Pod using it remains."""
    name = names.short(ctx.pod_context.name)
    secret = ctx.observed.secrets.get(name)
    if not ctx.state.token_auth or name == needed:
        return None, False
    if ctx.outdated.need_restart or ctx.owner.awaiting_edit or name in ctx.observed.unread_secrets:
        return None, True  # A container that restarts reads the Secret again.
    if secret and is_controlled_by(secret, ctx.cluster):
        return Step(ClusterStep.DELETE_TOKEN.key(), "Delete", "", [Delete(SECRET, secret)]), True
    return None, False


def _changed_at(secret: Secret, now: float) -> float:
    """Returns when the token was last written. The operator's own later writes only adopt the Secret."""
    writes = (
        seconds(entry.time)
        for entry in secret.metadata.managed_fields
        if "f:data" in entry.fields_v1 and entry.manager != _OWN_FIELD_MANAGER
    )
    plausible = (when for when in writes if is_plausible(when, now))
    return max((seconds(secret.metadata.creation_timestamp), *plausible))


def _read_token_at(pod: Pod) -> float:
    """Returns when Ray started in the Pod, or 0. Never before its creation: the node's clock may lag."""
    ray = ray_status(pod)
    if ray is None or ray.state.running is None:
        return 0.0
    return max(seconds(ray.state.running.started_at), seconds(pod.metadata.creation_timestamp))
