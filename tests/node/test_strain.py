"""What the launcher saw before a crash: a thrash and whose limit it was, CPU throttling, or a slow disk."""

import os
from pathlib import Path

import pytest

from support import controls, places
from support.memory import MIB, rereading
from support.profiles import scripted_tenant

pytestmark = [pytest.mark.heavy, pytest.mark.unsanitized]

LOSE_LEASE = "echo 'F0102 03:04:05.6 1 server.go:1] leaderelection lost' >&2; exit 255"
SPIN = "while :; do :; done"


def crash_after(machine, seconds, script, toml=""):
    tenant = scripted_tenant(machine, "k3s", f"({script}) >/dev/null & sleep {seconds}; {LOSE_LEASE}", toml)
    assert tenant.start().wait() == 255
    last = tenant.status()["last_exit"]
    assert "leaderelection lost" in last["detail"]
    return last


def test_a_thrash_at_the_tenants_own_limit_is_named(node):
    last = crash_after(node, 6, rereading(80), "resources.memory = '40Mi'")
    assert "memory thrashed at the tenant's own limit of 40 MiB" in last["detail"]
    assert "resources.memory" in last["remedy"]


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_thrash_at_a_limit_above_the_launcher_is_named(node, is_hidden):
    node.sh("head -c 60M /dev/zero >/dev/shm/neighbour")
    (node.cgroup_top if is_hidden else node.cgroup).limit(memory=150 * MIB)
    last = crash_after(node, 6, rereading(100))
    assert ("above the launcher's container" if is_hidden else "at the limit of 150 MiB on /sys/") in last["detail"]
    assert "raise that limit" in last["remedy"]


@pytest.mark.parametrize("is_own", [True, False])
def test_cpu_throttling_is_named_with_its_limit(node, is_own):
    if not is_own:
        node.cgroup.limit(millicores=100)
    last = crash_after(node, 13, SPIN, "resources.cpu = '50m'" if is_own else "")
    assert ("its CPU limit throttled it" if is_own else "a CPU limit above the launcher throttled it") in last["detail"]
    assert ("resources.cpu" if is_own else "CPU limit of the pod") in last["remedy"]


def test_a_slow_disk_is_named(node):
    number = os.stat(places.SCRATCH).st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    disk = ((device.parent if (device / "partition").exists() else device) / "dev").read_text().strip()
    script = "dd if=/dev/zero of=/var/lib/rancher/wal bs=4k oflag=dsync"
    if controls.V2:
        node.cgroup.file("io.max").write_text(f"{disk} wiops=10")
    else:
        # v1 throttles a cgroup's own processes, and not those beneath it.
        script = f"echo {disk} 10 >/sys/fs/cgroup/blkio/blkio.throttle.write_iops_device; {script}"
    last = crash_after(node, 13, script)
    assert "its disk was slow" in last["detail"] and "faster disk" in last["remedy"]


def test_an_idle_tenants_crash_is_blamed_on_none_of_them(node):
    assert crash_after(node, 13, "true", "resources.cpu = 1")["detail"].endswith("leaderelection lost")
