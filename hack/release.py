"""The last release, taken from git history, for the upgrade test and the benchmark."""

import sys
import tempfile
from pathlib import Path

from hack.paths import REPO, cache_dir, exclusive
from hack.process import ToolError, run

COMMIT = "3cfa5bee31bed04c854d5ae364dbb03ef20ca1c9"
SOURCE_ROOTS = ("operator", "api")

# The checkout is installed in the same environment, so the process checks whose packages it has found.
_LAUNCHER = """
import sys
from pathlib import Path

sys.path[:0] = roots = {roots!r}
from ray_operator.cli import main

for package in ("controller_runtime", "ray_api", "ray_operator"):
    file = __import__(package).__file__
    if str(Path(file).parents[1]) not in roots:
        sys.exit(f"{{package}} was imported from {{file}}, which is not part of the release")
sys.exit(main())
"""


def checkout() -> Path:
    """Return a folder in the cache with the release's files. Safe to call from many processes."""
    folder = cache_dir() / "releases" / COMMIT
    with exclusive("releases"):
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _export(Path(scratch)).rename(folder)
    return folder


def command() -> list[str]:
    """Return the release's `ray-operator` command. It runs on the libraries that today's code uses."""
    roots = [str(checkout() / root) for root in SOURCE_ROOTS]
    return [sys.executable, "-c", _LAUNCHER.format(roots=roots)]


def _export(scratch: Path) -> Path:
    archive = scratch / "release.tar"
    try:
        run("git", "archive", "--prefix=release/", f"--output={archive}", COMMIT, cwd=REPO)
    except ToolError as error:
        raise ToolError(
            f"cannot read release {COMMIT[:7]} from git history; in a shallow clone, "
            f"run `git fetch --unshallow` first\n{error}"
        ) from None
    run("tar", "--extract", f"--file={archive}", cwd=scratch)
    return scratch / "release"
