"""Decides how an edit of the Serve config reaches a cluster that serves, without a gap.

Ray stops a replica before it starts the replacement, unless the deployment has `max_surge_percent`, which is
new in Ray 2.60. So an edit that restarts replicas is sent with that option, or else gets a new cluster. It
also gets one if the surge turns out to have no room, or the new code lacks one of the deployments.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ray_api.annotations import IN_PLACE, SERVE_UPDATES
from ray_api.meta import Json
from ray_api.rayservice import NEW_CLUSTER
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster
from ray_operator.controllers.rayservice.serve import entries, scaling
from ray_operator.controllers.rayservice.spec import upgrades_enabled
from ray_operator.kube.pod_health import ray_status
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.rayclient.serve import Deployment, ServeDetails
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import Addition, ClusterRecord, FailedSurge

REMEDY = f"to apply it in place and accept a gap, set the annotation {SERVE_UPDATES} to {IN_PLACE}"

_ACTOR_OPTIONS = ("ray_actor_options", "placement_group", "max_replicas_per_node", "gang_scheduling_config")
_JOINING_SECONDS = 60  # Within this time of its start, a worker has joined and Ray has used its room.


class Restart(NamedTuple):
    """A deployment whose replicas a config may replace."""

    application: str
    code: str
    """The application's `code_key` in that config."""
    name: str
    """Empty for all of an application's deployments, if their names are not known."""
    live: Deployment
    surge: object
    """Its `max_surge_percent` in that config, or None."""

    def __str__(self) -> str:
        return f"{self.application}/{self.name}".removesuffix("/")


def restarts(config: ServeConfig, record: ClusterRecord, details: ServeDetails) -> Iterator[Restart]:
    """Yields what this config would restart, in the applications that have a replica to lose."""
    for application, new in entries.applications(scaling.scaled(config, record)).items():
        if (old := details.app_configs.get(application)) is None:
            continue
        live = details.applications[application].deployments
        if live and not any(each.running for each in live.values()):
            continue
        changed = {
            name for name in entries.deployments(old) | entries.deployments(new) if _differs(name, old, new)
        }
        rebuilt = _code_version(old) != _code_version(new)
        # Ray lists no deployments during a build, or after one has failed, although their replicas serve.
        for name in live or _surged(record, old) or [""]:
            if rebuilt or name in changed or (changed and not name):
                surge = entries.deployments(new).get(name, {}).get("max_surge_percent")
                yield Restart(application, entries.code_key(new), name, live.get(name, Deployment()), surge)


def _code_version(app: Json) -> list[object]:
    """Returns what Ray compares to decide whether to build an application again. Older Rays compare less."""
    listed = entries.deployments(app).values()
    return [
        [app.get(key) or None for key in (*entries.CODE, "autoscaling_policy")],
        [block.get("policy") for each in listed if isinstance(block := each.get("autoscaling_config"), dict)],
        *(
            [each[key] for each in listed if key in each]
            for key in ("request_router_config", "deployment_actors")
        ),
    ]


def _differs(name: str, old: Json, new: Json) -> bool:
    """Whether the deployment's actors get other options."""
    before, after = (entries.deployments(app).get(name) for app in (old, new))
    # Ray adds `env_vars` to the runtime environment of each deployment that a config names.
    has_variables = isinstance(env := new.get("runtime_env"), dict) and "env_vars" in env
    if (before is None) != (after is None) and not has_variables:
        return True
    before, after = before or {}, after or {}
    return any(before.get(key) != after.get(key) for key in before | after if key.startswith(_ACTOR_OPTIONS))


def _surged(record: ClusterRecord, app: Json) -> list[str]:
    return [name for name, each in record.additions.get(entries.code_key(app), {}).items() if each.surge]


def _replaced_application(config: ServeConfig, details: ServeDetails) -> str | None:
    """Names an application that makes way for a new one. Ray takes its route away before it builds that."""
    old, new = details.app_configs, entries.applications(config)
    routes = [app.get("route_prefix", "/") for name, app in new.items() if name not in old]
    taken = [route for route in routes if route]
    gone = (name for name, app in old.items() if name not in new or app.get("route_prefix", "/") in taken)
    return next(gone, None) if routes else None


def _only_in_place(ctx: DecisionContext) -> bool:
    asked = ctx.service.metadata.annotations.get(SERVE_UPDATES) == IN_PLACE
    return asked or not upgrades_enabled(ctx.service, ctx.settings)


def fits(ctx: DecisionContext, name: str, record: ClusterRecord) -> bool:
    """Whether edits in place can bring the cluster to the spec, its Serve config included."""
    return bool(ctx.desired and ctx.desired.fits(record) and not why_new_cluster(ctx, name, record))


def why_new_cluster(ctx: DecisionContext, name: str, record: ClusterRecord) -> str | None:
    """Returns why the spec's Serve config is not to be sent to this cluster. None if it is, or may be."""
    desired, details = ctx.desired, ctx.clusters[name].serve.details
    if desired is None or _only_in_place(ctx) or not record.served or ctx.owner.awaiting_edit:
        return None
    config = desired.config
    if config.digest == record.last_good_config:
        return None
    if record.failed_surge and record.failed_surge.config == config.digest:
        return record.failed_surge.cause
    failed = record.rollback and record.rollback.config_text_digest == desired.config_text_digest
    if details is None or failed or config.digest == scaling.unscaled_digest(record.sent_config):
        return None
    if replaced := _replaced_application(config, details):
        return f"Ray would stop serving application {replaced} before its successor runs"
    return _why_gap(ctx, list(restarts(config, record, details)), details)


