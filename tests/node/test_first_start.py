"""A known tenant never starts empty, and `remove` deletes nobody else's files."""

import json

import pytest

from support.backups import ARCHIVE, DATA, stopped_tenant
from support.files import fingerprint
from support.up import Up

pytestmark = pytest.mark.heavy

ELSEWHERE = "storage.data_dir = '/srv/volume/acme'"


def reboot(node):
    node.sh("rm -r /run/ranchshim")


def test_only_a_first_start_is_logged_as_one(node):
    tenant = stopped_tenant(node)
    assert f"first start: {DATA} holds no tenant yet" in tenant.output and "already holds" not in tenant.output

    tenant.start().wait()

    assert "first start" not in tenant.output


@pytest.mark.parametrize("point, toml", [("/srv/volume", ELSEWHERE), (DATA, "")])
def test_a_tenant_whose_volume_is_not_mounted_does_not_start_empty(node, point, toml):
    node.sh(f"mkdir -p /srv/disk {point}; mount -t tmpfs none /srv/disk; mount --bind /srv/disk {point}")
    tenant = stopped_tenant(node, "echo run >>runs", toml=toml)
    node.run("umount", point)
    reboot(node)

    assert tenant.start().wait() == 125

    assert "it would start empty" in tenant.output and "mount that volume" in tenant.output
    assert not list(node.path(point).iterdir())
    node.run("mount", "--bind", "/srv/disk", point)
    assert tenant.start().wait() == 0
    assert node.sh("cat $(find /srv/disk -name runs)") == "run\nrun\n"


def test_a_file_that_has_lost_its_data_dir_is_refused_until_the_tenant_is_removed(node):
    tenant = stopped_tenant(node, toml=ELSEWHERE)
    reboot(node)
    tenant.configure("")

    assert tenant.start().wait() == 125

    assert 'set storage.data_dir = "/srv/volume/acme"' in tenant.output and not node.path(DATA).exists()
    assert [each["name"] for each in json.loads(node.run("ranchshim", "list", "--json").stdout)] == ["acme"]
    node.run("ranchshim", "remove", "acme", "--yes")
    assert tenant.start().wait() == 0


def test_up_keeps_a_tenant_running_whose_file_is_half_saved(node):
    up = Up(node)
    up.add("acme", ELSEWHERE)
    before = up.start().wait_ready("acme")
    up.add("acme")

    assert not up.reload()

    assert up.statuses() == before


def test_remove_forgets_a_tenant_whose_data_is_gone(node):
    tenant = stopped_tenant(node, toml=ELSEWHERE)
    node.sh("mv /srv/volume /srv/away")

    assert "no data was deleted" in node.run("ranchshim", "remove", "acme").stderr

    assert tenant.start().wait() == 0 and "first start" in tenant.output


def test_a_tenant_that_has_moved_with_its_data_starts(node):
    tenant = stopped_tenant(node, toml=ELSEWHERE)
    node.run("mv", "/srv/volume/acme", DATA)
    tenant.configure("")

    assert tenant.start().wait() == 0 and "first start" not in tenant.output


def test_remove_leaves_what_ranchshim_did_not_make_in_a_directory_that_had_other_files(node):
    node.write("/srv/bob/thesis.tex", "years of work")
    node.write("/srv/bob/k3s/main.go", "a checkout")
    tenant = stopped_tenant(node, "mkdir -p rke2/server", toml="storage.data_dir = '/srv/bob'")
    assert "warning: /srv/bob already holds thesis.tex, and no cluster" in tenant.output
    node.write("/srv/bob/later.txt", "more work")
    tenant.start().wait()
    kept = {name: fingerprint(node.path(f"/srv/bob/{name}")) for name in ("k3s", "later.txt", "thesis.tex")}

    said = node.run("ranchshim", "remove", "acme", "--yes").stderr

    assert {path.name: fingerprint(path) for path in node.path("/srv/bob").iterdir()} == kept
    assert all(f"kept /srv/bob/{name}" in said for name in kept)
    assert node.run("ranchshim", "list", "--json").stdout == "[]\n"


def test_a_volume_with_only_lost_and_found_and_airgap_images_is_wholly_the_tenants(node):
    node.write("/srv/acme/k3s/agent/images/airgap.tar", "")
    node.path("/srv/acme/lost+found").mkdir()
    tenant = stopped_tenant(node, "touch made", toml="storage.data_dir = '/srv/acme'")
    assert "already holds" not in tenant.output

    node.run("ranchshim", "remove", "acme", "--yes")

    assert not node.path("/srv/acme").exists()


def test_restore_with_replace_keeps_the_stored_logs(node):
    up = Up(node)
    up.add("acme")
    up.start().wait_logs("acme", "hello")
    up.stop()
    node.run("ranchshim", "backup", "acme", "--to", ARCHIVE)

    node.run("ranchshim", "restore", "--from", ARCHIVE, "--replace")

    assert "hello" in up.logs("acme")
