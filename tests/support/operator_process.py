"""The real `ray-operator` command, run as a subprocess."""

import contextlib
import json
import signal
import sys
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from hack.process import Daemon, free_port, wait_until
from tests.support.forked import ForkedCommand
from tests.support.loopback import fetch

COMMAND = Path(sys.executable).with_name("ray-operator")


class Operator:
    """One operator process, which may be stopped and started again. Its log accumulates.

    `flags` come last on the command line. `flags` and `env` may be changed between starts. With
    `forked` it starts sooner, but `command` and the variables that Python reads at its start have no effect.
    """

    def __init__(
        self, kubeconfig, namespace, log_path, *, flags=(), env=None, leader_election=False, forked=False
    ):
        self.kubeconfig = kubeconfig
        self.namespace = namespace
        self.log_path = log_path
        self.flags = list(flags)
        self.env = dict(env or {})
        self.leader_election = leader_election
        self.forked = forked
        self.command = [COMMAND]
        self.metrics_port = free_port()
        self.probe_port = free_port()
        self._daemon = None

    def start(self, *, wait=True):
        """Start the process and, with `wait`, return once /readyz passes."""
        assert not self.running, "the operator is already running"
        self.kill()
        arguments = [
            f"--kubeconfig={self.kubeconfig}",
            f"--watch-namespace={self.namespace}",
            f"--metrics-addr=127.0.0.1:{self.metrics_port}",
            f"--health-probe-bind-address=127.0.0.1:{self.probe_port}",
            f"--enable-leader-election={str(self.leader_election).lower()}",
            f"--leader-election-namespace={self.namespace}",
            *self.flags,
        ]
        if self.forked:
            self._daemon = ForkedCommand(arguments, self.log_path, self.log_path, self.env)
        else:
            self._daemon = Daemon([*self.command, *arguments], self.log_path, env=self.env)
        if wait:
            wait_until(self._is_ready, f"the operator (see {self.log_path})", timeout=60)
        return self

    def _is_ready(self):
        assert self.running, f"the operator exited with {self._daemon.exit_code}:\n{self.log()[-3000:]}"
        return self.probe("/readyz") == 200

    def stop(self, timeout=45):
        """Send SIGTERM and return the exit code."""
        self.send_signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        if self._daemon:
            self._daemon.kill()

    def restart(self, *, graceful=True):
        if graceful:
            self.stop()
        self.kill()
        return self.start()

    def send_signal(self, number):
        self._daemon.send_signal(number)

    def wait(self, timeout=45):
        return self._daemon.wait(timeout)

    @property
    def pid(self):
        return self._daemon.pid

    @property
    def running(self):
        return self._daemon is not None and self._daemon.exit_code is None

    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    @contextlib.contextmanager
    def without_tracebacks(self):
        """Fail if the block logs an exception. Yields a function that returns the block's part of the log."""
        start = len(self.log())

        def logged():
            return self.log()[start:]

        yield logged
        assert "Traceback" not in logged(), logged()

    def log_records(self):
        records = []
        for line in self.log().splitlines():
            with contextlib.suppress(ValueError):
                records.append(json.loads(line))
        return records

    def probe(self, path):
        """Return the status code of a probe, or None when nothing answers."""
        try:
            return fetch(self.probe_port, path).status_code
        except requests.RequestException:
            return None

    def metrics_text(self):
        return fetch(self.metrics_port, "/metrics").text

    def metrics(self):
        """Return every sample; each has `name`, `labels` and `value`."""
        return [s for family in text_string_to_metric_families(self.metrics_text()) for s in family.samples]

    def metric(self, metric, /, **labels):
        """Return the sum of the series that have this name and these labels; 0 when there is none."""
        return sum(s.value for s in self.metrics() if s.name == metric and labels.items() <= s.labels.items())

    def writes(self):
        """Return how many API writes this process has sent, those of Events and the Lease included."""
        requests_ = [s for s in self.metrics() if s.name == "rest_client_requests_total"]
        return sum(s.value for s in requests_ if s.labels["method"] != "GET")
