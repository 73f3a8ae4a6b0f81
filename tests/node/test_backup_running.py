"""Backups of a tenant that runs."""

import subprocess

import pytest

from support.backups import ARCHIVE, DATA, members, refused, stopped_tenant
from support.supervision import wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

HEALTH = "[health]\nlisten = '0.0.0.0:9465'"
OWN_DATA_DIR = "profile = 'k3s'\nhealth.check = false\nkubernetes.config.data-dir = '/mnt/k3s'\n"
# `state` says "closed" only while the workload is down. `large` outlasts every buffer on the way to a pipe.
WORKLOAD = """
    cd /var/lib/rancher
    test -e large || head -c 48M /dev/urandom >large
    trap 'echo closed >state; exit' TERM
    echo open >state
    echo start >>starts
    while :; do sleep 1000 & wait; done
"""


def wait_for_starts(machine, count, data=DATA):
    wait_for(lambda: len(machine.path(f"{data}/starts").read_text().split()) == count, f"start number {count}")


def livez(node, address):
    with node.connect(address, 9465) as connection:
        connection.sendall(b"GET /livez HTTP/1.0\r\n\r\n")
        return int(connection.makefile().readline().split()[1])


def stalled_backup(machine):
    """A backup in the middle of its copy, waiting for us to read on. Returns what it has written too."""
    backup = machine.spawn("ranchshim", "backup", "--stop", "--to", "-", stdout=subprocess.PIPE)
    head = backup.popen.stdout.read(1 << 20)
    assert len(head) == 1 << 20, backup
    return backup, head


@pytest.fixture
def tenant(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    started = node.tenant("acme", HEALTH, WORKLOAD).start().wait_ready()
    wait_for_starts(node, 1)
    return started


def test_a_running_tenant_is_refused_by_both_commands_and_left_alone(node, tenant):
    init = tenant.status()["pid"]
    stopped_tenant(node, name="other")
    node.run("ranchshim", "backup", "other", "--to", "/srv/other")
    assert "add --stop" in refused(node, "backup", "acme", "--to", ARCHIVE)
    assert "No such file" in refused(node, "backup", "acme", "--stop", "--to", "/srv/missing/file")
    assert "is running" in refused(node, "restore", "acme", "--from", "/srv/other", "--replace")
    # From another container only the lock can be seen.
    elsewhere = {"env": {"RANCHSHIM_RUNTIME_DIR": "/run/elsewhere"}}
    assert "in use" in refused(node, "backup", "acme", "--stop", "--to", ARCHIVE, **elsewhere)
    assert "in use" in refused(node, "restore", "acme", "--from", "/srv/other", "--replace", **elsewhere)
    assert node.sh("ls /srv").split() == ["other"]
    assert tenant.status()["pid"] == init and node.path(f"{DATA}/state").read_text() == "open\n"


def test_stop_holds_a_pods_workload_for_the_copy_with_livez_green_and_starts_it_again(node):
    pod = node.container(volumes={"/var/lib/rancher": "/srv/volume"})
    tenant = pod.tenant("acme", HEALTH, WORKLOAD).start().wait_ready()
    wait_for_starts(node, 1, "/srv/volume")
    backup, head = stalled_backup(pod)
    assert "sleep" not in pod.sh("ps -eo comm")
    assert livez(node, pod.address) == 200
    node.path(ARCHIVE).write_bytes(head + backup.popen.stdout.read())
    assert backup.wait() == 0
    wait_for_starts(node, 2, "/srv/volume")
    assert tenant.wait_ready().status()["launcher_pid"] == 1
    assert {info.name: content for info, content in members(node.path(ARCHIVE))}["data/state"] == b"closed\n"


@pytest.mark.parametrize(
    "end", [lambda backup: backup.kill(), lambda backup: backup.popen.stdout.close()], ids=["kill", "pipe"]
)
def test_the_workload_starts_again_when_the_backup_dies(node, tenant, end):
    backup, _ = stalled_backup(node)
    assert node.path(f"{DATA}/state").read_text() == "closed\n"
    end(backup)
    assert backup.wait() != 0
    wait_for_starts(node, 2)
    tenant.wait_ready()


def test_a_backup_whose_launcher_ends_meanwhile_fails_and_cannot_be_restored(node, tenant):
    backup, head = stalled_backup(node)
    tenant.kill()
    node.path(ARCHIVE).write_bytes(head + backup.popen.stdout.read())
    assert backup.wait() == 1 and "the launcher ended during the copy" in backup.stderr
    assert "it is truncated" in refused(node, "restore", "copy", "--from", ARCHIVE)


def test_a_stopped_tenant_cannot_start_during_its_backup(node, tenant):
    tenant.stop()
    backup, _ = stalled_backup(node)
    tenant.start().launcher.wait_output("waiting for a backup")
    assert "started at" not in tenant.output
    backup.kill()
    tenant.wait_ready()


@pytest.mark.heavy
def test_a_backup_that_hangs_loses_its_hold_and_then_fails(node):
    tenant = node.tenant("acme", "health.start_timeout = '3s'").start().wait_ready()
    tenant.sh("head -c 64M /dev/urandom > /var/lib/rancher/large")
    backup = node.spawn("ranchshim", "backup", "--stop", "--to", "-", stdout=subprocess.PIPE)
    tenant.launcher.wait_output("the backup has made no progress")
    tenant.wait_ready()
    backup.popen.stdout.read()
    assert backup.wait() == 1
    assert "gave up waiting" in backup.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    "toml, script",
    [
        ("storage.mounts = [{ source = '/srv/fast', target = '/var/lib/rancher/k3s/server/db' }]", "true"),
        ("", "ln -s /srv/fast /var/lib/rancher/k3s"),
        (f"{OWN_DATA_DIR}storage.mounts = [{{ source = '/srv/fast', target = '/mnt' }}]", "true"),
        (f"{OWN_DATA_DIR}storage.private = ['/mnt']", "mkdir /mnt/k3s; ln -s /srv/fast /mnt/k3s/server"),
    ],
)
def test_a_backup_that_would_lack_the_datastore_is_refused_before_the_workload_is_stopped(node, toml, script):
    node.path("/srv/fast").mkdir()
    tenant = node.tenant("acme", toml).start().wait_ready()
    tenant.sh(script)
    init = tenant.status()["pid"]
    result = node.run("ranchshim", "backup", "--stop", "--to", "/srv/acme.tar.zst", check=False)
    assert result.returncode == 1 and "would lack the cluster's data" in result.stderr
    assert tenant.status()["pid"] == init
    assert not node.path("/srv/acme.tar.zst").exists()


