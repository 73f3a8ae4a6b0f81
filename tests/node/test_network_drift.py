"""Other programs change a running tenant's network, and neither they nor a flood of clients break the tenant."""

import random
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support import places
from support.network import GATEWAY, RESOLVER, Inside, accept, links, nft, read_to_end, talk, udp, udp_client
from support.supervision import HTTP_CHECK, LISTEN, metrics, probes, wait_state
from support.waiting import SLOWDOWN, wait_for

pytestmark = pytest.mark.heavy

ADDRESS, LINK = "198.18.7.3", "rshimc6120703"
NETWORK = f"""
network.address = "{ADDRESS}"
network.dns = ["127.0.0.53"]
network.publish = {{ web = 8080, log = {{ port = 514, protocol = "udp" }} }}
"""
RESTARTS = "lifecycle = { restart = 'always', backoff_max = '1ms' }\n"
REPAIRED = "repaired the tenant's network"
QUERY = bytes.fromhex("1234 0100 0000 0000 0000 0000")


def assert_network_works(node, inside):
    outside = node.outside
    with inside.listen("0.0.0.0", 8080) as listener, outside.listen(outside.address, 443) as server:
        assert talk(outside.connect(node.address, 8080), listener) == outside.address
        assert talk(node.connect("127.0.0.1", 8080), listener) == ADDRESS
        assert talk(inside.connect(outside.address, 443), server) == node.address
    assert_dns_works(node, inside)


def assert_dns_works(node, inside):
    with udp(node, "127.0.0.53", 53) as resolver:
        client = udp_client(inside, RESOLVER, 53)
        client.send(QUERY)
        resolver.sendto(*resolver.recvfrom(512))
        assert client.recv(512) == QUERY


def wake_ups(tenant):
    lines = Path(f"/proc/{tenant.launcher.pid}/status").read_text().splitlines()
    return [line for line in lines if "ctxt_switches" in line]


def wait_until_idle(tenant, seconds=1.2):
    """No check is then due, so only a notice from the kernel can bring one."""

    def is_idle():
        before = wake_ups(tenant)
        tenant.machine.run("sleep", seconds)
        return wake_ups(tenant) == before

    wait_for(is_idle, "the launcher to be idle")


def start(node, toml=""):
    tenant = node.tenant("acme", NETWORK + toml).start()
    inside = Inside(tenant)
    wait_until_idle(tenant)
    return tenant, inside


def wait_for_repair(tenant, finding):
    wait_for(lambda: REPAIRED in tenant.output and finding in tenant.output, f'"{finding}" in the log', 10)


# Where, what is done there, and what the log then says.
DAMAGE = {
    "down": ("node", f"ip link set {LINK} down", f"{LINK} was down"),
    "bounced": ("node", f"printf 'link set {LINK} %s\\n' down up | ip -batch -", f"route to {ADDRESS} was missing"),
    "renamed": ("node", f"printf 'link set {LINK} %s\\n' down 'name other up' | ip -batch -", "renamed to other"),
    "deleted": ("node", f"ip link delete {LINK}", f"{LINK} was gone"),
    "moved": ("node", f"unshare --net=/run/moved true; ip link set {LINK} netns /run/moved", f"{LINK} was gone"),
    "route": ("node", f"ip route flush dev {LINK}", f"route to {ADDRESS} was missing"),
    "route-replaced": ("node", f"ip route replace blackhole {ADDRESS}", f"route to {ADDRESS} was missing"),
    "neighbour": ("node", f"ip neighbour flush dev {LINK} nud permanent", f"entry for {ADDRESS} was missing"),
    "mac": ("node", f"ip link set {LINK} address 02:00:00:00:00:01", "entry for its gateway was missing"),
    "ipv6": ("node", "sysctl net.ipv6.conf.all.disable_ipv6=0", f"IPv6 was on for {LINK}"),
    "forwarding": ("node", "sysctl net.ipv4.ip_forward=0", "IPv4 forwarding was off"),
    "link-forwarding": ("node", f"sysctl net.ipv4.conf.{LINK}.forwarding=0", f"forwarding was off on {LINK}"),
    "uplink-forwarding": ("node", "sysctl net.ipv4.conf.eth0.forwarding=0", "forwarding was off on eth0"),
    "eth0-down": ("tenant", "ip link set eth0 down", "eth0 was down"),
    "eth0-deleted": ("tenant", "ip link delete eth0", f"{LINK} was gone"),
    "address": ("tenant", "ip -4 address flush dev eth0", "the tenant's address was missing"),
    "default-route": ("tenant", "ip route delete default", "default route was missing"),
    "gateway": ("tenant", f"ip neighbour delete {GATEWAY} dev eth0", "entry for its gateway was missing"),
    "loopback": ("tenant", "ip link set lo down", "loopback was down"),
    "resolver": ("tenant", f"ip address delete {RESOLVER}/32 dev lo", "resolver was missing"),
}


