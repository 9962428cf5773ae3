"""Most of these tests share an operator and a namespace, each with a cluster of its own name."""

import functools
import itertools

import pytest

from tests.support.node import READY
from tests.support.objects import labels_of
from tests.support.ray_clusters import Cluster


class Site:
    """A namespace with a node and an operator."""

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
def shared_site(shared_plane, lasting_operator):
    return functools.cache(lambda crd_set: Site(*lasting_operator(shared_plane(crd_set))))


@pytest.fixture
def site(shared_site, crd_set, show_on_failure):
    """The shared one. An exception that the operator logs fails the test that it happened in."""
    site = shared_site(crd_set)
    with site.operator.without_tracebacks() as logged:
        show_on_failure("operator", logged)
        yield site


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
    with site.operator.without_tracebacks():
        yield site


@pytest.fixture
def own_cluster(own_site, show_on_failure):
    cluster = own_site.cluster("demo")
    show_on_failure("cluster", cluster.describe)
    return cluster
