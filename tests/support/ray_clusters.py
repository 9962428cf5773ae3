"""A handle on one RayCluster, for reading and editing it as a user would."""

import itertools

from tests.support.kube import condition
from tests.support.manifests import ray_cluster, ray_container
from tests.support.node import READY
from tests.support.objects import annotations_of, name_of
from tests.support.waiting import PASSES, eventually

HOLD = "example.com/hold"
ROLLING = {"operator.ray.io/worker-updates": "Rolling"}
RECREATE = {"type": "Recreate"}
NEW_IMAGE = "example.com/ray:new"


class Cluster:
    def __init__(self, kube, node, name, *, timeout=30):
        self.kube = kube
        self.node = node
        self.name = name
        self.selector = {"ray.io/cluster": name}
        self.head_service = f"{name}-head-svc"
        self.policy = lambda pod: READY
        self._timeout = timeout
        self._passes = itertools.count()

    def create(self, **fields):
        """`fields` are as for `ray_cluster`."""
        self.kube.create(ray_cluster(self.name, **fields))
        return self

    def start(self, **fields):
        return self.create(**fields).ready()

    def run_pods_as(self, policy):
        self.policy = policy
        self.node.refresh()

    def get(self):
        return self.kube.get("RayCluster", self.name)

    def status(self):
        return self.get().get("status", {})

    def pods(self, group=None):
        """Return the Pods that are not being deleted."""
        selector = self.selector | ({"ray.io/group": group} if group else {})
        return [pod for pod in self.kube.list("Pod", selector) if "deletionTimestamp" not in pod["metadata"]]

    def names(self, group=None):
        return {name_of(pod) for pod in self.pods(group)}

    def head(self):
        pods = self.pods("headgroup")
        assert len(pods) == 1, f"the cluster has {len(pods)} heads"
        return pods[0]

    def service(self, name=None):
        return self.kube.get("Service", name or self.head_service)

    def selected_by(self, service=None):
        """The Pods that the API server finds for a Service's selector."""
        return set(self.kube.names("Pod", self.service(service)["spec"]["selector"]))

    def patch(self, **spec):
        self.kube.patch("RayCluster", self.name, {"spec": spec})
        return self

    def annotate(self, annotations):
        self.kube.patch("RayCluster", self.name, {"metadata": {"annotations": annotations}})
        return self

    def edit(self, change):
        """`change` alters the spec in place."""
        self.kube.edit("RayCluster", self.name, lambda obj: change(obj["spec"]))
        return self

    def edit_group(self, index=0, **fields):
        """Edit a group with a JSON patch, as Ray's autoscaler does."""
        path = f"/spec/workerGroupSpecs/{index}"
        patch = [{"op": "add", "path": f"{path}/{key}", "value": value} for key, value in fields.items()]
        self.kube.patch("RayCluster", self.name, patch)
        return self

    def set_image(self, image, index=0):
        return self.edit(lambda spec: ray_container(spec["workerGroupSpecs"][index]).update(image=image))

    def reaches(self, type_, status, *, reason=None, saying=()):
        """Wait for a condition of the current generation whose message has each text. None is any status."""

        def reached():
            obj = self.get()
            found = condition(obj, type_)
            assert found["observedGeneration"] == obj["metadata"]["generation"], found
            assert status in (None, found["status"]) and reason in (None, found["reason"]), found
            assert all(text in found["message"] for text in saying), found
            return found

        return eventually(reached, timeout=self._timeout)

    def ready(self):
        self.reaches("Ready", "True")
        return self

    def settled(self):
        """Wait until it is ready with all of its spec in effect."""

        def both():
            obj = self.get()
            for found in (condition(obj, "Ready"), condition(obj, "UpToDate")):
                assert found["status"] == "True", found
                assert found["observedGeneration"] == obj["metadata"]["generation"], found

        eventually(both, PASSES, timeout=self._timeout)
        return self

    def seen(self):
        """Wait until the operator has acted on the current generation."""

        def observed():
            obj = self.get()
            assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]

        eventually(observed, PASSES, timeout=self._timeout)
        return self

    def reconcile_again(self):
        """Make a harmless edit and wait for it, to show that the operator leaves something alone."""
        return self.patch(headServiceAnnotations={"example.com/pass": str(next(self._passes))}).seen()

    def event(self, reason):
        """Wait for an event."""
        return eventually(lambda: self.kube.events(self.name, reason=reason))[0]

    def hold(self, pod):
        """Block the Pod's deletion, as on a lost node."""
        self.kube.patch("Pod", pod, {"metadata": {"finalizers": [HOLD]}})

    def release(self, pod):
        self.kube.patch("Pod", pod, {"metadata": {"finalizers": None}})

    def describe(self):
        pods = [f"{name_of(pod)} {pod['status'].get('phase')}" for pod in self.pods()]
        conditions = [str(each) for each in self.status().get("conditions", ())]
        return "\n".join([*pods, *conditions, str(annotations_of(self.get()))])
