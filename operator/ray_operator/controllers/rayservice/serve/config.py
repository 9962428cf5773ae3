"""Decides which Serve config a cluster should run, when to send it, and when to roll it back.

The target cluster gets the spec's config. Any other cluster, and one on which the spec's config has failed,
gets its last good config. Either is scaled as the cluster's record says; see `scaling`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.events import Event
from controller_runtime.limits import doubling
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.clusters.records import with_proxy
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster, SendConfig
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import entries, last_good, scaling, updates
from ray_operator.controllers.rayservice.serve.removed_options import config_to_send_first
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.kube.kinds import SECRET
from ray_operator.rayclient.serve import (
    ServeDetails,
    has_config,
    ignored_options,
    rebuild_config,
    unreported_options,
    without_tracing,
    worst_application,
)
from ray_operator.reconcile.ownership import name_conflict
from ray_operator.reconcile.plan import Blocker, Part, Plan, RequeueAfter, Stuck
from ray_operator.reconcile.wording import listing
from ray_operator.state.stored import ClusterRecord, Rollback

_FIRST_DELAY, _LONGEST_DELAY = 1.0, 60.0
# Sending a config again cancels its build, so one that has worked before is given time.
_REBUILD_DELAY = 60.0
BEING_SENT = Blocker(ServiceReason.DEPLOYING, "the Serve config is being sent")


class ConfigPlan(NamedTuple):
    plan: Plan
    record: ClusterRecord
    ray_calls: Sequence[SendConfig]
    problem: Blocker | None
    """Why the spec's config is not running."""


def sync_config(
    ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord, desired: DesiredCluster | None
) -> ConfigPlan:
    """Decides which config to save and to send. `desired` is None unless this is the target cluster."""
    return _ConfigDecider(ctx, managed, record, desired).decide()


