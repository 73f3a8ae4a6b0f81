"""A tenant meets its limit on connections or DNS, and its neighbour notices nothing."""

import json
import time
from contextlib import suppress

import pytest

from support.backups import refused
from support.doctor import findings
from support.network import RESOLVER, Inside, assert_dropped, talk, udp, udp_client
from support.profiles import idle_tenant
from support.supervision import LISTEN, metrics

QUERY = bytes.fromhex("1234 0100 0001 0000 0000 0000") + b"\x03www\x07example\x04test\x00\x00\x01\x00\x01"


def entries(node, inside):
    return len(node.run("conntrack", "-L", "--orig-src", inside.address).stdout.splitlines())


def flood(node, inside, first_port, count):
    sender = udp(inside)
    for port in range(first_port, first_port + count):
        sender.sendto(b"x", (node.outside.address, port))


def test_a_tenant_opens_no_more_connections_than_its_limit(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    tenant = node.tenant("acme", f"network.max_connections = 50\nnetwork.publish.web = 80\n{LISTEN}").start()
    acme, globex = Inside(tenant), Inside(node.tenant("globex").start())
    server = udp(node.outside, node.outside.address, 7)
    earlier = udp_client(acme, node.outside.address, 7)
    talk(earlier, server)
    sink = udp(node.outside, node.outside.address, 9)
    unanswered = udp_client(acme, node.outside.address, 9)
    unanswered.send(b"first")

    flood(node, acme, 10000, 1000)

    assert entries(node, acme) == 50
    assert_dropped(udp_client(acme, node.outside.address, 7), udp_client(globex, node.outside.address, 7), server)
    talk(earlier, server)
    unanswered.send(b"second")
    assert [sink.recv(10), sink.recv(10)] == [b"first", b"second"]
    listener = acme.listen("0.0.0.0", 80)
    talk(node.outside.connect(node.address, acme.ports["web"]), listener)
    flood(node, globex, 10000, 1000)
    assert entries(node, globex) > 1000
    (stats, _) = json.loads(node.run("ranchshim", "stats", "--json").stdout)
    assert stats["connections_limit"] == metrics(node, tenant)["connections_limit"] == 50
    assert stats["connections_limit_drops"] == metrics(node, tenant)["connections_limit_drops_total"] == 953


def test_update_sets_and_raises_the_limit_on_connections(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    acme = Inside(node.tenant("acme").start())

    node.run("ranchshim", "update", "--set=network.max_connections=20")
    flood(node, acme, 10000, 200)
    assert entries(node, acme) == 20

    node.run("ranchshim", "update", "--set=network.max_connections=1000")
    flood(node, acme, 20000, 200)
    assert entries(node, acme) == 220


def test_doctor_counts_the_limit_on_connections(node):
    node.tenant("loads-conntrack").start().wait_ready()

    def level(toml):
        result = node.run("ranchshim", "doctor", node.tenant("acme", toml).file, "--json", check=False)
        return findings(result)["conntrack"]["level"]

    assert level("network.max_connections = 1") == "ok" != level("network.max_connections = 1000000")


@pytest.mark.heavy
def test_a_flood_of_dns_queries_is_relayed_only_at_the_bounded_rate(node):
    server = udp(node, "127.0.0.53", 53)
    toml = "network.dns = ['127.0.0.53']"
    acme, globex = (Inside(node.tenant(name, toml).start()) for name in ("acme", "globex"))
    client = udp_client(acme, RESOLVER, 53)
    server.setblocking(False)
    relayed, began = 0, time.monotonic()

    while time.monotonic() < began + 4:
        client.send(QUERY)
        with suppress(BlockingIOError):
            query, relay = server.recvfrom(512)
            server.sendto(query[:2] + b"\x81\x80" + query[4:], relay)
            relayed += 1

    assert 0 < relayed <= 5000 + 1000 * (time.monotonic() - began) + 100
    server.settimeout(10)
    neighbour = udp_client(globex, RESOLVER, 53)
    neighbour.send(QUERY.replace(b"www", b"own"))
    while b"own" not in (received := server.recvfrom(512))[0]:
        pass
    server.sendto(received[0][:2] + b"\x81\x80" + received[0][4:], received[1])
    assert b"own" in neighbour.recv(512)


@pytest.mark.parametrize(
    "key, value, reason",
    [
        ("resources.disk", "1073741824", "enforces no project quotas"),
        pytest.param("resources.io_max.write_bytes", "1048576", "cgroup v1", marks=pytest.mark.cgroups("v1", "hybrid")),
        pytest.param("resources.io_max.write_iops", "10", "not on one disk", marks=pytest.mark.cgroups("v2")),
    ],
)
def test_a_limit_that_the_node_cannot_enforce_is_refused_with_the_reason(node, key, value, reason):
    node.sh("mkdir -p /var/lib/ranchshim; mount -t tmpfs tmpfs /var/lib/ranchshim")

    tenant = node.tenant("acme").start(f"--set={key}={value}")

    assert tenant.wait() == 125 and reason in tenant.output
    file = node.tenant("globex", f"{key} = {value}").file
    assert reason in node.run("ranchshim", "doctor", file, check=False).stdout
    tenant.start().wait_ready()
    assert reason in refused(node, "update", f"--set={key}={value}")


@pytest.mark.parametrize(
    "profile, version, toml, expected",
    [
        ("k3s", "1.31.2", "", {}),
        ("k3s", "1.31.2", "resources.memory = '700Mi'", {"GOMEMLIMIT": "400MiB"}),
        ("k3s", "1.31.2", "resources.memory = '1100Mi'", {"GOMEMLIMIT": "440MiB"}),
        ("k3s", "1.31.2", "resources.memory = '2000Mi'", {"GOMEMLIMIT": "1200MiB"}),
        ("rancher", "", "resources.memory = '2000Mi'", {"GOMEMLIMIT": "768MiB"}),
        ("k3s", "1.21.2", "resources.memory = '700Mi'", {"GOGC": "25"}),
        ("k3s", "1.21.2", "resources.memory = '2000Mi'", {}),
        ("k3s", "1.31.2", "resources.memory = '700Mi'\nenv.GOMEMLIMIT = 'off'", {"GOMEMLIMIT": "off"}),
        ("k3s", "1.21.2", "resources.memory = '700Mi'\nenv.GOGC = '200'", {"GOGC": "200"}),
    ],
)
def test_go_is_told_the_memory_limit_unless_the_user_has_told_it(node, profile, version, toml, expected):
    tenant = idle_tenant(node, profile, toml, version=version).start().wait_ready()

    lines = tenant.sh("tr '\\0' '\\n' </proc/$(pidof sleep)/environ").splitlines()

    assert dict(line.split("=") for line in lines if line.startswith(("GOGC=", "GOMEMLIMIT="))) == expected
