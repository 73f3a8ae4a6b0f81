"""A real cluster moves to another node by way of a backup."""

from support import kube
from support.backups import ARCHIVE, DATA


def objects(instance):
    paths = [f"/api/v1/namespaces/default/{kind}" for kind in ("configmaps/settings", "secrets/password", "pods/web")]
    found = [instance.get(path) for path in paths] + instance.get("/api/v1/nodes")["items"]
    return [(each["metadata"]["name"], each["metadata"]["uid"], each.get("data")) for each in found]


def test_a_cluster_is_backed_up_removed_and_restored_on_a_second_node_with_the_same_objects(make_node):
    first, second = make_node(), make_node()
    original = kube.Instance(first, "acme", kube.NEW).start().wait_for_api()
    original.create("ConfigMap", "settings", data={"colour": "green"})
    original.create("Secret", "password", stringData={"value": "hunter2"})
    original.create_web_pod("web")
    old_container = original.wait_for_pod("web")["status"]["containerStatuses"][0]["containerID"]
    before = objects(original)
    assert "CN=stand-in-ca" in first.run("ranchshim", "certs").stdout

    first.run("ranchshim", "backup", "acme", "--stop", "--to", ARCHIVE, timeout=kube.PATIENCE)
    original.wait_for_api().create("ConfigMap", "too-late")
    assert "k3s/agent/containerd/" not in first.sh(f"tar -tf {ARCHIVE}")
    first.sh("ranchshim stop acme; ranchshim remove acme --yes")
    assert not first.path(DATA).exists()

    second.path(ARCHIVE).write_bytes(first.path(ARCHIVE).read_bytes())
    second.run("ranchshim", "restore", "--from", ARCHIVE)
    restored = kube.Instance(second, "acme", kube.NEW).start().wait_for_api()
    # The credentials that clients already have must still work.
    second.write(restored.kubeconfig, first.path(original.kubeconfig).read_text(), 0o600)
    assert objects(restored) == before
    assert "too-late" not in restored.names("configmaps")

    def runs_anew():
        (container,) = restored.wait_for_pod("web")["status"]["containerStatuses"]
        return container["containerID"] != old_container

    restored.wait_for(runs_anew, "the pod to run on the second node")
