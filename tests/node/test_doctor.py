"""doctor: each check turns from ok to a finding on a fault.

Host-wide faults are in tests/vm/test_doctor.py. What does not depend on the cgroup mode stays out of the VMs.
"""

import os
import subprocess

import pytest

from support import places
from support.controls import MEMORY_LIMIT, V2, directory, mount
from support.doctor import assert_finding, command_in, findings
from support.fuse import mount_fuse
from support.profiles import idle_tenant
from support.waiting import wait_for

K3S = 'profile = "k3s"\n'
DEPLOY_PAGE = places.SOURCE / "docs/deploy.md"
CONFINED = "security.user_namespace = true\n"
# Makes the node's files pass for a systemd host's, where the faults of other distributions can be laid out.
AS_A_HOST = "mkdir -p /run/systemd/system"


def doctor(node, *arguments, under=(), **options):
    return findings(node.run(*under, "ranchshim", "doctor", "--json", *arguments, check=False, **options))


def turns(node, check, fault, level, *words, arguments=()):
    """Asserts that the check is ok until the script has run. Returns the finding."""
    assert_finding(doctor(node, *arguments)[check], "ok")
    node.sh(fault)
    finding = doctor(node, *arguments)[check]
    assert_finding(finding, level, *words)
    return finding


def cured_by_its_remedy(node, finding, arguments=()):
    node.sh(command_in(finding))
    assert_finding(doctor(node, *arguments)[finding["id"]], "ok")


def assert_run_refuses(node, tenant, *words, **options):
    before = node.snapshot()
    assert tenant.start(**options).wait() == 125
    assert all(word in tenant.output for word in words), tenant.output
    assert node.snapshot() == before and not node.path("/var/lib/ranchshim").exists()


@pytest.mark.heavy
def test_doctor_changes_nothing_and_says_what_a_container_hides(node):
    def state():
        files = [(path, path.stat().st_mtime_ns) for top in ("/var/lib", "/run") for path in tree(node.path(top))]
        return node.snapshot(), files, node.sysctl("net.ipv4.ip_forward"), node.sh("cat /proc/net/ip_tables_names || :")

    def tree(top):
        return [top, *top.rglob("*")]

    before = state()

    found = doctor(node)
    text = node.run("ranchshim", "doctor", check=False).stdout

    assert state() == before
    for check in ("neighbours", "nm-cloud-setup", "network-manager"):
        assert not found[check]["checked"] and "inside a container" in found[check]["message"]
    assert [line.split()[:2] for line in text.splitlines()[:2]] == [["ok", "privileges"], ["ok", "namespaces"]]
    assert "fix: run `ranchshim doctor` on the node itself" in text


@pytest.mark.heavy
def test_missing_privilege_is_a_failure_and_the_other_checks_still_run(node):
    as_root = doctor(node)
    as_user = doctor(node, user=65534)

    assert_finding(as_root["privileges"], "ok")
    assert_finding(as_user["privileges"], "fail", "sudo")
    assert list(as_user) == list(as_root) and as_user["pool"] == as_root["pool"]
    assert not as_user["data-fsync"]["checked"] and "sudo" in as_user["data-fsync"]["remedy"]


@pytest.mark.heavy
def test_a_bad_tenant_file_is_a_failure_with_its_line(node):
    acme = node.tenant("acme", "resources.memroy = 1")

    assert_finding(doctor(node, acme.file)["tenant-files"], "fail", "acme.toml:2")


def test_cgroups_that_are_read_only_or_not_mounted_are_found(node):
    turns(node, "cgroup-delegation", f"mount -o remount,bind,ro {mount('memory')}", "fail", "read-only")
    turns(node, "cgroup-mode", "umount -l /sys/fs/cgroup", "fail", "mount /sys/fs/cgroup")


def test_a_controller_that_kubernetes_needs_is_missed(node):
    assert_finding(doctor(node)["cgroup-controllers"], "ok")
    if V2:
        (directory(node.cgroup_top, "cpuset") / "cgroup.subtree_control").write_text("-cpuset")
    else:
        node.run("umount", mount("cpuset"))

    assert_finding(doctor(node)["cgroup-controllers"], "fail", "cpuset")


def test_a_rancher_version_is_held_against_the_cgroup_mode(node):
    levels = {"v2.4.18": "ok", "v2.5.8": "fail" if V2 else "ok", "v2.6.1": "warn" if V2 else "ok", "dev": "ok"}
    levels |= {"v2.6-head": "ok", "v2.14.0-rc1": "ok" if V2 else "warn"}

    found = {text: doctor(node, env={"CATTLE_SERVER_VERSION": text})["rancher-version"]["level"] for text in levels}

    assert found == levels


