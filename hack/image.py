"""Build the operator's image with docker, podman or buildah, whichever works.

`python -m hack.image [--platform=linux/amd64] [IMAGE]`. $BASE_IMAGE replaces the Dockerfile's own base.
"""

import argparse
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from platform import machine

from hack.clusters import running_engine
from hack.kind import KindCluster
from hack.local import images, system
from hack.manifests import DEFAULT_IMAGE
from hack.paths import REPO
from hack.process import ToolError, run, run_main, say, succeeds


def build(image: str, *, platform: str = "", registry: bool = True) -> str:
    """Build the image, by default for this machine's architecture, and return the tool that now has it."""
    base = _chosen_base()
    tool, options = running_engine() if registry else None, []
    if tool is None:
        if not shutil.which("buildah"):
            if os.geteuid() != 0:
                raise ToolError(f"nothing here can build {image}; start Docker or Podman, or install buildah")
            system.prepare()
        tool, options = "buildah", ["--isolation=chroot", "--layers"]
        if Path(images.CERTIFICATES).exists():
            options += [images.SHARE_CERTIFICATES, f"--build-arg=PIP_CERT={images.CERTIFICATES}"]
        # A machine with no engine may well have no registry either. The local base fits only this machine.
        if not base and os.geteuid() == 0 and platform in ("", _own_platform()):
            base = images.base_image()
    options += [f"--platform={platform}"] if platform else []
    say(
        f"Building {image} for {platform or _own_platform()} with {tool}" + (f", from {base}" if base else "")
    )
    run(tool, "build", *options, *([f"--build-arg=BASE_IMAGE={base}"] if base else []), "--tag", image, REPO)
    return tool


def build_into(cluster: KindCluster) -> str:
    """Give a cluster an image of the current source, unless it has one, and return the image's name."""
    image = f"localhost/ray-operator:{_source_digest(_chosen_base())}"
    loaded = cluster.folder / "loaded-image"
    if not loaded.exists() or loaded.read_text() != image:
        tool = build(image, registry=not cluster.sealed)
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "image.tar")
            if tool == "buildah":
                run(tool, "push", image, f"docker-archive:{archive}:{image}")
            else:
                run(tool, "save", "--output", archive, image)
            cluster.load_image(archive)
        # Its layers stay for the next build, and the name would only pile up.
        if succeeds(tool, "tag", image, DEFAULT_IMAGE):
            run(tool, "rmi", image)
        loaded.write_text(image)
    return image


def architecture(image: str) -> str | None:
    """Return the architecture of the image as this machine has it, or None if no engine here has it."""
    for engine in ("docker", "podman"):
        with suppress(ToolError):
            return run(engine, "image", "inspect", "--format={{.Architecture}}", image, timeout=10).strip()
    return None


def _own_platform() -> str:
    return "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}.get(machine(), machine())


def _chosen_base() -> str | None:
    return os.environ.get("BASE_IMAGE")


def _source_digest(base: str | None) -> str:
    """Hash the base image's name and what .dockerignore lets into the build."""
    rules = (REPO / ".dockerignore").read_text().splitlines()
    roots = [REPO / "Dockerfile", *(REPO / rule[1:] for rule in rules if rule.startswith("!"))]
    digest = hashlib.sha256((base or "").encode())
    for path in sorted(path for root in roots for path in [root, *root.rglob("*")]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(REPO)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.image", description=__doc__)
    parser.add_argument(
        "image", nargs="?", default=DEFAULT_IMAGE, metavar="IMAGE", help="default: %(default)s"
    )
    parser.add_argument("--platform", default="", help="that of the cluster's nodes; default: this machine's")
    flags = parser.parse_args()
    build(flags.image, platform=flags.platform)


if __name__ == "__main__":
    run_main(main)
