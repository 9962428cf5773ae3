"""A loopback trace collector that decodes OTLP/HTTP, for a client to export to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(message):
    """A span's or a resource's attributes as a dict."""
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in message.attributes}


class Collector:
    """A context manager. `posts` holds `(path, body)` pairs. With `hang`, it never answers."""

    def __init__(self, *, hang=False):
        self.posts = []
        self._answering = threading.Event()
        if not hang:
            self._answering.set()
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                collector.posts.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
                collector._answering.wait()
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client may leave before it is answered.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._answering.set()
        self._server.shutdown()
        self._server.server_close()

    def batches(self):
        bodies = [body for path, body in list(self.posts) if path == "/v1/traces"]
        return [
            batch for body in bodies for batch in ExportTraceServiceRequest.FromString(body).resource_spans
        ]

    def spans(self, name=None):
        spans = [span for batch in self.batches() for scope in batch.scope_spans for span in scope.spans]
        return [span for span in spans if name in (None, span.name)]
