"""What may not pass to and from a tenant."""

import json
import socket

import pytest

from support import linux
from support.network import GATEWAY, Inside, assert_dropped, links, nft, talk, udp, udp_client
from support.waiting import SLOWDOWN, TIMEOUT

PUBLISHED = '[network.publish]\nweb = 80\nlog = { port = 514, protocol = "udp" }'


def icmp(host):
    with linux.entered("net", host.network):
        made = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    made.settimeout(TIMEOUT * SLOWDOWN)
    return made


def test_an_unpublished_port_cannot_be_reached_by_routing_to_the_tenant(node):
    inside = Inside(node.tenant("acme", PUBLISHED).start())
    neighbour = Inside(node.tenant("globex").start())
    node.outside.ip(f"route add {inside.address} via {node.address}")
    server = udp(inside, port=514)

    for host in (node.outside, node, neighbour):
        assert_dropped(udp_client(host, inside.address, 514), udp_client(host, node.address, 514), server)


def test_a_tenant_reaches_only_the_allowed_ports_of_the_node(node):
    inside = Inside(node.tenant("acme", "[network]\nallow_node_ports = [5000]").start())
    listener, allowed, other = node.listen("0.0.0.0", 5000), udp(node, port=5000), udp(node, port=5001)

    assert talk(inside.connect(node.address, 5000), listener) == inside.address
    assert talk(udp_client(inside, node.address, 5000), allowed) == inside.address
    assert_dropped(udp_client(inside, node.address, 5001), udp_client(node, node.address, 5001), other)


@pytest.mark.heavy
def test_a_tenant_cannot_reach_the_nodes_loopback_even_where_kube_proxy_routes_it(node):
    node.sysctl("net.ipv4.conf.all.route_localnet", 1)
    inside = Inside(node.tenant("acme", "[network]\nallow_node_ports = [5000]").start())
    inside.sysctl("net.ipv4.conf.all.route_localnet", 1)
    inside.ip(f"route add 127.0.0.9 via {GATEWAY} dev eth0 onlink table local")
    server = udp(node, port=5000)

    probe = udp_client(inside, "127.0.0.9", 5000, inside.address)
    assert_dropped(probe, udp_client(inside, node.address, 5000), server)


@pytest.mark.heavy
def test_a_tenant_cannot_reach_the_node_over_ipv6(node):
    inside = Inside(node.tenant("acme").start())
    (mac,) = [link["address"] for link in links(node).values() if link.get("ifalias") == "acme"]
    inside.ip("address add 2001:db8::99/64 dev eth0 nodad", f"neighbour add {node.address6} lladdr {mac} dev eth0")
    server = udp(node, "::", 5000)

    assert_dropped(udp_client(inside, node.address6, 5000), udp_client(node, "::1", 5000), server)


@pytest.mark.heavy
def test_a_tenant_cannot_send_with_another_address(node):
    for host in (node, node.outside):
        for link in ("all", "default", "eth0"):
            host.sysctl(f"net.ipv4.conf.{link}.rp_filter", 0)
    inside = Inside(node.tenant("acme", "[network]\nallow_node_ports = [5000]").start())
    inside.ip("address add 198.51.100.7 dev lo")

    for host in (node, node.outside):
        probe, control = (udp_client(inside, host.address, 5000, own) for own in ("198.51.100.7", inside.address))
        assert_dropped(probe, control, udp(host, port=5000))


@pytest.mark.heavy
def test_a_packet_that_belongs_to_no_connection_does_not_leave_untranslated(node):
    node.outside.ip(f"route add 198.18.0.0/16 via {node.address}")
    inside = Inside(node.tenant("acme").start())
    with icmp(node.outside) as watcher, icmp(inside) as sender:
        sender.sendto(bytes.fromhex("0000 fffd 0001 0001"), (node.outside.address, 0))  # an echo reply, unasked
        sender.sendto(bytes.fromhex("0800 f7fc 0002 0001"), (node.outside.address, 0))  # an echo request

        assert watcher.recvfrom(100)[1][0] == node.address


def test_denied_destinations_are_dropped_before_and_after_translation_but_may_still_be_clients(node):
    outside = node.outside
    outside.ip("address add 192.0.2.129/24 dev eth0")
    nft(
        node,
        """table ip services { chain c { type nat hook prerouting priority dstnat;
        ip daddr 203.0.113.1 dnat to 192.0.2.1; ip daddr 203.0.113.2 dnat to 192.0.2.129; }; }""",
    )
    # So many that the rules outgrow a socket's buffer.
    deny = ["192.0.2.128/25", "203.0.113.1"] + [f"10.{n // 256}.{n % 256}.0/24" for n in range(600)]
    inside = Inside(node.tenant("acme", f"[network]\ndeny = {json.dumps(deny)}\n{PUBLISHED}").start())
    server = udp(outside, port=123)

    for denied in ("192.0.2.129", "203.0.113.1", "203.0.113.2"):
        assert_dropped(udp_client(inside, denied, 123), udp_client(inside, outside.address, 123), server)
    listener = inside.listen("0.0.0.0", 80)
    assert talk(outside.connect(node.address, 80, "192.0.2.129"), listener) == "192.0.2.129"
