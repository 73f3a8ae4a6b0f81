"""What the project ships: the bundle, the image, the package and the chart."""

import base64
import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest
import yaml

from support import kube, places
from support.node import Node

BUNDLE = places.BUILD / "bundle"
IMAGE = places.BUILD / "ranchshim-image.tar"
PACKAGE = places.BUILD / "ranchshim.deb"
CHART = places.SOURCE / "deploy/chart"
EXAMPLES = places.SOURCE / "deploy/examples"
HELM = places.CACHE / "kubernetes/helm/bin/helm"


def in_node(path: Path) -> str:
    """Where a node sees a file of the build, the cache or the checkout."""
    views = {places.BUILD: places.NODE_BUILD, places.CACHE: places.NODE_CACHE, places.SOURCE: places.NODE_SOURCE}
    return next(f"{view}/{path.relative_to(top)}" for top, view in views.items() if path.is_relative_to(top))


def helm(*arguments: str | Path, values: Mapping[str, Any]) -> "subprocess.CompletedProcess[str]":
    """For the commands that need no cluster."""
    if not HELM.exists():
        pytest.skip("needs Helm: put micromamba on PATH and run scripts/install-kubernetes")
    command: list[str | Path] = [HELM, *arguments, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env={"HOME": "/none"})


class Release:
    """The chart's objects, as Helm renders them."""

    def __init__(self, name: str, values: Mapping[str, Any]) -> None:
        result = helm("template", name, CHART, values=values)
        assert result.returncode == 0, result.stderr
        self.objects = [each for each in yaml.safe_load_all(result.stdout) if each]
        self.pod: dict[str, Any] = self.one("StatefulSet")["spec"]["template"]
        self.tenant_file = base64.b64decode(self.one("Secret")["data"]["tenant.toml"]).decode()

    def all(self, kind: str) -> list[dict[str, Any]]:
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind: str) -> dict[str, Any]:
        (found,) = self.all(kind)
        return found


def patched_container(probes: Mapping[str, Any]) -> dict[str, Any]:
    """What real kubectl makes of a Rancher container with these probes, given the patch for a StatefulSet."""
    kube.require(kube.NEW)
    container = {"name": "rancher", "image": "rancher/rancher", "args": ["--k8s-mode=embedded"], **probes}
    spec = {"template": {"spec": {"containers": [container]}}}
    before = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "old"}, "spec": spec}
    kubectl = places.CACHE / "kubernetes" / kube.NEW / "bin/kubectl"
    flags = ["--local", "--filename=-", "--output=json", f"--patch-file={EXAMPLES}/statefulset-patch.yaml"]
    after = subprocess.check_output(
        [kubectl, "patch", *flags], input=json.dumps(before).encode(), env={"HOME": "/none"}
    )
    return dict(json.loads(after)["spec"]["template"]["spec"]["containers"][0])


def give_package_database(node: Node) -> None:
    """A node's /var/lib starts empty. This tells its dpkg what is installed, but not which files."""
    node.write("/var/lib/dpkg/status", Path("/var/lib/dpkg/status").read_text())
    node.write("/var/lib/dpkg/info/format", "1\n")
    node.path("/var/lib/dpkg/updates").mkdir()


def vacate_root_cgroup(node: Node) -> None:
    """As an init system would: on cgroup v2, a cgroup whose children have limits holds no process."""
    node.sh("mkdir /sys/fs/cgroup/init; echo 1 >/sys/fs/cgroup/init/cgroup.procs")


def take_checkout_away(node: Node) -> None:
    node.sh(f"rm /usr/local/bin/ranchshim; umount {places.NODE_BUILD} {places.NODE_SOURCE}")
    for original in (places.SOURCE, places.BUILD):
        if node.path(original).exists():
            node.run("mount", "-t", "tmpfs", "-o", "ro", "hidden", original)


def assert_etcd_example_keeps_a_key(node: Node, prefix: str) -> None:
    """Runs the installed example twice, and is a client from outside."""
    node.sysctl("net.ipv4.ip_forward", 1)
    etcdctl = ["etcdctl", f"--endpoints=http://{node.address}:22379"]
    for request, answer in ((["put", "owner", "acme"], "OK"), (["get", "--print-value-only", "owner"], "acme")):
        launcher = node.spawn("ranchshim", "run", "-c", f"{prefix}/share/doc/ranchshim/examples/etcd.toml")
        launcher.wait_output("ready to serve client requests")
        assert Path(f"/proc/{launcher.pid}/exe").readlink() == Path(f"{prefix}/bin/ranchshim")
        assert node.outside.run(*etcdctl, "--command-timeout=60s", *request).stdout.strip() == answer
        node.run("ranchshim", "stop", "etcd")
        launcher.wait()
