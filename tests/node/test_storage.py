"""The data directory, and what a tenant sees of the filesystem."""

import fcntl
import json
import os

import pytest

from support.files import fingerprint

PRIVATE = ["/var/lib/rancher", "/var/lib/kubelet", "/var/lib/cni", "/var/log", "/etc/rancher/node", "/var/lib/extra"]
FRESH = ["/run", "/dev/shm", "/tmp"]
RECORD = "/var/lib/ranchshim/acme/.ranchshim/identity.json"


def output_of(tenant):
    assert tenant.start().wait() == 0, tenant.output
    return tenant.launcher.stdout


def mounts_of(node, tenant):
    lines = node.path(f"/proc/{tenant.status()['pid']}/mountinfo").read_text().splitlines()
    return [line.split()[4] for line in lines]


def test_private_directories_last_fresh_ones_do_not_and_neither_is_shared(node):
    script = f'for dir in {" ".join(PRIVATE + FRESH)}; do hostname >> $dir/mark; echo $(cat $dir/mark); done'
    acme, globex = (node.tenant(name, "storage.private = ['/var/lib/extra']", script) for name in ("acme", "globex"))
    output_of(acme)
    assert output_of(globex).splitlines() == ["globex"] * 9
    assert output_of(acme).splitlines() == ["acme acme"] * 6 + ["acme"] * 3
    assert not [path for path in PRIVATE + FRESH if node.path(f"{path}/mark").exists()]
    assert node.path("/var/lib/ranchshim/acme/mark").read_text() == "acme\nacme\n"


def test_a_tenant_sees_neither_ranchshims_files_nor_its_neighbours(node):
    output_of(node.tenant("globex", command="true"))
    folders = "/var/lib/rancher/.ranchshim /srv/acme/.ranchshim /var/lib/ranchshim /srv/state /run"
    tenant = node.tenant("acme", "storage.data_dir = '/srv/acme'", f"find {folders} -mindepth 1; stat -c %a /tmp")
    assert tenant.start(env={"RANCHSHIM_RUNTIME_DIR": "/srv/state"}).wait() == 0
    assert tenant.launcher.stdout == "1777\n"
    assert node.path("/srv/state/tenants/acme/status.json").exists()


@pytest.mark.heavy
def test_a_neighbour_that_is_the_first_in_the_default_place_is_hidden_too(node):
    tenant = node.tenant("acme", "storage.data_dir = '/srv/acme'").start().wait_ready()
    output_of(node.tenant("globex", command="true"))
    assert tenant.sh("ls -A /var/lib/ranchshim") == ""


def test_address_hostname_and_machine_id_survive_a_restart_and_a_move_to_another_node(make_node):
    first, second = make_node(), make_node()
    script = "hostname -I; cat /etc/hostname /etc/machine-id; getent hosts $(hostname)"
    identity = output_of(first.tenant("acme", "hostname = 'once'", script))
    address, hostname, machine_id, *lookup = identity.split()
    assert (hostname, len(machine_id), lookup) == ("once", 32, [address, "once"])
    assert machine_id not in output_of(first.tenant("globex", command=script))

    assert output_of(first.tenant("acme", command=script)) == identity
    os.rename(first.disk / "var/lib/ranchshim/acme", second.disk / "srv/moved")
    assert output_of(second.tenant("acme", "storage.data_dir = '/srv/moved'", script)) == identity


@pytest.mark.heavy
def test_a_copied_tenant_file_does_not_take_over_a_stopped_tenants_data_but_a_move_renames_it(node):
    toml = "storage.data_dir = '/srv/acme'"
    machine_id = output_of(node.tenant("acme", toml, "cat /etc/machine-id"))
    before = fingerprint(node.path("/srv/acme"))
    copy = node.tenant("globex", toml, "cat /etc/machine-id")

    assert copy.start().wait() == 125

    assert 'globex.toml:2: storage.data_dir: /srv/acme holds tenant "acme"' in copy.output
    assert node.run("ranchshim", "check", copy.file, check=False).returncode == 1
    assert fingerprint(node.path("/srv/acme")) == before
    node.run("mv", "/srv/acme", "/srv/globex")
    copy.configure("storage.data_dir = '/srv/globex'")
    assert output_of(copy) == machine_id and 'was called "acme"' in copy.output