@pytest.mark.cgroups("v2")
def test_run_refuses_rancher_2_5_on_cgroup_v2(node):
    acme = node.tenant("acme", 'profile = "rancher"')

    assert_run_refuses(node, acme, "needs cgroup v1", env={"CATTLE_SERVER_VERSION": "v2.5.8"})


def list_modules(node, on_disk, built_in):
    """Makes it seem that no module is loaded, and that the kernel has these."""
    node.sh("mount -t tmpfs none /sys/module; mkdir -p /usr/lib/modules; mount -t tmpfs none /usr/lib/modules")
    lists = f"/usr/lib/modules/{os.uname().release}"
    node.write(f"{lists}/modules.dep", "".join(f"kernel/{name}.ko.xz:\n" for name in on_disk.split()))
    node.write(f"{lists}/modules.builtin", f"kernel/{built_in}.ko\n")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "version, is_reported",
    [("v2.6.3", False), ("v2.6.4", True), ("v2.9-head", True), ("v2.14.4", True), ("v2.15.0", False)],
)
def test_an_image_that_cannot_load_modules_is_told_of_those_that_are_only_loadable(node, version, is_reported):
    list_modules(node, "overlay bridge vxlan iptable_nat iptable_filter", "br_netfilter")
    image = {"CATTLE_SERVER_VERSION": version}
    acme = idle_tenant(node, "rancher").start(env=image).wait_ready()
    found = doctor(node, env=image)

    for check, names in (
        ("legacy-iptables", "iptable_nat iptable_filter"),
        ("kubernetes-modules", "bridge overlay vxlan"),
    ):
        assert_finding(found[check], "warn" if is_reported else "ok")
        assert (f"modprobe -a {names}`" in acme.output) == is_reported
        assert not is_reported or all(name in DEPLOY_PAGE.read_text() for name in names.split())


@pytest.mark.heavy
def test_a_launch_warns_of_modules_that_it_cannot_see_or_that_are_missing_and_goes_on(node):
    """A fixture: what a pod sees of a modular kernel."""
    acme = idle_tenant(node, "rancher")
    node.sh("mount -t tmpfs none /sys/module; mkdir -p /usr/lib/modules; mount -t tmpfs none /usr/lib/modules")
    node.sh("mount --bind /dev/null /proc/kallsyms")
    image = {"CATTLE_SERVER_VERSION": "v2.9.0"}

    assert "has not loaded iptable_nat, iptable_filter" in acme.start(env=image).wait_ready().output

    acme.stop()
    list_modules(node, "overlay", "ext4")
    assert "lacks iptable_nat, iptable_filter" in acme.start(env=image).wait_ready().output
    assert_finding(doctor(node, env=image)["legacy-iptables"], "fail")


@pytest.mark.heavy
def test_modules_are_looked_up_in_the_kernels_own_lists(node):
    """A fixture: a kernel that has everything as modules, with none of them loaded."""
    names = "veth nf_tables nf_conntrack nf_nat nft_ct nft_fib_ipv4 nft_nat nft_masq overlay bridge br_netfilter vxlan"

    def with_modules(on_disk, *files, built_in="br_netfilter", **options):
        list_modules(node, on_disk, built_in)
        found = doctor(node, *files, **options)
        return [found[check] for check in ("network-modules", "kubernetes-modules", "legacy-iptables")]

    k3s = node.tenant("acme", K3S).file
    assert [each["level"] for each in with_modules(f"{names} iptable_nat iptable_filter", k3s)] == ["ok"] * 3
    network, kubernetes, legacy = with_modules(f"{names} iptable_nat iptable_filter")
    assert_finding(network, "ok")
    assert_finding(kubernetes, "warn", "modprobe -a bridge overlay vxlan")
    assert_finding(legacy, "warn", "modprobe -a iptable_nat iptable_filter")
    network, kubernetes, legacy = with_modules(names.replace("veth", "").replace("vxlan", ""))
    assert_finding(network, "fail", "lacks veth")
    assert_finding(kubernetes, "warn", "lacks vxlan")
    assert_finding(legacy, "warn", "lacks iptable_nat, iptable_filter")
    _, kubernetes, legacy = with_modules(names, built_in="ext4", env={"CATTLE_SERVER_VERSION": "v2.14.0"})
    assert_finding(kubernetes, "warn", "modprobe -a br_netfilter")
    assert_finding(legacy, "fail")


