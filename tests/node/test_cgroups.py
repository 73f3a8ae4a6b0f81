"""A tenant's cgroup tree: where it is made, what the tenant sees of it, and that it goes again."""

import re
from pathlib import Path

import pytest

from support import cgroups
from support.container import POD_CGROUP
from support.controls import V2, directory, mount
from support.waiting import wait_for

START = "root/init" if V2 else "root"
UP = "echo workload up; exec sleep infinity"
# Cgroups as a kubelet leaves them, in every hierarchy, with a process in the frozen one.
NEST = f"""
    set -e
    for top in {'/sys/fs/cgroup' if V2 else '/sys/fs/cgroup/*/'}; do pods="$pods $top/kubepods/pod/container"; done
    mkdir -p $pods
    sleep infinity &
    echo $! >{mount('freezer')}/kubepods/pod/container/cgroup.procs
    echo {'1' if V2 else 'FROZEN'} >{mount('freezer')}/kubepods/{'cgroup.freeze' if V2 else 'freezer.state'}
    echo workload up
"""


def started(tenant):
    tenant.start().launcher.wait_output("workload up")
    return tenant


def members(cgroup):
    return (cgroup / "cgroup.procs").read_text().split()


def programs(cgroup):
    return sorted(Path(f"/proc/{pid}/comm").read_text().strip() for pid in members(cgroup))


def trees(cgroup):
    """The names of tenants' trees beneath a cgroup, in any hierarchy."""
    return {name for path in cgroup.descendants() for name in re.findall(r"ranchshim-[^/]+", path)}


@pytest.mark.parametrize("view", ["namespace", "host", "subtree"])
def test_a_containers_tenant_lives_two_levels_beneath_the_launchers_own_cgroup(node, view):
    container = node.container(cgroup_view=view)
    acme = started(container.tenant("acme", "resources.pids = 77", f"cat /proc/self/cgroup; {UP}"))

    own = "" if view == "namespace" else POD_CGROUP
    homes = {hierarchy: Path(f"{top}{own}") for hierarchy, top in container.cgroup.directories.items()}
    for hierarchy, home in homes.items():
        assert len(members(home / "ranchshim-acme" / START)) == 2
        assert hierarchy.directory_of(acme.launcher.pid) == (home / "ranchshim.launcher" if V2 else home)
    (limit,) = (file for home in homes.values() for file in home.glob("ranchshim-acme/pids.max"))
    assert limit.read_text() == "77\n"
    seen = set(re.findall(r"^\d+:.*:(.*)$", acme.launcher.stdout, re.MULTILINE))
    assert seen == {"/init" if V2 else "/"}
    assert acme.stop() == 143
    assert not trees(container.cgroup)


def test_a_tenant_has_the_nodes_hierarchies_and_sees_only_its_own_part_of_them(node):
    started(node.tenant("globex", command=NEST + "wait"))
    script = "cat /proc/self/mountinfo; find /sys/fs/cgroup -type d -o -type l -o -name release_agent"

    acme = node.tenant("acme", command=script).start()

    assert acme.wait() == 0
    lines = acme.launcher.stdout.splitlines()
    mounts = [line.split()[3:5] for line in lines if re.search(r" - cgroup2? ", line)]
    points = [str(hierarchy.mount_point) for hierarchy in cgroups.hierarchies()]
    assert sorted(mounts) == [["/", point] for point in sorted(points)]
    aliases = [f"/sys/fs/cgroup/{name}" for point in points if "," in point for name in Path(point).name.split(",")]
    expected = {"/sys/fs/cgroup", *points, *aliases, *(["/sys/fs/cgroup/init"] if V2 else [])}
    assert {line for line in lines if line.startswith("/")} == expected


@pytest.mark.cgroups("v2")
def test_on_v2_the_tenants_root_is_empty_and_hands_down_every_controller(node):
    options = [line for line in Path("/proc/self/mounts").read_text().splitlines() if "cgroup2" in line]
    home = directory(node.cgroup, "memory")

    started(node.tenant("acme", command=UP))

    root = home / "ranchshim-acme/root"
    assert members(root) == []
    assert (root / "cgroup.subtree_control").read_text() == (home / "cgroup.controllers").read_text()
    assert (root / "init/cgroup.type").read_text() == "domain\n"
    assert programs(home / "ranchshim.launcher") == ["cat", "ranchshim"]
    assert [line for line in Path("/proc/self/mounts").read_text().splitlines() if "cgroup2" in line] == options


