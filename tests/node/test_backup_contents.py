"""What a backup says that it lacks, and what it leaves out so that a restored cluster works."""

import json

import pytest

from support import places
from support.backups import ARCHIVE, DATA, members, stopped_tenant
from support.profiles import idle_tenant

pytestmark = pytest.mark.heavy

ENDPOINT = "mysql://k3s:hunter2@tcp(192.0.2.1:3306)/k3s"
SQLITE = "k3s/server/db/state.db"
TLS = "k3s/server/tls/server-ca.key"
OWN_SETTINGS = 'storage.mounts = [{ source = "/srv/settings", target = "/etc/rancher/k3s" }]'


@pytest.mark.parametrize(
    "profile, toml, files, is_external",
    [
        ("k3s", f'kubernetes.config.datastore-endpoint = "{ENDPOINT}"', [TLS, SQLITE], True),
        ("k3s", f'env.K3S_DATASTORE_ENDPOINT = "{ENDPOINT}"', [TLS, SQLITE], True),
        ("k3s", OWN_SETTINGS, [TLS, SQLITE], True),
        ("rke2", f'env.RKE2_DATASTORE_ENDPOINT = "{ENDPOINT}"', [], True),
        ("k3s", "", [TLS], True),
        ("k3s", "", [TLS, SQLITE], False),
        ("k3s", 'kubernetes.config.datastore-endpoint = ""', [TLS, SQLITE], False),
        ("k3s", "", ["k3s/agent/client-ca.crt"], False),
    ],
    ids=["setting", "variable", "own-file", "rke2", "not-on-record", "sqlite", "empty", "agent"],
)
def test_a_backup_without_the_cluster_warns_and_says_so_to_its_restore(node, profile, toml, files, is_external):
    node.write("/srv/settings/config.yaml", f"datastore-endpoint: {ENDPOINT}\n")
    idle_tenant(node, profile, toml).start().wait_ready().stop()
    for name in files:
        node.write(f"{DATA}/{name}", "left by an earlier start")

    backup = node.run("ranchshim", "backup", "acme", "--to", ARCHIVE)
    restore = node.run("ranchshim", "restore", "copy", "--from", ARCHIVE)

    entries = members(node.path(ARCHIVE))
    label = json.loads(entries[0][1])
    assert (label["format"], label["external_datastore"]) == (1, is_external)
    for result in (backup, restore):
        assert ("none of the cluster's objects" in result.stderr) == is_external
    assert not any(b"hunter2" in content for _, content in entries)


@pytest.mark.parametrize("program", ["k3s", "rke2"])
def test_the_list_of_imported_images_is_left_out_with_the_images_and_their_archives_stay(node, program):
    images = f"{program}/agent/images"
    stopped_tenant(node, f"mkdir -p {images} other; touch {images}/.cache.json {images}/airgap.tar other/.cache.json")

    node.run("ranchshim", "backup", "acme", "--to", ARCHIVE)

    names = {info.name for info, _ in members(node.path(ARCHIVE))}
    assert {f"data/{images}/airgap.tar", "data/other/.cache.json"} <= names
    assert f"data/{images}/.cache.json" not in names


def test_a_restore_drops_that_list_from_a_backup_that_has_it(node):
    archive = f"{places.NODE_SOURCE}/tests/fixtures/format-1/with-image-cache.tar.zst"
    images = "k3s/agent/images"
    assert f"data/{images}/.cache.json" in {info.name for info, _ in members(node.path(archive))}

    node.run("ranchshim", "restore", "--from", archive)

    assert [each.name for each in node.path(f"{DATA}/{images}").iterdir()] == ["airgap.tar"]


def test_a_collision_with_a_namesake_says_where_that_is(node):
    stopped_tenant(node)
    node.run("ranchshim", "backup", "acme", "--to", ARCHIVE)

    result = node.run("ranchshim", "restore", "--from", ARCHIVE, "--data-dir=/srv/copy")

    assert f'cannot run on one node with "acme" in {DATA}' in result.stderr
