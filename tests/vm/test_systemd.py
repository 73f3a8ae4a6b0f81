"""ranchshim on a systemd host: the VM itself is the node, so this is also the real host network."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import fake_node, places
from support.waiting import SLOWDOWN, TIMEOUT, wait_for

CGROUPS = Path("/sys/fs/cgroup")
FORWARDING = Path("/proc/sys/net/ipv4/ip_forward")
RANCHSHIM = str(places.BUILD / "ranchshim")


class LoginShell:
    """A root shell in a session scope that logind made, which takes commands on its input."""

    def __init__(self, directory):
        self.log = directory / "session.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["su", "--login", "--shell=/bin/sh", "root"], stdin=subprocess.PIPE, stdout=log, stderr=log, text=True
            )
        self.type("echo cgroup $(cat /proc/self/cgroup)")
        self.cgroup = CGROUPS / self.expect(r"cgroup 0::/(\S+)")
        assert re.fullmatch(r"session-\w+\.scope", self.cgroup.name)
        assert unit_property(self.cgroup.name, "Delegate") == "no"

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)

    def start(self, *argv):
        self.type(f'{shlex.join(map(str, argv))} </dev/null; echo "status $?"')

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern + "\n", self.log.read_text()), pattern)[1]

    def status(self):
        return int(self.expect(r"status (\d+)"))


def unit_property(unit, name):
    return subprocess.check_output(["systemctl", "show", "--value", f"--property={name}", unit], text=True).strip()


def links():
    return sorted(link.name for link in Path("/sys/class/net").iterdir())


@pytest.fixture
def shell(tmp_path):
    session = LoginShell(tmp_path)
    yield session
    print(session.log.read_text())
    session.process.communicate(timeout=TIMEOUT * SLOWDOWN)


def test_a_tenant_started_from_a_login_shell_runs_limited_in_a_delegated_scope(shell):
    FORWARDING.write_text("1")
    links_before = links()
    workload = "trap 'exit 7' TERM; echo workload up; sleep infinity & wait"
    limits = ["--set", "resources.memory=256Mi", "--set", "resources.cpu=500m", "--set", "resources.pids=64"]

    shell.start(RANCHSHIM, "run", "--name=acme", "--data-dir=/vm/scratch/acme", *limits, "--", "sh", "-c", workload)

    assert shell.expect(r"(workload up|status \d+)") == "workload up"
    (tree,) = CGROUPS.glob("**/ranchshim-acme")
    assert unit_property(tree.parent.name, "Delegate") == "yes"
    assert not [child for child in shell.cgroup.iterdir() if child.is_dir()]
    assert (shell.cgroup / "cgroup.subtree_control").read_text().strip() == ""
    # A reload is when systemd takes back whatever it has not delegated.
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    assert (tree / "memory.max").read_text() == f"{256 << 20}\n"
    assert (tree / "cpu.max").read_text() == "50000 100000\n"
    assert (tree / "pids.max").read_text() == "64\n"
    pids = (tree / "root/init/cgroup.procs").read_text().split()
    assert "sh\n" in [Path(f"/proc/{pid}/comm").read_text() for pid in pids]

    subprocess.run([RANCHSHIM, "stop", "acme"], check=True)

    assert shell.status() == 7
    wait_for(lambda: not tree.parent.exists() and links() == links_before, "the scope and the link to go")


def test_on_the_host_network_with_forwarding_off_a_launch_is_refused_and_changes_nothing(shell):
    FORWARDING.write_text("0")

    shell.start(RANCHSHIM, "run", "--name=globex", "--data-dir=/vm/scratch/globex", "--", "true")

    assert shell.status() == 125
    assert "net.ipv4.ip_forward" in shell.log.read_text()
    assert FORWARDING.read_text() == "0\n"
    assert not Path("/vm/scratch/globex").exists()


def test_a_piped_tenant_file_is_refused_rather_than_lost_on_the_way_into_the_scope(shell):
    FORWARDING.write_text("1")
    run = [RANCHSHIM, "run", "-c", "/dev/stdin", "--data-dir=/vm/scratch/piped", "--", "true"]

    shell.start("sh", "-c", 'echo resources.pids = 64 | "$@"', "sh", *run)

    assert shell.status() == 125
    assert "save the tenant file" in shell.log.read_text()


def test_the_demo_and_the_tests_can_make_a_node_from_a_login_shell(shell):
    program = "from support.node import Node\nwith Node() as node: print(node.sh('cat /sys/fs/cgroup/*.controllers'))"
    environment = [f"PYTHONPATH={places.SOURCE}/tests", "RANCHSHIM_SCRATCH=/vm/scratch"]

    shell.start("env", *environment, places.SOURCE / "scripts/delegated", "/usr/bin/python3", "-c", program)

    assert shell.status() == 0
    assert {"cpu", "cpuset", "memory", "pids"} <= set(shell.log.read_text().split())


def run(*argv, status=0):
    environment = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin"}
    result = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=2 * TIMEOUT * SLOWDOWN)
    assert result.returncode == status, f"{shlex.join(map(str, argv))}: {result.stdout}{result.stderr}"
    return result.stdout + result.stderr


def pids(command_line):
    return subprocess.run(["pgrep", "-fx", command_line], capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="module")
def installed():
    """The program and the shipped units where `make install` puts them, and a script in the place of k3s."""
    FORWARDING.write_text("1")
    units = Path("/usr/local/lib/systemd/system")
    units.mkdir(parents=True, exist_ok=True)
    for unit in ("ranchshim@.service", "ranchshim-backup.service", "ranchshim-backup.timer"):
        shutil.copy(places.SOURCE / "deploy" / unit, units)
    run("ln", "-sf", RANCHSHIM, "/usr/local/bin/ranchshim")
    k3s = Path("/usr/local/bin/k3s")
    k3s.unlink(missing_ok=True)
    k3s.write_text(f'#!/bin/bash\n[ "$1" != --version ] || exec echo k3s version v1.21.2+k3s1\n{fake_node.SCRIPT}')
    k3s.chmod(0o755)
    run("mkdir", "-p", "/vm/scratch/tenants", "/var/lib/ranchshim")
    run("mount", "--bind", "/vm/scratch/tenants", "/var/lib/ranchshim")
    run("systemctl", "daemon-reload")
    yield
    run("systemctl", "stop", "ranchshim@*.service", "ranchshim-backup.timer")
    run("umount", "/var/lib/ranchshim")


@pytest.fixture
def journal():
    yield
    print(run("journalctl", "--lines=100", "--unit=ranchshim*"))


def test_a_create_that_fails_under_systemd_leaves_no_file_data_or_unit(installed, journal):
    output = run(RANCHSHIM, "create", "hooli", "--set=health.check=['false']", "--", "sh", "-c", "exit 3", status=1)

    assert "exited with status 3" in output
    assert not Path("/etc/ranchshim/hooli.toml").exists()
    assert not Path("/var/lib/ranchshim/hooli").exists()
    assert not list(Path("/etc/systemd/system").glob("*/ranchshim@hooli.service"))
    assert unit_property("ranchshim@hooli", "ActiveState") == "inactive"


def test_a_created_tenant_is_restarted_resized_reloaded_and_backed_up_under_the_shipped_units(installed, journal):
    unit = "ranchshim@initech"
    file = Path("/etc/ranchshim/initech.toml")
    server, pod = "sleep 1000", "sleep 1002"

    def edit(old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def wait_active():
        wait_for(lambda: unit_property(unit, "ActiveState") == "active", "the unit to be active")

    run(RANCHSHIM, "create", "initech", "--set", fake_node.HEALTH.strip(), "--set=network.mtu=1400")
    wait_active()
    assert unit_property(unit, "UnitFileState") == "enabled"
    run(RANCHSHIM, "stop", "initech")
    wait_for(lambda: unit_property(unit, "ActiveState") == "inactive", "the unit to end")
    assert not pids(pod)
    run(RANCHSHIM, "start", "initech")
    wait_active()
    launcher, (first_server,), (first_pod,) = unit_property(unit, "MainPID"), pids(server), pids(pod)

    run(RANCHSHIM, "restart", "initech")
    (second_server,) = pids(server)
    assert second_server != first_server
    run("kill", "-9", second_server)
    wait_for(lambda: set(pids(server)) - {second_server}, "a restart after the crash")
    assert pids(pod) == [first_pod]

    limit = Path(f"{CGROUPS}{unit_property(unit, 'ControlGroup')}/ranchshim-initech/pids.max")
    run(RANCHSHIM, "update", "initech", "--set=resources.pids=500")
    assert limit.read_text() == "500\n"

    edit("1400", "1300")
    assert "--fresh" in run(RANCHSHIM, "restart", "initech", status=1)
    run(RANCHSHIM, "restart", "initech", "--fresh")
    (second_pod,) = pids(pod)
    assert Path(f"/proc/{second_pod}/root/sys/class/net/eth0/mtu").read_text() == "1300\n"

    file.write_text(file.read_text() + "\n[resources]\nswap = 'plenty'\n")
    run("systemctl", "reload", unit, status=1)
    edit("swap = 'plenty'", "memory = '1Gi'")
    run("systemctl", "reload", unit)
    assert limit.with_name("memory.max").read_text() == f"{1 << 30}\n"

    backups = Path("/vm/scratch/all backups")
    backups.mkdir()
    for day in (1, 2):
        (backups / f"initech-2020010{day}T000000Z.tar.zst").touch()
    drop_in = Path("/etc/systemd/system/ranchshim-backup.service.d/override.conf")
    drop_in.parent.mkdir()
    drop_in.write_text(f'[Service]\nEnvironment="BACKUP_DIR={backups}" BACKUP_KEEP=2\n')
    run("systemctl", "enable", "--now", "ranchshim-backup.timer")
    run("systemctl", "start", unit_property("ranchshim-backup.timer", "Triggers"))
    older, newer = sorted(backups.glob("initech-*"))
    assert older.name == "initech-20200102T000000Z.tar.zst"
    assert "starts" in [Path(name).name for name in run("tar", "--list", "--file", newer).split()]
    assert pids(pod) == [second_pod]

    edit("1300", "1280")
    run("systemctl", "reload", unit)
    (third_pod,) = pids(pod)
    assert Path(f"/proc/{third_pod}/root/sys/class/net/eth0/mtu").read_text() == "1280\n"
    assert (unit_property(unit, "MainPID"), unit_property(unit, "ActiveState")) == (launcher, "active")
