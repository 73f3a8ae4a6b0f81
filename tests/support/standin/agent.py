"""The node: containerd, kubelet and kube-proxy."""

import json
import os
import socket
import subprocess
from pathlib import Path

from . import credentials, image, layout, server
from .api import Api
from .layout import AGENT, CONTAINERD_SOCKET, Fatal, kubernetes_program, write
from .processes import Processes
from .settings import Settings

CNI_CONFIG = AGENT / "etc/cni/net.d"
AUTHORITY = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"


def join(processes: Processes, settings: Settings) -> Api:
    """Like a k3s agent, asks the given server for its authority and advertised address."""
    first_contact = Api(settings.one("server"), settings.one("token"), None)
    processes.wait_until(lambda: first_contact.get(AUTHORITY) and first_contact.get(server.ENDPOINTS))
    authority = first_contact.get(AUTHORITY)["data"]["client-ca-file"]
    (subset,) = first_contact.get(server.ENDPOINTS)["subsets"]
    url = f"https://{subset['addresses'][0]['ip']}:{subset['ports'][0]['port']}"
    return Api(url, first_contact.token, write(AGENT / "server-ca.crt", authority))


def write_pod_network(settings: Settings) -> None:
    subnet = next(server.cluster_range(settings).subnets(new_prefix=24))
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "isDefaultGateway": True,
        "ipam": {"type": "host-local", "subnet": str(subnet)},
    }
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
    write(CNI_CONFIG / "10-pods.conflist", json.dumps(network))


def start_containerd(processes: Processes) -> None:
    root = AGENT / "containerd"
    root.mkdir(parents=True, exist_ok=True)
    config = f"""
        version = 2
        root = "{root}"
        state = "{CONTAINERD_SOCKET.parent}"
        grpc.address = "{CONTAINERD_SOCKET}"
        [plugins."io.containerd.internal.v1.opt"]
        path = "{root}"
        [plugins."io.containerd.grpc.v1.cri"]
        stream_server_port = "10010"
        sandbox_image = "{image.NAME}"
        disable_apparmor = true
        # Without CAP_SYS_RESOURCE no sandbox may lower its OOM score.
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "{os.environ["STANDIN_CNI"]}", conf_dir = "{CNI_CONFIG}" }}
    """
    path = write(AGENT / "etc/containerd/config.toml", config)
    processes.start(["containerd", f"--config={path}"], log=root / "containerd.log")
    processes.wait_until(CONTAINERD_SOCKET.exists)
    ctr = ["ctr", f"--address={CONTAINERD_SOCKET}", "--namespace=k8s.io", "--connect-timeout=120s"]
    subprocess.run([*ctr, "images", "import", image.build(AGENT / "images/busybox.tar")], check=True)


def start_kubelet(processes: Processes, settings: Settings, common: dict[str, object]) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        # How full the machine's disk is must not decide a test.
        "evictionHard": {"nodefs.available": "1Mi", "imagefs.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "nodeStatusUpdateFrequency": "4s",
    }
    defaults = common | {
        "config": write(AGENT / "etc/kubelet.json", json.dumps(config)),
        "container-runtime-endpoint": f"unix://{CONTAINERD_SOCKET}",
        "node-labels": ",".join(settings.all("node-label")),
        "volume-plugin-dir": layout.VOLUME_PLUGINS,
    }
    if layout.kubernetes_minor() < 24:
        defaults["container-runtime"] = "remote"
    processes.start([kubernetes_program("kubelet"), *settings.flags("kubelet-arg", defaults)])


def start_kube_proxy(processes: Processes, settings: Settings, common: dict[str, object]) -> None:
    defaults = common | {"proxy-mode": "iptables", "cluster-cidr": server.cluster_range(settings)}
    processes.start([kubernetes_program("kube-proxy"), *settings.flags("kube-proxy-arg", defaults)])


def require_shadow_files() -> None:
    """Outside a tenant, or in a faulty one, kubelet would change the machine that runs the tests."""
    mounted = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    exposed = [path for path in layout.HOST_WIDE_SETTINGS if Path(path).exists() and path not in mounted]
    if exposed:
        raise Fatal(f"not starting a kubelet that could write to {', '.join(exposed)}")


def start(processes: Processes, settings: Settings, api: Api) -> None:
    require_shadow_files()
    assert api.authority is not None
    name = settings.one("node-name", socket.gethostname())
    kubeconfig = credentials.write_kubeconfig(
        AGENT / "kubelet.kubeconfig", api.url, api.authority, {"token": api.token}
    )
    common: dict[str, object] = {"kubeconfig": kubeconfig, "hostname-override": name}

    # This belongs to the network namespace, and k3s sets it too.
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    write_pod_network(settings)
    start_containerd(processes)
    start_kubelet(processes, settings, common)
    if not settings.is_on("disable-kube-proxy"):
        processes.wait_until(lambda: api.request(f"/api/v1/nodes/{name}"))
        start_kube_proxy(processes, settings, common)
