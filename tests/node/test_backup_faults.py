"""Bad archives, full disks, kills and planted symlinks: nothing is lost, and nothing outside is touched."""

import collections
import copy
import os
import re
import signal
import subprocess
import tarfile

import pytest

from support.backups import ARCHIVE, DATA, member, picture, refused, repack, stopped_tenant
from support.canary import Canary

pytestmark = pytest.mark.heavy

RESTORE = ("restore", "acme", "--from", ARCHIVE, "--replace")
CANARY = "/srv/canary"


@pytest.fixture
def archive(node):
    """A backup of acme, whose data has changed since."""
    stopped_tenant(node, "mkdir a; echo backed-up | tee a/file b; head -c 200k /dev/urandom >noise")
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    node.sh(f"cd {DATA}; echo since | tee a/file b c; rm noise")
    return node.path(ARCHIVE)


@pytest.fixture
def canary(node):
    node.write(f"{CANARY}/file", "outside")
    with Canary(node.path(CANARY)):
        yield


def assert_refused_without_a_trace(node, reason):
    before = picture(node.path(DATA))
    assert re.search(reason, said := refused(node, *RESTORE)), said
    assert picture(node.path(DATA)) == before
    refused(node, "restore", "fresh", "--from", ARCHIVE)
    assert os.listdir(node.path("/var/lib/ranchshim")) == ["acme"]


