"""Twenty tenants under `up`, while other programs damage the node at random."""

import json
import os
import random
import threading
import time
from contextlib import suppress

from support.backups import ARCHIVE
from support.up import Up
from support.waiting import wait_for

SECONDS = int(os.environ.get("RANCHSHIM_DAMAGE_SECONDS", "900"))
SEED = int(os.environ.get("RANCHSHIM_DAMAGE_SEED", "1"))
LONGEST_LIE = 10

# It acknowledges a line once it is on disk. It opens the file by its path each time, as a lost mount would show.
SERVER = """#!/bin/sh
read -r line
echo "$line" >>/var/lib/rancher/ledger && sync /var/lib/rancher/ledger && echo "$(hostname) $line"
"""
COMMAND = ["busybox", "nc", "-ll", "-p", "80", "-e", "/srv/server"]

NAMES = [f"{root}-{number}" for root, count in (("shared", 12), ("overlay", 8)) for number in range(count)]

# Each is a script, and whom it may cost a restart: none, the chosen one, or all.
DAMAGE = {
    "rmdir": ("rmdir /var/lib/rancher || true", "none"),
    "resolv.conf": ("sed -i '1i# edited' /etc/resolv.conf", "none"),
    "hosts": ("sed -i '1i# edited' /etc/hosts", "none"),
    "wipe /run": ("rm -rf /run/ranchshim || true", "none"),
    "delete gate": ("rm -rf /run/ranchshim/gate || true", "none"),
    "status.json": (
        "echo junk >/run/ranchshim/tenants/{name}/status.json; rm -rf /run/ranchshim/tenants/{name}",
        "none",
    ),
    "link down": ("ip link set {link} down", "none"),
    "link bounce": ("ip link set {link} down; ip link set {link} up", "none"),
    "link delete": ("ip link delete {link}", "none"),
    "route flush": ("ip route flush dev {link}", "none"),
    "forwarding": ("echo 0 >/proc/sys/net/ipv4/ip_forward; sleep 12; echo 1 >/proc/sys/net/ipv4/ip_forward", "none"),
    "move data": (
        "mv {data} {data}.moved; cp -a {data}.moved {data}; sleep 3; rm -rf {data}; mv -T {data}.moved {data}",
        "none",
    ),
    "signal up": ("kill -USR1 {up}; kill -USR2 {up}; kill -HUP {up}", "none"),
    "rm -rf": ("rm -rf /var/lib/rancher", "all"),
    "kill workload": ("kill -9 $(pgrep -o -P {pid})", "one"),
    "kill launcher": ("kill -9 {launcher_pid}", "one"),
    "stop and reload": ("ranchshim stop {name} && kill -HUP {up}", "one"),
    "backup": (f"ranchshim backup {{name}} --stop --to {ARCHIVE}", "one"),
}


class Client(threading.Thread):
    """Writes to one tenant from outside, and notes for how long that fails while the tenant claims to be ready."""

    def __init__(self, node, name, port, done):
        super().__init__()
        self.node, self.tenant, self.port, self.done = node, name, port, done
        self.acknowledged, self.wrong_answers, self.longest_lie = [], [], 0.0

    def write(self, line):
        with suppress(OSError), self.node.outside.socket() as connection:
            connection.settimeout(1)
            connection.connect((self.node.address, self.port))
            connection.sendall(f"{line}\n".encode())
            answer = connection.recv(100).decode()
            if answer and answer != f"{self.tenant} {line}\n":
                self.wrong_answers.append(answer)
            return bool(answer)
        return False

    def claims_ready(self):
        with suppress(OSError, ValueError):
            status = json.loads(self.node.path(f"/run/ranchshim/tenants/{self.tenant}/status.json").read_text())
            return status["state"] == "ready" and self.node.path(f"/proc/{status['launcher_pid']}").exists()
        return False

    def run(self):
        honest_at = time.monotonic()
        for number in range(SECONDS * 2):
            if self.done.wait(1):
                return
            if self.write(line := f"{self.tenant}:{number}"):
                self.acknowledged.append(line)
            elif self.claims_ready():
                self.longest_lie = max(self.longest_lie, time.monotonic() - honest_at)
                continue
            honest_at = time.monotonic()


def test_twenty_tenants_stay_honest_and_whole_under_random_damage(node):
    node.write("/srv/server", SERVER, 0o755)
    up = Up(node)
    for name in NAMES:
        root = name.split("-")[0]
        toml = f"storage.root = '{root}'\nnetwork.publish.web = 80\nlifecycle.backoff_max = '1s'"
        up.add(name, toml, COMMAND)
    first = after = up.start().wait_ready(*NAMES)
    up_pid = node.sh("pgrep -o -x ranchshim").strip()
    done = threading.Event()
    clients = [Client(node, name, status["ports"][0]["host_port"], done) for name, status in first.items()]
    for client in clients:
        client.start()
    chance = random.Random(SEED)
    dealt = dict.fromkeys(DAMAGE, 0)

    try:
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            kind = chance.choice(list(DAMAGE))
            script, cost = DAMAGE[kind]
            name = chance.choice(NAMES)
            before = after
            (route,) = json.loads(node.ip(f"route get {before[name]['address']}"))
            node.sh(script.format(**before[name], link=route["dev"], data=before[name]["data_dir"], up=up_pid))
            dealt[kind] += 1
            time.sleep(chance.uniform(2, 4))
            after = up.wait_ready(*NAMES)
            restarted = {each for each in after if after[each]["pid"] != before[each]["pid"]}
            assert restarted <= {"none": set(), "one": {name}, "all": set(NAMES)}[cost], f"after {kind} of {name}"
    finally:
        done.set()
        for client in clients:
            client.join()

    last = up.wait_ready(*NAMES)
    assert [last[name]["pid"] for name in NAMES] == [after[name]["pid"] for name in NAMES]
    for client in clients:
        wait_for(lambda: client.write(f"{client.tenant}:last"), f"{client.tenant} to answer")
        ledger = node.path(f"{last[client.tenant]['data_dir']}/ledger").read_text().split()
        assert set(client.acknowledged) <= set(ledger) and len(client.acknowledged) > SECONDS / 4
        assert {line.split(":")[0] for line in ledger} == {client.tenant} and not client.wrong_answers
        assert client.longest_lie <= LONGEST_LIE, client.tenant
    writes = sum(len(client.acknowledged) for client in clients)
    print(f"seed {SEED}: {dealt}; {writes} writes; longest lie {max(each.longest_lie for each in clients):.1f} s")
    assert up.stop() == 0
