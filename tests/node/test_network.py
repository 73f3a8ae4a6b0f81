"""A tenant's link, its way out, and what is left of them afterwards."""

import json

import pytest

from support import places
from support.network import GATEWAY, Inside, links, nft, talk, udp, udp_client
from support.supervision import wait_state
from support.waiting import wait_for

PUBLISHED = '[network.publish]\nweb = 80\nlog = { port = 514, protocol = "udp" }'
KERNELS = {"owned-table": {}, "plain-table": {"LD_PRELOAD": f"{places.NODE_BUILD}/tests/lesser_network.so"}}
on_each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS.keys())


def network_objects(node):
    return {kind: found for kind, found in node.snapshot().items() if kind in ("links", "routes", "nft")}


def test_a_tenant_has_eth0_and_a_default_route_and_leaves_as_the_node(node):
    inside = Inside(node.tenant("acme", '[network]\naddress = "198.18.7.3"').start())

    assert '"local":"198.18.7.3"' in inside.ip("address show eth0")
    (route,) = json.loads(inside.ip("route show"))
    assert (route["dst"], route["gateway"]) == ("default", GATEWAY)
    assert links(node)["rshimc6120703"]["ifalias"] == "acme"
    assert node.sysctl("net.ipv4.ip_forward") == "1"
    assert node.sysctl("net.ipv4.conf.rshimc6120703.route_localnet") == "0"

    outside = node.outside
    listener, server = outside.listen(outside.address, 443), udp(outside, port=123)
    assert talk(inside.connect(outside.address, 443), listener) == node.address
    assert talk(udp_client(inside, outside.address, 123), server) == node.address


def test_a_tenant_in_a_container_is_reached_by_the_containers_address_and_leaves_as_it(node):
    container = node.container()
    inside = Inside(container.tenant("acme", PUBLISHED).start())
    outside = node.outside
    listener, server = inside.listen("0.0.0.0", 80), outside.listen(outside.address, 443)

    assert talk(outside.connect(container.address, 80), listener) == outside.address
    assert talk(inside.connect(outside.address, 443), server) == container.address


@pytest.mark.parametrize(
    ("set_up", "toml", "mtu"),
    [
        ("link set eth0 mtu 1420", "", 1420),
        ("route replace default via 192.0.2.1 mtu 1380", "", 1380),
        ("link set eth0 mtu 1420", "[network]\nmtu = 1200", 1200),
        ("route del default", "", 1500),
    ],
)
@pytest.mark.heavy
def test_the_mtu_is_the_uplinks_unless_it_is_set(node, set_up, toml, mtu):
    node.ip(set_up)
    inside = Inside(node.tenant("acme", toml).start())

    assert links(inside)["eth0"]["mtu"] == mtu
    assert [link["mtu"] for link in links(node).values() if link.get("ifalias") == "acme"] == [mtu]


@pytest.mark.heavy
def test_a_new_address_avoids_routes_live_tenants_and_stopped_ones(node):
    node.ip("route add 198.18.0.0/30 via 192.0.2.1", "route add 198.18.0.5 via 192.0.2.1")
    pool = '[network]\npool = "198.18.0.0/29"'
    stopped = node.tenant("stopped", pool).start()
    addresses = {stopped.wait_ready().status()["address"]}
    stopped.stop()
    addresses.add(node.tenant("live", pool).start().wait_ready().status()["address"])
    assert addresses == {"198.18.0.4", "198.18.0.6"}

    third = node.tenant("third", pool).start()
    assert third.wait() == 125
    assert "cannot pick an address from 198.18.0.0/29" in third.output
    assert "network.pool" in third.output


@pytest.mark.heavy
def test_an_address_of_the_node_is_refused(node):
    tenant = node.tenant("acme", f'[network]\naddress = "{node.address}"').start()

    assert tenant.wait() == 125
    assert "it is one of the node's own" in tenant.output


@on_each_kernel
def test_stopping_leaves_no_link_rule_or_tracked_flow_and_other_rules_alone(node, kernel):
    nft(node, "table ip other { chain c { type filter hook input priority 0; ct state new accept; }; }")
    before = network_objects(node)
    tenant = node.tenant("acme", PUBLISHED).start(env=kernel)
    inside = Inside(tenant)  # which keeps the namespace, so the link cannot just end with that
    talk(udp_client(node.outside, node.address, 514), udp(inside, port=514))
    assert ("flags owner" in nft(node, "list ruleset")) == (not kernel)
    assert inside.address in node.run("conntrack", "-L").stdout

    tenant.stop()

    assert network_objects(node) == before
    assert inside.address not in node.run("conntrack", "-L").stdout


