"""`restart`, and the restart after a crash, leave a tenant's pods running. The workload only acts like k3s."""

import json

import pytest

from support import fake_node
from support.backups import ARCHIVE, DATA, refused
from support.fake_node import HEALTH, crash, pids, pod, status_of
from support.profiles import install_program
from support.supervision import LISTEN, metrics, wait_state
from support.up import Up
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

K3S = "command = ['k3s', 'server']\n" + HEALTH
RESTARTS = "lifecycle.restart = 'on-failure'\nlifecycle.backoff_max = '100ms'\n"
SETTINGS = "storage.mounts = [{ source = '/srv/settings', target = '/etc/rancher/k3s' }]\n"


def start(machine, toml="", version="1.21.2"):
    fake_node.install(machine, version)
    return machine.tenant("acme", K3S + toml, None).start().wait_ready()


def starts(node):
    return node.path(f"{DATA}/starts").read_text().splitlines()


@pytest.mark.parametrize(
    "mode",
    ["", "storage.root = 'overlay'\n", pytest.param("security.user_namespace = true\n", marks=pytest.mark.new_kernel)],
    ids=["shared", "overlay", "user-namespace"],
)
def test_a_restart_ends_only_the_program_and_works_its_settings_out_afresh(node, mode):
    node.write("/srv/settings/registries.yaml", "old")
    tenant = start(node, mode + SETTINGS + "env.DEAF = 'TERM'")
    before = tenant.status()
    pods, program = pod(node), pids(node, "sleep 100[01]|/run/containerd infinity")
    tenant.sh("touch /etc/rancher/k3s/k3s.yaml /tmp/kept")
    node.path("/srv/settings/registries.yaml").unlink()
    node.write("/srv/settings/config.yaml.d/added.yaml", "debug: true")
    tenant.configure(K3S + mode + SETTINGS + "env.COLOUR = 'green'\nkubernetes.tls_san = ['acme.example.com']")

    result = node.run("ranchshim", "restart", "acme")

    assert "restarting it in place" in result.stderr and result.stderr.endswith("acme: ready\n")
    assert len(pods) == 2 and pod(node) == pods and tenant.status()["pid"] == before["pid"]
    again = pids(node, "sleep 100[01]|/run/containerd infinity")
    assert len(again) == len(program) == 3 and not set(again) & set(program)
    assert starts(node) == ["start  server", "start green server"]
    assert "acme.example.com" in tenant.sh("cat /etc/rancher/k3s/config.yaml.d/* /etc/rancher/k3s/*.yaml || true")
    tenant.sh(
        "cd /etc/rancher/k3s; test -s config.yaml.d/added.yaml -a ! -s registries.yaml -a ! -e k3s.yaml -a -e /tmp/kept"
    )
    assert tenant.sh("echo $COLOUR") == "green\n"
    assert tenant.stop() == 0 and node.path(f"{DATA}/pod").read_text() == "started\ntold\n"


def test_the_children_of_an_init_such_as_tini_are_ended_too(node):
    fake_node.install(node)
    install_program(node, "entrypoint.sh", "set -m; k3s server & wait")
    tenant = node.tenant("acme", HEALTH + RESTARTS, ["entrypoint.sh"]).start().wait_ready()
    pods, server = pod(node), pids(node, "sleep 1000")

    node.run("kill", "-9", *pids(node, "/bin/bash .*/entrypoint.sh"))

    wait_state(tenant, "ready", restarts=1)
    assert pod(node) == pods and len(pids(node, "sleep 1000")) == 1 and pids(node, "sleep 1000") != server


def test_a_program_that_ignores_term_is_killed_without_its_pods(node):
    install_program(node, "k3s", "trap '' TERM" + fake_node.SCRIPT, "1.21.2")
    node.tenant("acme", K3S + "lifecycle.stop_timeout = '500ms'", None).start().wait_ready()
    pods = pod(node)

    node.run("ranchshim", "restart")

    assert pod(node) == pods and len(starts(node)) == 2


def test_a_fresh_restart_gives_the_pods_their_time_and_new_namespaces(node):
    tenant = start(node)
    before = tenant.status()

    assert "in fresh namespaces" in node.run("ranchshim", "restart", "--fresh").stderr

    assert tenant.status()["pid"] != before["pid"]
    assert node.path(f"{DATA}/pod").read_text() == "started\ntold\nstarted\n"


