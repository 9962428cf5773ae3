"""A Podman of our own, whose storage is in the cache and whose network namespace has no uplink.

Debian's package is only unpacked. Installed, it would be taken for an engine that can reach a registry.
"""

import hashlib
import resource
import shlex
import tempfile
from pathlib import Path

from hack.local import system
from hack.paths import cache_dir, exclusive
from hack.process import run
from hack.tools import program

# cgroup v1 weighs all nodes together against each process outside them, and each of those has 1024 shares.
_CPU_SHARES = 8 * 1024


def launcher() -> Path:
    """Return the path of the command, which works after `set_up`."""
    return _home() / "bin" / "podman"


def set_up() -> None:
    """Install Podman and create its network namespace, unless they are there."""
    system.prepare()
    with exclusive("podman"):
        if not _unpacked().exists():
            _home().mkdir(parents=True, exist_ok=True)
            with exclusive("apt"), tempfile.TemporaryDirectory() as folder:
                run("apt-get", "download", "podman", cwd=Path(folder))
                run("dpkg-deb", "--extract", *Path(folder).glob("*.deb"), _home())
        if not _network().exists():
            _write_configuration()
            Path("/lib/modules").mkdir(exist_ok=True)  # kind mounts it in each node.
            _ip("netns", "add", _name())
            _ip("-netns", _name(), "link", "set", "lo", "up")
        if (cpu := Path("/sys/fs/cgroup/cpu")).exists():
            (cpu / _name()).mkdir(exist_ok=True)
            (cpu / _name() / "cpu.shares").write_text(str(_CPU_SHARES))


def tear_down_if_idle() -> None:
    """Delete the network namespace, unless another cluster runs or is starting in it."""
    with exclusive("podman"):
        if not any((cache_dir() / "clusters").glob("local-*")):
            _ip("netns", "delete", _name())


def _write_configuration() -> None:
    # Without CAP_SYS_RESOURCE, Podman cannot raise the limits as it would by default.
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    (_home() / "containers.conf").write_text(f"""
        [containers]
        default_ulimits = ["nofile={files}:{files}", "nproc=32768:32768"]
        pids_limit = 0
        log_driver = "k8s-file"
        http_proxy = false
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        lock_type = "file"
        runtime = "{program("runc")}"
        tmp_dir = "/run/{_name()}/podman"
        [network]
        network_backend = "netavark"
        network_config_dir = "{_home() / "networks"}"
    """)
    variables = shlex.join([f"CONTAINERS_CONF={_home() / 'containers.conf'}", f"PATH={system.SYSTEM_PATH}"])
    storage = (
        f"--root={_home() / 'storage'}",
        f"--runroot=/run/{_name()}/storage",
        "--storage-driver=overlay",
    )
    launcher().parent.mkdir(exist_ok=True)
    launcher().write_text(f"""#!/bin/sh
        export {variables}
        [ "$1" != run ] || {{ shift; set -- run --cgroup-parent=/{_name()} "$@"; }}
        exec {shlex.join(["nsenter", f"--net={_network()}", str(_unpacked()), *storage])} "$@"
    """)
    launcher().chmod(0o755)


def _ip(*arguments: str) -> None:
    run("ip", *arguments, env={"PATH": system.SYSTEM_PATH})


def _home() -> Path:
    return cache_dir() / "podman"


def _unpacked() -> Path:
    return _home() / "usr" / "bin" / "podman"


def _name() -> str:
    """Return the name of the network namespace and the cgroup. Each cache has its own."""
    return f"ray-operator-{hashlib.sha256(bytes(cache_dir())).hexdigest()[:8]}"


def _network() -> Path:
    return Path("/run/netns", _name())
