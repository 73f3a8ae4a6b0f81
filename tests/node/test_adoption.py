"""Existing volumes, filled by a real etcd, in each layout that Rancher, k3s and RKE2 have used."""

import signal

import pytest

from support.profiles import generated_settings, idle_tenant, plan_of
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

VOLUME = "/srv/volume"
ADOPT = f'storage.data_dir = "{VOLUME}"\n'
K3S_ETCD = "k3s/server/db/etcd"

# The profile, where the data is, and the links that lead there.
LAYOUTS = {
    "rancher-2.5": ("rancher", "etcd", {"management-state/etcd": "../etcd"}),
    "rancher-2.5-on-a-volume": ("rancher", "management-state/etcd", {}),
    "rancher-2.6.3": ("rancher", "etcd", {"management-state/etcd": "../etcd", K3S_ETCD: "/var/lib/rancher/etcd"}),
    "rancher-upgraded": ("rancher", "management-state/etcd", {K3S_ETCD: "/var/lib/rancher/management-state/etcd"}),
    "rancher-new": ("rancher", K3S_ETCD, {}),
    "k3s": ("k3s", K3S_ETCD, {}),
    "rke2": ("rke2", "rke2/server/db/etcd", {}),
}


def describe(node):
    """Every name outside .ranchshim, with its type, owner, mode, target and content."""
    files = f"find {VOLUME} -name .ranchshim -prune -o"
    return node.sh(f"{files} -printf '%p %y %U:%G %m %l\n' | sort; {files} -type f -exec cksum {{}} + | sort")


def fill_etcd(node, folder):
    etcd = node.spawn("etcd", "--data-dir", f"{VOLUME}/{folder}")
    wait_for(lambda: node.run("etcdctl", "put", "key", "from-before", check=False).returncode == 0, "etcd")
    etcd.send_signal(signal.SIGTERM)
    etcd.wait()


def pretend_etcd(node, address):
    node.write(f"{VOLUME}/{K3S_ETCD}/member/wal/0.wal", "")
    node.write(f"{VOLUME}/{K3S_ETCD}/config", f"advertise-client-urls: https://{address}:2379\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_adoption_changes_nothing_and_says_where_etcd_is(node, layout):
    profile, folder, links = LAYOUTS[layout]
    fill_etcd(node, folder)
    for link, target in links.items():
        node.sh(f"cd {VOLUME}; mkdir -p $(dirname {link}); ln -s {target} {link}")
    node.sh(f"chown -R 1000:1001 {VOLUME}; chmod 2750 {VOLUME}")
    before = describe(node)

    tenant = idle_tenant(node, profile, ADOPT)
    assert plan_of(tenant)["kubernetes"]["etcd_dir"] == f"{VOLUME}/{folder}"
    assert tenant.start().wait_ready().status()["etcd_dir"] == f"{VOLUME}/{folder}"
    tenant.stop()
    assert f"{VOLUME}/{folder}\n" in node.run("ranchshim", "status", "--data-dir", VOLUME).stdout
    assert describe(node) == before

    entrance = [folder, *links][-1]
    tenant.start().wait_ready()
    node.spawn("ranchshim", "exec", "--", "etcd", "--data-dir", f"/var/lib/rancher/{entrance}")
    assert wait_for(lambda: tenant.sh("etcdctl get key --print-value-only", check=False), "etcd") == "from-before\n"


def test_a_new_tenant_gets_no_etcd_folder(node):
    idle_tenant(node, "rancher", ADOPT).start().wait_ready().stop()
    assert [entry.name for entry in node.path(VOLUME).iterdir()] == [".ranchshim"]


@pytest.mark.parametrize("adopted", [False, True], ids=["new", "adopted"])
def test_only_a_new_cluster_has_the_tenants_range_for_node_ports_at_every_start(node, adopted):
    database = f"{VOLUME}/k3s/server/db/state.db"
    if adopted:
        node.write(database, "")
    tenant = idle_tenant(node, "k3s", ADOPT + 'network.port_range = "20000-20029"')
    for _ in range(2):
        flags = generated_settings(tenant.start().wait_ready()).get("kube-apiserver-arg")
        assert flags == (None if adopted else ["service-node-port-range=20010-20029"])
        tenant.stop()
        node.write(database, "")


def test_a_start_that_would_move_k3ss_etcd_is_refused_and_the_old_address_is_a_remedy(node):
    pretend_etcd(node, "172.17.0.2")
    tenant = idle_tenant(node, "k3s", ADOPT)
    checked = node.run("ranchshim", "check", tenant.file, check=False)
    assert (checked.returncode, tenant.start().wait()) == (1, 125)
    for output in (checked.stderr, tenant.output):
        assert "k3s server --cluster-reset" in output and 'network.address = "172.17.0.2"' in output
    assert not node.path(f"{VOLUME}/.ranchshim").exists()

    tenant = idle_tenant(node, "k3s", ADOPT + 'network.address = "172.17.0.2"').start().wait_ready()
    assert "172.17.0.2/" in tenant.sh("ip address show eth0")


def test_a_stale_reset_flag_is_explained_and_left_alone(node):
    pretend_etcd(node, "172.17.0.2")
    flag = f"{VOLUME}/k3s/server/db/reset-flag"
    node.write(flag, "")
    tenant = idle_tenant(node, "rancher", ADOPT)
    assert f"rm {flag}" in node.run("ranchshim", "check", tenant.file).stdout
    assert f"rm {flag}" in tenant.start().wait_ready().output
    assert node.path(flag).exists()


def test_a_node_ip_left_from_before_is_pointed_out(node):
    node.write("/etc/rancher/k3s/config.yaml", f"node-ip: {node.address}\n")
    tenant = idle_tenant(node, "k3s", 'storage.data_dir = "/var/lib/rancher"').start().wait_ready()
    assert f"node-ip is {node.address} in /etc/rancher/k3s/config.yaml" in tenant.output
