"""Limits on a tenant's disk space and its rate of I/O, which need a disk and a kernel of our choice."""

import json

import pytest

from support.backups import ARCHIVE, DATA, refused
from support.disks import node_with_disk
from support.supervision import LISTEN, metrics

MIB = 1 << 20


def writes(tenant, path, mebibytes):
    command = ["dd", "if=/dev/zero", f"of={path}", "bs=1M", f"count={mebibytes}", "conv=fsync"]
    return tenant.exec(*command, check=False).returncode == 0


def size_of(tenant, path):
    return int(tenant.sh(f"df -B1 --output=size {path}").split()[1])


def stats(node):
    return json.loads(node.run("ranchshim", "stats", "--json").stdout)[0]


@pytest.mark.parametrize(
    "filesystem, mode, places",
    [
        ("xfs", "storage.root = 'overlay'", ["/tmp", "/usr", "/var/lib/rancher"]),
        ("ext4", "security.user_namespace = true", ["/tmp", "/var/lib/rancher"]),
    ],
)
def test_a_tenant_fills_only_its_own_quota(filesystem, mode, places):
    with node_with_disk(filesystem) as node:
        acme = node.tenant("acme", f"{mode}\nresources.disk = '64Mi'\n{LISTEN}").start().wait_ready()
        globex = node.tenant("globex").start().wait_ready()
        assert size_of(acme, "/var/lib/rancher") == size_of(acme, "/var/lib/kubelet") == 64 * MIB

        for place in ["/run", "/dev/shm", *places]:
            acme.sh("rm -f /tmp/fill /usr/fill")
            assert not writes(acme, f"{place}/fill", 70), place

        assert writes(globex, "/var/lib/rancher/fill", 70)
        assert 60 * MIB < stats(node)["disk_bytes"] <= stats(node)["disk_limit_bytes"] == 64 * MIB
        assert metrics(node, acme)["disk_limit_bytes"] == 64 * MIB
        # The launcher still has room for its record.
        assert acme.stop() == 143 and acme.status()["last_exit"]["cause"] == "stopped" and "cannot" not in acme.output
        acme.start().wait_ready()
        node.run("ranchshim", "update", "acme", "--set=resources.disk=128Mi")
        assert writes(acme, "/var/lib/rancher/fill", 70) and size_of(acme, "/var/lib/rancher") == 128 * MIB


def test_files_from_before_the_quota_count_and_so_do_restored_ones():
    with node_with_disk("xfs") as node:
        acme = node.tenant("acme").start().wait_ready()
        acme.sh("cd /var/lib/rancher; mkdir d; head -c 40M /dev/zero | tr '\\0' x >d/old; ln -s old d/link")
        assert "--fresh" in refused(node, "update", "--set=resources.disk=64Mi")
        acme.configure("resources.disk = '64Mi'")
        node.run("ranchshim", "restart", "--fresh")

        acme.sh("cd /var/lib/rancher; mv d/link link")
        assert not writes(acme, "/tmp/fill", 40)
        acme.stop()
        node.run("ranchshim", "backup", "--to", ARCHIVE)
        node.run("ranchshim", "restore", "--from", ARCHIVE, "--replace")
        assert not writes(acme.start().wait_ready(), "/tmp/fill", 40)

        acme.stop()
        acme.configure("")
        assert writes(acme.start().wait_ready(), "/tmp/fill", 70)
        acme.stop()
        node.run("ranchshim", "remove", "acme", "--yes")
        assert not node.path(DATA).exists()


def test_empty_files_count_too_and_a_mount_beneath_the_data_does_not():
    with node_with_disk("xfs") as node:
        node.tenant("acme", "", "mkdir /var/lib/rancher/mounted").start().wait()
        other = "/var/lib/ranchshim/.other"
        node.sh(f"mkdir {other}; head -c 70M /dev/zero >{other}/a; mount --bind {other} {DATA}/mounted")
        acme = node.tenant("acme", "resources.disk = '64Mi'").start().wait_ready()
        assert writes(acme, "/tmp/fill", 1)

        assert acme.exec("sh", "-c", "cd /tmp; seq 5000 | xargs touch 2>/dev/null", check=False).returncode != 0

        assert 4000 < int(acme.sh("ls /tmp | wc -l")) < 4096


def test_ext4_needs_a_user_namespace():
    with node_with_disk("ext4") as node:
        acme = node.tenant("acme", "resources.disk = '64Mi'").start()

        assert acme.wait() == 125 and "security.user_namespace" in acme.output


@pytest.mark.parametrize("limit, field", [("write_bytes = '64Ki'", "write_bytes"), ("write_iops = 2", "write_iops")])
def test_a_tenant_waits_at_its_io_limit_and_its_neighbour_does_not(limit, field):
    with node_with_disk("xfs") as node:
        acme = node.tenant("acme", f"resources.io_max.{limit}\n{LISTEN}").start().wait_ready()
        globex = node.tenant("globex").start().wait_ready()
        write = ["dd", "if=/dev/zero", "of=/var/lib/rancher/fill", "bs=32k", "count=1000", "oflag=direct"]
        greedy = node.spawn("ranchshim", "exec", "acme", "--", *write)

        for _ in range(3):
            globex.exec(*write)

        assert greedy.running and 0 < node.path(f"{DATA}/fill").stat().st_size < 16 * MIB
        shown = [value for name, value in metrics(node, acme).items() if name.startswith("io_write_limit")]
        assert shown == [stats(node)["io_limits"][field]] and shown[0] in (2, 64 << 10)
        node.run("ranchshim", "update", "acme", f"--set=resources.io_max.{field}=100000000")
        assert greedy.wait() == 0
