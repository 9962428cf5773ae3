"""Chooses the kind cluster for the demo and the end-to-end tests: with a registry, or sealed without one.

`python -m hack.clusters NAME` removes the one of that name.
"""

import argparse
import os

from hack.kind import NODE_IMAGE, PROVIDER, KindCluster
from hack.local.cluster import LocalCluster
from hack.process import ToolError, run_main, say, succeeds


def choose(name: str) -> KindCluster:
    """Return the sort of cluster that $CLUSTER names, or else the one that suits this machine."""
    sort, local = os.environ.get("CLUSTER", ""), LocalCluster(name)
    if sort not in ("", "kind", "local"):
        raise ToolError(f"CLUSTER={sort} is neither kind nor local")
    if sort == "local" or (not sort and local.is_up()) or not (engine := _engine_for_kind()):
        return local
    return KindCluster(name, engine) if sort == "kind" or _gets_node_image(engine) else local


def wanted_nodes() -> int | None:
    """Return the number of nodes that $NODES asks for, if it is set."""
    if not (nodes := os.environ.get("NODES")):
        return None
    if not nodes.isdecimal() or int(nodes) < 1:
        raise ToolError(f"NODES={nodes} is not a number of nodes; give 1 or more, as in NODES=3")
    return int(nodes)


def running_engine() -> str | None:
    """Return docker if it answers, or else podman. One that hangs is not running."""
    return next((engine for engine in ("docker", "podman") if succeeds(engine, "info", timeout=60)), None)


def _engine_for_kind() -> str | None:
    return os.environ.get(PROVIDER) or running_engine()


def _gets_node_image(engine: str) -> bool:
    if succeeds(engine, "image", "inspect", NODE_IMAGE) or succeeds(engine, "pull", NODE_IMAGE):
        return True
    say(f"{engine} cannot pull kind's node image, so the cluster will use no registry")
    return False


def remove(name: str) -> None:
    """Remove the cluster of that name, of either sort, with its folder. There need not be one."""
    if name in ("", ".", "..") or "/" in name:
        raise ToolError(f"{name!r} cannot name a cluster; give a name such as e2e or demo, not a path")
    LocalCluster(name).down()
    if engine := _engine_for_kind():
        KindCluster(name, engine).down()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.clusters", description=__doc__)
    parser.add_argument("name", metavar="NAME", help="e2e or demo")
    remove(parser.parse_args().name)


if __name__ == "__main__":
    run_main(main)
