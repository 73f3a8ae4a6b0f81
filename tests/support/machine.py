"""What nodes, containers and the outside have in common: places to run programs and open sockets."""

import os
import shlex
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from support import cgroups, lag, linux, rootfs
from support.process import Argument, Process
from support.tenant import Tenant
from support.waiting import SLOWDOWN, TIMEOUT


class Host(ABC):
    """A network namespace, and a way to run programs in it."""

    def __init__(self, resources: ExitStack, network: int | None = None) -> None:
        self._resources = resources
        if network is None:
            with linux.entered("net", None):
                network = linux.open_namespace("net")
            resources.callback(os.close, network)
        self.network = network

    @abstractmethod
    def spawn(self, *argv: Argument, **options: Any) -> Process:
        """Starts a program. Options: env (added), cwd, user, and those of Popen."""

    def run(
        self,
        *argv: Argument,
        check: bool = True,
        input: str | None = None,
        timeout: float = TIMEOUT,
        **options: Any,
    ) -> "subprocess.CompletedProcess[str]":
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(*argv, **options)
        if input is not None:
            process.popen.communicate(input.encode(), timeout * SLOWDOWN)
        status = process.wait(timeout)
        assert status == 0 or not check, f"failed: {process}"
        return subprocess.CompletedProcess(process.argv, status, process.stdout, process.stderr)

    def sh(self, script: str, **options: Any) -> str:
        """Runs a script under `sh -e` and returns what it printed."""
        return self.run("sh", "-ec", script, **options).stdout

    def ip(self, *commands: str, networks: Sequence[int] = ()) -> str:
        """Runs `ip -json` commands in one process. They name `networks` as /proc/self/fd/N."""
        with linux.entered("net", self.network):
            result = subprocess.run(
                ["/bin/ip", "-json", "-batch", "-"],
                input="\n".join(commands),
                capture_output=True,
                text=True,
                pass_fds=networks,
            )
        assert result.returncode == 0, f"ip {shlex.join(commands)}: {result.stderr}"
        return result.stdout

    def sysctl(self, name: str, value: Argument | None = None) -> str:
        """Reads a `net.` setting of this namespace, after writing it if a value is given."""
        assert name.startswith("net."), f"{name} is host-wide"
        with linux.entered("net", self.network):
            setting = Path("/proc/sys", *name.split("."))
            if value is not None:
                setting.write_text(str(value))
            return setting.read_text().strip()

    def connect(self, address: str, port: int, source: str | None = None) -> socket.socket:
        connection = self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            if source:
                connection.bind((source, 0))
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def listen(self, address: str, port: int = 0) -> socket.socket:
        listener = self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen()
        return listener

    def socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket of this namespace in the test's own process, closed with the node."""
        lag.pause()
        with linux.entered("net", self.network):
            made = socket.socket(family, kind)
        made.settimeout(TIMEOUT * SLOWDOWN)
        return self._resources.enter_context(made)


class Machine(Host):
    """A host that also has its own root, processes and cgroups."""

    def __init__(self, resources: ExitStack, disk: Path, processes: list[Process], network: int | None = None) -> None:
        super().__init__(resources, network)
        self.disk = disk
        self.processes = processes
        self._init: Process | None = None
        rootfs.prepare_disk(disk)

    @property
    def running(self) -> bool:
        return self._init is not None and self._init.running

    @property
    def init(self) -> Process:
        assert self._init, "the container has not been booted"
        return self._init

    def path(self, path: str | Path) -> Path:
        """The test's way to a file of this machine. An absolute symlink leads out of it."""
        if self.running:
            return Path(f"/proc/{self.init.pid}/root{path}")
        on_disk = any(Path(path).is_relative_to(directory) for directory in rootfs.DISK_DIRECTORIES)
        assert on_disk, f"{path} exists only while the container runs"
        return Path(f"{self.disk}{path}")

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def tenant(
        self, name: str, toml: str = "", command: str | Sequence[Argument] | None = ("sleep", "infinity")
    ) -> Tenant:
        return Tenant(self, name, toml, command)

    def launch(self, *argv: Argument, **options: Any) -> Process:
        """Starts a tenant's launcher."""
        return self.spawn(*argv, **options)

    def spawn(
        self, *argv: Argument, cwd: str = "/", user: int = 0, network: int | None = None, **options: Any
    ) -> Process:
        init = self.init.pid

        def enter() -> None:
            cgroups.join_those_of(init)
            linux.setns(self.network if network is None else network)
            for kind in ("cgroup", "uts", "ipc", "mnt"):
                linux.setns(linux.open_namespace(kind, init))
            os.chdir(cwd)
            if user:
                os.setgroups([])
                os.setgid(user)
                os.setuid(user)

        return self._start_beside(init, argv, enter, **options)

    def _start_beside(
        self, neighbour: int | None, argv: Sequence[Argument], prepare: Callable[[], None], **options: Any
    ) -> Process:
        """Starts a process in a neighbour's PID namespace, or as PID 1 of a new one."""
        with ExitStack() as stack:
            namespace = None
            if neighbour is not None:
                namespace = linux.open_namespace("pid", neighbour)
                stack.callback(os.close, namespace)
            fd, log = tempfile.mkstemp(prefix="process-", suffix=".out", dir=self.disk)
            os.close(fd)
            stack.enter_context(linux.entered("pid", namespace))
            process = Process(argv, prepare, Path(log), **options)
        self.processes.append(process)
        return process

    def _enter_root(
        self,
        hostname: str,
        resolver: str,
        volumes: Mapping[str, Path] | None = None,
        cgroup_subtree: str = "",
        image: Path | None = None,
    ) -> None:
        linux.setns(self.network)
        linux.unshare("mnt", "uts", "ipc")
        socket.sethostname(hostname)
        rootfs.enter(self.disk, hostname, resolver, volumes or {}, cgroup_subtree, image)
