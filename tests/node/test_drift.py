"""What other programs do to the node's files while a tenant runs."""

import json

import pytest

from support.backups import ARCHIVE, DATA, refused
from support.network import RESOLVER, Inside, udp, udp_client
from support.supervision import LISTEN, get, probes, wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

RESTARTS = "lifecycle = { restart = 'on-failure', backoff_max = '100ms' }\n"
QUERY = bytes.fromhex("1234 0100 0001 0000 0000 0000") + b"\x04test\x00\x00\x01\x00\x01"


def test_rmdir_of_the_mount_point_fails_and_every_tenant_keeps_its_data(node):
    tenants = [node.tenant(name).start().wait_ready() for name in ("acme", "globex")]

    assert "not empty" in node.run("rmdir", "/var/lib/rancher", check=False).stderr

    for tenant in tenants:
        tenant.sh("hostname >/var/lib/rancher/owner")
    assert [node.path(f"/var/lib/ranchshim/{each.name}/owner").read_text() for each in tenants] == [
        "acme\n",
        "globex\n",
    ]


@pytest.mark.parametrize("mode", ["", "security.user_namespace = true\n"], ids=["root", "user-namespace"])
@pytest.mark.parametrize(
    "damage, point",
    [
        ("rm -rf /var/lib/rancher; mkdir -p /var/lib/rancher", "/var/lib/rancher"),
        ("mv /var/lib/rancher /var/lib/old", "/var/lib/rancher"),
        ("rmdir /var/lib/kubelet", "/var/lib/kubelet"),
        ("rmdir /srv/target", "/srv/target"),
    ],
)
def test_a_lost_mount_takes_no_write_and_a_restart_brings_it_back(node, mode, damage, point):
    node.sh("mkdir -m 777 /srv/source")
    volume = "storage.mounts = [{ source = '/srv/source', target = '/srv/target' }]\n"
    script = f"trap 'echo late >{point}/late; exit' TERM; echo run >>{point}/runs; echo armed; sleep infinity & wait"
    tenant = node.tenant("acme", mode + RESTARTS + volume, script).start()
    tenant.launcher.wait_output("armed")

    node.sh(damage)

    status = wait_state(tenant, "ready", restarts=1)
    assert status["last_exit"]["cause"] == "unhealthy" and f"mount on {point} is gone" in status["last_exit"]["detail"]
    wait_for(lambda: tenant.sh(f"cat {point}/runs") == "run\nrun\n")
    assert not node.path(f"{point}/late").exists()


def test_the_other_tenants_data_does_not_come_into_sight_when_its_folder_is_made_again(node):
    tenant = node.tenant("acme", "storage.data_dir = '/srv/acme'").start().wait_ready()

    node.sh("rm -rf /var/lib/ranchshim; mkdir -p /var/lib/ranchshim/globex")

    tenant.launcher.wait_output("hidden again")
    assert tenant.sh("ls /var/lib/ranchshim") == ""


@pytest.mark.parametrize("file", ["/etc/resolv.conf", "/etc/hosts", "/etc/hostname"])
def test_a_file_that_the_node_replaces_stays_the_tenants_own(node, file):
    tenant = node.tenant("acme").start().wait_ready()
    before = tenant.sh(f"cat {file}")

    for count in (1, 2):
        node.run("sed", "-i", "$a# edited", file)
        wait_for(lambda: tenant.output.count(f"{file} was replaced") == count)
        assert tenant.sh(f"cat {file}") == before
    assert tenant.status()["state"] == "ready"


@pytest.mark.parametrize("edit", ["sed -i 's/^nameserver.*/{}/' /etc/resolv.conf", "echo '{}' >/etc/resolv.conf"])
def test_new_resolvers_take_effect_without_a_restart(node, edit):
    resolver = udp(node, "127.0.0.53", 53)
    tenant = node.tenant("acme").start()
    inside = Inside(tenant)

    node.sh(edit.format("nameserver 127.0.0.53"))

    tenant.launcher.wait_output("queries now go to 127.0.0.53")
    udp_client(inside, RESOLVER, 53).send(QUERY)
    assert resolver.recv(512)[2:] == QUERY[2:]


@pytest.mark.parametrize(
    "wipe", ["rm -rf /run/ranchshim", "mv /run/ranchshim /run/old", "rm /run/ranchshim/tenants/acme/control"]
)
def test_a_wiped_runtime_directory_comes_back(node, wipe):
    tenant = node.tenant("acme", "storage.data_dir = '/srv/acme'").start().wait_ready()
    before = tenant.status()

    node.sh(wipe)

    tenant.launcher.wait_output("it is back")
    assert json.loads(node.run("ranchshim", "list", "--json").stdout) == [before]
    assert tenant.sh("hostname") == "acme\n"


def test_stop_right_after_a_wipe_stops_the_tenant(node):
    tenant = node.tenant("acme").start().wait_ready()

    node.sh("rm -rf /run/ranchshim; ranchshim stop acme")

    assert tenant.wait(timeout=5) == 143


def test_stop_does_not_report_success_for_a_launcher_that_it_cannot_reach(node):
    node.tenant("acme").start(env={"RANCHSHIM_RUNTIME_DIR": "/run/other"}).launcher.wait_output("started at")

    assert "has no control socket here" in refused(node, "stop", "acme")


def test_a_swapped_data_directory_is_neither_backed_up_nor_started_from(node):
    script = "echo run >>/var/lib/rancher/runs; exec sleep infinity"
    tenant = node.tenant("acme", LISTEN + RESTARTS, script).start().wait_ready()
    wait_for(lambda: node.path(f"{DATA}/runs").read_text())

    node.sh(f"cp -a {DATA} /srv/copy; mv {DATA} /var/lib/ranchshim/moved; mv /srv/copy {DATA}")

    assert "not the directory that the running tenant writes to" in refused(node, "backup", "--stop", "--to", ARCHIVE)
    status = wait_state(tenant, "unhealthy")
    assert "was moved to /var/lib/ranchshim/moved" in status["waiting"]["detail"] and status["restarts"] == 0
    assert probes(node) == (200, 503) and "was moved" in get(node, "/readyz")[1]

    node.sh(f"kill -9 $(pgrep -P {status['pid']})")
    tenant.launcher.wait_output("no longer the data directory")
    assert node.path(f"{DATA}/runs").read_text() == "run\n"

    node.sh(f"rm -r {DATA}; mv /var/lib/ranchshim/moved {DATA}")
    wait_state(tenant, "ready")
    wait_for(lambda: node.path(f"{DATA}/runs").read_text() == "run\nrun\n")


def test_a_deleted_gate_costs_nobody_their_start(node):
    toml = "gate.slots = 1\nhealth.check = ['test', '-e', '/var/lib/rancher/ready']\n" + RESTARTS
    holder = node.tenant("holder", toml).start()
    wait_state(holder, "starting")
    waiter = node.tenant("acme", toml).start()
    waiter.launcher.wait_output("number 1 in line")

    node.sh("rm -rf /run/ranchshim/gate")

    wait_state(waiter, "starting")
    holder.exec("touch", "/var/lib/rancher/ready")
    init = holder.wait_ready().status()["pid"]
    waiter.stop()
    node.sh(f"rm -rf /run/ranchshim/gate; kill -9 $(pgrep -P {init} sleep)")
    wait_state(holder, "ready", restarts=1)
