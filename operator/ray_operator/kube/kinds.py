"""The kinds that the operator reads and writes, and what the cache keeps of each."""

from functools import lru_cache

from msgspec import Raw, json
from msgspec.structs import replace

from controller_runtime.objects import Kind
from ray_api import labels, raycluster, raycronjob, rayjob, rayservice, unknown_fields
from ray_operator.kube import finished_jobs
from ray_operator.kube.sharing import share_metadata, share_service, shared
from ray_operator.kube.views import Child, Container, EndpointSlice, Job, Pod, PodSpec, Secret
from ray_operator.state.stored import FINGERPRINT

_POD_CONDITIONS = ("Ready", "PodScheduled", "DisruptionTarget")
# KubeRay and this operator both set this variable in Ray's container, and in no other.
_RAY_VARIABLE = b'"KUBERAY_GEN_RAY_START_CMD"'


def _trim_pod(pod: Pod) -> Pod:
    if len(pod.spec.containers) > 1:
        # This finds Ray even in a Pod whose template has since been renamed or removed.
        rays = (each.name for each in pod.spec.containers if _RAY_VARIABLE in bytes(each.env))
        pod = pod.with_first(next(rays, None))
    if FINGERPRINT in pod.metadata.annotations:
        images = tuple((each.name, each.image) for each in pod.spec.containers)
        spec = _shared_spec(replace(pod.spec, containers=()), images, bytes(pod.ray_container.env))
    else:
        # A Raw points into the whole reply, so copy it to let the reply be freed.
        containers = (
            replace(each, env=each.env.copy(), resources=each.resources.copy())
            for each in pod.spec.containers
        )
        spec = replace(pod.spec, containers=tuple(containers))
    conditions = tuple(each for each in pod.status.conditions if each.type in _POD_CONDITIONS)
    status = replace(
        pod.status,
        conditions=shared(conditions),
        container_statuses=shared(pod.status.container_statuses),
        init_container_statuses=shared(pod.status.init_container_statuses),
    )
    return Pod(metadata=share_metadata(pod.metadata), spec=spec, status=status)


@lru_cache(maxsize=64)
def _shared_spec(spec: PodSpec, images: tuple[tuple[str, str], ...], ray_env: bytes) -> PodSpec:
    ray, *others = (Container(name=name, image=image) for name, image in images)
    auth = [each for each in json.decode(ray_env) if each["name"].startswith("RAY_AUTH_")]
    return replace(spec, containers=(replace(ray, env=Raw(json.encode(auth))), *others))


def _trim_service(service: Child) -> Child:
    """Keeps only the name and owner of a Service that is not Ray's. No label selector can exclude those."""
    metadata = service.metadata
    if any(key.startswith("ray.io/") for key in metadata.labels) or any(
        owner.api_version.startswith("ray.io/") for owner in metadata.owner_references
    ):
        return share_service(service)
    return Child(metadata=replace(metadata, labels={}, annotations={}))


def _trim_submitter_pod(pod: Pod) -> Pod:
    return (
        finished_jobs.trim_ended_pod(pod) if pod.status.phase in ("Succeeded", "Failed") else _trim_pod(pod)
    )


def _labelled_child(api_version: str, name: str, plural: str) -> Kind[Child]:
    return Kind(api_version=api_version, name=name, plural=plural, type=Child, selector=labels.CLUSTER)


RAY_CLUSTER = Kind(
    api_version="ray.io/v1",
    name=raycluster.KIND,
    plural=raycluster.PLURAL,
    type=raycluster.RayCluster,
    index_label=labels.ORIGINATED_FROM_NAME,
    complete=unknown_fields.restore,
    free_form=True,
)
RAY_SERVICE = Kind(
    api_version="ray.io/v1",
    name=rayservice.KIND,
    plural=rayservice.PLURAL,
    type=rayservice.RayService,
    complete=unknown_fields.restore,
    free_form=True,
)
RAY_JOB = Kind(
    api_version="ray.io/v1",
    name=rayjob.KIND,
    plural=rayjob.PLURAL,
    type=rayjob.RayJob,
    index_label=labels.CRON_JOB_NAME,
    trim=finished_jobs.trim_ray_job,
    complete=unknown_fields.restore,
    free_form=True,
)
RAY_CRON_JOB = Kind(
    api_version="ray.io/v1",
    name=raycronjob.KIND,
    plural=raycronjob.PLURAL,
    type=raycronjob.RayCronJob,
    complete=unknown_fields.restore,
    free_form=True,
)
POD = Kind(
    api_version="v1",
    name="Pod",
    plural="pods",
    type=Pod,
    selector=labels.CLUSTER,
    index_label=labels.CLUSTER,
    trim=_trim_pod,
)
SERVICE = Kind(api_version="v1", name="Service", plural="services", type=Child, trim=_trim_service)
INGRESS = _labelled_child("networking.k8s.io/v1", "Ingress", "ingresses")
SERVICE_ACCOUNT = _labelled_child("v1", "ServiceAccount", "serviceaccounts")
ROLE = _labelled_child("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = _labelled_child("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
JOB = Kind(api_version="batch/v1", name="Job", plural="jobs", type=Job, selector=labels.CLUSTER)
# A RayJob's submitter and its Pods lack the cluster's label, so they need watches of their own.
_OF_A_RAY_JOB = f"{labels.ORIGINATED_FROM_CRD}={rayjob.KIND}"
SUBMITTER = Kind(
    api_version="batch/v1",
    name="Job",
    plural="jobs",
    type=Job,
    selector=_OF_A_RAY_JOB,
    trim=finished_jobs.trim_submitter,
)
SUBMITTER_POD = Kind(
    api_version="v1",
    name="Pod",
    plural="pods",
    type=Pod,
    selector=_OF_A_RAY_JOB,
    index_label=labels.ORIGINATED_FROM_NAME,
    trim=_trim_submitter_pod,
)
# A slice inherits its Service's labels, and only serve Services have this one.
ENDPOINT_SLICE = Kind(
    api_version="discovery.k8s.io/v1",
    name="EndpointSlice",
    plural="endpointslices",
    type=EndpointSlice,
    selector=labels.SERVE,
    index_label="kubernetes.io/service-name",
)
# Never listed or watched: read by name.
SECRET = Kind(api_version="v1", name="Secret", plural="secrets", type=Secret)
