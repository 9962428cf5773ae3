"""Fixtures around `Proxy`. Import them into the conftest.py of a folder that needs them."""

import contextlib
import itertools

import pytest

from tests.support.proxy import Proxy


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