def test_launchers_that_race_in_one_cgroup_end_up_side_by_side(node):
    racers = node.spawn("sh", "-c", "for name in a b c; do ranchshim run --name $name -- sleep infinity & done; wait")
    home = directory(node.cgroup, "pids")
    wait_for(lambda: all(len(members(home / f"ranchshim-{name}" / START)) == 2 for name in "abc"), str(racers))

    started(node.tenant("late", command=UP))

    assert members(home / "ranchshim-late" / START)
    assert not list(home.glob("ranchshim.launcher/*/cgroup.procs"))


@pytest.mark.parametrize("ending", ["exit", "stop"])
def test_no_cgroup_is_left_though_the_tenant_nested_and_froze_its_own(node, ending):
    before = node.snapshot()["cgroups"]
    acme = started(node.tenant("acme", 'lifecycle.stop_timeout = "200ms"', NEST + ("" if ending == "exit" else "wait")))

    assert acme.wait() == 0 if ending == "exit" else acme.stop() in (137, 143)

    assert node.snapshot()["cgroups"] == before


def test_what_a_killed_launcher_left_is_swept_at_the_next_start(node):
    before = node.snapshot()
    acme = started(node.tenant("acme", "resources.pids = 50", NEST + "wait"))
    acme.kill()
    assert trees(node.cgroup) == {"ranchshim-acme"}

    again = started(node.tenant("acme", command=UP))

    assert trees(node.cgroup) == {"ranchshim-acme"}
    assert not [path for path in node.cgroup.descendants() if "kubepods" in path]
    assert (directory(node.cgroup, "pids") / "ranchshim-acme/pids.max").read_text() == "max\n"
    again.stop()
    wait_for(lambda: node.snapshot() == before, "the node to be as it was")


def test_remove_sweeps_what_a_killed_launcher_left(node):
    started(node.tenant("acme", command=UP)).kill()
    assert trees(node.cgroup)

    node.run("ranchshim", "remove", "acme", "--yes")

    assert not trees(node.cgroup)


def test_namesakes_that_share_only_a_cgroup_both_run_and_leave_each_other_alone(node):
    # A host would take the second for the first without its data.
    in_a_pod = {"KUBERNETES_SERVICE_HOST": "192.0.2.1"}

    def launch(place):
        arguments = ["run", "--name=acme", f"--data-dir=/srv/{place}", "--", "sh", "-c", UP]
        launcher = node.spawn("ranchshim", *arguments, env=in_a_pod | {"RANCHSHIM_RUNTIME_DIR": f"/run/{place}"})
        launcher.wait_output("workload up")
        return launcher

    first, second = launch("first"), launch("second")
    home = directory(node.cgroup, "pids")
    survivors = members(home / "ranchshim-acme" / START)
    assert len(survivors) == len(members(home / "ranchshim-acme.2" / START)) == 2

    second.kill()
    second = launch("second")

    assert trees(node.cgroup) == {"ranchshim-acme", "ranchshim-acme.2"}
    assert first.running and members(home / "ranchshim-acme" / START) == survivors


def assert_refused(node, tenant, *words):
    before = node.snapshot()
    assert tenant.start().wait() == 125
    assert all(word in tenant.output for word in words), tenant.output
    assert node.snapshot() == before
    assert not node.path("/var/lib/ranchshim").exists()


def test_a_limit_whose_controller_is_missing_is_refused_and_nothing_is_made(node):
    if V2:
        (directory(node.cgroup_top, "pids") / "cgroup.subtree_control").write_text("-pids")
    else:
        node.run("umount", mount("pids"))
    acme = node.tenant("acme", "resources.pids = 100", ["true"])

    assert_refused(node, acme, "pids cgroup controller", "+pids" if V2 else "mount -t cgroup -o pids", "acme.toml:2")

    acme.configure("")
    assert acme.start().wait() == 0


def test_a_read_only_cgroup_mount_is_refused_and_nothing_is_made(node):
    node.run("mount", "-o", "remount,bind,ro", mount("memory"))

    assert_refused(node, node.tenant("acme"), f"{mount('memory')} is mounted read-only", "privileged")


@pytest.mark.cgroups("v2")
def test_a_launch_that_fails_half_way_through_the_tree_leaves_none_of_it(node):
    started(node.tenant("globex", command=UP))
    (directory(node.cgroup, "pids") / "cgroup.max.depth").write_text("2")

    acme = node.tenant("acme").start()

    assert acme.wait() == 125
    assert "ranchshim-acme/root/init" in acme.output
    assert trees(node.cgroup) == {"ranchshim-globex"}
