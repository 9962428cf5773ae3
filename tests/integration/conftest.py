"""Starting an operator takes longer than most tests, so tests that do not stop or configure it share one."""

import contextlib

import pytest

from tests.support.node import Node
from tests.support.operator_process import Operator
from tests.support.planes import new_namespace
from tests.support.proxy_fixtures import make_proxy, proxy  # noqa: F401


@pytest.fixture
def forked():
    return True


@pytest.fixture(scope="session")
def lasting_operator(tmp_path_factory):
    """`lasting_operator(plane, *flags)` returns a new namespace's `(kube, node, operator)` for the run."""
    with contextlib.ExitStack() as stack:

        def start(plane, *flags):
            kube = new_namespace(plane.kube)
            node = stack.enter_context(Node(kube))
            log = tmp_path_factory.mktemp("operator") / "operator.log"
            operator = Operator(
                plane.operator_kubeconfig,
                kube.namespace,
                log,
                flags=["--enable-metrics", *flags],
                forked=True,
            )
            stack.callback(operator.kill)
            return kube, node, operator.start()

        yield start
