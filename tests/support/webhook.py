"""A mutating admission webhook on loopback, for the objects of one namespace."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hack.certificates import write_self_signed
from tests.support.waiting import eventually

_PROBE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "webhook-probe"}}


@contextlib.contextmanager
def mutating_webhook(kube, folder, resource, mutate):
    """Apply the JSON patch `mutate(object)` to each create and update of a resource, such as "pods".

    Yields the list of the requests so far that were patched and were no dry run.
    """
    patched = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            if request["resource"]["resource"] != resource:
                patch = [{"op": "add", "path": "/data", "value": {"seen": "yes"}}]
            elif (patch := mutate(request["object"])) and not request["dryRun"]:
                patched.append(request)
            response = {"uid": request["uid"], "allowed": True}
            if patch:
                response |= {"patchType": "JSONPatch", "patch": _base64(json.dumps(patch).encode())}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": response}).encode())

        def log_message(self, *_):
            pass

    key, certificate = folder / "webhook.key", folder / "webhook.crt"
    write_self_signed(certificate, key, addresses=["127.0.0.1"], names=[])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": _base64(certificate.read_bytes()),
        }
        kube.create(_configuration(kube.namespace, resource, client))
        try:
            eventually(lambda: "data" in kube.create(_PROBE, dry_run=True))
            yield patched
        finally:
            kube.delete("MutatingWebhookConfiguration", kube.namespace)
            eventually(lambda: "data" not in kube.create(_PROBE, dry_run=True))
            server.shutdown()


def _configuration(namespace, resource, client):
    rule = {"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}
    webhook = {
        "name": "mutate.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": client,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"resources": [resource, "configmaps"]}],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [webhook],
    }


def _base64(data):
    return base64.b64encode(data).decode()
