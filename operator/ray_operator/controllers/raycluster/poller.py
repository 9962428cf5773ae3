"""Asks a cluster whether it runs Serve applications, which no Kubernetes object shows."""

import asyncio
import logging

from controller_runtime.client import Client
from ray_api.raycluster import RayCluster
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError

log = logging.getLogger(__name__)

_POLL_SECONDS = 10.0


class ServeWatch:
    """Keep one for each cluster. `found` is Ray's last answer."""

    def __init__(self, ray: RayClient, dashboard: Dashboard) -> None:
        self.found = False
        self._ray = ray
        self._dashboard = dashboard
        # Each reconcile cancels the wait, so the time of the next poll is kept here.
        self._due = 0.0

    async def until_changed(self, client: Client, cluster: RayCluster, head: Pod) -> None:
        clock, before = asyncio.get_running_loop().time, self.found
        while self.found == before:
            await asyncio.sleep(self._due - clock())
            try:
                serve = await self._dashboard.ask(client, cluster, head, self._ray.full_serve_details)
                self.found = bool(serve.applications)
            except RayError as error:
                log.debug("could not ask Ray for its Serve applications: %s", error)
            self._due = clock() + _POLL_SECONDS
