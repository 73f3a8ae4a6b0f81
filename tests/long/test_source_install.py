"""A user's first steps from source. It builds the last commit, not the working tree."""

import subprocess

from support import places, shipped


def test_a_clone_that_is_installed_and_then_deleted_runs_etcd(node):
    subprocess.run(["git", "clone", "--quiet", places.SOURCE.as_uri(), f"{node.disk}/srv/clone"], check=True)
    shipped.give_package_database(node)
    shipped.take_checkout_away(node)

    node.run("make", "install", cwd="/srv/clone", timeout=3600)
    node.run("rm", "-r", "/srv/clone")

    shipped.assert_etcd_example_keeps_a_key(node, "/usr/local")
    assert node.path("/usr/local/lib/systemd/system/ranchshim@.service").exists()
    assert node.path("/usr/local/share/man/man8/ranchshim.8").exists()
