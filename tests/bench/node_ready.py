"""Runs in a VM, and times the stand-in for k3s from its launch until its Node is Ready.

Outside a tenant a kubelet may run only in a VM, so the tenant is measured there too.
"""

import os
import sys
import time
from collections.abc import Sequence
from functools import partial

from bench import figures
from bench.api_load import Api
from support import kube
from support.node import Node
from support.standin.layout import API_PORT, HOST_WIDE_SETTINGS, SERVER

ROUNDS = 3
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


def seconds_to_ready(launcher: Sequence[str]) -> float:
    with Node() as node:
        container = node.container()
        container.boot()
        began = time.monotonic()
        process = container.spawn(*launcher, "k3s", "server", env=kube.environment(kube.NEW))
        api = None
        while process.running and time.monotonic() < began + 2 * kube.PATIENCE:
            time.sleep(0.5)
            try:
                api = api or Api(node, container.path(SERVER), container.address, API_PORT)
                if any(map(kube.is_ready, api.call("GET", "/api/v1/nodes")["items"])):
                    return time.monotonic() - began
            except OSError:
                continue
        raise RuntimeError(f"the Node did not become Ready: {process}")


def main() -> None:
    if "RANCHSHIM_TEST_VM" not in os.environ:
        sys.exit("bench: this starts a kubelet outside a tenant: run it with scripts/in-vm")
    contenders = {name: partial(seconds_to_ready, launcher) for name, launcher in LAUNCHERS.items()}
    figures.in_turns(dict([next(iter(contenders.items()))]), 1)  # reads the programs into the VM's cache
    figures.compare("Time to Node Ready in the VM, s", figures.in_turns(contenders, ROUNDS))


if __name__ == "__main__":
    main()
