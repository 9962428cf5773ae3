"""Validates a RayService's spec, and computes what depends on the spec alone. It runs once for each edit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ray_api import rayservice, unknown_fields
from ray_api.annotations import MAX_ERROR_PERCENT, max_error_percent
from ray_api.duration import parse_duration
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_api.queries import is_incremental
from ray_api.queueing import queue_warnings
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_api.serve_config import ServeConfig, convert_serve_config
from ray_api.validation import cluster_warnings, service_warnings, validate_service
from ray_api.validation.incremental import incremental_warnings
from ray_api.validation.serve_schema import repeated_key_warnings
from ray_operator.controllers.rayservice.clusters.hashes import (
    Path,
    can_update_in_place,
    in_place_fields,
    in_place_hashes,
    key_of,
    upgrade_hashes,
)
from ray_operator.rayclient.serve import start_options, unreported_options
from ray_operator.reconcile.takeover import spec_digest
from ray_operator.resources.gated_fields import gate_problem, needing_a_gate
from ray_operator.resources.pods.auth_mode import WITH_TOKEN, default_mode
from ray_operator.settings import Settings
from ray_operator.state.digests import exact_digest
from ray_operator.state.stored import ClusterRecord

_AUTH_MODE = key_of(("spec", "authOptions", "mode"))
_INCREMENTAL_GATE = "RayServiceIncrementalUpgrade"
_SECONDS_TO_JUDGE = 30  # Ray reports its counters every 10 s, and the first report is only a baseline.


@dataclass(frozen=True, slots=True, kw_only=True)
class DesiredCluster:
    """What a valid spec asks of a cluster."""

    upgrade_hashes: tuple[str, ...]
    in_place_fields: Mapping[Path, Any]
    in_place_hashes: dict[str, str]
    config: ServeConfig
    config_text_digest: str
    """A digest of `serveConfigV2` as text, so that even a new comment retries a config that failed."""
    start_options: Json
    unreported_options: dict[str, str]
    has_token_by_default: bool
    replaces: str = ""
    """The cluster to copy, while this describes that one and not the spec. See `eviction`."""

    @property
    def start_options_hash(self) -> str:
        return exact_digest(self.start_options)[:8]

    def fits(self, record: ClusterRecord) -> bool:
        """Whether edits in place can bring the cluster to this spec."""
        return can_update_in_place(record.upgrade_hashes, self.upgrade_hashes) and self.fits_auth_of(record)

    def is_run_by(self, record: ClusterRecord) -> bool:
        """Whether the cluster has this version: these Pod templates, and this Serve config."""
        return self.fits(record) and record.last_good_config == self.config.digest

    def fits_auth_of(self, record: ClusterRecord) -> bool:
        """Whether `mode: disabled` is as the cluster has it, or makes no difference to its Pods."""
        return not self.has_token_by_default or (_AUTH_MODE in record.in_place_hashes) == (
            _AUTH_MODE in self.in_place_hashes
        )

    def fits_start_of(self, record: ClusterRecord) -> bool:
        """Whether the cluster's Serve has these options, of those that it reads only at its start."""
        same_reported = record.start_options_hash in ("", self.start_options_hash)
        return same_reported and record.started_with in (None, self.unreported_options)


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidatedSpec:
    digest: str
    """Changes with every edit by the user."""
    problems: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    desired: DesiredCluster | None = None
    """None when there are problems."""


def validate(service: RayService, settings: Settings) -> ValidatedSpec:
    metadata, spec = service.metadata, service.spec
    digest = spec_digest(spec, metadata.annotations)
    gated = needing_a_gate(spec.ray_cluster_config, "spec.rayClusterConfig", settings)
    if is_incremental(spec) and _INCREMENTAL_GATE not in settings.gates:
        gated.append(gate_problem("spec.upgradeStrategy.type", _INCREMENTAL_GATE))
    if problems := [*gated, *validate_service(service)]:
        return ValidatedSpec(digest=digest, problems=problems)
    config = convert_serve_config(spec.serve_config_v2)
    fields = in_place_fields(spec.ray_cluster_config, metadata.labels, metadata.annotations)
    cluster = RayCluster(metadata=metadata, spec=spec.ray_cluster_config)
    desired = DesiredCluster(
        upgrade_hashes=upgrade_hashes(spec.ray_cluster_config),
        has_token_by_default=default_mode(cluster, settings) in WITH_TOKEN,
        in_place_fields=fields,
        in_place_hashes=in_place_hashes(fields),
        config=config,
        config_text_digest=exact_digest(spec.serve_config_v2),
        start_options=start_options(config),
        unreported_options=unreported_options(config),
    )
    warnings = [*unknown_fields.warnings(spec), *_own_warnings(service)]
    return ValidatedSpec(digest=digest, warnings=warnings, desired=desired)


def all_warnings(service: RayService) -> list[Problem]:
    """Returns the service's own warnings, and those that its clusters would get."""
    inner = cluster_warnings(service.spec.ray_cluster_config, service.metadata.annotations)
    moved = [Problem(each.field.replace("spec", "spec.rayClusterConfig", 1), each.message) for each in inner]
    return [*_own_warnings(service), *repeated_key_warnings(service.spec.serve_config_v2), *moved]


def _own_warnings(service: RayService) -> Iterator[Problem]:
    yield from (*service_warnings(service.spec), *incremental_warnings(service), *queue_warnings(service))
    delay, strategy = service.spec.ray_cluster_deletion_delay_seconds, service.spec.upgrade_strategy
    upgrades = not (strategy and strategy.type == rayservice.NO_UPGRADE)
    is_watched = upgrades and max_error_percent(service.metadata.annotations) < 100
    if is_watched and delay is not None and delay < _SECONDS_TO_JUDGE:
        yield Problem(
            "spec.rayClusterDeletionDelaySeconds",
            f"is {delay}, so the old cluster may be deleted before a release's errors are counted, and then "
            f"nothing is rolled back; use {_SECONDS_TO_JUDGE} or more, or set {MAX_ERROR_PERCENT} to 100",
        )


def upgrades_enabled(service: RayService, settings: Settings) -> bool:
    strategy = service.spec.upgrade_strategy
    return strategy.type != rayservice.NO_UPGRADE if strategy and strategy.type else settings.zero_downtime


def duration(service: RayService, annotation: str) -> float | None:
    """Returns the annotation in seconds. None if it is absent or is no duration, which validation reports."""
    with suppress(ValueError):
        if (seconds := parse_duration(service.metadata.annotations.get(annotation, ""))) >= 0:
            return seconds
    return None
