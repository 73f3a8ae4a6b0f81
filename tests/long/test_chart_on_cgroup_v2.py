"""The chart's pod spec under a standalone kubelet on cgroup v2, where a privileged pod sees the whole tree.

The image is a stand-in that runs containerd and a second standalone kubelet: no more fits under emulation.
"""

import copy
import json
import re
from pathlib import Path

import pytest

from support import kube, places, shipped
from support.rancher_image import CONTAINER_RUNTIME, StandInImage
from support.standalone import CONTAINERD, KUBELET, POD
from support.standin import image as busybox
from support.waiting import wait_for

pytestmark = pytest.mark.vm("v2")

NAMES = ("acme", "globex")
PATIENCE = 400
MEMORY = 600 << 20
KUBELET_PROGRAM = places.CACHE / "kubernetes" / kube.NEW / "bin/kubelet"
STANDALONE_KUBELET = places.SOURCE / "tests/vm/standalone-kubelet"
VALUES = {
    "image": {"repository": "stand-in.test/rancher", "tag": "1"},
    "resources": {"limits": {"cpu": "950m", "memory": str(MEMORY)}},
    # The stand-in has neither Rancher's port nor an API server.
    "tenant": {"health": {"check": "tcp://127.0.0.1:10250", "timeout": "1m"}},
}
POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "isDefaultGateway": True,
    "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"},
}


def prepare_volume(node, volume, containerd=CONTAINERD):
    settings = {"staticPodPath": "/var/lib/rancher/pods", "runtimeRequestTimeout": "10m", "readOnlyPort": 10255}
    node.write(f"{volume}/containerd.toml", containerd)
    node.write(f"{volume}/kubelet.json", json.dumps(KUBELET | settings))
    node.path(f"{volume}/pods").mkdir()
    busybox.build(node.path(f"{volume}/image.tar"))


def add_static_pod(node, volume, pod):
    node.write(f"{volume}/draft", json.dumps(pod))
    node.path(f"{volume}/draft").rename(node.path(f"{volume}/pods/{pod['metadata']['name']}.json"))


class Worker:
    """The node, with the outer kubelet on it."""

    def __init__(self, node):
        kube.require(kube.NEW)
        self.node = node
        shipped.vacate_root_cgroup(node)
        node.write("/srv/cni/pods.conf", json.dumps(POD_NETWORK))
        cni = f'cni = {{ bin_dir = "{places.NODE_DEBIAN}/usr/lib/cni", conf_dir = "/srv/cni" }}\n'
        prepare_volume(node, "/var/lib/rancher", CONTAINERD + cni)
        self.kubelet = node.spawn(shipped.in_node(STANDALONE_KUBELET), shipped.in_node(KUBELET_PROGRAM))
        image = StandInImage("#!/bin/sh\nexec standalone-kubelet kubelet\n")
        image.add_programs([STANDALONE_KUBELET, KUBELET_PROGRAM, *CONTAINER_RUNTIME])
        image.write(node.path("/srv/rancher.tar"), "stand-in.test/rancher:1")
        self.kubelet.wait_output("Started kubelet", PATIENCE)
        for archive in ("/srv/rancher.tar", shipped.in_node(shipped.IMAGE)):
            node.run("ctr", "--namespace=k8s.io", "images", "import", archive, timeout=PATIENCE)

    def pod_from_chart(self, name):
        """A static pod can have no claim and no Secret, so those two volumes become folders of the node."""
        release = shipped.Release(name, VALUES)
        prepare_volume(self.node, f"/srv/{name}")
        add_static_pod(self.node, f"/srv/{name}", POD)
        self.node.write(f"/srv/{name}/out/beats", "")
        self.node.write(f"/srv/{name}-tenant/tenant.toml", release.tenant_file)
        spec = release.pod["spec"]
        spec["volumes"] = [volume for volume in spec["volumes"] if "secret" not in volume] + [
            {"name": "data", "hostPath": {"path": f"/srv/{name}"}},
            {"name": "tenant", "hostPath": {"path": f"/srv/{name}-tenant"}},
        ]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}

    def pod(self, name):
        with self.node.connect("127.0.0.1", 10255) as connection:
            connection.sendall(b"GET /pods HTTP/1.0\r\n\r\n")
            pods = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])["items"] or []
        return next((pod for pod in pods if pod["metadata"]["name"] == f"{name}-node"), {})

    def container(self, name):
        return self.pod(name).get("status", {}).get("containerStatuses", [{}])[0]

    def logs(self):
        return [log.read_text() for log in self.node.path("/var/log/pods").glob("*/*/*.log")]

    def wait_for_a_new_beat(self, name):
        beats = self.node.path(f"/srv/{name}/out/beats")
        before = beats.stat().st_size
        wait_for(lambda: self.restarts(name) or beats.stat().st_size > before, f"{name}'s inner pod", PATIENCE)
        assert self.restarts(name) == 0

    def restarts(self, name):
        return self.container(name).get("restartCount", 0)


