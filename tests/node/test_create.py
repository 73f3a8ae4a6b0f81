"""`create`, `start` and `reload`, through a running `up`."""

import shutil
import signal
import tomllib

import pytest

from support import fake_node, places
from support.backups import DATA, refused, stopped_tenant
from support.fake_node import HEALTH, pod
from support.files import fingerprint
from support.up import Up
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

FILES = "/etc/ranchshim"
SLEEP = ["--", "sleep", "infinity"]


@pytest.fixture
def up(node):
    node.path(FILES).mkdir(exist_ok=True)
    started = Up(node, FILES).start()
    started.process.wait_output("tenants: none")
    return started


def running(up, *names):
    for name in names:
        up.add(name)
    up.machine.run("ranchshim", "reload")
    return up.statuses()


def reload(node, *names):
    """Its status, and each tenant's result."""
    result = node.run("ranchshim", "reload", *names, check=False)
    return result.returncode, dict(line.split()[:2] for line in result.stdout.splitlines()[1:])


def test_create_writes_the_file_and_returns_when_the_tenant_is_ready(node, up):
    fake_node.install(node)
    check = "health.check=" + HEALTH.partition("= ")[2].strip()

    result = node.run("ranchshim", "create", "acme", "--set", check, "--set", "resources.pids=100")

    assert up.statuses()["acme"]["state"] == "ready" and len(pod(node)) == 2
    assert "acme: ready" in result.stderr and "ranchshim kubeconfig acme" in result.stdout
    file = node.path(f"{FILES}/acme.toml")
    written = tomllib.loads(file.read_text())
    assert (written["name"], written["command"], written["resources"]) == ("acme", ["k3s", "server"], {"pids": 100})
    assert file.stat().st_mode & 0o077 == 0


def test_the_users_text_stays_text_in_the_file(node, up):
    odd = "a \"b\"\n[network]\\ ''' # é\t$x"
    sets = [f"--set=env.A.B={odd}", "--set=env.N=007", "--set=network.publish.z=80", "--set=network.publish.a=81"]

    node.run("ranchshim", "create", "acme", *sets, "--", "sh", "-c", "exec sleep infinity", odd, "")

    written = tomllib.loads(node.path(f"{FILES}/acme.toml").read_text())
    assert written["env"] == {"A.B": odd, "N": "007"} and written["command"][3:] == [odd, ""]
    assert list(written["network"]["publish"]) == ["z", "a"]


@pytest.mark.parametrize("taken", ["file", "tenant", "folder"])
def test_create_refuses_a_name_that_has_a_file_or_data(node, up, taken):
    if taken == "file":
        node.write(f"{FILES}/acme.toml", "half written")
    elif taken == "tenant":
        stopped_tenant(node, toml="storage.data_dir = '/srv/acme'")
    else:
        node.write(f"{DATA}/precious", "")
    before = [fingerprint(node.path(folder)) for folder in (FILES, "/var/lib", "/srv")]

    assert " already" in refused(node, "create", "acme", *SLEEP)

    assert [fingerprint(node.path(folder)) for folder in (FILES, "/var/lib", "/srv")] == before


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["--", "no-such-program"], "no-such-program"),
        (["--set=resources.memroy=1", *SLEEP], "--set: resources.memroy: unknown key"),
        (["--set=health.check=['false']", "--", "sh", "-c", "touch /var/lib/rancher/x; exit 3"], "status 3"),
        (["--set=storage.data_dir=/srv/a/b/acme", "--set=health.check=['false']", "--", "false"], "status 1"),
        (["--set=storage.data_dir=/srv/empty", "--set=health.check=['false']", "--", "false"], "status 1"),
        (["--set=storage.data_dir=/srv/volume", "--set=health.check=['false']", "--", "false"], "status 1"),
        (["--set=network.address=198.18.1.1", *SLEEP], "198.18.1.1 belongs to"),
        (["--set=health.listen=127.0.0.1:9000", *SLEEP], "in use"),
    ],
)
def test_a_create_that_fails_removes_what_it_made_and_nothing_else(node, up, arguments, said):
    node.path("/srv/empty").mkdir()
    node.write("/srv/volume/lost+found/#123", "recovered")
    node.listen("127.0.0.1", 9000)
    up.add("globex", "network.address = '198.18.1.1'")
    before = running(up), node.snapshot(), fingerprint(node.path(FILES)), fingerprint(node.path("/srv"))

    assert said in refused(node, "create", "acme", *arguments)

    wait_for(
        lambda: (up.statuses(), node.snapshot(), fingerprint(node.path(FILES)), fingerprint(node.path("/srv")))
        == before
    )
    assert not node.path(DATA).exists()
    node.run("ranchshim", "create", "acme", *SLEEP)