def test_a_truncated_or_damaged_file_is_refused(node, archive):
    whole = archive.read_bytes()
    for size in (0, 3, 100, len(whole) // 2, len(whole) - 5, len(whole) - 1):
        archive.write_bytes(whole[:size])
        assert_refused_without_a_trace(node, "it is truncated" if size else "it is empty")
    for at in (len(whole) // 2, len(whole) - 1):
        archive.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert_refused_without_a_trace(node, "it is damaged|has been altered")
    archive.write_bytes(whole + b"trailing rubbish")
    assert_refused_without_a_trace(node, "it is damaged")


def test_a_foreign_file_is_refused(node, archive):
    for command in ("echo some plain text", "echo text | zstd", f"tar -cz {DATA}/a", f"tar -c --zstd {DATA}/a"):
        node.sh(f"{command} >{ARCHIVE}")
        assert_refused_without_a_trace(node, "it is not a ranchshim backup")


def index_of(entries, name):
    return [info.name for info, _ in entries].index(name)


def replace_in(name, old, new):
    def change(entries):
        info, content = entries[index_of(entries, name)]
        assert old in content
        entries[index_of(entries, name)] = (info, content.replace(old, new))

    return change


def set_field(name, field, value):
    return lambda entries: setattr(entries[index_of(entries, name)][0], field, value)


def drop(name):
    return lambda entries: entries.pop(index_of(entries, name))


def insert(*planted):
    def change(entries):
        at = index_of(entries, "data/b")
        entries[at:at] = copy.deepcopy(planted)

    return change


def try_each(node, archive, cases):
    whole = archive.read_bytes()
    for change, reason in cases:
        repack(archive, change)
        assert_refused_without_a_trace(node, reason)
        archive.write_bytes(whole)
    # So it was each change that was refused, and not the repacking.
    repack(archive, lambda _: None)
    node.run("ranchshim", *RESTORE)


def test_a_well_formed_archive_that_was_altered_is_refused(node, archive):
    cases = [
        (replace_in("data/a/file", b"backed", b"hacked"), "data/a/file does not match the manifest"),
        (set_field("data/b", "mode", 0o4755), "do not match its seal"),
        (set_field("data/a", "uid", 5), "do not match its seal"),
        (replace_in("manifest/backup.json", b'"acme"', b'"evil"'), "do not match its seal"),
        (replace_in("manifest/backup.json", b'"acme"', b'"../x"'), "backup.json is damaged"),
        (replace_in("manifest/backup.json", b'"format": 1', b'"format": 2'), "has format 2.*\n.*newer ranchshim"),
        (drop("data/noise"), "a file of its manifest is missing"),
        (drop("manifest/000001.sha256"), "does not match the manifest"),
        (drop("manifest/seal.json"), "it is truncated"),
        (insert(member("data/added")), "data/added does not match the manifest"),
        (insert(member("data/added", tarfile.SYMTYPE, "b")), "do not match its seal"),
        (lambda entries: entries.append(member("data/late")), "comes after its seal"),
    ]
    try_each(node, archive, cases)


def test_no_path_or_link_in_an_archive_leads_outside(node, archive, canary):
    to_folder = member("data/link", tarfile.SYMTYPE, CANARY)
    to_file = member("data/link", tarfile.SYMTYPE, f"{CANARY}/file")
    cases = [
        (insert(member(f"{CANARY}/file")), "leaves the data directory"),
        (insert(member(f"data/{'../' * 10}{CANARY[1:]}/file")), "leaves the data directory"),
        (insert(member("data/..", tarfile.DIRTYPE)), "leaves the data directory"),
        (insert(to_folder, member("data/link/file")), "does not lie in a folder"),
        (insert(to_folder, member("data/link", tarfile.DIRTYPE)), "data/link twice"),
        (insert(to_file, member("data/link")), "data/link twice"),
        (insert(member("data/hard", tarfile.LNKTYPE, f"{CANARY}/file")), "leaves the data directory"),
        (insert(to_folder, member("data/hard", tarfile.LNKTYPE, "data/link/file")), "is a symlink"),
        (insert(to_file, member("data/hard", tarfile.LNKTYPE, "data/link")), "do not match its seal"),
        (insert(member("data/.ranchshim/lock")), "which no backup does"),
        (insert(member("\x1b[2J\nranchshim: forged")), re.escape(r"\x1b[2J\x0aranchshim: forged leaves")),
    ]
    try_each(node, archive, cases)


def test_symlinks_in_the_data_are_backed_up_and_replaced_as_links(node, canary):
    stopped_tenant(node, f"ln -s {CANARY} folder; ln -s {CANARY}/file file; mkdir a; ln -s {CANARY} a/deep")
    node.sh(f"ln -s {CANARY}/file {ARCHIVE}.partial; ln -s {CANARY}/file /srv/link")
    assert "not a regular file" in refused(node, "backup", "--to", "/srv/link")
    assert "inside the data directory" in refused(node, "backup", "--to", f"{DATA}/folder/file")
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    backed_up = picture(node.path(DATA))
    node.sh(f"cd {DATA}; rm -r a; ln -s {CANARY} a")
    node.run("ranchshim", *RESTORE)
    assert picture(node.path(DATA)) == backed_up


@pytest.mark.parametrize(
    "path",
    ["", "/lock", "/identity.json", "/private", "/restore"]
    + [f"/restore/{step}" for step in ("unpacking", "verified", "arriving", "old")],
)
def test_a_symlink_at_one_of_ranchshims_own_paths_is_never_followed(node, archive, canary, path):
    link = f"{DATA}/.ranchshim{path}"
    target = f"{CANARY}/file" if path in ("/lock", "/identity.json") else CANARY
    for command in (("backup", "acme", "--to", "/srv/other"), ("certs", "acme"), RESTORE):
        node.sh(f"rm -rf {link}; mkdir -p $(dirname {link}); ln -s {target} {link}")
        result = node.run("ranchshim", *command, "--data-dir", DATA, check=False)
        assert result.returncode == 0 or "is a symlink" in result.stdout + result.stderr, result


def test_a_full_disk_fails_a_backup_and_keeps_the_last_one(node, archive):
    node.sh("mkdir /srv/small; mount -t tmpfs -o size=1m small /srv/small; ranchshim backup --to /srv/small/last")
    last = node.path("/srv/small/last").read_bytes()
    node.path(f"{DATA}/large").write_bytes(os.urandom(2 << 20))
    assert "No space left on device\n  hint: make room" in refused(node, "backup", "--to", "/srv/small/last")
    assert os.listdir(node.path("/srv/small")) == ["last"]
    assert node.path("/srv/small/last").read_bytes() == last


def test_a_full_disk_fails_a_restore_and_keeps_the_old_data(node, archive):
    node.sh("mkdir /srv/small; mount -t tmpfs -o size=300k small /srv/small")
    node.run("ranchshim", *RESTORE, "--data-dir", "/srv/small")
    before = picture(node.path("/srv/small"))
    said = refused(node, *RESTORE, "--data-dir", "/srv/small")
    assert "No space left on device\n  hint: the old data is untouched" in said
    assert picture(node.path("/srv/small")) == before


def under_strace(node, *options, command):
    program = "/opt/test/build/ranchshim-backup"
    return node.run("strace", "-o", "/tmp/trace", *options, program, *command, check=False)


@pytest.mark.parametrize("name, left", [("KILL", ["acme.tar.zst.partial"]), ("TERM", []), ("INT", [])])
def test_a_killed_backup_keeps_the_last_one_and_the_next_tidies_up(node, archive, name, left):
    last = archive.read_bytes()
    killed = under_strace(node, f"--inject=fsync:signal={name}:when=1", command=("backup", "--to", ARCHIVE))
    assert killed.returncode in (-signal.SIGKILL, 128 + signal.Signals[f"SIG{name}"])
    assert archive.read_bytes() == last
    assert sorted(os.listdir(node.path("/srv"))) == ["acme.tar.zst", *left]
    node.run("ranchshim", "backup", "--to", ARCHIVE)
    assert os.listdir(node.path("/srv")) == ["acme.tar.zst"]


def test_a_file_that_changes_during_the_copy_fails_the_backup(node):
    stopped_tenant(node, "head -c 64M /dev/urandom >db")
    backup = node.spawn("ranchshim", "backup", "--to", "-", stdout=subprocess.PIPE)
    backup.popen.stdout.read(1 << 20)
    node.sh(f"echo more >>{DATA}/db")
    backup.popen.stdout.read()
    assert backup.wait() == 1 and f"{DATA}/db: it changed while it was read" in backup.stderr


def kill_points(node):
    """Every call by which a whole restore changes a name or an owner, and its sync."""
    under_strace(node, "--trace=mkdirat,renameat,unlinkat,syncfs,fchown,ftruncate", command=RESTORE)
    counts = collections.Counter()
    for call, result in re.findall(r"^(\w+)\(.* = (-?\d+)", node.path("/tmp/trace").read_text(), re.M):
        counts[call] += 1
        if result == "0":
            yield call, counts[call]


def test_after_a_kill_at_any_step_of_a_restore_the_tenant_starts_on_the_old_data_or_the_new(node, archive):
    reset = f"rm -rf {DATA}; cp -a /srv/old {DATA}"
    look = "cat a/file b; ls; hostname"
    node.sh(f"""sed -i 's/"hostname": "acme"/"hostname": "renamed"/' {DATA}/.ranchshim/identity.json""")
    node.sh(f"cp -a {DATA} /srv/old")
    outcomes = collections.Counter()
    for call, number in list(kill_points(node)):
        node.sh(reset)
        killed = under_strace(node, f"--inject={call}:signal=KILL:when={number}", command=RESTORE)
        assert killed.returncode == -signal.SIGKILL, (call, number)
        outcomes[" ".join(stopped_tenant(node, look).launcher.stdout.split())] += 1
        assert not node.path(f"{DATA}/.ranchshim/restore").exists()
    assert set(outcomes) == {"since since a b c renamed", "backed-up backed-up a b noise acme"}


@pytest.mark.parametrize("command", [("certs",), ("backup", "--to", "/srv/next"), RESTORE[:-1]], ids=lambda c: c[0])
def test_the_next_command_finishes_a_swap_that_an_error_cut_short(node, archive, command):
    failed = under_strace(node, "--inject=renameat:error=EIO:when=4", command=RESTORE)
    assert failed.returncode == 1 and "is unfinished" in failed.stderr
    assert not node.path(f"{DATA}/a").exists()
    node.run("ranchshim", *command, check=False)
    assert node.sh(f"cd {DATA}; cat a/file; ls").split() == ["backed-up", "a", "b", "noise"]


def test_a_tenant_does_not_start_empty_after_its_first_restore_was_killed(node, archive):
    node.run("ranchshim", "remove", "acme", "--yes")
    under_strace(node, "--inject=syncfs:signal=KILL", command=RESTORE)
    tenant = node.tenant("acme", "", "cat /var/lib/rancher/b")
    assert tenant.start().wait() == 125 and "was cut short" in tenant.output
    node.run("ranchshim", "restore", "--from", ARCHIVE)
    assert tenant.start().wait() == 0 and tenant.launcher.stdout == "backed-up\n"
