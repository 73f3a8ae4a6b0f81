"""Where k3s keeps things, and where the stand-in finds the programs that it runs."""

import os
import socket
from pathlib import Path

SETTINGS_FILE = Path("/etc/rancher/k3s/config.yaml")
ADMIN_KUBECONFIG = Path("/etc/rancher/k3s/k3s.yaml")
SERVER = Path("/var/lib/rancher/k3s/server")
AGENT = Path("/var/lib/rancher/k3s/agent")
TLS = SERVER / "tls"
ETCD = SERVER / "db/etcd"
RESET_FLAG = SERVER / "db/reset-flag"
CONTAINERD_SOCKET = Path("/run/k3s/containerd/containerd.sock")

# The default is under /usr, which tenants share with the machine.
VOLUME_PLUGINS = Path("/var/lib/kubelet/volumeplugins")

API_PORT = 6443

# kubelet and kube-proxy write these, and no namespace has its own.
HOST_WIDE_SETTINGS = (
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
    "/proc/sys/kernel/keys/root_maxkeys",
    "/proc/sys/kernel/keys/root_maxbytes",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/sys/module/nf_conntrack/parameters/hashsize",
)


class Fatal(Exception):
    """Ends the stand-in with a message and an exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def kubernetes_program(name: str) -> str:
    return str(Path(os.environ["STANDIN_KUBERNETES"]) / "bin" / name)


def kubernetes_version() -> str:
    return Path(os.environ["STANDIN_KUBERNETES"]).name


def kubernetes_minor() -> int:
    return int(kubernetes_version().split(".")[1])


def own_address() -> str:
    """The source address of the default route. Connecting a UDP socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(("203.0.113.1", 9))
        return str(probe.getsockname()[0])


def write(path: Path, text: str) -> Path:
    """Writes a private file that a reader sees whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
    return path