def _why_gap(ctx: DecisionContext, found: list[Restart], details: ServeDetails) -> str | None:
    if _are_being_built(found, details):
        return None
    if found and ctx.service.metadata.annotations.get(SERVE_UPDATES) == NEW_CLUSTER:
        return (
            f"it restarts the replicas of {listing([*map(str, found)])}, and {SERVE_UPDATES} is {NEW_CLUSTER}"
        )
    if gaps := [str(each) for each in found if not (details.can_surge and _keeps_a_replica(each))]:
        how = "without max_surge_percent" if details.can_surge else "before 2.60"
        return f"Ray {how} stops the replicas of {listing(gaps)} before their replacements run"
    return None


def _keeps_a_replica(restart: Restart) -> bool:
    """Whether Ray 2.60 or later leaves a replica running, even if no new one starts."""
    if restart.surge != 0:
        return bool(restart.name)
    live = restart.live
    return max(int(live.deployment_config.rolling_update_percentage * live.running), 1) < live.running


def _are_being_built(found: list[Restart], details: ServeDetails) -> bool:
    return any(
        not each.name and details.applications[each.application].status == "DEPLOYING" for each in found
    )


def awaits_build(
    ctx: DecisionContext, config: ServeConfig, record: ClusterRecord, details: ServeDetails
) -> bool:
    """Whether the edit must wait until Ray lists the deployments that it restarts."""
    known = config.digest in (record.last_good_config, scaling.unscaled_digest(record.sent_config))
    if known or not record.served or _only_in_place(ctx):
        return False
    return _are_being_built(list(restarts(config, record, details)), details)


def is_called_off(ctx: DecisionContext, name: str, record: ClusterRecord) -> bool:
    """Whether a Serve edit needed a new cluster, and the spec now leaves no reason to finish that upgrade."""
    desired, details = ctx.desired, ctx.clusters[name].serve.details
    if not (desired and record.outgrown and desired.fits(record)):
        return False
    if _only_in_place(ctx) or desired.config.digest == record.last_good_config:
        return True
    return bool(details and fits(ctx, name, record) and not any(restarts(desired.config, record, details)))


def with_surge(
    config: ServeConfig, record: ClusterRecord, details: ServeDetails, *, restoring: bool
) -> ClusterRecord:
    """Returns the record with a surge for each deployment that the config restarts.

    `restoring` says that the config is the one from before the edit that Ray has.
    """
    failed = record.failed_surge and record.failed_surge.config == config.digest
    if failed or not (record.served and details.can_surge):
        return record
    for each in list(restarts(config, record, details)):
        # The edit may have added deployments, which the earlier code lacks. A failed build replaced none.
        replaced = each.live.replicas and each.name in _surged(record, details.app_configs[each.application])
        if each.name and (replaced or not restoring):
            addition = record.additions.get(each.code, {}).get(each.name, Addition())
            percent = min(each.live.deployment_config.max_surge_percent, 100) or entries.SURGE_PERCENT
            added = entries.with_addition(
                record.additions, each.code, each.name, replace(addition, surge=percent)
            )
            record = replace(record, additions=added)
    return record


def after_failed_surge(
    ctx: DecisionContext, managed: ManagedCluster, config: ServeConfig, record: ClusterRecord
) -> ClusterRecord | None:
    """Returns the record that gives up the surge, if that is what keeps Ray from deploying the config."""
    details = managed.serve.details
    if details is None or config.digest == record.last_good_config:
        return None
    grows = not _only_in_place(ctx) and any(_is_joining(pod, ctx.observed.now) for pod in managed.pods.active)
    for application, app in entries.applications(config).items():
        if (live := details.applications.get(application)) is None:
            continue
        for name in _surged(record, app):
            if name not in entries.deployments(app) and f"Deployment '{name}' does not exist" in live.message:
                cause = f"the new code has no deployment {application}/{name}, which Ray would stop at once"
            elif not grows and live.deployments.get(name, Deployment()).lacks_room_to_surge:
                cause = f"there is no room to start a replica of {application}/{name} beside the old ones"
            else:
                continue
            failed = FailedSurge(config=config.digest, code=entries.code_key(app), cause=cause)
            return replace(record, failed_surge=failed)
    return None


def without_failed_surge(config: ServeConfig, record: ClusterRecord) -> ClusterRecord:
    """Returns the record of a cluster that is to run this config, even if that has to be without a surge."""
    if (failed := record.failed_surge) is None or failed.config != config.digest:
        return replace(record, failed_surge=None)
    return replace(
        record, additions={code: each for code, each in record.additions.items() if code != failed.code}
    )


def _is_joining(pod: Pod, now: float) -> bool:
    ray = ray_status(pod)
    return not (ray and ray.state.running and now - seconds(ray.state.running.started_at) >= _JOINING_SECONDS)


def describe(config: ServeConfig, record: ClusterRecord, details: ServeDetails | None) -> tuple[str, bool]:
    """Returns what `plan` says that an edit in place does, and whether requests may be lost."""
    if details is None:
        return "Ray may restart replicas", True
    found = list(restarts(config, record, details))
    removed = details.app_configs.keys() - entries.applications(config).keys()
    if gone := _replaced_application(config, details) or min(removed, default=None):
        return f"Ray stops serving application {gone}", True
    if not found:
        return "no replica restarts", False
    percents = [each.surge for each in found if each.name and isinstance(each.surge, int) and each.surge]
    if not details.can_surge or len(percents) < len(found):
        return f"Ray stops the replicas of {listing([*map(str, found)])} before their replacements run", True
    spare = [
        f"{math.ceil(each.live.target_num_replicas * percent / 100)} more of {each}"
        for each, percent in zip(found, percents, strict=True)
    ]
    room = listing(spare)
    return f"Ray starts each new replica before it stops an old one, which needs room for {room}", False
