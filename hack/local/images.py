"""Images built from Debian, PyPI and conda-forge, in place of those that a registry would serve.

Each is built once and kept in the cache as an archive. `python -m hack.local.images` builds those that
every local cluster has, and `python -m hack.local.images 2.46.0` the image of another version of Ray.
"""

import functools
import hashlib
import inspect
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from hack.local import system
from hack.paths import cache_dir, exclusive
from hack.process import ToolError, run, run_main, say, succeeds
from hack.tools import program

RAY_VERSION = "2.61.0"
BASE = "localhost/debian-python:bookworm"
_RAY_REPOSITORY = "docker.io/rayproject/ray"
RAY = f"{_RAY_REPOSITORY}:{RAY_VERSION}"
REDIS = "docker.io/library/redis:7"
JAEGER = "docker.io/jaegertracing/all-in-one:1.31.0"

# A build step trusts the certificates that this machine trusts, as it must behind a private mirror.
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
SHARE_CERTIFICATES = f"--volume={CERTIFICATES}:{CERTIFICATES}:ro"

_UV = Path(sys.executable).with_name("uv")


def ray_image(version: str) -> str:
    """Return the name of the image of a release of Ray."""
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise ToolError(f"{version!r} is not a release of Ray; give three numbers, as in RAY=2.46.0")
    return f"{_RAY_REPOSITORY}:{version}"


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


def release_on_pypi(requirement: str) -> dict[str, Any]:
    """Return the newest release that meets the requirement, as pylock.toml describes it."""
    command = (_UV, "pip", "compile", "-", "--quiet", "--no-deps", "--format=pylock.toml")
    [release] = tomllib.loads(run(*command, "--python-version=3.11", stdin=requirement))["packages"]
    return dict(release)


def _libraries_of_its_time(version: str) -> list[str]:
    """Return the option that keeps uv to the packages that existed in the week of this Ray's release.

    Ray puts no upper bound on most of its libraries, and later ones break it: Serve 2.52 fails with the
    newest protobuf. An index that publishes no upload times gives no option.
    """
    released: datetime | None = release_on_pypi(f"ray=={version}")["wheels"][0].get("upload-time")
    return [f"--exclude-newer={(released + timedelta(weeks=1)).isoformat()}"] if released else []


def _fill_ray(version: str, container: str) -> None:
    inside = ("buildah", "run", "--isolation=chroot", SHARE_CERTIFICATES, f"--volume={_UV}:/uv:ro", container)
    options = ("--system", "--break-system-packages", "--compile-bytecode", "--no-cache")
    install = ("/uv", "pip", "install", *options, *_libraries_of_its_time(version), f"ray[serve]=={version}")
    run(*inside, "env", f"SSL_CERT_FILE={CERTIFICATES}", *install)
    run(*inside, "install", "--directory", "--mode=777", "/home/ray")
    run("buildah", "config", "--workingdir=/home/ray", "--env=RAY_USAGE_STATS_ENABLED=0", container)


def _fill_jaeger(container: str) -> None:
    run("buildah", "add", container, program("jaeger-all-in-one"), "/usr/local/bin/")
    run("buildah", "config", '--entrypoint=["jaeger-all-in-one"]', "--cmd=", container)


def _recipe(image: str) -> functools.partial[None]:
    """Return the function that fills a container for this image."""
    repository, _, tag = image.rpartition(":")
    if repository == _RAY_REPOSITORY:
        return functools.partial(_fill_ray, tag)
    return functools.partial({BASE: _fill_base, JAEGER: _fill_jaeger}[image])


def archive(image: str) -> Path:
    """Return the archive of one of these images, building it on first use."""
    fill = _recipe(image)
    recipe = inspect.getsource(_fill_base) + inspect.getsource(fill.func)
    return _built(image, None if image == BASE else archive(BASE), fill, recipe)


def derived(image: str, parent: Path | None, fill: Callable[[str], None], inputs: Sequence[str]) -> Path:
    """Return the archive of what `fill` makes of a parent's archive. A change of `inputs` builds it again."""
    return _built(image, parent, fill, f"{parent and parent.name}{inspect.getsource(fill)}{inputs}")


def base_image() -> str:
    """Return a name under which buildah has the base image."""
    return _in_buildah(archive(BASE))


def _in_buildah(path: Path) -> str:
    name = f"localhost/ray-operator-parent:{path.stem}"
    if not succeeds("buildah", "inspect", "--type=image", name):
        run("buildah", "tag", run("buildah", "pull", "--quiet", f"docker-archive:{path}").strip(), name)
    return name


def _built(image: str, parent: Path | None, fill: Callable[[str], None], recipe: str) -> Path:
    path = cache_dir() / "images" / f"{hashlib.sha256((image + recipe).encode()).hexdigest()[:12]}.tar"
    with exclusive(path.name):
        if not path.exists():
            _build(image, parent, fill, path)
    return path


def _build(image: str, parent: Path | None, fill: Callable[[str], None], path: Path) -> None:
    system.prepare()
    say(f"Building {image} (once)")
    unfinished = path.with_suffix(".part")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    unfinished.unlink(missing_ok=True)
    container = run("buildah", "from", "--pull-never", _in_buildah(parent) if parent else "scratch").strip()
    try:
        fill(container)
        run("buildah", "commit", "--disable-compression", container, f"docker-archive:{unfinished}:{image}")
    finally:
        run("buildah", "rm", container)
    unfinished.rename(path)


def archives() -> list[Path]:
    """Return the archives that every local cluster starts with."""
    return [archive(image) for image in (BASE, RAY, JAEGER)]


def main() -> None:
    print(*([archive(ray_image(version)) for version in sys.argv[1:]] or archives()), sep="\n")


if __name__ == "__main__":
    run_main(main)