@on_each_kernel
@pytest.mark.heavy
def test_a_launch_that_fails_half_way_leaves_no_link_or_rule(node, kernel):
    node.ip("route add 198.18.7.3 via 192.0.2.1")
    before = network_objects(node)
    tenant = node.tenant("acme", '[network]\naddress = "198.18.7.3"').start(env=kernel)

    assert tenant.wait() == 125
    assert "cannot add a route to 198.18.7.3/32" in tenant.output
    assert network_objects(node) == before


@on_each_kernel
def test_after_kill_9_the_next_start_has_the_same_address_and_working_ports(node, kernel):
    before = network_objects(node)
    tenant = node.tenant("acme", PUBLISHED).start(env=kernel)
    first = Inside(tenant)
    if not kernel:
        first.close()  # the other case has to remove a link that does not end by itself
    tenant.kill()
    second = Inside(tenant.start(env=kernel))

    assert second.address == first.address
    listener, server = second.listen("0.0.0.0", 80), udp(second, port=514)
    assert talk(node.outside.connect(node.address, 80), listener) == node.outside.address
    assert talk(node.connect("127.0.0.1", 80), listener) == second.address
    assert talk(udp_client(node, "127.0.0.2", 514), server) == second.address
    tenant.stop()
    assert network_objects(node) == before


def test_a_plain_table_is_put_back_after_each_flush_with_a_warning(node):
    tenant = node.tenant("acme", PUBLISHED).start(env=KERNELS["plain-table"])
    server = udp(Inside(tenant), port=514)
    rules = nft(node, "list ruleset")

    for flushes in (1, 2):
        nft(node, "table ip other")
        nft(node, "flush ruleset")
        wait_for(lambda: tenant.output.count("removed the tenant's nftables rules") == flushes, "the warning")

        assert nft(node, "list ruleset") == rules
        assert talk(udp_client(node.outside, node.address, 514), server) == node.outside.address


@pytest.mark.heavy
def test_a_tenant_whose_plain_table_cannot_be_put_back_is_cut_off_and_unhealthy(node):
    tenant = node.tenant("acme", PUBLISHED, "trap '' TERM; echo deaf; exec sleep infinity")
    tenant.start(env=KERNELS["plain-table"]).wait_ready().launcher.wait_output("deaf")
    strace = node.spawn(
        "strace", "--trace=sendto", "--inject=sendto:error=ENOMEM:when=1", "-p", tenant.status()["launcher_pid"]
    )
    strace.wait_output("attached")

    nft(node, "flush ruleset")

    wait_state(tenant, "unhealthy")
    assert "stopping it: another program removed the tenant's nftables rules" in tenant.output
    assert ["UP" in link["flags"] for name, link in links(node).items() if name.startswith("rshim")] == [False]


def test_an_owned_table_survives_a_flush_and_ends_with_its_launcher(node):
    before = network_objects(node)
    tenant = node.tenant("acme", PUBLISHED).start()
    inside = Inside(tenant)

    nft(node, "flush ruleset")
    server = udp(inside, port=514)
    assert talk(udp_client(node.outside, node.address, 514), server) == node.outside.address

    inside.close()
    tenant.kill()
    wait_for(lambda: network_objects(node) == before, "the kernel to clear up")


@pytest.mark.heavy
def test_a_killed_launchers_plain_table_yields_to_the_next_holder_and_remove_sweeps_it(node):
    killed = node.tenant("killed", PUBLISHED).start(env=KERNELS["plain-table"])
    table = f"table ip ranchshim-{killed.wait_ready().status()['address']} "
    killed.kill()
    inside = Inside(node.tenant("next", PUBLISHED).start(env=KERNELS["plain-table"]))
    listener = inside.listen("0.0.0.0", 80)
    assert table in nft(node, "list ruleset")
    assert talk(node.outside.connect(node.address, 80), listener) == node.outside.address

    node.run("ranchshim", "remove", "killed", "--yes")

    assert table not in nft(node, "list ruleset")
    assert talk(node.outside.connect(node.address, 80), listener) == node.outside.address


@pytest.mark.heavy
def test_removing_a_tenant_spares_a_live_one_that_has_its_address_now(node):
    toml = '[network]\naddress = "198.18.7.3"'
    node.tenant("old", toml, ["true"]).start().wait()
    inside = Inside(node.container(own_network=False).tenant("new", toml).start())

    node.run("ranchshim", "remove", "old", "--yes")

    server = udp(node.outside, port=123)
    assert talk(udp_client(inside, node.outside.address, 123), server) == node.address
