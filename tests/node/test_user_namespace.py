"""security.user_namespace: the tenant's root is nobody in particular on the node."""

import fcntl
import json
import os
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

from support import places
from support.network import Inside, nft, udp
from support.waiting import wait_for

ON = "security.user_namespace = true\n"
DATA = "/var/lib/ranchshim/acme"
RECORD = ".ranchshim/identity.json"
NS_GET_OWNER_UID = 0xB704
SIZE = 65536

pytestmark = pytest.mark.new_kernel


def recorded(node, data_dir=DATA):
    return json.loads(node.path(f"{data_dir}/{RECORD}").read_text())


def root_on_node(tenant):
    """The node's uid of the tenant's processes, every one of which must have it."""
    node = tenant.machine
    namespace = os.readlink(node.path(f"/proc/{tenant.wait_ready().status()['pid']}/ns/mnt"))
    ids = set()
    for process in node.path("/proc").glob("[0-9]*"):
        if os.readlink(process / "ns/mnt") == namespace:
            lines = (process / "status").read_text().splitlines()
            ids |= {word for line in lines if line.startswith(("Uid", "Gid", "Groups")) for word in line.split()[1:]}
    (only,) = ids
    return int(only)


def owner(path):
    return path.lstat().st_uid, path.lstat().st_gid


def outcomes(tenant, scripts):
    """Runs them in one exec, and gives those that succeeded."""
    lines = [f"if ({script}) >/dev/null; then echo {index}; fi" for index, script in enumerate(scripts)]
    return [scripts[int(index)] for index in tenant.sh("\n".join(lines)).split()]


def test_root_is_an_unprivileged_range_that_is_recorded_and_differs_between_tenants(node):
    before = node.snapshot()
    acme, globex = node.tenant("acme", ON).start(extra_groups=[6]), node.tenant("globex", ON).start()
    globex.wait_ready()
    first = root_on_node(acme)
    assert first >= SIZE and abs(first - root_on_node(globex)) >= SIZE
    assert recorded(node)["id_range"] == f"{first}-{first + SIZE - 1}"
    inside = acme.sh("id -u; cat /proc/self/uid_map /proc/1/comm /proc/2/comm; hostname")
    assert inside.split() == ["0", "0", str(first), str(SIZE), "ranchshim-init", "sleep", "acme"]
    assert (acme.stop(), globex.stop()) == (143, 143)
    assert node.snapshot() == before
    assert root_on_node(acme.start()) == first
    acme.kill()
    wait_for(lambda: node.snapshot()["processes"] == before["processes"], "the tenant to die with its launcher")


@pytest.mark.parametrize("root", ["shared", pytest.param("overlay", marks=pytest.mark.heavy)])
def test_files_keep_their_owners_as_the_mode_is_turned_on_and_off(node, root):
    folders = "/var/lib/rancher /var/lib/kubelet"
    write = "umask 077; for d in %s; do cd $d; echo $0 > $0; mkdir $0.d; chown 1000:2000 $0.d; done" % folders
    show = "for d in %s; do cd $d; cat o*[^d]; stat -c %%n=%%u:%%g o*; done" % folders
    for name, toml in [("off1", ""), ("on2", ON), ("or3", "")]:
        tenant = node.tenant("acme", f"{toml}storage.root = '{root}'", ["bash", "-ec", f"{write}; {show}", name])
        assert tenant.start().wait() == 0
        assert tenant.launcher.stdout.split().count("off1") == 2
        assert {word.split("=")[1] for word in tenant.launcher.stdout.split() if "=" in word} == {"0:0", "1000:2000"}
    for directory in (DATA, f"{DATA}/.ranchshim/private/var/lib/kubelet"):
        assert [owner(node.path(f"{directory}/{name}")) for name in ("on2", "on2.d")] == [(0, 0), (1000, 2000)]
    assert "id_range" in recorded(node)


