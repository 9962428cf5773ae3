"""Finds the API server's address and credentials, using kubernetes-asyncio."""

import asyncio
import ipaddress
import logging
import os
import re
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from kubernetes_asyncio.client.configuration import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config.incluster_config import SERVICE_TOKEN_FILENAME, load_incluster_config

from controller_runtime.errors import FatalError, TransportError
from controller_runtime.kubeconfig import Kubeconfig

log = logging.getLogger(__name__)

# Token files and exec plugins are read again this often, as the in-cluster token is.
_REFRESH_SECONDS = 60.0
_LOAD_TIMEOUT = 30.0
_DEFAULT_PATH = "~/.kube/config"


class Credentials:
    """Uses the first of: the given file, $KUBECONFIG, the Pod's service account, ~/.kube/config."""

    def __init__(self, kubeconfig: str | None = None) -> None:
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
        self._paths = kubeconfig or os.environ.get("KUBECONFIG") or (None if in_pod else _DEFAULT_PATH)
        self._kubeconfig: Kubeconfig | None = None
        self._loaded_at = self._tried_at = 0.0
        self._lock = asyncio.Lock()
        self.configuration = Configuration()
        self.namespace = "default"

    @property
    def are_configured(self) -> bool:
        """Whether anything names a cluster. That does not mean that `load` will succeed."""
        return self._paths != _DEFAULT_PATH or Path(_DEFAULT_PATH).expanduser().exists()

    async def load(self) -> None:
        """Load the credentials. Raises FatalError, saying how to fix it, if none are usable."""
        try:
            await self._read()
        except Exception as error:  # A malformed file can raise any exception type.
            source = f"kubeconfig {self._paths}" if self._paths else "the Pod's service account"
            raise FatalError(
                f"cannot use {source}: {_cause(error)}; pass a working file with --kubeconfig"
            ) from None
        self.configuration.connection_pool_maxsize = 0  # Watches must never queue behind the pool's limit.
        # trust_env costs 0.8 ms per request, so the proxy is chosen once instead.
        self.configuration.trust_env = False
        # The certificate chain and host name are still verified. Python 3.13's strict mode would also reject
        # CAs that kubectl accepts.
        self.configuration.disable_strict_ssl_verification = True
        source = "the kubeconfig's proxy-url" if self.configuration.proxy else "HTTPS_PROXY"
        if proxy := self.configuration.proxy or _proxy_for(self.server):
            self.configuration.proxy = _http_proxy(proxy, source)

    @property
    def server(self) -> str:
        return self.configuration.host or ""

    def open_pool(self) -> aiohttp.ClientSession:
        try:
            session: aiohttp.ClientSession = RESTClientObject(self.configuration).pool_manager
        except OSError as error:
            raise FatalError(
                f"cannot use the certificates in the kubeconfig: {error}; replace them"
            ) from None
        if self._kubeconfig:
            session.headers.extend(self._kubeconfig.impersonation)
        return session

    async def authorization(self, *, reload: bool = False) -> str | None:
        """Return the Authorization header. `reload` rereads the token; certificates are read only once."""
        if reload:
            await self._reload()
        elif self._kubeconfig and time.monotonic() - max(self._loaded_at, self._tried_at) > _REFRESH_SECONDS:
            await self._refresh()
        token: str | None = await self.configuration.get_api_key_with_prefix("BearerToken")
        return token.strip() if token else None

    async def _refresh(self) -> None:
        """Refresh the token.

        Only the current request waits for this. Other requests keep using the old token, and so does this one
        if the refresh fails.
        """
        self._tried_at = time.monotonic()
        try:
            await self._read(self._kubeconfig)
        except Exception as error:
            log.warning("cannot refresh credentials: %s", _cause(error))

    async def _reload(self) -> None:
        asked_at = time.monotonic()
        async with self._lock:
            if self._loaded_at > asked_at:
                return
            try:
                await self._read()
            except Exception as error:
                raise TransportError(f"cannot reload credentials: {_cause(error)}") from None

    async def _read(self, kubeconfig: Kubeconfig | None = None) -> None:
        if self._paths is None:
            load_incluster_config(self.configuration)
            self.namespace = _pod_namespace()
        else:
            # Keep the context. Otherwise a reload after `kubectl config use-context` would send another
            # cluster's token.
            context = self._kubeconfig.context if self._kubeconfig else None
            kubeconfig = kubeconfig or Kubeconfig(self._paths, context)
            proxy = self.configuration.proxy
            try:
                async with asyncio.timeout(_LOAD_TIMEOUT):
                    await kubeconfig.load_into(self.configuration)
            except TimeoutError:
                raise TimeoutError(
                    f"its login plugin or provider did not answer within {_LOAD_TIMEOUT:g} s"
                ) from None
            self.configuration.proxy = proxy or self.configuration.proxy  # `load` has checked the first one.
            self._kubeconfig, self.namespace = kubeconfig, kubeconfig.namespace
        self._loaded_at = time.monotonic()


def _cause(error: Exception) -> str:
    """Return the error as one line, without the kubeconfig entry (and its secrets) that
    the library quotes.
    """
    return re.sub(r"/\{.*\}", "", " ".join(str(error).split())) or type(error).__name__


def _pod_namespace() -> str:
    return Path(SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()


def _http_proxy(proxy: str, source: str) -> str:
    """Return the proxy as a URL. As in Go, one without a scheme is an HTTP proxy."""
    scheme, separator, _ = proxy.partition("://")
    if not separator:
        return f"http://{proxy}"
    if scheme.lower() not in ("http", "https"):
        raise FatalError(
            f"{source} is a {scheme} proxy, but only HTTP proxies are supported; "
            "run `kubectl proxy`, and use a kubeconfig whose server is the address that it prints"
        )
    return proxy


def _proxy_for(server: str) -> str | None:
    """Return the environment's proxy for the API server, honouring CIDR ranges in NO_PROXY as Go does."""
    url = urlsplit(server)
    host = url.hostname or ""
    proxies = urllib.request.getproxies_environment()
    if url.scheme not in proxies or host == "localhost" or urllib.request.proxy_bypass(host):
        return None
    for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return None
    return proxies[url.scheme]
