"""Start other programs, wait for them, and make sure that none outlives us."""

import contextlib
import fcntl
import functools
import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

import psutil

from hack.paths import cache_dir

Command = Sequence[str | Path]
T = TypeVar("T")

ENDED = "(ended)"

_log: ContextVar[Path | None] = ContextVar("log", default=None)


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


def say(text: str) -> None:
    """Print a progress message to standard error."""
    print(text, file=sys.stderr, flush=True)


def run(
    *command: str | Path,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> str:
    """Run a program to completion and return its output. `env` is added to our own environment.

    Raises ToolError if the program is missing, fails, or runs longer than `timeout` seconds.
    """
    shown = shlex.join(map(str, command))
    try:
        with _output(shown) as output, _output() as errors:
            done = subprocess.run(
                command,
                input=stdin,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                timeout=timeout,
                stdout=output or subprocess.PIPE,
                stderr=errors or subprocess.PIPE,
                text=True,
            )
            printed = _text_of(output) if output else done.stdout
            complaints = _text_of(errors) if errors else done.stderr
    except subprocess.TimeoutExpired:
        raise ToolError(
            f"`{shown}` did not end within {timeout:g} s; check that the server it calls is responding"
        ) from None
    except FileNotFoundError:
        raise ToolError(f"{command[0]} is not installed") from None
    if done.returncode != 0:
        said = (printed[-2000:] + complaints[-4000:]).strip()
        raise ToolError(f"`{shown}` exited with {done.returncode}:\n{said}")
    return printed


@contextlib.contextmanager
def logging_to(log: Path) -> Iterator[None]:
    """During the block, `run` appends each command to this file, its output as it arrives, and `ENDED`."""
    token = _log.set(log)
    try:
        yield
    finally:
        _log.reset(token)


@contextlib.contextmanager
def _output(command: str = "") -> Iterator[IO[bytes] | None]:
    """Yield a file for one of a program's streams that is copied to the log, or None if there is no log."""
    if (path := _log.get()) is None:
        yield None
        return
    with TemporaryFile("a+b") as output, path.open("ab", buffering=0) as log:
        log.write(f"$ {command}\n".encode() if command else b"")
        ended = threading.Event()
        copier = threading.Thread(target=_copy, args=(output, log, ended), daemon=True)
        copier.start()
        try:
            yield output
        finally:
            ended.set()
            copier.join()
            log.write(f"{ENDED}\n".encode() if command else b"")


def _copy(output: IO[bytes], log: IO[bytes], ended: threading.Event) -> None:
    position, last_time = 0, False
    while not last_time:
        last_time = ended.wait(0.2)
        while chunk := os.pread(output.fileno(), 2**16, position):
            position += log.write(chunk)


def _text_of(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")


def succeeds(*command: str | Path, cwd: Path | None = None, timeout: float | None = None) -> bool:
    try:
        run(*command, cwd=cwd, timeout=timeout)
    except ToolError:
        return False
    return True


def wait_until(condition: Callable[[], T], what: str, *, timeout: float = 120, interval: float = 0.1) -> T:
    """Return the condition's first true value. After `timeout` seconds, raise a ToolError naming `what`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise ToolError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(interval)
    return value


_handed_out: set[int] = set()


def free_port() -> int:
    """Return an unused loopback port.

    The port is below the kernel's ephemeral range. Within that range, an outgoing connection could take it
    before its server starts, or while that server restarts.
    """
    while True:
        port = random.SystemRandom().randrange(12000, 30000)
        if port not in _handed_out and _reserve(port) and is_free(port):
            _handed_out.add(port)
            return port


def _reserve(port: int) -> bool:
    """Return whether no other live process was handed this port. Its server may not be listening just now."""
    try:
        fcntl.lockf(_reservations(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
    except OSError:
        return False
    return True


@functools.cache
def _reservations() -> int:
    """Return the open file in which each process locks one byte for each of its ports."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    return os.open(cache_dir() / "ports.lock", os.O_RDWR | os.O_CREAT, 0o600)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


class Daemon:
    """A background program that logs to a file and is killed when this process exits, even on SIGKILL."""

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
        try:
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env={**os.environ, **(env or {})},
                    process_group=self._guard.pid,
                )
        except OSError:
            self._guard.communicate()
            raise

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
            raise ToolError(f"{self.name} exited with {self.exit_code}; {_tail(self.log)}")

    def wait_until(self, condition: Callable[[], object], what: str, *, timeout: float = 120) -> None:
        """Wait for a condition, but fail at once, showing the log, if the program exits."""

        def holds() -> object:
            self.raise_if_exited()
            return condition()

        wait_until(holds, f"{what} (see {self.log})", timeout=timeout)


class Detached:
    """A background program that keeps running after we exit.

    Later commands find it by the files at `stem`.
    """

    def __init__(self, stem: Path) -> None:
        self.log = stem.with_suffix(".log")
        self._record = stem.with_suffix(".pid")

    def start(
        self, command: Command, *, env: Mapping[str, str] | None = None, pass_fds: Sequence[int] = ()
    ) -> None:
        with self.log.open("wb") as output:
            started = psutil.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                cwd=self.log.parent,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        self._record.write_text(_identity(started.pid))

    @property
    def pid(self) -> int | None:
        """The process ID, or None if the program is not running."""
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            record = self._record.read_text()
            pid = int(record.split()[0])
            if record == _identity(pid) and _is_alive(psutil.Process(pid)):
                return pid
        return None

    def kill(self) -> None:
        """End the program and its descendants, and wait for that."""
        if (pid := self.pid) is None:
            return
        try:
            root = psutil.Process(pid)
            processes = [root, *root.children(recursive=True)]
        except psutil.NoSuchProcess:
            return
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: not any(map(_is_alive, processes)), f"process {pid} to end")

    def remove(self) -> None:
        self.kill()
        for path in (self.log, self._record):
            path.unlink(missing_ok=True)

    def wait_until(self, condition: Callable[[], object], what: str, *, timeout: float = 120) -> None:
        """Wait for a condition, but fail at once, showing the log, if the program exits."""

        def holds() -> object:
            if self.pid is None:
                raise ToolError(f"{what} did not start; {_tail(self.log)}")
            return condition()

        wait_until(holds, f"{what} (see {self.log})", timeout=timeout)


def _identity(pid: int) -> str:
    """Return a unique identity for a process. IDs are reused, so it includes the start time."""
    started = psutil.Process(pid).create_time() - psutil.boot_time()
    return f"{pid} {started:.2f}"


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _tail(log: Path) -> str:
    return f"the end of {log}:\n{log.read_text(errors='replace')[-3000:]}"
