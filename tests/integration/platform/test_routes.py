"""Routes under OpenShift's CRD, where that is at hand. No router runs."""

import pytest

from tests.integration.raycluster.left_by_kuberay import leave
from tests.support.manifests import NO_AUTH, head
from tests.support.objects import labels_of
from tests.support.ray_clusters import Cluster
from tests.support.waiting import eventually

NAME = "demo-head-route"


@pytest.mark.crds("platform")
def test_a_route_from_a_takeover_without_permissions_to_switching_it_off(kube, node, grant, operator):
    cluster = Cluster(kube, node, "demo")
    leave(cluster, authOptions=NO_AUTH, since={"head": head(enableIngress=True)})
    labels = {key: value for key, value in labels_of(cluster.service()).items() if key != "ray.io/node-type"}
    metadata = {
        "name": NAME,
        "labels": labels,
        "ownerReferences": cluster.head()["metadata"]["ownerReferences"],
    }
    spec = {"to": {"kind": "Service", "name": "demo-head-svc", "weight": 100}, "port": {"targetPort": 8265}}
    theirs = kube.create(
        {"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": metadata, "spec": spec}
    )
    operator.start()
    cluster.reaches("UpToDate", "False", reason="RouteNotManaged", saying=["routes.route.openshift.io"])
    [worker] = cluster.names("small")
    kube.delete("Pod", worker)
    eventually(lambda: cluster.names("small") - {worker})

    grant("openshift")
    cluster.settled()
    assert kube.get("Route", NAME) == theirs and not kube.list("Ingress")

    cluster.patch(
        headGroupSpec={"ingressOptions": {"host": "ray.test", "path": "/ray", "tls": [{}]}}
    ).settled()
    spec = kube.get("Route", NAME)["spec"]
    assert (spec["host"], spec["path"], spec["tls"]["termination"]) == ("ray.test", "/ray", "edge")
    cluster.patch(headGroupSpec={"ingressOptions": None}).settled()
    assert kube.get("Route", NAME)["spec"].keys() == {"to", "port", "wildcardPolicy"}
    cluster.patch(headGroupSpec={"enableIngress": False}).settled()
    assert not kube.list("Route")
