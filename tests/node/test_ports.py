"""Published ports and ranges: who gets them, and where they lead."""

import errno
import os
import re

import pytest

from support.network import GATEWAY, Inside, nft, talk, udp, udp_client
from support.waiting import wait_for

RANGE = """
[network]
port_range = "20000-20019"
[network.publish]
web = 80
log = { port = 514, protocol = "udp" }
"""


def assert_refused(host, address, port):
    with pytest.raises(ConnectionRefusedError):
        host.connect(address, port)


def test_published_and_forwarded_ports_keep_the_clients_address(node):
    inside = Inside(node.tenant("acme", RANGE).start())
    assert set(inside.ports.values()) == {20000, 20001}

    for host_port, port in ((inside.ports["web"], 80), (20010, 20010), (20019, 20019)):
        listener = inside.listen("0.0.0.0", port)
        for host in (node.outside, node):
            assert talk(host.connect(node.address, host_port), listener) == host.address
    for host_port, port in ((inside.ports["log"], 514), (20015, 20015)):
        server = udp(inside, port=port)
        assert talk(udp_client(node.outside, node.address, host_port), server) == node.outside.address
    for port in (20009, 20020):
        inside.listen("0.0.0.0", port)
        assert_refused(node.outside, node.address, port)


@pytest.mark.heavy
def test_traffic_for_another_machine_on_a_published_number_is_left_alone(node):
    inside = Inside(node.tenant("acme", "[network.publish]\nweb = 80").start())
    listener = node.outside.listen(node.outside.address, 80)

    for host in (node, inside):
        assert talk(host.connect(node.outside.address, 80), listener) == node.address


def test_no_program_can_take_a_port_of_the_range_until_the_launcher_is_gone(node):
    tenant = node.tenant("acme", RANGE).start().wait_ready()

    for port in (20000, 20009, 20019):
        for take in (node.listen, lambda address, port: udp(node, address, port)):
            for address in ("127.0.0.1", "::1"):
                with pytest.raises(OSError, match=os.strerror(errno.EADDRINUSE)):
                    take(address, port)
    tenant.kill()
    node.listen("0.0.0.0", 20000)


@pytest.mark.heavy
def test_between_two_runs_the_ports_are_kept_and_refuse_and_then_lead_to_the_new_namespace(node):
    tenant = node.tenant("acme", RANGE + '[lifecycle]\nrestart = "always"\n[gate]\nslots = 1').start()
    first = Inside(tenant)
    web = first.ports["web"]
    listener = first.listen("0.0.0.0", 80)
    talk(node.connect("127.0.0.1", web), listener)
    # It never becomes ready, so it keeps the gate's one slot, and acme's restart has to wait.
    blocker = node.tenant("blocker", '[health]\ncheck = "tcp://127.0.0.1:1"\n[gate]\nslots = 1').start()
    wait_for(lambda: "started at" in blocker.output, "the blocker to pass the gate")
    node.run("kill", "-KILL", str(tenant.status()["pid"]))
    wait_for(lambda: tenant.status()["state"] == "queued", "acme to wait at the gate")

    assert_refused(node, "127.0.0.1", web)
    assert_refused(node.outside, node.address, web)
    with pytest.raises(OSError, match=os.strerror(errno.EADDRINUSE)):
        node.listen("0.0.0.0", web)

    blocker.stop()
    listener = Inside(tenant).listen("0.0.0.0", 80)
    assert talk(node.connect("127.0.0.1", web), listener) == first.address
    assert talk(node.outside.connect(node.address, web), listener) == node.outside.address


def test_a_client_in_the_tenants_own_cluster_range_gets_its_replies(node):
    node.outside.ip("address add 10.42.0.7/24 dev eth0")
    node.ip("address add 10.42.0.10/24 dev eth0")
    inside = Inside(node.tenant("acme", RANGE).start())
    inside.ip("link add cni0 type veth peer name pod", "link set cni0 up", "link set pod up")
    inside.ip("address add 10.42.0.1/24 dev cni0")
    listener, server = inside.listen("0.0.0.0", 80), udp(inside, port=514)

    assert talk(node.outside.connect("10.42.0.10", inside.ports["web"], "10.42.0.7"), listener) == GATEWAY
    assert talk(udp_client(node.outside, "10.42.0.10", inside.ports["log"], "10.42.0.7"), server) == GATEWAY
    assert talk(node.outside.connect(node.address, inside.ports["web"]), listener) == node.outside.address


