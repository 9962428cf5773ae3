"""Tracing spans. Until `install` is called, they are no-ops and OpenTelemetry is not imported."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from controller_runtime.spans import Attributes, RecordingTracer, Span, SpanData

log = logging.getLogger(__name__)

_EXPORTERS = ("otlp", "zipkin", "console")
_UNRECORDED = nullcontext(Span())
_tracer: RecordingTracer | None = None


def install(service_name: str, environ: Mapping[str, str] = os.environ) -> None:
    """Start exporting if the standard OTEL_* variables name an exporter or an endpoint.

    It never raises. If the SDK refuses a variable, its error is logged and the operator runs without tracing.
    """
    global _tracer
    if not (exporters := _chosen_exporters(environ)):
        return
    if "otlp" in exporters:
        _warn_about_protocol(environ)
    try:
        from controller_runtime.otel import OtelTracer

        _tracer = OtelTracer(service_name, exporters)
    except Exception as error:  # The SDK reads its variables, and loads plugins, even while it is imported.
        log.warning("tracing is off: %s; correct the OTEL_* variables", error)


async def shutdown() -> None:
    if _tracer:
        await _tracer.shutdown()


def _chosen_exporters(environ: Mapping[str, str]) -> list[str]:
    named = dict.fromkeys(name.strip() for name in environ.get("OTEL_TRACES_EXPORTER", "").lower().split(","))
    if "none" in named or environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    for name in named:
        if name and name not in _EXPORTERS:
            log.warning("ignoring OTEL_TRACES_EXPORTER=%s; use %s or none", name, ", ".join(_EXPORTERS))
    if known := [name for name in named if name in _EXPORTERS]:
        return known
    if environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        return ["otlp"]
    return ["zipkin"] if environ.get("OTEL_EXPORTER_ZIPKIN_ENDPOINT") else []


def _warn_about_protocol(environ: Mapping[str, str]) -> None:
    for name in ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"):
        if protocol := environ.get(name, "").strip().lower():
            if protocol != "http/protobuf":
                log.warning(
                    "ignoring %s=%s and sending http/protobuf; "
                    "the endpoint must be the collector's HTTP port, usually 4318",
                    name,
                    protocol,
                )
            return


def enabled() -> bool:
    return _tracer is not None


def root_span(name: str, attributes: Attributes, links: Sequence[Span] = ()) -> AbstractContextManager[Span]:
    return _tracer.root(name, attributes, links) if _tracer else _UNRECORDED


def client_span(method: str, path: str, *, name: str | None = None) -> AbstractContextManager[Span]:
    """Return a child span for one HTTP call. Nothing is recorded outside a root span."""
    if _tracer is None:
        return _UNRECORDED
    attributes = {"http.request.method": method, "url.path": path}
    return _tracer.child(name or f"{method} {_resource_in(path)}", attributes)


def export(trace_id: int, span: SpanData) -> None:
    """Send a span that is not a part of a reconcile, such as one that covers many."""
    if _tracer:
        _tracer.export(trace_id, span)


def trace_id() -> str | None:
    """Return the ID of the current trace, if it is sampled. The reconcile is then exported."""
    return _tracer.trace_id() if _tracer else None


def _resource_in(path: str) -> str:
    """Return the resource and subresource of an API path, without the object's name."""
    parts = path.partition("/namespaces/")[2].split("/")
    return "/".join(parts[1:4:2]) or path
