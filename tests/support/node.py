"""A throwaway node: its own namespaces, root and cgroups, with no route beyond its `outside`."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from support import cgroups, linux, places
from support.container import CgroupView, Container
from support.machine import Host, Machine
from support.process import Argument, Process
from support.waiting import wait_for

_NO_METADATA = "route add unreachable 169.254.0.0/16"


class Outside(Host):
    """The far end of the node's default route. Its programs use the node's files."""

    address = "192.0.2.1"
    address6 = "2001:db8::1"

    def __init__(self, node: "Node", resources: ExitStack) -> None:
        super().__init__(resources)
        self._node = node

    def spawn(self, *argv: Argument, **options: Any) -> Process:
        return self._node.spawn(*argv, network=self.network, **options)


class Node(Machine):
    """A context manager. Leaving it kills and removes everything in the node."""

    address = "192.0.2.10"
    address6 = "2001:db8::10"

    def __init__(self) -> None:
        resources = ExitStack()
        try:
            disk = Path(tempfile.mkdtemp(prefix="ranchshim-test-", dir=places.SCRATCH))
            resources.callback(shutil.rmtree, disk)
            super().__init__(resources, disk, [])
            self.cgroup_mode = cgroups.mode()
            self.cgroup_top = cgroups.Cgroup(disk.name)
            resources.callback(self.cgroup_top.remove)
            resources.callback(self._kill)
            self.outside = Outside(self, resources)
            self._containers = 0
            self._connect_outside()
            self._boot()
        except BaseException:
            resources.close()
            raise

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def container(
        self,
        own_network: bool = True,
        volumes: Mapping[str, str] | None = None,
        cgroup_view: CgroupView = "namespace",
        image: Path | None = None,
    ) -> Container:
        """`volumes` maps its directories to the node's under /srv or /var/lib, made if missing."""
        sources = {target: Path(f"{self.disk}{source}") for target, source in (volumes or {}).items()}
        for source in sources.values():
            source.mkdir(parents=True, exist_ok=True)
        self._containers += 1
        return Container(self, self._resources, self._containers, own_network, sources, cgroup_view, image)

    def attach(self, host: Host, link: str, index: int, gateway: str, address: str) -> None:
        """Routes between a container's network and the outside."""
        self.sysctl("net.ipv4.ip_forward", 1)
        self.ip(
            *_veth(link, index, host),
            f"address add {gateway}/24 dev {link}",
            networks=[host.network],
        )
        host.ip(*_bring_up(address), f"route add default via {gateway}", _NO_METADATA)
        self.outside.ip(f"route add {address} via {self.address}")

    def snapshot(self) -> dict[str, list[str]]:
        """The kernel objects that a launcher could leak. Take one before, and compare."""
        listings = self.ip("address show", "route show table all", "rule show")
        links, routes, rules = map(json.loads, listings.splitlines())
        with linux.entered("net", self.network):
            ruleset = subprocess.check_output(["/usr/sbin/nft", "--stateless", "list", "ruleset"], text=True)
        mounts = Path(f"/proc/{self.init.pid}/mountinfo").read_text().splitlines()
        return {
            "links": [" ".join([link["ifname"], *(each["local"] for each in link["addr_info"])]) for link in links],
            # The kernel adds a link's multicast route some time after the link comes up.
            "routes": [json.dumps(each) for each in routes + rules if each.get("type") != "multicast"],
            "nft": ruleset.splitlines(),
            "mounts": [line.split()[4] for line in mounts],
            "cgroups": self._launchers_cgroups(),
            "processes": self._command_lines(),
        }

    def _launchers_cgroups(self) -> list[str]:
        # On v2 a launcher moves the node's init to a leaf, which must then stay.
        init_cgroups = {
            f"{hierarchy.controllers}:/{hierarchy.directory_of(self.init.pid).relative_to(directory)}"
            for hierarchy, directory in self.cgroup.directories.items()
        }
        return [path for path in self.cgroup.descendants() if path not in init_cgroups]

    def _command_lines(self) -> list[str]:
        found = []
        proc = self.path("/proc")
        for pid in sorted(filter(str.isdigit, os.listdir(proc)), key=int):
            try:
                command_line = (proc / pid / "cmdline").read_text(errors="replace")
                # A launcher's workers come and go by themselves.
                is_worker = (proc / pid / "comm").read_bytes() == b"ranchshim-work\n"
            except (FileNotFoundError, ProcessLookupError):
                continue
            if command_line and not is_worker:
                found.append(f"{pid} {command_line}".replace("\0", " ").strip())
        return found

    def _connect_outside(self) -> None:
        # A new namespace inherits this machine's setting.
        self.sysctl("net.ipv4.ip_forward", 0)
        self.ip(
            *_veth("eth0", 10, self.outside),
            *_bring_up(self.address, self.address6),
            f"route add default via {Outside.address}",
            f"route add default via {Outside.address6}",
            _NO_METADATA,
            networks=[self.outside.network],
        )
        self.outside.ip(*_bring_up(Outside.address, Outside.address6))

    def _boot(self) -> None:
        self.cgroup_top.delegate()
        self.cgroup = cgroups.Cgroup("node", self.cgroup_top)

        def become_init() -> None:
            self.cgroup.join()
            linux.unshare("cgroup")
            self._enter_root("node", Outside.address)
            # As under systemd, so that a mount which leaks from a tenant shows.
            linux.mount("", "/", flags=linux.MS_REC | linux.MS_SHARED)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)

        # With SIGCHLD ignored, cat reaps orphans; and it ends the node if the test's process dies.
        self._init = self._start_beside(None, ["cat"], become_init, stdin=subprocess.PIPE)

    def _kill(self) -> None:
        if self._init:
            self._init.send_signal(signal.SIGKILL)
        self.cgroup_top.thaw()
        # A PID 1 ends only once the other processes of its namespace are reaped, so poll them all.
        wait_for(lambda: not [process for process in self.processes if process.running], "the node to end")
        for process in self.processes:
            for stream in (process.popen.stdin, process.popen.stdout, process.popen.stderr):
                if stream:
                    stream.close()


def _veth(name: str, index: int, peer: Host) -> list[str]:
    # With equal indexes at both ends, the kernel takes up to a second to notice the carrier.
    return [
        f"link add {name} index {index} type veth peer name eth0 index 2 netns /proc/self/fd/{peer.network}",
        f"link set {name} addrgenmode none",
        f"link set {name} up",
    ]


def _bring_up(address: str, address6: str = "") -> list[str]:
    commands = ["link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0"]
    return commands + ([f"address add {address6}/64 dev eth0 nodad"] if address6 else [])
