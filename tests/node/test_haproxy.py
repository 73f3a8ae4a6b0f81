"""The HAProxy example, under Debian's HAProxy."""

import json
import ssl

import pytest

from support import places
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

SCRIPT = f"{places.NODE_SOURCE}/deploy/examples/haproxy-config.sh"
NETWORK = "network.port_range = 'auto'\nnetwork.publish = "
# Each port says whose it is, over TLS with a certificate that only that tenant has.
SERVERS = """
cd /var/lib/rancher
openssl req -x509 -newkey ed25519 -nodes -subj "/CN=$(hostname).example.com" -keyout key.pem -out cert.pem
for port in 443 6443; do
    socat "OPENSSL-LISTEN:$port,fork,cert=cert.pem,key=key.pem,verify=0" "SYSTEM:echo $(hostname) $port; cat" &
done
wait
"""


def test_a_host_name_leads_to_its_own_tenant_on_both_ports_and_an_unknown_name_to_none(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    for name in ("acme", "acme-2"):
        node.tenant(name, NETWORK + "{ https = 443, api = 6443 }", SERVERS).start().wait_ready()
    node.tenant("private", NETWORK + "{ api = { port = 6443, host_ip = '127.0.0.1' } }").start().wait_ready()
    node.sh(f"ranchshim list --json | {SCRIPT} example.com {node.address} >/srv/haproxy.cfg")
    # What Debian's package does when it is installed.
    node.sh("id haproxy || useradd --system --user-group haproxy; mkdir /var/lib/haproxy")
    node.spawn("haproxy", "-db", "-f", "/srv/haproxy.cfg")

    def ask(host, port, owner=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if owner:
            context.load_verify_locations(node.path(f"/var/lib/ranchshim/{owner}/cert.pem"))
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            with context.wrap_socket(node.outside.connect(node.address, port), server_hostname=host) as connection:
                return connection.recv(100).decode()
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ConnectionError):
            return None

    for port in (443, 6443):
        for name in ("acme", "acme-2"):
            assert wait_for(lambda: ask(f"{name}.example.com", port, name), name) == f"{name} {port}\n"
        assert ask("ACME.example.com", port) == f"acme {port}\n"
        for unknown in ("globex.example.com", "acme.example.com.test", "www.acme.example.com", "acme", None):
            assert ask(unknown, port) is None
    assert "private" not in node.path("/srv/haproxy.cfg").read_text()


def listing(name="acme", port=20000):
    return json.dumps([{"name": name, "ports": [{"name": "api", "protocol": "tcp", "host_port": port}]}])


@pytest.mark.parametrize(
    "tenants, domain, address, complaint",
    [
        (listing(), "example.com }\nlisten more", "192.0.2.10", "is not a domain"),
        (listing(), "example.com\n", "192.0.2.10", "is not a domain"),
        (listing(), "example.com", "192.0.2.10 backup", "is not an IPv4 address"),
        (listing(name="acme\n    bind :22"), "example.com", "192.0.2.10", "is not the name of a tenant"),
        (listing(port="1 send-proxy"), "example.com", "192.0.2.10", "is not a port"),
        # As when `ranchshim list` has failed.
        ("", "example.com", "192.0.2.10", "got no list"),
    ],
    ids=["domain", "newline", "address", "name", "port", "no list"],
)
def test_text_that_haproxy_would_read_as_more_than_a_name_gives_no_file(node, tenants, domain, address, complaint):
    result = node.run(SCRIPT, domain, address, input=tenants, check=False)

    assert (result.returncode != 0, result.stdout) == (True, "")
    assert complaint in result.stderr
