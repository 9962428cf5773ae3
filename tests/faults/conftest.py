import pytest

from tests.faults.history import History
from tests.faults.world import World
from tests.support.node import SUCCEEDED
from tests.support.objects import labels_of
from tests.support.proxy_fixtures import make_proxy, proxy  # noqa: F401
from tests.support.ray_stand_in import RayStandIn


@pytest.fixture
def idle_world(kube, node, proxy, make_operator):  # noqa: F811
    """A `World` whose operator is yet to be started. Its history is checked when the test ends."""
    operator = make_operator(kubeconfig=proxy.kubeconfig)
    with RayStandIn(kube, node) as ray, History(kube) as history:
        node.policy = lambda pod: SUCCEEDED if "job-name" in labels_of(pod) else ray.policy(pod)
        yield World(kube, node, ray, proxy, operator, history)
        operator.kill()
        history.check()


@pytest.fixture
def world(idle_world):
    idle_world.operator.start()
    return idle_world
