"""A kind cluster that outlives the command that started it."""

import json
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from hack.kubectl import Kubectl, Object
from hack.paths import cache_dir
from hack.process import ToolError, run, say
from hack.tools import program

# kind's image of `tools.KUBERNETES_VERSION`. Without it, kind starts the newest Kubernetes that it knows.
NODE_IMAGE = "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
PROVIDER = "KIND_EXPERIMENTAL_PROVIDER"


class KindCluster:
    """Runs on Docker or Podman, which pulls the images. Its kubeconfig is in `folder`."""

    sealed = False

    def __init__(self, name: str, engine: str) -> None:
        self.name = f"ray-operator-{name}"
        self.engine = engine
        self.folder = cache_dir() / "clusters" / f"{'local' if self.sealed else 'kind'}-{name}"
        self.kubeconfig = self.folder / "kubeconfig"
        self.launcher = self.folder / "kind"
        """kind with this cluster's engine and configuration, neither of which pytest-kind can pass."""

    def is_up(self) -> bool:
        return self.name in run(program("kind"), "get", "clusters", env=self._environment()).split()

    def up(self, nodes: int | None = None, create: Callable[[], object] | None = None) -> None:
        """Start the cluster, by default with one node, unless it is up.

        `create` replaces our own call of `kind create cluster`, and must run `launcher`.
        """
        if self.is_up():
            self._write_launcher()  # The cluster can outlive its folder.
            self._kind("export", "kubeconfig", f"--kubeconfig={self.kubeconfig}")
            if nodes and nodes != (found := len(self.nodes())):
                raise ToolError(
                    f"{self.name} is up with NODES={found}; remove it first to have NODES={nodes}"
                )
        else:
            self.down()
            self._write_launcher()
            (self.folder / "kind.json").write_text(json.dumps(self._configure(nodes or 1)))
            say("Starting a kind cluster")
            (create or self._create)()
        self._connect()
        Kubectl(self.kubeconfig)("wait", "--for=condition=Ready", "node", "--all", "--timeout=5m")

    def down(self) -> None:
        if self.folder.exists() or self.is_up():
            self.folder.mkdir(parents=True, exist_ok=True)  # kind locks the kubeconfig there.
            self._kind("delete", "cluster", f"--kubeconfig={self.kubeconfig}")
            shutil.rmtree(self.folder)

    def node_image(self) -> str:
        return NODE_IMAGE

    def nodes(self) -> list[str]:
        """Return the nodes' names, which are also their containers'. The control plane is first."""
        return sorted(self._kind("get", "nodes").split())

    def load_image(self, archive: Path) -> None:
        self._kind("load", "image-archive", archive)

    def provide_ray(self, version: str) -> None:
        """Make sure that Pods can run this release of Ray. Here the nodes pull it themselves."""

    def cut_power(self, node: str) -> None:
        """End a node as a cloud ends a spot instance: nothing is drained, and no connection is closed."""
        run(self.engine, "exec", node, "ip", "link", "set", "eth0", "down")
        run(self.engine, "kill", node)

    def restore_power(self, node: str) -> None:
        run(self.engine, "start", node)

    def _configure(self, nodes: int) -> Object:
        """Return kind's configuration for a new cluster."""
        # As on OpenShift, `blockOwnerDeletion` then needs a permission on the owner.
        api_server = {"enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement"}
        patches = [
            {"kind": "ClusterConfiguration", "apiServer": {"extraArgs": api_server}},
            *(_FOR_SEVERAL_NODES if nodes > 1 else ()),
        ]
        return {
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "kind": "Cluster",
            "nodes": [{"role": "worker" if number else "control-plane"} for number in range(nodes)],
            "kubeadmConfigPatches": [json.dumps(patch) for patch in patches],
        }

    def _connect(self) -> None:
        """Make the kubeconfig's address answer. Here the engine has done so."""

    def _environment(self) -> Mapping[str, str]:
        # kind would choose a Docker that is installed but not running.
        return {PROVIDER: self.engine}

    def _write_launcher(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        variables = shlex.join(f"{name}={value}" for name, value in self._environment().items())
        self.launcher.write_text(f"""#!/bin/sh
            export {variables}
            [ "$1" != create ] || set -- "$@" --config={shlex.quote(str(self.folder / "kind.json"))}
            exec {shlex.quote(str(program("kind")))} "$@"
        """)
        self.launcher.chmod(0o755)

    def _create(self) -> None:
        options = (f"--name={self.name}", f"--kubeconfig={self.kubeconfig}", f"--image={self.node_image()}")
        run(self.launcher, "create", "cluster", *options)

    def _kind(self, *arguments: str | Path) -> str:
        return run(program("kind"), *arguments, f"--name={self.name}", env=self._environment())


_FOR_SEVERAL_NODES: tuple[Object, ...] = (
    # The control plane runs Pods too. On a single node, kind removes the taint, and fails if there is none.
    {"kind": "InitConfiguration", "nodeRegistration": {"taints": []}},
    # By default, Kubernetes takes almost six minutes to evict the Pods of a node that is gone.
    {
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": {"default-unreachable-toleration-seconds": "5"}},
        "controllerManager": {"extraArgs": {"node-monitor-grace-period": "15s", "node-monitor-period": "1s"}},
    },
    {"kind": "KubeletConfiguration", "nodeLeaseDurationSeconds": 8},
)
