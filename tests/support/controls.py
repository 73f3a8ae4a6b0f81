"""The kernel's control files under one set of names for cgroup v1 and v2."""

from pathlib import Path

from support import cgroups
from support.cgroups import Cgroup

V2 = cgroups.mode() == "v2"

MEMORY_LIMIT = "memory.max" if V2 else "memory.limit_in_bytes"
CPU_QUOTA = "cpu.max" if V2 else "cpu.cfs_quota_us"
UNLIMITED = "max" if V2 else "-1"


def directory(cgroup: Cgroup, controller: str) -> Path:
    """The test's way to a node's or container's cgroup."""
    (found,) = (
        path for hierarchy, path in cgroup.directories.items() if V2 or controller in hierarchy.controllers.split(",")
    )
    return found


def mount(controller: str) -> str:
    """Where a node, container or tenant has the controller."""
    return "/sys/fs/cgroup" if V2 else f"/sys/fs/cgroup/{controller}"


def fields(file: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, file.read_text().splitlines())}


def allocate(mebibytes: int) -> str:
    """A command that fills so much memory, and ends."""
    return f"dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1"
