"""Real k3s and Rancher are created, resized, restarted, upgraded and backed up while their clients watch."""

import itertools
import json

import pytest

from support import kube
from support.backups import ARCHIVE, members
from support.real.clients import Poller
from support.real.hosted import Hosted, install
from support.real.k3s import K3s
from support.real.programs import k3s_programs
from support.real.rancher import PATIENCE, Rancher
from support.waiting import wait_for

BACKUPS = 20


def test_no_operation_fails_a_request_to_a_pod(node, k3s):
    acme = Hosted(node, k3s)
    assert acme.create_pod() == 201
    acme.publish()

    for operation in (
        lambda: acme.ranchshim("update", "acme", "--set=resources.memory=3Gi"),
        lambda: acme.ranchshim("backup", "acme", "--to", ARCHIVE),
        acme.upgrade_ranchshim,
    ):
        assert [client.failures for client in acme.watch(operation)] == [0, 0]
    for operation in (lambda: acme.ranchshim("restart", "acme"), acme.kill_k3s):
        web, api = acme.watch(operation)
        assert web.failures == 0 and api.failures > 0

    (container,) = acme.api.request("GET", "/pods/web")[1]["status"]["containerStatuses"]
    assert container["restartCount"] == 0
    capacity = ["ranchshim", "exec", "acme", "--", "k3s", "kubectl", "get", "node", "-ojsonpath={..capacity.memory}"]
    wait_for(lambda: node.run(*capacity).stdout in ("3Gi", f"{3 << 20}Ki"), "kubelet to report the new limit")
    assert not [info.name for info, _ in members(node.path(ARCHIVE)) if "/bin/" in info.name]
    used = json.loads(node.run("ranchshim", "stats", "--json").stdout)[0]
    assert used["memory_limit_bytes"] == 3 << 30 and used["memory_bytes"] > 200 << 20 and used["cpu_cores"] > 0


def test_an_upgrade_that_skips_versions_is_refused_and_once_allowed_is_no_outage(node):
    programs = k3s_programs()
    if len(programs) < 2 or programs[1].version[1] < programs[0].version[1] + 2:
        pytest.skip("needs two k3s that are at least two minor versions apart")
    old, new = programs[:2]
    acme = Hosted(node, old)
    acme.create_pod()
    acme.publish()
    install(node, new.path, "k3s")
    assert "would skip a minor version" in node.run("ranchshim", "restart", "acme", check=False).stderr
    with node.path("/etc/ranchshim/acme.toml").open("a") as file:
        file.write(f"[kubernetes]\nallow_version = '{new}'\n")

    web, _ = acme.watch(lambda: acme.ranchshim("restart", "acme"))

    assert web.failures == 0 and acme.up.statuses()["acme"]["version"] == str(new)
    install(node, old.path, "k3s")
    assert "is older than" in node.run("ranchshim", "restart", "acme", check=False).stderr


@pytest.mark.parametrize("datastore", ["sqlite", "etcd"])
def test_backups_under_constant_writes_restore_with_every_acknowledged_write(node, k3s, datastore):
    if datastore == "etcd" and k3s.version < (1, 19):
        pytest.skip("it has no etcd")
    acme = Hosted(node, k3s, ["--disable-agent", *(["--cluster-init"] if datastore == "etcd" else [])])
    numbers, acknowledged, before_each = itertools.count(), [], [[]]

    def write():
        name = f"write-{next(numbers)}"
        status, _ = acme.api.request("POST", "/configmaps", {"metadata": {"name": name}, "data": {"a": "x" * 2000}})
        return status == 201 and not acknowledged.append(name)

    with Poller(write) as first, Poller(write) as second, Poller(write) as third:
        for number in range(BACKUPS):
            wait_for(lambda: len(acknowledged) >= len(before_each[-1]) + 20)
            before_each.append(list(acknowledged))
            acme.ranchshim("backup", "acme", "--to", f"/srv/{number}.tar.zst")
    assert first.failures + second.failures + third.failures == 0
    print(*(line for line in acme.up.process.stderr.splitlines() if "paused for" in line), sep="\n")

    for number, expected in enumerate(before_each[1:]):
        acme.ranchshim("stop", "acme")
        acme.ranchshim("restore", "--from", f"/srv/{number}.tar.zst", "--replace")
        acme.ranchshim("start", "acme")
        stored = {item["metadata"]["name"] for item in acme.api.request("GET", "/configmaps")[1]["items"]}
        assert stored >= set(expected), f"backup {number}"
        assert number == BACKUPS - 1 or acknowledged[-1] not in stored


def test_a_rancher_restarts_in_place_and_its_live_backup_keeps_logins_and_tokens(node, rancher):
    backups = {"/backups": "/srv/backups"}
    original = Rancher(node, rancher, volumes=backups).start("--set=lifecycle.restart=on-failure")
    token = original.login()
    status, body = original.request("POST", "/v3/tokens", {"type": "token", "description": "automation"}, token)
    assert status == 201
    api_token = json.loads(body)["token"]
    init = wait_for(lambda: (now := original.status())["state"] == "ready" and now["pid"], "it to be ready", PATIENCE)

    with Poller(lambda: original.accepts(api_token)) as client:
        original.container.run("ranchshim", "backup", "--to", "/backups/acme.tar.zst", timeout=kube.PATIENCE)
    assert client.failures == 0
    original.container.run("ranchshim", "restart", timeout=PATIENCE)
    wait_for(lambda: original.accepts(api_token), "the token", PATIENCE)
    assert original.status()["pid"] == init and original.status()["version"] == str(rancher)
    original.process.kill()

    restored = Rancher(node, rancher, "restored", backups)
    restore = ["ranchshim", "restore", "--from=/backups/acme.tar.zst", "--data-dir=/var/lib/rancher", "--replace"]
    assert restored.container.boot(*restore).wait(PATIENCE) == 0
    restored.start().login()
    assert restored.accepts(api_token) and restored.accepts(token)


def test_tenants_share_their_programs_and_the_volume_still_starts_with_its_own(node, k3s):
    acme, globex = (
        K3s(node, k3s, "network.port_range = 'auto'", name=name).start().wait_ready() for name in ("acme", "globex")
    )
    acme.run_pod("web")

    inodes = {each.tenant.sh("stat -Lc %d:%i /proc/$(pgrep -ox containerd)/exe") for each in (acme, globex)}

    assert len(inodes) == 1 and not list(acme.data_dir.glob("k3s/data/*/bin"))
    acme.tenant.stop()
    acme.start("--set=kubernetes.share_programs=false").wait_ready().wait_for_pod("web")
    assert list(acme.data_dir.glob("k3s/data/*/bin/containerd"))
