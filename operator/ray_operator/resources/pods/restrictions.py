"""Makes the sidecars that the operator adds as restricted as Ray's own container."""

from ray_api.meta import Json
from ray_operator.settings import Settings

_RAYS_USER = 1000  # The user of Ray's own images.
_INHERITED = ("runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile")


def restrict(sidecar: Json, given: Json | None, pod: Json, settings: Settings) -> None:
    """Sets the sidecar's security context: the one `given` for it, or else Ray's, without any privilege.

    Nothing is inherited unless Ray must not run as root. Such a Pod cannot meet the `restricted` standard
    anyway, and its sidecar may need root's capabilities.
    """
    ray = pod["containers"][0]
    own = _mapping(ray.get("securityContext"))
    effective = {**_mapping(pod.get("securityContext")), **own}
    if given is not None:
        sidecar["securityContext"] = given
    if not given and effective.get("runAsNonRoot"):
        context = {key: own[key] for key in _INHERITED if key in own}
        if own.get("allowPrivilegeEscalation") is False:
            context["allowPrivilegeEscalation"] = False
        if dropped := _mapping(own.get("capabilities")).get("drop"):
            context["capabilities"] = {"drop": dropped}
        # Another image may name root as its user. OpenShift assigns a user, and refuses any other.
        if sidecar["image"] != ray.get("image") and "runAsUser" not in effective and not settings.openshift:
            context["runAsUser"] = _RAYS_USER
        if context:
            sidecar["securityContext"] = context


def _mapping(value: object) -> Json:
    """Returns the field if it is well-formed. The API server reports one that is not."""
    return value if isinstance(value, dict) else {}