@pytest.mark.heavy
def test_a_missing_kmsg_is_found_and_stops_only_a_tenant_with_a_kubelet(node):
    finding = turns(node, "kmsg", "rm /dev/kmsg", "fail")

    assert_run_refuses(node, node.tenant("acme", K3S), "/dev/kmsg", "privileged")
    assert node.tenant("acme", K3S + "kubernetes.agent = false", ["true"]).start().wait() == 0
    assert_finding(doctor(node, node.tenant("acme", K3S + CONFINED).file)["kmsg"], "ok")
    cured_by_its_remedy(node, finding)


@pytest.mark.heavy
@pytest.mark.new_kernel
def test_a_tenant_in_a_user_namespace_needs_idmapped_mounts_and_a_plain_users_keys(node):
    file = node.tenant("acme", K3S + CONFINED).file
    older_kernel = ["strace", "-o/dev/null", "--inject=mount_setattr:error=ENOSYS"]
    assert_finding(doctor(node, file)["namespaces"], "ok")
    assert_finding(doctor(node, file, under=older_kernel)["namespaces"], "fail", "Linux 5.12")
    assert_finding(doctor(node, under=older_kernel)["namespaces"], "ok")

    node.sh(
        "cd /tmp; echo 0 >none; mount --bind none /proc/sys/user/max_user_namespaces; mount --bind none /proc/sys/kernel/keys/maxkeys"
    )
    found = doctor(node, file)
    assert_finding(found["namespaces"], "fail", "user.max_user_namespaces")
    assert_finding(found["keys"], "warn", "kernel.keys.maxkeys=")


@pytest.mark.heavy
def test_budgets_grow_with_the_number_and_kind_of_tenants(node):
    one = doctor(node, node.tenant("plain").file)
    many = doctor(node, "--tenants", 100_000)

    settings = {"inotify-instances": "max_user_instances=", "inotify-watches": "max_user_watches="}
    settings |= {"pids": "kernel.pid_max=", "keys": "root_maxkeys=", "memory": "56300000 MiB"}
    settings |= {"namespaces": "_namespaces=", "data-space": "204800000 MiB"}
    for check, words in settings.items():
        assert_finding(one[check], "ok")
        assert many[check]["level"] != "ok" and words in many[check]["message"] + many[check]["remedy"]
    assert_finding(many["pool"], "fail", "too small")
    assert_finding(many["port-ranges"], "fail", "333")


def test_limits_over_the_launcher_count_against_the_tenants(node):
    files = [node.tenant(name, K3S + 'resources.memory = "100Mi"').file for name in ("acme", "globex")]
    before = doctor(node, *files, under=["prlimit", "--nofile=8192"])
    (directory(node.cgroup, "memory") / MEMORY_LIMIT).write_text(str(150 << 20))
    (directory(node.cgroup, "pids") / "pids.max").write_text("1500")

    after = doctor(node, *files, under=["prlimit", "--nofile=1024"])

    assert [before[check]["level"] for check in ("memory", "pids", "open-files")] == ["ok"] * 3
    assert_finding(after["memory"], "warn", "150 MiB", "200 MiB for 2 tenants")
    assert_finding(after["pids"], "warn", "1500", "2048", "TasksMax")
    assert_finding(after["open-files"], "warn", "1024", "LimitNOFILE")


@pytest.mark.heavy
def test_an_unfit_data_filesystem_is_found(node):
    on_overlay = node.tenant("globex", K3S + 'storage.data_dir = "/opt/globex"')
    assert_finding(doctor(node, on_overlay.file)["data-filesystem"], "fail", "overlay", "containerd")

    turns(node, "data-filesystem", "mount -t tmpfs none /var/lib", "warn", "tmpfs")
    node.sh("mount -o remount,ro /var/lib")
    assert_finding(doctor(node)["data-filesystem"], "fail", "read-only")


