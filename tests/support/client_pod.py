"""A Pod from which end-to-end tests reach Services as an application would: by name, through kube-proxy."""

import itertools
import json
import textwrap
from dataclasses import dataclass

from tests.support.kube import condition
from tests.support.real_ray import RAY_IMAGE, token_header
from tests.support.waiting import eventually

_REQUEST = """
    import json, sys, urllib.error, urllib.request
    url, method, headers, body, timeout = json.loads(sys.argv[1])
    request = urllib.request.Request(url, body and body.encode(), headers or {}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=timeout) as reply:
            print(json.dumps([reply.status, reply.read().decode()]))
    except urllib.error.HTTPError as reply:
        print(json.dumps([reply.code, reply.read().decode()]))
    except Exception as error:
        print(json.dumps([None, repr(error)]))
"""


@dataclass(frozen=True)
class Reply:
    """When no answer came, `status` is None and `text` says why."""

    status: int | None
    text: str

    def json(self):
        assert self.status == 200, self
        return json.loads(self.text)


class ClientPod:
    name = "client"

    def __init__(self, kube, node=None):
        self._kube = kube
        self._numbers = itertools.count(1)
        container = {"name": "client", "image": RAY_IMAGE, "command": ["sleep", "infinity"]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0, "nodeName": node}
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": self.name}, "spec": spec})
        # The first use of the image with a registry is a download of gigabytes.
        eventually(lambda: condition(kube.get("Pod", self.name), "Ready")["status"], "True", timeout=900)

    def run(self, *command, stdin=""):
        return self._kube.exec(self.name, *command, stdin=stdin)

    def python(self, code, *arguments):
        """Run Python code to its end, and return what it printed."""
        return self.run("python", "-", *arguments, stdin=textwrap.dedent(code))

    def request(self, url, *, method="GET", headers=None, body=None, timeout=10):
        """Send one request on a new connection, with no retry."""
        return Reply(*json.loads(self.python(_REQUEST, json.dumps([url, method, headers, body, timeout]))))

    def dashboard(self, service, path, *, headers=None, **options):
        """Call the dashboard behind a head Service, with its cluster's token."""
        cluster = self._kube.get("Service", service)["spec"]["selector"]["ray.io/cluster"]
        headers = token_header(self._kube, cluster) | (headers or {})
        return self.request(f"http://{service}:8265{path}", headers=headers, **options)

    def start(self, code, *arguments):
        """Run Python code in the background."""
        return Script(self, f"/tmp/script-{next(self._numbers)}", textwrap.dedent(code), arguments)


class Script:
    """A program that runs in the client Pod and does not depend on a connection to it."""

    def __init__(self, pod, stem, code, arguments):
        self._pod = pod
        self._stem = stem
        launch = """
            cat >"$0.py"
            (python -u "$0.py" "$@" & echo $! >"$0.pid"; wait $! 2>&-; echo $? >"$0.exit") >"$0.out" 2>&1 &
            until [ -s "$0.pid" ]; do sleep 0.05; done
        """
        pod.run("sh", "-c", launch, stem, *arguments, stdin=code)

    def output(self):
        """Return what it has printed so far, on both streams."""
        return self._pod.run("cat", f"{self._stem}.out")

    def wait(self, timeout=120):
        """Wait for it to end by itself, and return its output."""
        eventually(lambda: self._pod.run("sh", "-c", 'cat "$0.exit" || true', self._stem), timeout=timeout)
        return self.output()

    def stop(self, timeout=120):
        """Send SIGTERM, wait for it to end, and return its output."""
        self._pod.run("sh", "-c", '[ -e "$0.exit" ] || kill "$(cat "$0.pid")" || true', self._stem)
        return self.wait(timeout)
