"""Which OTEL_* variables turn tracing on, and what that loads. Each case has a process of its own."""

import os
import subprocess
import sys

import pytest

# No span is recorded, so nothing is ever sent to an endpoint.
SCRIPT = """
import sys
from controller_runtime import lean_imports
lean_imports.defer_generated_client()
from controller_runtime import errors, manager, tracing
try:
    tracing.install("unit")
except errors.FatalError as error:
    print(error)
else:
    parts = {part for name in sys.modules if name.startswith("opentelemetry") for part in name.split(".")}
    print(*sorted(parts & {"opentelemetry", "otlp", "zipkin", "grpc"}))
"""
URL = "http://127.0.0.1:1"


def outcome(variables):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    env = plain | {f"OTEL_{name}": value for name, value in variables.items()}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], env=env, text=True).strip()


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


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"TRACES_EXPORTER": "jaeger"}, "use otlp, zipkin or none"),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "EXPORTER_OTLP_PROTOCOL": "grpc"}, "use http/protobuf"),
    ],
)
def test_an_unsupported_setting_names_the_remedy(variables, remedy):
    assert remedy in outcome(variables)
