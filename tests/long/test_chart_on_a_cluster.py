"""The reported set-up: two privileged pods on one node, each with a whole Kubernetes on its own volume.

The outer cluster is real and is itself a tenant. Helm and the chart are real. The image is a stand-in.
"""

import json
import re
from pathlib import Path

import pytest

from support import kube, places, shipped
from support.rancher_image import AIRGAP_TARBALL, BUSYBOX, CONTAINER_RUNTIME, DEBIAN, StandInImage
from support.standin import image as busybox

RANCHSHIM = "/opt/ranchshim/ranchshim"
KUBECTL = [f"/opt/{kube.NEW}/bin/kubectl", "--kubeconfig=/etc/rancher/k3s/k3s.yaml"]
# Gives the stand-in's web server, on Rancher's port, an id that only this volume has.
ENTRYPOINT = """#!/bin/sh -e
[ -e id ] || cat /proc/sys/kernel/random/uuid >id
mkdir /run/stand-in
cp id /run/stand-in
exec /opt/standin/bin/entrypoint.sh "$@"
"""
VALUES = {
    "image": {"repository": "stand-in.test/rancher", "tag": "1"},
    # The default asks for two cores, and both pods must fit on a machine that has two.
    "resources": {"limits": {"cpu": "900m", "memory": "2Gi"}},
    "tenant": {"network": {"publish": {"etcd": {"port": 2379, "host_ip": "127.0.0.1"}}}},
    "sidecars": [{"name": "sidecar", "image": busybox.NAME, "resources": {"limits": {"cpu": "50m", "memory": "64Mi"}}}],
    # No controller acts on these two here, but the API server judges them.
    "ingress": {"enabled": True, "host": "rancher.example.com", "className": "any", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "from": [{"podSelector": {}}], "metricsFrom": [{"podSelector": {}}]},
}


def write_rancher_stand_in(folder):
    python = Path("/usr/bin/python3").resolve().name
    tools = ["/usr/bin/python3", "/bin/bash", "/usr/bin/openssl", "/usr/sbin/conntrack"]
    tools += [f"/usr/sbin/ip{family}tables{job}" for family in ("", "6") for job in ("", "-save", "-restore")]
    image = StandInImage(ENTRYPOINT)
    image.add_programs([*map(Path, tools), *CONTAINER_RUNTIME, DEBIAN / "usr/bin/etcd", DEBIAN / "usr/bin/etcdctl"])
    image.add_programs((places.CACHE / "kubernetes" / kube.NEW / "bin").glob("kube*"), f"/opt/{kube.NEW}/bin")
    image.add_programs([DEBIAN / "usr/lib/cni" / name for name in ("bridge", "host-local", "loopback")], "/opt/cni")
    for name in (python, "python3/dist-packages/yaml", "x86_64-linux-gnu/xtables"):
        image.add(Path("/usr/lib", name)).add_libraries_of(Path("/usr/lib", name).rglob("*.so"))
    image.add(Path("/usr/lib/ssl/openssl.cnf"))
    image.add(places.SOURCE / "tests/support/standin", "/opt/standin")
    image.add(busybox.build(folder / "airgap.tar", str(BUSYBOX)), AIRGAP_TARBALL)
    environment = {
        "PATH": "/usr/bin:/opt/standin/bin:/busybox",
        "STANDIN_KUBERNETES": f"/opt/{kube.NEW}",
        "STANDIN_CNI": "/opt/cni",
    }
    image.write(folder / "rancher.tar", "stand-in.test/rancher:1", environment)


