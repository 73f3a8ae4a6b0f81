"""Existing volumes, filled by a real etcd, in each layout that Rancher, k3s and RKE2 have used."""

import re
import signal

import pytest

from support.hints import printed_command
from support.profiles import generated_settings, idle_tenant, install_program, plan_of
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


def fill_etcd(node, folder, address="localhost"):
    peer = f"http://{address}:2380"
    member = [f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]
    etcd = node.spawn("etcd", "--data-dir", f"{VOLUME}/{folder}", *member)
    wait_for(lambda: node.run("etcdctl", "put", "key", "from-before", check=False).returncode == 0, "etcd")
    etcd.send_signal(signal.SIGTERM)
    etcd.wait()


def pretend_etcd(node, address):
    node.write(f"{VOLUME}/{K3S_ETCD}/member/wal/0.wal", "")
    pretend_config(node, address)


def pretend_config(node, address):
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


def rancher(node, version, toml="", k3s=""):
    install_program(node, "k3s", "exit 1", k3s)
    return idle_tenant(node, "rancher", f'{ADOPT}env.CATTLE_SERVER_VERSION = "{version}"\n{toml}')


def read_through(node, tenant, entrance):
    node.spawn("ranchshim", "exec", "--", "etcd", "--data-dir", f"/var/lib/rancher/{entrance}")
    return wait_for(lambda: tenant.sh("etcdctl get key --print-value-only", check=False), "etcd")


@pytest.mark.parametrize(
    "has_run", [False, pytest.param(True, marks=pytest.mark.cgroups("v1", "hybrid"))], ids=["first-start", "upgrade"]
)
def test_a_rancher_that_would_miss_its_data_is_refused_and_the_printed_steps_lead_to_it(node, has_run):
    fill_etcd(node, "management-state/etcd")
    if has_run:
        rancher(node, "v2.5.7").start().wait_ready().stop()
    before = describe(node)
    tenant = rancher(node, "v2.6.3")

    assert tenant.start().wait() == 125

    assert "Rancher 2.6.3 would start empty" in tenant.output
    assert "would start empty" in node.run("ranchshim", "check", tenant.file, check=False).stderr
    assert describe(node) == before
    node.sh(printed_command(tenant.output))
    assert tenant.start().wait_ready().sh(f"cat /var/lib/rancher/{K3S_ETCD}/name") == "default"
    assert read_through(node, tenant, K3S_ETCD) == "from-before\n"


def test_after_an_upgrade_that_started_empty_the_advice_leads_back_and_deletes_nothing(node):
    fill_etcd(node, "management-state/etcd")
    pretend_etcd(node, "172.17.0.2")
    assert plan_of(rancher(node, "v2.5.7"))["kubernetes"]["etcd_dir"] == f"{VOLUME}/management-state/etcd"
    tenant = rancher(node, "v2.6.3")

    advice = node.run("ranchshim", "check", tenant.file).stdout

    assert "delete neither" in advice and "move away" not in advice
    node.sh(printed_command(advice))
    assert node.path(f"{VOLUME}/{K3S_ETCD}.unused/member/wal/0.wal").exists()
    assert read_through(node, tenant.start().wait_ready(), K3S_ETCD) == "from-before\n"


@pytest.mark.parametrize(
    "data, profile, toml",
    [
        ("management-state/etcd/member/wal/0.wal", "k3s", ""),
        ("k3s/server/db/state.db", "rke2", ""),
        ("k3s/server/db/state.db", "k3s", "kubernetes.config.data-dir = '/var/lib/rancher/new'"),
        ("k3s/server/db/state.db", "k3s", "storage.mounts = [{ source = '/tmp', target = '/var/lib/rancher/k3s' }]"),
        (f"{K3S_ETCD}/member/wal/0.wal", "rancher", "env.CATTLE_SERVER_VERSION = 'v2.5.7'"),
    ],
)
def test_no_profile_starts_empty_beside_a_cluster(node, data, profile, toml):
    node.write(f"{VOLUME}/{data}", "")
    tenant = idle_tenant(node, profile, ADOPT + toml)
    assert "would start empty" in node.run("ranchshim", "check", tenant.file, check=False).stderr
    assert tenant.start().wait() == 125


@pytest.mark.parametrize(
    "toml",
    [
        "storage.mounts = [{ source = '/srv/fast', target = '/var/lib/rancher/k3s' }]",
        "kubernetes.config.datastore-endpoint = 'https://192.0.2.1:2379'",
    ],
)
def test_old_data_does_not_stop_a_cluster_that_lives_elsewhere(node, toml):
    node.write(f"{VOLUME}/management-state/etcd/member/wal/0.wal", "")
    node.write("/srv/fast/server/db/state.db", "")
    assert "start empty" not in idle_tenant(node, "k3s", ADOPT + toml).start().wait_ready().output


@pytest.mark.cgroups("v1", "hybrid")  # as Rancher 2.5 needs
def test_a_rancher_that_needs_no_reset_is_not_advised_one_when_its_address_changes(node):
    fill_etcd(node, "management-state/etcd")
    rancher(node, "v2.5.7").start().wait_ready().stop()
    output = rancher(node, "v2.5.7", "network.address = '198.18.9.9'").start().wait_ready().output
    assert "the address changes" in output and "reset" not in output


