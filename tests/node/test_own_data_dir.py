"""A cluster that k3s's or RKE2's own `data-dir` setting has moved."""

import fcntl
import json

import pytest

from support.backups import DATA, refused
from support.profiles import idle_tenant, plan_of

pytestmark = pytest.mark.heavy

# As the tenant sees it, and as the node does.
PLACES = {
    "on-the-volume": ("/var/lib/rancher/moved", f"{DATA}/moved"),
    "private": ("/opt/state/moved", f"{DATA}/.ranchshim/private/opt/state/moved"),
}
in_each_place = pytest.mark.parametrize("inside, outside", PLACES.values(), ids=PLACES)


def moved_tenant(node, inside, profile="k3s", toml=""):
    return idle_tenant(
        node, profile, f"storage.private = ['/opt/state']\nkubernetes.config.data-dir = '{inside}'\n{toml}"
    )


@in_each_place
def test_its_etcd_is_found_and_a_start_that_would_move_it_is_refused(node, inside, outside):
    etcd = f"{outside}/server/db/etcd"
    node.write(f"{etcd}/member/wal/0.wal", "")
    node.write(f"{etcd}/config", "advertise-client-urls: https://172.17.0.2:2379\n")
    assert 'network.address = "172.17.0.2"' in refused(node, "check", moved_tenant(node, inside).file)

    tenant = moved_tenant(node, inside, toml="network.address = '172.17.0.2'")

    plan = plan_of(tenant)["kubernetes"]
    assert (plan["etcd_dir"], plan["adopted"]) == (etcd, True)
    assert f"{inside}/server/tls" in plan["certificate_places"]
    assert tenant.start().wait_ready().status()["etcd_dir"] == etcd


@in_each_place
def test_its_certificates_are_found_while_it_runs_and_after(node, inside, outside):
    tenant = moved_tenant(node, inside, "rke2").start().wait_ready()
    node.path(f"{outside}/server/tls").mkdir(parents=True)
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null"
    node.sh(f"openssl req -x509 {key} -subj /CN=ca -days 3 -out {outside}/server/tls/ca.crt")

    for _ in ("running", "stopped"):
        (found,) = json.loads(node.run("ranchshim", "certs", "--json", check=False).stdout)
        assert (found["subject"], found["state"]) == ("CN=ca", "expiring")
        assert "rke2 certificate rotate-ca" in found["remedy"]
        tenant.stop()


def test_its_certificates_on_a_volume_are_found_while_it_runs(node):
    node.write("/srv/fast/server/tls/ca.crt", "damaged")
    mount = "storage.mounts = [{ source = '/srv/fast', target = '/var/lib/rancher/moved' }]"
    moved_tenant(node, "/var/lib/rancher/moved", toml=mount).start().wait_ready()
    (found,) = json.loads(node.run("ranchshim", "certs", "--json", check=False).stdout)
    assert found["file"].endswith("moved/server/tls/ca.crt")


@in_each_place
def test_it_is_neither_started_copied_nor_removed_while_another_process_uses_it(node, inside, outside):
    tenant = moved_tenant(node, inside)
    node.write(f"{outside}/server/db/state.db", "")
    with node.path(f"{outside}/server/db/state.db").open() as database:
        fcntl.lockf(database, fcntl.LOCK_SH)
        assert tenant.start().wait() == 125 and "a running process has locked" in tenant.output
        fcntl.lockf(database, fcntl.LOCK_UN)
        tenant.start().wait_ready().stop()
        fcntl.lockf(database, fcntl.LOCK_SH)
        for command in (["backup", "--to", "/srv/copy"], ["remove", "acme", "--yes"]):
            assert "a running process has locked" in refused(node, *command)


def test_a_fatal_line_is_found_in_its_containerds_log(node):
    tenant = moved_tenant(node, "/var/lib/rancher/moved")
    log = "/var/lib/rancher/moved/agent/containerd/containerd.log"
    script = f"#!/bin/sh\nmkdir -p $(dirname {log})\necho 'level=fatal msg=\"boom\"' >{log}\nexit 1\n"
    node.write("/usr/local/bin/k3s", script, 0o755)
    assert tenant.start().wait() == 1
    assert "boom" in tenant.status()["last_exit"]["detail"]
