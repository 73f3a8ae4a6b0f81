"""Measures ranchshim beside its peers, in throwaway nodes, and prints the tables of docs/performance.md."""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench import backup, density, go_memory, launch, outage, promptness, traffic
from support import cgroups, kube, places


def in_vm(mode: str, *arguments: str) -> None:
    python = ["env", f"PYTHONPATH={places.SOURCE}/tests", "/usr/bin/python3", "-B"]
    subprocess.run([places.SOURCE / "scripts/in-vm", "--cpus=2", mode, *python, *arguments], check=True)


def node_ready() -> None:
    if not (places.CACHE / "kubernetes" / kube.NEW).exists():
        print("Skipped the time to Node Ready: put micromamba on PATH and run scripts/install-kubernetes\n")
        return
    in_vm("v1", "-m", "bench.node_ready")


PARTS: dict[str, Callable[[], None]] = {
    "launch": launch.beside_peers,
    "launch-v2": lambda: in_vm("v2", "-m", "bench", "--only=launch"),
    "crowd": launch.in_a_crowd,
    "idle": launch.at_rest,
    "promptness": promptness.of_answers,
    "traffic": traffic.through_ports,
    "backup": backup.beside_tar,
    "kubernetes": node_ready,
    "outage": outage.of_operations,
    "density": density.of_idle_tenants,
    "go-memory": go_memory.under_load,
    "noisy-disk": lambda: in_vm("v2", "-m", "bench.noisy_disk"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("bench: making a node needs root: run `sudo make bench`")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(f"{os.cpu_count()} CPUs, {models[0]}; Linux {platform.release()}; {cgroups.mode()} cgroups\n", flush=True)
    for part in options.only or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
