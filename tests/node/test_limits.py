"""[resources]: each limit reaches the kernel, holds, and is out of the tenant's reach."""

import os
import subprocess

import pytest

from support import places
from support.controls import CPU_QUOTA, MEMORY_LIMIT, UNLIMITED, V2, allocate, directory, fields, mount
from support.waiting import wait_for

MIB = 1 << 20
# In millicores: small enough that a busy machine still has more to give.
QUOTA = 100
# Forks until it may not, at which the shell ends.
FORK_100 = "i=0; while [ $i -lt 100 ]; do sleep infinity & i=$((i + 1)); echo forked $i; done"


def control(node, file):
    return directory(node.cgroup, file.split(".")[0]) / "ranchshim-acme" / file


def lift(file, value):
    """A script that raises the limit wherever the tenant can find it, a mount of its own included."""
    controller = file.split(".")[0]
    options = "-t cgroup2" if V2 else f"-t cgroup -o $(grep -w {controller} /proc/self/cgroup | cut -d: -f2)"
    return f"""
        mkdir /run/again && mount {options} none /run/again || exit 99
        for file in $(find /sys/fs/cgroup /run/again -name {file}); do echo {value} >$file && echo lifted; done
    """


def test_each_key_reaches_the_kernel(node):
    cpu = min(os.sched_getaffinity(0))
    resources = f"""
        [resources]
        memory = "256Mi"
        swap = "32Mi"
        cpu = "750m"
        cpu_weight = 200
        cpuset = "{cpu}"
        pids = 321
    """
    acme = node.tenant("acme", resources, "grep Cpus_allowed_list /proc/self/status; exec sleep infinity").start()
    acme.launcher.wait_output(f"Cpus_allowed_list:\t{cpu}\n")

    expected = {MEMORY_LIMIT: 256 * MIB, "cpuset.cpus": cpu, "pids.max": 321}
    if V2:
        expected |= {"memory.swap.max": 32 * MIB, "cpu.max": "75000 100000", "cpu.weight": 200}
    else:
        expected |= {"memory.memsw.limit_in_bytes": 288 * MIB}
        expected |= {"cpu.cfs_quota_us": 75000, "cpu.cfs_period_us": 100000, "cpu.shares": 2048}
    assert {file: control(node, file).read_text() for file in expected} == {k: f"{v}\n" for k, v in expected.items()}


def test_memory_reserved_reaches_the_kernel_or_is_refused_where_it_would_be_ignored(node):
    file = "memory.low" if V2 else "memory.soft_limit_in_bytes"
    probe = directory(node.cgroup, "memory") / file
    probe.write_text(str(64 * MIB))

    acme = node.tenant("acme", 'resources.memory_reserved = "64Mi"').start()

    if int(probe.read_text()) == 64 * MIB:
        acme.wait_ready()
        assert int(control(node, file).read_text()) == 64 * MIB
    else:
        assert acme.wait() == 125
        assert "resources.memory_reserved" in acme.output and "cgroup v2" in acme.output
        assert not control(node, file).exists()


def test_io_weight_reaches_the_kernel_or_is_refused_where_it_has_no_weights(node):
    if "RANCHSHIM_TEST_VM" in os.environ:
        subprocess.run(["modprobe", "bfq"], check=True)
    values = {"io.weight": "default 50", "io.bfq.weight": "default 50", "blkio.weight": "250", "blkio.bfq.weight": "50"}
    home = directory(node.cgroup, "blkio")
    expected = {file: f"{value}\n" for file, value in values.items() if (home / file).exists()}

    acme = node.tenant("acme", "resources.io_weight = 50").start()

    if expected:
        acme.wait_ready()
        assert {file: (home / "ranchshim-acme" / file).read_text() for file in expected} == expected
    else:
        assert acme.wait() == 125
        assert "resources.io_weight" in acme.output and "bfq" in acme.output


def test_a_tenant_cannot_lift_its_own_memory_limit(node):
    script = f"{lift(MEMORY_LIMIT, UNLIMITED)} {allocate(16)} && echo small fits; {allocate(128)}"
    acme = node.tenant("acme", 'resources = { memory = "64Mi", swap = "0" }', script).start()

    assert acme.wait() == 137
    assert "lifted" in acme.output and "small fits" in acme.output


def test_a_tenant_cannot_lift_its_own_pids_limit(node):
    acme = node.tenant("acme", "resources.pids = 24", lift("pids.max", "max") + FORK_100).start()

    assert acme.wait() != 0
    assert "lifted" in acme.output and "forked 16\n" in acme.output and "forked 24\n" not in acme.output


def test_a_tenant_cannot_lift_its_own_cpu_limit(node):
    script = f"{lift(CPU_QUOTA, UNLIMITED)} echo spinning; while :; do :; done"
    acme = node.tenant("acme", f'resources.cpu = "{QUOTA}m"', script).start()
    acme.launcher.wait_output("spinning")
    stat = control(node, "cpu.stat")
    throttled = fields(stat)["nr_throttled"]

    wait_for(lambda: fields(stat)["nr_throttled"] > throttled + 3, "the kernel to throttle the tenant")

    assert "lifted" in acme.output
    assert control(node, CPU_QUOTA).read_text().split()[0] == f"{QUOTA * 100}"


