"""Merges the flags, the config file and the environment into the options of one operator process."""

import logging
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ray_operator.command import config_file, gates
from ray_operator.settings import BATCH_SCHEDULERS, VOLCANO, PodDefaults, Settings

# As in KubeRay, these come from the flags even with a config file.
_FLAGS_ONLY = (
    "kubeconfig",
    "webhook_addr",
    "feature_gates",
    "log_level",
    "log_stdout_encoder",
    "log_file_encoder",
)
# These flags hold unless the file has their key, so that adding a file never turns authentication off.
_FLAGS_UNLESS_IN_FILE = ("default_auth_mode", "collector_image")


@dataclass(frozen=True, kw_only=True)
class Options:
    kubeconfig: str | None = None
    watch_namespace: tuple[str, ...] = ()
    enable_leader_election: bool = True
    leader_election_namespace: str = ""
    metrics_addr: str = ":8080"
    probe_addr: str = ":8082"
    webhook_addr: str = ":9443"
    enable_metrics: bool = False
    use_kubernetes_proxy: bool = False
    reconcile_concurrency: int | None = None
    qps: float | None = None
    burst: int = 200
    log_level: int = logging.INFO
    log_file: str = ""
    log_stdout_encoder: str = "json"
    log_file_encoder: str = "json"
    feature_gates: tuple[tuple[str, bool], ...] = ()
    batch_scheduler: str = ""
    enable_batch_scheduler: bool = False
    default_auth_mode: Literal["token", "disabled"] | None = None
    collector_image: str = Settings.collector_image
    pod_defaults: PodDefaults = Settings.pod_defaults
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_flags(cls, flags: Namespace, read: Callable[[str], str] = config_file.read) -> "Options":
        """Build the options from the flags and the config file.

        `read` returns the text of the `--config` file. Raises FatalError if that file is invalid.
        """
        given = _known(_without_aliases(vars(flags)))
        if not getattr(flags, "config", ""):
            return cls(**given, warnings=tuple(_without_effect(vars(flags))))
        values, warnings = config_file.parse(read(flags.config), flags.config)
        warnings += _without_effect(values)
        values = {name: value for name, value in _known(values).items() if name not in _FLAGS_ONLY}
        kept = {name: given[name] for name in (*_FLAGS_ONLY, *_FLAGS_UNLESS_IN_FILE) if name in given}
        options = cls(**(kept | values))
        if ignored := [name for name, value in given.items() if getattr(options, name) != value]:
            keys = ", ".join(map(_camel, ignored))
            warnings.append(f"--config replaces the flags for {keys}; set those keys in {flags.config}")
        return replace(options, warnings=tuple(warnings))

    @property
    def scheduler(self) -> str:
        """The name of the batch scheduler in use. Empty for none, and for a name that is refused."""
        name = VOLCANO if self.enable_batch_scheduler else self.batch_scheduler
        return name if name in BATCH_SCHEDULERS else ""

    def settings(self, environ: Mapping[str, str]) -> Settings:
        return replace(
            Settings.from_environment(environ, self.pod_defaults),
            batch_scheduler=self.scheduler,
            enable_metrics=self.enable_metrics,
            use_kubernetes_proxy=self.use_kubernetes_proxy,
            default_auth_mode=self.default_auth_mode,
            collector_image=self.collector_image,
            gates=gates.switched_on(dict(self.feature_gates)),
        )

    def refusals(self, environ: Mapping[str, str]) -> list[str]:
        """Return a message for each setting that this operator does not support."""
        found = gates.refusals(dict(self.feature_gates))
        if self.batch_scheduler and self.enable_batch_scheduler:
            found.append("--enable-batch-scheduler cannot be set together with --batch-scheduler")
        elif self.batch_scheduler and not self.scheduler:
            known = ", ".join(BATCH_SCHEDULERS)
            found.append(f"--batch-scheduler={self.batch_scheduler} is not one of {known}")
        if environ.get("ENABLE_WEBHOOKS") == "true" and self.webhook_addr in ("", "0"):
            found.append(
                f"--webhook-addr={self.webhook_addr} leaves ENABLE_WEBHOOKS=true no port to serve on"
            )
        return found


def _without_aliases(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: value for name, value in flags.items() if value is not None},
        "feature_gates": tuple(flags.get("feature_gates", ())),
        "log_level": flags.get("zap_log_level", logging.DEBUG if flags.get("zap_devel") else logging.INFO),
        "log_stdout_encoder": flags.get("log_stdout_encoder") or flags.get("zap_encoder") or "json",
        "log_file_encoder": flags.get("log_file_encoder") or "json",
    }


def _without_effect(values: Mapping[str, Any]) -> list[str]:
    """Return a warning for each setting that only serves a feature gate which cannot be turned on."""
    gated = {
        "allowed_node_labels": ("allowedNodeLabels", "NodeLabelDelivery"),
        "enable_node_event_forwarder": ("nodeEventForwarder.enabled", "RayNodeEventForwarder"),
    }
    return [
        f"{key} has no effect, because the feature gate {gate} is not supported"
        for name, (key, gate) in gated.items()
        if values.get(name)
    ]


def _known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(Options) if field.name in values}


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
