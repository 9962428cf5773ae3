"""What Ray says about its nodes: the dashboard's list, what runs on each, and each one's own metrics."""

import re
from collections import Counter
from typing import Final, Generic, NamedTuple, TypeVar

import msgspec

MOST_ROWS: Final = 10_000
"""The largest limit that Ray's state API accepts by default."""

_IN_FLIGHT = re.compile(
    rb"^ray_serve_(num_ongoing_(?:http|grpc)_requests|deployment_queued_queries|replica_processing_queries)"
    rb"(\{.*\})? ([0-9.e+]+)",
    re.MULTILINE,
)
_REPLICA_LABEL = re.compile(rb'[{,]replica="([^"]*)"')


class Node(msgspec.Struct, frozen=True):
    node_id: str
    node_ip: str
    state: str
    """ALIVE or DEAD."""
    is_head_node: bool = False


_Row = TypeVar("_Row")


class _Page(msgspec.Struct, Generic[_Row]):
    result: list[_Row]
    warnings: list[str] | None = None
    """Ray answers 200 with these and no rows when its own query fails."""
    partial_failure_warning: str | None = None


class _Data(msgspec.Struct, Generic[_Row]):
    result: _Page[_Row]


class NodeList(msgspec.Struct):
    """The reply of Ray's state API."""

    data: _Data[Node]

    @property
    def nodes(self) -> list[Node]:
        return self.data.result.result


class _Placement(msgspec.Struct):
    node_id: str | None = None


class Placements(msgspec.Struct):
    """The state API's list of tasks or of actors."""

    data: _Data[_Placement]

    @property
    def is_complete(self) -> bool:
        page = self.data.result
        return len(page.result) < MOST_ROWS and not page.warnings and not page.partial_failure_warning

    def count_by_node(self) -> Counter[str | None]:
        return Counter(row.node_id for row in self.data.result.result)


class _Raylet(msgspec.Struct, rename="camel"):
    node_id: str = ""
    state: str = ""
    instance_id: str = ""
    """RAY_CLOUD_INSTANCE_ID, which is the Pod's name."""
    object_store_used_memory: int = 0


class _Machine(msgspec.Struct):
    raylet: _Raylet


class _Machines(msgspec.Struct):
    summary: list[_Machine]


class NodeSummary(msgspec.Struct):
    """The dashboard's own list of nodes. Unlike the state API's, it names their Pods."""

    data: _Machines


class Work(NamedTuple):
    """What runs on one node, or on several together."""

    tasks: int = 0
    actors: int = 0
    object_bytes: int = 0

    @property
    def busy(self) -> bool:
        return bool(self.tasks or self.actors)


def work_by_pod(nodes: NodeSummary, running_tasks: Placements, live_actors: Placements) -> dict[str, Work]:
    """Returns the work of each live node. If a list is incomplete, only the busy nodes are known."""
    tasks, actors = running_tasks.count_by_node(), live_actors.count_by_node()
    complete = running_tasks.is_complete and live_actors.is_complete
    found = {
        raylet.instance_id: Work(
            tasks[raylet.node_id], actors[raylet.node_id], raylet.object_store_used_memory
        )
        for raylet in (machine.raylet for machine in nodes.data.summary)
        # A container that has restarted leaves a dead node of the same name.
        if raylet.state == "ALIVE"
    }
    return {pod: work for pod, work in found.items() if complete or work.busy}


class Load(NamedTuple):
    """What one node's gauges say about Serve requests in flight."""

    busy: bool
    """Whether a proxy or a replica has a request, or one is queued for a replica."""
    idle_replicas: frozenset[str] = frozenset()
    busy_replicas: frozenset[str] = frozenset()
    """A replica that has no gauge is in neither set."""

    @classmethod
    def of(cls, metrics: bytes) -> "Load":
        """Reads Prometheus text. Raises ValueError for a value that is not a number."""
        busy, idle_replicas, busy_replicas = False, set[str](), set[str]()
        for gauge in _IN_FLIGHT.finditer(metrics):
            has_requests = float(gauge[3]) > 0
            busy |= has_requests
            if gauge[1] == b"replica_processing_queries" and (
                label := _REPLICA_LABEL.search(gauge[2] or b"")
            ):
                (busy_replicas if has_requests else idle_replicas).add(label[1].decode())
        return cls(busy, frozenset(idle_replicas), frozenset(busy_replicas))