def test_a_reset_that_failed_to_move_etcd_does_not_hide_its_address_and_the_printed_step_moves_it(node):
    fill_etcd(node, K3S_ETCD, "172.17.0.2")
    tenant = idle_tenant(node, "k3s", ADOPT + "network.address = '198.18.9.9'")
    resetting = ("--", "k3s", "server", "--cluster-reset")
    tenant.start(*resetting).wait_ready().stop()
    pretend_config(node, "198.18.9.9")

    assert 'network.address = "172.17.0.2"' in node.run("ranchshim", "check", tenant.file, check=False).stderr
    assert tenant.start().wait() == 125

    step = printed_command(tenant.start(*resetting).wait_ready().output)
    read_through(node, tenant, K3S_ETCD)
    # This etcd has no TLS.
    node.sh(re.sub(r"--(endpoints|cacert|cert|key)=\S+", "", step))
    tenant.stop()
    tenant.start().wait_ready()


@pytest.mark.parametrize("k3s, is_warned", [("1.21.2", True), ("1.21.7", False)])
def test_a_rancher_whose_k3s_cannot_move_etcd_is_told_both_ways(node, k3s, is_warned):
    fill_etcd(node, K3S_ETCD, "172.17.0.2")
    output = rancher(node, "v2.6.3", k3s=k3s).start().wait_ready().output
    assert ('network.address = "172.17.0.2"' in output, "member update" in output) == (is_warned, is_warned)


def pretend_node(node, name, distribution="k3s"):
    node.write(f"{VOLUME}/{distribution}/server/db/state.db", "")
    node.path(f"{VOLUME}/{distribution}/agent").mkdir()
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null"
    subject = f"/O=system:nodes/CN=system:node:{name}"
    node.sh(f"openssl req -x509 {key} -subj {subject} -out {VOLUME}/{distribution}/agent/client-kubelet.crt")


@pytest.mark.parametrize("profile", ["k3s", "rke2"])
def test_an_adopted_node_keeps_its_name_and_is_told_where_its_password_goes(node, profile):
    pretend_node(node, "old-1.example.com", profile)
    node.write("/etc/rancher/node/password", "another node's")
    tenant = idle_tenant(node, profile, ADOPT)
    for _ in range(2):
        assert tenant.start().wait_ready().sh("hostname; ls /etc/rancher/node") == "old-1.example.com\n"
        assert f"{VOLUME}/{profile}/agent/node-password.txt" in tenant.output
        tenant.stop()


@pytest.mark.parametrize(
    "name, file, text",
    [
        ("old", f"{VOLUME}/k3s/server/cred/node-passwd", "wrong,other,other,\nsecret,old,old,\n"),
        ("node", "/etc/rancher/node/password", "secret\n"),
    ],
    ids=["from-the-server", "from-this-machine"],
)
def test_an_adopted_node_keeps_its_password(node, name, file, text):
    pretend_node(node, name)
    node.write(file, text)
    tenant = idle_tenant(node, "k3s", ADOPT).start().wait_ready()
    assert tenant.sh("hostname; cat /etc/rancher/node/password") == f"{name}\nsecret\n"
    assert "password" not in tenant.output


def test_an_adopted_node_keeps_the_id_in_its_name(node):
    pretend_node(node, "old-0123abcd")
    tenant = idle_tenant(node, "k3s", ADOPT + "kubernetes.config.with-node-id = true").start().wait_ready()
    assert tenant.sh("hostname; cat /etc/rancher/node/id") == "old\n0123abcd\n"


def test_only_a_node_name_setting_gives_an_adopted_node_another_name(node):
    pretend_node(node, "old")
    tenant = idle_tenant(node, "k3s", ADOPT + "hostname = 'new'")
    assert 'node-name to "old"' in node.run("ranchshim", "check", tenant.file, check=False).stderr
    assert tenant.start().wait() == 125
    assert "second Node" in tenant.start("--", "k3s", "server", "--node-name=new").wait_ready().output


@pytest.mark.parametrize(
    "adopted, setting, warning",
    [
        (False, "", ""),
        (False, "30000-30100", "in 30000-30100, and those outside 20010-20029"),
        (True, "", "in 30000-32767, and those outside 20010-20029"),
        (True, "20010-20029", "keep their NodePorts, and those outside 20010-20029"),
    ],
)
def test_node_ports_outside_the_tenants_range_are_warned_of(node, adopted, setting, warning):
    if adopted:
        node.write(f"{VOLUME}/k3s/server/db/state.db", "")
    toml = f"kubernetes.config.service-node-port-range = '{setting}'" if setting else ""
    output = idle_tenant(node, "k3s", f"{ADOPT}network.port_range = '20000-20029'\n{toml}").start().wait_ready().output
    assert warning in output and ("NodePorts" in output) == bool(warning)


def test_a_node_ip_left_from_before_is_pointed_out(node):
    node.write("/etc/rancher/k3s/config.yaml", f"node-ip: {node.address}\n")
    tenant = idle_tenant(node, "k3s", 'storage.data_dir = "/var/lib/rancher"').start().wait_ready()
    assert f"node-ip is {node.address} in /etc/rancher/k3s/config.yaml" in tenant.output
