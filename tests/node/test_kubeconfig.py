"""The printed kubeconfig, given to real kubectl."""

import base64

import pytest
import yaml

from support import kube, places
from support.profiles import scripted_tenant
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

# As after a move: the certificate has the usual name, and not the node's address.
CERTIFY = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=k3s \\
    -addext subjectAltName=DNS:kubernetes -keyout /srv/key.pem -out /srv/cert.pem
"""
SERVER = "exec openssl s_server -accept 6443 -www -key /srv/key.pem -cert /srv/cert.pem"


def test_it_verifies_a_certificate_that_lacks_the_nodes_address_though_the_settings_ask_for_that(node):
    kube.require(kube.NEW)
    node.sh(CERTIFY)
    tenant = scripted_tenant(node, "k3s", SERVER, 'kubernetes.tls_san = ["acme.example.com"]')
    authority = base64.b64encode(node.path("/srv/cert.pem").read_bytes()).decode()
    admin = {
        "current-context": "default",
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "clusters": [{"name": "default", "cluster": {"certificate-authority-data": authority}}],
        "users": [{"name": "default", "user": {"token": "secret"}}],
    }
    tenant.start().wait_ready().sh("cat >/etc/rancher/k3s/k3s.yaml", input=yaml.safe_dump(admin))
    wait_for(lambda: node.outside.connect(node.address, 6443)).close()

    node.write("/srv/acme.yaml", node.run("ranchshim", "kubeconfig").stdout)

    kubectl = f"{places.NODE_CACHE}/kubernetes/{kube.NEW}/bin/kubectl"
    assert "s_server" in node.outside.run(kubectl, "--kubeconfig=/srv/acme.yaml", "get", "--raw=/").stdout
    # A proxy that routes by name must still be told the name.
    assert "tls-server-name" not in node.run("ranchshim", "kubeconfig", "--server=acme.example.com").stdout
