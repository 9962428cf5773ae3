"""Lets something follow the driver's reconciles without taking part in them."""

from collections.abc import Sequence
from typing import Any

from controller_runtime.objects import Kind, Object, Request
from ray_operator.reconcile.reconciler import StatusUpdate
from ray_operator.reconcile.transitions import Failure


class Observer:
    """This one does nothing. Each method is called inside a reconcile, and must neither block nor raise."""

    def saw(self, kind: Kind[Any], resource: Object) -> None:
        """Called with a resource that was fetched and is about to be decided on. It may be `Undecodable`."""

    def reported(
        self, kind: Kind[Any], resource: Object, update: StatusUpdate, turned_bad: Sequence[Failure]
    ) -> None:
        """The resource has the update's new status: it was written, or had not changed."""

    def gone(self, kind: Kind[Any], request: Request) -> None:
        """Called when a resource no longer exists, or another controller manages it."""


NO_OBSERVER = Observer()
