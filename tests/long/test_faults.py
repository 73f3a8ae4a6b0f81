"""Faults by the thousand, and launches by the ten thousand."""

import base64
import http.client
import itertools
import json
import os
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support.demo import ETCD
from support.faults import SETTINGS, Victim
from support.network import RESOLVER, Inside, accept, talk, udp, udp_client
from support.waiting import wait_for

SEED = 255
CONFINED = "security.user_namespace = true\nstorage.root = 'overlay'\n"


@pytest.mark.parametrize("side", ["launcher", "tenant"])
def test_any_call_of_a_first_start_may_fail_those_that_only_read_included(node, side):
    assert {"openat", "read", "newfstatat"} <= set(Victim(node).sabotage_each_step("fail", "all", side, True))


def test_a_first_start_may_be_killed_at_any_step(node):
    assert {"fsync", "renameat"} <= set(Victim(node).sabotage_each_step("kill", "changes", "launcher", True))


@pytest.mark.parametrize("harm", ["fail", "kill"])
def test_a_start_in_a_user_namespace_on_an_overlay_may_end_at_any_step(node, harm):
    assert {"pivot_root", "mount_setattr"} <= set(Victim(node, CONFINED).sabotage_each_step(harm, "changes", "tenant"))


def test_after_each_of_1000_kills_at_random_moments_the_next_start_works(node):
    victim = Victim(node)
    portrait = victim.recover("")
    began = time.monotonic()
    node.run(*victim.command)
    lifetime = time.monotonic() - began
    moments = random.Random(SEED)
    progress = []

    while len(progress) < 1000:
        launcher = node.spawn(*victim.command)
        # Most of a run is the wait for its link to go. Squared, the moments crowd into the launch.
        time.sleep(lifetime * moments.random() ** 2)
        if launcher.kill() == -signal.SIGKILL:
            progress.append(("started at" in launcher.stderr, "exited" in launcher.stderr))
        assert victim.recover(launcher.stdout) == portrait

    assert set(progress) == {(False, False), (True, False), (True, True)}


class Etcd:
    """A client of etcd's JSON gateway, outside the node."""

    def __init__(self, node):
        self.connection = http.client.HTTPConnection(node.address)
        self.connection.auto_open = False
        self.connection.sock = node.outside.connect(node.address, 2379)
        # A killed tenant's kernel has no link left on which to send a reset.
        self.connection.sock.settimeout(1)

    def call(self, method, **fields):
        body = json.dumps({name: base64.b64encode(text.encode()).decode() for name, text in fields.items()})
        self.connection.request("POST", f"/v3/kv/{method}", body)
        response = self.connection.getresponse()
        if response.status != 200:
            raise ConnectionError(response.read())
        return json.loads(response.read())

    def everything(self):
        pairs = self.call("range", key="0", range_end=":").get("kvs", [])
        return {base64.b64decode(pair["key"]).decode(): base64.b64decode(pair["value"]).decode() for pair in pairs}


def test_etcd_killed_50_times_under_writes_loses_none_that_it_acknowledged(node):
    tenant = node.tenant("acme", "network.publish.etcd = 2379", ETCD)
    acknowledged = {}
    keys = itertools.count()
    moments = random.Random(SEED)

    def write_until_it_dies(client):
        with suppress(OSError, http.client.HTTPException):
            for _ in range(100_000):
                key, value = str(next(keys)), os.urandom(16).hex()
                client.call("put", key=key, value=value)
                acknowledged[key] = value

    def start_and_compare():
        tenant.start().wait_ready()
        stored = wait_for(lambda: [Etcd(node).everything()], "etcd")[0]
        assert acknowledged.items() <= stored.items()

    for _ in range(50):
        start_and_compare()
        enough = len(acknowledged) + moments.randrange(1, 200)
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write_until_it_dies, Etcd(node)) for _ in range(4)]
            wait_for(lambda: len(acknowledged) >= enough, "writes")
            assert not any(writer.done() for writer in writers)
            assert tenant.kill() == -signal.SIGKILL
    start_and_compare()
    print(f"{len(acknowledged)} acknowledged writes")


def footprint(tenant):
    """The launcher's descriptors, and its private memory in KiB."""
    proc = Path(f"/proc/{tenant.launcher.pid}")
    fields = dict(line.split()[:2] for line in (proc / "smaps_rollup").read_text().splitlines())
    return len(os.listdir(proc / "fd")), int(fields["Anonymous:"])


# One allocation for each launch or connection would come to five times this.
SLACK_KIB = 64


def test_10000_launches_by_one_launcher_leak_no_descriptor_and_no_memory(node):
    before = node.snapshot()
    # Each run takes one line from the launcher's stdin, and so ends when the test lets it.
    lines, feed = os.pipe()
    settings = SETTINGS + "lifecycle = { restart = 'always', backoff_max = '1ms' }"
    tenant = node.tenant("acme", settings, "read line").start("--log-level=warn", stdin=lines)

    def after(launches):
        os.write(feed, b"\n" * (launches - tenant.wait_ready().status()["restarts"]))
        while (done := tenant.status()["restarts"]) < launches:
            time.sleep(1)
            wait_for(lambda: tenant.status()["restarts"] > done, "another launch")
        return footprint(tenant.wait_ready())

    warm, late = after(200), after(10_000)

    print(f"descriptors and KiB after 200 launches: {warm}; after 10,000: {late}")
    assert late[0] == warm[0] and late[1] <= warm[1] + SLACK_KIB
    tenant.stop()
    assert node.snapshot() == before


def test_a_flood_on_each_relay_leaks_no_descriptor_and_no_memory(node):
    node.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    resolver, tcp_resolver = udp(node, "127.0.0.53", 53), node.listen("127.0.0.53", 53)
    tenant = node.tenant("acme", SETTINGS).start()
    inside = Inside(tenant)
    web, log = inside.listen("0.0.0.0", 80), udp(inside, port=514)

    def connect_and_leave(host, address, port, listener, resets):
        with host.connect(address, port) as client, accept(listener) as server:
            talk(client, server)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([resets, 0, 0, 0, 0, 0, 0, 0]))

    def flood(rounds):
        for number in range(rounds):
            connect_and_leave(node, "127.0.0.1", 80, web, number % 2)
            connect_and_leave(inside, RESOLVER, 53, tcp_resolver, number % 2)
            with udp_client(node, "127.0.0.1", 514) as client:
                talk(client, log)
            with udp_client(inside, RESOLVER, 53) as client:
                client.send(bytes(32))
                query, relay = resolver.recvfrom(512)
                resolver.sendto(query, relay)
                assert client.recv(512) == query

    flood(2_000)
    warm = footprint(tenant)
    flood(20_000)

    wait_for(lambda: footprint(tenant)[0] <= warm[0], "the launcher to close its sockets")
    print(f"descriptors and KiB after 2,000 rounds: {warm}; after 22,000: {footprint(tenant)}")
    assert footprint(tenant)[1] <= warm[1] + SLACK_KIB
