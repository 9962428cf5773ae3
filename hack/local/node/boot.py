"""A node's first program, in place of systemd and a network plugin. It has only the standard library.

It starts containerd, and the kubelet once kubeadm has configured it. Then it routes to the other nodes' Pods.
"""

import json
import os
import shlex
import socket
import subprocess
import threading
import time
from pathlib import Path

_SHOWN_CPUS = 32
_KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_CGROUPS = Path("/sys/fs/cgroup")
_KUBELET_CONFIG = Path("/var/lib/kubelet/config.yaml")
_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
_CNI_CONFIG = Path("/etc/cni/net.d/pods.conflist")


def main() -> None:
    _prepare_mounts()
    _leave_root_cgroup()
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    # CoreDNS could not answer for Podman's search domain, and a Pod's lookups would fail on it.
    servers = [line for line in Path("/etc/resolv.conf").read_text().splitlines() if "nameserver" in line]
    Path("/run/pods-resolv.conf").write_text("\n".join(servers))
    for folder in (_CNI_CONFIG.parent, Path("/etc/kubernetes/manifests")):
        folder.mkdir(parents=True, exist_ok=True)
    _keep_running("containerd", ["containerd"])
    subprocess.run(["ctr", "version"], check=False)  # This waits for containerd.
    print("Reached target Multi-User System")  # kind waits for this line.
    while not (_KUBELET_CONFIG.exists() and any(Path(_KUBECONFIG).parent.glob("*kubelet.conf"))):
        time.sleep(0.2)
    _keep_running("kubelet", [*_with_many_cpus(), *_kubelet()])
    while True:
        _route_pods()
        time.sleep(3 if _CNI_CONFIG.exists() else 0.5)


def _prepare_mounts() -> None:
    # The kubelet changes machine-wide sysctls unless they already have the values it wants, so mount copies
    # that do.
    for name, value in _KUBELET_SYSCTLS.items():
        copy = Path("/run", f"sysctl-{Path(name).name}")
        copy.write_text(f"{value}\n")
        if Path("/proc/sys", name).exists():
            subprocess.run(["mount", "--bind", copy, Path("/proc/sys", name)], check=True)
    subprocess.run(["mount", "--make-rshared", "/"], check=True)


def _leave_root_cgroup() -> None:
    """Give the node's own programs a cgroup, where busy Pods cannot starve them.

    cgroup v2 also passes no controller down to the Pods while a process is in the root.
    """
    is_v2 = (_CGROUPS / "cgroup.controllers").exists()
    own = (_CGROUPS if is_v2 else _CGROUPS / "cpu") / "system"
    own.mkdir(exist_ok=True)
    for pid in (own.parent / "cgroup.procs").read_text().split():
        (own / "cgroup.procs").write_text(pid)
    if is_v2:
        controllers = (_CGROUPS / "cgroup.controllers").read_text().split()
        (_CGROUPS / "cgroup.subtree_control").write_text(" ".join(f"+{each}" for each in controllers))
    else:
        (own / "cpu.shares").write_text(str(_SHOWN_CPUS * 1024))


def _keep_running(name: str, command: list[str]) -> None:
    def restart_for_ever() -> None:
        with Path("/var/log", f"{name}.log").open("ab") as log:
            while True:
                subprocess.run(command, stdout=log, stderr=log, check=False)
                time.sleep(1)

    threading.Thread(target=restart_for_ever, daemon=True).start()


def _kubelet() -> list[str]:
    [assignment] = shlex.split(_KUBELET_CONFIG.with_name("kubeadm-flags.env").read_text())
    return [
        *("kubelet", f"--config={_KUBELET_CONFIG}", f"--kubeconfig={_KUBECONFIG}"),
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
        *assignment.partition("=")[2].split(),
        # A node that starts again has another address than kubeadm wrote down.
        f"--node-ip={socket.gethostbyname(socket.gethostname())}",
    ]


def _with_many_cpus() -> list[str]:
    """Return a prefix under which a command sees enough CPUs to schedule ordinary manifests.

    The kubelet counts every folder as capacity, but puts only CPUs with a topology into cpusets.
    """
    cpus, numa_nodes = Path("/run/cpus"), Path("/run/numa-nodes")
    numa_nodes.mkdir()
    real = os.cpu_count() or 1
    shown = max(real, _SHOWN_CPUS)
    for cpu in range(shown):
        (cpus / f"cpu{cpu}").mkdir(parents=True)
    for cpu in range(real):
        topology = cpus / f"cpu{cpu}" / "topology"
        topology.mkdir()
        (topology / "core_id").write_text(f"{cpu}\n")
        (topology / "physical_package_id").write_text("0\n")
    (cpus / "online").write_text(f"0-{shown - 1}\n")
    script = f"""
        mount --make-rprivate /sys
        mount --bind {cpus} /sys/devices/system/cpu
        mount --bind {numa_nodes} /sys/devices/system/node
        exec "$@"
    """
    return ["unshare", "--mount", "--propagation=unchanged", "sh", "-ec", script, "sh"]


def _route_pods() -> None:
    """Give this node's Pods their range of addresses, and route to the other nodes' ranges."""
    command = ["kubectl", f"--kubeconfig={_KUBECONFIG}", "get", "--raw=/api/v1/nodes"]
    listed = subprocess.run(command, capture_output=True, check=False)
    for node in json.loads(listed.stdout)["items"] if listed.returncode == 0 else ():
        pods, addresses = node["spec"].get("podCIDR"), node["status"].get("addresses")
        if not pods or not addresses:
            continue
        if node["metadata"]["name"] != socket.gethostname():
            subprocess.run(["ip", "route", "replace", pods, "via", addresses[0]["address"]], check=False)
        elif not _CNI_CONFIG.exists():
            ipam = {
                "type": "host-local",
                "dataDir": "/run/cni",
                "subnet": pods,
                "routes": [{"dst": "0.0.0.0/0"}],
            }
            plugins = [{"type": "ptp", "ipam": ipam}]
            _CNI_CONFIG.write_text(json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}))


if __name__ == "__main__":
    main()
