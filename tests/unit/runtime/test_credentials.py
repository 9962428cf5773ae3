"""Finding, reading and renewing credentials. Nothing here opens a connection."""

import json
import os
import sys

import pytest

from controller_runtime import credentials as module
from controller_runtime.credentials import Credentials
from controller_runtime.errors import FatalError


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBE"):
            monkeypatch.delenv(name)


@pytest.fixture
def kubeconfig(tmp_path):
    def write(name="a", server="https://127.0.0.1:1", **user):
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
            "clusters": [{"name": name, "cluster": {"server": server}}],
            "users": [{"name": name, "user": user or {"token": name}}],
        }
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return write


async def loaded(path=None):
    credentials = Credentials(path)
    await credentials.load()
    return credentials


async def test_of_several_files_the_first_ones_context_wins(kubeconfig, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([kubeconfig("a"), kubeconfig("b")]))
    credentials = await loaded()
    assert (credentials.namespace, await credentials.authorization()) == ("a", "Bearer a")


async def test_a_reload_stays_with_the_context_that_was_current_at_the_start(
    kubeconfig, monkeypatch, tmp_path
):
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([kubeconfig("a"), kubeconfig("b")]))
    credentials = await loaded()
    first = tmp_path / "a"
    first.write_text(json.dumps({**json.loads(first.read_text()), "current-context": "b"}))
    assert await credentials.authorization(reload=True) == "Bearer a"


@pytest.mark.parametrize("source", ["tokenFile", "exec"])
async def test_a_token_from_a_file_or_plugin_is_renewed_and_survives_a_failed_renewal(
    kubeconfig, tmp_path, monkeypatch, source
):
    api_version, token = "client.authentication.k8s.io/v1", tmp_path / "token"
    reply = {"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": "%s"}}
    script = f"print({json.dumps(reply)!r} % open({str(token)!r}).read())"
    plugin = {"apiVersion": api_version, "command": sys.executable, "args": ["-Sc", script]}
    token.write_text("old")
    credentials = await loaded(kubeconfig(**{source: plugin if source == "exec" else str(token)}))
    token.write_text("new")
    assert await credentials.authorization() == "Bearer old"
    monkeypatch.setattr(module, "_REFRESH_SECONDS", 0)
    assert await credentials.authorization() == "Bearer new"
    token.unlink()
    assert await credentials.authorization() == "Bearer new"
    token.write_text("newest")
    assert await credentials.authorization() == "Bearer newest"


@pytest.mark.parametrize(
    "text",
    [None, "", "- a list", "{", json.dumps({"current-context": "x", "users": [{"user": {"token": "hush"}}]})],
)
async def test_an_unusable_kubeconfig_gives_one_line_without_its_secrets(tmp_path, text):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    with pytest.raises(FatalError, match=f"^cannot use kubeconfig {path}: .+--kubeconfig$") as raised:
        await loaded(str(path))
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("192.0.2.1", "", True),
        ("192.0.2.1", "other.test, 192.0.2.0/24", False),
        ("192.0.2.1", "198.51.100.0/24", True),
        ("api.cluster.test", ".cluster.test", False),
        ("127.0.0.1", "", False),
    ],
)
async def test_no_proxy_is_honoured_with_address_ranges(kubeconfig, monkeypatch, host, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    credentials = await loaded(kubeconfig(server=f"https://{host}"))
    assert bool(credentials.configuration.proxy) == proxied


async def test_certificates_are_verified_as_strictly_as_kubectl_does_on_every_python(kubeconfig):
    configuration = (await loaded(kubeconfig())).configuration
    assert configuration.verify_ssl
    assert configuration.disable_strict_ssl_verification
