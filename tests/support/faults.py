"""A launch that is sabotaged at one step after another, and what must hold after each."""

import difflib
import itertools
import re
import select
import shutil
import signal
import socket
import subprocess
from collections import Counter
from typing import Literal

from support import places
from support.node import Node
from support.waiting import wait_for

DATA = "/var/lib/ranchshim/acme"
RECORD = f"{DATA}/.ranchshim/identity.json"
SETTINGS = """
network.publish = { web = 80, log = { port = 514, protocol = "udp" } }
resources = { memory = "256Mi", cpu = 1, pids = 500 }
network.allow_node_ports = [7001]
security.drop_capabilities = ["CAP_SYS_BOOT"]
"""
# What the workload sees of its identity and its confinement. A step that fails in silence shows here.
# The shell has one child at a time: a SIGCHLD would interrupt a call that waits for the saboteur, even a fork.
PORTRAIT = [
    f"{places.NODE_DEBIAN}/bin/busybox",
    "sh",
    "-ec",
    f"""
    for port in 7000 7001; do (nc {Node.address} $port >/dev/null 2>&1 &); done
    grep -s hierarchical_memory_limit /sys/fs/cgroup/memory/memory.stat || true
    cat /etc/machine-id /etc/hostname /etc/hosts /etc/resolv.conf /proc/self/cgroup /proc/self/uid_map
    cat /proc/sys/kernel/hostname /proc/net/route /proc/net/fib_trie /sys/class/net/eth0/mtu
    grep MemTotal /proc/meminfo
    grep -E '^(Cap|SigBlk|SigIgn|Umask)' /proc/self/status
    adjtimex -q 2>&1 || true
    cut -d' ' -f5,6 /proc/self/mountinfo
    ls -A /var/lib/rancher/.ranchshim /proc/self/fd
    """,
]

Harm = Literal["fail", "kill"]
Calls = Literal["changes", "all"]
Side = Literal["launcher", "tenant"]


def _was_reached(listener: socket.socket) -> bool:
    return bool(select.select([listener], [], [], 0)[0])


class Victim:
    """A tenant whose workload prints its portrait and ends."""

    def __init__(self, node: Node, toml: str = "") -> None:
        self.node = node
        self.is_confined = "user_namespace" in toml
        self.command = ["ranchshim", "run", "-c", node.tenant("acme", SETTINGS + toml).file, "--", *PORTRAIT]
        self.before = node.snapshot()
        self.forbidden, self.allowed = (node.listen(node.address, port) for port in (7000, 7001))

    def record(self) -> bytes | None:
        file = self.node.path(RECORD)
        return file.read_bytes() if file.exists() else None

    def forget(self) -> None:
        shutil.rmtree(self.node.path(DATA), ignore_errors=True)

    def assert_nothing_is_left(self) -> None:
        wait_for(lambda: self.node.snapshot() == self.before, "the node to be as it was", timeout=5)

    def recover(self, seen: str) -> str:
        """The next start works, as the tenant that was `seen` or recorded, and leaves the node as it was."""
        record = self.record()
        portrait = self.node.run(*self.command).stdout
        assert portrait.startswith(seen), "\n".join(difflib.unified_diff(portrait.split("\n"), seen.split("\n")))
        assert record == self.record() or not (record or seen)
        self.assert_nothing_is_left()
        return portrait

    def sabotage_each_step(self, harm: Harm, calls: Calls, side: Side, first_start: bool = False) -> Counter[str]:
        """Returns how often each system call was hit."""
        portraits = {self.recover("")}
        hits: Counter[str] = Counter()
        problems = []
        for step in itertools.count(1):
            if first_start:
                self.forget()
            saboteur = [f"{places.NODE_BUILD}/tests/saboteur", harm, calls, side, str(step)]
            # LeakSanitizer's own calls at the exit would be steps too.
            result = self.node.run(*saboteur, *self.command, check=False, env={"LSAN_OPTIONS": "detect_leaks=0"})
            hit = re.search(r"saboteur: hit (\w+)\n", result.stderr)
            if not hit:
                assert result.returncode == 0, result.stderr
                break
            hits[hit[1]] += 1
            try:
                self._judge(harm, hit[1], result)
                # Only in a user namespace does the filter outlast a killed launcher.
                must_hold = harm == "fail" or self.is_confined
                assert not (must_hold and _was_reached(self.forbidden)), "the workload ran unfiltered"
                portraits.add(portrait := self.recover(result.stdout))
                assert result.returncode != 0 or result.stdout == portrait, "success, yet the workload did not end"
            except AssertionError as error:
                problems.append(f"step {step}, status {result.returncode}: {error}\n{result.stderr}")
                self.recover("")
        assert not problems, "\n".join(problems)
        assert first_start or len(portraits) == 1
        assert _was_reached(self.allowed)
        return hits

    def _judge(self, harm: Harm, call: str, result: "subprocess.CompletedProcess[str]") -> None:
        if harm == "kill":
            assert result.returncode == 128 + signal.SIGKILL
        elif result.returncode != 0:
            # A launcher that cannot leave the tenant's network namespace must not even clear up.
            # Once the workload runs, it is stopped in order instead.
            usual = [124, 125] if "the launcher has failed" in result.stderr else [125]
            assert result.returncode in {"execve": [126], "setns": [125, 128 + signal.SIGABRT]}.get(call, usual)
            assert re.search(r"^ranchshim: .*cannot .+: .+", result.stderr, re.MULTILINE)
            if result.returncode == 125:
                self.assert_nothing_is_left()
