"""What one more idle tenant costs a node, with real k3s. K3S names it, and the newest is taken."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from bench import figures
from support.node import Node
from support.real.k3s import K3s
from support.real.programs import Program, k3s_programs

TENANTS = 6
SETTLE_SECONDS, IDLE_SECONDS = 60, 60
MIB = 1 << 20
LIMIT = "network.port_range = 'auto'\nresources.memory = '900Mi'\n"
CONTENDERS = {
    "Shared programs, and Go told of the limit": LIMIT,
    "Neither": LIMIT + "kubernetes.share_programs = false\nenv.GOGC = '100'",
}


@dataclass
class Cost:
    """Of one tenant."""

    anonymous: float
    files: float
    cores: float
    checks_seconds_an_hour: float


def _processes(node: Node) -> list[Path]:
    return [path for path in node.path("/proc").iterdir() if path.name.isdigit()]


def _memory(node: Node) -> tuple[int, int]:
    """The anonymous and the mapped bytes of all the node's processes. A shared page counts once."""
    sums = {"Pss_Anon:": 0, "Pss_Shmem:": 0, "Pss_File:": 0}
    for process in _processes(node):
        try:
            for key, value, *_ in map(str.split, (process / "smaps_rollup").read_text().splitlines()):
                if key in sums:
                    sums[key] += int(value) << 10
        except OSError:
            continue  # it has ended
    return sums["Pss_Anon:"] + sums["Pss_Shmem:"], sums["Pss_File:"]


def _cpu_seconds(processes: list[Path]) -> float:
    """With that of their children that have ended."""
    ticks = 0
    for process in processes:
        try:
            ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
        except OSError:
            continue
    return ticks / os.sysconf("SC_CLK_TCK")


def _measure(k3s: Program, toml: str) -> Cost:
    with Node() as node:
        tenants = [K3s(node, k3s, toml, name="t0").start().wait_ready()]
        time.sleep(SETTLE_SECONDS)
        with_one = _memory(node)
        tenants += [K3s(node, k3s, toml, name=f"t{number}").start().wait_ready() for number in range(1, TENANTS)]
        launchers = [node.path(f"/proc/{each.tenant.status()['launcher_pid']}") for each in tenants]
        time.sleep(SETTLE_SECONDS)
        before = _cpu_seconds(_processes(node)), _cpu_seconds(launchers)
        samples = []
        for _ in range(IDLE_SECONDS // 5):
            time.sleep(5)
            samples.append(_memory(node))
        cpu, checks = _cpu_seconds(_processes(node)) - before[0], _cpu_seconds(launchers) - before[1]
        assert all(each.tenant.status()["restarts"] == 0 for each in tenants)
    anonymous, files = (
        (sum(column) / len(samples) - first) / (TENANTS - 1) for column, first in zip(zip(*samples), with_one)
    )
    return Cost(anonymous, files, cpu / IDLE_SECONDS / TENANTS, checks / TENANTS * 3600 / IDLE_SECONDS)


def of_idle_tenants() -> None:
    if not k3s_programs():
        print("Skipped the density: set K3S to a k3s\n")
        return
    k3s = k3s_programs()[-1]
    ours, plain = costs = [_measure(k3s, toml) for toml in CONTENDERS.values()]
    rows = [
        [
            name,
            *(f"{size / MIB:.0f}" for size in (cost.anonymous, cost.files, cost.anonymous + cost.files)),
            f"{cost.cores:.3f}",
            f"{cost.checks_seconds_an_hour:.1f}",
        ]
        for name, cost in zip(CONTENDERS, costs)
    ]
    total = (ours.anonymous + ours.files) / (plain.anonymous + plain.files)
    rows.append(["First row ÷ second", "", "", f"{total:.2f}", f"{ours.cores / plain.cores:.2f}", ""])
    headings = ["Anonymous MiB", "Mapped files, MiB", "Total MiB", "CPU cores", "Launcher's CPU seconds an hour"]
    figures.print_table([f"One more idle k3s {k3s}, of {TENANTS}", *headings], rows)
