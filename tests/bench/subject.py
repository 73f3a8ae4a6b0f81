"""The tenant that is measured, and the crowd that it is measured in."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from support import places
from support.node import Node
from support.up import Up

PROBE = f"{places.NODE_BUILD}/tests/probe"
MEMORY, CPUS, PIDS = 512 << 20, 2, 500
# The seccomp filter and the DNS relay are on by default.
SETTINGS = f"""
network.publish = {{ iperf = 5201, echo = 7 }}
resources = {{ memory = {MEMORY}, cpu = {CPUS}, pids = {PIDS} }}
"""
NEIGHBOURS = 299


@contextmanager
def crowd(node: Node) -> Iterator[float]:
    """Idle tenants with the same settings, and a port range each. Gives the seconds that they took to start."""
    up = Up(node, "/srv/crowd")
    names = [f"t{number:03}" for number in range(NEIGHBOURS)]
    for name in names:
        up.add(name, SETTINGS, ["sleep", "infinity"])
    began = time.monotonic()
    up.start().process.wait_output("ranchshim: tenants: ", 600)
    took = time.monotonic() - began
    up.wait_ready(*names)
    yield took
    up.stop(600)
