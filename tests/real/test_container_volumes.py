"""A real k3s in containers that have the volumes of its own Compose file, and more."""

import json

from support import kube, places
from support.real import airgap
from support.real.k3s import SERVER, install
from support.waiting import wait_for

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "verbs": ["create"]}],
}
AUDIT = ("audit-policy-file=/etc/rancher/k3s/audit.yaml", "audit-log-path=/var/log/audit.log")


def test_k3s_outlasts_its_container_and_its_volumes_get_what_they_would_without_ranchshim(node, k3s):
    airgap.prepare(node.path("/srv/data"))
    node.write("/srv/settings/audit.yaml", json.dumps(AUDIT_POLICY))
    node.write("/srv/kubelet/from-before", "")
    volumes = {
        "/opt/k3s": install(node, k3s),
        "/var/lib/rancher/k3s": "/srv/data/k3s",
        "/etc/rancher/k3s": "/srv/settings",
        "/var/log": "/srv/log",
        "/var/lib/kubelet": "/srv/kubelet",
        "/var/lib/cni": "/srv/cni",
    }
    etcd = ["--cluster-init"] if k3s.version >= (1, 19, 5) else []
    command = [*SERVER, *etcd, *(f"--kube-apiserver-arg={each}" for each in AUDIT)]

    def nodes_of_a_new_container(mark):
        container = node.container(volumes=volumes)
        launcher = container.boot("ranchshim", "run", "--", *command, env={"PATH": f"/opt/k3s:{places.NODE_PATH}"})

        def kubectl(*arguments):
            """As a sidecar would, with the volume's kubeconfig."""
            assert launcher.running, launcher
            program = f"{places.NODE_CACHE}/kubernetes/{kube.OLD}/bin/kubectl"
            result = container.run(program, "--kubeconfig=/etc/rancher/k3s/k3s.yaml", *arguments, check=False)
            return result.stdout

        wait_for(
            lambda: node.path("/srv/settings/k3s.yaml").exists() or not launcher.running, "k3s.yaml", kube.PATIENCE
        )
        wait_for(lambda: kubectl("create", "configmap", mark), "the API", kube.PATIENCE)
        wait_for(lambda: node.path("/srv/kubelet/cpu_manager_state").exists(), "kubelet", kube.PATIENCE)
        nodes = wait_for(lambda: kubectl("get", "nodes", "--output=name"), "a node", kube.PATIENCE)
        wait_for(lambda: f'"name":"{mark}"' in node.path("/srv/log/audit.log").read_text(), "the audit log")
        launcher.kill()
        node.run("rm", "/srv/settings/k3s.yaml", "/srv/kubelet/cpu_manager_state")
        return nodes

    assert nodes_of_a_new_container("first") == nodes_of_a_new_container("second") == "node/container-1\n"
    choices = json.loads(node.path("/srv/data/k3s/.ranchshim/volumes.json").read_text())
    assert choices == {"/var/lib/cni": False, "/var/lib/kubelet": True, "/var/log": True}
