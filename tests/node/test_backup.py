"""What a backup holds, and what comes back from it."""

import json
import os
import pty
import socket
import stat
import struct
import subprocess

import pytest

from support import places
from support.backups import ARCHIVE, DATA, members, picture, refused, stopped_tenant

pytestmark = pytest.mark.heavy

MIB = 1 << 20
# user::rwx user:1234:r-- group::r-x mask::r-x other::---
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 7, -1, 2, 4, 1234, 4, 5, -1, 16, 5, -1, 32, 0, -1)
NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
SPARSE = {"holes-é": (0, 5 * MIB), "only-a-hole": (), "late": (16 * MIB - 4,)}


def furnish(top):
    """Every kind of file and attribute that a volume can hold."""
    server = top / "k3s/server"
    server.mkdir(parents=True)
    (server / "token").write_text("K10::server:secret\n")
    (server / "token").chmod(0o600)
    (server / "db").write_bytes(os.urandom(3 * MIB))
    (server / "etcd").symlink_to("/var/lib/rancher/management-state/etcd")
    (top / "relative").symlink_to("k3s/../nowhere")
    os.lchown(top / "relative", 7, 8)
    os.setxattr(top / "relative", "trusted.on-link", b"1", follow_symlinks=False)
    os.link(server / "token", top / "a-second-name")
    os.link(server / "token", top / "third-é")
    os.link(top / "relative", top / "relative-too", follow_symlinks=False)
    (top / "setuid").write_text("program")
    os.chown(top / "setuid", 4_000_000_000, 3_000_000)
    (top / "setuid").chmod(0o6755)
    os.setxattr(top / "setuid", "security.capability", NET_RAW)
    for key, value in {"user.binary": b"\0\xff\n=", "user.empty": b"", "user.é %41=": b"odd"}.items():
        os.setxattr(server / "db", key, value)
    (top / "shared").mkdir()
    (top / "shared/without-acl").touch()
    os.setxattr(top / "shared", "system.posix_acl_access", ACL)
    os.setxattr(top / "shared", "system.posix_acl_default", ACL)
    (top / "closed/empty").mkdir(parents=True)
    (top / "closed").chmod(0)
    for name in ("new\nline", "back\\slash", "café", os.fsdecode(b"latin-\xe9"), "-dash", " space ", "n" * 255):
        (top / name).write_bytes(os.fsencode(name))
    (top / "long-link").symlink_to("é/" * 300)
    os.utime(top / "café", ns=(0, -1_500_000_000))
    os.utime(top / "-dash", ns=(0, 10**19 + 7))
    os.mkfifo(top / "fifo")
    os.mknod(top / "null", stat.S_IFCHR | 0o640, os.makedev(1, 3))
    for name, offsets in SPARSE.items():
        with open(top / name, "wb") as file:
            file.truncate(16 * MIB)
            for offset in offsets:
                os.pwrite(file.fileno(), b"data", offset)
    os.chown(top, 0, 1000)
    top.chmod(0o2750)
    os.setxattr(top, "user.top", b"1")


def test_every_kind_of_file_comes_back_on_another_node_with_all_its_attributes(make_node):
    first, second = make_node(), make_node()
    tenant = stopped_tenant(first, "echo secret >/etc/rancher/node/password")
    furnish(first.path(DATA))
    first.run("ranchshim", "backup", "--to", ARCHIVE)
    second.path(ARCHIVE).write_bytes(first.path(ARCHIVE).read_bytes())
    second.sh(f"umask 077; ranchshim restore --from {ARCHIVE}")
    assert picture(second.path(DATA)) == picture(first.path(DATA))
    assert [name for name in SPARSE if second.path(f"{DATA}/{name}").stat().st_blocks * 512 > MIB] == []
    again = stopped_tenant(second, "cat /etc/rancher/node/password; hostname -I")
    assert again.launcher.stdout.split() == ["secret", tenant.status()["address"]]


def test_plain_tar_unpacks_a_backup_and_sha256sum_checks_it(node):
    stopped_tenant(node)
    furnish(node.path(DATA))
    node.sh(f"umask 0; ranchshim backup acme --to {ARCHIVE}")
    assert stat.S_IMODE(node.path(ARCHIVE).stat().st_mode) == 0o600
    assert os.listdir(node.path("/srv")) == ["acme.tar.zst"]
    checked = node.sh(
        f"cd /tmp; tar -xf {ARCHIVE} --xattrs --xattrs-include='*'; cat manifest/*.sha256 | sha256sum --check --strict"
    )
    assert "data/k3s/server/db: OK" in checked and "data/.ranchshim/identity.json: OK" in checked
    assert json.loads(node.path("/tmp/manifest/backup.json").read_text())["format"] == 1
    # GNU tar spells odd attribute names, and times before 1970, in its own way.
    odd = ("k3s/server/db", "café")
    assert picture(node.path("/tmp/data"), odd) == picture(node.path(DATA), odd)


