"""The preStop hook of a RayService's head. It runs under the user's Python, not in the operator.

It keeps Ray running while the operator starts a cluster to replace this one. It returns once the head
Service is gone, as that goes with the cluster, or the operator has let the head go, or time is up.
"""

import contextlib
import socket
import sys
import time
from pathlib import Path

# The cluster's DNS server may be evicted too, so its silence means nothing at first.
SILENCE_SECONDS = 60
# DNS caches an answer, so the first question waits until a deleted cluster has lost its Service.
PAUSE_SECONDS = 1.5


def runs_serve() -> bool:
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes().startswith(b"ray::ServeController"):
                return True
    return False


def main(seconds: str, head_service: str, let_go: str) -> None:
    deadline, resolved, denials = time.monotonic() + int(seconds), time.monotonic(), 0
    if not runs_serve():
        return
    while denials < 2 and time.monotonic() < min(deadline, resolved + SILENCE_SECONDS):
        time.sleep(PAUSE_SECONDS)
        if Path(let_go).exists():
            return
        try:
            socket.getaddrinfo(head_service.rstrip(".") + ".", None)
            resolved, denials = time.monotonic(), 0
        except socket.gaierror as error:
            denials += error.errno != socket.EAI_AGAIN


if __name__ == "__main__":
    main(*sys.argv[1:])