def test_the_tenant_can_do_what_a_node_must(node):
    tenant = node.tenant("acme", ON + "resources.memory = '64Mi'\nnetwork.publish.web = 80").start()
    inside = Inside(tenant)
    inside.listen("0.0.0.0", 80)
    node.outside.connect(node.address, inside.ports["web"])
    cgroup = "/sys/fs/cgroup" if node.cgroup_mode == "v2" else "/sys/fs/cgroup/pids"
    needs = [
        "touch /run/a /tmp/a /dev/shm/a /var/log/a && echo >> /etc/hosts && test -w /sys/fs/cgroup",
        "ip link add one type veth peer name two && echo 1 > /proc/sys/net/ipv4/ip_forward && hostname other",
        f"mkdir {cgroup}/pod && echo 50 > {cgroup}/pod/pids.max && echo 0 > {cgroup}/pod/cgroup.procs",
        "unshare --mount-proc true && unshare -mnpf --mount-proc mount -t sysfs sysfs /mnt",
        "grep -q ' /proc/sys/kernel/panic ' /proc/mounts && echo 10 > /proc/sys/kernel/panic",
        "grep -q 'MemTotal: *65536 kB' /proc/meminfo && cat /dev/kmsg && script -qec true /dev/null",
        "mount --bind /run /mnt && mount -o remount,bind,ro /mnt && umount /mnt",
    ]
    assert outcomes(tenant, needs) == needs
    piped = node.sh("ranchshim exec acme -- sh -c 'echo through > /dev/stdout' | cat")
    assert piped == "through\n"


@pytest.mark.heavy
def test_what_the_nodes_root_could_do_the_tenants_cannot(node):
    node.write("/srv/secret", "canary", 0o600)
    node.write("/srv/given/file", "canary")
    node.write("/var/lib/ranchshim/globex/data", "canary")
    limits = "resources.pids = 100\nstorage.mounts = [{ source = '/srv/given', target = '/mnt', read_only = true }]"
    powers = [
        "cat /srv/secret",
        "touch /etc/new",
        "test -w /proc/sys/kernel/core_pattern",
        "mknod /run/null c 1 3",
        "cat /proc/1/environ",
        "ls /proc/1/fd/0",
        "mount -o remount,bind,rw /mnt && touch /mnt/new",
        # In a mount namespace of its own, where init does not put the covers back.
        f"unshare -m sh -c 'umount /var/lib/rancher/.ranchshim && cat /var/lib/rancher/{RECORD}'",
        "unshare -m sh -c 'umount -l /var/lib/ranchshim && cat /var/lib/ranchshim/globex/data'",
    ]
    for toml, expected in [(ON, []), ("", powers)]:
        tenant = node.tenant("acme", toml + limits).start().wait_ready()
        assert outcomes(tenant, powers) == expected
        tenant.stop()


@pytest.mark.heavy
def test_beneath_its_proc_the_tenant_finds_no_process_of_the_node(node):
    tenant = node.tenant("acme", ON).start().wait_ready()
    names = tenant.sh("umount -l /proc; grep -h '' /proc/[0-9]*/comm || true").split()
    assert set(names) - {"sh", "grep"} == {"ranchshim-outer", "ranchshim-init", "sleep"}


@pytest.mark.heavy
def test_the_tenant_cannot_rename_its_own_record_away_from_another_mount_namespace(node):
    script = """if True:
        import errno, os
        from support import linux
        data = os.open("/var/lib/rancher", os.O_RDONLY)
        os.mkdir("plain", dir_fd=data)
        linux.unshare("mnt")
        linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        linux.mount("tmpfs", "/mnt", "tmpfs")
        linux.pivot_root("/mnt")
        for name in ("plain", ".ranchshim"):
            try:
                os.rename(name, name + ".moved", src_dir_fd=data, dst_dir_fd=data)
            except OSError as error:
                print(name, errno.errorcode[error.errno])
    """
    tenant = node.tenant("acme", ON, ["python3", "-c", script]).start(env={"PYTHONPATH": f"{places.NODE_SOURCE}/tests"})
    assert tenant.wait() == 0
    assert tenant.launcher.stdout == ".ranchshim EOVERFLOW\n"
    assert recorded(node)["name"] == "acme"


