"""A handle on one RayService, for reading and editing it as a user would."""

import yaml

from tests.support.kube import condition
from tests.support.manifests import ray_container
from tests.support.waiting import PASSES, eventually


def serve_config(word="hello", *, import_path="echo:app", replicas=1, app=None, **options):
    """The text of a config with one application, which answers with `word`."""
    deployment = {"name": "Echo", "num_replicas": replicas, "user_config": {"word": word}}
    entry = {"name": "echo", "import_path": import_path, "deployments": [deployment], **(app or {})}
    return yaml.safe_dump({"applications": [entry], **options})


def autoscaled_config(word="hello", *, options=None, config=None, **autoscaling):
    """Like `serve_config`, with an `autoscaling_config`. `options` are for the deployment."""
    bounds = {"min_replicas": 1, "max_replicas": 10, **autoscaling}
    deployment = {"name": "Echo", "autoscaling_config": bounds, "user_config": {"word": word}}
    return serve_config(app={"deployments": [deployment | (options or {})]}, **(config or {}))


class RayService:
    def __init__(self, kube, name, *, timeout=90):
        self.kube = kube
        self.name = name
        self.timeout = timeout
        self.serve_service = f"{name}-serve-svc"
        self.head_service = f"{name}-head-svc"
        self.origin = {"ray.io/originated-from-cr-name": name, "ray.io/originated-from-crd": "RayService"}

    def get(self):
        return self.kube.get("RayService", self.name)

    def status(self):
        return self.get().get("status", {})

    def condition(self, type_):
        return condition(self.get(), type_)

    def state(self, type_):
        """A condition's status and reason."""
        found = self.condition(type_)
        return found.get("status"), found.get("reason")

    def active(self):
        return self.status().get("activeServiceStatus", {}).get("rayClusterName")

    def pending(self):
        return self.status().get("pendingServiceStatus", {}).get("rayClusterName")

    def clusters(self):
        return self.kube.names("RayCluster", self.origin)

    def target(self):
        """Return the cluster that the serve Service selects."""
        return self.kube.get("Service", self.serve_service)["spec"]["selector"]["ray.io/cluster"]

    def pods(self, cluster=None, node_type=None):
        labels = {"ray.io/cluster": cluster or self.active()}
        return self.kube.list("Pod", labels | ({"ray.io/node-type": node_type} if node_type else {}))

    def pod_names(self, cluster=None):
        return sorted(pod["metadata"]["name"] for pod in self.pods(cluster))

    def head(self, cluster=None):
        return self.pods(cluster, "head")[0]

    def head_label(self, cluster=None):
        return self.head(cluster)["metadata"]["labels"]["ray.io/serve"]

    def event_reasons(self):
        return {event["reason"] for event in self.kube.events(self.name)}

    def patch(self, **spec):
        self.kube.patch("RayService", self.name, {"spec": spec})

    def annotate(self, annotations):
        self.kube.patch("RayService", self.name, {"metadata": {"annotations": annotations}})

    def edit_cluster(self, change):
        """Let `change` alter `rayClusterConfig` in place."""
        self.kube.edit("RayService", self.name, lambda obj: change(obj["spec"]["rayClusterConfig"]))

    def edit_group(self, **fields):
        self.edit_cluster(lambda config: config["workerGroupSpecs"][0].update(fields))

    def set_build(self, build, **spec):
        """Set the variable BUILD in each template, which needs a new cluster. None removes it."""

        def change(obj):
            obj["spec"] |= spec
            config = obj["spec"]["rayClusterConfig"]
            for container in map(ray_container, [config["headGroupSpec"], *config["workerGroupSpecs"]]):
                env = container.setdefault("env", [])
                index = next((i for i, each in enumerate(env) if each["name"] == "BUILD"), len(env))
                env[index : index + 1] = [{"name": "BUILD", "value": build}] if build else []

        self.kube.edit("RayService", self.name, change)

    def kill_head(self, cluster=None):
        """Delete the head, and wait until its replacement runs."""
        cluster = cluster or self.active()
        old = self.head(cluster)["metadata"]["name"]
        self.kube.delete("Pod", old)

        def replaced():
            head = self.head(cluster)
            assert head["metadata"]["name"] != old
            assert head["status"]["phase"] == "Running"

        self.wait(replaced, PASSES)

    def wait(self, check, *expected):
        __tracebackhide__ = True
        return eventually(check, *expected, timeout=self.timeout)

    def wait_for_pending(self, *, other_than=None):
        """Return the pending cluster's name once that cluster exists."""
        return self.wait(lambda: (name := self.pending()) in self.clusters() and name != other_than and name)

    def wait_for(self, type_, status, *words):
        """Return a condition once it has this status at the current generation, and mentions `words`."""
        __tracebackhide__ = True

        def current():
            obj = self.get()
            found = condition(obj, type_)
            assert found.get("status") == status, found
            assert found["observedGeneration"] == obj["metadata"]["generation"], found
            assert all(word in f"{found['reason']} {found['message']}" for word in words), found
            return found

        return self.wait(current)

    def wait_until_settled(self):
        """Return the active cluster's name once the current spec is in effect and serving."""
        __tracebackhide__ = True

        def settled():
            obj = self.get()
            wanted = {"UpToDate": "True", "Ready": "True", "UpgradeInProgress": "False"}
            for type_, status in wanted.items():
                found = condition(obj, type_)
                assert found.get("status") == status, obj.get("status", {}).get("conditions")
                assert found["observedGeneration"] == obj["metadata"]["generation"], found
            return obj["status"]["activeServiceStatus"]["rayClusterName"]

        return self.wait(settled)
