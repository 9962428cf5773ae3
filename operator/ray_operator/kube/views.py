"""The fields that the operator reads of built-in objects. The cache holds nothing else."""
# ruff: noqa: RUF012

from msgspec import Raw, field, json
from msgspec.structs import replace

from ray_api import labels
from ray_api.meta import Json, Model, ObjectMeta


class StatusCondition(Model, frozen=True, kw_only=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class StateDetail(Model, frozen=True, kw_only=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: str | None = None


class ContainerState(Model, frozen=True, kw_only=True):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Model, frozen=True, kw_only=True):
    name: str
    ready: bool = False
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodStatus(Model, frozen=True, kw_only=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    pod_ip: str = field(default="", name="podIP")
    conditions: tuple[StatusCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Container(Model, frozen=True, kw_only=True):
    name: str
    image: str = ""
    # Left as JSON, since they are large. Of our own Pods, the cache keeps only Ray's RAY_AUTH_ variables.
    env: Raw = Raw(b"[]")
    resources: Raw = Raw(b"{}")

    def variables(self) -> dict[str, Json]:
        """Returns the entries of `env` by name. Of two with one name, the later counts."""
        return {each["name"]: each for each in json.decode(self.env)}


class PodSpec(Model, frozen=True, kw_only=True):
    containers: tuple[Container, ...]
    restart_policy: str = "Always"
    service_account_name: str = ""
    scheduler_name: str = ""
    termination_grace_period_seconds: int = 30


class Pod(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def node_type(self) -> str:
        return self.metadata.labels.get(labels.NODE_TYPE, "")

    @property
    def group(self) -> str:
        return self.metadata.labels.get(labels.GROUP, "")

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ray_container(self) -> Container:
        """The first container. If a webhook put a proxy first, `with_first` has undone that."""
        return self.spec.containers[0]

    def with_first(self, name: str | None) -> "Pod":
        """Returns the Pod with the container of that name first, if it has one."""
        if name is None or self.ray_container.name == name:
            return self
        containers = sorted(self.spec.containers, key=lambda each: each.name != name)
        return replace(self, spec=replace(self.spec, containers=tuple(containers)))


class Child(Model, frozen=True, kw_only=True):
    """A Service, Ingress, ServiceAccount, Role or RoleBinding."""

    metadata: ObjectMeta
    spec: Json = {}
    rules: list[Json] | None = None
    subjects: list[Json] | None = None
    role_ref: Json | None = None


class JobStatus(Model, frozen=True, kw_only=True):
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[StatusCondition, ...] = ()


class JobSpec(Model, frozen=True, kw_only=True):
    active_deadline_seconds: int | None = None


class Job(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def end(self) -> StatusCondition | None:
        """Its Complete or Failed condition, once it has one."""
        ends = (each for each in self.status.conditions if each.type in ("Complete", "Failed"))
        return next((each for each in ends if each.status == "True"), None)

    @property
    def coming_end(self) -> StatusCondition | None:
        """The Complete or Failed condition that it is to get once its last Pod has terminated."""
        ends = {"SuccessCriteriaMet": "Complete", "FailureTarget": "Failed"}
        met = (each for each in self.status.conditions if each.type in ends and each.status == "True")
        return next((replace(each, type=ends[each.type]) for each in met), None)


class FieldsEntry(Model, frozen=True, kw_only=True):
    manager: str = ""
    time: str | None = None
    fields_v1: Json = field(default_factory=dict, name="fieldsV1")


class SecretMeta(ObjectMeta, frozen=True, kw_only=True):
    managed_fields: tuple[FieldsEntry, ...] = ()


class Secret(Model, frozen=True, kw_only=True):
    metadata: SecretMeta
    data: dict[str, bytes] = {}

    def __repr__(self) -> str:
        return f"Secret({self.metadata.name})"


class _Target(Model, frozen=True, kw_only=True):
    uid: str = ""


class _EndpointConditions(Model, frozen=True, kw_only=True):
    ready: bool = False


class Endpoint(Model, frozen=True, kw_only=True):
    conditions: _EndpointConditions = _EndpointConditions()
    target_ref: _Target = _Target()


class EndpointSlice(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    endpoints: tuple[Endpoint, ...] | None = None
