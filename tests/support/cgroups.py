"""The cgroups of nodes and containers, made beneath the caller's own in every hierarchy."""

import errno
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support.waiting import wait_for

MOUNT_ROOT = Path("/sys/fs/cgroup")
_CALLER_LEAF = "ranchshim-test.caller"


@dataclass(frozen=True)
class Hierarchy:
    """One mounted hierarchy. `controllers` is as in /proc/self/cgroup: empty on v2."""

    controllers: str
    mount_point: Path
    mount_root: str

    def directory_of(self, pid: int | str) -> Path:
        return self.mount_point / os.path.relpath(_memberships(pid)[self.controllers], self.mount_root)

    def create(self, directory: Path) -> None:
        directory.mkdir()
        if "cpuset" in self.controllers.split(","):
            for name in ("cpuset.cpus", "cpuset.mems"):
                (directory / name).write_text((directory.parent / name).read_text())

    def join(self, directory: Path) -> None:
        """Moves the calling process, which has one thread. `tasks` is ten times quicker."""
        fd = os.open(directory / ("tasks" if self.controllers else "cgroup.procs"), os.O_WRONLY)
        try:
            os.write(fd, b"0")
        finally:
            os.close(fd)

    def delegate(self, directory: Path) -> None:
        """Hands every controller down. Hybrid's unified hierarchy is left as it is."""
        if self.mount_point == MOUNT_ROOT:
            names = (directory / "cgroup.controllers").read_text().split()
            (directory / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in names))


def _memberships(pid: int | str) -> dict[str, str]:
    with open(f"/proc/{pid}/cgroup") as lines:
        return dict(line.rstrip("\n").split(":", 2)[1:] for line in lines)


@cache
def hierarchies() -> list[Hierarchy]:
    found = {}
    memberships = _memberships("self")
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, mount_point, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if not mount_point.is_relative_to(MOUNT_ROOT):
            continue
        for controllers in memberships:
            v1_match = kind == "cgroup" and set(controllers.split(",")) <= set(options.split(","))
            if v1_match or (kind == "cgroup2" and not controllers):
                found[controllers] = Hierarchy(controllers, mount_point, root)
    return list(found.values())


def mode() -> str:
    """Returns "v1", "hybrid" or "v2"."""
    unified = [hierarchy for hierarchy in hierarchies() if not hierarchy.controllers]
    if not unified:
        return "v1"
    return "v2" if unified[0].mount_point == MOUNT_ROOT else "hybrid"


@cache
def _callers_directory(hierarchy: Hierarchy) -> Path:
    """The caller's cgroup, made able to delegate: on v2 its processes step down into a leaf."""
    own = hierarchy.directory_of("self")
    if own.name == _CALLER_LEAF:
        return own.parent

    def delegated() -> bool:
        try:
            hierarchy.delegate(own)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise RuntimeError(f"cannot delegate the controllers of {own}") from error
            if Path("/run/systemd/system").exists() and "user.delegate" not in os.listxattr(own):
                raise RuntimeError(f"systemd owns {own}: run this under scripts/delegated") from error
            (own / _CALLER_LEAF).mkdir(exist_ok=True)
            for pid in (own / "cgroup.procs").read_text().split():
                (own / _CALLER_LEAF / "cgroup.procs").write_text(pid)
            return False
        return True

    wait_for(delegated, f"{own} to delegate")
    return own


class Cgroup:
    """One directory in each hierarchy."""

    def __init__(self, name: str, parent: "Cgroup | None" = None) -> None:
        self.directories: dict[Hierarchy, Path] = {}
        try:
            for hierarchy in hierarchies():
                above = parent.directories[hierarchy] if parent else _callers_directory(hierarchy)
                self.directories[hierarchy] = above / name
                hierarchy.create(above / name)
        except BaseException:
            self.remove()
            raise

    def join(self) -> None:
        for hierarchy, directory in self.directories.items():
            hierarchy.join(directory)

    def delegate(self) -> None:
        for hierarchy, directory in self.directories.items():
            hierarchy.delegate(directory)

    def file(self, name: str) -> Path:
        """A control file, such as memory.stat, in the hierarchy that has its controller."""
        wanted = "" if mode() == "v2" else name.split(".")[0]
        return next(each for key, each in self.directories.items() if wanted in key.controllers.split(",")) / name

    def limit(self, memory: int | None = None, millicores: int | None = None) -> None:
        unified = mode() == "v2"
        if memory:
            self.file("memory.max" if unified else "memory.limit_in_bytes").write_text(str(memory))
        if millicores:
            self.file("cpu.max" if unified else "cpu.cfs_quota_us").write_text(str(millicores * 100))

    def cpu_seconds(self, child: str) -> float:
        if mode() == "v2":
            return int((self.file("cpu.stat").parent / child / "cpu.stat").read_text().split()[1]) / 1e6
        return int((self.file("cpuacct.usage").parent / child / "cpuacct.usage").read_text()) / 1e9

    def memory_stat(self) -> dict[str, int]:
        """Of the whole subtree, under v2's names where the versions differ."""
        stat = {key: int(value) for key, value in map(str.split, self.file("memory.stat").read_text().splitlines())}
        if mode() == "v2":
            return stat
        totals = {key.removeprefix("total_"): value for key, value in stat.items() if key.startswith("total_")}
        return totals | {"anon": totals["rss"], "file": totals["cache"], "file_mapped": totals["mapped_file"]}

    def descendants(self) -> list[str]:
        """Every cgroup beneath this one, as CONTROLLERS:PATH."""
        return sorted(
            f"{hierarchy.controllers}:{path.removeprefix(str(directory))}"
            for hierarchy, directory in self.directories.items()
            for path in _subtree(str(directory))[:-1]
        )

    def thaw(self) -> None:
        """A process that v1's freezer holds does not die of SIGKILL."""
        for hierarchy, directory in self.directories.items():
            if "freezer" in hierarchy.controllers.split(","):
                for path in _subtree(str(directory)):
                    Path(path, "freezer.state").write_text("THAWED")

    def remove(self) -> None:
        def removed() -> bool:
            for directory in self.directories.values():
                for path in _subtree(str(directory)):
                    os.rmdir(path)
            return True

        wait_for(removed, "the cgroups to empty")


def _subtree(directory: str) -> list[str]:
    """Children before parents. Two links mean no subdirectory, which saves listing the files."""
    try:
        if os.stat(directory).st_nlink == 2:
            return [directory]
        children = [entry.path for entry in os.scandir(directory) if entry.is_dir()]
    except FileNotFoundError:
        return []
    return [path for child in children for path in _subtree(child)] + [directory]


def join_those_of(pid: int) -> None:
    """Joins the cgroups of a process, as a runtime's `exec` does."""
    for hierarchy in hierarchies():
        try:
            hierarchy.join(hierarchy.directory_of(pid))
        except OSError as error:
            # On v2, a launcher has just moved that process to a leaf and delegated its cgroup.
            if error.errno != errno.EBUSY:
                raise
            hierarchy.join(hierarchy.directory_of(pid))