def test_a_tenant_cannot_leave_its_cpuset(node):
    cpu = max(os.sched_getaffinity(0))
    every_cpu = f"0-{os.cpu_count() - 1}"
    script = f"{lift('cpuset.cpus', every_cpu)} taskset -c {every_cpu} grep Cpus_allowed_list /proc/self/status"
    acme = node.tenant("acme", f'resources.cpuset = "{cpu}"', script).start()

    assert acme.wait() == 0
    assert f"Cpus_allowed_list:\t{cpu}\n" in acme.output


@pytest.mark.unsanitized
def test_with_only_a_limit_above_the_tenant_dies_and_its_launcher_survives(node):
    (directory(node.cgroup, "memory") / MEMORY_LIMIT).write_text(str(128 * MIB))
    acme = node.tenant("acme", 'resources.swap = "0"').start().wait_ready()
    assert int(control(node, MEMORY_LIMIT).read_text()) == 112 * MIB

    assert acme.exec(*allocate(256).split(), check=False).returncode == 137
    assert acme.stop() == 143


def test_a_cpu_limit_comes_down_to_the_quota_above(node):
    (directory(node.cgroup, "cpu") / CPU_QUOTA).write_text("90000")

    node.tenant("acme", "resources.cpu = 2").start().wait_ready()

    assert control(node, CPU_QUOTA).read_text().split()[0] == "90000"


@pytest.mark.cgroups("v1", "hybrid")
def test_a_smaller_quota_above_the_launchers_view_does_not_stop_a_launch(node):
    (directory(node.cgroup_top, "cpu") / CPU_QUOTA).write_text("90000")

    assert node.tenant("acme", "resources.cpu = 2", ["true"]).start().wait() == 0


def test_a_cpuset_outside_the_launchers_is_refused_and_nothing_is_made(node):
    before = node.snapshot()
    acme = node.tenant("acme", 'resources.cpuset = "8000"').start()

    assert acme.wait() == 125
    assert "resources.cpuset" in acme.output and "choose from" in acme.output
    assert node.snapshot() == before
    assert not node.path("/var/lib/ranchshim").exists()


def start_meter(node, script, memory="0", millicores=0, pids=0):
    meter = f"{places.NODE_BUILD}/tests/cgroup_meter"
    return node.spawn(meter, memory, millicores, pids, "sh", "-c", f"exec >&2; {script}")


def report_of(meter):
    assert meter.wait() == 0, meter
    return {key: value if value.isalpha() else int(value) for key, value in map(str.split, meter.stdout.splitlines())}


def measure(node, script, **limits):
    """What the launcher's own accounting makes of a script."""
    return report_of(start_meter(node, script, **limits))


def in_a_pod(controller, file, value, script):
    """Runs the script in a cgroup that the tenant makes and limits."""
    pod = f"{mount(controller)}/pod"
    no_swap = f"echo 0 >{pod}/memory.{'swap.max' if V2 else 'swappiness'}" if controller == "memory" else ":"
    return f"mkdir {pod}; echo {value} >{pod}/{file}; {no_swap}; (echo 0 >{pod}/cgroup.procs; {script}); true"


@pytest.mark.parametrize(
    ("tenant_limit", "pod_limit", "scope", "kills"),
    [("512Mi", 512, "none", 0), ("32Mi", 512, "tenant", 1), ("512Mi", 32, "inside", 1)],
)
def test_an_oom_kill_deep_in_the_tree_is_counted_and_laid_to_the_right_limit(
    node, tenant_limit, pod_limit, scope, kills
):
    usage = measure(node, in_a_pod("memory", MEMORY_LIMIT, pod_limit * MIB, allocate(64)), memory=tenant_limit)

    assert (usage["oom_scope"], usage["oom_kills"]) == (scope, kills)


def test_an_oom_kill_by_a_limit_above_is_not_laid_to_the_tenants(node):
    (directory(node.cgroup, "memory") / MEMORY_LIMIT).write_text(str(64 * MIB))

    usage = measure(node, f"{allocate(256)}; true", memory="512Mi")

    assert (usage["oom_scope"], usage["oom_kills"]) == ("above", 1)


@pytest.mark.parametrize(("tenant_limit", "pod_limit", "hits"), [(8, 1000, 1), (1000, 8, 0)])
def test_only_the_tenants_own_pids_limit_counts_as_hit(node, tenant_limit, pod_limit, hits):
    usage = measure(node, in_a_pod("pids", "pids.max", pod_limit, FORK_100), pids=tenant_limit)

    assert usage["pids_limit_hits"] == hits


def test_cpu_time_and_throttling_are_counted_in_microseconds(node):
    meter = start_meter(node, "until [ -e /tmp/enough ]; do :; done", millicores=QUOTA)
    stat = directory(node.cgroup, "cpu") / "ranchshim-metered/cpu.stat"
    wait_for(lambda: fields(stat)["nr_throttled"] >= 3, "the kernel to throttle the loop")
    node.write("/tmp/enough", "")

    usage = report_of(meter)

    # Each throttled period used up its quota. The loose bounds tell the unit, not a speed.
    assert 3 <= usage["throttled_periods"] <= usage["periods"]
    assert QUOTA * 100 < usage["cpu_time"] < usage["periods"] * 100_000
    assert 1000 < usage["throttled_time"] < usage["periods"] * 10_000_000
