"""Real kubelets in privileged containers collide without ranchshim, and not with it.

Each pair of tests differs only in the container's entrypoint.
"""

import json
import re

import pytest

from support import places
from support.container import POD_CGROUP
from support.standalone import CONTAINERD, KUBELET, POD
from support.standin import image
from support.waiting import wait_for

OLD, NEW = "1.18.8", "1.34.3"
RUN_TIMEOUT = 120


class Instance:
    """A container on its own volume, with containerd, a kubelet and one static pod."""

    def __init__(self, node, name, version, **container_options):
        if not (places.CACHE / "kubernetes" / version).exists():
            pytest.skip("needs scripts/install-kubernetes")
        volume = f"/srv/{name}"
        self.name = name
        self.container = node.container(volumes={"/var/lib/rancher": volume}, **container_options)
        self.beats = node.path(f"{volume}/out/beats")
        node.write(f"{volume}/out/beats", "")
        node.write(f"{volume}/containerd.toml", CONTAINERD)
        node.write(f"{volume}/kubelet.json", json.dumps(KUBELET))
        node.write(f"{volume}/pod.json", json.dumps(POD))
        image.build(node.path(f"{volume}/image.tar"))
        self.command = [
            f"{places.NODE_SOURCE}/tests/vm/standalone-kubelet",
            f"{places.NODE_CACHE}/kubernetes/{version}/bin/kubelet",
            *(["--container-runtime=remote"] if version == OLD else []),
        ]

    def start_bare(self):
        self.init = self.container.boot(*self.command)
        return self

    def start_as_tenant(self, toml=""):
        self.tenant = self.container.tenant(self.name, toml, self.command)
        self.init = self.tenant.start().launcher
        return self

    def wait_for_a_new_beat(self):
        before = self.beats.stat().st_size
        self.wait_while_running(lambda: self.beats.stat().st_size > before, f"{self.name}'s pod to run")

    def wait_while_running(self, predicate, what):
        wait_for(lambda: not self.init.running or predicate(), what, RUN_TIMEOUT)
        assert self.init.running, self.init


def listens_on_10250(pid):
    with open(f"/proc/{pid}/net/tcp6") as sockets:
        return any(re.search(rf":{10250:04X} 0+:0000 0A ", line) for line in sockets)


# Kubernetes 1.18 cannot run on cgroup v2 at all.
@pytest.mark.cgroups("v1")
def test_without_ranchshim_a_second_kubelet_on_the_nodes_network_exits_255(node):
    first = Instance(node, "first", OLD, own_network=False).start_bare()
    first.wait_while_running(lambda: listens_on_10250(node.init.pid), "the first kubelet to listen")

    second = Instance(node, "second", OLD, own_network=False).start_bare()

    assert second.init.wait(RUN_TIMEOUT) == 255
    assert re.search(r"10250.*address already in use", second.init.output)
    assert first.init.running


@pytest.mark.cgroups("v1")
def test_with_ranchshim_two_kubelets_on_the_nodes_network_both_serve_10250_and_run_a_pod(node):
    instances = {}
    for name, host_port in (("first", 20000), ("second", 20001)):
        publish = f"network.publish.kubelet = {{ port = 10250, host_port = {host_port} }}"
        instances[host_port] = Instance(node, name, OLD, own_network=False).start_as_tenant(publish)

    for instance in instances.values():
        instance.wait_for_a_new_beat()

    for host_port, instance in instances.items():
        pods = node.outside.run("curl", "--silent", "--insecure", f"https://{node.address}:{host_port}/pods").stdout
        assert [pod["metadata"]["name"] for pod in json.loads(pods)["items"]] == [f"heart-{instance.container.name}"]
        instance.wait_for_a_new_beat()


@pytest.mark.cgroups("v2")
def test_without_ranchshim_a_kubelet_kills_the_pod_that_it_runs_in(node):
    instance = Instance(node, "inner", NEW, cgroup_view="host").start_bare()

    assert instance.init.wait(RUN_TIMEOUT) == 137
    own_uid = POD_CGROUP.split("/")[3].removeprefix("pod")
    assert re.search(f"Orphaned pod found.*{own_uid}", instance.init.output)


@pytest.mark.cgroups("v2")
def test_with_ranchshim_a_kubelet_sweeps_orphans_and_spares_the_pod_that_it_runs_in(node):
    instance = Instance(node, "inner", NEW, cgroup_view="host").start_as_tenant()
    instance.wait_for_a_new_beat()

    # Once the kubelet has removed this, the sweep that is fatal without ranchshim has run.
    tenants_root = instance.container.path(f"/sys/fs/cgroup{POD_CGROUP}/ranchshim-inner/root")
    orphan = tenants_root / "kubepods/besteffort/pod00000000-0000-4000-8000-000000000002"
    orphan.mkdir()
    instance.wait_while_running(lambda: not orphan.exists(), "the kubelet to remove the orphan")

    instance.wait_for_a_new_beat()


@pytest.mark.cgroups("v2")
@pytest.mark.parametrize(
    "version, fault, problem",
    [
        (OLD, "", "unsupported cgroup version"),
        (NEW, "echo 0 >/proc/sys/fs/inotify/max_user_instances", "inotify limit"),
    ],
)
def test_a_kubelets_death_that_isolation_cannot_prevent_is_explained(node, version, fault, problem):
    instance = Instance(node, "inner", version)
    node.write("/srv/inner/logged", f'#!/bin/sh\n{fault}\nexec "$@" 2>/var/lib/rancher/k3s.log\n', 0o755)
    instance.command.insert(1, "/var/lib/rancher/logged")
    limit = node.path("/proc/sys/fs/inotify/max_user_instances")
    usual = limit.read_text()
    try:
        instance.start_as_tenant("profile = 'k3s'\nhealth.check = false\nlifecycle.stop_timeout = '1s'")
        assert instance.init.wait(RUN_TIMEOUT) != 0
    finally:
        limit.write_text(usual)
    assert f"; {problem}: k3s.log says: " in instance.init.output, node.path("/srv/inner/k3s.log").read_text()[-3000:]
