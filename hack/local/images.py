"""Images built from Debian, PyPI and conda-forge, in place of those that a registry would serve.

Each is built once and kept in the cache as an archive. `python -m hack.local.images` builds them all.
"""

import hashlib
import inspect
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from hack.local import system
from hack.paths import cache_dir, exclusive
from hack.process import run, run_main, say, succeeds
from hack.tools import program

RAY_VERSION = "2.60.0"
BASE = "localhost/debian-python:bookworm"
RAY = f"docker.io/rayproject/ray:{RAY_VERSION}"
REDIS = "docker.io/library/redis:7"
JAEGER = "docker.io/jaegertracing/all-in-one:1.31.0"

# A build step trusts the certificates that this machine trusts, as it must behind a private mirror.
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
SHARE_CERTIFICATES = f"--volume={CERTIFICATES}:{CERTIFICATES}:ro"


def _fill_base(container: str) -> None:
    packages = "python3,python3-venv,python-is-python3,ca-certificates,tzdata,libstdc++6"
    # Ray's probes call wget, and tests of fault tolerance run Redis.
    packages += ",wget,curl,procps,redis-server"
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "root.tar")
        run("mmdebstrap", "--variant=essential", f"--include={packages}", "bookworm", tree)
        run("buildah", "add", container, tree, "/")
    path = "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    # With this command the image also serves as each Pod's sandbox.
    run("buildah", "config", f"--env={path}", "--cmd=sleep infinity", container)


def _fill_ray(container: str) -> None:
    uv = Path(sys.executable).with_name("uv")
    inside = ("buildah", "run", "--isolation=chroot", SHARE_CERTIFICATES, f"--volume={uv}:/uv:ro", container)
    options = ("--system", "--break-system-packages", "--compile-bytecode", "--no-cache")
    install = ("/uv", "pip", "install", *options, f"ray[serve]=={RAY_VERSION}")
    run(*inside, "env", f"SSL_CERT_FILE={CERTIFICATES}", *install)
    run(*inside, "install", "--directory", "--mode=777", "/home/ray")
    run("buildah", "config", "--workingdir=/home/ray", "--env=RAY_USAGE_STATS_ENABLED=0", container)


def _fill_jaeger(container: str) -> None:
    run("buildah", "add", container, program("jaeger-all-in-one"), "/usr/local/bin/")
    run("buildah", "config", '--entrypoint=["jaeger-all-in-one"]', "--cmd=", container)


_RECIPES: dict[str, Callable[[str], None]] = {BASE: _fill_base, RAY: _fill_ray, JAEGER: _fill_jaeger}


def archive(image: str) -> Path:
    """Return the archive of one of these images, building it on first use."""
    recipe = image + inspect.getsource(_fill_base) + inspect.getsource(_RECIPES[image])
    path = cache_dir() / "images" / f"{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.tar"
    with exclusive(path.name):
        if not path.exists():
            _build(image, path)
    return path


def base_image() -> str:
    """Return a name under which buildah has the base image."""
    name = f"{BASE}-{archive(BASE).stem}"
    if not succeeds("buildah", "inspect", "--type=image", name):
        run(
            "buildah",
            "tag",
            run("buildah", "pull", "--quiet", f"docker-archive:{archive(BASE)}").strip(),
            name,
        )
    return name


def _build(image: str, path: Path) -> None:
    system.prepare()
    parent = "scratch" if image == BASE else base_image()
    say(f"Building {image} (once)")
    unfinished = path.with_suffix(".part")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    unfinished.unlink(missing_ok=True)
    container = run("buildah", "from", "--pull-never", parent).strip()
    try:
        _RECIPES[image](container)
        run("buildah", "commit", "--disable-compression", container, f"docker-archive:{unfinished}:{image}")
    finally:
        run("buildah", "rm", container)
    unfinished.rename(path)


def archives() -> list[Path]:
    return [archive(image) for image in _RECIPES]


if __name__ == "__main__":
    run_main(lambda: print(*archives(), sep="\n"))
