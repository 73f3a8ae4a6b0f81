"""The embedded etcd, whose membership is tied to the node's address as it is in k3s."""

import json
import subprocess

import yaml

from .layout import ETCD, RESET_FLAG, Fatal, own_address, write
from .processes import Processes

CLIENT_URL = "http://127.0.0.1:2379"


def etcdctl(*arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["etcdctl", f"--endpoints={CLIENT_URL}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def peer_url() -> str:
    return f"http://{own_address()}:2380"


def launch(processes: Processes, force_new_cluster: bool) -> tuple[int, list[str]]:
    """Starts etcd, and returns its one member's id and peer URLs."""
    ETCD.mkdir(mode=0o700, parents=True, exist_ok=True)
    outside_url = f"http://{own_address()}:2379"
    config = {
        "name": "default",
        "data-dir": str(ETCD),
        "listen-client-urls": f"{outside_url},{CLIENT_URL}",
        "advertise-client-urls": outside_url,
        "listen-peer-urls": peer_url(),
        "initial-advertise-peer-urls": peer_url(),
        "initial-cluster": f"default={peer_url()}",
        "force-new-cluster": force_new_cluster,
    }
    processes.start(["etcd", f"--config-file={write(ETCD / 'config', yaml.safe_dump(config))}"])
    processes.wait_until(lambda: etcdctl("endpoint", "health").returncode == 0)
    (member,) = json.loads(etcdctl("member", "list", "--write-out=json").stdout)["members"]
    return member["ID"], member["peerURLs"]


def start(processes: Processes) -> None:
    RESET_FLAG.unlink(missing_ok=True)
    _, urls = launch(processes, force_new_cluster=False)
    if peer_url() not in urls:
        raise Fatal(f"this server is not a member of the etcd cluster, which has {urls}")


def reset(processes: Processes) -> None:
    if RESET_FLAG.exists():
        raise Fatal(f"a cluster reset was already made: delete {RESET_FLAG} to make another")
    write(RESET_FLAG, "")
    member, _ = launch(processes, force_new_cluster=True)
    etcdctl("member", "update", f"{member:x}", f"--peer-urls={peer_url()}").check_returncode()