class _ConfigDecider:
    """Collects one `ConfigPlan`. It changes nothing but its own attributes."""

    def __init__(
        self,
        ctx: DecisionContext,
        managed: ManagedCluster,
        record: ClusterRecord,
        desired: DesiredCluster | None,
    ) -> None:
        self._ctx, self._managed, self._desired = ctx, managed, desired
        self._attempt = managed.serve.attempt
        self._last_good = last_good.read(managed.serve.secret, managed.cluster)
        self._record = record
        self._parts: list[Part] = []
        self._calls: list[SendConfig] = []

    def decide(self) -> ConfigPlan:
        problem = self._decide()
        return ConfigPlan(Plan.of(*self._parts), self._record, self._calls, problem)

    def _decide(self) -> Blocker | None:
        self._record_last_attempt()
        details, desired = self._managed.serve.details, self._desired
        if details is None:
            why = self._managed.serve.error or "Ray has not answered yet"
            return self._rolled_back() or Blocker(
                ServiceReason.RAY_UNREACHABLE, why, quote=self._managed.serve.quote
            )
        if self._attempt and self._attempt.outcome == "running":
            return self._rolled_back() or BEING_SENT
        if details.http_options:
            self._record = with_proxy(self._record, details.http_options)
        if desired and not self._record.sent_config:
            config = scaling.scaled(desired.config, self._record)
            if has_config(details, config):
                self._record = replace(
                    self._record, sent_config=config.digest, deployed_hash=details.deployed_hash
                )
        if desired and self._record.started_with is None:
            self._learn_start(desired)
        saved = self._save_running_config(details)
        if desired and not self._record.rollback:
            return self._deploy_desired(desired, details, may_send=saved)
        if saved:
            self._restore_last_good(details)
        return self._rolled_back()

    def _record_last_attempt(self) -> None:
        attempt, desired, record = self._attempt, self._desired, self._record
        if attempt and attempt.outcome == "accepted":
            record = replace(record, sent_config=attempt.digest, deployed_hash=attempt.deployed_hash)
        if desired and record.rollback and record.rollback.config_text_digest != desired.config_text_digest:
            record = replace(record, rollback=None)
        record = updates.without_failed_surge(desired.config, record) if desired else record
        is_of_spec = desired and attempt and attempt.text_digest == desired.config_text_digest
        if is_of_spec and attempt and attempt.outcome == "refused":
            cause = f"Ray refused it: {attempt.error}: {attempt.quote}"
            record = replace(record, rollback=Rollback(config_text_digest=attempt.text_digest, cause=cause))
        self._record = record

    def _learn_start(self, desired: DesiredCluster) -> None:
        """Notes the options of a cluster from an earlier release, at the first edit that changes them."""
        # The last good config of a cluster that KubeRay created may be rebuilt, and so lack them.
        if self._last_good and self._record.start_options_hash:
            running = unreported_options(self._last_good)
            if running != desired.unreported_options:
                self._record = replace(self._record, started_with=running)

    def _changed_since_start(self, options: Mapping[str, str]) -> list[str]:
        started = options if self._record.started_with is None else self._record.started_with
        return sorted(key for key in {*options, *started} if options.get(key) != started.get(key))

    def _ray_has(self, details: ServeDetails, digest: str) -> bool:
        """Whether this config was the last one sent, at any scale, and nothing has changed it in Ray."""
        sent = scaling.unscaled_digest(self._record.sent_config)
        return sent == digest and self._record.deployed_hash == details.deployed_hash

    def _ray_has_last_good(self, details: ServeDetails) -> bool:
        return self._last_good is not None and (
            details.deployed_hash == self._record.last_good_deployed_hash
            or self._ray_has(details, self._last_good.digest)
        )

    def _deploy_desired(
        self, desired: DesiredCluster, details: ServeDetails, *, may_send: bool
    ) -> Blocker | None:
        config, text_digest = desired.config, desired.config_text_digest
        if not self._ray_has(details, config.digest) or not scaling.is_sent(self._record):
            if may_send and not updates.awaits_build(self._ctx, config, self._record, details):
                self._send(config, text_digest)
            if self._attempt and self._attempt.outcome == "failed":
                message = f"the Serve config could not be sent: {self._attempt.error}"
                return Blocker(
                    ServiceReason.RAY_UNREACHABLE,
                    message,
                    stuck=Stuck.FOR_NOW,
                    quote=self._attempt.quote,
                )
            return BEING_SENT
        if without_surge := updates.after_failed_surge(self._ctx, self._managed, config, self._record):
            self._record = without_surge
            self._parts.append(RequeueAfter(0))
            return BEING_SENT
        if details.deploy_failed and self._last_good and self._last_good.digest != config.digest:
            return self._start_rollback(desired, details)
        if details.deploy_failed and self._edited_since_sent(desired):
            self._send(config, text_digest)
        elif details.deploy_failed and self._last_good:
            self._send(config, text_digest, at_least=_REBUILD_DELAY)
        if not details.all_running:
            return _why_not_running(details)
        unreported = self._changed_since_start(desired.unreported_options)
        if ignored := [*ignored_options(details, desired.start_options), *unreported]:
            message = (
                f"spec.serveConfigV2: Serve reads {listing(ignored)} only when it starts; "
                "edit a Pod template to get a new cluster"
            )
            self._parts.append(Blocker(ServiceReason.NOT_APPLIED, message))
        return None

    def _start_rollback(self, desired: DesiredCluster, details: ServeDetails) -> Blocker | None:
        """Stores the decision. The next reconcile sends the last good config."""
        failed = _why_not_running(details)
        rollback = Rollback(
            config_text_digest=desired.config_text_digest, cause=f"{failed.message}: {failed.quote}"
        )
        self._record = replace(self._record, rollback=rollback)
        note = (
            f"The Serve config failed on RayCluster {self._managed.name}, and is being rolled back; "
            "the UpToDate condition says why"
        )
        self._parts.append(Event("FailedToUpdateServeApplications", "Update", note, warning=True))
        return self._rolled_back(failed)

    def _edited_since_sent(self, desired: DesiredCluster) -> bool:
        """Whether the user has asked for another try by an edit, even one that changes no meaning."""
        if self._attempt:
            return self._attempt.text_digest != desired.config_text_digest
        service = self._ctx.service
        return service.status.observed_generation != service.metadata.generation

    def _restore_last_good(self, details: ServeDetails) -> None:
        if self._last_good is None:
            return
        capacity = scaling.target_capacity(self._last_good, self._record.capacity)
        if not scaling.is_sent(self._record) or (
            self._record.capacity is not None and details.target_capacity != capacity
        ):
            self._send(self._last_good, "")
        elif self._ray_has_last_good(details):
            if details.deploy_failed:
                self._send(self._last_good, "", at_least=_REBUILD_DELAY)
        elif self._desired or details.deploy_failed or not details.app_configs:
            self._send(self._last_good, "")

    def _save_running_config(self, details: ServeDetails) -> bool:
        """Returns False while the running config has yet to be saved, and so must not be replaced."""
        secret, cluster = self._managed.serve.secret, self._managed.cluster
        if not (self._managed.serve.secret_read and details.all_running):
            return True
        if (running := self._running_config(details)) is None:
            return True
        if self._last_good and self._last_good.digest == running.digest:
            self._record = replace(
                self._record, last_good_config=running.digest, last_good_deployed_hash=details.deployed_hash
            )
            return True
        if secret and not last_good.belongs_to_cluster(secret, cluster):
            self._parts.append(name_conflict(SECRET, secret))
            return True
        step = last_good.save(secret, cluster, running, keep=self._ctx.previous_config)
        self._parts.append(step)
        if step.key in self._ctx.observed.failing:
            return True
        self._parts.append(RequeueAfter(0))  # Secrets are not watched.
        return False

    def _running_config(self, details: ServeDetails) -> ServeConfig | None:
        """Returns the config that Ray runs. None if there is none, or somebody else deployed it."""
        if self._desired and self._ray_has(details, self._desired.config.digest):
            return self._desired.config
        if self._ray_has_last_good(details):
            return self._last_good
        record = self._record
        known = details.deployed_hash in (record.deployed_hash, record.last_good_deployed_hash)
        if not details.app_configs or not (known or not record.last_good_config):
            return None
        config = rebuild_config(details)
        if record.capacity is None:
            return config
        # The capacity in force is a step of the upgrade, and no part of the config.
        config = scaling.without_capacity(config)
        if not record.sent_config:
            found = replace(record, capacity=scaling.capacity_in_force(details, record))
            sent = scaling.scaled_digest(config.digest, found)
            self._record = replace(record, sent_config=sent, deployed_hash=details.deployed_hash)
        return config

    def _send(self, config: ServeConfig, text_digest: str, *, at_least: float = 0.0) -> None:
        """Sends the config, unless the same one was sent too recently."""
        self._prepare_for(config)
        attempt, config = self._attempt, scaling.scaled(config, self._record)
        if attempt and attempt.digest == config.digest:
            delay = max(doubling(_FIRST_DELAY, _LONGEST_DELAY, attempt.repeats), at_least)
            if (wait := attempt.ended_at + delay - self._ctx.observed.now) > 0:
                self._parts.append(RequeueAfter(wait))
                return
        details, options = self._managed.serve.details, unreported_options(config)
        if details and details.proxy_location is None:  # This config starts Serve.
            self._record = replace(self._record, started_with=options)
        elif "tracing_config" in self._changed_since_start(options):
            config = without_tracing(config)  # From 2.61, Ray would refuse the whole config.
        first = config_to_send_first(details, config) if details else None
        self._calls.append(SendConfig(self._managed.name, config, text_digest, first))

    def _prepare_for(self, config: ServeConfig) -> None:
        """Adds the surge that an edit needs, and forgets the additions for code that will not run again."""
        details, record = self._managed.serve.details, self._record
        # A takeover sends what KubeRay would have sent, which may be just what Ray has.
        if details is None or self._ray_has(details, config.digest) or self._ctx.owner.awaiting_edit:
            return
        earlier = config == self._last_good or config.digest == self._ctx.previous_config
        record = updates.with_surge(config, record, details, restoring=earlier)
        configs = map(entries.applications, (config, self._last_good or config))
        codes = {entries.code_key(app) for apps in (details.app_configs, *configs) for app in apps.values()}
        self._record = replace(record, additions={k: v for k, v in record.additions.items() if k in codes})

    def _restoring(self) -> bool:
        """Whether Ray is seen not to have the last good config in force yet."""
        details, record = self._managed.serve.details, self._record
        if details is None:
            return False
        has_it = details.deployed_hash == record.last_good_deployed_hash or self._ray_has(
            details, record.last_good_config
        )
        states = {app.status for app in details.applications.values()}
        return not has_it or bool(states & {"DEPLOYING", "DEPLOY_FAILED"})

    def _rolled_back(self, failed: Blocker | None = None) -> Blocker | None:
        """Says that the spec's config has failed, if it has. Without `failed`, it quotes the stored cause."""
        if self._desired is None or self._record.rollback is None:
            return None
        failed = failed or Blocker(
            ServiceReason.SERVE_CONFIG_FAILED, "it has failed", quote=self._record.rollback.cause
        )
        if self._record.last_good_config:
            failed = failed.adding(
                f"the last config that ran is {'being restored' if self._restoring() else 'kept'}"
            )
        return failed.about("spec.serveConfigV2").adding("edit it to try again")


def _why_not_running(details: ServeDetails) -> Blocker:
    """Describes the application in the worst state."""
    name, quote = worst_application(details)
    app = details.applications[name]
    message = f"application {name} is {app.status}"
    if app.status == "DEPLOY_FAILED":
        # A span has none of Ray's words, so this is its only hint at a wrong module.
        path = str((app.deployed_app_config or {}).get("import_path"))[:200]
        return Blocker(ServiceReason.SERVE_CONFIG_FAILED, f"{message} (import_path {path})", quote=quote)
    reason = ServiceReason.APPLICATION_UNHEALTHY if app.status == "UNHEALTHY" else ServiceReason.DEPLOYING
    return Blocker(reason, message, quote=quote)
