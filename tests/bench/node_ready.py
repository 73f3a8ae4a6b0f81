"""Runs in a VM, and times the stand-in for k3s from its launch until its Node is Ready.

Outside a tenant a kubelet may run only in a VM, so the tenant is measured there too.
"""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import figures
from bench.api_load import Api
from support import kube
from support.node import Node
from support.standin.layout import API_PORT, HOST_WIDE_SETTINGS, SERVER

ROUNDS = 5
# The stand-in starts no kubelet that could change these. Its network namespace is the container's.
COVER_SETTINGS = f"""
    for setting in {" ".join(HOST_WIDE_SETTINGS)}; do
        copy=$(mktemp)
        ! cp $setting $copy 2>/dev/null || mount --bind $copy $setting
    done
    exec "$@"
"""
LAUNCHERS = {
    "ranchshim": ["ranchshim", "run", "--"],
    "unshare": ["unshare", "--pid", "--fork", "--mount-proc", "--uts", "--ipc", "sh", "-ec", COVER_SETTINGS, "sh"],
}


@dataclass
class Start:
    """In seconds."""

    until_api: float
    until_ready: float
    launchers_cpu: float


def cpu_seconds(pid: int) -> float:
    """With that of its children that have ended, which are the health checks."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def time_start(launcher: Sequence[str]) -> Start:
    with Node() as node:
        container = node.container()
        container.boot()
        began = time.monotonic()
        process = container.spawn(*launcher, "k3s", "server", env=kube.environment(kube.NEW))
        api = until_api = None
        while process.running and time.monotonic() < began + 2 * kube.PATIENCE:
            time.sleep(0.5)
            try:
                api = api or Api(node, container.path(SERVER), container.address, API_PORT)
                nodes = api.call("GET", "/api/v1/nodes")["items"]
            except OSError:
                continue
            elapsed = time.monotonic() - began
            until_api = until_api or elapsed
            if any(map(kube.is_ready, nodes)):
                return Start(until_api, elapsed, cpu_seconds(process.pid))
        raise RuntimeError(f"the Node did not become Ready: {process}")


def main() -> None:
    if "RANCHSHIM_TEST_VM" not in os.environ:
        sys.exit("bench: this starts a kubelet outside a tenant: run it with scripts/in-vm")
    contenders = {name: partial(time_start, launcher) for name, launcher in LAUNCHERS.items()}
    figures.in_turns(dict([next(iter(contenders.items()))]), 1)  # reads the programs into the VM's cache
    starts = figures.in_turns(contenders, ROUNDS).items()
    figures.compare(
        "Time to Node Ready in the VM, s", {name: [run.until_ready for run in runs] for name, runs in starts}
    )
    figures.compare(
        "Time to the API's first answer, s", {name: [run.until_api for run in runs] for name, runs in starts}
    )
    rows = [[name, figures.summarise([run.launchers_cpu for run in runs], ".2f")] for name, runs in starts]
    figures.print_table(["CPU time of the launcher and its checks", "Seconds"], rows)


if __name__ == "__main__":
    main()
