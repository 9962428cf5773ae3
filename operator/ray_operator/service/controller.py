"""The RayService reconciler."""

from controller_runtime.controller import ControllerOptions
from controller_runtime.manager import Manager
from ray_operator.settings import Settings


def register(manager: Manager, settings: Settings, options: ControllerOptions) -> None:
    pass
