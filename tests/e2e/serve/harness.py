"""The echo application as a RayService on real Ray, and clients for it."""

import json
from pathlib import Path

from tests.support.manifests import cluster_spec, group, head, ray_service, template
from tests.support.ray_services import RayService, serve_config
from tests.support.real_ray import RAY_IMAGE, RAY_VERSION

_HERE = Path(__file__).parent
_STORE = {"object-store-memory": "100000000"}


def echo_cluster(kube, *, workers=1, **fields):
    """Store the application's code, and return the spec of a cluster that can import it, at build 1."""
    code = {"echo.py": (_HERE / "echo.py").read_text()}
    kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": code})
    pods = template(
        image=RAY_IMAGE,
        env=[{"name": "PYTHONPATH", "value": "/code"}, {"name": "BUILD", "value": "1"}],
        resources={"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"cpu": None, "memory": "3Gi"}},
        volumeMounts=[{"name": "code", "mountPath": "/code"}],
        pod={
            "volumes": [{"name": "code", "configMap": {"name": "code"}}],
            "terminationGracePeriodSeconds": 5,
        },
    )
    small = group(template=pods, rayStartParams={"num-cpus": "1", **_STORE}, minReplicas=1, maxReplicas=2)
    return cluster_spec(
        head=head(template=pods, rayStartParams={"num-cpus": "0", **_STORE}),
        groups=[small] if workers else [],
        **{"rayVersion": RAY_VERSION, **fields},
    )


def create_echo(kube, *, cluster=None, **fields):
    cluster = cluster or echo_cluster(kube)
    kube.create(ray_service("echo", cluster=cluster, **{"serveConfigV2": serve_config(), **fields}))
    return RayService(kube, "echo", timeout=300)


def answer(client, host="echo-serve-svc"):
    """The application's word and build, or what went wrong."""
    return client.request(f"http://{host}:8000/", timeout=5).text


class Load:
    """Runs load.py in the client Pod. `clients` gives the number of each kind."""

    def __init__(self, client, clients, host="echo-serve-svc"):
        counts = [f"{kind}={count}" for kind, count in clients.items()]
        self._script = client.start((_HERE / "load.py").read_text(), host, *counts)

    def totals(self):
        return json.loads(self._script.output().split("\n")[-2])

    def answers(self, kind, text):
        return self.totals()[kind]["answers"].get(text, 0)

    def stop(self):
        self._script.stop()
        return self.totals()


class Timeline:
    """Runs timeline.py in the client Pod."""

    def __init__(self, client, host="echo-serve-svc"):
        self._script = client.start((_HERE / "timeline.py").read_text(), host)

    def replies(self, kind, since):
        """Return what that kind of client has got for the requests that it sent after that time."""
        lines = map(json.loads, self._script.output().split("\n")[:-1])
        return [each for each in lines if each["kind"] == kind and each["sent"] >= since]


def hold_a_request(client, host="echo-serve-svc"):
    """Start a request that the replica answers once `release` is called on its Pod."""
    code = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
    return client.start(code, f"http://{host}:8000/?hold=/tmp/released")


def release(kube, pod):
    kube.exec(pod["metadata"]["name"], "touch", "/tmp/released")
