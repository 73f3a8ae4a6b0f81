"""A mesh's sidecar takes the TCP that enters its pod, a tenant's outbound connections included.

The rules are fixtures, in the shapes that Istio and Linkerd give theirs.
"""

import pytest

from support.doctor import assert_finding, command_in, findings
from support.profiles import idle_tenant

pytestmark = pytest.mark.heavy

WARNING = "hands a tenant's outbound TCP to a local proxy"
PLAIN = ["-A PREROUTING -p tcp -j REDIRECT --to-ports 15006"]
ISTIO = [
    "-N INBOUND",
    "-N IN_REDIRECT",
    "-A PREROUTING -p tcp -j INBOUND",
    "-A INBOUND -p tcp --dport 15008 -j RETURN",
    "-A INBOUND -p tcp -j IN_REDIRECT",
    "-A IN_REDIRECT -p tcp -j REDIRECT --to-ports 15006",
]
LINKERD = [
    "-N INIT",
    "-A PREROUTING -m comment --comment prerouting -j INIT",
    "-A INIT -p tcp -m multiport --dports 4190,4191,4567:4568 -j RETURN",
    "-A INIT -p tcp -m comment --comment all -j REDIRECT --to-ports 4143",
]
TPROXY = ["-t mangle -A PREROUTING ! -d 127.0.0.1/32 -p tcp -j TPROXY --on-port 15006"]
HARMLESS = [
    "-N EMPTY",
    "-N UNUSED",
    "-A PREROUTING -j EMPTY",
    "-A UNUSED -p tcp -j REDIRECT --to-ports 1",
    "-A OUTPUT -p tcp -j REDIRECT --to-ports 1",
    "-A PREROUTING -p udp -j REDIRECT --to-ports 1",
    "-A PREROUTING -i eth0 -p tcp -j REDIRECT --to-ports 1",
    "-A PREROUTING -d 192.0.2.10 -p tcp -j REDIRECT --to-ports 1",
    "-A PREROUTING ! -s 198.18.0.0/15 -p tcp -j REDIRECT --to-ports 1",
    "-A PREROUTING -p tcp --dport 8080 -j REDIRECT --to-ports 1",
    "-A PREROUTING -p tcp -m addrtype --dst-type LOCAL -j REDIRECT --to-ports 1",
]
NFTABLES = """nft 'add table inet mesh; add chain inet mesh entry { type nat hook prerouting priority -100; }
add chain inet mesh inbound; add rule inet mesh entry meta l4proto tcp counter goto inbound
add rule inet mesh inbound tcp dport 15008 return; add rule inet mesh inbound ip protocol tcp redirect to :15006'"""
BACKENDS = ("legacy", "nft")


def script(backend, rules):
    return "\n".join(f"iptables-{backend} {'' if rule.startswith('-t') else '-t nat'} {rule}" for rule in rules)


def finding(node):
    return findings(node.run("ranchshim", "doctor", "--json", check=False))["mesh-redirect"]


SHAPES = {"plain": PLAIN, "istio": ISTIO, "linkerd": LINKERD, "tproxy": TPROXY}
MESHES = {f"{name}-{backend}": script(backend, rules) for name, rules in SHAPES.items() for backend in BACKENDS}
MESHES["nftables"] = NFTABLES
# Where no proxy listens, nftables goes on to the next rule.
MESHES["nftables-tproxy"] = NFTABLES.replace("type nat", "type filter").replace(
    "redirect to :15006", "tproxy ip to :15006; add rule inet mesh inbound drop"
)


@pytest.mark.parametrize("rules", MESHES.values(), ids=MESHES)
def test_a_launch_and_doctor_find_the_rule_and_the_remedy_lets_the_tenant_out(node, rules):
    node.outside.listen(node.outside.address, 443)
    connect = ("busybox", "nc", "-w", 1, node.outside.address, 443, "-e", "true")
    node.sh(rules)

    acme = idle_tenant(node, "k3s").start().wait_ready()
    found = finding(node)

    assert_finding(found, "warn", WARNING)
    assert WARNING in acme.output and found["remedy"] in acme.output
    assert acme.exec(*connect, check=False).returncode != 0
    node.sh(command_in(found))
    acme.exec(*connect)
    assert_finding(finding(node), "ok")


@pytest.mark.parametrize("backend", BACKENDS)
def test_redirects_that_leave_a_tenants_connections_alone_are_no_finding(node, backend):
    node.sh(script(backend, HARMLESS))
    assert_finding(finding(node), "ok")

    node.sh(script(backend, PLAIN))
    assert_finding(finding(node), "warn")


def test_a_tenant_of_any_profile_is_warned_in_a_pod(node):
    node.sh(script("nft", ISTIO))
    acme = node.tenant("acme", command=["true"])

    assert acme.start(env={"KUBERNETES_SERVICE_HOST": "10.43.0.1"}).wait() == 0

    assert WARNING in acme.output
