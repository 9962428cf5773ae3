"""What a kind supplies to the driver: how to observe a resource, decide about it, and compute its status."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from controller_runtime.events import Event
from controller_runtime.reconcile import Context
from ray_api.meta import Condition, Json
from ray_operator.reconcile.conditions import Causes
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.plan import Plan, StepKey
from ray_operator.state.stored import Record


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What to do about one resource. A kind adds what its status needs in a subclass."""

    plan: Plan
    state: Record | None = None
    """Stored in the resource's state annotation before any step runs. None leaves that as it is."""
    finalizers: Mapping[str, bool] = field(default_factory=dict)
    """Added (True) or removed (False) before any step runs."""
    before_status: Sequence[StepKey] = ()
    """Steps that must succeed before status is written, since they read the old status."""
    final: bool = False
    """Once the plan is done, only an event can bring more work. So no memory or timer is kept for it."""


class HasConditions(Protocol):
    @property
    def conditions(self) -> Sequence[Condition]: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class StatusUpdate:
    """A new status. The driver writes only the fields that differ, and nothing if none does."""

    old: HasConditions
    new: HasConditions
    causes: Causes = field(default_factory=dict)
    """`Conditions.causes` of the new status."""
    on_change: Json = field(default_factory=dict)
    """Fields to write only along with a change, such as `lastUpdateTime`."""
    events: Sequence[Event] = ()
    """Recorded once the change is written."""
    notice: Event | None = None
    """Recorded when it first appears, as a remark's is."""
    may_wait: bool = False
    """The change only shows progress, so it may be merged with the next. A new failure never waits."""
    requeue: bool = False
    """The next step depends on this change. A status write does not trigger a reconcile by itself."""


ResourceT = TypeVar("ResourceT")
ObservedT = TypeVar("ObservedT")
DecisionT = TypeVar("DecisionT", bound=Decision)


class ResourceReconciler(ABC, Generic[ResourceT, ObservedT, DecisionT]):
    """Reconciles one resource.

    The driver keeps one instance for each UID, so its attributes can carry caches from one reconcile to the
    next. They are lost in a restart: anything that must last belongs in `Decision.state`.
    """

    __slots__ = ()

    def validate(self, resource: ResourceT) -> object:
        """Returns what depends on the spec alone, from a `SpecMemo` that `observe` then reads.

        For a large spec the driver calls it first, on another thread, so it must touch nothing else.
        """
        return None

    @abstractmethod
    async def observe(
        self, context: Context, resource: ResourceT, failures: Mapping[StepKey, StepFailure]
    ) -> ObservedT:
        """Reads all that deciding needs from Kubernetes. `failures` are the steps that failed last time."""

    @abstractmethod
    def decide(self, observed: ObservedT) -> DecisionT:
        """Returns what to do, without any I/O, clock or randomness. It may update this object's caches."""

    @abstractmethod
    def status(self, observed: ObservedT, decision: DecisionT, outcome: Outcome) -> StatusUpdate | None:
        """Returns the status after the steps have run, or None to leave it as it is."""

    def needs_ray(self, observed: ObservedT) -> bool:
        """Whether `ask_ray` is to be called before deciding."""
        return False

    async def ask_ray(self, context: Context, observed: ObservedT) -> Callable[[ObservedT], ObservedT]:
        """Asks Ray, and returns a function that adds its answers to an observation.

        Ray can be slow, so the driver observes again afterwards, and adds the answers to that.
        """
        return lambda fresh: fresh

    def ray_calls(
        self, context: Context, observed: ObservedT, decision: DecisionT
    ) -> Iterable[Coroutine[Any, Any, None]]:
        """Returns the decision's writes to Ray. Each runs in the background, and requeues when it ends."""
        return ()

    def ray_watch(
        self, context: Context, observed: ObservedT, decision: DecisionT
    ) -> Callable[[], Coroutine[Any, Any, None]] | None:
        """Returns a call that polls Ray until its answer changes, which costs far less than reconciling."""
        return None
