"""The fields of a RayCluster that need a feature gate, and the names that they reserve in its Pods."""

from typing import Annotated, Final

from ray_api.meta import Json, Spec
from ray_api.schema import DEFAULTED, QUANTITY, Schema, core, keyed_by, networking, one_of

TLS_VOLUME: Final = "ray-tls"
TLS_FOLDER: Final = "/etc/ray/tls"
TLS_WAIT_CONTAINER: Final = "wait-for-tls-ip-san"
TLS_ENV: Final = {
    "RAY_USE_TLS": "1",
    "RAY_TLS_SERVER_CERT": f"{TLS_FOLDER}/tls.crt",
    "RAY_TLS_SERVER_KEY": f"{TLS_FOLDER}/tls.key",
    "RAY_TLS_CA_CERT": f"{TLS_FOLDER}/ca.crt",
}

DENY_ALL, DENY_INGRESS, DENY_EGRESS = NETWORK_MODES = ("DenyAll", "DenyAllIngress", "DenyAllEgress")

COLLECTOR_CONTAINER: Final = "ray-history-collector"

GCS_VOLUME: Final = "gcs-storage"
GCS_FOLDER: Final = "/data/gcs"
GCS_ENV: Final = {"RAY_gcs_storage": "rocksdb", "RAY_gcs_storage_path": GCS_FOLDER}
RETAIN: Final = "Retain"
CLAIM_POLICIES: Final = ("DeleteWithCluster", RETAIN)
ACCESS_MODES: Final = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")


class TlsOptions(Spec, frozen=True, kw_only=True):
    enabled: Annotated[bool | None, "Enables mutual TLS between Ray nodes."] = None


class NetworkRules(Spec, frozen=True, kw_only=True):
    ingress_rules: Annotated[
        tuple[Json, ...], "Additional incoming traffic to allow.", networking("NetworkPolicyIngressRule")
    ] = ()
    egress_rules: Annotated[
        tuple[Json, ...], "Additional outgoing traffic to allow.", networking("NetworkPolicyEgressRule")
    ] = ()


class GroupNetworkRules(NetworkRules, frozen=True, kw_only=True):
    group_name: Annotated[str, "The worker group that these rules are for."]


class NetworkPolicy(Spec, frozen=True, kw_only=True):
    mode: Annotated[
        str,
        "Which directions are closed to traffic from outside the Ray cluster.",
        one_of(*NETWORK_MODES),
        DEFAULTED,
    ] = DENY_ALL
    head: Annotated[NetworkRules | None, "Exceptions for the head."] = None
    worker: Annotated[NetworkRules | None, "Exceptions for workers."] = None
    worker_groups: Annotated[
        tuple[GroupNetworkRules, ...], "Exceptions for single worker groups.", keyed_by("groupName")
    ] = ()

    @property
    def restricts_ingress(self) -> bool:
        return self.mode != DENY_EGRESS

    @property
    def restricts_egress(self) -> bool:
        return self.mode != DENY_INGRESS

    def worker_rules(self, group: str) -> NetworkRules:
        """Return a group's rules. An entry in `worker_groups` replaces `worker`."""
        own = (each for each in self.worker_groups if each.group_name == group)
        return next(own, self.worker or NetworkRules())


class CollectorOptions(Spec, frozen=True, kw_only=True):
    image: Annotated[str | None, "The collector's image. Defaults to the operator's --collector-image."] = (
        None
    )
    image_pull_policy: Annotated[str | None, "When to pull that image."] = None
    resources: Annotated[Json | None, "Its requests and limits.", core("ResourceRequirements")] = None
    env: Annotated[tuple[Json, ...], "Its environment variables.", core("EnvVar")] = ()
    security_context: Annotated[Json | None, "Its security context.", core("SecurityContext")] = None


class HistoryServerOptions(Spec, frozen=True, kw_only=True):
    collector_options: Annotated[CollectorOptions | None, "The sidecar that ships logs and events."] = None


class GcsStorage(Spec, frozen=True, kw_only=True):
    claim_name: Annotated[str | None, "An existing PersistentVolumeClaim to use."] = None
    size: Annotated[int | str | None, "The size of a new claim.", QUANTITY] = None
    storage_class_name: Annotated[str | None, "The storage class of a new claim."] = None
    access_modes: Annotated[tuple[str, ...], "The access modes of a new claim."] = ()
    sub_path: Annotated[str | None, "The directory to use within the volume."] = None
    deletion_policy: Annotated[
        str | None,
        "Whether a new claim is kept after the cluster is deleted.",
        one_of(*CLAIM_POLICIES),
    ] = None


_Seconds = Annotated[int, DEFAULTED, Schema({"minimum": 1})]


class ActivePassiveHeadOptions(Spec, frozen=True, kw_only=True):
    enabled: Annotated[bool | None, "Asks for a standby head. Not supported."] = None
    lease_duration_seconds: Annotated[_Seconds, "How long the active head's lease lasts."] = 15
    renew_deadline_seconds: Annotated[_Seconds, "How long that head tries to renew it."] = 10
    retry_period_seconds: Annotated[_Seconds, "The time between two tries."] = 2


class NodeFieldRef(Spec, frozen=True, kw_only=True):
    field_path: Annotated[str, "The label, as metadata.labels['KEY'].", Schema({"minLength": 1})]


class LabelSource(Spec, frozen=True, kw_only=True):
    node_ref: Annotated[NodeFieldRef, "A label of the Pod's Kubernetes node."]


class LabelRef(Spec, frozen=True, kw_only=True):
    name: Annotated[str | None, "The Ray label's name.", Schema({"maxLength": 317})] = None
    value_from: Annotated[LabelSource, "Where its value comes from."]
