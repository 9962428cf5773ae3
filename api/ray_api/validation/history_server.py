"""Rules for `historyServerOptions`, so that the collector does not crash for want of a setting."""

from collections.abc import Iterator, Mapping, Sequence

from ray_api.alpha import COLLECTOR_CONTAINER, HistoryServerOptions
from ray_api.problems import Problem
from ray_api.validation import reserved, shapes

_SET_BY_OPERATOR = (
    *("POD_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE", "RAY_ROLE"),
    *("EVENTS_PORT", "FQ_RAY_IP", "OWNER_KIND", "OWNER_NAME"),
)
_CONNECTION_STRING, _ACCOUNT_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
_NEEDED_BY_BACKEND = {
    "GCS": ("GCS_BUCKET",),
    "S3": ("S3_REGION",),
    "ALIYUNOSS": ("OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"),
}
_NEEDED_BY_AZURE_MODE = {
    "connection_string": (_CONNECTION_STRING,),
    "workload_identity": (_ACCOUNT_URL,),
    "default": (_ACCOUNT_URL,),
}


def check(options: HistoryServerOptions, pods: Mapping[str, shapes.PodSpec], root: str) -> list[Problem]:
    collector, path = options.collector_options, f"{root}.historyServerOptions.collectorOptions"
    if collector is None:
        return [Problem(path, "is required; add it, with the collector's env")]
    problems = list(_check_names(pods))
    given = {"name": COLLECTOR_CONTAINER, "env": collector.env, "resources": collector.resources or {}}
    if container := shapes.read(given, shapes.Container, path, problems):
        shapes.check_quantities(container.resources, f"{path}.resources", problems)
        problems += reserved.check_env(container.env, _SET_BY_OPERATOR, path, "the operator")
        problems += _check_storage(container.env, f"{path}.env")
    return problems


def _check_names(pods: Mapping[str, shapes.PodSpec]) -> Iterator[Problem]:
    for path, pod in pods.items():
        for field, containers in (("containers", pod.containers), ("initContainers", pod.init_containers)):
            for index, container in enumerate(containers):
                if container.name == COLLECTOR_CONTAINER:
                    yield Problem(
                        f"{path}.{field}[{index}].name",
                        f"{COLLECTOR_CONTAINER} is the container that historyServerOptions adds; "
                        "remove one of them",
                    )


def _check_storage(env: Sequence[shapes.EnvVar], path: str) -> Iterator[Problem]:
    values = {variable.name: variable.value for variable in env}
    backend = values.get("STORAGE_BACKEND", "").upper()
    if not backend:
        yield Problem(path, "lacks STORAGE_BACKEND; give it a literal value, such as GCS or S3")
    choices: list[tuple[str, ...]] = [(name,) for name in _NEEDED_BY_BACKEND.get(backend, ())]
    if backend == "AZUREBLOB":
        mode = values.get("AZURE_STORAGE_AUTH_MODE", "").lower()
        choices.append(_NEEDED_BY_AZURE_MODE.get(mode, (_CONNECTION_STRING, _ACCOUNT_URL)))
    for names in choices:
        if values.keys().isdisjoint(names):
            yield Problem(path, f"lacks {' or '.join(names)}, which the backend {backend} needs; add it")
