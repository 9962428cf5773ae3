"""Finding, reading and renewing credentials. Nothing here opens a connection."""

import asyncio
import json
import os
import sys
from pathlib import Path

import psutil
import pytest

from controller_runtime import credentials as module
from controller_runtime.credentials import Credentials
from controller_runtime.errors import FatalError
from tests.support.waiting import eventually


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


EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def plugin(tmp_path):
    """Writes bin/login beside the kubeconfig. It saves what it is told, runs `script` and prints a status."""

    def write(script="", status=None, **fields):
        reply = {
            "apiVersion": EXEC_VERSION,
            "kind": "ExecCredential",
            "status": status or {"token": "plugin"},
        }
        path = tmp_path / "bin" / "login"
        path.parent.mkdir(exist_ok=True)
        save = f'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> {tmp_path}/told'
        path.write_text(f"#!/bin/sh\n{save}\n{script}\necho '{json.dumps(reply)}'\n")
        path.chmod(0o755)
        return {"apiVersion": EXEC_VERSION, "command": str(path), **fields}

    return write


def with_cluster(path, fields):
    config = json.loads(Path(path).read_text())
    config["clusters"][0]["cluster"] |= fields
    Path(path).write_text(json.dumps(config))
    return path


async def test_a_plugins_relative_command_starts_at_the_kubeconfig(kubeconfig, plugin):
    credentials = await loaded(kubeconfig(exec=plugin(command="./bin/login")))
    assert await credentials.authorization() == "Bearer plugin"


async def test_a_plugin_is_told_about_the_cluster_if_it_asks(kubeconfig, plugin, tmp_path):
    (tmp_path / "ca").write_text("CA")
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    fields = {"certificate-authority": "ca", "tls-server-name": "api", "extensions": [extension]}
    await loaded(with_cluster(kubeconfig(exec=plugin(provideClusterInfo=True)), fields))
    assert json.loads((tmp_path / "told").read_text())["spec"]["cluster"] == {
        "server": "https://127.0.0.1:1",
        "certificate-authority-data": "Q0E=",
        "tls-server-name": "api",
        "config": {"audience": "x"},
    }


async def test_a_plugin_may_give_a_certificate_and_a_token_and_is_not_run_again_before_they_expire(
    kubeconfig, plugin, tmp_path, monkeypatch
):
    status = {"token": "t", "clientCertificateData": "C", "clientKeyData": "K"}
    given = plugin(status=status | {"expirationTimestamp": "2999-01-01T00:00:00Z"})
    credentials = await loaded(kubeconfig(exec=given))
    monkeypatch.setattr(module, "_REFRESH_SECONDS", 0)
    assert await credentials.authorization() == "Bearer t"
    assert contents(credentials.configuration.cert_file, credentials.configuration.key_file) == ["C", "K"]
    assert len((tmp_path / "told").read_text().splitlines()) == 1


def contents(*paths):
    return [Path(path).read_text() for path in paths]


async def test_a_plugin_that_says_a_lot_does_not_hang(kubeconfig, plugin, monkeypatch):
    monkeypatch.setattr(module, "_LOAD_TIMEOUT", 10)
    credentials = await loaded(kubeconfig(exec=plugin("head -c 500000 /dev/zero >&2")))
    assert await credentials.authorization() == "Bearer plugin"


async def test_a_plugin_that_hangs_is_named_and_ended(kubeconfig, plugin, monkeypatch):
    monkeypatch.setattr(module, "_LOAD_TIMEOUT", 0.2)
    before = set(psutil.Process().children())
    with pytest.raises(FatalError, match=r"did not answer within 0\.2 s"):
        await loaded(kubeconfig(exec=plugin("exec sleep 300")))
    # A killed process takes a moment to end, and the event loop must run to collect it.
    await asyncio.to_thread(eventually, lambda: set(psutil.Process().children()) - before, set())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "absent-login", "installHint": "Install it first"}, "absent-login.*Install it first"),
        ({"script": "echo session expired >&2; exit 3"}, "exited with 3: session expired"),
        ({"script": "echo hush"}, "did not print an ExecCredential"),
        ({"status": {"clientCertificateData": "hush"}}, "neither a token nor a certificate with its key"),
        ({"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_plugins_failure_names_the_cause(kubeconfig, plugin, fields, cause):
    with pytest.raises(FatalError, match=cause) as raised:
        await loaded(kubeconfig(exec=plugin(**fields)))
    assert "hush" not in str(raised.value)


async def test_of_several_credentials_the_one_that_kubectl_uses_wins(kubeconfig, plugin, tmp_path):
    (tmp_path / "token").write_text("file\n")
    assert await (await loaded(kubeconfig(token="t", exec=plugin()))).authorization() == "Bearer t"
    assert await (await loaded(kubeconfig(token="t", tokenFile="token"))).authorization() == "Bearer file"


async def test_empty_fields_count_as_absent(kubeconfig):
    path = kubeconfig(**{"token": "t", "exec": None, "auth-provider": None, "as": "", "client-key": ""})
    credentials = await loaded(with_cluster(path, {"proxy-url": None, "certificate-authority": ""}))
    assert await credentials.authorization() == "Bearer t"


async def test_a_users_files_are_found_beside_the_kubeconfig_that_has_the_user(
    kubeconfig, tmp_path, monkeypatch
):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "pem").write_text("mine")
    user = {"name": "a", "user": {"client-certificate": "pem", "client-key": "pem"}}
    (tmp_path / "mine" / "config").write_text(json.dumps({"users": [user]}))
    (tmp_path / "empty").touch()
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/empty:{tmp_path}/mine/config:{kubeconfig()}")
    assert contents((await loaded()).configuration.cert_file) == ["mine"]


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"as-groups": ["a"]}, {}, "as-groups needs `as`"),
        ({"as": "a\nX-Other: b"}, {}, "control character"),
        ({"auth-provider": {"name": "azure"}}, {}, "auth-provider 'azure' is not supported"),
        ({}, {"server": "127.0.0.1:1"}, "must start with https://"),
        ({}, {"proxy-url": "socks5://me:hush@127.0.0.1:1"}, "proxy-url is a socks5 proxy.*kubectl proxy"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(kubeconfig, user, cluster, cause):
    with pytest.raises(FatalError, match=cause) as raised:
        await loaded(with_cluster(kubeconfig(**user), cluster))
    assert "hush" not in str(raised.value)


async def test_the_environments_proxy_needs_no_scheme_but_cannot_be_socks(kubeconfig, monkeypatch):
    path = kubeconfig(server="https://api.cluster.test")
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    assert (await loaded(path)).configuration.proxy == "http://127.0.0.1:1"
    monkeypatch.setenv("HTTPS_PROXY", "socks5h://127.0.0.1:1")
    with pytest.raises(FatalError, match="HTTPS_PROXY is a socks5h proxy"):
        await loaded(path)
