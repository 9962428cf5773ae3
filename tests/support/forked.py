"""Runs `ray-operator` in a fork of a process that has its modules, since loading them is most of a start."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def run_forked(*arguments):
    """Run the command to its end, and return what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        with contextlib.ExitStack() as stack:
            command = ForkedCommand(list(map(str, arguments)), output, errors, {})
            stack.callback(command.kill)
            code = command.wait(300)
        return subprocess.CompletedProcess(arguments, code, output.read_text(), errors.read_text())


class ForkedCommand:
    """Stands in for a `Daemon`. It appends to the files `output` and `errors`."""

    def __init__(self, arguments, output, errors, env):
        given = (arguments, output, errors, os.environ | env)
        self._process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def exit_code(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.exit_code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout):
        self._process.join(timeout)
        assert self.exit_code is not None, f"the command did not exit within {timeout} s"
        return self.exit_code

    def kill(self):
        self.send_signal(signal.SIGKILL)
        return self.wait(60)


def _run(arguments, output, errors, env):
    from ray_operator.cli import main

    os.environ.clear()
    os.environ.update(env)
    for stream, path in ((sys.stdout, output), (sys.stderr, errors)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    sys.exit(main(arguments))


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
