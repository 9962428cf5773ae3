"""The operator's flags, which are the same as KubeRay's. Flags that were not given are absent when parsed."""

import argparse
import logging
import math
from collections.abc import Callable

from ray_operator.command import gates, parsing
from ray_operator.settings import BATCH_SCHEDULERS, Settings

ENCODERS = ("json", "console")
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR, "panic": logging.CRITICAL}
_TIME_ENCODINGS = ("epoch", "millis", "nano", "iso8601", "rfc3339", "rfc3339nano")
_DESCRIPTION = """\
Runs the operator for ray.io/v1 RayClusters, RayServices, RayJobs and RayCronJobs.

other commands:
  ray-operator plan    check manifests, or see what the operator would change in a cluster
  ray-operator crds    print the CustomResourceDefinitions, for `kubectl apply -f -`"""


def parser() -> parsing.Parser:
    flags = parsing.Parser(
        "ray-operator",
        _DESCRIPTION,
        commands=("plan", "crds"),
        usage="ray-operator [FLAGS] | plan ... | crds",
        argument_default=argparse.SUPPRESS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = flags.add_argument
    add("--version", action="store_true", help="print the version and exit")
    add("--config", metavar="FILE", help="a Configuration file, which replaces most flags")

    add("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, the service account, ~/.kube/config")
    add("--watch-namespace", type=parsing.namespaces, metavar="A,B", help="default: all namespaces")
    flags.add_switch("--enable-leader-election", help="act only while holding the lease (default: true)")
    add(
        "--leader-election-namespace",
        type=parsing.namespace,
        metavar="NAME",
        help="default: the Pod's namespace",
    )
    add("--metrics-addr", metavar="HOST:PORT", help="for /metrics (default: :8080; 0 turns it off)")
    add(
        "--health-probe-bind-address",
        dest="probe_addr",
        metavar="HOST:PORT",
        help="for /healthz and /readyz (default: :8082; 0 turns it off)",
    )
    add(
        "--webhook-addr",
        metavar="HOST:PORT",
        help="for the webhooks, with ENABLE_WEBHOOKS=true (default: :9443)",
    )
    flags.add_switch("--enable-metrics", help="add the kuberay_* series to /metrics")
    flags.add_switch("--use-kubernetes-proxy", help="reach Ray through the API server, not by Pod IP")
    add("--batch-scheduler", metavar="NAME", help=f"one of {', '.join(BATCH_SCHEDULERS)}")
    add("--reconcile-concurrency", type=_count, metavar="N", help="concurrent reconciles for each kind")
    add("--qps", type=_rate, metavar="N", help="API server requests per second (default: no limit)")
    add("--burst", type=_count, metavar="N", help="size of a burst above --qps (default: 200)")

    add(
        "--default-auth-mode",
        type=lambda text: _one_of("token", "disabled")(text) or None,
        metavar="MODE",
        help="token or disabled, for new clusters without authOptions (default: as their Ray has it)",
    )
    add(
        "--collector-image",
        type=lambda text: parsing.image(text) or None,
        metavar="IMAGE",
        help=f"for history server collectors that name none (default: {Settings.collector_image})",
    )

    add("--log-file-path", dest="log_file", metavar="FILE", help="also log to this file, and rotate it")
    add("--log-stdout-encoder", type=_one_of(*ENCODERS), metavar="FORMAT", help="json (default) or console")
    add("--log-file-encoder", type=_one_of(*ENCODERS), metavar="FORMAT", help="json (default) or console")
    add("--zap-log-level", type=_level, metavar="LEVEL", help="debug, info (default), error or panic")
    add("--zap-encoder", type=_one_of(*ENCODERS), metavar="FORMAT", help="same as --log-stdout-encoder")
    flags.add_switch("--zap-devel", help="same as --zap-log-level=debug")

    add("--feature-gates", type=gates.parse, action="extend", metavar="A=BOOL,B=BOOL", help="KubeRay's gates")
    flags.add_switch("--enable-batch-scheduler", help="deprecated: same as --batch-scheduler=volcano")
    flags.add_switch("--forced-cluster-upgrade", help="no effect")
    add("--allowed-node-labels", metavar="A,B", help="no effect")
    flags.add_switch("--enable-node-event-forwarder", help="no effect")
    for name in ("sources", "reasons", "types"):
        add(f"--node-event-forwarder-{name}", metavar="A,B", help="no effect")
    add("--zap-stacktrace-level", type=_one_of("info", "error", "panic"), metavar="LEVEL", help="no effect")
    add("--zap-time-encoding", type=_one_of(*_TIME_ENCODINGS), metavar="FORMAT", help="no effect")
    return flags


def _one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        # KubeRay treats an empty value as the default.
        if text and text.lower() not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text.lower()

    return choose


def _count(text: str) -> int | None:
    """Parse a whole number. As in the config file, 0 selects the default."""
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 999999999")
    return int(text) or None


def _rate(text: str) -> float | None:
    """Parse --qps. As in client-go, a negative rate means no limit."""
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not math.isfinite(rate):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number")
    return rate if rate > 0 else None


def _level(text: str) -> int:
    """Parse --zap-log-level. zap also accepts a verbosity number, where 1 or more means debug."""
    if text.isdecimal() and text.strip("0"):
        return logging.DEBUG
    return _LEVELS[_one_of(*_LEVELS)(text) or "info"]