@pytest.mark.parametrize(
    "change, reason",
    [
        ("network.publish.web = 80", "network.publish has changed"),
        ("storage.private = ['/srv']", "storage.private has changed"),
        ("kubernetes.service_cidr = '10.53.0.0/16'", "service range has changed"),
        ("kubernetes.config.https-listen-port = 7443", "its ports or its data-dir"),
    ],
)
@pytest.mark.parametrize("runner", ["run", "up", "pid 1"])
def test_a_change_of_mounts_or_network_needs_a_fresh_restart(node, runner, change, reason):
    machine = (
        node.container(volumes={"/var/lib/rancher": DATA, "/usr/local/sbin": "/srv/bin"}) if runner == "pid 1" else node
    )
    fake_node.install(node)
    node.sh("mkdir -p /srv/bin; cp /usr/local/bin/k3s /srv/bin")
    toml = K3S + "env.PATH = '/usr/local/sbin:/usr/local/bin:/usr/bin'\n"
    tenant = machine.tenant("acme", toml, None)
    process = Up(node).start().process if runner == "up" else tenant.start().launcher
    wait_state(tenant, "ready")
    pods = pod(node)
    tenant.configure(toml + change)

    said = refused(machine, "restart", "acme")

    assert reason in said and "ranchshim restart acme --fresh" in said
    assert pod(node) == pods and len(starts(node)) == 1
    machine.run("ranchshim", "restart", "acme", "--fresh")
    assert process.running and tenant.status()["state"] == "ready" and not set(pod(node)) & set(pods)
    assert ("web" in str(tenant.status()["ports"])) == ("publish" in change)
    assert "in place" in machine.run("ranchshim", "restart", "acme").stderr


def test_a_mounted_file_that_was_replaced_needs_a_fresh_restart(node):
    node.write("/srv/ca.crt", "old")
    tenant = start(node, RESTARTS + "storage.mounts = [{ source = '/srv/ca.crt', target = '/run/ca.crt' }]")
    node.sh("sed -i s/old/new/ /srv/ca.crt")
    assert "/srv/ca.crt has been replaced" in refused(node, "restart")

    crash(node)

    wait_state(tenant, "ready", restarts=1)
    assert tenant.sh("cat /run/ca.crt") == "new" and "it needs fresh namespaces" in tenant.output


def test_a_restart_with_a_bad_file_is_refused_and_costs_nothing(node):
    tenant = start(node)
    for toml, said in [("resources.memroy = 1", "unknown key"), ("workdir = '/nowhere'", "/nowhere")]:
        tenant.configure(K3S + toml)
        assert said in refused(node, "restart")
    assert len(starts(node)) == 1 and tenant.status()["state"] == "ready"


def test_a_restart_that_fails_says_why_and_exits_1(node):
    start(node)
    node.path(f"{DATA}/broken").touch()

    assert "it did not start: exited with status 3" in refused(node, "restart")


def test_a_tenant_without_pods_gets_fresh_namespaces(node):
    tenant = node.tenant("acme").start().wait_ready()
    before = tenant.status()["pid"]
    tenant.configure("hostname = 'other'")

    node.run("ranchshim", "restart")

    assert tenant.status()["pid"] != before and tenant.sh("hostname") == "other\n"


def test_after_a_crash_the_pods_go_on_and_no_usage_is_counted_twice(node):
    tenant = start(node, RESTARTS + LISTEN)
    tenant.sh("timeout 1 sh -c 'while :; do :; done' || true")
    pods, before = pod(node), metrics(node, tenant)["cpu_seconds_total"]

    crash(node)

    status = wait_state(tenant, "ready", restarts=1)
    assert pod(node) == pods and status["last_exit"]["cause"] == "signal"
    kernel = node.cgroup.cpu_seconds("ranchshim-acme")
    assert before <= metrics(node, tenant)["cpu_seconds_total"] < kernel + before / 2


def test_each_crash_is_explained_by_its_own_output(node):
    script = "[ -e /run/server ] || echo 'F0102 x] leaderelection lost' >&2" + fake_node.SCRIPT
    install_program(node, "k3s", script, "1.21.2")
    tenant = node.tenant("acme", K3S + RESTARTS, None).start().wait_ready()

    details = []
    for count in (1, 2):
        crash(node)
        details.append(wait_state(tenant, "ready", restarts=count)["last_exit"]["detail"])

    assert ["lost lease" in detail for detail in details] == [True, False]


def test_where_a_restart_in_place_does_not_help_the_next_is_fresh(node):
    install_program(node, "k3s", "[ ! -e /run/poisoned ] || exit 4" + fake_node.SCRIPT, "1.21.2")
    tenant = node.tenant("acme", K3S + RESTARTS, None).start().wait_ready()
    tenant.exec("touch", "/run/poisoned")
    pods = pod(node)

    crash(node)

    assert wait_state(tenant, "ready", restarts=2)["last_exit"]["status"] == 4
    assert not set(pod(node)) & set(pods)


def test_a_tenant_that_keeps_dying_once_it_is_ready_gets_fresh_namespaces_in_the_end(node):
    tenant = start(node, RESTARTS)
    inits = [tenant.status()["pid"]]

    for count in range(1, 5):
        crash(node)
        inits.append(wait_state(tenant, "ready", restarts=count)["pid"])

    assert [init == inits[0] for init in inits] == [True] * 4 + [False]


