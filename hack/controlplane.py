"""A real etcd, API server and controller manager, run as the current user on free ports.

`python -m hack.controlplane` keeps one running, with our CRDs, until it is interrupted.
"""

import base64
import json
import secrets
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import requests

from hack.certificates import write_self_signed
from hack.kubectl import TIMEOUT, condition
from hack.paths import crd_files
from hack.process import Daemon, free_port, run, run_main
from hack.tools import CONTROL_PLANE_VERSION, program
from ray_api.versions import at_least

LOOPBACK = "127.0.0.1"
SERVICE_RANGE = "10.96.0.0/16"
_API_SERVICE_ADDRESS = "10.96.0.1"

# Without a node, Pods are never bound and have loopback addresses. The endpoint controllers cannot publish
# those, and the Pod garbage collector would delete such Pods, so neither is run.
# These are the controllers' short names, which old and new versions of Kubernetes both accept.
_NODELESS_CONTROLLERS = (
    "garbagecollector",
    "namespace",
    "serviceaccount",
    "resourcequota",
    "job",
    "ttl-after-finished",
    "deployment",
    "disruption",
    "replicaset",
    "clusterrole-aggregation",
    "pvc-protection",
)
# These need a newer etcd than conda-forge has. An API server older than the given version does not know them.
_NEED_NEWER_ETCD = {"WatchList": "1.27", "SizeBasedListCostEstimate": "1.34"}


def gates_to_turn_off(version: str) -> str:
    known = [gate for gate, since in _NEED_NEWER_ETCD.items() if at_least(version, since)]
    return ",".join(f"{gate}=false" for gate in known)


def write_kubeconfig(path: Path, *, server: str, certificate: Path | None, token: str) -> Path:
    """Write a kubeconfig as JSON, and return its path. A new file is readable only by its owner."""
    cluster = {"server": server}
    if certificate:
        cluster["certificate-authority-data"] = base64.b64encode(certificate.read_bytes()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(config, indent=2))
    return path


class ControlPlane:
    """One control plane, with its state and logs in `folder`. Use it as a context manager.

    RBAC and owner-reference permissions are enforced. `crds` are installed before the controller
    manager starts: its garbage collector would take up to 30 s to notice later ones.
    """

    def __init__(self, folder: Path, *, crds: Sequence[Path] = ()) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        self.certificate = folder / "server.crt"
        self.key = folder / "server.key"
        self.kubeconfig = folder / "admin.kubeconfig"
        self._crds = crds
        self.etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self._daemons: dict[str, Daemon] = {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._write_credentials()
        self._start_etcd()
        self.start_api_server()
        if self._crds:
            # An apply, or kubectl's own validation, would cost the API server several seconds more.
            self.kubectl("create", "--validate=false", *(f"--filename={path}" for path in self._crds))
            self._daemons["kube-apiserver"].wait_until(self._crds_are_served, "the CRDs")
        self._start_controller_manager()

    def stop(self) -> None:
        while self._daemons:
            self._daemons.popitem()[1].kill()

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        flags = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}")
        return run(program("kubectl"), *flags, *arguments, stdin=stdin, timeout=TIMEOUT)

    def start_api_server(self) -> None:
        """Start the API server, on the same port and data as before if it was stopped."""
        self._spawn(
            "kube-apiserver",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--etcd-servers={self.etcd_url}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--allow-privileged",
            f"--feature-gates={gates_to_turn_off(CONTROL_PLANE_VERSION)}",
        ).wait_until(lambda: self._get("/readyz") is not None, "the API server")

    def stop_api_server(self) -> None:
        """Kill the API server, cutting every connection to it. etcd keeps running."""
        self._daemons.pop("kube-apiserver").kill()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def _write_credentials(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_self_signed(
            self.certificate,
            self.key,
            addresses=[LOOPBACK, _API_SERVICE_ADDRESS],
            names=["localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"],
        )
        tokens = self.folder / "tokens.csv"
        tokens.touch(mode=0o600)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        write_kubeconfig(self.kubeconfig, server=self.url, certificate=self.certificate, token=self.token)

    def _start_etcd(self) -> None:
        peer_url = f"http://{LOOPBACK}:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            f"--quota-backend-bytes={8 * 10**9}",
            "--election-timeout=100",
            "--heartbeat-interval=20",
            "--unsafe-no-fsync",
            "--backend-batch-interval=2s",
        )

    def _start_controller_manager(self) -> None:
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(_NODELESS_CONTROLLERS)}",
            f"--service-account-private-key-file={self.key}",
            f"--root-ca-file={self.certificate}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ).wait_until(
            lambda: self._get("/api/v1/namespaces/default/serviceaccounts/default"), "the controller manager"
        )

    def _crds_are_served(self) -> bool:
        listed = json.loads(self._get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions") or "{}")
        return bool(listed) and all(
            condition(crd, "Established").get("status") == "True" for crd in listed["items"]
        )

    def _spawn(self, name: str, *flags: str) -> Daemon:
        self._daemons[name] = Daemon([program(name), *flags], self.folder / f"{name}.log")
        return self._daemons[name]

    def _get(self, path: str) -> str | None:
        self._daemons["etcd"].raise_if_exited()
        with requests.Session() as session:
            session.trust_env = False
            session.headers["Authorization"] = f"Bearer {self.token}"
            try:
                reply = session.get(self.url + path, verify=str(self.certificate), timeout=10)
            except requests.RequestException:
                return None
        return reply.text if reply.ok else None


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder), crds=crd_files()) as plane:
        print(f"export KUBECONFIG={plane.kubeconfig} PATH={program('kubectl').parent}:$PATH", flush=True)
        signal.pause()


if __name__ == "__main__":
    run_main(main)
