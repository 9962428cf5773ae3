"""The OpenTelemetry SDK behind `tracing`. Imported only when an exporter is configured."""

import asyncio
import logging
import threading
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from controller_runtime.spans import RecordingTracer, SpanData

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 2.0


class _GivenIds(IdGenerator):
    """The SDK takes a span's IDs only from a generator. This one has those of the span being exported."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class OtelTracer(RecordingTracer):
    def __init__(self, service_name: str, exporters: Sequence[str]) -> None:
        resource = Resource.create({SERVICE_NAME: service_name}).merge(OTELResourceDetector().detect())
        self._ids = _GivenIds()
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        for name in exporters:
            try:
                processor = BatchSpanProcessor(_exporter(name))
            except Exception as error:  # An exporter loads the plugins and files that its variables name.
                log.warning("cannot set up the %s exporter: %s; correct the OTEL_* variables", name, error)
            else:
                self._provider.add_span_processor(processor)
        self._tracer = self._provider.get_tracer("controller_runtime")

    def is_sampled(self, trace_id: int) -> bool:
        # The ratio samplers go by the ID alone, so every process decides alike about a trace.
        result = self._provider.sampler.should_sample(Context(), trace_id, "")
        return result.decision is Decision.RECORD_AND_SAMPLE

    def export(self, trace_id: int, span: SpanData) -> None:
        if not self.is_sampled(trace_id):
            return
        self._ids.trace_id, self._ids.span_id = trace_id, span.span_id
        parent = trace.NonRecordingSpan(_span_context(trace_id, span.parent_id))
        sent = self._tracer.start_span(
            span.name,
            trace.set_span_in_context(parent, Context()) if span.parent_id else Context(),
            kind=trace.SpanKind.CLIENT if span.is_client else trace.SpanKind.INTERNAL,
            attributes=span.attributes,
            links=[trace.Link(_span_context(*link)) for link in span.links],
            start_time=int(span.start * 1e9),
        )
        if span.error is not None:
            sent.set_status(trace.StatusCode.ERROR, span.error)
        sent.end(int(max(span.start, span.end) * 1e9))  # The clock may have been set back.

    async def shutdown(self) -> None:
        # Use a daemon thread, so that a hung collector blocks neither the event loop nor process exit.
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        await asyncio.to_thread(flush.join, _FLUSH_SECONDS)


def _span_context(trace_id: int, span_id: int) -> trace.SpanContext:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    return trace.SpanContext(trace_id, span_id, is_remote=False, trace_flags=sampled)


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        # One line for each span, since the log on standard output has one JSON object per line.
        return ConsoleSpanExporter(formatter=lambda span: f"{span.to_json(indent=None)}\n")
    if name == "zipkin":
        from opentelemetry.exporter.zipkin.json import ZipkinExporter

        return ZipkinExporter()
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter()
