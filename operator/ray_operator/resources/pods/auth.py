"""Gives each container that talks to Ray its cluster's authentication mode and token."""

from ray_api.meta import Json
from ray_api.queries import image_ray_version, ray_container
from ray_api.versions import BEFORE_TOKEN_AUTH, TOKEN_AUTH, TOKEN_SWITCHES_ON_ONLY_THE_HEAD
from ray_operator.resources.pods import auth_mode
from ray_operator.resources.pods.auth_mode import MODE, TOKEN, TOKEN_KEY, TOKEN_PATH
from ray_operator.resources.pods.containers import add_missing, mount, variable
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.shell import PYTHON
from ray_operator.state.stored import AuthMode

RAY_TOO_OLD = 78
"""The exit code of a head whose Ray would ignore its token."""

_PROJECTED_TOKEN = {
    "name": "ray-token",
    "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]},
}


def configure(pod_context: PodContext, pod: Json, container: Json) -> None:
    """Adds the variables that the container lacks. The user's own, on it or on the head, come first."""
    own = auth_mode.users_variables(pod_context.cluster, pod_context.settings)
    add_missing(container, "env", [own[name] for name in (MODE, TOKEN) if name in own])
    if pod_context.auth in (AuthMode.TOKEN, AuthMode.DISABLED):
        add_missing(container, "env", [variable(MODE, pod_context.auth.value)])
    if pod_context.auth not in auth_mode.WITH_TOKEN:
        return
    add_missing(container, "env", [_token_source(pod_context, pod, container)])
    if pod_context.token_auth is None:
        # Nobody asked for this token, so nobody has given it to Prometheus.
        add_missing(container, "env", [variable(auth_mode.OPEN_METRICS, "1")])


def before_head_starts(pod_context: PodContext) -> str:
    """Returns shell text for the versions of Ray that would ignore a token, or mishandle an offered one."""
    version = f"""{PYTHON} -c 'import importlib.metadata as m; print(m.version("ray"))'"""
    if pod_context.auth is AuthMode.TOKEN and not image_ray_version(pod_context.spec):
        # `rayVersion` may be wrong, and then the cluster would be open while it seems to have a token.
        too_old = "|".join(f"{each}.*" for each in BEFORE_TOKEN_AUTH)
        refuse = f'echo "A token needs Ray {TOKEN_AUTH} or later." >&2; exit {RAY_TOO_OLD}'
        return f'case "$({version})" in {too_old}) {refuse};; esac; '
    if pod_context.auth is not AuthMode.OFFERED:
        return ""
    affected = "|".join(f"{each}.*" for each in TOKEN_SWITCHES_ON_ONLY_THE_HEAD)
    ours = TOKEN_PATH if _gets_file(ray_container(pod_context.spec.head_group_spec.template)) else TOKEN
    return f'[ -n "${MODE}" ] || case "$({version})" in {affected}) unset {ours};; esac; '


def _token_source(pod_context: PodContext, pod: Json, container: Json) -> Json:
    secret = pod_context.token_secret
    if secret is None:
        mount(pod, container, _PROJECTED_TOKEN, "/var/run/secrets/ray.io/serviceaccount", read_only=True)
        return variable(auth_mode.KUBERNETES_TOKEN, "true")
    # An older Ray needs no token, so it starts even if an unrelated Secret has the cluster's name.
    optional = {"optional": True} if pod_context.auth is AuthMode.OFFERED else {}
    if optional and _gets_file(container):
        items = [{"key": TOKEN_KEY, "path": TOKEN_KEY}]
        volume = {"name": "ray-auth-token", "secret": {"secretName": secret, "items": items, **optional}}
        mount(pod, container, volume, auth_mode.TOKEN_FOLDER, read_only=True)
        return variable(TOKEN_PATH, auth_mode.TOKEN_FILE)
    return {"name": TOKEN, "valueFrom": {"secretKeyRef": {"name": secret, "key": TOKEN_KEY, **optional}}}


def _gets_file(container: Json) -> bool:
    """Whether to offer the token as a file. Ray prefers RAY_AUTH_TOKEN, so one from `envFrom` still wins."""
    return bool(container.get("envFrom"))
