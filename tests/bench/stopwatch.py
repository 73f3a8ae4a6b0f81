"""Runs in a node, and times launches whose workload is `probe stamp`.

usage: python3 -m bench.stopwatch ROUNDS JSON, where JSON maps names to commands. It prints JSON.
"""

import json
import os
import sys
import time
from functools import partial

from bench.figures import in_turns
from support import linux

# For the kernel to finish what the last launch left it.
PAUSE = 0.2
UNIFIED = "/sys/fs/cgroup/unified"


def namespace_without_hybrid_cgroups() -> int:
    """crun refuses them. runc and ranchshim get the node as it is."""
    home = linux.open_namespace("mnt")
    linux.unshare("mnt")
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    if os.path.ismount(UNIFIED):
        linux.unmount(UNIFIED)
    made = linux.open_namespace("mnt")
    linux.setns(home)
    return made


def launch(command: list[str], mount_namespace: int) -> tuple[float, float]:
    """Milliseconds to the workload's first instruction, and to the command's exit."""
    linux.setns(mount_namespace)
    time.sleep(PAUSE)
    stamp, output = os.pipe()
    began = time.monotonic_ns()
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, output, 1)])
    status = os.waitpid(pid, 0)[1]
    ended = time.monotonic_ns()
    os.close(output)
    with open(stamp) as text:
        if status != 0:
            sys.exit(f"{command} failed")
        return (int(text.readline()) - began) / 1e6, (ended - began) / 1e6


def main(rounds: str, commands: str) -> None:
    as_it_is, for_crun = linux.open_namespace("mnt"), namespace_without_hybrid_cgroups()
    contenders = {
        name: partial(launch, command, for_crun if name.startswith("crun") else as_it_is)
        for name, command in json.loads(commands).items()
    }
    in_turns(contenders, 1)  # makes the tenant, and fills the caches
    json.dump(in_turns(contenders, int(rounds)), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
