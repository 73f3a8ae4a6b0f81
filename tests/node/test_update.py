"""`update`, a reload of limits and checks, and `stats`."""

import json
import os
import pty
import signal

import pytest

from support import fake_node
from support.backups import refused, stopped_tenant
from support.fake_node import HEALTH, pod
from support.supervision import PORT, get, wait_state

pytestmark = pytest.mark.heavy

MIB = 1 << 20
NO_LIMIT = 1 << 60


def control(node, v1, v2):
    """The first word of a file of the tenant's top cgroup."""
    name = v2 if node.cgroup_mode == "v2" else v1
    word = (node.cgroup.file(name).parent / "ranchshim-acme" / name).read_text().split()[0]
    return NO_LIMIT if word in ("max", "-1") else min(int(word), NO_LIMIT)


def limits(node):
    return (
        control(node, "memory.limit_in_bytes", "memory.max"),
        control(node, "cpu.cfs_quota_us", "cpu.max"),
        control(node, "pids.max", "pids.max"),
    )


def update(machine, *assignments):
    return machine.run("ranchshim", "update", *(f"--set=resources.{each}" for each in assignments)).stdout


def stats(node):
    return {each["name"]: each for each in json.loads(node.run("ranchshim", "stats", "--json").stdout)}


def test_limits_are_set_changed_and_lifted_at_once(node):
    tenant = node.tenant("acme", "resources.pids = 50").start().wait_ready()
    init = tenant.status()["pid"]

    said = update(node, "memory=64Mi", "cpu=500m", "pids=60")
    assert limits(node) == (64 * MIB, 50000, 60)
    assert "until its launcher ends" in said and tenant.file in said and "kubelet" not in said
    update(node, "memory=128Mi", "cpu=250m")
    assert limits(node) == (128 * MIB, 25000, 60)
    update(node, "memory=none", "cpu=none", "pids=none")
    assert limits(node) == (NO_LIMIT, NO_LIMIT, 1 << 22)
    assert tenant.status()["pid"] == init


