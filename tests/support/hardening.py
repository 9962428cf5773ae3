"""What a user adds to a Pod and its namespace for the Pod Security standard `restricted`."""

CONTAINER = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def enforce_restricted(kube):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch("Namespace", kube.namespace, {"metadata": {"labels": labels}})


def hardened(value, **more):
    """A copy of a manifest in which each container meets the standard by itself."""
    if isinstance(value, list):
        return [hardened(each, **more) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: [each | {"securityContext": CONTAINER | more} for each in item]
        if key == "containers"
        else hardened(item, **more)
        for key, item in value.items()
    }