@pytest.mark.heavy
def test_the_record_is_on_disk_before_the_workload_runs_and_is_not_written_again(node):
    def calls():
        trace = ["strace", "-fyqq", "-e", "trace=fsync,renameat,execve", "-o", "/srv/trace"]
        node.run(*trace, "ranchshim", "run", "--name", "acme", "--", "/bin/true")
        return node.path("/srv/trace").read_text().split('execve("/bin/true"')[0].splitlines()

    steps = [line.split()[1].split("(")[0] for line in calls() if "/acme/.ranchshim" in line]
    assert steps == ["fsync", "renameat", "fsync"]
    assert not [line for line in calls() if "fsync" in line]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: text[:40], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: json.dumps({**json.loads(text), "address": "nowhere"}), "is damaged"),
        (lambda text: json.dumps({"format": 2, "new": True}), "has format 2"),
    ],
)
def test_a_damaged_or_newer_record_is_refused_and_left_as_it_is(node, change, message):
    tenant = node.tenant("acme", command="true")
    output_of(tenant)
    node.write(RECORD, change(node.path(RECORD).read_text()))
    before = fingerprint(node.path("/var/lib/ranchshim"))
    assert tenant.start().wait() == 125
    assert message in tenant.output
    assert fingerprint(node.path("/var/lib/ranchshim")) == before


def test_a_second_launcher_on_a_live_data_directory_is_refused_and_changes_nothing(node):
    acme = node.tenant("acme", "storage.data_dir = '/srv/acme'").start().wait_ready()
    acme.sh("echo kept > /tmp/scratch")
    container = node.container(volumes={"/var/lib/rancher": "/srv/acme"})
    before = node.snapshot(), fingerprint(node.path("/srv/acme")), acme.status()

    for second in (node.tenant("acme", "storage.data_dir = '/srv/acme'"), container.tenant("other")):
        assert second.start().wait() == 125
        assert 'is in use by tenant "acme"' in second.output
    container.cgroup.remove()
    container.cgroup = None
    assert (node.snapshot(), fingerprint(node.path("/srv/acme")), acme.status()) == before


def test_a_name_that_is_running_is_refused_for_another_directory(node):
    node.tenant("acme").start().wait_ready()
    second = node.tenant("acme", "storage.data_dir = '/srv/second'").start()
    assert second.wait() == 125
    assert "already running" in second.output
    assert not node.path("/srv/second").exists()


@pytest.mark.heavy
@pytest.mark.parametrize(
    "data_dir, message",
    [("/srv/a/b/c/acme/inner", "is inside"), ("/srv/a/b", "holds another"), ("/srv", "holds another")],
)
def test_data_directories_do_not_nest(node, data_dir, message):
    output_of(node.tenant("acme", "storage.data_dir = '/srv/a/b/c/acme'", "true"))
    second = node.tenant("globex", f"storage.data_dir = '{data_dir}'", "true").start()
    assert second.wait() == 125
    assert message in second.output
    assert not node.path(f"{data_dir}/.ranchshim").exists()


@pytest.mark.heavy
def test_a_directory_that_an_etcd_or_sqlite_outside_is_using_is_refused(node):
    etcd = node.spawn("etcd", "--data-dir", "/srv/one/management-state/etcd")
    etcd.wait_output("ready to serve client requests")
    node.write("/srv/two/k3s/server/db/state.db", "")
    with node.path("/srv/two/k3s/server/db/state.db").open() as database:
        fcntl.lockf(database, fcntl.LOCK_SH)
        for data_dir in ("/srv/one", "/srv/two"):
            tenant = node.tenant("acme", f"storage.data_dir = '{data_dir}'", "true").start()
            assert tenant.wait() == 125
            assert "a running process has locked" in tenant.output
            assert not node.path(f"{data_dir}/.ranchshim").exists()
    assert tenant.start().wait() == 0


