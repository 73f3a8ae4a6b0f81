"""How long each operation keeps the clients of a real k3s waiting. K3S names it, and the newest is taken."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from bench import figures
from support import kube
from support.node import Node
from support.real.clients import Poller
from support.real.hosted import Hosted
from support.real.programs import Program, k3s_programs
from support.waiting import wait_for


def _serving(node: Node, k3s: Program, launcher: Path | None = None) -> Hosted:
    tenant = Hosted(node, k3s, ["--cluster-init"], launcher)
    wait_for(lambda: tenant.create_pod() == 201, "the pod to be taken", kube.PATIENCE)
    tenant.publish()
    return tenant


def _row(name: str, clients: tuple[Poller, Poller]) -> list[str]:
    cells = [f"{each.seconds_down:.1f} s ({each.failures} of {len(each.results)} failed)" for each in clients]
    return [name, *cells]


def of_operations() -> None:
    """BASELINE may name the program of an earlier release, whose only way was to stop and start."""
    if not k3s_programs():
        print("Skipped the outages: set K3S to a k3s of version 1.19 or later\n")
        return
    k3s = k3s_programs()[-1]
    with Node() as node:
        acme = _serving(node, k3s)
        operations: dict[str, Callable[[], object]] = {
            "`update`": lambda: acme.ranchshim("update", "acme", "--set=resources.memory=3Gi"),
            "`backup`": lambda: acme.ranchshim("backup", "acme", "--to=/srv/acme.tar.zst"),
            "An upgrade of ranchshim": acme.upgrade_ranchshim,
            "`restart`": lambda: acme.ranchshim("restart", "acme"),
            "k3s is killed": acme.kill_k3s,
            "`restart --fresh`": lambda: acme.ranchshim("restart", "acme", "--fresh"),
        }
        rows = [_row(name, acme.watch(operation)) for name, operation in operations.items()]
    if baseline := os.environ.get("BASELINE"):
        with Node() as node:
            earlier = _serving(node, k3s, Path(baseline))

            def stop_and_start() -> None:
                earlier.ranchshim("stop", "acme")
                earlier.up.process.wait_output("SIGHUP starts it again")
                earlier.up.process.send_signal(signal.SIGHUP)

            rows.append(_row("A stop and a start, under the baseline", earlier.watch(stop_and_start)))
    figures.print_table([f"k3s {k3s} with etcd", "NodePort down", "API down"], rows)