def test_what_a_start_rebuilds_is_left_out_and_nothing_else(node):
    rebuilt = [
        "k3s/agent/containerd/blob",
        "rke2/agent/containerd/blob",
        "k3s.log",
        "k3s-2024-01-02T03-04-05.678.log.gz",
    ]
    kept = ["k3s/agent/images/airgap.tar", "k3s/storage/app/k3s.log", "k3s-notes.log", "k3s/agent/containerd.txt"]
    stopped_tenant(node, "echo x | tee /var/log/left-out /tmp/left-out /var/lib/kubelet/kept")
    for name in rebuilt + kept:
        node.write(f"{DATA}/{name}", "x")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(node.path(f"{DATA}/socket")))
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    files = {info.name[5:] for info, _ in members(node.path(ARCHIVE)) if info.name[:5] == "data/" and not info.isdir()}
    assert {name for name in files if not name.startswith(".ranchshim/") or "/private/" in name} == {
        *kept,
        ".ranchshim/private/var/lib/kubelet/kept",
    }
    assert not [name for name in files if "left-out" in name or name.endswith("/lock")]


def test_a_volume_mounted_inside_the_data_is_backed_up_but_never_replaced(node):
    stopped_tenant(node, "mkdir etcd")
    node.sh(f"mount -t tmpfs fast {DATA}/etcd; echo keys >{DATA}/etcd/db; ranchshim backup --to {ARCHIVE}")
    assert {info.name: content for info, content in members(node.path(ARCHIVE))}["data/etcd/db"] == b"keys\n"
    assert f"{DATA}/etcd is a mount point" in refused(node, "restore", "--from", ARCHIVE, "--replace")


def test_a_manifest_of_many_lists_verifies(node):
    stopped_tenant(node)
    folder = node.path(DATA).joinpath(*["d" * 250] * 12)
    folder.mkdir(parents=True)
    for number in range(800):
        (folder / str(number)).write_text(str(number))
    node.sh(f"ranchshim backup --to {ARCHIVE}; ranchshim restore --from {ARCHIVE} --data-dir /srv/copy")
    assert "manifest/000003.sha256" in node.sh(f"tar -tf {ARCHIVE} --exclude data")
    assert picture(node.path("/srv/copy")) == picture(node.path(DATA))


def test_a_pipe_restores_under_another_name_with_the_same_identity_and_a_warning(node):
    toml = "[network]\nport_range = '21000-21029'\npublish = { web = 80 }"
    script = "cat /etc/machine-id; hostname; hostname -I"
    original = stopped_tenant(node, script, toml=toml)
    said = node.run("bash", "-o", "pipefail", "-c", "ranchshim backup acme --to - | ranchshim restore copy --from -")
    assert f'with "acme": both claim the address {original.status()["address"]}' in said.stderr
    assert "21000-21029" in said.stderr and f"port {original.host_port('web')} (web)" in said.stderr
    assert stopped_tenant(node, script, "copy", toml).launcher.stdout == original.launcher.stdout
    node.tenant("acme", toml).start().wait_ready()
    copy = node.tenant("copy", toml).start()
    assert copy.wait() == 125 and '"acme"' in copy.output


def test_existing_data_goes_only_with_replace_and_then_all_of_it(node):
    stopped_tenant(node, "echo old >file")
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    backed_up = picture(node.path(DATA), (".ranchshim/exits.json",))
    stopped_tenant(node, "echo new >file; touch extra /var/lib/kubelet/extra")
    before = picture(node.path(DATA))
    assert "--replace" in refused(node, "restore", "--from", ARCHIVE)
    assert 'holds tenant "acme"' in refused(node, "restore", "b", "--from", ARCHIVE, "--data-dir", DATA, "--replace")
    assert picture(node.path(DATA)) == before
    node.run("ranchshim", "restore", "--from", ARCHIVE, "--replace")
    assert picture(node.path(DATA), (".ranchshim/exits.json",)) == backed_up


def test_a_restore_works_on_a_mount_point_and_is_then_found_by_name(node):
    stopped_tenant(node, "echo kept >file")
    node.sh(f"ranchshim backup --to {ARCHIVE}; ranchshim remove acme --yes")
    node.sh("mkdir /srv/volume; mount -t tmpfs volume /srv/volume; mkdir /srv/volume/lost+found")
    node.run("ranchshim", "restore", "--from", ARCHIVE, "--data-dir", "/srv/volume")
    node.write("/srv/volume/file", "changed")
    node.run("ranchshim", "restore", "acme", "--from", ARCHIVE, "--replace")
    assert node.sh("mountpoint -q /srv/volume; cd /srv/volume; ls; cat file").split() == ["file", "lost+found", "kept"]


