"""Finds the dashboard of one cluster: its head Pod, its port and its token."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from controller_runtime.client import Client
from controller_runtime.errors import RequestError
from ray_api.raycluster import RayCluster
from ray_operator.kube import kinds
from ray_operator.kube.pod_health import is_ready, lacks_only_sidecars
from ray_operator.kube.views import Pod
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.network_policy import likely_cause
from ray_operator.resources import ports
from ray_operator.resources.pods.auth import TOKEN_KEY, secret_name

# A dashboard that is slow to fail is not asked for a while, so that the resource's other work goes on.
_SLOW_SECONDS, _PAUSE_SECONDS = 4.0, 5.0

_Answer = TypeVar("_Answer")


class _Paused(NamedTuple):
    head_uid: str
    error: str
    until: float


class Dashboard:
    """Keep one for each cluster: it caches the token, and remembers that the dashboard hangs."""

    def __init__(self) -> None:
        self.endpoint: PodEndpoint | None = None
        """Where the last `ask` found the dashboard. None if it is not worth calling."""
        self._paused: _Paused | None = None
        self._token = ""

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
        up = head is not None and (
            head.status.phase == "Running" if even_if_unready else is_ready(head) or lacks_only_sidecars(head)
        )
        if head is None or not up or not head.status.pod_ip:
            raise RayError("the head Pod is not ready")
        clock = asyncio.get_running_loop().time
        began = clock()
        if self._paused and self._paused.head_uid == head.metadata.uid and began < self._paused.until:
            raise RayError(self._paused.error)
        group = cluster.spec.head_group_spec
        port = ports.published_dashboard(group) if spec_is_valid else ports.dashboard(group)
        try:
            self.endpoint = PodEndpoint(head, port, token=await self._read_token(client, cluster))
            return await call(self.endpoint)
        except (RayError, RequestError) as error:
            why = f"the dashboard of Pod {head.name} cannot be read: {error}"
            status = error.status if isinstance(error, RayError) else 0
            # The API server's proxy answers 502, 503 or 504 when it cannot connect.
            unanswered = self.endpoint is not None and status in (0, 502, 503, 504)
            if unanswered and spec_is_valid and cluster.spec.network_policy:
                why += likely_cause(cluster.spec.network_policy, port)
            if status in (401, 403):
                self._token = ""
            if clock() - began > _SLOW_SECONDS:
                self.endpoint, self._paused = None, _Paused(head.metadata.uid, why, clock() + _PAUSE_SECONDS)
            raise RayError(why, status) from None

    async def _read_token(self, client: Client, cluster: RayCluster) -> str:
        options = cluster.spec.auth_options
        name = secret_name(cluster.metadata.name, options if options and options.mode == "token" else None)
        if name and not self._token:
            secret = await client.get(kinds.SECRET, cluster.metadata.namespace, name)
            stored = secret.data.get(TOKEN_KEY, b"") if secret else b""
            self._token = stored.decode(errors="replace").strip()
            if not self._token:
                raise RayError(f"no Secret {name} holds the key {TOKEN_KEY}")
        return self._token
