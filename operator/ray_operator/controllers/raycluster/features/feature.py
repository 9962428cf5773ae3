"""What an optional feature of a RayCluster supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from controller_runtime.objects import Kind
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.plan import Plan, StepKey
from ray_operator.resources.pods.scheduling import Scheduling
from ray_operator.settings import Settings


@dataclass(frozen=True, slots=True)
class FeaturePlan:
    plan: Plan = field(default_factory=Plan)
    """It runs before the steps for Pods."""
    pods_after: Sequence[StepKey] = ()
    """No Pod is created unless those of these steps that are in the plan succeed."""
    pods_wait: bool = False
    """No Pod is created in this reconcile. The plan must have a blocker that says why."""
    scheduling: Mapping[str, Scheduling] = field(default_factory=dict)
    """What the new Pods of each group get for the batch scheduler."""
    held_steps: Sequence[StepKey] = ()
    """As `pods_wait`, but only for these steps, such as the one that creates a group's Pods."""


class Feature(ABC):
    kinds: Sequence[Kind[Any]]
    """Its children's kinds, each declared `optional`.

    The objects that the cluster controls are read, and those whose index label is the cluster's name.
    """
    reads_whole_namespace: ClassVar[bool] = False
    """All objects of `kinds` in the namespace are read, whoever owns them."""
    needed_by_pods: ClassVar[bool] = True
    """No Pod is created while its objects cannot be read."""
    reason_if_unavailable: ClassVar[str] = ""
    """With this, a missing CRD or permission is only a blocker, and the cluster is otherwise run as usual."""

    def names(self, observed: Observed, settings: Settings) -> Iterable[ChildKey]:
        """Returns further objects to read by name while the feature is on, such as those it would create.

        A kind that is not cached, such as Secret, costs a request in each reconcile.
        """
        return ()

    @abstractmethod
    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        """Returns the feature's plan.

        Once `found.wanted` is false, it is still called until the cluster owns none of `kinds`.
        """
