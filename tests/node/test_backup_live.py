"""Backups of a tenant that keeps running, and keeping a directory of them."""

import os
import re
import socket

import pytest

from support import writers
from support.backups import ARCHIVE, DATA, members, refused, stopped_tenant
from support.profiles import idle_tenant, scripted_tenant
from support.supervision import LISTEN, metrics
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

HASH = "0123456789abcdef" * 4


def names_in(node):
    return {info.name for info, _ in members(node.path(ARCHIVE))}


@pytest.mark.parametrize("datastore", ["sqlite", "etcd"])
def test_every_backup_under_constant_writes_has_all_that_was_acknowledged_before_it(node, datastore):
    node.write("/srv/shared/writer.py", writers.SCRIPTS[datastore])
    tenant = scripted_tenant(node, "k3s", "exec /usr/bin/python3 /srv/shared/writer.py", writers.MOUNT)
    init = tenant.start().wait_ready().status()["pid"]
    counts = [0]
    for number in range(5):
        counts.append(wait_for(lambda: (count := writers.acknowledged(node)) > counts[-1] + 200 and count))
        node.run("ranchshim", "backup", "--to", f"/srv/{number}.tar.zst")
    assert tenant.status()["pid"] == init and tenant.status()["last_exit"] is None
    tenant.stop()

    for number, count in enumerate(counts[1:]):
        node.run("ranchshim", "restore", "--from", f"/srv/{number}.tar.zst", "--replace")
        assert writers.stored_writes(node, datastore, DATA) >= set(range(1, count + 1))


def test_the_datastores_files_are_all_from_one_moment_wherever_links_lead(node):
    # The first file is never behind the second, and never two steps ahead. A large one lies between them.
    script = """
        cd /var/lib/rancher; mkdir -p management-state/etcd/member k3s/server/db
        ln -s /var/lib/rancher/management-state/etcd k3s/server/db/etcd
        cd management-state/etcd/member; head -c 20M /dev/urandom >m; echo writing
        while :; do echo -n x >>a; echo -n x >>z; done"""
    scripted_tenant(node, "rancher", script).start().wait_ready().launcher.wait_output("writing")

    node.run("ranchshim", "backup", "--to", ARCHIVE)

    sizes = {info.name.rpartition("/")[2]: info.size for info, _ in members(node.path(ARCHIVE))}
    assert sizes["z"] > 0 and sizes["a"] - sizes["z"] in (0, 1)


def test_other_files_that_change_or_vanish_fail_no_backup_and_are_named(node):
    script = """
        cd /var/lib/rancher; head -c 30M /dev/urandom >busy; echo writing
        while :; do echo more >>busy; mkdir -p d/e; touch d/e/{1..20}; rm -r d; ln -s /etc d; rm d; done"""
    scripted_tenant(node, "k3s", script).start().wait_ready().launcher.wait_output("writing")

    said = "".join(node.run("ranchshim", "backup", "--to", ARCHIVE).stderr for _ in range(5))

    assert "data/busy" in said and "may be torn" in said
    node.run("ranchshim", "restore", "copy", "--from", ARCHIVE)
    assert not node.path("/var/lib/ranchshim/copy/.ranchshim/running").exists()


def test_a_link_in_the_datastore_brings_no_file_of_the_nodes_into_the_backup(node):
    node.write("/srv/secret", "canary")
    script = "mkdir -p /var/lib/rancher/k3s/server/db/etcd; cd /var/lib/rancher/k3s/server/db; ln -s /srv/secret state.db-wal"
    scripted_tenant(
        node, "k3s", f"{script}; ln -s /srv etcd/x; echo made; exec sleep infinity"
    ).start().launcher.wait_output("made")

    node.run("ranchshim", "backup", "--to", ARCHIVE)

    assert not any(b"canary" in content for _, content in members(node.path(ARCHIVE)))