@pytest.mark.heavy
def test_a_tenant_reaches_its_own_and_its_neighbours_ports_by_the_nodes_address(node):
    inside = Inside(node.tenant("acme", RANGE).start())
    neighbour = Inside(node.tenant("globex").start())
    listener = inside.listen("0.0.0.0", 80)

    assert talk(inside.connect(node.address, inside.ports["web"]), listener) == GATEWAY
    assert talk(neighbour.connect(node.address, inside.ports["web"]), listener) == neighbour.address


@pytest.mark.heavy
def test_host_ip_publishes_on_that_address_alone(node):
    node.ip("address add 192.0.2.11/24 dev eth0")
    first, second = (
        Inside(node.tenant(name, f'[network.publish]\nweb = {{ port = 80, host_ip = "{address}" }}').start())
        for name, address in (("acme", "192.0.2.10"), ("globex", "192.0.2.11"))
    )

    for inside, address in ((first, "192.0.2.10"), (second, "192.0.2.11")):
        listener = inside.listen("0.0.0.0", 80)
        assert talk(node.outside.connect(address, 80), listener) == node.outside.address
    assert_refused(node, "127.0.0.1", 80)
    assert_refused(node.outside, node.address6, 80)


def test_a_port_on_the_nodes_loopback_reaches_the_tenants_loopback_and_nobody_else_does(node):
    toml = """
    [network.publish]
    etcd = { port = 2379, host_ip = "127.0.0.1" }
    stats = { port = 8125, host_ip = "127.0.0.1", protocol = "udp" }
    web = 80
    """
    inside = Inside(node.tenant("acme", toml).start())
    listener, server = inside.listen("127.0.0.1", 2379), udp(inside, "127.0.0.1", 8125)
    inside.listen("127.0.0.1", 80)

    assert talk(node.connect("127.0.0.1", 2379), listener) == "127.0.0.1"
    assert talk(udp_client(node, "127.0.0.1", 8125), server) == "127.0.0.1"
    assert_refused(node.outside, node.address, 2379)
    assert_refused(node.outside, node.address6, 2379)
    with pytest.raises(ConnectionResetError):
        node.outside.connect(node.address6, 80).recv(1)


@pytest.mark.heavy
def test_a_host_port_rule_that_is_there_already_wins(node):
    nft(node, "table ip cni { chain c { type nat hook prerouting priority dstnat; tcp dport 80 redirect to 81; }; }")
    node.tenant("acme", "[network.publish]\nweb = 80").start().wait_ready()
    listener = node.listen("0.0.0.0", 81)

    assert talk(node.outside.connect(node.address, 80), listener) == node.outside.address


def test_a_udp_client_that_began_before_the_tenant_finds_it(node):
    nft(node, "table ip firewall { chain c { type filter hook input priority 0; ct state new accept; }; }")
    bystander, client = (udp_client(node.outside, node.address, port) for port in (515, 514))
    for port, sender in ((515, bystander), (514, client)):
        with udp(node, port=port) as earlier:
            talk(sender, earlier)
    inside = Inside(node.tenant("acme", '[network.publish]\nlog = { port = 514, protocol = "udp" }').start())
    server = udp(inside, port=514)

    wait_for(lambda: talk(client, server) == node.outside.address, "the old flow to be forgotten", 10)
    assert "dport=515" in node.run("conntrack", "-L").stdout


@pytest.mark.heavy
def test_a_udp_client_follows_its_port_from_a_killed_tenant_to_the_next(node):
    node.tenant("bystander").start()  # whose rules keep the kernel translating
    toml = '[network.publish]\nlog = { port = 514, protocol = "udp" }'
    killed = node.tenant("killed", toml).start()
    client = udp_client(node.outside, node.address, 514)
    talk(client, udp(Inside(killed), port=514))
    killed.kill()
    server = udp(Inside(node.tenant("next", toml).start()), port=514)
    server.setblocking(False)

    assert wait_for(lambda: client.send(b"again") and server.recv(100), "a datagram", 10) == b"again"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[network]\naddress = "198.18.7.3"', 'cannot use the address 198.18.7.3: tenant "acme" holds it'),
        ('[network]\nport_range = "20019-20040"', 'range 20019-20040: tenant "acme" holds udp port 20019'),
        ("[network.publish]\nweb = 20005", 'cannot publish web: tenant "acme" holds tcp port 20005'),
        ("[network.publish]\nweb = 443", 'cannot publish web: tenant "acme" holds tcp port 443'),
        ("[network.publish]\nssh = 22", "cannot publish ssh: another program holds tcp port 22"),
    ],
    ids=["address", "range", "port-in-range", "port", "program"],
)
@pytest.mark.heavy
def test_what_is_taken_is_refused_with_its_holders_name_though_no_file_is_shared(node, toml, message):
    node.listen("127.0.0.1", 22)
    holder = """
    [network]
    address = "198.18.7.3"
    port_range = "20000-20019"
    publish = { https = { port = 443, host_port = 443 } }
    """
    inside = Inside(node.tenant("acme", holder).start())
    rival = node.container(own_network=False).tenant("globex", toml).start()

    assert rival.wait() == 125
    assert message in rival.output
    assert "hint: stop the holder" in rival.output
    listener = inside.listen("0.0.0.0", 443)
    assert talk(node.outside.connect(node.address, 443), listener) == node.outside.address


