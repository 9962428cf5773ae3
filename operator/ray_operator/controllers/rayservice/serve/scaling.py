"""Scales a Serve config for an upgrade: to a `target_capacity`, and to higher `min_replicas`.

A cluster's record says how its config is to be scaled. The last good config is saved as the user wrote it,
and scaled each time it is sent. Neither change makes Ray build an application again or restart a replica.
"""

import math
from collections.abc import Collection
from typing import Any

import msgspec

from ray_api.meta import Json
from ray_api.serve_config import ServeConfig, as_config
from ray_operator.controllers.rayservice.serve import entries
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.reconcile.wording import listing
from ray_operator.state.digests import exact_digest
from ray_operator.state.stored import ClusterRecord


class _Capacity(msgspec.Struct):
    target_capacity: Any = None


def scaled(config: ServeConfig, record: ClusterRecord) -> ServeConfig:
    """Returns the config to send to the cluster. It is `config` itself if the record scales nothing."""
    digest = scaled_digest(config.digest, record)
    if digest == config.digest and not record.additions:
        return config
    data: Json = msgspec.json.decode(config.json)
    for entry in entries.add_to(data, record.additions):
        least, block = record.min_replicas.get(entry.key), entry.options.get("autoscaling_config")
        if least is not None and entry.scaled_externally:
            entry.options["num_replicas"] = least
        elif least is not None and block and isinstance(block, dict):
            # Whenever a deployment's config changes, Ray goes back to `initial_replicas`, if there is one.
            block.pop("initial_replicas", None)
            block["min_replicas"] = least
            if entry.key in record.capped:
                block["max_replicas"] = max(least, 1)
    if record.capacity is not None and (capacity := target_capacity(config, record.capacity)) is not None:
        data["target_capacity"] = capacity
    return ServeConfig(msgspec.json.encode(data, order="sorted"), digest)


def scaled_digest(digest: str, record: ClusterRecord) -> str:
    """Returns the digest of the scaled config: the config's own, the capacity and the counts, with `+`."""
    failed = record.failed_surge
    no_surge = f"-{failed.code}" if failed and failed.config == digest else ""
    if record.capacity is None and not record.min_replicas and not no_surge:
        return digest
    # A count reaches a deployment that the config does not scale only once there is an addition for it.
    reached = [
        [code, name, each.instead_of]
        for code, added in sorted(record.additions.items())
        for name, each in sorted(added.items())
        if each.instead_of
    ]
    counts = exact_digest([record.min_replicas, record.capped, *reached])[:8] if record.min_replicas else ""
    return f"{digest}+{'' if record.capacity is None else record.capacity}+{counts}{no_surge}"


def unscaled_digest(digest: str) -> str:
    return digest.partition("+")[0]


def capacity_in(digest: str) -> int | None:
    """Returns the percentage that a config with this digest was scaled to, if any."""
    percent = digest.partition("+")[2].partition("+")[0]
    return int(percent) if percent.isdecimal() and len(percent) <= 3 else None


def new_capacity(before: str, after: str) -> int | None:
    """Returns the percentage, if these are the digests of one config and the later one has a new one."""
    same_config = unscaled_digest(before) == unscaled_digest(after)
    return capacity_in(after) if same_config and capacity_in(before) != capacity_in(after) else None


def is_sent(record: ClusterRecord) -> bool:
    """Whether the last config that Ray accepted was scaled as the record now says."""
    return record.sent_config == scaled_digest(unscaled_digest(record.sent_config), record)


def target_capacity(config: ServeConfig, percent: int | None) -> float | None:
    """Returns `percent` of the config's own capacity. None if it has none and `percent` is None too.

    It is also None for a capacity that Ray refuses, which is then sent as it is.
    """
    own = msgspec.json.decode(config.json, type=_Capacity).target_capacity
    if own is None:
        return percent
    try:
        own = float(own)
    except (TypeError, ValueError, OverflowError):
        return None
    if not 0 <= own <= 100:
        return None
    return float(own if percent is None else own * percent / 100)


def without_capacity(config: ServeConfig) -> ServeConfig:
    data: Json = msgspec.json.decode(config.json)
    data.pop("target_capacity", None)
    return as_config(msgspec.json.encode(data, order="sorted"))


def capacity_in_force(details: ServeDetails, record: ClusterRecord) -> int:
    """Returns the capacity that Ray has now, as a percentage of the config's own.

    Of a config that somebody else sent, such as KubeRay, the own capacity is taken to be 100.
    """
    if record.sent_config and record.deployed_hash == details.deployed_hash:
        percent = capacity_in(record.sent_config)
        return 100 if percent is None else percent
    return 100 if details.target_capacity is None else round(min(max(details.target_capacity, 0), 100))


def replicas_at(replicas: int, capacity: float | None) -> int:
    """Returns a replica count as Ray scales it: rounded half up, and zero only if either is zero."""
    if capacity is None:
        return replicas
    return max(1, math.floor(replicas * capacity / 100 + 0.5)) if replicas and capacity else 0


def missing_replicas(details: ServeDetails) -> list[str]:
    """Describes each deployment that runs fewer replicas than the config that Ray has requires."""
    return [
        f"{application}/{name} has {each.running} of {least}"
        for application, app in details.applications.items()
        for name, each in app.deployments.items()
        if each.running < (least := replicas_at(each.deployment_config.least, details.target_capacity))
    ]


def why_not_warm(
    details: ServeDetails, record: ClusterRecord, capacity: int, *, without: Collection[str] = ()
) -> str | None:
    """Returns why the cluster cannot take `capacity` percent of the traffic yet. None if it can.

    The applications named in `without` are not waited for.
    """
    if (in_force := capacity_in_force(details, record)) < capacity:
        return f"Ray has a target capacity of {in_force}%, and not yet {capacity}%"
    if not is_sent(record):
        return "the Serve config is being sent"
    awaited = {name: app for name, app in details.applications.items() if name not in without}
    details = msgspec.structs.replace(details, applications=awaited)
    if missing := missing_replicas(details):
        return f"replicas are starting: {listing(missing)}"
    # Just after a PUT, Ray has the new config but still lists the deployments of the one before.
    if deploying := [name for name, app in details.applications.items() if app.status != "RUNNING"]:
        return f"application {deploying[0]} is {details.applications[deploying[0]].status}"
    return None
