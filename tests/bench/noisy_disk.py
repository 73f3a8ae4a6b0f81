"""Runs in a VM, and times a tenant's fsync beside a neighbour that writes all it can."""

import json
import statistics
import time

from bench import figures
from support.disks import node_with_disk

DISK_MEGABYTES = 20
# As etcd appends to its log.
SYNCER = """
import json, os, time
log, times = os.open("/var/lib/rancher/log", os.O_WRONLY | os.O_CREAT), []
end = time.monotonic() + 20
while (began := time.monotonic()) < end:
    os.write(log, bytes(2300)); os.fdatasync(log)
    times.append((time.monotonic() - began) * 1000); time.sleep(0.02)
print(json.dumps(times))
"""
WRITER = "while :; do dd if=/dev/zero of=/tmp/fill bs=1M count=32 conv=fsync,notrunc status=none; done"
NEIGHBOURS = {
    "An idle one": ("", "sleep infinity"),
    "One that writes, with no limit": ("", WRITER),
    'One that writes, with `write_bytes = "2Mi"`': ("resources.io_max.write_bytes = '2Mi'", WRITER),
}


def _row(name: str, toml: str, script: str) -> list[str]:
    with node_with_disk("xfs", DISK_MEGABYTES) as node:
        acme = node.tenant("acme").start().wait_ready()
        node.tenant("globex", toml, script).start().wait_ready()
        time.sleep(2)
        times = json.loads(acme.exec("/usr/bin/python3", "-c", SYNCER).stdout)
    p99 = statistics.quantiles(times, n=100, method="inclusive")[98]
    return [name, str(len(times)), f"{statistics.median(times):.1f}", f"{p99:.1f}"]


def main() -> None:
    rows = [_row(name, *neighbour) for name, neighbour in NEIGHBOURS.items()]
    figures.print_table(
        [f"The neighbour, on a disk of {DISK_MEGABYTES} MB/s", "Syncs in 20 s", "Median, ms", "p99, ms"], rows
    )


if __name__ == "__main__":
    main()
