"""Tenants of one k3s share the programs that it extracts. The k3s here is a stand-in that only extracts."""

import json
import os

import pytest

from support import places
from support.backups import ARCHIVE, DATA
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

STORE = "/var/lib/ranchshim/.programs"
LOCKS = "/var/lib/ranchshim/.program-locks"
PROGRAMS = "/var/lib/rancher/k3s/data"
K3S = "command = ['k3s', 'server']\nnetwork.port_range = 'auto'\nhealth.check = false\n"


def install(node, release=0):
    program = (places.BUILD / "tests/extracting-k3s").read_bytes() + bytes(release)
    node.write("/usr/local/bin/.k3s", "", 0o755)
    node.path("/usr/local/bin/.k3s").write_bytes(program)
    node.run("mv", "/usr/local/bin/.k3s", "/usr/local/bin/k3s")
    return len(program)


def start(node, name="acme", toml=""):
    tenant = node.tenant(name, K3S + toml, None).start().wait_ready()
    tenant.launcher.wait_output("serving")
    return tenant


def inode(tenant):
    return tenant.sh(f"stat -Lc %d:%i {PROGRAMS}/current/bin/cni")


def stored(node):
    return sorted(os.listdir(node.path(STORE))) if node.path(STORE).exists() else []


@pytest.mark.parametrize(
    "mode",
    ["", "storage.root = 'overlay'", pytest.param("security.user_namespace = true", marks=pytest.mark.new_kernel)],
    ids=["shared", "overlay", "user-namespace"],
)
def test_tenants_of_one_k3s_run_one_copy_that_none_can_change(node, mode):
    install(node)
    acme, globex = start(node, toml=mode), start(node, "globex")
    text = globex.sh(f"cat {PROGRAMS}/cni/bridge")

    assert inode(acme) == inode(globex) and len(stored(node)) == 1

    for harm in ("echo x >cni", "rm $(realpath cni)", "chmod 0 cni"):
        assert acme.exec("sh", "-c", f"cd {PROGRAMS}/current/bin && {harm}", check=False).returncode != 0
    # As a CNI installer does.
    acme.sh(f"cd {PROGRAMS}/current/bin; echo mine >multus; cp multus .new; mv .new cni")

    assert acme.sh(f"cat {PROGRAMS}/cni/bridge") == "mine\n" and globex.sh(f"ls {PROGRAMS}/current/bin") == "cni\n"
    assert globex.sh(f"cat {PROGRAMS}/cni/bridge") == text and not text.endswith(" by 0\n")
    assert json.loads(node.run("ranchshim", "list", "--json").stdout)[-1]["name"] == "globex"


def test_the_volume_starts_without_ranchshim_and_keeps_the_users_plugins(node):
    size = install(node)
    tenant = start(node)
    tenant.sh(f"echo mine >{PROGRAMS}/cni/calico")
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    node.run("ranchshim", "restore", "copy", "--from", ARCHIVE)
    tenant.stop()

    for volume in (DATA, "/var/lib/ranchshim/copy"):
        stock = f"mount --bind {volume} /var/lib/rancher; k3s ctr; cd {PROGRAMS}; cat current/bin/cni cni/*"
        assert node.run("unshare", "--mount", "sh", "-ec", stock).stdout == f"{size} by 0\n" * 2 + "mine\n"


def test_a_tenants_own_copy_stays_in_use_and_never_reaches_the_store(node):
    install(node)
    acme = start(node, toml="kubernetes.share_programs = false")
    acme.sh(f"echo changed >{PROGRAMS}/current/bin/cni")
    acme.stop()
    assert stored(node) == []

    acme, globex = start(node), start(node, "globex")

    assert acme.sh(f"cat {PROGRAMS}/cni/bridge") == "changed\n" != globex.sh(f"cat {PROGRAMS}/cni/bridge")
    acme.stop()
    assert inode(start(node, toml="kubernetes.share_programs = true")) == inode(globex)


def test_an_upgrade_in_place_gets_the_new_programs_and_unused_ones_are_cleaned(node):
    old = install(node)
    acme, globex = start(node), start(node, "globex")
    new = install(node, 1)

    assert "in place" in node.run("ranchshim", "restart", "acme").stderr

    wait_for(lambda: acme.output.count("serving") == 2)
    assert [each.sh(f"cat {PROGRAMS}/cni/bridge").split()[0] for each in (acme, globex)] == [str(new), str(old)]
    node.sh(f"touch -d '1 hour ago' {STORE}/*")
    globex.stop()
    node.run("ranchshim", "remove", "globex", "--yes")
    assert len(stored(node)) == 2, "the pods of acme may still run the old programs"
    acme.stop()
    node.run("ranchshim", "remove", "acme", "--yes")
    assert stored(node) == []


def test_a_store_that_cannot_be_written_costs_only_the_sharing(node):
    size = install(node)
    node.sh(f"mkdir -p {STORE}; mount -t tmpfs -o ro tmpfs {STORE}")

    tenant = start(node)

    assert "cannot share the programs" in tenant.output
    assert tenant.sh(f"cat {PROGRAMS}/cni/bridge") == f"{size} by 0\n"


def test_no_lock_of_a_tenants_holds_a_neighbour_up(node):
    install(node)
    acme = start(node)
    script = "cd /run/ranchshim-programs; flock . flock * sh -c 'echo locked; sleep infinity'"
    node.spawn("ranchshim", "exec", "acme", "--", "sh", "-c", script).wait_output("locked")

    assert inode(start(node, "globex")) == inode(acme)


def test_a_failure_of_the_store_costs_a_restart_no_pods(node):
    install(node)
    acme = start(node)
    init = acme.status()["pid"]
    node.sh(f"rm {LOCKS}/store; mkdir {LOCKS}/store")

    node.run("ranchshim", "restart")

    assert "cannot share the programs" in acme.output and acme.status()["pid"] == init


def test_a_restored_tenant_that_had_its_own_copy_gets_one_again(node):
    install(node)
    start(node, toml="kubernetes.share_programs = false").stop()
    node.sh(f"ranchshim backup --to {ARCHIVE}; ranchshim restore --from {ARCHIVE} --replace")

    assert start(node).sh(f"cat {PROGRAMS}/cni/bridge").endswith(" by 0\n")
