import pytest

from tests.support.proxy_fixtures import admin_proxy, admin_token, make_proxy, run_toys  # noqa: F401


@pytest.fixture
def proxy(admin_proxy):  # noqa: F811
    """The one that `run_toys` goes through."""
    return admin_proxy
