"""Starts eight Kubernetes instances at once beside one that is serving, with the gate and without.

Each is the stand-in for k3s: upstream etcd, control plane, containerd, kubelet and kube-proxy.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench import figures
from bench.api_load import Api, Load
from support import kube, places
from support.node import Node
from support.up import Up
from support.waiting import wait_for

HERD = [f"herd-{number}" for number in range(8)]
NO_GATE = f"slots = {len(HERD)}"
GATES = [NO_GATE, "slots = 4", "slots = 2", "slots = 1"]
SETTLING_TIME = 5.0
QUIET_TIME = 5.0


@dataclass(frozen=True)
class Result:
    first_ready: float
    last_ready: float
    last_node: float
    quiet_p99: float
    p50: float
    p99: float
    failures: int
    restarts: int
    other_cores: float


COLUMNS: dict[str, tuple[Callable[[Result], float], str]] = {
    "First ready, s": (lambda result: result.first_ready, ".1f"),
    "Last ready, s": (lambda result: result.last_ready, ".1f"),
    "Last Node Ready, s": (lambda result: result.last_node, ".1f"),
    "p99 before, ms": (lambda result: result.quiet_p99 * 1000, ".0f"),
    "p50, ms": (lambda result: result.p50 * 1000, ".1f"),
    "p99, ms": (lambda result: result.p99 * 1000, ".0f"),
    "Failed requests": (lambda result: result.failures, ".0f"),
    "Restarts": (lambda result: result.restarts, ".0f"),
    "Other load, cores": (lambda result: result.other_cores, ".2f"),
}


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def others_cpu_time(node: Node) -> float:
    """The seconds that the machine has spent on neither the node nor this program, stolen ones included."""
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    machine = (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK")
    for hierarchy, directory in node.cgroup_top.directories.items():
        if "cpuacct" in hierarchy.controllers:
            return machine - int((directory / "cpuacct.usage").read_text()) / 1e9 - time.process_time()
    (directory,) = node.cgroup_top.directories.values()
    return machine - int((directory / "cpu.stat").read_text().split()[1]) / 1e6 - time.process_time()


class Watched:
    """One instance's progress. It reads the status file itself: `ranchshim status` would add to the load."""

    def __init__(self, node: Node, name: str) -> None:
        self._node = node
        self._name = name
        self.api: Api | None = None
        self.ready_at = math.inf
        self.node_at = math.inf

    def status(self) -> Any:
        return json.loads(self._node.path(f"/run/ranchshim/tenants/{self._name}/status.json").read_text())

    def see_ready(self) -> bool:
        try:
            if self.api is None and (status := self.status())["state"] == "ready":
                self.ready_at = time.monotonic()
                (port,) = [port["host_port"] for port in status["ports"] if port["name"] == "api"]
                server = self._node.path(f"/var/lib/ranchshim/{self._name}/k3s/server")
                self.api = Api(self._node, server, self._node.address, port)
        except FileNotFoundError:
            return False
        return self.api is not None

    def see_node(self) -> bool:
        try:
            if self.api and self.node_at == math.inf:
                if any(map(kube.is_ready, self.api.call("GET", "/api/v1/nodes")["items"])):
                    self.node_at = time.monotonic()
        except OSError:
            return False
        return self.node_at != math.inf


def poll(looks: Sequence[Callable[[], bool]], interval: float, up: Up) -> None:
    deadline = time.monotonic() + 2 * kube.PATIENCE
    while not all([look() for look in looks]):
        if time.monotonic() > deadline or not up.process.running:
            raise RuntimeError(f"the instances did not come up: {up.process}")
        time.sleep(interval)


def watch(instances: Sequence[Watched], up: Up) -> None:
    """A slow answer from an API server must not delay seeing another instance become ready."""
    with ThreadPoolExecutor(len(instances)) as pool:
        nodes = [pool.submit(poll, [each.see_node], 0.5, up) for each in instances]
        poll([each.see_ready for each in instances], 0.1, up)
        for each in nodes:
            each.result()


def measure(gate: str, version: str) -> Result:
    with Node() as node:
        node.sysctl("net.ipv4.ip_forward", 1)
        up = Up(node)
        up.add("serving", "", ["k3s", "server"])
        up.start(env=kube.environment(version))
        serving = Watched(node, "serving")
        watch([serving], up)
        assert serving.api
        api: Api = serving.api
        wait_for(lambda: Load.prepare(api), "the default namespace")
        time.sleep(SETTLING_TIME)
        with Load(api) as quiet:
            time.sleep(QUIET_TIME)

        for name in HERD:
            up.add(name, f"gate = {{ {gate} }}", ["k3s", "server"])
        herd = [Watched(node, name) for name in HERD]
        with Load(api) as load:
            began, others = time.monotonic(), others_cpu_time(node)
            if not up.reload():
                raise RuntimeError(f"the tenant files were refused: {up.process}")
            watch(herd, up)
            other_cores = (others_cpu_time(node) - others) / (time.monotonic() - began)
        return Result(
            first_ready=min(each.ready_at for each in herd) - began,
            last_ready=max(each.ready_at for each in herd) - began,
            last_node=max(each.node_at for each in herd) - began,
            quiet_p99=percentile(quiet.latencies, 0.99),
            p50=percentile(load.latencies, 0.5),
            p99=percentile(load.latencies, 0.99),
            failures=len(load.failures),
            restarts=sum(each.status()["restarts"] for each in [serving, *herd]),
            other_cores=other_cores,
        )


def report(results: dict[str, list[Result]]) -> None:
    rows = [
        ["none" if gate == NO_GATE else f"`{gate}`"]
        + [figures.summarise(list(map(value, runs)), form) for value, form in COLUMNS.values()]
        for gate, runs in results.items()
    ]
    figures.print_table(["Gate", *COLUMNS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--gate", action="append", help="keys of [gate], as in 'slots = 2'; may be repeated")
    parser.add_argument("--kubernetes", default=kube.NEW, choices=[kube.NEW, kube.OLD])
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.geteuid() != 0:
        sys.exit("bench: making a node needs root: run `sudo make bench-gate`")
    if not (places.CACHE / "kubernetes" / options.kubernetes).exists():
        sys.exit("bench: Kubernetes is missing: put micromamba on PATH and run scripts/install-kubernetes")

    gates = {gate: partial(measure, gate, options.kubernetes) for gate in options.gate or GATES}
    results = figures.in_turns(gates, options.rounds)
    print(f"Kubernetes {options.kubernetes}, {os.cpu_count()} CPUs. Median (least-most) of {options.rounds} rounds.\n")
    report(results)


if __name__ == "__main__":
    main()