def test_an_existing_volume_is_adopted_in_place_with_the_volumes_beneath_its_covers(node):
    token = "/run/secrets/kubernetes.io/serviceaccount"
    for name in ("volume/k3s/token", "audit/log", "secrets/mine", "token/token", "node/password"):
        node.write(f"/srv/{name}", f"{name}\n", 0o600)
    node.path("/srv/secrets/kubernetes.io/serviceaccount").mkdir(parents=True)
    os.chown(node.path("/srv/volume"), 123, 456)
    volumes = {"/var/lib/rancher": "/srv/volume", "/var/log/auditlog": "/srv/audit", "/etc/rancher/node": "/srv/node"}
    container = node.container(volumes={**volumes, "/run/secrets": "/srv/secrets", token: "/srv/token"})
    container.boot()
    container.write("/tmp/kept", "tmp\n")
    before = fingerprint(node.path("/srv/volume"))

    files = "/var/lib/rancher/k3s/token /var/log/auditlog/log /run/secrets/mine /etc/rancher/node/password /tmp/kept"
    seen = container.run("ranchshim", "run", "--", "sh", "-ec", f"cat {files}; ls {token}; hostname").stdout
    assert seen.split() == ["volume/k3s/token", "audit/log", "secrets/mine", "node/password", "tmp", container.name]
    assert container.path(f"{token}/token").exists()
    assert {
        path: facts for path, facts in fingerprint(node.path("/srv/volume")).items() if ".ranchshim" not in path
    } == before


def test_elsewhere_than_in_place_the_hosts_own_k3s_stays_out_of_sight(node):
    node.write("/etc/rancher/node/password", "the host's")
    node.write("/var/lib/rancher/k3s/token", "the host's")
    node.sh("mkdir -p /run/secrets/x; mount -t tmpfs x /run/secrets/x")
    script = "find /etc/rancher/node /var/lib/rancher /run -mindepth 1"
    assert output_of(node.tenant("acme", command=script)) == "/var/lib/rancher/.ranchshim\n"


def test_mounts_bring_files_and_trees_in_even_from_beneath_a_cover(node):
    node.sh("mkdir -p /run/tls/sub /run/credentials/unit; mount -t tmpfs sub /run/tls/sub")
    for path in ("/run/tls/sub/key", "/tmp/file", "/run/credentials/unit/secret"):
        node.write(path, f"{path}\n")
    toml = """storage.mounts = [{ source = "/run/tls", target = "/etc/rancher/ssl", read_only = true },
                                { source = "/tmp/file", target = "/var/lib/rancher/deep/file" }]"""
    tenant = node.tenant("acme", toml).start(env={"CREDENTIALS_DIRECTORY": "/run/credentials/unit"}).wait_ready()
    seen = tenant.sh(
        "cat /etc/rancher/ssl/sub/key $CREDENTIALS_DIRECTORY/secret; echo new > /var/lib/rancher/deep/file"
    )
    assert seen.split() == ["/run/tls/sub/key", "/run/credentials/unit/secret"]
    assert node.path("/tmp/file").read_text() == "new\n"
    refused = tenant.exec("touch", "/etc/rancher/ssl/x", "/etc/rancher/ssl/sub/x", check=False).stderr
    assert refused.count("Read-only file system") == 2


def test_other_containers_mounts_are_let_go_and_the_hosts_unmounts_arrive(node):
    inherited = ["/var/lib/kubelet/pods/a", "/run/containerd/b", "/var/lib/docker/c", "/srv/disk"]
    node.sh("; ".join(f"mkdir -p {point}; mount -t tmpfs x {point}" for point in inherited))
    tenant = node.tenant("acme").start().wait_ready()
    assert set(mounts_of(node, tenant)) & set(inherited) == {"/srv/disk"}
    node.sh("umount /srv/disk")
    assert "/srv/disk" not in mounts_of(node, tenant)


def test_a_pods_mount_appears_once_reaches_nested_namespaces_and_does_not_leave(node):
    before = node.snapshot()["mounts"]
    tenant = node.tenant("acme").start().wait_ready()
    volume = "/var/lib/kubelet/pods/volume"
    tenant.sh(f"mkdir -p {volume}; unshare --mount --propagation shared mount -t tmpfs x {volume}")
    assert [point for point in mounts_of(node, tenant) if point.endswith("/pods/volume")] == [volume]
    assert node.snapshot()["mounts"] == before
    tenant.sh(f"umount {volume}; rmdir {volume}")


