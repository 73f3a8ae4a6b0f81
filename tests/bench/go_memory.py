"""What Go's settings do for a tenant that is near its memory limit, while clients list a large collection."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench import figures
from support import kube
from support.node import Node
from support.real.clients import Api
from support.real.k3s import K3s
from support.real.programs import k3s_programs
from support.tenant import Tenant

LIMIT_MIB = 1100
OBJECTS, OBJECT_BYTES = 200, 100_000
CLIENTS, LISTS = 4, 15


def _row(name: str, setting: str, start: Callable[[Node, str], Tenant]) -> list[str]:
    with Node() as node:
        tenant = start(node, f"resources.memory = '{LIMIT_MIB}Mi'\nresources.swap = 0\nenv.{setting}")
        api, began, peak = Api(node), node.cgroup.cpu_seconds("."), 0
        for number in range(OBJECTS):
            api.request("POST", "/configmaps", {"metadata": {"name": f"c{number}"}, "data": {"a": "x" * OBJECT_BYTES}})
        with ThreadPoolExecutor(CLIENTS) as clients:
            lists = [clients.submit(lambda: api.request("GET", "/configmaps")[0]) for _ in range(CLIENTS * LISTS)]
            while not all(each.done() for each in lists):
                peak = max(peak, node.cgroup.memory_stat()["anon"])
                time.sleep(0.05)
        answered = sum(each.result() == 200 for each in lists)
        cpu = f"{node.cgroup.cpu_seconds('.') - began:.1f}" if answered == len(lists) else "It was killed."
        tenant.kill()
    return [name, f"`{setting}`", str(peak >> 20), f"{answered} of {len(lists)}", cpu]


def _stand_in(node: Node, toml: str) -> Tenant:
    return kube.Instance(node, "acme", kube.NEW, toml).start().tenant.wait_ready(kube.PATIENCE)


def _real(node: Node, toml: str) -> Tenant:
    return K3s(node, k3s_programs()[-1], toml).start().wait_ready().tenant


def under_load() -> None:
    settings = ["GOGC = '100'", *(f"GOMEMLIMIT = '{LIMIT_MIB * percent // 100}MiB'" for percent in (80, 60, 40, 25))]
    rows = [_row(f"The stand-in, {kube.NEW}", setting, _stand_in) for setting in settings]
    if k3s_programs():
        rows += [_row(f"k3s {k3s_programs()[-1]}", f"GOGC = '{percent}'", _real) for percent in (100, 50, 25)]
    headings = [f"Under a limit of {LIMIT_MIB} MiB", "Setting", "Peak anonymous MiB", "Lists answered", "CPU seconds"]
    figures.print_table(headings, rows)