@pytest.mark.heavy
@pytest.mark.parametrize("setting", ["network.address=198.18.7.3", "network.port_range=20000-20019"])
def test_a_holder_of_the_same_name_is_told_apart_and_the_hint_finds_its_process(node, setting):
    def start(volume):
        pod = node.container(own_network=False, volumes={"/var/lib/rancher": volume})
        return pod.boot("ranchshim", "run", "--set", setting, "--", "sh", "-c", "echo up; exec sleep infinity")

    start("/srv/first").wait_output("up\n")
    rival = start("/srv/second")

    assert rival.wait() == 125
    assert 'another tenant that is also called "default" holds' in rival.output
    assert "give this tenant another" in rival.output
    assert '(("ranchshim",pid=' in node.sh(re.search("`(ss [^`]+)`", rival.output)[1])


@pytest.mark.heavy
def test_an_automatic_range_is_kept_and_is_refused_rather_than_changed(node):
    tenant = node.tenant("acme", '[network]\nport_range = "auto"\npublish = { web = 80 }')
    port = tenant.start().wait_ready().host_port("web")
    assert 20000 <= port <= 29999
    tenant.stop()

    with udp(node, port=port + 29):
        assert tenant.start().wait() == 125
        assert f"another program holds udp port {port + 29}" in tenant.output
    assert tenant.start().wait_ready().host_port("web") == port


@pytest.mark.heavy
def test_a_host_ip_that_the_node_lacks_is_refused(node):
    tenant = node.tenant("acme", '[network.publish]\nweb = { port = 80, host_ip = "192.0.2.99" }').start()

    assert tenant.wait() == 125
    assert "cannot claim tcp port 80 on 192.0.2.99" in tenant.output


def race(node, toml, count):
    """Starts launchers that share only a network namespace, all at once. Returns the winners and the losers."""
    containers = [node.container(own_network=False) for _ in range(count)]
    gate, opener = os.pipe()
    launchers = []
    for number, container in enumerate(containers):
        container.boot()
        tenant = container.tenant(f"racer-{number}", toml)
        script = f"echo set; read go; exec ranchshim run -c {tenant.file} -- sh -c 'echo running; exec sleep infinity'"
        launchers.append(container.spawn("sh", "-c", script, stdin=gate))
        launchers[-1].wait_output("set")
    os.close(gate)
    os.close(opener)
    wait_for(lambda: all("running" in each.stdout or not each.running for each in launchers), "the race to end")
    return [each for each in launchers if each.running], [each for each in launchers if not each.running]


def test_racing_launchers_never_pick_the_same_address_or_ports(node):
    # Four addresses and four blocks are left, so the picks must collide.
    for block in range(4, 333):
        udp(node, port=20000 + 30 * block)
    node.ip("route add 198.18.0.0/31 via 192.0.2.1", "route add 198.18.0.6/31 via 192.0.2.1")

    winners, losers = race(node, '[network]\npool = "198.18.0.0/29"\nport_range = "auto"\npublish = { web = 80 }', 4)

    assert not losers, losers[0]
    forwards = re.findall(r"tcp dport (\d+) .* dnat to ([\d.]+):80", nft(node, "list ruleset"))
    assert sorted(port for port, _ in forwards) == ["20000", "20030", "20060", "20090"]
    assert sorted(address for _, address in forwards) == [f"198.18.0.{n}" for n in range(2, 6)]


@pytest.mark.parametrize(
    "setting", ['address = "198.18.7.3"', 'port_range = "20000-20029"', "publish = { a = 80, b = 443 }"]
)
@pytest.mark.heavy
def test_of_launchers_racing_for_the_same_thing_one_wins(node, setting):
    winners, losers = race(node, f"[network]\n{setting}", 3)

    assert len(winners) == 1
    for loser in losers:
        assert loser.wait() == 125
        assert re.search(r'tenant "racer-\d" holds', loser.output)
    assert nft(node, "list tables").count("ranchshim-") == 1