@pytest.mark.heavy
def test_a_filesystem_that_takes_no_overlay_refuses_a_first_start_and_warns_a_later_one(node):
    mount_fuse(node, "/srv/disk", "/srv/fuse")
    toml = 'storage.data_dir = "/srv/fuse/acme"\n'
    acme = idle_tenant(node, "k3s", toml)
    words = ("cannot hold an overlay mount", "it is on fuse", "snapshotter")

    assert_finding(doctor(node, acme.file)["data-filesystem"], "fail", *words)
    assert_run_refuses(node, acme, *words)
    assert list(node.path("/srv/disk").iterdir()) == []

    cured = idle_tenant(node, "k3s", toml + 'kubernetes.config.snapshotter = "native"').start().wait_ready()
    cured.stop()
    assert words[0] not in cured.output
    assert words[0] in idle_tenant(node, "k3s", toml).start().wait_ready().output


@pytest.mark.heavy
def test_the_overlay_is_tried_where_containerd_will_be_and_not_behind_a_tenants_symlink(node):
    mount_fuse(node, "/srv/disk", "/srv/fuse")
    acme = idle_tenant(node, "k3s")
    acme.start().wait_ready().sh("mkdir -p /var/lib/rancher/k3s; ln -s /srv/fuse /var/lib/rancher/k3s/agent")
    assert not doctor(node, acme.file)["data-filesystem"]["checked"]

    globex = node.tenant("globex", K3S + 'storage.mounts = [{ source = "/srv/fuse", target = "/var/lib/rancher/k3s" }]')
    assert_finding(doctor(node, globex.file)["data-filesystem"], "fail", "/srv/fuse/agent/containerd")


@pytest.mark.heavy
def test_a_small_data_volume_is_found(node):
    node.sh("mount -t tmpfs -o size=3G none /var/lib")

    turns(node, "data-space", "mount -o remount,size=1G /var/lib", "warn", "1024 MiB free", "2048 MiB")
    node.sh("mount -o remount,size=64M /var/lib")
    assert_finding(doctor(node)["data-space"], "fail", "too little")


@pytest.mark.heavy
def test_a_disk_that_syncs_slowly_is_found(node):
    node.sh("mount -t tmpfs none /var/lib")
    slow = ["strace", "-o", "/dev/null", "-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_enter=50ms"]

    assert_finding(doctor(node)["data-fsync"], "ok")
    assert_finding(doctor(node, under=slow)["data-fsync"], "warn", "etcd wants under 10 ms")


@pytest.mark.heavy
def test_routes_into_the_pool_are_found_but_a_live_tenants_own_is_not(node):
    node.tenant("acme").start().wait_ready()
    gateway = node.outside.address

    turns(node, "pool", f"ip route add 198.18.4.0/24 via {gateway} table 7", "warn", "198.18.4.0/24")
    node.sh(f"ip route add 198.18.0.0/15 via {gateway}")
    assert_finding(doctor(node)["pool"], "fail", "198.18.0.0/15", "network.pool")


@pytest.mark.heavy
def test_ports_in_the_ephemeral_range_are_found_and_the_remedy_keeps_earlier_reservations(node):
    files = [node.tenant("acme", 'network.port_range = "20000-20099"').file]
    node.sysctl("net.ipv4.ip_local_reserved_ports", "9000")
    node.sysctl("net.ipv4.ip_local_port_range", "20100 60999")
    fault = "echo 20099 60999 >/proc/sys/net/ipv4/ip_local_port_range"

    finding = turns(node, "port-ranges", fault, "warn", "20000-20099", "in this container", arguments=files)
    cured_by_its_remedy(node, finding, files)

    assert node.sysctl("net.ipv4.ip_local_reserved_ports") == "9000,20000-20099"


@pytest.mark.heavy
def test_forwarding_that_a_launcher_could_not_turn_on_is_found(node):
    turns(node, "forwarding", "mount --bind -o ro /proc/sys /proc/sys", "fail", "privileged")


DOCKER = "{0} -N DOCKER-USER; {0} -A FORWARD -j DOCKER-USER; {0} -P FORWARD DROP"
NFTABLES = "nft 'add table inet wall; add chain inet wall pass { type filter hook forward priority 0; policy drop; }'"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (DOCKER.format("iptables-nft"), "iptables-nft -I DOCKER-USER"),
        (DOCKER.format("iptables-legacy"), "iptables-legacy -I DOCKER-USER"),
        ("iptables-legacy -P FORWARD DROP", "iptables-legacy -I FORWARD"),
        (NFTABLES, "inet wall pass"),
    ],
    ids=["docker-nft", "docker-legacy", "legacy", "nftables"],
)
def test_a_foreign_forward_drop_is_found_and_its_remedy_lets_a_tenant_out(node, fault, words):
    if "RANCHSHIM_TEST_VM" in os.environ:
        subprocess.run(["modprobe", "iptable_filter"], check=True)  # a node has no modules to load
    acme = node.tenant("acme").start().wait_ready()
    server = node.outside.listen(node.outside.address, 8000)
    connect = ("busybox", "nc", "-w", 1, node.outside.address, 8000, "-e", "true")
    finding = turns(node, "forward-drop", fault, "warn", words)
    assert acme.exec(*connect, check=False).returncode != 0

    cured_by_its_remedy(node, finding)

    wait_for(lambda: acme.exec(*connect, check=False).returncode == 0, "the tenant to get out")
    server.accept()[0].close()


