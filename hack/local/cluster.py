"""A sealed kind cluster, on our own Podman and node image."""

import json
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from hack.controlplane import LOOPBACK, gates_to_turn_off
from hack.kind import PROVIDER, KindCluster
from hack.kubectl import Object
from hack.local import images, node_image, podman
from hack.paths import REPO
from hack.process import Detached, free_port, run
from hack.tools import KUBERNETES_VERSION

NODE_LABEL = "ray-operator.local/sealed"
API_PORT = 6443
"""Where the API server listens in the control plane's own network."""


class LocalCluster(KindCluster):
    sealed = True

    def __init__(self, name: str) -> None:
        super().__init__(name, str(podman.launcher()))
        self._relay = Detached(self.folder / "relay")

    def is_up(self) -> bool:
        # The relay starts last, and ends with the nodes when the machine restarts.
        return self._relay.pid is not None

    def down(self) -> None:
        if self.folder.exists():
            self._relay.kill()
            podman.set_up()
            super().down()
            podman.tear_down_if_idle()

    def node_image(self) -> str:
        return node_image.name()

    def provide_ray(self, version: str) -> None:
        archive = images.archive(images.ray_image(version))
        if not self._mark_of(archive).exists():
            self.load_image(archive)
            self._mark_of(archive).touch()

    def in_network(self) -> list[str]:
        """Return the prefix that runs a command in the control plane's network, where Pods can be reached."""
        pid = run(self.engine, "inspect", "--format={{.State.Pid}}", self.nodes()[0]).strip()
        return ["nsenter", "--net", f"--target={pid}"]

    def _configure(self, nodes: int) -> Object:
        podman.set_up()
        config = super()._configure(nodes)
        for number, node in enumerate(config["nodes"]):
            store = self.folder / f"containerd-{number}"
            node_image.copy_store(store)
            node["extraMounts"] = [{"hostPath": str(store), "containerPath": node_image.STORE}]
            node["labels"] = {NODE_LABEL: "true"}
        for archive in images.archives():
            self._mark_of(archive).touch()
        gates = {"extraArgs": {"feature-gates": gates_to_turn_off(KUBERNETES_VERSION)}}
        patches = [
            *yaml.safe_load_all(Path(__file__).with_name("kubeadm.yaml").read_text()),
            {"kind": "ClusterConfiguration", "apiServer": gates},
        ]
        config["kubeadmConfigPatches"] += map(json.dumps, patches)
        return config | {"networking": {"apiServerPort": free_port()}}

    def _connect(self) -> None:
        if self.is_up():
            return
        [cluster] = yaml.safe_load(self.kubeconfig.read_text())["clusters"]
        with socket.create_server((LOOPBACK, urlsplit(cluster["cluster"]["server"]).port)) as listener:
            relay = (sys.executable, "-m", "hack.local.relay", str(listener.fileno()), str(API_PORT))
            self._relay.start(
                [*self.in_network(), *relay], env={"PYTHONPATH": str(REPO)}, pass_fds=[listener.fileno()]
            )

    def _environment(self) -> Mapping[str, str]:
        return {PROVIDER: "podman", "PATH": f"{podman.launcher().parent}{os.pathsep}{os.environ['PATH']}"}

    def _mark_of(self, archive: Path) -> Path:
        """Return the file that exists once the nodes have this archive's image."""
        return self.folder / f"loaded-{archive.stem}"