def test_memory_and_swap_move_together_in_both_directions(node):
    node.tenant("acme", "resources = { memory = '64Mi', swap = '16Mi' }").start().wait_ready()

    for memory in (256, 32):
        update(node, f"memory={memory}Mi")
        swap = control(node, "memory.memsw.limit_in_bytes", "memory.swap.max")
        assert (limits(node)[0], swap // MIB) == (memory * MIB, 16 if node.cgroup_mode == "v2" else memory + 16)


@pytest.mark.cgroups("v1", "hybrid")
def test_the_cpuset_reaches_the_cgroups_that_the_tenant_has_made(node):
    tenant = node.tenant("acme").start().wait_ready()
    every_cpu = tenant.sh("mkdir /sys/fs/cgroup/cpuset/pod; cat /sys/fs/cgroup/cpuset/pod/cpuset.cpus")

    for cpus, expected in [("0", "0\n"), ("none", every_cpu)]:
        update(node, f"cpuset={cpus}")
        assert tenant.sh("cat /sys/fs/cgroup/cpuset/pod/cpuset.cpus") == expected


@pytest.mark.cgroups("v1", "hybrid")
def test_a_cpu_limit_that_v1_refuses_is_not_reported_as_done(node):
    tenant = node.tenant("acme", "resources = { cpu = 1, pids = 50 }").start().wait_ready()
    tenant.sh("cd /sys/fs/cgroup/cpu; mkdir pod; echo 80000 >pod/cpu.cfs_quota_us")

    said = refused(node, "update", "--set=resources.cpu=500m", "--set=resources.memory=64Mi")

    assert "limit of each pod" in said and limits(node) == (NO_LIMIT, 100000, 50)


def test_a_memory_limit_below_what_is_in_use_is_refused(node):
    tenant = node.tenant("acme", "resources.memory = '128Mi'").start().wait_ready()
    tenant.sh("head -c 48M /dev/zero >/dev/shm/ballast")

    assert "cannot limit its memory to 32Mi: it uses" in refused(node, "update", "--set=resources.memory=32Mi")
    tenant.configure("resources.memory = '32Mi'")
    assert "it uses" in refused(node, "reload")

    assert limits(node)[0] == 128 * MIB and tenant.status()["last_exit"] is None


@pytest.mark.parametrize(
    "assignment, said",
    [
        ("hostname=other", "update changes only limits"),
        ("resources.memroy=none", "unknown key"),
        ("resources.memory=lots", "resources.memory"),
        ("resources.memory_reserved=1Gi", "more than the limit"),
    ],
)
def test_a_bad_update_changes_nothing(node, assignment, said):
    node.tenant("acme", "resources = { memory = '64Mi', pids = 50 }").start().wait_ready()

    assert said in refused(node, "update", "--set=resources.pids=70", f"--set={assignment}")

    assert limits(node) == (64 * MIB, NO_LIMIT, 50)


def test_an_update_outlasts_restarts_and_gives_way_to_a_change_of_that_key_in_the_file(node):
    tenant = node.tenant("acme", "resources.pids = 50").start().wait_ready()
    update(node, "pids=60", "cpu=500m")
    node.run("ranchshim", "restart")
    assert limits(node)[1:] == (50000, 60)

    tenant.configure("resources.pids = 70")
    node.run("ranchshim", "reload")

    assert limits(node)[1:] == (50000, 70)


@pytest.mark.parametrize("first", ["", "resources.memory = '256Mi'"])
def test_kubelet_sees_the_new_memory_after_a_restart_in_place(node, first):
    fake_node.install(node)
    tenant = node.tenant("acme", HEALTH + first, ["k3s", "server"]).start().wait_ready()
    pods = pod(node)

    assert "only after ranchshim restart acme" in update(node, "memory=512Mi")
    assert "524288" not in tenant.sh("grep MemTotal /proc/meminfo")
    node.run("ranchshim", "restart")
    assert "524288" in tenant.sh("grep MemTotal /proc/meminfo")
    update(node, "memory=none")
    node.run("ranchshim", "restart")

    assert tenant.sh("grep MemTotal /proc/meminfo") == node.sh("grep MemTotal /proc/meminfo") and pod(node) == pods


def test_a_reload_of_health_applies_at_once(node):
    tenant = node.tenant("acme", "health.check = ['false']").start()
    init = wait_state(tenant, "starting")["pid"]

    tenant.configure(f"health = {{ check = ['true'], listen = '127.0.0.1:{PORT}' }}")
    assert "updated" in node.run("ranchshim", "reload").stdout
    assert tenant.wait_ready().status()["pid"] == init and get(node, "/readyz")[0] == 200

    tenant.configure("health = { check = ['false'], period = '50ms', failures = 1 }")
    node.run("ranchshim", "reload")
    assert tenant.wait() == 124


def test_update_reaches_a_pid_1(node):
    container = node.container()
    tenant = container.tenant("acme").start().wait_ready()

    update(container, "pids=5")

    assert tenant.exec("sh", "-c", "sleep 9 & sleep 9 & sleep 9 & sleep 9 & wait", check=False).returncode != 0


def test_stats_shows_use_limits_and_throttling(node):
    script = "head -c 24M /dev/zero >/dev/shm/a; head -c 9M /dev/urandom >/var/lib/rancher/a; cd /var/lib/rancher"
    toml = "resources = { cpu = '100m', memory = '128Mi', pids = 20 }"
    node.tenant("acme", toml, f"{script}; ln a b; echo busy; while :; do :; done").start().launcher.wait_output("busy")
    stopped_tenant(node, name="globex")

    acme, globex = stats(node).values()

    assert (acme["cpu_limit_cores"], acme["memory_limit_bytes"], acme["pids_limit"]) == (0.1, 128 * MIB, 20)
    assert 0 < acme["cpu_cores"] < 0.2 and acme["cpu_throttled_ratio"] > 0 and acme["pids"] == 2
    assert 24 * MIB <= acme["memory_working_set_bytes"] <= acme["memory_bytes"] <= 128 * MIB
    assert abs(acme["disk_bytes"] - int(node.sh("du -sB1 /var/lib/ranchshim/acme").split()[0])) < MIB
    assert (globex["state"], globex["cpu_cores"]) == ("stopped", None) and globex["disk_bytes"] > 0
    assert " / 128Mi" in node.run("ranchshim", "stats").stdout


def test_the_metrics_of_all_tenants_are_one_valid_page_though_a_launcher_hangs(node):
    tenants = [node.tenant(name).start().wait_ready() for name in ("acme", "globex", "hung")]
    stopped_tenant(node, name="stopped")
    tenants[-1].launcher.send_signal(signal.SIGSTOP)

    result = node.run("ranchshim", "stats", "--prometheus")

    node.run("promtool", "check", "metrics", input=result.stdout)
    assert all(f'ranchshim_pids{{tenant="{name}"}} 2' in result.stdout for name in ("acme", "globex"))
    assert 'ranchshim_state{tenant="stopped",state="stopped"} 1' in result.stdout
    assert '"hung" gives no figures' in result.stderr


def test_on_a_terminal_the_table_is_drawn_again_and_again(node):
    node.tenant("acme").start().wait_ready()
    screen, terminal = pty.openpty()
    live = node.spawn("ranchshim", "stats", stdout=terminal)
    seen = b""

    while seen.count(b"acme") < 2:
        seen += os.read(screen, 4096)

    assert b"\x1b[2A\x1b[J" in seen and live.running
    os.close(screen)
    os.close(terminal)
