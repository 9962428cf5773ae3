"""The cluster-wide inputs from which every Pod of a cluster is built."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from ray_api import annotations, labels, queries
from ray_api.raycluster import AuthOptions, RayCluster, RayClusterSpec, WorkerGroupSpec
from ray_operator.kube.views import Pod
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import names, ports
from ray_operator.resources.exposure import Guard
from ray_operator.resources.pods import auth_mode
from ray_operator.resources.pods.scheduling import Scheduling
from ray_operator.resources.pods.shell import word
from ray_operator.settings import Settings
from ray_operator.state.stored import AuthMode


@dataclass(frozen=True, slots=True, kw_only=True)
class PodContext:
    cluster: RayCluster
    settings: Settings
    head_service: str
    token_auth: AuthOptions | None
    """The spec's options, if they ask for a token."""
    chosen_auth: AuthMode | None = None
    """The mode that the running Pods call for, if they were looked at."""
    scheduling: Mapping[str, Scheduling] = field(default_factory=dict)
    """By group. Empty without a batch scheduler."""

    @classmethod
    def of(cls, cluster: RayCluster, settings: Settings) -> "PodContext":
        auth = cluster.spec.auth_options
        token_auth = auth if auth and auth.mode == "token" else None
        return cls(
            cluster=cluster,
            settings=settings,
            head_service=names.head_service(cluster),
            token_auth=token_auth,
        )

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def spec(self) -> RayClusterSpec:
        return self.cluster.spec

    @property
    def auth(self) -> AuthMode:
        return self.chosen_auth or auth_mode.mode_of(self.cluster, self.settings)

    @property
    def token_secret(self) -> str | None:
        return auth_mode.secret_name(self.name, self.auth, self.token_auth)

    def guard(self, heads: Iterable[Pod]) -> Guard:
        """Returns what decides which of the cluster's ports are published, while it has these head Pods."""
        why_open, pods = partial(auth_mode.why_open, self.cluster, self.settings, self.auth), list(heads)
        head, is_open = self.spec.head_group_spec, bool(why_open(pods))
        if not is_open or auth_mode.is_waived(self.cluster, self.settings):
            return Guard(head, "", token=not is_open)
        if remedy := why_open(pod for pod in pods if not pod.terminating):
            has_token = bool(pods) and all(map(auth_mode.has_token, pods))
            given = has_token and auth_mode.was_given_token(pods[0], self.cluster, self.settings)
            return Guard(head, remedy, token=False, head_has_token=has_token, had_token=given)
        return Guard(head, "wait until the old head is gone", Reason.REPLACING, token=False)

    @property
    def groups(self) -> tuple[ports.Group, ...]:
        return (self.spec.head_group_spec, *self.spec.worker_group_specs)

    @property
    def head_host(self) -> str:
        return f"{self.head_service}.{self.cluster.metadata.namespace}.svc.{self.settings.cluster_domain}"

    @property
    def gcs_port(self) -> str:
        """The GCS port. It is a string, because a start parameter may be a shell variable."""
        return self.spec.head_group_spec.ray_start_params.get("port") or str(ports.GCS)

    @property
    def gcs_port_is_default(self) -> bool:
        return self.gcs_port == str(ports.GCS)

    @property
    def gcs_address(self) -> str:
        return f"{self.head_host}:{self.gcs_port}"

    @property
    def gcs_address_for_shell(self) -> str:
        return f"{word(self.head_host)}:{word(self.gcs_port)}"

    @property
    def shell(self) -> list[str]:
        return ["/bin/bash", "-cl" if self.settings.login_shell else "-c", "--"]

    @property
    def belongs_to_service(self) -> bool:
        return queries.made_by_service(self.cluster.metadata)

    @property
    def autoscaling(self) -> bool:
        return bool(self.spec.enable_in_tree_autoscaling)

    @property
    def autoscaler_v2(self) -> bool:
        return self.autoscaling and queries.autoscaler_v2(self.spec)

    @property
    def fault_tolerant(self) -> bool:
        return queries.fault_tolerant(self.spec, self.cluster.metadata.annotations)

    @property
    def uses_redis(self) -> bool:
        return queries.uses_redis(self.spec, self.cluster.metadata.annotations)

    @property
    def keeps_commands(self) -> bool:
        return annotations.keeps_commands(self.cluster.metadata.annotations)


def group_name(group: ports.Group) -> str:
    return group.group_name if isinstance(group, WorkerGroupSpec) else labels.HEAD_GROUP
