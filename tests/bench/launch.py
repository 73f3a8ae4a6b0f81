"""Time to the workload's first instruction and to a clean exit, beside crun and runc; and memory at rest."""

import json
import os
import shutil
import time
from collections.abc import Mapping

from bench import figures
from bench.subject import CPUS, MEMORY, NEIGHBOURS, PIDS, PROBE, SETTINGS, crowd
from support import places
from support.node import Node

ROUNDS = 21
RANGE = "network.port_range = 'auto'"
STAMP = [PROBE, "stamp"]
WITH_CNI = [f"{places.NODE_SOURCE}/tests/bench/with-cni", f"{places.NODE_DEBIAN}/usr/lib/cni"]

Samples = dict[str, list[float]]


def write_bundle(node: Node, name: str, network: Mapping[str, str]) -> str:
    """The tenant's namespaces and limits. It has no seccomp filter and few mounts, which favours the peers."""
    bundle = f"/srv/{name}"
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {"args": ["/probe", "stamp"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "mounts": [
            {"destination": place, "type": kind, "source": kind}
            for place, kind in {"/proc": "proc", "/sys": "sysfs", "/dev": "tmpfs", "/sys/fs/cgroup": "cgroup"}.items()
        ],
        "linux": {
            "cgroupsPath": "/bench",
            "namespaces": [
                {"type": "network", **network},
                *({"type": kind} for kind in ("pid", "mount", "uts", "ipc", "cgroup")),
            ],
            "resources": {
                "memory": {"limit": MEMORY},
                "cpu": {"quota": CPUS * 100_000, "period": 100_000},
                "pids": {"limit": PIDS},
            },
        },
    }
    node.write(f"{bundle}/config.json", json.dumps(config))
    node.path(f"{bundle}/root").mkdir()
    shutil.copy(node.path(PROBE), node.path(f"{bundle}/root"))
    return bundle


def run_subject(node: Node, name: str = "acme", toml: str = "") -> list[str]:
    return ["ranchshim", "run", "-c", node.tenant(name, SETTINGS + toml).file, "--", *STAMP]


def time_launches(node: Node, commands: Mapping[str, list[str]], rounds: int = ROUNDS) -> tuple[Samples, Samples]:
    stopwatch = ["/usr/bin/python3", "-m", "bench.stopwatch", str(rounds), json.dumps(commands)]
    output = node.run(*stopwatch, env={"PYTHONPATH": f"{places.NODE_SOURCE}/tests"}, timeout=600).stdout
    starts, exits = ({name: [run[at] for run in runs] for name, runs in json.loads(output).items()} for at in (0, 1))
    return starts, exits


def beside_peers() -> None:
    with Node() as node:
        alone, wired = write_bundle(node, "alone", {}), write_bundle(node, "wired", {"path": "/run/netns/bench"})
        commands = {"ranchshim": run_subject(node)}
        commands["ranchshim with a range and traffic"] = [*run_subject(node, "globex", RANGE), node.outside.address]
        for runtime in ("crun", "runc"):
            commands[f"{runtime}, no network"] = [runtime, "run", "--bundle", alone, "bench"]
            # The plugins start many programs, which takes an emulated machine too long.
            if "RANCHSHIM_TEST_VM" not in os.environ:
                commands[f"{runtime} with CNI"] = [*WITH_CNI, runtime, "run", "--bundle", wired, "bench"]
        starts, exits = time_launches(node, commands)
    figures.compare("Launch to the first instruction, ms", starts)
    figures.compare("Start to clean exit, ms", exits)


def in_a_crowd() -> None:
    """A second node would share the kernel with the crowd, so the lone launches come before it and after."""
    with Node() as node:

        def measure(rounds: int) -> list[float]:
            return time_launches(node, {"ranchshim": run_subject(node, toml=RANGE)}, rounds)[0]["ranchshim"]

        alone = measure(ROUNDS // 2)
        with crowd(node) as start_time:
            crowded = measure(ROUNDS)
            began = time.monotonic()
        stop_time = time.monotonic() - began
        time.sleep(5)
        alone += measure(ROUNDS - len(alone))
    figures.compare("Launch to the first instruction, ms", {f"Tenant {NEIGHBOURS + 1}": crowded, "Tenant 1": alone})
    rows = [["First start, until all are ready", f"{start_time:.1f}"], ["Stop", f"{stop_time:.1f}"]]
    figures.print_table([f"`up` with {NEIGHBOURS} tenants", "Seconds"], rows)


def at_rest(seconds: int = 10) -> None:
    with Node() as node:
        status = node.tenant("acme", SETTINGS + RANGE).start().wait_ready().status()

        def total(file: str, *keys: str) -> int:
            texts = [node.path(f"/proc/{status[pid]}/{file}").read_text() for pid in ("launcher_pid", "pid")]
            lines = [line.split() for text in texts for line in text.splitlines()]
            return sum(int(words[1]) for words in lines if words[0].rstrip(":") in keys)

        switches = ("status", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        time.sleep(3)  # the new link settles
        before = total(*switches)
        time.sleep(seconds)
        rows = [
            ["Anonymous memory, a shared page counted once", f"{total('smaps_rollup', 'Pss_Anon') / 1024:.2f} MiB"],
            [f"Wake-ups in {seconds} s", str(total(*switches) - before)],
        ]
    figures.print_table(["Launcher and init, idle", "Together"], rows)