def freeze(node):
    """Asks as a backup does, and then does nothing."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(str(node.path("/run/ranchshim/tenants/acme/control")))
    connection.send(b"19\0")
    assert connection.recv(100) == b"8\0"
    return connection


@pytest.mark.parametrize("end", ["silence", "death", "stop", "launcher killed"])
def test_a_pause_never_outlasts_its_backup_and_fails_no_check(node, end):
    toml = "health = { check = ['true'], period = '50ms', timeout = '3s', failures = 1 }"
    node.write(f"{DATA}/k3s/server/db/state.db", "")
    idle_tenant(node, "k3s")
    script = "exec flock /var/lib/rancher/k3s/server/db/state.db sleep infinity"
    tenant = node.tenant("acme", f"profile = 'k3s'\n{toml}", script).start().wait_ready()

    with freeze(node) as backup:
        command = node.spawn("ranchshim", "exec", "--", "true")
        node.run("sleep", "0.3")
        assert command.running
        if end == "silence":
            assert backup.recv(100) == b""
        elif end == "stop":
            assert tenant.stop() == 0 and "killing" not in tenant.output
        elif end == "launcher killed":
            tenant.kill()

    if end in ("stop", "launcher killed"):
        tenant.start().wait_ready()
    else:
        assert command.wait() == 0 and tenant.status()["last_exit"] is None


def test_a_running_tenant_without_a_profile_or_not_yet_ready_needs_stop(node):
    node.tenant("plain").start().wait_ready()
    idle_tenant(node, "k3s")
    node.tenant("acme", "health.check = ['false']", ["k3s", "server"]).start().launcher.wait_output("started at")

    assert all("add --stop" in refused(node, "backup", name, "--to", ARCHIVE) for name in ("plain", "acme"))
    assert not node.path(ARCHIVE).exists()


def test_the_programs_that_k3s_extracts_are_left_out_and_users_plugins_kept(node):
    stopped_tenant(
        node, f"mkdir -p k3s/data/{HASH}/bin k3s/data/{HASH}-tmp k3s/data/cni other/{HASH}; touch k3s/data/cni/mine"
    )

    node.run("ranchshim", "backup", "--to", ARCHIVE)

    assert {name for name in names_in(node) if HASH in name or "mine" in name} == {
        f"data/other/{HASH}",
        "data/k3s/data/cni/mine",
    }


def test_keep_deletes_only_that_tenants_oldest_backups_and_only_after_a_success(node):
    stopped_tenant(node)
    others = {"acme-2-20200101T000000Z.tar.zst", "acme.tar.zst", "acme-20200101T000000Z.tar.zst.age", "notes"}
    older = ["acme-20200101T000000Z.tar.zst", "acme-20210101T000000Z.tar.zst"]
    for name in [*others, *older]:
        node.write(f"/srv/backups/{name}", "")
    node.run("prlimit", "--fsize=10", "ranchshim", "backup", "--to", "/srv/backups", "--keep=1", check=False)
    assert set(os.listdir(node.path("/srv/backups"))) == {*others, *older}

    for _ in range(2):
        node.run("ranchshim", "backup", "--to", "/srv/backups", "--keep=3")

    *kept, first, second = sorted(set(os.listdir(node.path("/srv/backups"))) - others)
    assert kept == older[1:] and all(re.fullmatch(r"acme-\d{8}T\d{6}Z.tar.zst", name) for name in (first, second))
    assert all(node.path(f"/srv/backups/{name}").exists() for name in others)
    assert "needs a directory" in refused(node, "backup", "--to", "/srv/missing", "--keep=1")


def test_all_goes_on_after_a_failure_and_exits_1(node):
    idle_tenant(node, "k3s", name="running").start().wait_ready()
    stopped_tenant(node, name="stopped")
    stopped_tenant(node, name="missing", toml="storage.data_dir = '/srv/missing'")
    node.sh("rm -r /srv/missing; mkdir /srv/backups")
    node.tenant("plain").start().wait_ready()

    assert "2 of 4 backups failed: missing, plain" in refused(node, "backup", "--all", "--to", "/srv/backups")

    assert sorted(name.split("-")[0] for name in os.listdir(node.path("/srv/backups"))) == ["running", "stopped"]


def test_the_last_success_is_a_metric_that_outlasts_the_launcher(node):
    tenant = idle_tenant(node, "k3s", LISTEN).start().wait_ready()
    node.run("sh", "-c", "ranchshim backup --to - >/dev/full", check=False)
    assert "last_backup_timestamp_seconds" not in metrics(node, tenant)
    before = int(node.sh("date +%s"))

    node.run("ranchshim", "backup", "--to", ARCHIVE)

    time = wait_for(lambda: metrics(node, tenant).get("last_backup_timestamp_seconds"))
    assert before <= time <= int(node.sh("date +%s"))
    tenant.stop()
    assert (
        f'last_backup_timestamp_seconds{{tenant="acme"}} {time:.0f}'
        in node.run("ranchshim", "stats", "--prometheus").stdout
    )
    assert metrics(node, tenant.start().wait_ready())["last_backup_timestamp_seconds"] == time


def test_a_backup_through_age_restores(node):
    idle_tenant(node, "k3s").start().wait_ready().sh("echo precious >/var/lib/rancher/data")
    node.run("age-keygen", "-o", "/srv/key.txt")
    recipient = node.sh("age-keygen -y /srv/key.txt").strip()

    node.run("bash", "-eo", "pipefail", "-c", f"ranchshim backup acme --to - | age -r {recipient} >/srv/acme.age")

    assert "not a ranchshim backup" in refused(node, "restore", "copy", "--from", "/srv/acme.age")
    node.sh("age -d -i /srv/key.txt /srv/acme.age | ranchshim restore copy --from -")
    assert node.path("/var/lib/ranchshim/copy/data").read_text() == "precious\n"


def test_a_backup_fails_if_its_tenant_is_removed_meanwhile(node):
    tenant = idle_tenant(node, "k3s").start().wait_ready()
    tenant.sh("cd /var/lib/rancher; head -c 30M /dev/urandom >a; echo token >z")
    reader = "{ head -c 1M >/dev/null; ranchshim stop; ranchshim remove acme --yes; cat >/dev/null; }"

    result = node.run("bash", "-o", "pipefail", "-c", f"ranchshim backup --to - | {reader}", check=False)

    assert result.returncode == 1 and "launcher has ended during the backup" in result.stderr


def test_the_draft_of_a_killed_backup_is_removed_by_the_next(node):
    stopped_tenant(node)
    drafts = [f"/srv/backups/{name}-20260101T000000Z.tar.zst.partial" for name in ("acme", "globex")]
    for draft in drafts:
        node.write(draft, "half")

    node.run("ranchshim", "backup", "acme", "--to", "/srv/backups")

    assert [node.path(draft).exists() for draft in drafts] == [False, True]


def test_a_tenant_whose_launcher_died_during_the_pause_can_be_removed(node):
    node.write(f"{DATA}/k3s/server/db/state.db", "")
    script = "exec flock /var/lib/rancher/k3s/server/db/state.db sh -c 'echo locked; exec sleep infinity'"
    tenant = scripted_tenant(node, "k3s", script).start().wait_ready()
    tenant.launcher.wait_output("locked")
    with freeze(node):
        tenant.kill()

    wait_for(lambda: node.run("ranchshim", "remove", "acme", "--yes", check=False).returncode == 0)