def test_host_wide_settings_and_memory_are_shadowed_by_plain_files(node):
    settings = "vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys"
    settings += " kernel/keys/root_maxbytes net/netfilter/nf_conntrack_max"
    paths = [f"/proc/sys/{each}" for each in settings.split()] + ["/sys/module/nf_conntrack/parameters/hashsize"]
    tenant = node.tenant("acme", "resources.memory = '128Mi'").start().wait_ready()
    # Before any write, so that a missing cover fails the test instead of changing this machine.
    assert set(tenant.exec("stat", "-fc", "%T", *paths).stdout.split()) == {"tmpfs"}
    before = node.run("cat", *paths).stdout
    assert tenant.exec("cat", *paths).stdout == before
    assert tenant.sh(f"echo 77 | tee {' '.join(paths)} >/dev/null; cat {' '.join(paths)}").split() == ["77"] * 8
    assert node.run("cat", *paths).stdout == before
    assert tenant.sh("grep MemTotal /proc/meminfo").split()[1] == str(128 * 1024)
    assert tenant.sh("ls /sys/class/net").split() == ["eth0", "lo"]


def test_a_resolv_conf_that_points_into_run_is_replaced_too(node):
    node.write("/run/systemd/resolve/stub-resolv.conf", "nameserver 127.0.0.53\nsearch example.org\n")
    node.sh("ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf")
    seen = output_of(node.tenant("acme", command="cat /etc/resolv.conf"))
    assert "nameserver 198." in seen and "search example.org" in seen
    assert "127.0.0.53" in node.path("/run/systemd/resolve/stub-resolv.conf").read_text()


@pytest.mark.heavy
def test_a_command_is_found_in_the_data_directory_through_the_tenants_own_symlinks(node):
    node.write("/srv/acme/data/v1/tool", "#!/bin/sh\necho found\n", 0o755)
    node.path("/srv/acme/data/current").symlink_to("/var/lib/rancher/data/v1")
    toml = "storage.data_dir = '/srv/acme'\nenv.PATH = '/var/lib/rancher/data/current'"
    assert output_of(node.tenant("acme", toml, ["tool"])) == "found\n"


def test_overlay_tenants_write_and_link_in_roots_of_their_own_that_last_for_one_run(node):
    script = "ls /opt/jail; mkdir -p /opt/jail; hostname > /opt/jail/name; ln /usr/bin/env /opt/jail/env-$(hostname)"
    acme, globex = (node.tenant(name, "storage.root = 'overlay'").start().wait_ready() for name in ("acme", "globex"))
    links = node.path("/usr/bin/env").stat().st_nlink
    for tenant in (acme, globex):
        assert tenant.exec("sh", "-c", script).stdout == ""
    for tenant in (acme, globex):
        seen = tenant.sh("ls /opt/jail; cat /opt/jail/name; /opt/jail/env-* true; touch /var/lib/rancher/kept")
        assert seen.split() == [f"env-{tenant.name}", "name", tenant.name]
    assert not node.path("/opt/jail").exists() and not node.path("/etc/rancher/node").exists()
    assert node.path("/usr/bin/env").stat().st_nlink == links

    acme.stop()

    assert acme.start().wait_ready().sh("test ! -e /opt/jail; stat -c %a /; ls /var/lib/rancher") == "755\nkept\n"


@pytest.mark.heavy
def test_a_tenant_that_stops_being_pid_1_does_not_start_empty_beside_its_data(node):
    container = node.container(volumes={"/var/lib/rancher": "/srv/volume"})
    assert container.tenant("acme", command="true").start().wait() == 0
    container.boot()
    wrapped = container.tenant("acme", command="true").start()
    assert wrapped.wait() == 125
    assert 'storage.data_dir = "/var/lib/rancher"' in wrapped.output


