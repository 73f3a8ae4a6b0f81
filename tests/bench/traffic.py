"""Throughput and latency through a published port, beside a plain routed veth; and the relay beside socat."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import figures
from bench.subject import NEIGHBOURS, PROBE, SETTINGS, crowd
from support.machine import Host
from support.network import nft
from support.node import Node
from support.waiting import wait_for

ROUNDS = 21
SECONDS = 1
ROUND_TRIPS = 10_000
# Where the scheduler puts the two ends would otherwise decide the result.
CLIENT, SERVER = (["taskset", "-c", str(pick(os.sched_getaffinity(0)))] for pick in (min, max))
SERVERS = [*SERVER, "sh", "-c", f"{shlex.quote(PROBE)} echo 7 & exec iperf3 --server --forceflush"]
SOCATS: dict[str, tuple[int, list[str]]] = {"socat": (6000, []), "socat -b 131072": (6001, ["-b", "131072"])}


@dataclass(frozen=True)
class Route:
    client: Host
    address: str
    iperf_port: int
    echo_port: int = 0

    def throughput(self) -> float:
        """Gbit/s, as received."""
        iperf = ["iperf3", "--json", f"--client={self.address}", f"--port={self.iperf_port}", f"--time={SECONDS}"]

        def run() -> float | None:
            # The server takes a moment to listen again after each client.
            end = json.loads(self.client.run(*CLIENT, *iperf, check=False).stdout)["end"]
            return end["sum_received"]["bits_per_second"] / 1e9 if "sum_received" in end else None

        return wait_for(run, "iperf3")

    def latency(self) -> float:
        """Microseconds for a byte to go and come back."""
        return int(self.client.run(*CLIENT, PROBE, "ping", self.address, self.echo_port, ROUND_TRIPS).stdout) / 1e3


def compare(title: str, measure: Callable[[Route], float], routes: dict[str, Route]) -> None:
    figures.compare(title, figures.in_turns({name: partial(measure, each) for name, each in routes.items()}, ROUNDS))


def through_one_rule(node: Node) -> Route:
    """The least that a translated port can cost: no filter, and no other rule."""
    server = node.container()
    server.boot(*SERVERS)
    rule = f"ip daddr {node.address} dnat to {server.address}"
    nft(node, f"table ip bare {{ chain c {{ type nat hook prerouting priority dstnat; {rule}; }}; }}")
    return Route(node.outside, node.address, 5201, 7)


def through_ports() -> None:
    # The plain veth has a node of its own, with no rule and no connection tracking.
    with Node() as node, Node() as plain, Node() as bare:
        tenant = node.tenant("acme", SETTINGS, SERVERS).start().wait_ready()
        iperf, echo = tenant.host_port("iperf"), tenant.host_port("echo")
        routed = plain.container()
        routed.boot(*SERVERS)
        translated = through_one_rule(bare)
        socats = {}
        for name, (port, flags) in SOCATS.items():
            plain.spawn("socat", *flags, f"TCP-LISTEN:{port},fork,reuseaddr", f"TCP:{routed.address}:5201")
            socats[name] = Route(plain, "127.0.0.1", port)

        def compare_with_veth(name: str) -> None:
            routes = {
                name: Route(node.outside, node.address, iperf, echo),
                "Plain routed veth": Route(plain.outside, routed.address, 5201, 7),
                "Veth with one DNAT rule": translated,
            }
            compare("Throughput, Gbit/s", Route.throughput, routes)
            compare("Round trip, µs", Route.latency, routes)

        compare_with_veth("Published port")
        compare("Loopback, Gbit/s", Route.throughput, {"The relay": Route(node, "127.0.0.1", iperf), **socats})
        with crowd(node):
            compare_with_veth(f"Published port, {NEIGHBOURS + 1} tenants")