@pytest.mark.heavy
def test_firewalld_and_ufw_get_their_own_remedies(node):
    """Fixtures: the tables and chains that those two make."""
    zone = "add table inet firewalld; add chain inet firewalld filter_FORWARD_ZONES"
    turns(node, "forward-drop", f"nft '{zone}'", "warn", "firewall-cmd", "--add-interface=rshim+")
    node.run("nft", 'add rule inet firewalld filter_FORWARD_ZONES iifname "rshim*" accept')

    direct = "add table ip filter; add chain ip filter FORWARD_direct"
    turns(node, "forward-drop", f"nft '{direct}'", "warn", "firewall-cmd")
    node.run("nft", 'add rule ip filter FORWARD_direct iifname "rshim*" accept')
    assert_finding(doctor(node)["forward-drop"], "ok")
    node.run("nft", "delete table ip filter")

    ufw = NFTABLES.replace("inet wall", "ip filter") + "; nft add chain ip filter ufw-user-forward"
    turns(node, "forward-drop", ufw, "warn", "ufw route allow in on rshim+")


@pytest.mark.heavy
def test_nm_cloud_setup_and_network_manager_are_found_in_a_fixture_tree(node):
    node.sh(AS_A_HOST + "; mkdir -p /etc/systemd/system/timers.target.wants /etc/NetworkManager/conf.d")
    enable = "ln -s /usr/lib/systemd/system/nm-cloud-setup.timer /etc/systemd/system/timers.target.wants"
    turns(node, "nm-cloud-setup", enable, "warn", "systemctl disable --now nm-cloud-setup")

    finding = turns(node, "network-manager", "mkdir /run/NetworkManager", "warn", "unmanaged-devices")
    node.sh(command_in(finding).split(" && ")[0])
    assert_finding(doctor(node)["network-manager"], "ok")


@pytest.mark.heavy
def test_selinux_without_the_policy_is_found_in_a_fixture_tree(node):
    files = [node.tenant("acme", 'profile = "rke2"').file]
    node.sh(
        f"""{AS_A_HOST}; mount --make-rprivate /sys; mount --rbind /sys/fs/cgroup /mnt; mount -t tmpfs none /sys/fs
        mkdir /sys/fs/selinux /sys/fs/cgroup; mount --rbind /mnt /sys/fs/cgroup; echo 0 >/sys/fs/selinux/enforce"""
    )

    turns(node, "selinux", "echo 1 >/sys/fs/selinux/enforce", "fail", "rke2-selinux", arguments=files)
    assert "rke2-selinux" in node.run("ranchshim", "run", "-c", *files, "--", "true", check=False).stderr

    node.path("/var/lib/selinux/targeted/active/modules/200/rke2").mkdir(parents=True)
    assert_finding(doctor(node, *files)["selinux"], "ok")
    assert_finding(doctor(node)["selinux"], "warn", "k3s-selinux")


def test_what_a_killed_launcher_left_is_found_and_the_remedy_spares_the_living(node):
    globex = node.tenant("globex").start().wait_ready()
    before = node.snapshot()
    acme = node.tenant("acme").start().wait_ready()
    assert_finding(doctor(node)["leftovers"], "ok")
    acme.kill()
    wait_for(lambda: all(node.snapshot()[kind] == before[kind] for kind in ("links", "processes")), "acme to end")
    # What stays on a kernel without owned tables, and while closing connections keep a namespace.
    node.sh("nft 'add table ip ranchshim-192.0.2.99; add chain ip ranchshim-192.0.2.99 published'")
    node.ip("link add rshimc0000263 type veth peer name far")

    finding = doctor(node)["leftovers"]

    assert_finding(finding, "warn", "cgroup ranchshim-acme", "link rshimc0000263", "table ranchshim-192.0.2.99")
    cured_by_its_remedy(node, finding)
    assert node.snapshot() == before and globex.launcher.running
