"""Names resolve inside a tenant, through resolvers that it could not reach by itself."""

import socket
import struct
import threading
from contextlib import ExitStack, suppress

import pytest

from support.network import RESOLVER, Inside, accept, nft, udp, udp_client
from support.supervision import wait_state

NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME, REFUSED = 0, 2, 3, 5
QUERY = bytes.fromhex("1234 0100 0001 0000 0000 0000") + b"\x03www\x07example\x04test\x00\x00\x01\x00\x01"
MAX_QUERIES = 256
SO_TIMESTAMP = 29


def answer_to(query, address=None, code=NO_ERROR):
    question = query[12 : query.index(b"\0", 12) + 5]
    record = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton(address) if address else b""
    return query[:2] + struct.pack("!5H", 0x8180 | code, 1, bool(record), 0, 0) + question + record


class MockResolver:
    """Answers 203.0.113.17 over UDP and 203.0.113.6 over TCP."""

    def __init__(self, host, address):
        self.sockets = [udp(host, address, 53), host.listen(address, 53)]
        self.threads = [threading.Thread(target=serve) for serve in (self.serve_udp, self.serve_tcp)]
        for thread in self.threads:
            thread.start()

    def serve_udp(self):
        self.sockets[0].settimeout(None)
        while (received := self.sockets[0].recvfrom(512))[0]:
            self.sockets[0].sendto(answer_to(received[0], "203.0.113.17"), received[1])

    def serve_tcp(self):
        self.sockets[1].settimeout(None)
        with suppress(OSError):
            while True:
                with accept(self.sockets[1]) as connection:
                    (size,) = struct.unpack("!H", connection.recv(2, socket.MSG_WAITALL))
                    answer = answer_to(connection.recv(size, socket.MSG_WAITALL), "203.0.113.6")
                    connection.sendall(struct.pack("!H", len(answer)) + answer)

    def close(self):
        for each, thread in zip(self.sockets, self.threads):
            with suppress(OSError):  # an unconnected UDP socket objects, but wakes its reader
                each.shutdown(socket.SHUT_RDWR)
            thread.join()
            each.close()


@pytest.fixture
def resolver(node):
    with ExitStack() as stack:

        def start(host, address):
            made = MockResolver(host, address)
            stack.callback(made.close)

        yield start


def assert_libc_resolves_over_udp_and_tcp(tenant):
    script = "getent ahostsv4 www.example.test; RES_OPTIONS=use-vc getent ahostsv4 www.example.test"
    found = [line.split()[0] for line in tenant.sh(script).splitlines() if "STREAM" in line]
    assert found == ["203.0.113.17", "203.0.113.6"]


def ask(inside):
    client = udp_client(inside, RESOLVER, 53)
    client.send(QUERY)
    return client


def start_with_resolvers(node, *addresses):
    return node.tenant("acme", f"[network]\ndns = {list(addresses)}").start().wait_ready()


@pytest.mark.parametrize("address", ["127.0.0.53", "::1"])
def test_names_resolve_through_a_loopback_resolver(node, resolver, address):
    resolver(node, address)
    node.write("/etc/resolv.conf", f"nameserver {address}\n")

    assert_libc_resolves_over_udp_and_tcp(node.tenant("acme").start().wait_ready())


def test_names_resolve_through_an_outer_clusters_resolver_whose_address_the_tenant_has_captured(node, resolver):
    node.outside.ip("address add 10.43.0.10 dev eth0")
    resolver(node.outside, "10.43.0.10")
    search = "search web.svc.cluster.local svc.cluster.local cluster.local corp.test"
    node.write("/etc/resolv.conf", f"{search}\nnameserver 10.43.0.10\noptions ndots:5\n")
    tenant = node.tenant("acme").start()
    nft(
        Inside(tenant),
        "table ip proxy { chain c { type nat hook output priority -100; ip daddr 10.43.0.10 dnat to 10.42.0.5; }; }",
    )

    assert_libc_resolves_over_udp_and_tcp(tenant)
    assert tenant.sh("cat /etc/resolv.conf") == f"nameserver {RESOLVER}\nsearch corp.test\n"