@pytest.mark.parametrize("side, script, finding", DAMAGE.values(), ids=DAMAGE)
def test_damage_is_repaired_in_place_and_logged(node, side, script, finding):
    node.write("/run/moved", "")
    node.sh("mount --make-rprivate /")  # a namespace cannot be pinned on a shared mount
    tenant, inside = start(node)

    (node if side == "node" else inside).sh(script)

    wait_for_repair(tenant, finding)
    assert_network_works(node, inside)
    assert links(node)[LINK]["ifalias"] == "acme"
    assert node.sysctl(f"net.ipv6.conf.{LINK}.disable_ipv6") == "1"
    assert (tenant.status()["state"], tenant.status()["restarts"]) == ("ready", 0)


def test_a_link_that_was_made_again_is_watched_counted_and_removed_like_the_first(node):
    before = links(node)
    tenant, inside = start(node, LISTEN)
    talk(udp_client(node.outside, node.address, 514), udp(inside, port=514))
    counters = {name: value for name, value in metrics(node, tenant).items() if "network" in name}
    assert counters and all(counters.values())

    node.ip(f"link delete {LINK}")
    wait_for_repair(tenant, "was gone")
    assert all(metrics(node, tenant)[name] >= value for name, value in counters.items())
    wait_until_idle(tenant, 1.2)
    node.ip(f"link set {LINK} down")
    wait_for_repair(tenant, "was down")

    assert_network_works(node, inside)
    tenant.stop()
    assert links(node) == before


def test_damage_that_cannot_be_repaired_makes_the_tenant_unhealthy_and_a_restart_mends_it(node):
    tenant, inside = start(node, RESTARTS)

    node.ip("link add bridge0 type bridge", f"link set {LINK} master bridge0")

    assert wait_state(tenant, "ready", restarts=1)["last_exit"]["cause"] == "unhealthy"
    assert "cannot repair the tenant's network" in tenant.output
    assert_network_works(node, Inside(tenant))


def test_what_a_cluster_does_inside_is_left_alone(node):
    tenant, inside = start(node)

    inside.ip(
        "link add cni0 up type bridge",
        "address add 10.42.0.1/24 dev cni0",
        "address add 192.0.2.200/32 dev eth0",
        f"route add 10.42.1.0/24 via {GATEWAY} dev eth0 onlink",
        "route replace default via 10.42.0.2",
    )
    routes = inside.ip("route show")
    node.ip(f"route flush dev {LINK}")

    wait_for_repair(tenant, f"{REPAIRED}: the node's route to {ADDRESS} was missing\n")
    assert tenant.output.count(REPAIRED) == 1
    assert inside.ip("route show").replace('"linkdown"', "") == routes.replace('"linkdown"', "")
    assert "192.0.2.200" in inside.ip("address show eth0")


def test_the_links_of_neighbours_and_of_pods_wake_no_launcher(node):
    neighbour = node.tenant("globex", "network.address = '198.18.7.4'").start().wait_ready()
    tenant, inside = start(node)
    # The kernel announces the tenant's link-local address once it has found it unique.
    wait_for(lambda: "tentative" not in inside.ip("address show eth0"), "the link to settle")
    wait_until_idle(tenant)
    before = wake_ups(tenant)

    node.ip("link delete rshimc6120704")
    wait_for_repair(neighbour, "")
    for host in (node, inside):
        host.ip(
            "link add pod0 up type veth peer name pod1",
            "address add 10.42.0.1/24 dev pod0",
            "neighbour add 10.42.0.2 lladdr 02:00:00:00:00:02 dev pod0",
            "link delete pod0",
        )

    assert wake_ups(tenant) == before
    node.ip(f"route flush dev {LINK}")
    wait_for_repair(tenant, "was missing")


def launch_with_file_limit(node, limit, toml, script):
    tenant = node.tenant("acme", toml)
    run = ["ranchshim", "run", "-c", tenant.file, "--", "sh", "-c", script]
    launcher = node.launch("prlimit", f"--nofile={limit}", *run)
    wait_state(tenant, "ready")
    tenant._launcher = launcher
    return tenant


@pytest.mark.parametrize("ports", ["", "network.port_range = '20000-20199'\n"], ids=["few-ports", "400-held-ports"])
def test_a_flood_of_idle_clients_leaves_the_launcher_its_own_descriptors(many_files, node, ports):
    health = f"{LISTEN}{HTTP_CHECK}health.period = '100ms'\n"
    script = "mkdir /tmp/www; touch /tmp/www/healthz; exec busybox httpd -f -vv -p 80 -h /tmp/www"
    tenant = launch_with_file_limit(node, 1024, NETWORK + health + ports, script)
    inside = Inside(tenant)
    inside.listen("0.0.0.0", 8080).listen(1024)
    server = udp(inside, port=514)

    for _ in range(600):
        with suppress(ConnectionResetError):
            node.connect("127.0.0.1", inside.ports["web"])
    tenant.launcher.wait_output("limit on open files")
    for _ in range(600):
        talk(udp_client(node, "127.0.0.1", inside.ports["log"]), server)

    checks = tenant.output.count("response:200")
    wait_for(lambda: tenant.output.count("response:200") > checks + 3, "more health checks", 10)
    assert len(list(Path(f"/proc/{tenant.launcher.pid}/fd").iterdir())) <= 768
    assert probes(node) == (200, 200)
    assert tenant.sh("echo works") == "works\n"
    assert_dns_works(node, inside)
    assert (tenant.status()["state"], tenant.status()["restarts"]) == ("ready", 0)


