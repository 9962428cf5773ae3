"""Most of these tests share an operator and a namespace, each with a cluster of its own name."""

import contextlib
import itertools

import pytest

from tests.integration.cluster.driver import Cluster, labels_of
from tests.support.node import READY, Node
from tests.support.operator_process import Operator
from tests.support.planes import new_namespace


class Site:
    """A namespace with a node, and an operator that is started on first use."""

    def __init__(self, kube, node, operator):
        self.kube = kube
        self.node = node
        self.operator = operator
        self.clusters = {}
        self._numbers = itertools.count(1)
        node.policy = self._state

    def cluster(self, name=None):
        name = name or f"c{next(self._numbers)}"
        self.clusters[name] = Cluster(self.kube, self.node, name)
        return self.clusters[name]

    def _state(self, pod):
        cluster = self.clusters.get(labels_of(pod).get("ray.io/cluster"))
        return cluster.policy(pod) if cluster else READY


@pytest.fixture(scope="session")
def shared_site(shared_plane, tmp_path_factory):
    sites = {}
    with contextlib.ExitStack() as stack:

        def get(crd_set):
            if crd_set not in sites:
                plane = shared_plane(crd_set)
                kube = new_namespace(plane.kube)
                log = tmp_path_factory.mktemp("cluster") / "operator.log"
                operator = Operator(
                    plane.operator_kubeconfig, kube.namespace, log, flags=["--enable-metrics"]
                )
                stack.callback(operator.kill)
                sites[crd_set] = Site(kube, stack.enter_context(Node(kube)), operator.start())
            return sites[crd_set]

        yield get


@pytest.fixture
def site(shared_site, crd_set, show_on_failure):
    """The shared one. An exception that the operator logs fails the test that it happened in."""
    site = shared_site(crd_set)
    start = len(site.operator.log())
    show_on_failure("operator", lambda: site.operator.log()[start:])
    yield site
    assert "Traceback" not in site.operator.log()[start:], site.operator.log()[start:]


@pytest.fixture
def cluster(site, show_on_failure):
    """A cluster, not yet created, under the shared operator."""
    cluster = site.cluster()
    show_on_failure("cluster", cluster.describe)
    return cluster


@pytest.fixture
def own_site(kube, node, make_operator):
    """A site for this test alone, whose operator it configures and starts."""
    site = Site(kube, node, make_operator())
    yield site
    assert "Traceback" not in site.operator.log(), site.operator.log()


@pytest.fixture
def own_cluster(own_site, show_on_failure):
    cluster = own_site.cluster("demo")
    show_on_failure("cluster", cluster.describe)
    return cluster