@pytest.mark.heavy
def test_the_configured_resolvers_replace_the_launchers_and_dead_ones_are_passed_over(node, resolver):
    resolver(node.outside, node.outside.address6)
    udp(node.outside, node.outside.address, 53)  # the launcher's own, which would never answer
    node.ip("route add unreachable 203.0.113.0/24")

    tenant = start_with_resolvers(node, "203.0.113.53", "127.0.0.54", node.outside.address6)

    assert_libc_resolves_over_udp_and_tcp(tenant)


@pytest.mark.heavy
def test_the_next_resolver_is_asked_when_one_is_silent_and_a_late_answer_still_counts(node):
    slow, silent = udp(node, "127.0.0.53", 53), udp(node, "127.0.0.54", 53)
    client = ask(Inside(start_with_resolvers(node, "127.0.0.53", "127.0.0.54")))

    query, relay = slow.recvfrom(512)
    assert silent.recv(512) == QUERY
    slow.sendto(answer_to(query, "203.0.113.1"), relay)

    assert client.recv(512) == answer_to(QUERY, "203.0.113.1")


@pytest.mark.heavy
def test_a_resolver_that_has_fallen_silent_holds_up_no_more_queries_and_is_still_asked_first(node):
    first, second = udp(node, "127.0.0.53", 53), udp(node, "127.0.0.54", 53)
    for each in (first, second):
        each.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    inside = Inside(start_with_resolvers(node, "127.0.0.53", "127.0.0.54"))

    def head_start():
        ask(inside)
        stamps = [struct.unpack("ll", each.recvmsg(512, 64)[1][0][2]) for each in (first, second)]
        return stamps[1][0] - stamps[0][0] + (stamps[1][1] - stamps[0][1]) / 1e6

    assert head_start() > 1.9
    # CoreDNS gives up after 2 s. On a busy machine only the best of several shows the setting.
    assert any(0 < head_start() < 1.9 for _ in range(5))


@pytest.mark.heavy
def test_a_restart_takes_up_the_launchers_new_resolver(node, resolver):
    node.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    tenant = node.tenant("acme", "lifecycle = { restart = 'always', backoff_max = '1ms' }").start().wait_ready()
    node.write("/etc/resolv.conf", "nameserver 127.0.0.54\n")
    resolver(node, "127.0.0.54")
    tenant.exec("kill", "2", check=False)
    wait_state(tenant, "ready", restarts=1)
    assert ask(Inside(tenant)).recv(512) == answer_to(QUERY, "203.0.113.17")


@pytest.mark.heavy
def test_a_refusal_goes_on_to_the_next_resolver_but_a_missing_name_does_not(node, resolver):
    first = udp(node, "127.0.0.53", 53)
    resolver(node, "127.0.0.54")
    inside = Inside(start_with_resolvers(node, "127.0.0.53", "127.0.0.54"))

    for code, expected in ((REFUSED, answer_to(QUERY, "203.0.113.17")), (NO_SUCH_NAME, answer_to(QUERY, code=3))):
        client = ask(inside)
        query, relay = first.recvfrom(512)
        first.sendto(answer_to(query, code=code), relay)
        assert client.recv(512) == expected


@pytest.mark.heavy
def test_a_lookup_fails_while_the_resolver_is_away_and_works_once_it_is_back(node, resolver):
    tenant = start_with_resolvers(node, "127.0.0.53")
    inside = Inside(tenant)
    for junk in (b"", b"short", answer_to(QUERY)):
        udp_client(inside, RESOLVER, 53).send(junk)

    for _ in range(2):
        assert ask(inside).recv(512) == answer_to(QUERY, code=SERVER_FAILURE)
    assert tenant.output.count("no resolver answers") == 1
    resolver(node, "127.0.0.53")
    assert ask(inside).recv(512) == answer_to(QUERY, "203.0.113.17")


@pytest.mark.heavy
def test_unanswered_queries_do_not_starve_new_ones(node):
    server = udp(node, "127.0.0.53", 53)
    tenant = start_with_resolvers(node, "127.0.0.53")
    inside = Inside(tenant)
    # Opened first, since the relay gives a query up after seconds.
    for client in [udp_client(inside, RESOLVER, 53) for _ in range(MAX_QUERIES + 1)]:
        client.send(QUERY)
        query, relay = server.recvfrom(512)

    server.sendto(answer_to(query, "203.0.113.1"), relay)

    assert client.recv(512) == answer_to(QUERY, "203.0.113.1")
    assert "open queries, and gives up the oldest" in tenant.output
