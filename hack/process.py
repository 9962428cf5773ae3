"""Start other programs, wait for them, and make sure that none outlives us."""

import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class ToolError(Exception):
    """A failure whose message is all that the user needs."""


def run_main(main: Callable[[], None]) -> None:
    """Run a command's entry point, turning expected failures into one message and an exit code."""
    try:
        main()
    except ToolError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def run(
    *command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    """Run a program to its end and return its output. `env` adds to our own environment."""
    try:
        done = subprocess.run(
            command, input=stdin, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise ToolError(f"{command[0]} is not installed") from None
    if done.returncode != 0:
        said = (done.stdout[-2000:] + done.stderr[-4000:]).strip()
        raise ToolError(f"`{shlex.join(map(str, command))}` exited with {done.returncode}:\n{said}")
    return done.stdout


def succeeds(*command: str | Path, env: Mapping[str, str] | None = None) -> bool:
    try:
        run(*command, env=env)
    except ToolError:
        return False
    return True


def wait_until(condition: Callable[[], object], what: str, *, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise ToolError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(0.1)


_handed_out: set[int] = set()


def free_port() -> int:
    """Return an unused loopback port.

    It lies below the kernel's ephemeral range, where an outgoing connection could take it before its
    server starts, or while that server restarts.
    """
    while True:
        port = random.SystemRandom().randrange(12000, 30000)
        if port in _handed_out:
            continue
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        _handed_out.add(port)
        return port


class Daemon:
    """A background program that writes to a log file and ends when this process does, even by SIGKILL."""

    def __init__(self, command: Command, log: Path, *, env: Mapping[str, str] | None = None) -> None:
        self.name = Path(command[0]).name
        self.log = log
        # The guard leads a process group and kills it once our end of its pipe closes. Linux's
        # parent-death signal would follow the starting thread rather than the process.
        self._guard = subprocess.Popen(
            ["sh", "-c", "trap '' HUP; read _; kill -9 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                process_group=self._guard.pid,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def wait(self, timeout: float) -> int:
        return self._process.wait(timeout)

    def kill(self) -> int:
        """End the program and its descendants at once, and return its exit code."""
        self._process.kill()
        if self._guard.returncode is None:
            self._guard.communicate()
        return self._process.wait()

    def raise_if_exited(self) -> None:
        if self.exit_code is not None:
            tail = self.log.read_text(errors="replace")[-3000:]
            raise ToolError(f"{self.name} exited with {self.exit_code}; the end of {self.log}:\n{tail}")

    def wait_until(self, condition: Callable[[], object], what: str, *, timeout: float = 120) -> None:
        """Wait for a condition, but fail at once, showing the log, if the program exits."""

        def holds() -> object:
            self.raise_if_exited()
            return condition()

        wait_until(holds, f"{what} (see {self.log})", timeout=timeout)
