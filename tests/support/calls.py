"""One request that passed through the proxy, in Kubernetes' terms."""

import json
import time

_WRITES = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_BOOKKEEPING = ("leases", "events", "selfsubjectaccessreviews")


class Call:
    """`status` and `reply` are the API server's own, and None until it answers (or if it never saw the call).

    `received` and `answered` are `time.monotonic()` values. `lines` holds what a watch has passed on.
    """

    def __init__(self, method, path, query, headers, body):
        self.method, self.path, self.query, self.headers, self.body = method, path, query, headers, body
        self.received = time.monotonic()
        self.answered = self.status = self.reply = None
        self.lines = []
        parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
        self.namespace = ""
        if len(parts) > 2 and parts[0] == "namespaces":
            self.namespace, parts = parts[1], parts[2:]
        self.resource, self.name, self.subresource = [*parts, "", "", ""][:3]
        if method in _WRITES:
            self.verb = _WRITES[method]
        else:
            self.verb = "watch" if query.get("watch") else "get" if self.name else "list"
        if self.verb == "create" and not self.name and body.startswith(b"{"):
            self.name = self.json.get("metadata", {}).get("name", "")

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def write(self):
        """Whether it asks to change something other than a Lease or an Event. An access review does not."""
        return (
            self.method in _WRITES
            and self.resource not in _BOOKKEEPING
            and self.subresource != "proxy"
            and "dryRun" not in self.query
        )

    @property
    def applied(self):
        return self.status is not None and self.status < 300

    def matches(self, verb=None, resource=None, name=None, where=None):
        target = f"{self.resource}/{self.subresource}"
        return (
            (verb in (None, self.verb) or (verb == "write" and self.write))
            and resource in (None, self.resource, target)
            and name in (None, self.name)
            and (where is None or bool(where(self)))
        )

    def __repr__(self):
        target = "/".join(filter(None, (self.resource, self.name, self.subresource))) or self.path
        return f"<{self.received:.3f} {self.verb} {target} {self.status}>"