def test_data_in_place_goes_back_there_but_is_replaced_only_by_naming_it(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    node.sh(f"ranchshim run -- touch /var/lib/rancher/file; ranchshim backup --to {ARCHIVE}")
    assert "say so: --data-dir /var/lib/rancher" in refused(node, "restore", "--from", ARCHIVE, "--replace")
    node.sh(f"rm -r /var/lib/rancher; ranchshim restore --from {ARCHIVE}; test -e /var/lib/rancher/file")


def test_a_restore_replaces_folders_that_came_with_an_overlays_image(node):
    stopped_tenant(node, "touch file")
    node.sh(
        f"ranchshim backup --to {ARCHIVE}; cd /srv; mkdir -p lower/folder/inner upper work merged;"
        "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=off image merged"
    )
    assert "--replace" in refused(node, "restore", "--from", ARCHIVE, "--data-dir", "/srv/merged")
    assert os.listdir(node.path("/srv/merged")) == ["folder"]
    node.run("ranchshim", "restore", "--from", ARCHIVE, "--data-dir", "/srv/merged", "--replace")
    assert sorted(os.listdir(node.path("/srv/merged"))) == [".ranchshim", "file"]


def test_dangerous_places_are_refused(node):
    stopped_tenant(node)
    node.sh(f"ranchshim backup --to {ARCHIVE}; cp {ARCHIVE} {DATA}/inside; mkfifo /srv/fifo")
    before = picture(node.path(DATA))
    assert "inside the data directory" in refused(node, "backup", "--to", f"{DATA}/new")
    assert "not a regular file" in refused(node, "backup", "--to", "/srv/fifo")
    assert "names no file" in refused(node, "backup", "--to", "/srv/missing/")
    assert "move the backup out" in refused(node, "restore", "--from", f"{DATA}/inside", "--replace")
    assert "belongs to the system" in refused(node, "restore", "--from", ARCHIVE, "--data-dir", "/var/log", "--replace")
    assert "inside another tenant's" in refused(node, "restore", "b", "--from", ARCHIVE, "--data-dir", f"{DATA}/b")
    assert "not a tenant name" in refused(node, "restore", "../b", "--from", ARCHIVE)
    assert picture(node.path(DATA)) == before


def on_a_terminal(node, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        process = node.spawn("ranchshim", *arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        try:
            while piece := screen.read(4096):
                shown += piece
        except OSError:
            pass
    return process.wait(), shown.decode()


def test_a_terminal_gets_a_progress_bar_and_never_the_archive(node):
    stopped_tenant(node, "head -c 2M /dev/urandom >file")
    assert "\r" not in node.sh(f"ranchshim backup --to {ARCHIVE} 2>&1 | cat -v").replace("^M", "\r")
    for command in (("backup", "--to", ARCHIVE), ("restore", "--from", ARCHIVE, "--replace")):
        status, shown = on_a_terminal(node, *command)
        assert status == 0 and "\r[" in shown and "of 2.0 MiB" in shown, shown
    for command in (("backup", "--to", "-"), ("restore", "--from", "-")):
        status, shown = on_a_terminal(node, *command)
        assert status == 1 and "is a terminal" in shown


@pytest.mark.unsanitized
def test_a_gibibyte_goes_out_and_back_in_under_64_mib(node):
    stopped_tenant(node)
    # Random, and longer than zstd's window, so that every buffer fills.
    block = os.urandom(16 * MIB)
    with open(node.path(f"{DATA}/large"), "wb") as file:
        for _ in range(64):
            file.write(block)
    node.run(
        *("bash", "-o", "pipefail", "-c"),
        "/usr/bin/time -f %M -o /tmp/backup ranchshim backup acme --to - |"
        "/usr/bin/time -f %M -o /tmp/restore ranchshim restore copy --from -",
        timeout=600,
    )
    node.run("cmp", f"{DATA}/large", "/var/lib/ranchshim/copy/large")
    assert max(int(node.path(f"/tmp/{name}").read_text()) for name in ("backup", "restore")) < 64 << 10


def test_the_launcher_does_not_link_libarchive_and_says_so_if_its_companion_is_missing(node):
    libraries = {
        name: subprocess.check_output(["ldd", places.BUILD / name]) for name in ("ranchshim", "ranchshim-backup")
    }
    assert b"libarchive" not in libraries["ranchshim"] and b"libarchive" in libraries["ranchshim-backup"]
    node.sh(f"cp {places.NODE_BUILD}/ranchshim /srv/")
    result = node.run("/srv/ranchshim", "backup", "--to", "-", check=False)
    assert result.returncode == 1 and "cannot run /srv/ranchshim-backup" in result.stderr
