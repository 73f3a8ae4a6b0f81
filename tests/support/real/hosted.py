"""A real k3s that `create` has made under `up`, with a pod behind a NodePort, as a hosting operator runs it."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from support import kube, places
from support.node import Node
from support.real import airgap
from support.real.clients import Api, Poller, page_is_served
from support.real.k3s import SERVER
from support.real.programs import Program
from support.up import Up
from support.waiting import wait_for

_WEB = "/busybox mkdir /www; echo hello >/www/index.html; exec /busybox httpd -f -p 8080 -h /www"
_AGENT = "/var/lib/rancher/k3s/agent"
# `create` wants an empty data directory, so these come in as mounts.
MOUNTS = f"""[
    {{ source = "/srv/airgap/k3s/agent/images", target = "{_AGENT}/images" }},
    {{ source = "/srv/airgap/k3s/agent/etc/containerd", target = "{_AGENT}/etc/containerd" }}]"""


def install(node: Node, source: Path, name: str) -> None:
    """In /srv/bin, by a rename, as a package manager does."""
    node.path("/srv/bin").mkdir(exist_ok=True)
    shutil.copy(source, node.path("/srv/bin/.new"))
    node.path("/srv/bin/.new").rename(node.path(f"/srv/bin/{name}"))


class Hosted:
    """With `launcher`, another release's program runs the tenant, from a file that is written by hand."""

    def __init__(self, node: Node, k3s: Program, flags: Sequence[str] = (), launcher: Path | None = None) -> None:
        self.node = node
        node.sysctl("net.ipv4.ip_forward", 1)
        airgap.prepare(node.path("/srv/airgap"))
        node.path("/srv/airgap/k3s/agent/etc/containerd").mkdir(parents=True, exist_ok=True)
        node.path("/etc/ranchshim").mkdir(exist_ok=True)
        install(node, k3s.path, "k3s")
        install(node, launcher or places.BUILD / "ranchshim", "ranchshim")
        self.up = Up(node, "/etc/ranchshim")
        sans = f'["{node.address}"]'
        if launcher:
            self.up.add("acme", f"storage.mounts = {MOUNTS}\nkubernetes.tls_san = {sans}", [*SERVER, *flags])
        self.up.start(env={"PATH": f"/srv/bin:{places.NODE_PATH}"}).process.wait_output("starting")
        if launcher:
            self.up.wait_ready("acme", timeout=kube.PATIENCE)
        else:
            self.ranchshim("create", "acme", f"--set=storage.mounts={MOUNTS}", "--", *SERVER, *flags)
        self.api = Api(node)

    def ranchshim(self, *arguments: str) -> str:
        return self.node.run("ranchshim", *arguments, timeout=kube.PATIENCE).stderr

    def create_pod(self) -> int:
        """One attempt, as `kubectl run` makes. Returns the API's status."""
        container = {"name": "web", "image": airgap.IMAGE, "command": ["/busybox", "sh", "-c", _WEB]}
        pod = {"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": {"containers": [container]}}
        return self.api.request("POST", "/pods", pod)[0]

    def publish(self) -> None:
        service = {
            "metadata": {"name": "web"},
            "spec": {"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 8080}]},
        }
        self.node_port = self.api.request("POST", "/services", service)[1]["spec"]["ports"][0]["nodePort"]
        wait_for(lambda: page_is_served(self.node, self.node_port), "the NodePort", kube.PATIENCE)

    def kill_k3s(self) -> None:
        before = self.up.statuses()["acme"]
        self.node.sh(f"kill -9 $(pgrep -P {before['pid']} k3s)")

        def is_back() -> bool:
            return bool(self.up.wait_ready("acme", timeout=kube.PATIENCE)["acme"]["restarts"] > before["restarts"])

        wait_for(is_back, "k3s to be ready again")

    def upgrade_ranchshim(self) -> None:
        install(self.node, places.BUILD / "ranchshim", "ranchshim")
        self.ranchshim("create", "newcomer", "--", "sleep", "infinity")
        self.ranchshim("reload")

    def watch(self, operation: Callable[[], object]) -> tuple[Poller, Poller]:
        """What a client of the NodePort and one of the API see, until both have had two good seconds."""
        with Poller(lambda: page_is_served(self.node, self.node_port)) as web, Poller(self.api.answers) as api:
            operation()
            asked = len(web.results)
            wait_for(
                lambda: len(web.results) > asked + 20 and web.has_recovered() and api.has_recovered(),
                "both",
                kube.PATIENCE,
            )
        return web, api
