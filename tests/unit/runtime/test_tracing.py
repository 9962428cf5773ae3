"""Which OTEL_* variables turn tracing on, and what that loads. Each case has a process of its own."""

import json
import os
import subprocess
import sys

import pytest

# No span is recorded, so nothing is ever sent to an endpoint.
SCRIPT = """
import sys
from controller_runtime import lean_imports
lean_imports.defer_generated_client()
from controller_runtime import manager, tracing
tracing.install("unit")
parts = {part for name in sys.modules if name.startswith("opentelemetry") for part in name.split(".")}
print(*sorted(parts & {"opentelemetry", "otlp", "zipkin", "grpc"}))
"""
URL = "http://127.0.0.1:1"


def outcome(variables):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    env = plain | {f"OTEL_{name}": value for name, value in variables.items()}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], env=env, text=True).strip()


@pytest.mark.long
@pytest.mark.parametrize(
    ("variables", "loaded"),
    [
        ({}, ""),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "TRACES_EXPORTER": "none"}, ""),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "SDK_DISABLED": "true"}, ""),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": URL}, "opentelemetry otlp"),
        ({"EXPORTER_ZIPKIN_ENDPOINT": URL}, "opentelemetry zipkin"),
    ],
)
def test_only_the_configured_exporter_is_imported(variables, loaded):
    assert outcome(variables) == loaded


ONE_SPAN = """
import asyncio, logging, sys
from controller_runtime import tracing
logging.basicConfig(stream=sys.stderr, format="%(message)s")
tracing.install("unit")
with tracing.root_span("one", {"a": "b"}):
    pass
asyncio.run(tracing.shutdown())
"""


def traced(variables, script=ONE_SPAN):
    """Run the script. Return the names of the spans that were printed, and the log."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    env = plain | {f"OTEL_{name}": value for name, value in variables.items()}
    done = subprocess.run([sys.executable, "-c", script], env=env, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["name"] for line in done.stdout.splitlines()], done.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("variables", "loaded"),
    [
        ({"TRACES_EXPORTER": "otlp, Zipkin"}, "opentelemetry otlp zipkin"),
        ({"TRACES_EXPORTER": "jaeger"}, ""),
        ({"TRACES_EXPORTER": "jaeger", "EXPORTER_ZIPKIN_ENDPOINT": URL}, "opentelemetry zipkin"),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "EXPORTER_OTLP_PROTOCOL": "grpc"}, "opentelemetry otlp"),
    ],
)
def test_each_known_exporter_is_used_and_the_rest_is_ignored(variables, loaded):
    assert outcome(variables) == loaded


@pytest.mark.parametrize(
    ("variables", "spans", "complaint"),
    [
        ({"TRACES_EXPORTER": "jaeger,console"}, ["one"], "ignoring OTEL_TRACES_EXPORTER=jaeger"),
        ({"SPAN_ATTRIBUTE_COUNT_LIMIT": "many"}, [], "tracing is off: OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        ({"BSP_MAX_QUEUE_SIZE": "100"}, [], "cannot set up the console exporter: max_export_batch_size"),
    ],
)
def test_a_bad_variable_is_logged_and_the_process_goes_on(variables, spans, complaint):
    exported, log = traced({"TRACES_EXPORTER": "console"} | variables)
    assert exported == spans and complaint in log


def test_an_exporter_that_cannot_be_set_up_costs_neither_the_process_nor_the_others():
    spans, log = traced(
        {
            "TRACES_EXPORTER": "otlp,console",
            "EXPORTER_OTLP_ENDPOINT": URL,
            "EXPORTER_OTLP_PROTOCOL": "grpc",
            "PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER": "absent",
        }
    )
    assert spans == ["one"]
    assert "ignoring OTEL_EXPORTER_OTLP_PROTOCOL=grpc" in log and "cannot set up the otlp exporter" in log


RECONCILES = """
import asyncio, contextlib, contextvars
from controller_runtime import tracing
tracing.install("unit")

def call(method, status=200):
    with tracing.client_span(method, "/", name=method) as span:
        span.set_http_status(status)

def reconcile(name, act, trace_id=1):
    with tracing.root_span(name, {}) as span:
        span.drop_if_idle()
        span.move(trace_id, 7)
        call("GET", 503)
        return act(span)

def cancel(span):
    raise asyncio.CancelledError

reconcile("idle", lambda span: None)
with contextlib.suppress(asyncio.CancelledError):
    reconcile("idle until the operator stops", cancel)
reconcile("writes", lambda span: call("PATCH"))
reconcile("fails", lambda span: span.fail("why"))
reconcile("logs", lambda span: tracing.trace_id())
reconcile("writes later", lambda span: contextvars.copy_context()).run(call, "PUT")
assert reconcile("not sampled", lambda span: call("PATCH") or tracing.trace_id(), 2**64 - 1) is None
asyncio.run(tracing.shutdown())
"""


def test_only_reconciles_that_did_something_are_exported_and_a_trace_is_sampled_whole():
    sampling = {"TRACES_SAMPLER": "parentbased_traceidratio", "TRACES_SAMPLER_ARG": "0.5"}
    spans, _ = traced({"TRACES_EXPORTER": "console", **sampling}, RECONCILES)
    assert spans == ["writes", "GET", "PATCH", "fails", "GET", "logs", "GET", "writes later", "GET", "PUT"]


def test_with_no_exporter_the_operator_loads_nothing_for_tracing():
    script = """
import sys
import ray_operator.command.run, ray_operator.controllers.startup, ray_operator.controllers.registry
print([name for name in sys.modules if name.startswith(("opentelemetry", "ray_operator.traces"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
