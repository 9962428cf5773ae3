"""Gives a certificate to each container that speaks Ray's gRPC, and makes the Pod wait for it."""

import shlex

from ray_api import labels
from ray_api.alpha import TLS_ENV, TLS_FOLDER, TLS_VOLUME, TLS_WAIT_CONTAINER
from ray_api.meta import Json
from ray_operator.resources import names
from ray_operator.resources.pods import environment
from ray_operator.resources.pods.containers import fixed_resources, from_field, variable
from ray_operator.resources.pods.context import PodContext

# Ray's nodes check each other's IP addresses, and a Pod has none until it has started. Python's own library
# cannot parse a certificate, so this looks for the address as DER encodes it: tag 0x87, length, bytes.
_WAIT = """\
import ipaddress, os, signal, ssl, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
address = ipaddress.ip_address(os.environ["POD_IP"])
entry = bytes([0x87, len(address.packed)]) + address.packed
def is_listed():
    try:
        with open(sys.argv[1]) as file:
            first, end, _ = file.read().strip().partition(ssl.PEM_FOOTER)
        return entry in ssl.PEM_cert_to_DER_cert(first + end)
    except (OSError, ValueError):
        return False
print("Waiting for the certificate to list", address, flush=True)
while not is_listed():
    time.sleep(0.5)
"""
_MOUNT = {"name": TLS_VOLUME, "mountPath": TLS_FOLDER, "readOnly": True}


def configure(pod_context: PodContext, pod: Json, *, head: bool) -> None:
    ray, users = pod["containers"][0], pod.get("volumes") or ()
    if not any(volume["name"] == TLS_VOLUME for volume in users):
        secret = names.tls_secret(pod_context.name, labels.HEAD if head else labels.WORKER)
        pod["volumes"] = [{"name": TLS_VOLUME, "secret": {"secretName": secret}}, *users]
    _use_certificate(ray)
    if head and pod_context.autoscaling:
        _use_certificate(pod["containers"][-1])
    if not head and pod_context.settings.inject_init_container:
        _use_certificate(pod["initContainers"][-1])
    pod["initContainers"] = [_wait_for_address(pod_context, ray), *(pod.get("initContainers") or ())]


def _use_certificate(container: Json) -> None:
    """Mounts the certificate and sets Ray's TLS variables, over any default from the config file."""
    others = (each for each in container.get("env") or () if each["name"] not in TLS_ENV)
    container["env"] = [*(variable(*entry) for entry in TLS_ENV.items()), *others]
    container["volumeMounts"] = [_MOUNT, *(container.get("volumeMounts") or ())]


def _wait_for_address(pod_context: PodContext, ray: Json) -> Json:
    return {
        "name": TLS_WAIT_CONTAINER,
        **{key: ray[key] for key in ("image", "imagePullPolicy", "securityContext") if key in ray},
        "command": pod_context.shell,
        "args": [f"exec python -c {shlex.quote(_WAIT)} {TLS_ENV['RAY_TLS_SERVER_CERT']}"],
        "env": [from_field("POD_IP", "status.podIP"), *environment.head_address(pod_context)],
        "resources": fixed_resources("50m", "64Mi"),
        "volumeMounts": [_MOUNT],
    }
