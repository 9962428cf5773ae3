"""A control group for each cluster's Pods. Kubelets that shared one would kill each other's."""

import contextlib
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
# Version 1 weighs the group as a whole against each process outside it, which has 1024.
_CPU_SHARES = 8 * 1024


def _hierarchies() -> list[Path]:
    if (_ROOT / "cgroup.controllers").exists():
        return [_ROOT]
    return [path.parent for path in _ROOT.glob("*/cgroup.procs")]


def create(name: str) -> None:
    for hierarchy in _hierarchies():
        (hierarchy / name).mkdir(exist_ok=True)
        if (shares := hierarchy / name / "cpu.shares").exists():
            shares.write_text(str(_CPU_SHARES))


def remove(name: str) -> None:
    """Remove the group and those below it, but leave any that still holds a process."""
    for hierarchy in _hierarchies():
        folders = [path.parent for path in (hierarchy / name).rglob("cgroup.procs")]
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()
