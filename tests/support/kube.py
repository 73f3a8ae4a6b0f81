"""A tenant that runs the stand-in for k3s (see support.standin), and kubectl for it from outside."""

import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import pytest

from support import places
from support.machine import Machine
from support.node import Node
from support.standin import image
from support.waiting import wait_for

T = TypeVar("T")

NEW = "1.34.3"
OLD = "1.18.8"  # The Kubernetes inside Rancher 2.5.0.

# Several instances start at once, on what may be two busy cores.
PATIENCE = 300.0
POD_PORT = 8080


def require(version: str) -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if not (places.CACHE / "kubernetes" / version / "bin/kubelet").exists():
        pytest.skip(f"needs Kubernetes {version}: put micromamba on PATH and run scripts/install-kubernetes")


def environment(version: str) -> dict[str, str]:
    """Makes `k3s` and `entrypoint.sh` the stand-ins, on that version of Kubernetes."""
    return {
        "PATH": f"{places.NODE_SOURCE}/tests/support/standin/bin:{places.NODE_PATH}",
        "STANDIN_KUBERNETES": f"{places.NODE_CACHE}/kubernetes/{version}",
        "STANDIN_CNI": f"{places.NODE_DEBIAN}/usr/lib/cni",
    }


class Instance:
    """`machine` is where the launcher runs, if not on the node itself."""

    def __init__(
        self,
        node: Node,
        name: str,
        version: str,
        toml: str = "",
        command: Sequence[str] = ("k3s", "server"),
        machine: Machine | None = None,
    ) -> None:
        require(version)
        self.node = node
        self.name = name
        self.version = version
        self.tenant = (machine or node).tenant(name, toml, command)
        self.kubeconfig = f"/srv/{name}.kubeconfig"
        node.sysctl("net.ipv4.ip_forward", 1)

    def start(self, *flags: str, env: Mapping[str, str] | None = None) -> "Instance":
        self.tenant.start(*flags, env={**environment(self.version), **(env or {})})
        return self

    def wait_for(self, predicate: Callable[[], T | None], what: str) -> T:
        """Fails at once if the instance ends, and either way shows the end of its log."""

        def poll() -> T | None:
            assert self.tenant.launcher.running, f"{self.name} ended while we waited for {what}"
            return predicate()

        try:
            return wait_for(poll, f"{what} in {self.name}", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.tenant.launcher}") from None

    def wait_for_api(self) -> "Instance":
        def fetch_kubeconfig() -> str:
            return self.tenant.machine.run("ranchshim", "kubeconfig", self.name, check=False).stdout

        self.node.write(self.kubeconfig, self.wait_for(fetch_kubeconfig, "a kubeconfig"), 0o600)
        self.wait_for(lambda: self.get("/api/v1/namespaces/default"), "the API")
        return self

    def wait_for_node(self) -> dict[str, Any]:
        def ready_node() -> dict[str, Any] | None:
            nodes = self.get("/api/v1/nodes").get("items", [])
            return next((each for each in nodes if is_ready(each) and not each["spec"].get("taints")), None)

        return self.wait_for(ready_node, "a ready node")

    def kubectl(self, *arguments: str, **options: Any) -> "subprocess.CompletedProcess[str]":
        program = f"{places.NODE_CACHE}/kubernetes/{self.version}/bin/kubectl"
        return self.node.outside.run(program, f"--kubeconfig={self.kubeconfig}", *arguments, **options)

    def get(self, path: str) -> dict[str, Any]:
        """An object or a list from the API. Empty where there is no answer."""
        result = self.kubectl("get", "--request-timeout=20s", "--raw", path, check=False)
        return dict(json.loads(result.stdout)) if result.returncode == 0 else {}

    def names(self, kind: str) -> list[str]:
        return self.kubectl("get", kind, "--output=jsonpath={.items[*].metadata.name}").stdout.split()

    def create(self, kind: str, name: str, **fields: Any) -> None:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **fields}
        self.kubectl("create", "--validate=false", "--filename=-", input=json.dumps(manifest))

    def create_web_pod(self, name: str) -> None:
        """A pod that answers HTTP with its name, and with an id that is new whenever it restarts."""
        script = (
            f"/busybox mkdir /www; echo {name} $(/busybox cat /proc/sys/kernel/random/uuid) >/www/index.html;"
            f"exec /busybox httpd -f -p {POD_PORT} -h /www"
        )
        container = {"name": "web", "image": image.NAME, "command": ["/busybox", "sh", "-c", script]}
        self.create("Pod", name, spec={"containers": [container]})

    def wait_for_pod(self, name: str) -> dict[str, Any]:
        def ready_pod() -> dict[str, Any] | None:
            pod = self.get(f"/api/v1/namespaces/default/pods/{name}")
            return pod if is_ready(pod) else None

        return self.wait_for(ready_pod, f"the pod {name}")

    def lease(self, component: str) -> dict[str, Any]:
        """The component's leader lease. Empty where it has none."""
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{component}"
        return dict(self.get(path).get("spec", {}))


def is_ready(subject: Mapping[str, Any]) -> bool:
    conditions = subject.get("status", {}).get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
