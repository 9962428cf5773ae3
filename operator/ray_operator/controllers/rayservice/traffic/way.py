"""What a way to move traffic must be able to do. `Selector` and `Route` are the two that there are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster
from ray_operator.reconcile.children import Desired
from ray_operator.reconcile.plan import Blocker, Plan

Shares = Mapping[str, int]
"""The percentage of the requests that each cluster gets, by its name. The active cluster comes first."""


class Move(NamedTuple):
    plan: Plan = Plan()
    in_force: bool = False
    """Requests already go where the shares say."""
    problem: Blocker | None = None
    """What is known to keep them from that."""
    children: Sequence[Desired] = ()
    """The objects in the plan whose fields the record of a takeover keeps track of."""


class Traffic(ABC):
    """It knows nothing of upgrades: it is told the shares, and whether it is the way in use."""

    def __init__(self, ctx: DecisionContext) -> None:
        self._ctx = ctx

    @abstractmethod
    def shares(self) -> Shares:
        """Returns who has the traffic now."""

    @abstractmethod
    def reaches(self, managed: ManagedCluster) -> bool:
        """Whether a request sent to this cluster would find a ready Pod."""

    @abstractmethod
    def move(self, shares: Shares) -> Move:
        """Returns the plan that gives the clusters these shares. They are empty until a cluster can serve."""

    @abstractmethod
    def leave(self, busiest: ManagedCluster | None, *, replaced: bool) -> Plan:
        """Returns the plan for its objects while another way is in use.

        `busiest` is the cluster with the largest share. `replaced` says that the other way is in force.
        """
