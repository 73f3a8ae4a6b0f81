"""The other tests rely on these properties of a node."""

import errno
import signal
from pathlib import Path

import pytest

from support.container import POD_CGROUP
from support.node import Node
from support.waiting import wait_for


def test_a_node_leaves_nothing_on_the_machine():
    with Node() as node:
        node.sh("mkdir /etc/rig-canary /var/lib/rig-canary")
        sleeper = node.spawn("sleep", "infinity")
        boxed = node.container().boot()
        made = [node.disk, *node.cgroup_top.directories.values(), f"/proc/{sleeper.pid}", f"/proc/{boxed.pid}"]
        assert all(Path(path).exists() for path in made)
    assert not [path for path in (*made, "/etc/rig-canary", "/var/lib/rig-canary") if Path(path).exists()]


def test_a_node_reaches_its_outside_and_no_metadata_service(node):
    for near, far in ((node.address, node.outside.address), (node.address6, node.outside.address6)):
        listener = node.outside.listen(far, 80)
        node.connect(far, 80)
        assert listener.accept()[1][0] == near
    assert "unreachable" in node.sh("ip route show 169.254.0.0/16")
    assert node.outside.sh("ip route show default") == ""


def test_two_nodes_share_no_files_ports_or_processes(make_node):
    first, second = make_node(), make_node()
    first.write("/run/mark", "")
    first.listen("127.0.0.1", 80)
    first.spawn("sleep", "infinity")
    assert not second.path("/run/mark").exists()
    assert second.socket().connect_ex(("127.0.0.1", 80)) == errno.ECONNREFUSED
    assert second.snapshot()["processes"] == ["1 cat"]


def test_a_snapshot_sees_every_kind_of_leak(node):
    before = node.snapshot()
    assert node.snapshot() == before
    node.sh(
        """
        ip link add leak type veth
        ip route add blackhole 198.51.100.0/24
        nft add table ip leak
        mount -t tmpfs leak /srv
        mkdir /sys/fs/cgroup/pids/leak || mkdir /sys/fs/cgroup/leak
        sleep infinity &
        """
    )
    wait_for(lambda: all(now != before[kind] for kind, now in node.snapshot().items()), "every kind to differ")


@pytest.mark.parametrize("view", ["namespace", "host", "subtree"])
def test_a_container_runs_its_program_as_pid_1_and_keeps_its_volumes(node, view):
    cgroup = "/" if view == "namespace" else POD_CGROUP
    container = node.container(volumes={"/data": "/srv/volume"}, cgroup_view=view)
    init = container.boot("sh", "-c", "trap 'exit 7' TERM; echo $$ >/data/pid; echo up; sleep infinity & wait")
    init.wait_output("up")
    assert cgroup in {line.split(":")[2] for line in container.sh("cat /proc/self/cgroup").split()}
    container.listen(container.address, 80)
    node.outside.connect(container.address, 80)
    init.send_signal(signal.SIGTERM)
    assert init.wait() == 7
    assert node.path("/srv/volume/pid").read_text() == "1\n"
    assert container.boot("test", "-e", "/data/pid").wait() == 0


def test_a_nodes_root_can_take_one_more_overlay(node):
    node.sh("cd /srv; mkdir u w root; mount -t overlay -o lowerdir=/,upperdir=u,workdir=w overlay root")
    assert node.path("/srv/root/etc/hostname").read_text() == "node\n"
