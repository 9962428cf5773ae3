"""Makes the containers that the operator adds as restricted as Ray's own container."""

from ray_api.meta import Json
from ray_operator.settings import Settings

_RAYS_USER = 1000  # The user of Ray's own images.
IDENTITY = ("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups")
_RESTRICTIONS = {"runAsNonRoot": True, "readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False}


def unprivileged(source: Json) -> Json:
    """Returns a Pod's or a container's security context, with its user and restrictions but no privilege."""
    given = _mapping(source.get("securityContext"))
    kept = {key: given[key] for key in IDENTITY if given.get(key) is not None}
    if kept.get("runAsUser") == 0:
        # Container runtimes refuse a Pod that names a group and no user.
        kept = {key: value for key, value in kept.items() if key not in ("runAsUser", "runAsGroup")}
    kept |= {key: value for key, value in _RESTRICTIONS.items() if given.get(key) is value}
    if dropped := _mapping(given.get("capabilities")).get("drop"):
        kept["capabilities"] = {"drop": dropped}
    if _mapping(given.get("seccompProfile")).get("type") in ("RuntimeDefault", "Localhost"):
        kept["seccompProfile"] = given["seccompProfile"]
    return kept


def restrict(sidecar: Json, given: Json | None, pod: Json, settings: Settings) -> None:
    """Sets the sidecar's security context: the one `given` for it, or else Ray's, without any privilege.

    Nothing is inherited unless Ray must not run as root. Such a Pod cannot meet the `restricted` standard
    anyway, and its sidecar may need root's capabilities.
    """
    ray = pod["containers"][0]
    effective = {**_mapping(pod.get("securityContext")), **_mapping(ray.get("securityContext"))}
    if given is not None:
        sidecar["securityContext"] = given
    if not given and effective.get("runAsNonRoot"):
        context = unprivileged(ray)
        context.pop("readOnlyRootFilesystem", None)  # A sidecar lacks the volumes that Ray has to write to.
        # Another image may name root as its user. OpenShift assigns a user, and refuses any other.
        if sidecar["image"] != ray.get("image") and "runAsUser" not in effective and not settings.openshift:
            context["runAsUser"] = _RAYS_USER
        if context:
            sidecar["securityContext"] = context


def _mapping(value: object) -> Json:
    """Returns the field if it is well-formed. The API server reports one that is not."""
    return value if isinstance(value, dict) else {}
