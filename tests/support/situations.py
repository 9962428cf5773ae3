"""Five things that go wrong in production, for tests of what an on-call engineer is shown.

    with RayStandIn(kube, node) as ray:             # and a running operator
        found = bad_image(kube, node, ray)

Each function makes a resource of its own name, and returns once its status shows the cause. They can share a
namespace and an operator, and `all_at_once` runs them side by side.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_job, ray_service, template
from tests.support.node import unschedulable, waiting
from tests.support.objects import labels_of
from tests.support.ray_services import RayService, serve_config
from tests.support.waiting import PASSES, eventually

PASSWORD = "swordfish"
"""It is in each Serve config, and must not reach a trace, an event or a log."""

_policy_lock = threading.Lock()


class Situation(NamedTuple):
    kind: str
    name: str
    cause: str
    """Words that a diagnosis must contain."""


def bad_image(kube, node, ray):
    """A new RayCluster names an image that does not exist."""
    image = "rayproject/ray:no-such-tag"
    pulling = waiting("ImagePullBackOff", f'Back-off pulling image "{image}"')
    _set_pods(node, pulling, lambda pod: pod["spec"]["containers"][0]["image"] == image)
    kube.create(ray_cluster("bad-image", head=head(template=template(image=image)), groups=[]))
    return _shown(kube, Situation("RayCluster", "bad-image", image))


def bad_import_path(kube, node, ray):
    """A RayService that serves gets a Serve config whose module does not exist."""
    service = _serving(kube, "bad-import-path")
    service.patch(serveConfigV2=_config(import_path="missing_module:app"))
    return _shown(kube, Situation("RayService", service.name, "missing_module"))


def quota(kube, node, ray):
    """A new RayCluster needs two GPUs, and the namespace's ResourceQuota `gpus` has one."""
    hard = {"requests.nvidia.com/gpu": "1"}
    kube.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, "spec": {"hard": hard}}
    )
    eventually(lambda: kube.get("ResourceQuota", "gpus")["status"]["hard"], hard)
    gpu = template(resources={"limits": {"cpu": "1", "nvidia.com/gpu": "1"}})
    kube.create(ray_cluster("over-quota", groups=[group("gpu", 2, template=gpu)]))
    return _shown(kube, Situation("RayCluster", "over-quota", "exceeded quota"))


def stalled_upgrade(kube, node, ray):
    """No node has room for a RayService's second cluster. With no timeout, the upgrade just waits."""
    service = _serving(kube, "stalled-upgrade")
    active = service.active()

    def is_new(pod):
        cluster = labels_of(pod).get("ray.io/cluster", "")
        return cluster.startswith(service.name) and cluster != active

    _set_pods(node, unschedulable("0/1 nodes are available: 1 Insufficient memory."), is_new)
    service.set_build("2")
    return _shown(kube, Situation("RayService", service.name, "Insufficient memory"))


def failed_job(kube, node, ray):
    """A RayJob's entrypoint exits with code 3, and there is no retry."""
    fields = {"entrypoint": "exit 3", "submissionMode": "HTTPMode", "cluster": cluster_spec(groups=[])}
    kube.create(ray_job("failed-job", **fields))
    return _shown(kube, Situation("RayJob", "failed-job", "exit code 3"))


ALL = (bad_image, bad_import_path, quota, stalled_upgrade, failed_job)


def all_at_once(kube, node, ray):
    """Return each situation by its function's name."""
    with ThreadPoolExecutor(len(ALL)) as threads:
        running = {each.__name__: threads.submit(each, kube, node, ray) for each in ALL}
    return {name: each.result() for name, each in running.items()}


def _config(**fields):
    return serve_config(app={"args": {"password": PASSWORD}}, **fields)


def _serving(kube, name):
    kube.create(ray_service(name, serveConfigV2=_config(), cluster=cluster_spec(groups=[])))
    service = RayService(kube, name)
    service.wait_until_settled()
    return service


def _set_pods(node, state, matches):
    with _policy_lock:
        others = node.policy
        node.policy = lambda pod: state if matches(pod) else others(pod)


def _shown(kube, situation):
    def check():
        conditions = kube.get(situation.kind, situation.name)["status"]["conditions"]
        assert any(situation.cause in each["message"] for each in conditions), conditions

    eventually(check, PASSES, timeout=90)
    return situation
