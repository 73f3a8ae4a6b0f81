"""A launcher is no larger after ten thousand launches, or after a flood."""

import os
import socket
import time
from pathlib import Path

from support.faults import SETTINGS
from support.network import RESOLVER, Inside, accept, talk, udp, udp_client
from support.waiting import wait_for


def footprint(tenant):
    """The launcher's descriptors, and its private memory in KiB."""
    proc = Path(f"/proc/{tenant.launcher.pid}")
    fields = dict(line.split()[:2] for line in (proc / "smaps_rollup").read_text().splitlines())
    return len(os.listdir(proc / "fd")), int(fields["Anonymous:"])


# The smallest allocation, once for each launch or client, would come to five times this.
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
