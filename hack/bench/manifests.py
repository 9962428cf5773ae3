"""The manifests and patches that the benchmark sends."""

from hack.bench.wire import Json

WORKERS = 3
PODS_PER_CLUSTER = 1 + WORKERS
_RAY_VERSION = "2.61.0"  # Its clusters get a token by default.


def ray_cluster(name: str) -> Json:
    return _resource("RayCluster", name, _cluster_spec(WORKERS))


def resized(workers: int) -> Json:
    """Return a patch that sets a RayCluster's number of workers."""
    return {"spec": {"workerGroupSpecs": [_group(workers)]}}


def ray_service(name: str, application: str) -> Json:
    return _resource(
        "RayService", name, {"rayClusterConfig": _cluster_spec(1), **serving(application)["spec"]}
    )


def serving(application: str) -> Json:
    """Return a patch that makes a RayService run `application`."""
    return {"spec": {"serveConfigV2": f"applications:\n- name: {application}\n  import_path: app:app\n"}}


def ray_job(name: str, mode: str) -> Json:
    job = {"entrypoint": "python job.py", "submissionMode": mode, "shutdownAfterJobFinishes": True}
    return _resource("RayJob", name, {**job, "rayClusterSpec": _cluster_spec(1)})


def _resource(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _cluster_spec(workers: int) -> Json:
    return {
        "rayVersion": _RAY_VERSION,
        "headGroupSpec": {"template": _template()},
        "workerGroupSpecs": [_group(workers)],
    }


def _group(workers: int) -> Json:
    return {"groupName": "workers", "replicas": workers, "maxReplicas": 100_000, "template": _template()}


def _template() -> Json:
    resources = {"limits": {"cpu": "1", "memory": "2Gi"}}
    container = {"name": "ray", "image": f"rayproject/ray:{_RAY_VERSION}", "resources": resources}
    return {"spec": {"containers": [container]}}
