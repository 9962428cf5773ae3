"""Control planes that all tests of a run share, started when a test first asks for one.

pytest's main process owns them, so they outlive any one xdist worker. Workers ask it over a socket.
"""

import contextlib
import json
import socket
import socketserver
import tempfile
import threading
import traceback
from pathlib import Path

from hack.controlplane import ControlPlane
from tests.support.planes import CRD_SETS, Plane


class PlaneHost:
    """Starts each named control plane at most once, and stops them all on `close`."""

    def __init__(self):
        self._stack = contextlib.ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="planes-")))
        self._locks = {name: threading.Lock() for name in CRD_SETS}
        self._replies = {}
        self.address = str(self._folder / "socket")
        self._server = socketserver.ThreadingUnixStreamServer(self.address, self._answer)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._stack.close()

    def _answer(self, connection, *_):
        with connection.makefile() as lines:
            name = lines.readline().strip()
        with self._locks[name]:
            if name not in self._replies:
                self._replies[name] = self._start(name)
        connection.sendall(json.dumps(self._replies[name]).encode() + b"\n")

    def _start(self, name):
        try:
            self._stack.enter_context(ControlPlane(self._folder / name, crds=CRD_SETS[name]()))
            Plane(self._folder / name).install_operator_rbac()
        except Exception:
            return {"error": traceback.format_exc()}
        return {"folder": str(self._folder / name)}


def request_plane(address, name):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(name.encode() + b"\n")
        with connection.makefile() as lines:
            reply = json.loads(lines.readline())
    if "error" in reply:
        raise RuntimeError(f"the control plane {name!r} did not start:\n{reply['error']}")
    return Plane(reply["folder"])