def test_stalled_connections_cannot_take_more_pipes_than_their_share_and_others_still_pass(node):
    tenant = launch_with_file_limit(node, 256, NETWORK, "exec sleep infinity")
    listener = Inside(tenant).listen("0.0.0.0", 8080)
    (client, server), *stalled = [(node.connect("127.0.0.1", 8080), accept(listener)) for _ in range(9)]

    def count_pipes():
        return sum(fd.is_fifo() for fd in Path(f"/proc/{tenant.launcher.pid}/fd").iterdir())

    before = count_pipes()
    sent = {writer: 0 for writer, _ in stalled}
    while writers := select.select([], list(sent), [], 0.5 * SLOWDOWN)[1]:
        for writer in writers:
            sent[writer] += writer.send(bytes(1 << 16))
    assert count_pipes() - before < len(stalled)

    data = random.Random(1).randbytes(4 << 20)
    with server, ThreadPoolExecutor(1) as threads:
        received = threads.submit(read_to_end, server)
        client.sendall(data)
        client.send(b"!", socket.MSG_OOB)
        client.sendall(b"after")
        client.shutdown(socket.SHUT_WR)
        assert received.result() == data + b"after"
    for writer, reader in stalled:
        with reader:
            writer.shutdown(socket.SHUT_WR)
            assert len(read_to_end(reader)) == sent[writer]


SLOW_CONNTRACK = {"LD_PRELOAD": f"{places.NODE_BUILD}/tests/slow_conntrack.so"}
HELD, WAITING = "/tmp/conntrack-held", "/tmp/conntrack-waiting"


def flows(node):
    return node.run("conntrack", "-L").stdout


def start_with_a_flow(node, toml=""):
    """From its return on, a listing of the flows hangs."""
    nft(node, "table ip other { chain c { type filter hook input priority 0; ct state new accept; }; }")
    tenant = node.tenant("acme", NETWORK + LISTEN + toml).start(env=SLOW_CONNTRACK)
    talk(udp_client(node.outside, node.address, 514), udp(Inside(tenant), port=514))
    node.write(HELD, "")
    return tenant


def test_the_launcher_serves_while_stale_flows_are_removed_and_is_ready_only_afterwards(node):
    nft(node, "table ip other { chain c { type filter hook input priority 0; ct state new accept; }; }")
    client = udp_client(node.outside, node.address, 514)
    with udp(node, port=514) as earlier:
        talk(client, earlier)
    node.write(HELD, "")

    tenant = node.tenant("acme", NETWORK + LISTEN).start(env=SLOW_CONNTRACK)

    wait_for(node.path(WAITING).exists, "the listing to begin")
    assert tenant.sh("echo works", timeout=10) == "works\n"
    assert probes(node) == (200, 503)
    node.path(HELD).unlink()
    assert talk(client, udp(Inside(tenant), port=514)) == node.outside.address


def test_the_launcher_serves_while_a_runs_flows_are_removed_and_the_next_workload_waits_for_that(node):
    tenant = start_with_a_flow(node, RESTARTS)

    tenant.exec("kill", "2", check=False)

    wait_for(node.path(WAITING).exists, "the listing to begin")
    wait_for(lambda: tenant.status()["restarts"] == 1 and LINK in links(node), "the next run", 10)
    assert probes(node) == (200, 503)
    assert not [line for line in node.snapshot()["processes"] if line.split()[1] == "sleep"]
    node.path(HELD).unlink()
    wait_state(tenant, "ready", restarts=1)
    assert ADDRESS not in flows(node)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_removal_of_flows_does_not_outlive_the_launcher(node, end):
    before = node.snapshot()["processes"]
    tenant = start_with_a_flow(node)
    tenant.exec("kill", "2", check=False)
    wait_for(node.path(WAITING).exists, "the listing to begin")

    if end == "kill":
        tenant.kill()
        wait_for(lambda: node.snapshot()["processes"] == before, "the launcher's processes to end")
    else:
        assert f"@ranchshim/{ADDRESS} " in node.run("ss", "-xa").stdout
        node.path(HELD).unlink()
        tenant.wait()
        assert node.snapshot()["processes"] == before and ADDRESS not in flows(node)