def test_an_interrupted_create_is_undone_and_up_outlives_it(node, up):
    create = node.spawn("ranchshim", "create", "acme", "--set=health.check=['false']", *SLEEP)
    create.wait_output("acme: starting")

    create.send_signal(signal.SIGINT)

    assert create.wait() == 1 and up.statuses() == {} and not list(node.path(FILES).iterdir())
    node.run("ranchshim", "create", "acme", *SLEEP)


def test_create_with_nothing_to_run_the_tenant_says_so(node):
    assert "no ranchshim up reads /etc/ranchshim" in refused(node, "create", "acme", *SLEEP)
    assert not node.path(FILES).exists()


def test_start_starts_only_that_tenant_and_exits_by_the_result(node, up):
    running(up, "acme", "globex")
    node.sh("ranchshim stop acme; ranchshim stop globex")
    up.add("new")

    node.run("ranchshim", "start", "acme")

    assert {name: each["state"] for name, each in up.statuses().items()} == {"acme": "ready", "globex": "stopped"}
    assert "running already" in node.run("ranchshim", "start", "acme").stderr
    up.add("globex", "health.check = ['false']", "exit 7")
    assert "exited with status 7" in refused(node, "start", "globex")
    assert "no running ranchshim up has a file for it" in refused(node, "start", "nobody")


def test_reload_goes_file_by_file(node, up):
    before = running(up, "bad", "changed", "gone", "resized", "same", "stopped")
    node.run("ranchshim", "stop", "stopped")
    up.write("bad", "name = 'bad'\ncomm")
    up.add("changed", "hostname = 'other'")
    up.delete("gone")
    up.add("resized", "resources.pids = 50")
    up.add("stopped", "env.A = 'b'")
    up.add("new")
    up.add("failing", "health.check = ['false']", "exit 1")

    assert reload(node) == (
        1,
        {
            "bad": "refused",
            "changed": "restarted",
            "failing": "failed",
            "gone": "stopped",
            "new": "started",
            "resized": "updated",
            "same": "unchanged",
            "stopped": "left-stopped",
        },
    )

    after = up.statuses()
    assert {name for name in before if after[name]["pid"] == before[name]["pid"]} == {"bad", "resized", "same"}
    assert (after["gone"]["state"], after["stopped"]["state"], after["new"]["state"]) == ("stopped", "stopped", "ready")
    node.run("kill", "-9", before["bad"]["launcher_pid"])
    up.wait_logs("bad", "hello", count=2)


def test_sighup_still_takes_all_files_or_none(node, up):
    before = running(up, "acme", "globex")
    up.write("acme", "nonsense")
    up.add("globex", "hostname = 'other'")

    assert not up.reload()

    assert up.statuses() == before


def test_of_two_files_that_clash_the_running_tenants_wins(node, up):
    address = "network.address = '198.18.1.1'"
    up.add("zed", address)
    running(up)
    up.add("acme", address)
    assert reload(node) == (1, {"acme": "refused", "zed": "unchanged"})

    up.write("zed", "nonsense")
    assert reload(node) == (1, {"acme": "refused", "zed": "refused"})

    up.add("zed", "network.address = '198.18.1.2'")
    assert reload(node) == (0, {"acme": "started", "zed": "restarted"})


def test_a_reload_of_one_tenant_leaves_the_others(node, up):
    before = running(up, "acme", "globex")
    up.add("acme", "env.A = 'b'")
    up.delete("globex")

    assert reload(node, "acme") == (0, {"acme": "restarted"})

    assert up.statuses()["globex"] == before["globex"]


def test_a_directory_that_becomes_empty_or_goes_stops_nobody(node):
    first, second = Up(node, "/srv/first"), Up(node, "/srv/second")
    first.add("acme")
    second.add("globex")
    before = first.start("/srv/second").wait_ready("acme", "globex")
    second.delete("globex")

    assert first.reload() and reload(node) == (0, {"acme": "unchanged", "globex": "unchanged"})
    first.delete("acme")
    assert not first.reload() and reload(node)[0] == 0
    node.path("/srv/second").rmdir()
    assert reload(node)[0] == 1

    assert first.statuses() == before


