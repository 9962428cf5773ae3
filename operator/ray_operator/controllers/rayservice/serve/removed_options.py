"""Makes an option that a Serve config no longer sets go back to its value in the code, on any Ray.

Unless Ray reports `restores_unset_config_options`, it lays each config over the options in force, so a
removed option stays. It starts again from the code only when it builds the application, and it builds only
when the code changes. So we first send the config with an import path that leads nowhere, and then at once
the real one. The first makes Ray forget its build, and disturbs no replica. The second builds the same code
again, so Ray keeps the replicas unless the removed option is one that needs new ones.
"""

from collections.abc import Iterator

import msgspec

from ray_api.meta import Json
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.serve import entries
from ray_operator.rayclient.serve import ServeDetails

# Users see this in the log of Serve's controller.
_NOWHERE = "ray_operator_resets_removed_options:app"


def config_to_send_first(details: ServeDetails, config: ServeConfig) -> bytes | None:
    """Returns what must be sent before this config, or None if Ray would keep no option that it removes."""
    if details.restores_unset_config_options:
        return None
    data: Json = msgspec.json.decode(config.json)
    deployed = details.app_configs
    affected = [
        app
        for name, app in entries.applications(data).items()
        if _would_keep_options(deployed.get(name), app)
    ]
    for app in affected:
        app["import_path"] = _NOWHERE
    return msgspec.json.encode(data) if affected else None


def _would_keep_options(old: Json | None, new: Json) -> bool:
    if old is None or entries.code_key(old) != entries.code_key(new):
        return False
    return not set(_options(old)) <= set(_options(new))


def _options(app: Json) -> Iterator[tuple[str, str]]:
    """Yields the deployment and the name of each option that Ray would carry over to the next config."""
    if "route_prefix" in app:
        yield "", "route_prefix"
    for name, deployment in entries.deployments(app).items():
        yield from ((name, key) for key in deployment if key != "name")
        if deployment.get("num_replicas") == "auto":
            yield name, "autoscaling_config"