@pytest.mark.parametrize("part", ["member", "member/wal", "member/snap"])
@pytest.mark.parametrize("by", ["mount", "symlink"])
def test_a_backup_is_refused_where_a_part_of_etcd_is_elsewhere(node, part, by):
    place = f"/var/lib/rancher/k3s/server/db/etcd/{part}"
    if by == "mount":
        stopped_tenant(node, toml=f"storage.mounts = [{{ source = '/mnt', target = '{place}' }}]")
    else:
        stopped_tenant(node, f"mkdir -p $(dirname {place}); ln -s /mnt {place}")
    assert "would lack the cluster's data" in refused(node, "backup", "--to", ARCHIVE)


def test_a_data_dir_of_the_users_own_is_backed_up_where_it_is_private(node):
    stopped_tenant(node, "mkdir /mnt/k3s; touch /mnt/k3s/token", toml=f"{OWN_DATA_DIR}storage.private = ['/mnt']")
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    assert "data/.ranchshim/private/mnt/k3s/token" in [info.name for info, _ in members(node.path(ARCHIVE))]


def test_a_backup_does_not_bring_back_a_workload_that_had_ended_for_good(node):
    # What it leaves behind keeps the tenant "stopping" until the test lets that go.
    script = "cd /var/lib/rancher; echo start >>starts; trap '' TERM; until [ -e go ]; do sleep 0.05; done &"
    tenant = node.tenant("acme", command=script).start()
    wait_state(tenant, "stopping")
    backup = node.spawn("ranchshim", "backup", "--stop", "--to", ARCHIVE)
    backup.wait_output("stopping the workload")

    node.path(f"{DATA}/go").touch()

    assert (backup.wait(), tenant.wait()) == (0, 0)
    assert node.path(f"{DATA}/starts").read_text() == "start\n"
