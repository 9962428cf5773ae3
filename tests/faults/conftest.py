from tests.support.proxy_fixtures import admin_proxy, admin_token, make_proxy, proxy, run_toys  # noqa: F401
