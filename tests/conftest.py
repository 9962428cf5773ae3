"""Fixtures for every test that needs a real API server. tests/README.md describes them."""

import contextlib
import gc
import itertools
import os
import sys

import pytest

from controller_runtime.lean_imports import defer_generated_client
from hack.controlplane import ControlPlane
from tests.support.node import Node
from tests.support.operator_process import Operator
from tests.support.plane_host import PlaneHost, request_plane
from tests.support.planes import CRD_SETS, Plane, new_namespace

_HOST_ADDRESS = pytest.StashKey[str]()
_REPORTS = pytest.StashKey[list]()
_LOG_LINES_SHOWN = 150


def pytest_configure(config):
    config.addinivalue_line("markers", "crds(*sets): run once under each set of CRDs: ours, kuberay, bare")
    config.addinivalue_line("markers", "other_crds: needs other CRDs than our own; left to .ci/run")
    config.addinivalue_line("markers", "long: a sweep of many cases, or a real timer; left to .ci/run")
    config.addinivalue_line("markers", "private_plane: give the test a control plane that it may disturb")
    config.addinivalue_line("markers", "short: an end-to-end test that CI runs on every change")
    config.addinivalue_line("markers", "versions: an end-to-end test that is run on each version of Ray")
    config.addinivalue_line("markers", "slow: a fault test that `make faults` runs and .ci/run leaves out")
    # API servers take most of a run's processor time, and a quarter of theirs goes to collecting garbage.
    os.environ.setdefault("GOGC", "600")
    # Otherwise each of the hundreds of processes that a run starts would compile the source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    defer_generated_client()
    if hasattr(config, "workerinput"):
        config.stash[_HOST_ADDRESS] = config.workerinput["plane_host"]
    else:
        host = PlaneHost()
        config.add_cleanup(host.close)
        config.stash[_HOST_ADDRESS] = host.address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["plane_host"] = node.config.stash[_HOST_ADDRESS]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give the unit tests one worker, which uses the time in which the others wait for the API server."""
    for item in items:
        if item.nodeid.startswith("tests/unit/"):
            item.add_marker(pytest.mark.xdist_group("unit"))


def pytest_collection_finish():
    # As in the operator: the collector need not visit every module and test again and again.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    if (marker := metafunc.definition.get_closest_marker("crds")) and "crd_set" in metafunc.fixturenames:
        marks = dict.fromkeys(CRD_SETS.keys() - {"ours"}, pytest.mark.other_crds)
        metafunc.parametrize(
            "crd_set", [pytest.param(each, marks=marks.get(each, ())) for each in marker.args]
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for title, produce in item.stash.get(_REPORTS, ()):
            with contextlib.suppress(Exception):
                report.sections.append((title, "\n".join(produce().splitlines()[-_LOG_LINES_SHOWN:])))
    return report


@pytest.fixture
def show_on_failure(request):
    """`show_on_failure(title, produce)` adds the text that `produce()` returns to a failed test's report."""
    return lambda title, produce: request.node.stash.setdefault(_REPORTS, []).append((title, produce))


@pytest.fixture(scope="session")
def shared_plane(pytestconfig):
    """`shared_plane(name)` returns the run's control plane with that set of CRDs."""
    planes = {}

    def get(name):
        _skip_without_crds(name)
        if name not in planes:
            planes[name] = request_plane(pytestconfig.stash[_HOST_ADDRESS], name)
        return planes[name]

    return get


def _skip_without_crds(name):
    if name == "kuberay" and not CRD_SETS[name]():
        pytest.skip("KubeRay's recorded CRDs are not beside this checkout")


@pytest.fixture
def crd_set():
    return "ours"


@pytest.fixture
def control_plane(crd_set, tmp_path):
    """A control plane for this test alone, whose API server it may stop and start."""
    _skip_without_crds(crd_set)
    with ControlPlane(tmp_path / "control-plane", crds=CRD_SETS[crd_set]()) as running:
        yield running


@pytest.fixture
def plane(request, crd_set, shared_plane):
    if "control_plane" in request.fixturenames or request.node.get_closest_marker("private_plane"):
        private = Plane(request.getfixturevalue("control_plane").folder)
        private.install_operator_rbac()
        return private
    return shared_plane(crd_set)


@pytest.fixture
def kube(plane):
    """An administrator's client, in a new namespace."""
    client = new_namespace(plane.kube)
    yield client
    # Deleting the namespace takes longer than most tests. Only node ports need to be freed for other tests.
    with contextlib.suppress(OSError):
        client.request("DELETE", client.path("Service"))


@pytest.fixture
def namespace(kube):
    return kube.namespace


@pytest.fixture
def node(kube):
    with Node(kube) as running:
        yield running


@pytest.fixture
def forked():
    """Whether `make_operator` forks its operators, or runs the installed command."""
    return False


@pytest.fixture
def make_operator(plane, namespace, tmp_path, show_on_failure, forked):
    """`make_operator(*flags, env=, leader_election=, kubeconfig=)` returns an operator, not yet started."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def make(*flags, kubeconfig=plane.operator_kubeconfig, **options):
            log_path = tmp_path / f"operator-{next(numbers)}.log"
            made = Operator(kubeconfig, namespace, log_path, flags=flags, forked=forked, **options)
            stack.callback(made.kill)
            show_on_failure(str(log_path), made.log)
            return made

        yield make


@pytest.fixture
def operator(make_operator):
    """A running operator that watches the test's namespace, under the RBAC in config/rbac."""
    return make_operator().start()
