"""A tenant that runs a real k3s on the node."""

import json
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from support import kube, places
from support.node import Node
from support.real import airgap
from support.real.programs import Program
from support.waiting import wait_for

T = TypeVar("T")

# Their images cannot be pulled.
_ADD_ONS = ("coredns", "local-storage", "metrics-server", "servicelb", "traefik")
SERVER = ("k3s", "server", *(f"--disable={name}" for name in _ADD_ONS))


def install(node: Node, program: Program) -> str:
    """Returns the folder of the node that holds it as `k3s`."""
    folder = f"/srv/k3s-{program}"
    if not node.path(folder).exists():
        node.path(folder).mkdir()
        shutil.copy(program.path, node.path(f"{folder}/k3s"))
    return folder


class K3s:
    """Set `program` to another before a start, to upgrade it."""

    def __init__(
        self, node: Node, program: Program, toml: str = "", command: Sequence[str] = SERVER, name: str = "acme"
    ) -> None:
        self.node = node
        self.program = program
        self.tenant = node.tenant(name, toml, command)
        self.data_dir = node.path(f"/var/lib/ranchshim/{name}")
        node.sysctl("net.ipv4.ip_forward", 1)
        airgap.prepare(self.data_dir)

    def start(self, *flags: str, env: Mapping[str, str] | None = None) -> "K3s":
        path = f"{install(self.node, self.program)}:{places.NODE_PATH}"
        self.tenant.start(*flags, env={"PATH": path, **(env or {})})
        return self

    def wait_ready(self) -> "K3s":
        self.tenant.wait_ready(kube.PATIENCE)
        return self

    def wait_for(self, predicate: Callable[[], T | None], what: str) -> T:
        def poll() -> T | None:
            assert self.tenant.launcher.running, f"it ended while we waited for {what}: {self.tenant.launcher}"
            return predicate()

        return wait_for(poll, what, kube.PATIENCE)

    def kubectl(self, *arguments: str, **options: Any) -> "subprocess.CompletedProcess[str]":
        """k3s's own, inside the tenant."""
        return self.tenant.exec("k3s", "kubectl", *arguments, **options)

    def get(self, path: str) -> dict[str, Any]:
        """An object or a list from the API. Empty where there is no answer."""
        result = self.kubectl("get", "--request-timeout=20s", "--raw", path, check=False)
        return dict(json.loads(result.stdout)) if result.returncode == 0 else {}

    def create(self, kind: str, name: str, **fields: Any) -> None:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **fields}
        self.wait_for(lambda: self.get("/api/v1/namespaces/default/serviceaccounts/default").get("kind"), "the API")

        def created() -> bool:
            arguments = ("create", "--validate=false", "--filename=-")
            return self.kubectl(*arguments, input=json.dumps(manifest), check=False).returncode == 0

        # An old Kubernetes takes no pod until the service account has its token.
        self.wait_for(created, f"the {kind} {name} to be taken")

    def run_pod(self, name: str, script: str = "exec /busybox sleep 1000000", **spec: Any) -> dict[str, Any]:
        """Returns once it is ready."""
        container = {"name": "main", "image": airgap.IMAGE, "command": ["/busybox", "sh", "-c", script]}
        self.create("Pod", name, spec={"containers": [container | spec.pop("container", {})], **spec})
        return self.wait_for_pod(name)

    def wait_for_pod(self, name: str) -> dict[str, Any]:
        def ready_pod() -> dict[str, Any] | None:
            pod = self.get(f"/api/v1/namespaces/default/pods/{name}")
            return pod if kube.is_ready(pod) else None

        return self.wait_for(ready_pod, f"the pod {name}")
