"""Reports certificates that will soon expire: the one in the Secret, and those that running Pods loaded."""

import math
from collections.abc import Sequence

from controller_runtime.events import Event
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.kube.pod_health import ray_status
from ray_operator.kube.times import seconds, timestamp
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.wording import listing
from ray_operator.resources.certificates import Certificate
from ray_operator.state.stored import LONG_CERTIFICATE

_LAST_WARNING = _DAY = 86400
_SHORT_LIFETIME, _NOTICE = 90 * _DAY, 15 * _DAY  # KubeRay and earlier releases ask for 90 days.


def report(certificate: Certificate, pods: Sequence[Pod], now: float) -> Plan:
    status = certificate.status
    issued, expires = seconds(status.not_before), seconds(status.not_after)
    if not issued or not expires:
        return Plan()
    if expires - now < _LAST_WARNING:
        name = certificate.metadata.name
        return _warn(
            f"Certificate {name} expires at {status.not_after} and is not renewed; check cert-manager"
        )

    # Ray reads its certificate once, at start. A Pod's first one was issued when the Pod got its address.
    def ends(pod: Pod) -> float:
        longest = math.inf if LONG_CERTIFICATE in pod.metadata.annotations else _SHORT_LIFETIME
        return _created(pod) + min(expires - issued, longest)

    notice = min(_NOTICE, (expires - issued) / 6)
    old = [pod for pod in pods if 0 < _ray_started(pod) < issued and ends(pod) - now < notice]
    if not old:
        return Plan()
    return _warn(
        f"Pod {listing([pod.name for pod in old])} started with a certificate that may expire at "
        f"{timestamp(min(map(ends, old)))}, and Ray never loads a new one; delete those Pods"
    )


def _warn(message: str) -> Plan:
    return Plan.of(
        Blocker(ClusterReason.CERTIFICATE_EXPIRING, message),
        Event("MTLSCertificateExpiringSoon", "Validate", message, warning=True),
    )


def _created(pod: Pod) -> float:
    return seconds(pod.metadata.creation_timestamp)


def _ray_started(pod: Pod) -> float:
    ray = ray_status(pod)
    return seconds(ray.state.running.started_at) if ray and ray.state.running else 0.0
