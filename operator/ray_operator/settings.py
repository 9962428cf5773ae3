"""Operator-wide settings that shape what the reconcilers decide. Read once, at start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from controller_runtime.errors import FatalError
from ray_api.meta import Json

# The values of --batch-scheduler.
BATCH_SCHEDULERS = ("volcano", "yunikorn", "kai-scheduler", "scheduler-plugins")
VOLCANO, YUNIKORN, KAI, SCHEDULER_PLUGINS = BATCH_SCHEDULERS


@dataclass(frozen=True, kw_only=True)
class PodDefaults:
    """From the config file. They reach new Pods only, and never make a running Pod outdated."""

    head_sidecars: tuple[Json, ...] = ()
    worker_sidecars: tuple[Json, ...] = ()
    env: tuple[Json, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Settings:
    cluster_domain: str = "cluster.local"
    resync_seconds: int = 300
    inject_init_container: bool = True
    inject_probes: bool = True
    redis_cleanup: bool = True
    zero_downtime: bool = True
    head_cluster_ip: bool = False
    random_pod_delete: bool = False
    login_shell: bool = False
    deterministic_head_name: bool = False
    ingress_on_openshift: bool = False
    openshift: bool = False
    batch_scheduler: str = ""
    enable_metrics: bool = False
    use_kubernetes_proxy: bool = False
    webhooks: bool = False
    default_auth_mode: Literal["token", "disabled"] | None = None
    """Stands in for a missing `authOptions` on new clusters. With None, they get Ray's own default."""
    collector_image: str = "quay.io/kuberay/collector:v1.8.0"
    """The image of a history server collector that names none."""
    delete_finished_jobs: bool = False
    submitter_grace_seconds: int = 300
    job_status_timeout_seconds: int | None = None
    gates: frozenset[str] = frozenset(
        {
            "RayClusterStatusConditions",
            "RayJobDeletionPolicy",
            "RayMultiHostIndexing",
            "RayServiceIncrementalUpgrade",
        }
    )
    """The feature gates that are on."""
    pod_defaults: PodDefaults = PodDefaults()

    @property
    def uses_routes(self) -> bool:
        """Whether `enableIngress` creates an OpenShift Route instead of an Ingress."""
        return self.openshift and not self.ingress_on_openshift

    @property
    def job_deletion_policy(self) -> bool:
        return "RayJobDeletionPolicy" in self.gates

    @classmethod
    def from_environment(cls, environ: Mapping[str, str], pod_defaults: PodDefaults) -> "Settings":
        def on_unless_false(name: str) -> bool:
            return environ.get(name, "").lower() != "false"

        def off_unless_true(name: str) -> bool:
            return environ.get(name, "").lower() == "true"

        def seconds(name: str) -> int | None:
            """Read a number of seconds. As under KubeRay, any other value counts as unset."""
            text = environ.get(name, "")
            return int(text) if text.isdecimal() else None

        grace = seconds("RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS")
        resync = environ.get("RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV") or "300"
        if not resync.isdecimal() or int(resync) < 1:
            raise FatalError(
                f"RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV is {resync!r}; set it to seconds, 1 or more"
            )
        return cls(
            cluster_domain=environ.get("CLUSTER_DOMAIN") or "cluster.local",
            resync_seconds=int(resync),
            inject_init_container=on_unless_false("ENABLE_INIT_CONTAINER_INJECTION"),
            inject_probes=on_unless_false("ENABLE_PROBES_INJECTION"),
            redis_cleanup=on_unless_false("ENABLE_GCS_FT_REDIS_CLEANUP"),
            zero_downtime=on_unless_false("ENABLE_ZERO_DOWNTIME"),
            head_cluster_ip=off_unless_true("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE"),
            random_pod_delete=off_unless_true("ENABLE_RANDOM_POD_DELETE"),
            login_shell=off_unless_true("ENABLE_LOGIN_SHELL"),
            deterministic_head_name=off_unless_true("ENABLE_DETERMINISTIC_HEAD_POD_NAME"),
            # KubeRay reads this one in lower case only.
            webhooks=environ.get("ENABLE_WEBHOOKS") == "true",
            ingress_on_openshift=off_unless_true("USE_INGRESS_ON_OPENSHIFT"),
            delete_finished_jobs=off_unless_true("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES"),
            submitter_grace_seconds=300 if grace is None else grace,
            job_status_timeout_seconds=seconds("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS") or None,
            pod_defaults=pod_defaults,
        )
