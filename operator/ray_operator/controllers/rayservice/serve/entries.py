"""The entries under `deployments` in a Serve config, with what the operator adds to them.

A cluster's record keeps the additions for as long as an application's code stays the same, because Ray can
restart the replicas both when a config first names a deployment and when one stops naming it.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import NamedTuple

import msgspec

from ray_api.meta import Json
from ray_api.serve_config import ServeConfig
from ray_operator.rayclient.serve import mappings
from ray_operator.state.digests import exact_digest
from ray_operator.state.stored import Addition

Additions = Mapping[str, Mapping[str, Addition]]
"""By an application's `code_key`, and then by the deployment's name."""

CODE = ("import_path", "runtime_env", "args")
SURGE_PERCENT = 20  # As many as Ray replaces at a time.


class Entry(NamedTuple):
    key: str
    """Changes with any edit of the entry, so that replica counts never outlive the bounds they were for."""
    application: str
    name: str
    options: Json
    """The entry itself, inside the config."""
    scaled_externally: bool


def applications(config: ServeConfig | Json) -> dict[str, Json]:
    data = msgspec.json.decode(config.json) if isinstance(config, ServeConfig) else config
    return {str(app.get("name", "default")): app for app in mappings(data.get("applications"))}


def deployments(app: Json) -> dict[str, Json]:
    return {str(entry.get("name")): entry for entry in mappings(app.get("deployments"))}


def code_key(app: Json) -> str:
    """Returns a digest of the application's name, and of the fields that say which code it runs."""
    return exact_digest([app.get("name", "default"), *(app.get(key) or None for key in CODE)])[:8]


def count_key(entry: Json) -> str:
    """Returns a digest of what the user's entry says about the number of replicas."""
    counts = {key: entry[key] for key in ("num_replicas", "autoscaling_config") if key in entry}
    return exact_digest(counts)[:8]


def with_addition(
    additions: Additions, code: str, name: str, addition: Addition
) -> dict[str, dict[str, Addition]]:
    merged = {key: dict(each) for key, each in additions.items()}
    merged.setdefault(code, {})[name] = addition
    return merged


def add_to(config: Json, additions: Additions) -> Iterator[Entry]:
    """Writes the additions into the config, and yields each of its entries. The user's own options win."""
    for application, app in applications(config).items():
        added = additions.get(code_key(app), {})
        if added and isinstance(listed := app.setdefault("deployments", []), list):
            listed += [{"name": name} for name in sorted(added.keys() - deployments(app).keys())]
        for name, entry in deployments(app).items():
            key = exact_digest([application, entry, config.get("target_capacity")])[:8]
            addition = added.get(name, Addition())
            unedited = addition.instead_of == count_key(entry)
            if addition.surge:
                entry.setdefault("max_surge_percent", addition.surge)
            # Ray refuses an `autoscaling_config` beside that flag.
            if unedited and addition.autoscaling and not app.get("external_scaler_enabled"):
                # Only under `auto` does Ray import a custom policy in the application's own environment.
                entry.update(num_replicas="auto", autoscaling_config=deepcopy(addition.autoscaling))
            elif unedited and addition.replicas:
                entry["num_replicas"] = addition.replicas
            yield Entry(key, application, name, entry, unedited and addition.replicas > 0)
