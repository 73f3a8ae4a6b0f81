"""A privileged container in a node, whose PID 1 is the program under test."""

import os
import signal
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from support import linux
from support.cgroups import Cgroup
from support.machine import Machine
from support.process import Argument, Process

if TYPE_CHECKING:
    from support.node import Node

# "namespace": its cgroup is its root. "host": it sees a whole tree and sits in POD_CGROUP, as a
# privileged pod does on v2. "subtree": it sits there, and only that is mounted, as on v1.
CgroupView = Literal["namespace", "host", "subtree"]
POD_CGROUP = "/kubepods/besteffort/pod00000000-0000-4000-8000-000000000001/container"


class Container(Machine):
    """Shares no file with the node but its volumes. Its network and disk outlast each boot."""

    def __init__(
        self,
        node: "Node",
        resources: ExitStack,
        number: int,
        own_network: bool,
        volumes: Mapping[str, Path],
        cgroup_view: CgroupView,
        image: Path | None,
    ) -> None:
        self.name = f"container-{number}"
        super().__init__(resources, node.disk / self.name, node.processes, None if own_network else node.network)
        self._node = node
        self._volumes = volumes
        self._cgroup_view = cgroup_view
        self._image = image
        self.cgroup: Cgroup | None = None
        # Of each boot, as a runtime would set them.
        self.memory_limit: int | None = None
        self.millicores: int | None = None
        self.address = f"172.30.{number}.2" if own_network else node.address
        if own_network:
            node.attach(self, self.name, 100 + number, f"172.30.{number}.1", self.address)

    def boot(self, *argv: Argument, cwd: str = "/", **options: Any) -> Process:
        """Runs a program as PID 1. By default it only waits, so that others can be spawned."""
        assert not self.running, f"{self.name} is running"
        if self.cgroup:
            self.cgroup.remove()
        self.cgroup = Cgroup(self.name, self._node.cgroup_top)
        levels = [self.cgroup]
        if self._cgroup_view != "namespace":
            for name in POD_CGROUP.split("/")[1:]:
                levels.append(Cgroup(name, levels[-1]))
        levels[-1 if self._cgroup_view == "subtree" else 0].limit(self.memory_limit, self.millicores)
        pid_file = self.disk / "pid"

        def become_init() -> None:
            # A process can make a PID namespace only beneath its own, hence the second fork.
            linux.unshare("pid")
            if child := os.fork():
                _mirror_exit_of(child)
            os.setsid()
            pid_file.write_text(os.readlink("/proc/self"))
            levels[0].join()
            linux.unshare("cgroup")
            levels[-1].join()
            for level in levels[:-1]:
                level.delegate()
            subtree = POD_CGROUP if self._cgroup_view == "subtree" else ""
            self._enter_root(self.name, self._node.outside.address, self._volumes, subtree, self._image)
            os.chdir(cwd)

        self._init = self._start_beside(self._node.init.pid, argv or ("sleep", "infinity"), become_init, **options)
        self._init.pid = int(pid_file.read_text())
        return self._init

    def launch(self, *argv: Argument, **options: Any) -> Process:
        """The launcher is PID 1, unless the container already runs."""
        return self.spawn(*argv, **options) if self.running else self.boot(*argv, **options)


def _mirror_exit_of(child: int) -> NoReturn:
    os.closerange(0, os.sysconf("SC_OPEN_MAX"))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGKILL:
        os.kill(os.getpid(), signal.SIGKILL)
    os._exit(status if status >= 0 else 128 - status)