@pytest.mark.heavy
def test_a_container_does_not_start_empty_beside_a_volume_that_it_has_yet_to_adopt(node):
    node.write("/srv/volume/k3s/server/db/state.db", "")
    container = node.container(volumes={"/var/lib/rancher": "/srv/volume"})
    container.boot()
    container.write("/.dockerenv", "")
    wrapped = container.tenant("acme", command="true").start()
    assert wrapped.wait() == 125
    assert 'storage.data_dir = "/var/lib/rancher"' in wrapped.output


@pytest.mark.heavy
def test_neither_remove_nor_restore_deletes_a_tenant_that_runs_deep_inside_a_cluster(node):
    node.write("/srv/all/k3s/server/db/state.db", "")
    inner = node.tenant("acme", "storage.data_dir = '/srv/all/a/b/c/acme'").start().wait_ready()
    output_of(node.tenant("other", "storage.data_dir = '/srv/all'", "true"))
    node.run("ranchshim", "backup", "other", "--to", "/tmp/other.tar.zst")
    for command in (["remove", "other", "--yes"], ["restore", "other", "--from", "/tmp/other.tar.zst", "--replace"]):
        assert "holds another tenant's" in node.run("ranchshim", *command, check=False).stderr
    assert node.path("/srv/all/a/b/c/acme/.ranchshim/identity.json").exists() and inner.launcher.running


@pytest.mark.heavy
def test_a_safety_copy_beside_a_tenant_is_not_taken_for_it(node):
    output_of(node.tenant("prod", command="true"))
    node.sh("cd /var/lib/ranchshim; cp -a prod old-prod; rm -r /run/ranchshim")
    assert json.loads(node.run("ranchshim", "status", "--json").stdout)["data_dir"] == "/var/lib/ranchshim/prod"
    node.run("ranchshim", "backup", "prod", "--to", "/srv/backup")
    node.run("ranchshim", "remove", "prod", "--yes")
    before = fingerprint(node.path("/var/lib/ranchshim/old-prod"))

    for command in (["remove", "prod", "--yes"], ["restore", "prod", "--from", "/srv/backup", "--replace"]):
        assert "may be a copy" in node.run("ranchshim", *command, check=False).stderr

    assert fingerprint(node.path("/var/lib/ranchshim/old-prod")) == before
    node.run("ranchshim", "remove", "prod", "--yes", "--data-dir", "/var/lib/ranchshim/old-prod")


@pytest.mark.heavy
def test_a_file_that_leaves_the_name_to_its_unit_is_not_taken_for_a_copy(node):
    node.write("/etc/ranchshim/acme.toml", "command = ['true']\nstorage.data_dir = '/srv/acme'")
    node.run("ranchshim", "run", "-c", "/etc/ranchshim/acme.toml", "--name", "acme")
    assert "was called" not in node.run("ranchshim", "check", "/etc/ranchshim").stdout


@pytest.mark.heavy
def test_a_link_that_loops_keeps_no_directory_from_being_adopted(node):
    node.sh("mkdir -p /srv/acme/a/b; ln -s loop /srv/acme/a/b/loop; ln -s loop /srv/acme/loop")
    output_of(node.tenant("acme", "storage.data_dir = '/srv/acme'", "true"))


@pytest.mark.heavy
def test_a_restore_replaces_no_directory_with_a_tenant_deep_inside(node):
    output_of(node.tenant("acme", "storage.data_dir = '/srv/all/a/b/c/acme'", "true"))
    node.run("ranchshim", "backup", "acme", "--to", "/tmp/acme.tar.zst")
    restore = ["restore", "other", "--from", "/tmp/acme.tar.zst", "--data-dir", "/srv/all", "--replace"]
    assert "holds another tenant's" in node.run("ranchshim", *restore, check=False).stderr
    assert node.path("/srv/all/a/b/c/acme/.ranchshim/identity.json").exists()


@pytest.mark.heavy
def test_a_run_without_a_range_does_not_forget_the_recorded_one(node):
    tenant = node.tenant("acme", "network.publish.web = 80", "true")

    def host_port(*flags):
        assert tenant.start(*flags).wait() == 0
        return tenant.host_port("web")

    given = host_port("--set", "network.port_range=20500-20529")
    assert (given, host_port(), host_port("--set", "network.port_range=auto")) == (20500, 80, 20500)
