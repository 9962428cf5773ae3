"""What the local cluster needs from the machine: root, and a few of Debian's packages."""

import os
import shutil
from pathlib import Path

from hack.paths import exclusive
from hack.process import ToolError, run, say

SYSTEM_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])

_PACKAGE_OF_PROGRAM = {
    "/usr/lib/podman/aardvark-dns": "aardvark-dns",
    "/usr/lib/podman/netavark": "netavark",
    "buildah": "buildah",
    "conmon": "conmon",
    "ip": "iproute2",
    "iptables": "iptables",
    "mmdebstrap": "mmdebstrap",
    "runc": "runc",
}
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def prepare() -> None:
    """Install the packages that are missing."""
    if os.geteuid() != 0:
        raise ToolError("a cluster needs Docker or Podman with a registry; start one, or run as root")
    with exclusive("apt"):
        missing = [p for name, p in _PACKAGE_OF_PROGRAM.items() if not shutil.which(name, path=SYSTEM_PATH)]
        missing += [] if _KEYRING.exists() else ["debian-archive-keyring"]
        if not missing:
            return
        if not shutil.which("apt-get"):
            raise ToolError(f"the local cluster needs these packages: {', '.join(missing)}")
        say(f"Installing {', '.join(missing)}")
        # One unreachable source fails the update, but the packages may be available from another.
        run("sh", "-c", "apt-get update || true")
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=quiet)