@pytest.fixture
def worker(node):
    made = Worker(node)
    yield made
    print(*(made.pod(name).get("status") for name in NAMES), *(log[-3000:] for log in made.logs()), sep="\n\n")


def test_without_ranchshim_both_pods_crash_loop(node, worker):
    for name in NAMES:
        pod = worker.pod_from_chart(name)
        (container,) = pod["spec"]["containers"]
        container["command"] = container.pop("args")
        # The probes go too, so that neither can be what kills it.
        del pod["spec"]["initContainers"], container["livenessProbe"], container["readinessProbe"]
        add_static_pod(node, "/var/lib/rancher", pod)

    def loops(name):
        death = worker.container(name).get("lastState", {}).get("terminated", {})
        return worker.restarts(name) >= 2 and (death.get("exitCode"), death.get("reason")) == (137, "Error")

    for name in NAMES:
        wait_for(lambda: loops(name), f"{name} to be killed twice", PATIENCE)

    uids = "|".join(worker.pod(name)["metadata"]["uid"] for name in NAMES)
    wait_for(lambda: re.search(f"Orphaned pod found.*({uids})", "".join(worker.logs())), "the cause", PATIENCE)


def inner_pods_within(cgroup):
    """Finds the inner pods' processes beneath a cgroup, and names each by the volume that it writes to."""
    found = set()
    for members in cgroup.rglob("cgroup.procs"):
        for pid in members.read_text().split():
            mounts = Path(f"/proc/{pid}/mountinfo").read_text()
            found.update(re.findall(r"/srv/(\w+)/out /out ", mounts))
    return found


def test_with_ranchshim_both_pods_run_and_their_inner_pods_stay_inside_their_cgroup_and_limits(node, worker):
    for name in NAMES:
        add_static_pod(node, "/var/lib/rancher", worker.pod_from_chart(name))

    for name in NAMES:
        worker.wait_for_a_new_beat(name)
        wait_for(lambda: worker.container(name).get("ready"), f"{name} to be ready", PATIENCE)

    cgroups = {name: node.path(f"/sys/fs/cgroup/kubepods/pod{worker.pod(name)['metadata']['uid']}") for name in NAMES}
    for name, cgroup in cgroups.items():
        assert wait_for(lambda: inner_pods_within(cgroup), "an inner pod in the pod's cgroup") == {name}
        assert (cgroup / "memory.max").read_text() == f"{MEMORY}\n"
        assert (cgroup / "cpu.max").read_text() == "95000 100000\n"

    # This inner pod has no limit of its own, and the VM has room for what it asks.
    hog = copy.deepcopy(POD)
    hog["metadata"]["name"] = "hog"
    hog["spec"]["restartPolicy"] = "Never"
    hog["spec"]["containers"][0]["command"] = ["/busybox", "dd", "if=/dev/zero", "of=/dev/null", "bs=800M", "count=1"]
    add_static_pod(node, "/srv/acme", hog)

    def oom_kills(name):
        return int(re.search(r"oom_kill (\d+)", (cgroups[name] / "memory.events").read_text())[1])

    wait_for(lambda: oom_kills("acme"), "the hog to be killed", PATIENCE)

    assert oom_kills("globex") == 0
    for name in NAMES:
        worker.wait_for_a_new_beat(name)