@pytest.mark.parametrize("by_bpf", [False, pytest.param(True, marks=pytest.mark.cgroups("hybrid"))])
def test_only_the_standard_devices_and_those_given_can_be_opened(node, by_bpf):
    """No driver has major 60, so the kernel says "No such device" to whoever gets past the filter."""
    if by_bpf:
        node.run("umount", "/sys/fs/cgroup/devices")
    node.path(DATA).mkdir(parents=True)
    for path, kind, numbers in [
        ("/dev/disk", stat.S_IFBLK, (60, 0)),
        (f"{DATA}/block", stat.S_IFBLK, (60, 1)),
        (f"{DATA}/other", stat.S_IFCHR, (60, 0)),
        (f"{DATA}/given", stat.S_IFCHR, (60, 1)),
        (f"{DATA}/null", stat.S_IFCHR, (1, 3)),
    ]:
        os.mknod(node.path(path), kind | 0o666, os.makedev(*numbers))
    toml = ON + f"storage.mounts = [{{ source = '{DATA}/given', target = '/dev/given' }}]"
    tenant = node.tenant("acme", toml, "ls /dev; cd /var/lib/rancher; cat block other given null 2>errors").start()
    tenant.wait()
    standard = "fd full kmsg mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero"
    assert set(tenant.launcher.stdout.split()) == {"given", *standard.split()}
    assert node.path(f"{DATA}/errors").read_text().splitlines() == [
        "cat: block: Operation not permitted",
        "cat: other: Operation not permitted",
        "cat: given: No such device or address",
    ]


@pytest.mark.heavy
def test_volumes_are_mapped_and_mount_points_get_the_owner_of_their_place(node):
    node.write("/srv/tls/key", "secret\n", 0o600)
    node.write("/opt/on-overlayfs/public", "public\n")
    toml = """storage.mounts = [
        { source = '/srv/tls', target = '/var/lib/rancher/deep/tls' },
        { source = '/srv/tls/key', target = '/run/deep/key', read_only = true },
        { source = '/opt/on-overlayfs', target = '/opt/deep/other', read_only = true }]"""
    script = "cat /run/deep/key /opt/deep/other/public; cd /var/lib/rancher/deep; touch new tls/new /run/deep/new"
    tenant = node.tenant("acme", ON + toml, ["sh", "-ec", script]).start()
    assert tenant.wait() == 0
    assert tenant.launcher.stdout.split() == ["secret", "public"]
    assert {owner(node.path(path)) for path in ("/srv/tls/new", f"{DATA}/deep", "/opt/deep")} == {(0, 0)}


@pytest.mark.heavy
@pytest.mark.parametrize(
    "toml, message",
    [
        ("storage.data_dir = '/srv/ram/acme'", "of /srv/ram/acme into a user namespace: this kernel has no idmapped"),
        ("storage.mounts = [{ source = '/srv/ram', target = '/mnt' }]", "no idmapped mounts for ramfs"),
        ("storage.mounts = [{ source = '/dev/disk', target = '/dev/disk' }]", "the block device /dev/disk"),
    ],
)
def test_what_cannot_be_confined_is_refused_with_the_reason(node, toml, message):
    node.sh("mkdir /srv/ram; mount -t ramfs ram /srv/ram; mknod /dev/disk b 60 0")
    before = node.snapshot()
    tenant = node.tenant("acme", ON + toml, "echo ran").start()
    assert (tenant.wait(), tenant.launcher.stdout) == (125, "")
    assert message in tenant.output and "security.user_namespace" in tenant.output
    assert node.snapshot() == before


