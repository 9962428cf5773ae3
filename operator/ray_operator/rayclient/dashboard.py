"""Finds the dashboard of one cluster: its head Pod, its port and its token."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from controller_runtime.client import Client
from controller_runtime.errors import RequestError
from ray_api.raycluster import RayCluster
from ray_operator.kube import kinds
from ray_operator.kube.pod_health import ray_is_ready
from ray_operator.kube.views import Pod
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.network_policy import likely_cause
from ray_operator.resources import ports
from ray_operator.resources.pods.auth_mode import mode_in, token_in
from ray_operator.state.stored import AuthMode

# A dashboard that is slow to fail is not asked for a while, so that the resource's other work goes on.
_SLOW_SECONDS, _PAUSE_SECONDS = 4.0, 5.0

_Answer = TypeVar("_Answer")


class _Paused(NamedTuple):
    head_uid: str
    error: str
    until: float


@dataclass(frozen=True, slots=True)
class _Token:
    head_uid: str
    text: str = field(repr=False)


class Dashboard:
    """Keep one for each cluster: it caches the token, and remembers that the dashboard hangs."""

    def __init__(self) -> None:
        self.endpoint: PodEndpoint | None = None
        """Where the last `ask` found the dashboard. None if it is not worth calling."""
        self._paused: _Paused | None = None
        self._token: _Token | None = None

    @property
    def token(self) -> str:
        """The token that the head was last found to expect. Its metrics ports may want it too."""
        return self._token.text if self._token else ""

    async def ask(
        self,
        client: Client,
        cluster: RayCluster,
        head: Pod | None,
        call: Callable[[PodEndpoint], Awaitable[_Answer]],
        *,
        spec_is_valid: bool = True,
        even_if_unready: bool = False,
    ) -> _Answer:
        """Returns what `call`, a method of RayClient, returns. A RayError says why there is no answer."""
        self.endpoint = None
        up = head is not None and (head.status.phase == "Running" if even_if_unready else ray_is_ready(head))
        if head is None or not up or not head.status.pod_ip:
            raise RayError("the head Pod is not ready")
        clock = asyncio.get_running_loop().time
        began = clock()
        if self._paused and self._paused.head_uid == head.metadata.uid and began < self._paused.until:
            raise RayError(self._paused.error)
        group = cluster.spec.head_group_spec
        port = ports.published_dashboard(group) if spec_is_valid else ports.dashboard(group)
        try:
            return await self._call(client, cluster.metadata.name, PodEndpoint(head, port), call)
        except (RayError, RequestError) as error:
            why = f"the dashboard of Pod {head.name} cannot be read: {error}"
            status = error.status if isinstance(error, RayError) else 0
            # The API server's proxy answers 502, 503 or 504 when it cannot connect.
            unanswered = self.endpoint is not None and status in (0, 502, 503, 504)
            if unanswered and spec_is_valid and cluster.spec.network_policy:
                why += likely_cause(cluster.spec.network_policy, port)
            if status in (401, 403):
                self._token = None
            if clock() - began > _SLOW_SECONDS:
                self.endpoint, self._paused = None, _Paused(head.metadata.uid, why, clock() + _PAUSE_SECONDS)
            raise RayError(why, status, quote=error.quote if isinstance(error, RayError) else "") from None

    async def _call(
        self,
        client: Client,
        cluster: str,
        endpoint: PodEndpoint,
        call: Callable[[PodEndpoint], Awaitable[_Answer]],
    ) -> _Answer:
        """Calls with the token that the head was given, unless the head turns out to run without one."""
        head = endpoint.pod
        if self._token is None or self._token.head_uid != head.metadata.uid:
            self._token = _Token(head.metadata.uid, await _read_token(client, head, cluster))
        self.endpoint = replace(endpoint, token=self._token.text)
        try:
            return await call(self.endpoint)
        except RayError as error:
            # A wrong token gets 403. With authentication off, Ray 2.61 and later answer 401 to any token.
            if error.status != 401 or not self._token.text:
                raise
        self._token, self.endpoint = _Token(head.metadata.uid, ""), endpoint
        return await call(endpoint)


async def _read_token(client: Client, head: Pod, cluster: str) -> str:
    source = token_in(head, cluster)
    if not isinstance(source, tuple):
        return (source or "").strip()
    name, key = source
    secret = await client.get(kinds.SECRET, head.metadata.namespace, name)
    token = secret.data.get(key, b"").decode(errors="replace").strip() if secret else ""
    if not token and mode_in(head, cluster) is not AuthMode.OFFERED:
        raise RayError(f"no Secret {name} holds the key {key}")
    return token
