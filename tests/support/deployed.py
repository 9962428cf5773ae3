"""The operator as `make deploy` installs it."""

import json
import os
import subprocess

from hack.manifests import DEFAULT_NAMESPACE, JAEGER, NAME
from hack.paths import REPO
from tests.support.waiting import eventually

_LABELS = {"app.kubernetes.io/name": NAME}


def make(target, kubeconfig, **variables):
    """Run a target of the Makefile against a cluster, as a user would, and return the finished process."""
    # The variables of the `make` that runs the tests would otherwise reach this one.
    inherited = (
        "MAKEFLAGS",
        "MFLAGS",
        "MAKELEVEL",
        "IMG",
        "NAMESPACE",
        "WATCH",
        "JAEGER",
        "GATES",
        "SCHEDULER",
        "WEBHOOKS",
        "KEEP_CRDS",
    )
    env = {name: value for name, value in os.environ.items() if name not in inherited}
    command = ["make", target, *(f"{name}={value}" for name, value in variables.items())]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, cwd=REPO, env=env | {"KUBECONFIG": str(kubeconfig)}, **output)


class DeployedOperator:
    def __init__(self, kube, image):
        self.kube = kube.within(DEFAULT_NAMESPACE)
        self.image = image

    def deploy(self, **variables):
        """Deploy with these variables alone, whatever an earlier run had."""
        cleared = dict.fromkeys(("WATCH", "GATES", "SCHEDULER", "WEBHOOKS", "KUBERNETES_PROXY"), "")
        done = make("deploy", self.kube.kubeconfig, IMG=self.image, JAEGER=1, **cleared | variables)
        assert done.returncode == 0, done.stdout
        self.leader()

    def pods(self):
        """Return the names of the replicas that are not terminating."""
        found = (pod["metadata"] for pod in self.kube.list("Pod", _LABELS))
        return [metadata["name"] for metadata in found if "deletionTimestamp" not in metadata]

    def leader(self):
        """Wait until a live replica holds the lease, and return its name."""

        def holder():
            name = self.kube.get("Lease", "ray-operator-leader")["spec"]["holderIdentity"].partition("_")[0]
            return name if name in self.pods() else None

        return eventually(holder, timeout=90)

    def kill_leader(self):
        """Delete the leader's Pod with no grace period, and return its name."""
        name = self.leader()
        self.kube.delete("Pod", name, grace=0)
        return name

    def log(self, containing=""):
        """Return the lines that the live replicas have logged."""
        lines = (line for pod in self.pods() for line in self.kube.logs(pod).splitlines())
        return "\n".join(line for line in lines if containing in line)

    def metrics_text(self):
        return self.kube.proxy("Pod", self.leader(), 8080, "/metrics").text

    def traces(self, operation, tags):
        """Return the traces that Jaeger's query API finds."""
        query = {"service": NAME, "operation": operation, "tags": json.dumps(tags), "limit": 1000}
        return self.kube.proxy("Service", JAEGER, 16686, "/api/traces", params=query).json()["data"] or []
