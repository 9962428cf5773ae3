"""Records the objects that the operator created for one cluster, as templates for the bare client."""

import re
from typing import Self

import msgspec

from hack.bench.views import CLUSTER_LABEL
from hack.bench.wire import PODS, RAY_CLUSTERS, SECRETS, SERVICES, Api, Json

NAME = "the-sample"
_UID = "the-uid"
_SUFFIX = "the-suffix"
_SENT_METADATA = ("name", "labels", "annotations", "ownerReferences")
_TOKEN_VOLUME = re.compile("kube-api-access-.*")


class Sample(msgspec.Struct):
    head: bytes
    worker: bytes
    service: bytes
    secrets: list[bytes]
    status: Json

    @classmethod
    def of(cls, cluster: Json, pods: list[Json], service: Json, secrets: list[Json]) -> Self:
        def pattern(obj: Json) -> bytes:
            return msgspec.json.encode(obj).replace(cluster["metadata"]["uid"].encode(), _UID.encode())

        by_type = {pod["metadata"]["labels"]["ray.io/node-type"]: pod for pod in pods}
        return cls(
            head=pattern(_pod_as_sent(by_type["head"])),
            worker=pattern(_pod_as_sent(by_type["worker"])),
            service=pattern(_as_sent(service)),
            secrets=[pattern({"metadata": _sent_metadata(each), "data": each["data"]}) for each in secrets],
            status=cluster["status"],
        )


async def take(api: Api) -> Sample:
    """Read the cluster called NAME, which must be ready."""
    cluster = msgspec.json.decode(await api.call("GET", f"{RAY_CLUSTERS}/{NAME}"))
    pods = msgspec.json.decode(await api.call("GET", PODS, labelSelector=f"{CLUSTER_LABEL}={NAME}"))
    service = msgspec.json.decode(await api.call("GET", f"{SERVICES}/{NAME}-head-svc"))
    secrets = msgspec.json.decode(await api.call("GET", SECRETS))
    return Sample.of(cluster, pods["items"], service, secrets["items"])


def fill(pattern: bytes, *, name: str, uid: str, number: int = 0) -> bytes:
    """Return the manifest for the cluster with this name and UID. `number` makes each Pod's name unique."""
    filled = pattern.replace(NAME.encode(), name.encode()).replace(_UID.encode(), uid.encode())
    return filled.replace(_SUFFIX.encode(), str(number).encode())


def _sent_metadata(obj: Json) -> Json:
    return {key: value for key, value in obj["metadata"].items() if key in _SENT_METADATA}


def _as_sent(obj: Json) -> Json:
    spec = dict(obj["spec"])
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
    spec.pop("clusterIPs", None)
    return {"metadata": _sent_metadata(obj), "spec": spec}


def _pod_as_sent(pod: Json) -> Json:
    """Return the Pod without its token volume, so that admission must add it for the bare client too."""
    sent = _as_sent(pod)
    sent["metadata"]["name"] = f"{NAME}-pod-{_SUFFIX}"
    spec = sent["spec"]
    spec["volumes"] = _without_token(spec.get("volumes", []))
    for key in ("containers", "initContainers"):
        spec[key] = [
            each | {"volumeMounts": _without_token(each.get("volumeMounts", []))}
            for each in spec.get(key, ())
        ]
    return sent


def _without_token(entries: list[Json]) -> list[Json]:
    return [each for each in entries if not _TOKEN_VOLUME.fullmatch(each["name"])]
