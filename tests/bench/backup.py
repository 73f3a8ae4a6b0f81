"""Times backup and restore of 1 GiB beside `tar | zstd`."""

import base64
import os
from pathlib import Path

from bench import figures
from support.backups import DATA, stopped_tenant
from support.node import Node

ROUNDS = 3
MIB = 1 << 20
# Each ends with its output on the disk, as ranchshim's commands do.
COMMANDS = {
    "ranchshim backup": "ranchshim backup acme --to /srv/ours",
    "tar and zstd": f"tar -C {DATA} -c . | zstd -q >/srv/plain; sync /srv/plain",
    "ranchshim restore": "ranchshim restore copy --from /srv/ours",
    "zstd -d and tar": "mkdir /srv/copy; zstd -dc /srv/plain | tar -C /srv/copy -x; sync -f /srv/copy",
}


def fill(top: Path) -> None:
    """1024 files of 1 MiB: a third random, a third text, and a third zeros, as in a fresh etcd log."""
    for number in range(1024):
        content = os.urandom(MIB // 3) + base64.b16encode(os.urandom(MIB // 6))
        (top / str(number)).write_bytes(content.ljust(MIB, b"\0"))


def measure(node: Node, command: str) -> tuple[float, float, float]:
    """Seconds on the clock and on the CPU, and the largest process's peak memory in MiB."""
    result = node.run("/usr/bin/time", "-f", "%e %U %S %M", "sh", "-ec", command, timeout=600)
    elapsed, user, system, memory = map(float, result.stderr.splitlines()[-1].split())
    return elapsed, user + system, memory / 1024


def beside_tar() -> None:
    samples: dict[str, list[tuple[float, ...]]] = {name: [] for name in COMMANDS}
    with Node() as node:
        stopped_tenant(node)
        fill(node.path(DATA))
        for _ in range(ROUNDS):
            node.sh("rm -rf /srv/* /var/lib/ranchshim/copy; sync -f /srv", timeout=600)
            for name, command in COMMANDS.items():
                samples[name].append(measure(node, command))
    rows = [[name, *(figures.summarise(column, ".1f") for column in zip(*runs))] for name, runs in samples.items()]
    figures.print_table([f"1 GiB, median (least-most) of {ROUNDS}", "Seconds", "CPU seconds", "Peak memory, MiB"], rows)
