"""A real k3s's data, adopted under another name and address."""

import shutil

import pytest

from support import kube
from support.hints import printed_command
from support.real import k3s as rig
from support.real.k3s import K3s

# The cloud controller of 1.18 sometimes never sees the node, which then takes no pod.
SERVER = (*rig.SERVER, "--disable-cloud-controller")
FIRST_WITH_ETCD = (1, 19, 5)
FIRST_THAT_MOVES_ETCD = (1, 21, 7)
FIRST_WITH_HASHED_PASSWORDS = (1, 20)
VOLUME = "/srv/volume"
OLD_ADDRESS = "172.17.0.2"
ADOPT = f"storage.data_dir = '{VOLUME}'\n"


def leave_a_volume(node, k3s, command=SERVER):
    """What k3s alone leaves, on a machine called "old". Returns that machine's node password."""
    old = K3s(node, k3s, f"network.address = '{OLD_ADDRESS}'\nlifecycle.stop_timeout = '5s'", command, "old")
    old.start().wait_ready().run_pod("kept")
    password = old.tenant.sh("cat /etc/rancher/node/password")
    old.tenant.stop()
    node.run("mv", "/var/lib/ranchshim/old", VOLUME)
    shutil.rmtree(node.path(f"{VOLUME}/.ranchshim"))
    # Or k3s would dial its old self until that times out, before it starts kubelet.
    node.ip("route add unreachable 172.17.0.0/24")
    return password


def assert_it_is_the_same_node(new):
    assert new.run_pod("later")["spec"]["nodeName"] == "old"
    new.wait_for(lambda: new.kubectl("exec", "kept", "--", "/busybox", "true", check=False).returncode == 0, "the pod")
    assert [each["metadata"]["name"] for each in new.get("/api/v1/nodes")["items"]] == ["old"]


def test_an_adopted_cluster_keeps_its_node_and_its_pods(node, k3s):
    password = leave_a_volume(node, k3s)
    new = K3s(node, k3s, ADOPT + "profile = 'k3s'\nnetwork.port_range = '20000-20029'", SERVER)
    notices = node.run("ranchshim", "check", new.tenant.file, check=False).stdout
    handed_in = f"{VOLUME}/k3s/agent/node-password.txt"
    assert (handed_in in notices) == (k3s.version >= FIRST_WITH_HASHED_PASSWORDS)
    if handed_in in notices:
        node.write(handed_in, password)

    assert_it_is_the_same_node(new.start().wait_ready())

    assert new.tenant.sh("cat /etc/rancher/node/password") == password
    new.create("Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}]})
    assert new.get("/api/v1/namespaces/default/services/web")["spec"]["ports"][0]["nodePort"] >= 30000
    assert "NodePorts in 30000-32767, and those outside 20010-20029" in new.tenant.output


def test_each_printed_way_brings_etcd_to_a_new_tenant(node, k3s):
    if k3s.version < FIRST_WITH_ETCD:
        pytest.skip("this k3s has no etcd")
    leave_a_volume(node, k3s, (*SERVER, "--cluster-init"))
    toml = ADOPT + "network.address = '198.18.9.9'\nlifecycle.stop_timeout = '5s'"
    new = K3s(node, k3s, toml, SERVER)
    reset = K3s(node, k3s, toml, (*SERVER, "--cluster-reset"))

    def assert_refused():
        assert new.start().tenant.wait() == 125
        assert f'network.address = "{OLD_ADDRESS}"' in new.tenant.output

    assert_refused()
    if k3s.version < FIRST_THAT_MOVES_ETCD:
        reset.start().tenant.launcher.wait_output("not a member", kube.PATIENCE)
        reset.tenant.stop()
        assert_refused()
    new.start("--set", f"network.address={OLD_ADDRESS}")
    new.wait_for(lambda: new.get("/api/v1/namespaces/default/pods/kept"), "the cluster at its old address")
    new.tenant.stop()

    reset.start()
    if k3s.version < FIRST_THAT_MOVES_ETCD:
        reset.tenant.launcher.wait_output("Failed to test data store connection: this server is", kube.PATIENCE)
        node.sh(printed_command(reset.tenant.output))
    assert reset.tenant.wait(kube.PATIENCE) == 0

    # The node's password is lost here, so this follows the other half of that hint.
    new.start().wait_for(lambda: new.get("/api/v1/namespaces/default/pods/kept"), "the cluster at its new address")
    new.kubectl("-n", "kube-system", "delete", "secret", "old.node-password.k3s")
    assert_it_is_the_same_node(new.wait_ready())
