"""ranchshim on a systemd host: the VM itself is the node, so this is also the real host network."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import places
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
