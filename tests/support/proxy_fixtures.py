"""Fixtures around `Proxy`. Import them into the conftest.py of a folder that needs them."""

import contextlib
import itertools
import json

import pytest

from tests.support.proxy import Proxy
from tests.support.toys import Runtime, idle


@pytest.fixture
def make_proxy(plane, tmp_path, show_on_failure):
    """`make_proxy(token=)` returns a running proxy: one for each client that must fail on its own."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def make(**options):
            name = f"proxy-{next(numbers)}"
            made = stack.enter_context(Proxy(plane, tmp_path / f"{name}.kubeconfig", **options))
            show_on_failure(name, lambda: "\n".join(map(repr, made.calls())))
            return made

        yield make


@pytest.fixture
def proxy(make_proxy):
    """A proxy whose `kubeconfig` has the operator's credentials."""
    return make_proxy()


@pytest.fixture
def admin_token(plane):
    return json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]


@pytest.fixture
def admin_proxy(make_proxy, admin_token):
    return make_proxy(token=admin_token)


@pytest.fixture
def run_toys(admin_proxy, namespace):
    """`run_toys(reconcile, wait=, setup=, controller=, **manager_options)` starts a `Runtime`."""
    with contextlib.ExitStack() as stack:

        def run(function=idle, *, wait=True, kubeconfig=admin_proxy.kubeconfig, **options):
            options = {"namespaces": [namespace], "lease_namespace": namespace, **options}
            runtime = Runtime(function, kubeconfig=str(kubeconfig), **options)
            stack.callback(runtime.kill)
            return runtime.start(wait=wait)

        yield run
