"""What format 1 wrote, every later release must open. Never regenerate these fixtures: add new ones."""

import os

import pytest

from support import places
from support.backups import DATA, stopped_tenant

pytestmark = pytest.mark.heavy

FIXTURES = f"{places.NODE_SOURCE}/tests/fixtures/format-1"
ARRIVALS = {
    "data directory": f"mkdir -p /var/lib/ranchshim; cp -r {FIXTURES}/data {DATA}",
    "backup": f"ranchshim restore --from {FIXTURES}/backup.tar.zst",
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_a_tenant_of_format_1_starts_with_its_identity_and_its_files(node, arrival):
    node.sh(ARRIVALS[arrival])
    script = "hostname; hostname -I; cat /etc/machine-id /etc/rancher/node/password k3s/server/token"
    tenant = stopped_tenant(node, script, toml="[network]\nport_range = 'auto'\npublish.web = 80")
    assert tenant.launcher.stdout.split() == [
        "acme-1",
        "198.18.7.3",
        "53ce507f555a6497c43870b432609824",
        "fixture-password",
        "fixture-token",
    ]
    assert tenant.host_port("web") == 20100


def test_a_backup_of_format_1_restores_links_holes_owners_and_attributes(node):
    node.sh(ARRIVALS["backup"])
    token = node.path(f"{DATA}/k3s/server/token")
    assert token.samefile(node.path(f"{DATA}/second-name"))
    assert (token.stat().st_uid, token.stat().st_gid, token.stat().st_mode) == (12, 34, 0o100600)
    assert os.getxattr(token, "user.é") == b"\0\1"
    assert os.readlink(node.path(f"{DATA}/etcd")) == "/var/lib/rancher/k3s/server/db/etcd"
    assert node.path(f"{DATA}/sparse-é").read_bytes() == bytes(1 << 20) + b"end"
