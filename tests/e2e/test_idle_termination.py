"""Real Ray suspends or deletes a cluster that has no driver, even one that serves requests."""

from ray_api.versions import IDLE_TERMINATION
from tests.e2e.serve.harness import echo_cluster
from tests.support.manifests import ray_cluster
from tests.support.objects import name_of
from tests.support.ray_clusters import Cluster
from tests.support.ray_services import serve_config
from tests.support.real_ray import needs_ray
from tests.support.waiting import consistently, eventually

PATIENCE = 240
TIMEOUT = 5
# The autoscaler looks every 5 s. It needs one look to start its clock, and one to find that it has run out.
LONG_ENOUGH_TO_ACT = TIMEOUT + 15
DRIVER = "import ray, time; ray.init(); open('/tmp/connected', 'w').close(); time.sleep(3600)"


@needs_ray(IDLE_TERMINATION, "idle termination")
def test_a_driver_keeps_a_cluster_and_serve_does_not_under_either_policy(kube):
    spec = echo_cluster(kube, enableInTreeAutoscaling=True)
    spec["headGroupSpec"]["rayStartParams"]["num-cpus"] = "1"
    spec["workerGroupSpecs"][0] |= {"replicas": 0, "minReplicas": 0}
    kube.create(ray_cluster() | {"spec": spec})
    cluster = Cluster(kube, None, "demo", timeout=PATIENCE).settled()
    head = name_of(cluster.head())

    def in_head(script, *arguments, stdin=""):
        return kube.exec(head, "sh", "-c", script, *arguments, container="ray", stdin=stdin)

    driver = in_head('python -c "$0" >/tmp/driver.out 2>&1 & echo $!', DRIVER).strip()
    in_head("cat >/tmp/serve.yaml && serve deploy /tmp/serve.yaml", stdin=serve_config())
    eventually(lambda: "connected" in in_head("ls /tmp"), timeout=PATIENCE)

    cluster.patch(idleTerminationOptions={"timeoutSeconds": TIMEOUT})
    cluster.reaches("Accepted", "True", saying=["runs Serve applications"])
    consistently(lambda: "idleSuspend" not in cluster.get()["spec"], duration=LONG_ENOUGH_TO_ACT)

    in_head('kill "$0"', driver)
    cluster.reaches("RayClusterSuspended", "True", reason="RayClusterIdleSuspended")
    assert not kube.names("Pod", cluster.selector)

    # The Role was made without the right to delete.
    with kube.watch("Pod", cluster.selector) as pods:
        cluster.patch(idleSuspend=False, idleTerminationOptions={"policy": "Delete"})
        eventually(lambda: kube.find("RayCluster", "demo") is None, timeout=PATIENCE)
    assert pods.names("ADDED")
    assert cluster.event("DeletedIdleRayCluster")["type"] == "Normal"
