"""The few fields that the benchmark reads."""

from msgspec import Struct, field

from hack.bench.wire import Resource

CLUSTER_LABEL = "ray.io/cluster"
LEFT_PENDING = "example.com/left-pending"
"""The simulated nodes do not start a Pod with this label."""


class _Fields(Struct, rename="camel", frozen=True, gc=False):
    pass


class _PodStatus(_Fields, frozen=True):
    phase: str = "Pending"
    pod_ip: str = field(default="", name="podIP")


class Pod(Resource):
    status: _PodStatus = _PodStatus()

    @property
    def cluster(self) -> str:
        return self.metadata.labels.get(CLUSTER_LABEL, "")

    @property
    def is_head(self) -> bool:
        return self.metadata.labels.get("ray.io/node-type") == "head"

    @property
    def ready(self) -> bool:
        """The simulated nodes make a Pod running and ready in one write."""
        return self.status.phase == "Running"


class _Group(_Fields, frozen=True):
    replicas: int


class _ClusterSpec(_Fields, frozen=True):
    worker_group_specs: tuple[_Group, ...]


class _ClusterStatus(_Fields, frozen=True):
    state: str = ""
    ready_worker_replicas: int = 0


class RayCluster(Resource):
    spec: _ClusterSpec
    status: _ClusterStatus = _ClusterStatus()

    @property
    def workers(self) -> int:
        return self.spec.worker_group_specs[0].replicas

    @property
    def ready(self) -> bool:
        return self.status.state == "ready" and self.status.ready_worker_replicas == self.workers


class _Application(_Fields, frozen=True):
    status: str = ""


class _Active(_Fields, frozen=True):
    ray_cluster_name: str = ""
    application_statuses: dict[str, _Application] = field(default_factory=dict)


class _Condition(_Fields, frozen=True):
    type: str
    status: str


class _ServiceStatus(_Fields, frozen=True):
    active_service_status: _Active = field(default_factory=_Active)
    conditions: tuple[_Condition, ...] = ()


class RayService(Resource):
    status: _ServiceStatus = field(default_factory=_ServiceStatus)

    @property
    def cluster(self) -> str:
        return self.status.active_service_status.ray_cluster_name

    def serves(self, application: str) -> bool:
        running = self.status.active_service_status.application_statuses.get(application)
        return _Condition("Ready", "True") in self.status.conditions and running == _Application("RUNNING")


class _JobStatus(_Fields, frozen=True):
    job_status: str = ""
    ray_cluster_name: str = ""


class RayJob(Resource):
    status: _JobStatus = _JobStatus()


class _ServiceSpec(_Fields, frozen=True):
    selector: dict[str, str] = field(default_factory=dict)


class Service(Resource):
    spec: _ServiceSpec


class _LeaseSpec(_Fields, frozen=True):
    holder_identity: str = ""


class Lease(Resource):
    spec: _LeaseSpec
