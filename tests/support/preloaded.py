"""What the fork server imports once, in the order in which `ray-operator` does. See `forked.py`."""

from importlib import import_module

from controller_runtime.lean_imports import defer_generated_client, import_aiohttp_without_certificates

import_aiohttp_without_certificates()
defer_generated_client()
for name in ("cli", "command.run", "controllers.registry", "controllers.startup", "plan.command"):
    import_module(f"ray_operator.{name}")
