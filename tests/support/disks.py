"""Disks with a filesystem of their own, for a node in a VM."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from support.node import Node
from support.waiting import wait_for

_MKFS = {"xfs": ["mkfs.xfs", "-qf"], "ext4": ["mkfs.ext4", "-qF", "-O", "quota,project"]}


@contextmanager
def node_with_disk(filesystem: str, megabytes_per_second: int = 0) -> Iterator[Node]:
    """/var/lib/ranchshim is on a disk in memory, with project quotas. A speed of 0 means no bound."""
    assert "RANCHSHIM_TEST_VM" in os.environ, "this loads kernel modules"
    subprocess.run(["modprobe", "--all", filesystem, "quota_v2"], check=True)
    options = ["memory_backed=1", "gb=1", "bs=4096", f"mbps={megabytes_per_second}"]
    subprocess.run(["modprobe", "null_blk", *options], check=True)
    try:
        subprocess.run([*_MKFS[filesystem], "/dev/nullb0"], check=True)
        device = os.stat("/dev/nullb0").st_rdev
        with Node() as node:
            node.run("mknod", "/dev/data", "b", os.major(device), os.minor(device))
            node.sh("mkdir -p /var/lib/ranchshim; mount -o prjquota /dev/data /var/lib/ranchshim")
            yield node
    finally:
        wait_for(lambda: subprocess.run(["modprobe", "-qr", "null_blk"]).returncode == 0, "the disk to be free")
