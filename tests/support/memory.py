"""Workloads that hold memory or thrash it, and a node that reports as much available memory as a test likes."""

from support.machine import Machine

MIB = 1 << 20
READY_FILE = "/var/lib/rancher/ready"
UNTIL_TOLD = f"health.check = ['test', '-e', '{READY_FILE}']\n"


def holding(mebibytes: int) -> str:
    """A script that takes so much memory, says so, and keeps it."""
    return f"head -c {mebibytes}M /dev/zero >/dev/shm/held; echo holding; exec sleep infinity"


def rereading(mebibytes: int) -> str:
    """A script that needs so much page cache, as a large program does for its own code."""
    file = "/var/lib/rancher/pages"
    return (
        f"[ -e {file} ] || dd if=/dev/zero of={file} bs=1M count={mebibytes} oflag=direct status=none;"
        f"while cat {file} >/dev/null; do echo read; done"
    )


def report_available(machine: Machine, mebibytes: int) -> None:
    """Covers /proc/meminfo with a file, which later calls rewrite in place."""
    is_covered = machine.path("/srv/meminfo").exists()
    with machine.path("/srv/meminfo").open("r+" if is_covered else "w") as file:
        file.write(f"MemTotal: {1 << 30} kB\nMemAvailable: {mebibytes << 10:12} kB\n")
    if not is_covered:
        machine.run("mount", "--bind", "/srv/meminfo", "/proc/meminfo")
