"""What a controller declares about itself, so that the operator can run it and `plan` can preview it."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from prometheus_client.registry import Collector

from controller_runtime.cache import Cache
from controller_runtime.controller import Mapper
from controller_runtime.objects import Kind, Object
from ray_api.problems import Problem
from ray_operator.rayclient.client import RayClient
from ray_operator.reconcile.driver import AnyReconciler, Driver
from ray_operator.reconcile.observer import NO_OBSERVER, Observer
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.plan import Blocker, Step
from ray_operator.settings import Settings


class Dependencies(NamedTuple):
    """What all reconcilers share."""

    settings: Settings
    ray: RayClient
    random: random.Random
    optional_kinds: OptionalKinds = OptionalKinds()
    observer: Observer = NO_OBSERVER


class Watch(NamedTuple):
    """A kind that is cached, and whose changes trigger a reconcile."""

    kind: Kind[Any]
    mapper: Mapper | None = None
    """Returns the resources to reconcile for a changed object. By default, its controlling owner."""


class Forecaster:
    """Adapts `ray-operator plan` to a kind. By default, `plan` prints the result of one dry-run reconcile.

    `from_file` is true for a manifest, of which nothing exists yet, and false for a live resource.
    """

    def assumed_objects(self, resource: Any) -> Iterable[tuple[Kind[Any], Object]]:
        """Returns the objects that a manifest refers to, and that its user is assumed to have created."""
        return ()

    def problems(self, observed: Any) -> Sequence[Problem] | None:
        """Returns why the reconcile did not accept the spec. With None, the definition's `validate` says."""
        return None

    def needs_second_reconcile(self, observed: Any, decision: Any) -> bool:
        """Whether the first reconcile only stores what it is about to do, and the second does it."""
        return False

    def later_steps(self, observed: Any, decision: Any, settings: Settings, *, from_file: bool) -> list[Step]:
        """Returns the steps that are certain to follow, but only after Pods or Ray have done their part."""
        return []

    def sent_to_ray(self, decision: Any) -> Iterable[str]:
        """Returns, in words, what the decision would send to Ray."""
        return ()

    def blockers(self, decision: Any, *, from_file: bool, sends: bool) -> Sequence[Blocker]:
        """Returns the blockers that are worth printing. `sends` says that something is sent to Ray."""
        blockers: Sequence[Blocker] = decision.plan.blockers
        return blockers

    def remarks(self, observed: Any, decision: Any, *, from_file: bool) -> Iterable[str]:
        """Returns what else is worth printing, such as something that is due later."""
        return ()


@dataclass(frozen=True, kw_only=True)
class ControllerDefinition:
    kind: Kind[Any]
    reconciler: Callable[[Dependencies], AnyReconciler]
    """Called once for each resource."""
    watches: Sequence[Watch] = ()
    finalizer: str = ""
    rays_finalizers: Sequence[str] = ()
    """Those that Ray adds, and leaves to the operator to remove."""
    required: bool = False
    """The operator does not start without the kind's CRD. Otherwise it waits for CRD and RBAC."""
    gate: str = ""
    """The feature gate that must be on."""
    while_gate_is_off: "ControllerDefinition | None" = None
    """Runs in this one's place while the gate is off, only to say so in each resource's status."""
    needs_repair: Callable[[Cache, Any], bool] | None = None
    """A quick guess. These resources are reconciled before all others when the operator starts to lead."""
    has_new_edit: Callable[[Any], bool] | None = None
    """Resources for which this is true are reconciled next."""
    metrics: Callable[[Cache], Collector] | None = None
    """Exported with `--enable-metrics`."""
    validate: Callable[[Any], Sequence[Problem]] = lambda resource: ()
    """Returns what makes a resource invalid, for `plan`."""
    refused_by_ray: Callable[[Any], Sequence[Problem]] = lambda resource: ()
    """Returns what the operator accepts in a valid resource but Ray will refuse, for `plan -f`."""
    warnings: Callable[[Any], Sequence[Problem]] = lambda resource: ()
    """Returns what is valid but probably a mistake, for `plan -f`."""
    forecaster: Forecaster = field(default_factory=Forecaster)

    @property
    def name(self) -> str:
        """The controller's name in logs and metrics."""
        return self.kind.name.lower()

    @property
    def cached_kinds(self) -> list[Kind[Any]]:
        return [self.kind, *(watch.kind for watch in self.watches)]

    def driver(self, dependencies: Dependencies) -> Driver:
        return Driver(
            self.kind,
            partial(self.reconciler, dependencies),
            finalizer=self.finalizer,
            rays_finalizers=self.rays_finalizers,
            observer=dependencies.observer,
        )


def generation_is_new(resource: Any) -> bool:
    """Whether status has yet to observe this generation. It serves as a `has_new_edit`."""
    return bool(resource.status.observed_generation != resource.metadata.generation)
