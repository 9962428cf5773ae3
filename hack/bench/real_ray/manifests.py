"""A head and one worker, as Ray resources and as hand-tuned Pods that need no operator."""

import json

from hack.kubectl import Object
from hack.local import images

# Fixed addresses let a client call a Service from the moment it exists. Both are in kind's range.
SERVE_ADDRESS, DASHBOARD_ADDRESS = "10.96.0.80", "10.96.0.81"
SERVE, DASHBOARD = f"http://{SERVE_ADDRESS}:8000", f"http://{DASHBOARD_ADDRESS}:8265"
DELETION_DELAY_SECONDS = 10
ANSWER = "Hello"
ENTRYPOINT = "python -c 'import ray; print(ray.get(ray.remote(lambda: 1).remote()))'"
SERVE_CONFIG = {"applications": [{"name": "hello", "import_path": "hello:app", "route_prefix": "/"}]}

_APPLICATION = f"""\
import os
from ray import serve

@serve.deployment
def hello():
    return "{ANSWER}" + os.environ.get("REVISION", "")

app = hello.bind()
"""
# Both sides run without a token, so that they do the same work.
_NO_TOKEN = {"name": "RAY_AUTH_MODE", "value": "disabled"}
# The head has no CPU, so the application and the job's task need the worker.
_HEAD_PARAMETERS = {"num-cpus": "0", "object-store-memory": "100000000"}
_WORKER_PARAMETERS = {"num-cpus": "1", "object-store-memory": "100000000"}


def application() -> Object:
    return _object("v1", "ConfigMap", "application", data={"hello.py": _APPLICATION})


def ray_cluster(name: str) -> Object:
    return _object("ray.io/v1", "RayCluster", name, spec=_cluster_spec())


def ray_service(name: str) -> Object:
    spec = {
        "serveConfigV2": json.dumps(SERVE_CONFIG),
        "rayClusterConfig": _cluster_spec(),
        "rayClusterDeletionDelaySeconds": DELETION_DELAY_SECONDS,
        "serveService": {"spec": {"clusterIP": SERVE_ADDRESS}},
    }
    return _object("ray.io/v1", "RayService", name, spec=spec)


def ray_job(name: str, mode: str) -> Object:
    spec = {"entrypoint": ENTRYPOINT, "submissionMode": mode, "rayClusterSpec": _cluster_spec()}
    return _object("ray.io/v1", "RayJob", name, spec=spec)


def bare_cluster(name: str) -> list[Object]:
    """Return the Pods `NAME-head` and `NAME-worker`, and Services for the head's ports."""
    head = _bare_pod(f"{name}-head", "--head --dashboard-host=0.0.0.0", _HEAD_PARAMETERS)
    worker = _bare_pod(f"{name}-worker", f"--address={name}:6379", _WORKER_PARAMETERS)
    wait = f"until : <>/dev/tcp/{name}/6379; do sleep 0.1; done 2>/dev/null"
    worker["spec"]["initContainers"] = [_shell("wait", wait)]
    services = {
        name: ("None", 6379),
        f"{name}-dashboard": (DASHBOARD_ADDRESS, 8265),
        f"{name}-serve": (SERVE_ADDRESS, 8000),
    }
    base = {"selector": head["metadata"]["labels"], "publishNotReadyAddresses": True}
    return [
        head,
        worker,
        *(
            _object("v1", "Service", key, spec={**base, "clusterIP": address, "ports": [{"port": port}]})
            for key, (address, port) in services.items()
        ),
    ]


def bare_submitter(name: str) -> Object:
    """Return a Job that submits the job and prints its logs, as a RayJob's submitter does."""
    container = _shell("submitter", f"ray job submit --address={DASHBOARD} -- {ENTRYPOINT}")
    container |= {"env": [_NO_TOKEN], "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}
    pod = {"restartPolicy": "Never", "containers": [container]}
    return _object("batch/v1", "Job", name, spec={"template": {"spec": pod}})


def _object(api_version: str, kind: str, name: str, **body: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


def _shell(name: str, script: str) -> Object:
    return {"name": name, "image": images.RAY, "command": ["bash", "-c", script]}


def _pod_spec() -> Object:
    container = {
        "name": "ray",
        "image": images.RAY,
        "env": [{"name": "PYTHONPATH", "value": "/app"}, _NO_TOKEN],
        "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "3Gi"}},
        "volumeMounts": [{"name": "application", "mountPath": "/app"}],
    }
    volume = {"name": "application", "configMap": {"name": "application"}}
    return {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 1}


def _cluster_spec() -> Object:
    workers = {"groupName": "workers", "replicas": 1, "minReplicas": 1, "maxReplicas": 1}
    return {
        "rayVersion": images.RAY_VERSION,
        "headGroupSpec": {"rayStartParams": _HEAD_PARAMETERS, "template": {"spec": _pod_spec()}},
        "workerGroupSpecs": [
            {**workers, "rayStartParams": _WORKER_PARAMETERS, "template": {"spec": _pod_spec()}}
        ],
    }


def _bare_pod(name: str, role: str, parameters: dict[str, str]) -> Object:
    spec = _pod_spec()
    options = " ".join(f"--{key}={value}" for key, value in parameters.items())
    [container] = spec["containers"]
    container |= _shell("ray", f"ulimit -n 65536; ray start {role} --block {options}")
    probe = {"httpGet": {"path": "/api/healthz", "port": 52365}, "periodSeconds": 1, "timeoutSeconds": 5}
    container["readinessProbe"] = probe
    container["volumeMounts"].append({"name": "shared-memory", "mountPath": "/dev/shm"})
    spec["volumes"].append({"name": "shared-memory", "emptyDir": {"medium": "Memory"}})
    pod = _object("v1", "Pod", name, spec=spec)
    pod["metadata"]["labels"] = {"pod": name}
    return pod
