"""The cluster for the demo and the end-to-end tests: kind where a container engine runs, else our own.

`python -m hack.clusters NAME` removes the one of that name.
"""

import argparse
import os
import shutil
from pathlib import Path

from hack.local.cluster import LocalCluster
from hack.paths import cache_dir
from hack.process import ToolError, run, run_main, say, succeeds
from hack.tools import program


class KindCluster:
    def __init__(self, name: str) -> None:
        self.name = f"ray-operator-{name}"
        self.folder = cache_dir() / "clusters" / f"kind-{name}"
        self.kubeconfig = self.folder / "kubeconfig"

    def is_up(self) -> bool:
        return self.kubeconfig.exists() and self.name in run(program("kind"), "get", "clusters").split()

    def up(self) -> None:
        if not self.is_up():
            say("Starting a kind cluster")
            self.reset_folder()
            self._kind("create", "cluster", f"--kubeconfig={self.kubeconfig}", "--wait=5m")

    def reset_folder(self) -> None:
        """A cluster that was deleted by other means leaves its record of loaded images behind."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def down(self) -> None:
        if self.folder.exists():
            self._kind("delete", "cluster", f"--kubeconfig={self.kubeconfig}")
            shutil.rmtree(self.folder)

    def load_image(self, archive: Path) -> None:
        self._kind("load", "image-archive", archive)

    def _kind(self, *arguments: str | Path) -> None:
        run(program("kind"), *arguments, f"--name={self.name}")


Cluster = KindCluster | LocalCluster


def choose(name: str) -> Cluster:
    """Return the sort of cluster that $CLUSTER names, or else the one that suits this machine."""
    match os.environ.get("CLUSTER") or ("kind" if running_engine() else "local"):
        case "kind":
            return KindCluster(name)
        case "local":
            return LocalCluster(name)
        case other:
            raise ToolError(f"CLUSTER={other} is neither kind nor local")


def running_engine() -> str | None:
    """Return docker if it answers, or else podman. One that hangs is not running."""
    return next((engine for engine in ("docker", "podman") if succeeds(engine, "info", timeout=60)), None)


def remove(name: str) -> None:
    """Remove the cluster of that name, of either sort, with its folder. There need not be one."""
    if name in ("", ".", "..") or "/" in name:
        raise ToolError(f"{name!r} cannot name a cluster; give a name such as e2e or demo, not a path")
    KindCluster(name).down()
    LocalCluster(name).down()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.clusters", description=__doc__)
    parser.add_argument("name", metavar="NAME", help="e2e or demo")
    remove(parser.parse_args().name)


if __name__ == "__main__":
    run_main(main)