@pytest.mark.heavy
def test_a_kernel_without_idmapped_mounts_is_refused(node):
    tenant = node.tenant("acme", ON)
    older_kernel = ["strace", "-fo/dev/null", "--inject=mount_setattr:error=ENOSYS"]
    result = node.run(*older_kernel, "ranchshim", "run", "-c", tenant.file, "--", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (125, "")
    assert "use Linux 5.12 or later" in result.stderr


@pytest.mark.heavy
def test_a_range_is_never_a_neighbours_nor_one_of_etc_subuid(node):
    last = 0x7FFE0000 - SIZE
    node.write("/etc/subuid", f"someone:100000:{last - SIZE - 100000}\n")
    roots = set()
    for name in ("acme", "globex"):
        tenant = node.tenant(name, ON).start()
        roots.add(root_on_node(tenant))
        tenant.stop()
    assert roots == {last - SIZE, last}
    third = node.tenant("initech", ON).start()
    assert third.wait() == 125 and "have them all" in third.output


@pytest.mark.heavy
def test_a_copy_of_a_running_tenant_gets_another_range_and_says_so(node):
    first = root_on_node(node.tenant("acme", ON).start())
    node.write(f"/srv/copy/{RECORD}", json.dumps(recorded(node) | {"address": "198.19.0.1", "port_range": None}))
    copy = node.tenant("copy", ON + "storage.data_dir = '/srv/copy'").start()
    assert root_on_node(copy) != first
    assert f"the recorded ids {first}-" in copy.output


@pytest.mark.heavy
def test_a_record_that_names_the_nodes_own_ids_is_refused(node):
    tenant = node.tenant("acme", ON, "true")
    assert tenant.start().wait() == 0
    node.write(f"{DATA}/{RECORD}", json.dumps(recorded(node) | {"id_range": "0-65535"}))
    assert tenant.start().wait() == 125
    assert "is damaged" in tenant.output


@pytest.mark.heavy
def test_the_nodes_users_are_kept_from_the_tenants_setuid_programs_or_the_operator_is_told(node):
    tenant = node.tenant("acme", ON, "true")
    assert tenant.start().wait() == 0 and "setuid" not in tenant.output
    assert node.run("ls", DATA, user=65534, check=False).returncode != 0
    node.run("ranchshim", "check", tenant.file, user=65534)
    assert tenant.start("--data-dir", "/srv/open").wait() == 0
    assert "users can reach /srv/open" in tenant.output


@pytest.mark.heavy
def test_the_nodes_users_are_kept_from_a_restored_copy_that_has_never_been_started(node):
    assert node.tenant("acme", ON, "true").start().wait() == 0
    node.run("ranchshim", "backup", "--to", "/srv/backup")
    node.sh("rm -r /var/lib/ranchshim")
    node.run("ranchshim", "restore", "copy", "--from", "/srv/backup")
    assert node.run("ls", "/var/lib/ranchshim/copy", user=65534, check=False).returncode != 0
    elsewhere = node.run("ranchshim", "restore", "other", "--from", "/srv/backup", "--data-dir", "/srv/open")
    assert "users can reach /srv/open" in elsewhere.stderr


@pytest.mark.heavy
def test_the_tenants_root_owns_its_namespace_so_that_its_quotas_are_not_the_real_roots(node):
    tenant = node.tenant("acme", ON).start().wait_ready()
    owner = bytearray(4)
    with node.path(f"/proc/{tenant.status()['pid']}/ns/user").open() as namespace:
        fcntl.ioctl(namespace, NS_GET_OWNER_UID, owner)
    assert int.from_bytes(owner, sys.byteorder) == int(tenant.sh("cat /proc/self/uid_map").split()[1])


@pytest.mark.heavy
def test_the_deny_list_and_dropped_capabilities_hold_there_too(node):
    tenant = node.tenant("acme", ON + "security.drop_capabilities = ['ALL']").start().wait_ready()
    assert "TIOCSTI EPERM" in tenant.sh(f"{places.NODE_BUILD}/tests/denied-calls native")
    assert tenant.sh("grep -h CapBnd /proc/2/status /proc/self/status").split() == ["CapBnd:", "0" * 16] * 2


@pytest.mark.heavy
def test_in_place_in_a_container_it_runs_on_the_existing_volume(node):
    container = node.container(volumes={"/var/lib/rancher": "/srv/volume"})
    node.write("/srv/volume/old", "kept\n", 0o600)
    tenant = container.tenant("acme", ON, "cp /var/lib/rancher/old /var/lib/rancher/new; echo up > /dev/stdout")
    assert tenant.start(stdout=subprocess.PIPE).wait() == 0
    assert tenant.launcher.popen.stdout.read() == b"up\n"
    assert owner(node.path("/srv/volume/new")) == (0, 0)


def test_no_packet_slips_out_between_a_killed_launchers_rules_and_its_tenants_end(node):
    before = node.snapshot()
    tenant = node.tenant("acme", f"{ON}network.allow_node_ports = [7001]").start()
    # This keeps the namespace, and so the link, as a process that is slow to die would.
    inside = Inside(tenant)
    forbidden, allowed = (udp(node, node.address, port) for port in (7000, 7001))
    client = udp(inside)
    client.sendto(b"before", (node.address, 7001))
    assert allowed.recv(10) == b"before"

    tenant.kill()
    wait_for(lambda: not nft(node, "list ruleset"), "the rules to go")
    with suppress(OSError):
        client.sendto(b"after", (node.address, 7000))

    udp(node).sendto(b"control", (node.address, 7000))
    assert forbidden.recv(10) == b"control"
    client.close()
    inside.close()
    tenant.start().wait_ready().stop()
    wait_for(lambda: node.snapshot() == before)
