"""The process under measurement: an operator, or the bare client."""

import re
import signal
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from hack.process import Daemon, ToolError, free_port

_STOP_SECONDS = 60
_CONTROL_PLANE = ("etcd", "kube-apiserver")


def expand(command: Sequence[str], kubeconfig: Path) -> list[str]:
    """Fill in `{kubeconfig}`, and another free loopback address for each `{address}`."""
    filled = (word.replace("{kubeconfig}", str(kubeconfig)) for word in command)
    return [re.sub(r"\{address\}", lambda _: f"127.0.0.1:{free_port()}", word) for word in filled]


def control_plane_cpu_seconds() -> float:
    """Return the CPU time of etcd and the API server, which hardly depends on other load on the machine."""
    return _cpu_seconds(each for each in psutil.Process().children() if each.name() in _CONTROL_PLANE)


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, processes))


class Subject:
    """The measured process, started on construction.

    Its figures include its child processes, so the command may be a wrapper.
    """

    def __init__(self, command: Sequence[str], kubeconfig: Path, log: Path) -> None:
        self.command = command
        self.kubeconfig = kubeconfig
        self._log = log
        self.start()

    def start(self) -> None:
        command = expand(self.command, self.kubeconfig)
        try:
            self.daemon = Daemon(command, self._log, env={"KUBECONFIG": str(self.kubeconfig)})
        except OSError as error:
            raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None

    def stop(self) -> None:
        """Stop the process with SIGTERM, as a Deployment rollout does, so that an operator can release its
        lease.
        """
        self.daemon.send_signal(signal.SIGTERM)
        try:
            self.daemon.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{self.daemon.name} still ran {_STOP_SECONDS} s after SIGTERM") from None
        finally:
            self.daemon.kill()

    def cpu_seconds(self) -> float:
        return _cpu_seconds(self._processes())

    def memory_mib(self) -> float:
        return sum(int(process.memory_info().rss) for process in self._processes()) / 2**20

    def _processes(self) -> list[psutil.Process]:
        self.daemon.raise_if_exited()
        root = psutil.Process(self.daemon.pid)
        return [root, *root.children(recursive=True)]