def test_a_reload_of_k3s_settings_keeps_the_pods(node, up):
    fake_node.install(node)
    up.add("acme", HEALTH, ["k3s", "server"])
    running(up)
    pods = pod(node)

    up.add("acme", HEALTH + "env.COLOUR = 'green'", ["k3s", "server"])

    assert "in place" in node.run("ranchshim", "reload").stdout
    assert pod(node) == pods and "start green" in node.path(f"{DATA}/starts").read_text()


def test_launchers_without_up_reload_their_own_files(node):
    tenants = {name: node.tenant(name).start().wait_ready() for name in ("bad", "moved", "same")}
    tenants["bad"].configure("nonsense")
    tenants["moved"].configure("network.address = '198.18.1.1'")

    assert reload(node) == (1, {"bad": "refused", "moved": "restarted", "same": "unchanged"})

    assert tenants["moved"].status()["address"] == "198.18.1.1"
    assert [tenant.stop() for tenant in tenants.values()] == [143] * 3
    assert "nothing to reload" in refused(node, "reload")


def test_commands_reach_up_again_after_a_wipe_of_the_runtime_directory(node, up):
    node.sh("rm -r /run/ranchshim")
    up.add("acme")

    wait_for(lambda: reload(node) == (0, {"acme": "started"}))


def test_after_an_upgrade_up_starts_the_new_program_and_restarts_nobody(node):
    node.path("/srv/bin").mkdir()
    shutil.copy(places.BUILD / "ranchshim", node.path("/srv/bin/ranchshim"))
    up = Up(node)
    up.add("acme")
    up.add("globex")
    up.start(env={"PATH": f"/srv/bin:{places.NODE_PATH}"})
    before = wait_for(lambda: len(statuses := up.wait_ready("acme", "globex")) == 2 and statuses)

    node.sh("cp /srv/bin/ranchshim /srv/bin/new; mv /srv/bin/new /srv/bin/ranchshim")
    node.sh("ranchshim stop acme; ranchshim start acme")

    after = up.statuses()
    programs = {name: node.sh(f"readlink /proc/{each['launcher_pid']}/exe").strip() for name, each in after.items()}
    assert programs == {"acme": "/srv/bin/ranchshim", "globex": "/srv/bin/ranchshim (deleted)"}
    assert after["globex"] == before["globex"]


def test_logs_has_a_tail_and_times(node, up):
    up.add("acme", command="seq 3; sleep 2; printf 'fo'; sleep 1; echo ur; exec sleep infinity")
    earliest = node.sh("date -u +%FT%TZ").strip()
    running(up)
    up.wait_logs("acme", "four")

    def logs(*flags):
        return node.run("ranchshim", "logs", "acme", *flags).stdout

    assert logs("--tail", "1") == "four\n" and logs("-n0") == "" and logs("--tail=1000") == logs()
    stamped = [line.split(maxsplit=1) for line in logs("--timestamps").splitlines()]
    assert [text for _, text in stamped] == logs().splitlines()
    times = {text: time for time, text in stamped}
    assert earliest <= times["1"] < times["four"] <= node.sh("date -u +%FT%TZ").strip()
    node.sh(f"rm {DATA}/.ranchshim/logs/*.times")
    assert logs("-t", "-n1").split() == ["-", "four"]


def test_a_default_gives_way_to_the_file(node):
    def hostname(toml):
        tenant = node.tenant("acme", toml, ["hostname"]).start("--default", "hostname=fallback")
        return tenant.wait() or tenant.launcher.stdout

    assert [hostname(""), hostname("hostname = 'own'")] == ["fallback\n", "own\n"]


def test_a_reload_waits_for_a_launcher_that_is_out_of_reach_and_restarts_nothing(node, up):
    before = running(up, "acme")["acme"]["pid"]
    up.add("acme", "resources.pids = 77")

    node.sh("rm -rf /run/ranchshim/tenants; kill -HUP $(pgrep -o -x ranchshim)")

    up.process.wait_output("resources.pids applied at once")
    assert up.wait_ready("acme")["acme"]["pid"] == before
