"""Install pinned programs from conda-forge into the per-user cache.

`python -m hack.tools PROGRAM...` installs what is missing and prints each program's path.
"""

import asyncio
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hack.paths import REPO, cache_dir, exclusive
from hack.process import ToolError, run, run_main, say, succeeds

KUBERNETES_VERSION = "1.34.3"
# `make test KUBERNETES=1.25` chooses another control plane. Two numbers stand for their latest patch.
CONTROL_PLANE_VERSION = os.environ.get("KUBERNETES") or KUBERNETES_VERSION


@dataclass(frozen=True)
class Toolset:
    """Packages that are needed together, and the programs that they bring."""

    name: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]

    @property
    def prefix(self) -> Path:
        # A change of version gives a new folder, so checkouts of different ages can share the cache.
        digest = hashlib.sha256(" ".join(self.packages).encode()).hexdigest()[:8]
        return cache_dir() / "tools" / f"{self.name}-{digest}"


def _match(version: str) -> str:
    """Return conda's way to ask for this version."""
    return f"=={version}" if version.count(".") > 1 else f"={version}"


KUBECTL = Toolset("kubectl", (f"kubernetes-client=={KUBERNETES_VERSION}",), ("kubectl",))


def _control_plane(version: str) -> Toolset:
    return Toolset(
        "control-plane",
        (f"kubernetes-server{_match(version)}", "etcd==3.4.16"),
        ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    )


CONTROL_PLANE = _control_plane(CONTROL_PLANE_VERSION)
NODE_CONTROL_PLANE = _control_plane(KUBERNETES_VERSION)
NODE = Toolset(
    "node",
    (f"kubernetes-node=={KUBERNETES_VERSION}", "coredns==1.8.4", "cni-plugins==1.3.0", "runc==1.4.1"),
    ("kubelet", "kubeadm", "kube-proxy", "coredns", "runc"),
)
# Both bring a program called helm. `program("helm")` is the newer one.
HELM_3 = Toolset("helm3", ("kubernetes-helm==3.19.0",), ())
HELM_4 = Toolset("helm4", ("kubernetes-helm==4.2.0",), ("helm",))
TOOLSETS = (
    KUBECTL,
    HELM_3,
    HELM_4,
    CONTROL_PLANE,
    NODE_CONTROL_PLANE,
    NODE,
    Toolset("jaeger", ("jaeger-all-in-one==1.31.0",), ("jaeger-all-in-one",)),
    Toolset("prometheus", ("prometheus==2.34.0",), ("prometheus",)),
    Toolset("argocd", ("argocd-cli==3.3.6",), ("argocd",)),
    Toolset("traefik", ("traefik==3.7.1",), ("traefik",)),
    Toolset("jq", ("jq==1.8.2",), ("jq",)),
    Toolset("actionlint", ("actionlint==1.7.12",), ("actionlint",)),
    Toolset("kind", ("kubernetes-kind==0.31.0",), ("kind",)),
)


def program(name: str) -> Path:
    """Return the path of a pinned program, installing it on first use.

    conda-forge has all of them only for Linux on x86-64. Elsewhere, a program on PATH comes first.
    """
    if name == "promtool":
        return _promtool()
    for toolset in TOOLSETS:
        if name in toolset.programs:
            return _from_toolset(name, toolset)
    known = ", ".join(sorted(["promtool", *(each for toolset in TOOLSETS for each in toolset.programs)]))
    raise ToolError(f"no pinned program is called {name!r}; choose from {known}")


def _from_toolset(name: str, toolset: Toolset) -> Path:
    system, machine = platform.system(), platform.machine()
    if (system, machine) == ("Linux", "x86_64"):
        return ensure(toolset) / "bin" / name
    if found := shutil.which(name):
        return Path(found)
    try:
        return ensure(toolset) / "bin" / name
    except ToolError as error:
        raise ToolError(
            f"{error}. It may have no build for {system} on {machine}; "
            f"install {name} yourself and put it on PATH"
        ) from None


def ensure(toolset: Toolset) -> Path:
    """Install a toolset unless it is there, and return its prefix. Safe to call from many processes."""
    finished = toolset.prefix / ".installed"
    if finished.exists():
        return toolset.prefix
    with exclusive("tools"):
        if not finished.exists():
            say(f"Installing {', '.join(toolset.packages)}")
            shutil.rmtree(toolset.prefix, ignore_errors=True)
            # In a process of its own, since the caller may be inside an event loop.
            code = "import sys, hack.tools; hack.tools._install_and_exit(sys.argv[1])"
            subprocess.run([sys.executable, "-c", code, toolset.prefix.name], cwd=REPO, check=False)
    if not finished.exists():
        raise ToolError(f"could not install {toolset.name} from conda-forge; the reason is above")
    return toolset.prefix


def _promtool() -> Path:
    """conda-forge has none. Debian's package is only unpacked, since installing it would start a server."""
    prefix = cache_dir() / "tools" / "promtool"
    path = Path(shutil.which("promtool") or prefix / "usr" / "bin" / "promtool")
    with exclusive("apt"), tempfile.TemporaryDirectory() as folder:
        if not path.exists():
            say("Installing promtool")
            # Newer releases have it in a package of its own. Only root can refresh the lists.
            download = "apt-get download promtool || apt-get download prometheus"
            if not succeeds("sh", "-c", f"{download} || {{ apt-get update; {download}; }}", cwd=Path(folder)):
                raise ToolError("apt has no promtool; install it from Prometheus' release and put it on PATH")
            prefix.parent.mkdir(exist_ok=True)
            run("dpkg-deb", "--extract", *Path(folder).glob("*.deb"), prefix)
    return path


def _install_and_exit(folder: str) -> None:
    import rattler

    toolset = next(toolset for toolset in TOOLSETS if toolset.prefix.name == folder)
    downloads = cache_dir() / "conda"

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            toolset.packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, toolset.prefix, cache_dir=downloads / "packages", show_progress=False)

    asyncio.run(install())
    (toolset.prefix / ".installed").touch()
    # rattler's own threads can still be running, and would crash an orderly interpreter shutdown.
    os._exit(0)


def main() -> None:
    for name in sys.argv[1:]:
        print(program(name))


if __name__ == "__main__":
    run_main(main)
