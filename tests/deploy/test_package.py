"""The Debian package, installed with dpkg in a node."""

import os

from support import shipped


def test_the_package_runs_etcd_without_the_checkout_and_a_purge_keeps_the_data(node):
    shipped.give_package_database(node)
    node.run("dpkg", "--install", shipped.in_node(shipped.PACKAGE))
    shipped.take_checkout_away(node)

    shipped.assert_etcd_example_keeps_a_key(node, "/usr")

    files = node.run("dpkg", "--listfiles", "ranchshim").stdout.split()
    assert {
        *(f"/usr/bin/{program.name}" for program in shipped.BUNDLE.glob("ranchshim*")),
        "/usr/lib/systemd/system/ranchshim@.service",
        "/usr/lib/systemd/system/ranchshim-backup.service",
        "/usr/lib/systemd/system/ranchshim-backup.timer",
        "/usr/share/bash-completion/completions/ranchshim",
        "/usr/share/zsh/vendor-completions/_ranchshim",
        "/usr/share/man/man8/ranchshim.8.gz",
        "/usr/share/ranchshim/tenant.schema.json",
        "/usr/share/doc/ranchshim/deploy.md",
        "/usr/share/doc/ranchshim/licenses/libspdlog-dev",
    } <= set(files)
    depends = node.run("dpkg-query", "--show", "--showformat=${Depends}", "ranchshim").stdout
    assert "libmnl0" in depends and "libssl3" in depends
    units = ["ranchshim@acme.service", "ranchshim-backup.service", "ranchshim-backup.timer"]
    assert "ranchshim" not in node.run("systemd-analyze", "verify", "--man=no", *units).stderr
    assert os.access(node.path("/usr/share/doc/ranchshim/examples/haproxy-config.sh"), os.X_OK)
    timer = node.path("/etc/systemd/system/timers.target.wants/ranchshim-backup.timer")
    assert not timer.is_symlink()

    node.run("systemctl", "enable", "ranchshim-backup.timer")
    assert timer.is_symlink()
    node.write("/etc/ranchshim/acme.toml", "")
    node.run("dpkg", "--purge", "ranchshim")

    assert not node.path("/usr/bin/ranchshim").exists()
    assert not timer.is_symlink()
    assert node.path("/etc/ranchshim/acme.toml").exists()
    assert node.path("/var/lib/ranchshim/etcd/etcd/member/snap/db").exists()