@pytest.mark.parametrize("ending", ["stop", "backup"])
def test_pods_that_wait_for_their_server_are_stopped_in_order(node, ending):
    tenant = start(node, RESTARTS)
    before = node.snapshot()["cgroups"]
    # The next start is refused, so the pods stay alone.
    fake_node.install(node, "1.19.0")
    node.write(f"{DATA}/k3s/server/tls/server-ca.crt", "")
    crash(node)
    tenant.launcher.wait_output("is older than")
    assert len(pod(node)) == 2 and node.snapshot()["cgroups"] == before

    node.run("ranchshim", *(["stop"] if ending == "stop" else ["backup", "--stop", "--to", ARCHIVE]))

    assert not pod(node) and node.path(f"{DATA}/pod").read_text() == "started\ntold\n"


def upgrade_case(node, toml=""):
    tenant = start(node, toml, "1.20.5")
    node.write(f"{DATA}/k3s/server/tls/server-ca.crt", "")
    return tenant


def test_an_upgrade_is_logged_shown_and_no_outage_for_pods(node):
    tenant = upgrade_case(node)
    pods = pod(node)
    assert " 1.20.5 " in node.run("ranchshim", "list").stdout

    for version in ("1.21.3", "1.21.2"):
        fake_node.install(node, version)
        node.run("ranchshim", "restart")
        assert json.loads(node.run("ranchshim", "list", "--json").stdout)[0]["version"] == version

    assert pod(node) == pods
    assert "k3s changes from 1.20.5 to 1.21.3" in tenant.output and "from 1.21.3 to 1.21.2" in tenant.output


@pytest.mark.parametrize(
    "version, problem, remedy",
    [
        ("1.19.9", "is older than k3s 1.20.5", "put k3s 1.20 back"),
        ("1.22.0", "would skip", "upgrade to k3s 1.21 first"),
    ],
)
def test_a_downgrade_or_a_skipped_version_is_refused_unless_the_file_allows_that_one(node, version, problem, remedy):
    tenant = upgrade_case(node)
    fake_node.install(node, version)

    said = refused(node, "restart")

    assert problem in said and remedy in said and len(starts(node)) == 1
    tenant.stop()
    tenant.configure(K3S + "kubernetes.allow_version = '1.30'")
    assert tenant.start().wait() == 125 and status_of(node)["version"] == "1.20.5"
    tenant.configure(K3S + f"kubernetes.allow_version = '{version[:4]}'")
    assert tenant.start().wait_ready().status()["version"] == version


@pytest.mark.cgroups("v1", "hybrid")  # as Rancher 2.5 needs
def test_ranchers_own_version_counts_and_not_that_of_its_k3s(node):
    node.write(f"{DATA}/k3s/server/tls/server-ca.crt", "")
    install_program(node, "entrypoint.sh", "true")
    tenant = node.tenant("acme", "health.check = false", ["entrypoint.sh"])

    def run(rancher, k3s):
        fake_node.install(node, k3s)
        return tenant.start(env={"CATTLE_SERVER_VERSION": rancher}).wait()

    assert [run("v2.5.7", "1.18.8"), run("v2.12.3", "1.33.1"), run("v2.6.3", "1.21.7")] == [0, 125, 0]
    assert "Rancher changes from 2.5.7 to 2.6.3" in tenant.output and status_of(node)["version"] == "2.6.3"
    assert run("v2.5.7", "1.18.8") == 125 and "Rancher 2.5.7 is older than Rancher 2.6.3" in tenant.output


def test_a_recent_rancher_does_not_adopt_a_volume_that_2_5_wrote(node):
    node.path(f"{DATA}/management-state/etcd/member").mkdir(parents=True)
    install_program(node, "entrypoint.sh", "true")
    tenant = node.tenant("acme", "health.check = false", ["entrypoint.sh"])

    assert tenant.start(env={"CATTLE_SERVER_VERSION": "v2.12.3"}).wait() == 125

    assert "laid out as by Rancher 2.6.2 or older" in tenant.output and not node.path(f"{DATA}/.ranchshim").exists()


def test_a_version_query_that_fails_lets_no_downgrade_through(node):
    tenant = upgrade_case(node, RESTARTS)
    node.sh("sed -i '1a [ ! -e /var/lib/rancher/mute ] || { rm /var/lib/rancher/mute; exit 1; }' /usr/local/bin/k3s")
    node.write(f"{DATA}/mute", "")
    crash(node)
    wait_state(tenant, "ready", restarts=2)
    fake_node.install(node, "1.19.9")

    assert "is older than" in refused(node, "restart")


def test_a_downgrade_under_an_overlay_is_refused_while_the_tenant_still_runs(node):
    upgrade_case(node, "storage.root = 'overlay'")
    pods = pod(node)
    fake_node.install(node, "1.19.9")

    assert "is older than" in refused(node, "restart", "--fresh")

    assert pod(node) == pods and len(starts(node)) == 1


def test_a_restart_under_a_memory_limit_that_the_pods_exceed_is_refused(node):
    tenant = start(node)
    tenant.sh("head -c 600M /dev/zero >/dev/shm/pod")
    tenant.configure(K3S + "resources.memory = '560Mi'")

    assert "cannot limit its memory" in refused(node, "restart")

    assert len(starts(node)) == 1 and tenant.status()["state"] == "ready"
    node.run("ranchshim", "restart", "--fresh")
