"""Connections through the launcher's relay behave as those that the kernel forwards."""

import random
import os
import select
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support.network import Inside, accept, read_to_end, talk, udp, udp_client
from support.waiting import SLOWDOWN, wait_for

PUBLISHED = '[network]\nport_range = "20000-20019"\n[network.publish]\nweb = { port = 80, host_port = 80 }\n'
PUBLISHED += 'log = { port = 514, host_port = 514, protocol = "udp" }'
MAX_CONNECTIONS = 1024
MAX_UDP_CLIENTS = 512


@pytest.fixture
def tenant(node):
    return node.tenant("acme", PUBLISHED).start()


@pytest.fixture
def inside(tenant):
    return Inside(tenant)


@pytest.fixture
def ways(node):
    """Through DNAT, then through the relay from the loopback and over IPv6."""
    return [(node.outside, node.address), (node, "127.0.0.1"), (node, "::1"), (node.outside, node.address6)]


@pytest.fixture
def connections(inside, ways):
    """A client's and a server's end for each way."""
    listener = inside.listen("0.0.0.0", 80)
    pairs = [(host.connect(address, 80), accept(listener)) for host, address in ways]
    yield pairs
    for _, server in pairs:
        server.close()


def count_sockets(tenant):
    """Those of TCP and UDP, in any namespace."""
    protocols = []
    for fd in Path(f"/proc/{tenant.launcher.pid}/fd").iterdir():
        with suppress(OSError):  # it is no socket, or has been closed
            protocols.append(os.getxattr(fd, "system.sockprotoname"))
    return sum(name.startswith((b"TCP", b"UDP")) for name in protocols)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def send_and_shut(connection, data):
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)


def test_loopback_and_ipv6_clients_reach_published_and_forwarded_ports(node, inside, ways):
    # Second addresses: a UDP reply must come from the one that was asked.
    node.ip("address add 2001:db8::11/64 dev eth0 nodad")
    relayed = [*ways[1:], (node, "127.0.0.2"), (node.outside, "2001:db8::11")]

    for tcp_port, udp_port in ((80, 514), (20010, 20019)):
        listener, server = inside.listen(inside.address, tcp_port), udp(inside, inside.address, udp_port)
        for host, address in relayed:
            assert talk(host.connect(address, tcp_port), listener) == inside.address
            assert talk(udp_client(host, address, udp_port), server) == inside.address


@pytest.mark.heavy
def test_each_udp_client_gets_its_own_replies_whatever_their_size(node, inside):
    server = udp(inside, port=514)
    clients = {size: udp_client(node, "127.0.0.1", 514) for size in (0, 1, 65507)}
    for size, client in clients.items():
        client.send(bytes(size))
        server.sendto(*server.recvfrom(65536))

    assert {size: len(client.recv(65536)) for size, client in clients.items()} == {0: 0, 1: 1, 65507: 65507}


def test_a_client_that_has_closed_its_half_still_gets_the_answer(connections):
    for client, server in connections:
        send_and_shut(client, b"request")
        assert read_to_end(server) == b"request"
        send_and_shut(server, b"answer")
        assert read_to_end(client) == b"answer"


@pytest.mark.heavy
def test_a_server_that_has_closed_its_half_still_gets_the_rest(connections):
    for client, server in connections:
        send_and_shut(server, b"greeting")
        assert read_to_end(client) == b"greeting"
        send_and_shut(client, b"upload")
        assert read_to_end(server) == b"upload"


@pytest.mark.heavy
def test_megabytes_pass_intact_in_both_directions_at_once(connections):
    up, down = (random.Random(seed).randbytes(4 << 20) for seed in (1, 2))
    for client, server in connections[:2]:
        with ThreadPoolExecutor(3) as threads:
            threads.submit(send_and_shut, client, up)
            threads.submit(send_and_shut, server, down)
            received = threads.submit(read_to_end, server)
            assert (read_to_end(client) == down, received.result() == up) == (True, True)


@pytest.mark.heavy
def test_connections_live_on_while_another_is_stuck_and_neighbours_come_and_go(node, connections):
    stuck, reader = connections[-1]
    sent = 0
    # Until every buffer on the way is full, the relay's pipe among them.
    while select.select([], [stuck], [], 0.5 * SLOWDOWN)[1]:
        sent += stuck.send(bytes(1 << 16))

    for end in ("stop", "kill"):
        neighbour = node.tenant("globex", '[network]\nport_range = "auto"').start().wait_ready()
        getattr(neighbour, end)()
        for client, server in connections[:-1]:
            talk(client, server)
    stuck.shutdown(socket.SHUT_WR)
    assert len(read_to_end(reader)) == sent


@pytest.mark.heavy
def test_a_reset_arrives_as_a_reset_and_not_as_an_end(connections):
    for client, server in connections:
        talk(client, server)
        reset(server)
        with pytest.raises(ConnectionResetError):
            client.recv(1)


def test_an_urgent_byte_does_not_stop_the_stream(connections):
    for client, server in connections:
        client.send(b"before ")
        client.send(b"!", socket.MSG_OOB)
        send_and_shut(client, b"after")
        assert read_to_end(server) == b"before after"


@pytest.mark.heavy
def test_a_client_that_vanishes_during_a_download_ends_only_its_own_connection(connections):
    (other, others_server), (client, server) = connections[1:3]
    client.shutdown(socket.SHUT_WR)
    assert server.recv(1) == b""
    client.close()

    with pytest.raises(ConnectionError):
        for _ in range(1000):
            server.sendall(bytes(1 << 20))
    talk(other, others_server)


@pytest.mark.heavy
def test_stopping_the_tenant_resets_relayed_connections(tenant, connections):
    tenant.stop()

    for client, _ in connections[1:]:
        with pytest.raises(ConnectionResetError):
            client.recv(1)


@pytest.mark.heavy
def test_connections_past_the_limit_are_reset_and_a_flood_leaks_no_socket(many_files, node, tenant, inside):
    listener = inside.listen("0.0.0.0", 80)
    before = count_sockets(tenant)
    pairs = [(node.connect("127.0.0.1", 80), accept(listener)) for _ in range(MAX_CONNECTIONS)]

    for _ in range(3):
        with pytest.raises(ConnectionResetError):
            node.connect("127.0.0.1", 80).recv(1)
    talk(*pairs[0])
    assert tenant.output.count(f"at its limit of {MAX_CONNECTIONS} connections") == 1

    for number, (client, server) in enumerate(pairs):
        (reset if number % 2 else socket.socket.close)(client)
        (reset if number % 3 else socket.socket.close)(server)
    wait_for(lambda: count_sockets(tenant) <= before, "the launcher to close its sockets")
    talk(node.connect("127.0.0.1", 80), listener)


@pytest.mark.heavy
def test_udp_clients_past_the_limit_displace_the_longest_silent(many_files, node, tenant, inside):
    server = udp(inside, port=514)
    before = count_sockets(tenant)

    # Opened first, since the relay also forgets a client that stays silent.
    for client in [udp_client(node, "127.0.0.1", 514) for _ in range(MAX_UDP_CLIENTS + 50)]:
        talk(client, server)

    wait_for(lambda: count_sockets(tenant) == before + MAX_UDP_CLIENTS, "one socket for each remembered client")
