"""Runs `ray-operator` in a fork of a process that has its modules, since loading them is most of a start."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


class ForkedOperator:
    """Stands in for the `Daemon` of an `Operator`."""

    def __init__(self, arguments, log, env):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, log, os.environ | env), daemon=True)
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
        assert self.exit_code is not None, f"the operator did not exit within {timeout} s"
        return self.exit_code

    def kill(self):
        self.send_signal(signal.SIGKILL)
        return self.wait(60)


def _run(arguments, log, env):
    from ray_operator.cli import main

    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    sys.exit(main(arguments))


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
