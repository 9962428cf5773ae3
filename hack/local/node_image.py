"""kind's node image, built from Debian and conda-forge, and the images that each node starts with.

The folder `node` beside this file is the image's `/kind`.
"""

import hashlib
import shutil
import tempfile
from pathlib import Path

from hack import tools
from hack.local import images, podman
from hack.paths import cache_dir, exclusive
from hack.process import run, say, succeeds
from hack.tools import KUBERNETES_VERSION

STORE = "/var/lib/containerd"

_FILES = Path(__file__).with_name("node")
_SYSTEM = "localhost/kind-system:bookworm"
_NODE = f"localhost/kind-node:v{KUBERNETES_VERSION}"
_CONTROL_PLANE = "localhost/kind-control-plane:1"
_KUBERNETES_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
# One image has every program of the control plane, under each name that kubeadm asks for.
_OTHER_NAMES = {
    _CONTROL_PLANE: [
        *(f"registry.k8s.io/{each}:v{KUBERNETES_VERSION}" for each in _KUBERNETES_PROGRAMS),
        "registry.k8s.io/etcd:3.4.16",
        "registry.k8s.io/coredns/coredns:v1.8.4",
    ],
    images.RAY: [images.REDIS],
}


def name() -> str:
    """Return the name under which our Podman has the node image, building it on first use."""
    files = [path for path in sorted(_FILES.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    inputs = [_programs(), *(path.read_text() for path in files)]
    archive = images.derived(_NODE, _system(), _fill_node, inputs)
    image = f"{_NODE}-{archive.stem}"
    with exclusive("node-image"):
        if not succeeds(podman.launcher(), "image", "exists", image):
            run(podman.launcher(), "load", f"--input={archive}")
            run(podman.launcher(), "tag", _NODE, image)
    return image


def copy_store(destination: Path) -> None:
    """Give a node a containerd store that already has the images.

    Importing them would take each node half a minute. Hard links take a second, and share the page cache.
    containerd changes no file in place but its databases, so those are copied.
    """
    store = _store()
    run("cp", "--archive", "--link", store, destination)
    for database in store.glob("*/*.db"):
        copy = destination / database.relative_to(store)
        copy.unlink()
        shutil.copy(database, copy)


def _store() -> Path:
    archives = [
        images.derived(_CONTROL_PLANE, _system(), _fill_control_plane, [_programs()]),
        *images.archives(),
    ]
    store = cache_dir() / "images" / hashlib.sha256(f"{archives}{_OTHER_NAMES}".encode()).hexdigest()[:12]
    with exclusive(store.name):
        if not store.exists():
            say("Unpacking the images for the nodes (once)")
            unfinished = store.with_suffix(".part")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            steps = [f"import /images/{archive.name}" for archive in archives]
            steps += [f"tag {image} {' '.join(names)}" for image, names in _OTHER_NAMES.items()]
            script = "containerd --config=/kind/containerd.toml & "
            script += "".join(f"ctr --namespace=k8s.io images {step}; " for step in steps) + "kill $!; wait"
            volumes = (f"--volume={store.parent}:/images:ro", f"--volume={unfinished}:{STORE}")
            options = ("--rm", "--privileged", "--network=none", "--entrypoint=sh", *volumes)
            run(podman.launcher(), "run", *options, name(), "-ec", script)
            unfinished.rename(store)
    return store


def _system() -> Path:
    return images.derived(_SYSTEM, None, _fill_system, [])


def _programs() -> str:
    return f"{tools.KUBECTL.packages}{tools.NODE.packages}{tools.NODE_CONTROL_PLANE.packages}"


def _fill_system(container: str) -> None:
    include = "--include=containerd,iptables,conntrack,iproute2,procps,mount,tini,python3"
    with tempfile.NamedTemporaryFile(suffix=".tar") as tree:
        run("mmdebstrap", "--variant=essential", include, "bookworm", tree.name)
        run("buildah", "add", container, tree.name, "/")
    run("buildah", "config", "--env=PATH=/usr/local/bin:/usr/bin:/usr/sbin", container)


def _fill_control_plane(container: str) -> None:
    servers, node = tools.ensure(tools.NODE_CONTROL_PLANE) / "bin", tools.ensure(tools.NODE) / "bin"
    programs = [servers / each for each in tools.NODE_CONTROL_PLANE.programs]
    run("buildah", "copy", container, *programs, node / "kube-proxy", node / "coredns", "/usr/local/bin/")
    run("buildah", "config", '--entrypoint=["coredns"]', container)  # The other Pods name their command.


def _fill_node(container: str) -> None:
    programs = [tools.program(each) for each in ("kubelet", "kubeadm", "kubectl")]
    run("buildah", "copy", container, *programs, "/usr/local/bin/")
    run("buildah", "copy", container, tools.ensure(tools.NODE) / "lib" / "cni", "/opt/cni/bin")
    run("buildah", "copy", container, _FILES, "/kind")
    script = (
        f"echo v{KUBERNETES_VERSION} >/kind/version; ln -sf /kind/containerd.toml /etc/containerd/config.toml"
    )
    run("buildah", "run", "--isolation=chroot", container, "sh", "-ec", script)
    run("buildah", "config", '--entrypoint=["tini", "--", "python3", "-u", "/kind/boot.py"]', container)
