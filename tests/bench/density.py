"""What one more idle tenant costs a node, with real k3s. K3S names it, and the newest is taken."""

import time
from dataclasses import dataclass

from bench import figures
from bench.node_ready import cpu_seconds
from support.node import Node
from support.real.k3s import K3s
from support.real.programs import Program, k3s_programs

TENANTS = 6
SETTLE_SECONDS, IDLE_SECONDS = 60, 60
MIB = 1 << 20
LIMIT = "network.port_range = 'auto'\nresources.memory = '900Mi'\n"
CONTENDERS = {
    "Shared programs, and Go told of the limit": LIMIT,
    "Shared programs alone": LIMIT + "env.GOGC = '100'",
    "Neither": LIMIT + "kubernetes.share_programs = false\nenv.GOGC = '100'",
}


@dataclass
class Cost:
    """Of one tenant."""

    anonymous: float
    files: float
    cores: float
    checks_seconds_an_hour: float


def _memory(node: Node) -> tuple[int, int]:
    """All that the node's cgroup is charged for as anonymous memory, and as files that are mapped."""
    stat = node.cgroup.memory_stat()
    return stat["anon"], stat["file_mapped"]


def _measure(k3s: Program, toml: str) -> Cost:
    with Node() as node:
        tenants = [K3s(node, k3s, toml, name="t0").start().wait_ready()]
        time.sleep(SETTLE_SECONDS)
        with_one = _memory(node)
        tenants += [K3s(node, k3s, toml, name=f"t{number}").start().wait_ready() for number in range(1, TENANTS)]
        launchers = [each.tenant.launcher.pid for each in tenants]
        time.sleep(SETTLE_SECONDS)
        before = node.cgroup.cpu_seconds("."), sum(map(cpu_seconds, launchers))
        samples = []
        for _ in range(IDLE_SECONDS // 5):
            time.sleep(5)
            samples.append(_memory(node))
        cpu, checks = node.cgroup.cpu_seconds(".") - before[0], sum(map(cpu_seconds, launchers)) - before[1]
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
    *_, plain = costs = [_measure(k3s, toml) for toml in CONTENDERS.values()]
    rows = [
        [
            name,
            *(f"{size / MIB:.0f}" for size in (cost.anonymous, cost.files)),
            f"{(cost.anonymous + cost.files) / (plain.anonymous + plain.files):.2f}",
            f"{cost.cores:.3f}",
            f"{cost.checks_seconds_an_hour:.1f}",
        ]
        for name, cost in zip(CONTENDERS, costs)
    ]
    headings = [
        "Anonymous MiB",
        "Mapped files, MiB",
        "Their sum ÷ the last row's",
        "CPU cores",
        "Launcher's CPU seconds an hour",
    ]
    figures.print_table([f"One more idle k3s {k3s}, of {TENANTS}", *headings], rows)
