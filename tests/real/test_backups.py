"""A real k3s that is backed up, moved, and reached by the printed kubeconfig."""

import json
import re
import shutil

from support.backups import ARCHIVE, members
from support.real.k3s import SERVER, K3s, install
from support.waiting import wait_for

TOML = 'network.port_range = "20000-20029"\nkubernetes.tls_san = ["acme.example.com"]'


def ask_from_outside(server, *flags):
    """The first request that k3s gets from there: it learns an address from any that comes."""
    node = server.node
    node.write("/srv/acme.yaml", node.run("ranchshim", "kubeconfig", *flags).stdout)
    kubectl = [f"{install(node, server.program)}/k3s", "kubectl", "--kubeconfig=/srv/acme.yaml"]
    return json.loads(node.outside.run(*kubectl, "get", "--raw=/api/v1/namespaces/default").stdout)["metadata"]["uid"]


def start(server):
    server.start().wait_ready()
    server.wait_for(lambda: server.get("/api/v1/namespaces/default").get("metadata"), "the API")
    return server


def test_the_kubeconfig_works_at_once_before_and_after_a_move_and_certs_misses_none(make_node, k3s):
    old, new = make_node(), make_node()
    server = start(K3s(old, k3s, TOML))
    cluster = ask_from_outside(server)
    listed = {each["file"] for each in json.loads(old.run("ranchshim", "certs", "--json").stdout)}
    on_disk = (server.data_dir / "k3s/server/tls").rglob("*.crt")
    assert {f"/var/lib/rancher/{file.relative_to(server.data_dir)}" for file in on_disk} <= listed
    server.tenant.stop()
    assert "external datastore" not in old.run("ranchshim", "backup", "--to", ARCHIVE).stderr

    shutil.copy(old.path(ARCHIVE), new.path(ARCHIVE))
    new.ip(f"address del {new.address}/24 dev eth0", "address add 192.0.2.77/24 dev eth0")
    new.ip(f"route replace default via {new.outside.address}")
    new.sh("echo 192.0.2.77 acme.example.com >>/etc/hosts")
    new.run("ranchshim", "restore", "--from", ARCHIVE)
    server = start(K3s(new, k3s, TOML))

    assert ask_from_outside(server) == cluster
    assert "https://192.0.2.77:20000" in new.path("/srv/acme.yaml").read_text()
    assert ask_from_outside(server, "--server=acme.example.com") == cluster


def test_an_external_etcd_is_reached_past_a_mesh_with_the_remedy_and_a_backup_says_that_it_lacks_it(node, k3s):
    url = f"http://{node.outside.address}:2379"
    node.outside.spawn("etcd", "--data-dir=/srv/etcd", f"--listen-client-urls={url}", f"--advertise-client-urls={url}")
    wait_for(lambda: node.connect(node.outside.address, 2379)).close()
    node.sh("iptables-nft -t nat -A PREROUTING -p tcp -j REDIRECT --to-ports 15006")
    server = K3s(node, k3s, command=[*SERVER, f"--datastore-endpoint={url}"]).start()
    server.tenant.launcher.wait_output("-j RETURN`")
    node.sh(re.search("run `([^`]+)`", server.tenant.output)[1])
    server.wait_ready().tenant.stop()

    result = node.run("ranchshim", "backup", "--to", ARCHIVE)

    assert "none of the cluster's objects" in result.stderr
    assert json.loads(members(node.path(ARCHIVE))[0][1])["external_datastore"]