class Cluster(kube.Instance):
    def load_image(self, archive):
        ctr = ["ctr", "--address=/run/k3s/containerd/containerd.sock", "--namespace=k8s.io"]
        self.tenant.exec(*ctr, "images", "import", archive, timeout=kube.PATIENCE)

    def helm(self, *arguments, **options):
        helm = shipped.in_node(shipped.HELM)
        self.node.outside.run(helm, f"--kubeconfig={self.kubeconfig}", *arguments, timeout=kube.PATIENCE, **options)

    def curl(self, url):
        return self.tenant.exec("curl", "--silent", "--max-time", "30", url, check=False).stdout

    def provide_volume(self, name):
        volume = {
            "capacity": {"storage": "20Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": f"/srv/volumes/{name}", "type": "DirectoryOrCreate"},
            "claimRef": {"namespace": "default", "name": f"data-{name}-0"},
        }
        self.create("PersistentVolume", name, spec=volume)

    def show_state(self):
        print(self.kubectl("get", "pods,events", check=False).stdout)
        for pod in self.names("pods"):
            print(self.kubectl("logs", "--all-containers", "--tail=40", pod, check=False).stdout)
        for log in self.node.path("/srv/volumes").glob("*/k3s.log"):
            print(log.read_text()[-4000:])


class Rancher:
    """One release of the chart, seen as its operator sees it."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.pod = f"{name}-0"
        cluster.provide_volume(name)
        cluster.helm("install", name, shipped.in_node(shipped.CHART), "--values=-", input=json.dumps(VALUES))

    def exec(self, *argv, container="rancher", **options):
        return self.cluster.kubectl("exec", self.pod, f"--container={container}", "--", *argv, **options).stdout

    def kubectl(self, *arguments, **options):
        return self.exec(RANCHSHIM, "exec", "--", *KUBECTL, *arguments, **options)

    def address(self):
        return re.search(r"inet (\S+)", self.exec(RANCHSHIM, "exec", "--", "ip", "address", "show", "eth0"))[1]

    def volume_id(self):
        return self.cluster.node.path(f"/srv/volumes/{self.name}/id").read_text()

    def ask_service(self):
        address = self.cluster.get(f"/api/v1/namespaces/default/services/{self.name}")["spec"]["clusterIP"]
        return self.cluster.curl(f"{address}/id")

    def start_inner_pod(self):
        script = f"/busybox mkdir /www; echo {self.name} >/www/index.html; exec /busybox httpd -f -h /www"
        self.kubectl("run", self.name, f"--image={busybox.NAME}", "--command", "--", "/busybox", "sh", "-c", script)

    def wait_for_inner_pod(self):
        def answer():
            address = self.kubectl("get", "pod", self.name, "--output=jsonpath={.status.podIP}", check=False)
            return address and self.exec(RANCHSHIM, "exec", "--", "timeout", "20", "wget", "-qO-", address, check=False)

        assert self.cluster.wait_for(answer, f"{self.name}'s inner pod") == f"{self.name}\n"


@pytest.fixture
def cluster(node):
    made = Cluster(node, "outer", kube.NEW).start()
    made.wait_for_api().wait_for_node()
    made.load_image(shipped.in_node(shipped.IMAGE))
    yield made
    made.show_state()


def restarts(pod):
    return sum(container["restartCount"] for container in pod["status"]["containerStatuses"])


def test_two_releases_share_a_node_and_one_is_deleted_while_the_other_serves(node, cluster):
    write_rancher_stand_in(node.path("/srv"))
    cluster.load_image("/srv/rancher.tar")

    acme, globex = releases = [Rancher(cluster, name) for name in ("acme", "globex")]

    pods = {release: cluster.wait_for_pod(release.pod) for release in releases}
    assert len({pod["spec"]["nodeName"] for pod in pods.values()}) == 1
    assert {pod["status"]["qosClass"] for pod in pods.values()} == {"Guaranteed"}
    assert acme.volume_id() != globex.volume_id()
    for release in releases:
        release.start_inner_pod()
    for release in releases:
        release.wait_for_inner_pod()
        assert release.kubectl("get", "pods", "--output=name") == f"pod/{release.name}\n"
        assert cluster.wait_for(release.ask_service, "the Service") == release.volume_id()
        assert node.path(AIRGAP_TARBALL.replace("/var/lib/rancher", f"/srv/volumes/{release.name}")).exists()
        assert "not coordinated" not in cluster.kubectl("logs", release.pod).stdout

    from_sidecar = ["/busybox", "wget", "-qO-"]
    assert json.loads(acme.exec(*from_sidecar, "127.0.0.1:2379/health", container="sidecar"))["health"] == "true"
    assert acme.exec(*from_sidecar, "127.0.0.1/id", container="sidecar") == acme.volume_id()
    kubectl = [f"{places.NODE_CACHE}/kubernetes/{kube.NEW}/bin/kubectl", f"--kubeconfig={cluster.kubeconfig}"]
    node.outside.spawn(*kubectl, "port-forward", acme.pod, "8080:80").wait_output("Forwarding from")
    assert node.outside.run("curl", "--silent", "127.0.0.1:8080/id").stdout == acme.volume_id()

    address, volume_id = acme.address(), acme.volume_id()
    cluster.kubectl("delete", "pod", "--wait=false", acme.pod)

    def replacement():
        assert globex.ask_service() == globex.volume_id()
        pod = cluster.get(f"/api/v1/namespaces/default/pods/{acme.pod}")
        return kube.is_ready(pod) and pod["metadata"]["uid"] != pods[acme]["metadata"]["uid"] and pod

    assert restarts(cluster.wait_for(replacement, "a new pod")) == 0
    assert acme.address() == address
    assert cluster.wait_for(acme.ask_service, "the Service") == volume_id
    acme.wait_for_inner_pod()
    globex.wait_for_inner_pod()
    assert restarts(cluster.wait_for_pod(globex.pod)) == 0


def test_the_patch_adds_ranchshim_to_a_statefulset_on_its_volume_and_undoing_it_leaves_the_data(node, cluster):
    """The workload is only a web server: outside a tenant, a kubelet may run nowhere but in a VM."""
    node.write("/srv/volumes/old/tenant.toml", "health.check = false\n")
    script = "#!/bin/sh\nreadlink /proc/1/exe >>starts\nhttpd -p 80\ntrap exit TERM\nsleep 9999 &\nwait\n"
    StandInImage(script).write(node.path("/srv/web.tar"), "stand-in.test/web:1")
    cluster.load_image("/srv/web.tar")
    container = {
        "name": "rancher",
        "image": "stand-in.test/web:1",
        # The profile's check would wait for an API server.
        "env": [{"name": "RANCHSHIM_CONFIG", "value": "/var/lib/rancher/tenant.toml"}],
        "securityContext": {"privileged": True},
        "livenessProbe": {"tcpSocket": {"port": 80}},
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/rancher"}],
        "readinessProbe": {"httpGet": {"path": "/starts", "port": 80}, "periodSeconds": 1},
    }
    volume = {"name": "data", "hostPath": {"path": "/srv/volumes/old", "type": "DirectoryOrCreate"}}
    template = {"metadata": {"labels": {"app": "old"}}, "spec": {"containers": [container], "volumes": [volume]}}
    spec = {"serviceName": "old", "selector": {"matchLabels": {"app": "old"}}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "old"}, "spec": spec}

    def roll_out(*change, **options):
        cluster.kubectl(*change, **options)
        cluster.kubectl("rollout", "status", "statefulset/old", timeout=kube.PATIENCE)
        url = cluster.wait_for_pod("old-0")["status"]["podIP"] + "/starts"
        return cluster.wait_for(lambda: cluster.curl(url), "the web server").split()

    assert roll_out("create", "--filename=-", input=json.dumps(manifest)) == ["/busybox/busybox"]
    patch = shipped.in_node(shipped.EXAMPLES / "statefulset-patch.yaml")
    assert roll_out("patch", "statefulset/old", "--patch-file", patch) == ["/busybox/busybox", RANCHSHIM]
    assert roll_out("rollout", "undo", "statefulset/old") == ["/busybox/busybox", RANCHSHIM, "/busybox/busybox"]
