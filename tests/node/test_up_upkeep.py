"""`ranchshim up` while its tenants are stopped, its launchers killed and its surroundings changed."""

import os
import re
import signal

import pytest

from support.hung_mount import HangingMount
from support.up import Up, shared_directory
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

QUICK = "lifecycle.backoff_max = '100ms'\n"
UNTIL_RELEASED = """
    trap 'echo stopping; until [ -e /srv/shared/go ]; do sleep 0.05; done; exit' TERM
    echo armed; sleep infinity & wait
"""


@pytest.fixture
def up(node):
    return Up(node)


def state(up, name):
    return up.statuses().get(name, {}).get("state")


def kill_launcher(up, name):
    launcher = up.wait_ready(name)[name]["launcher_pid"]
    up.machine.run("kill", "-9", launcher)
    return launcher


def wait_replaced(up, name, launcher):
    wait_for(lambda: up.wait_ready(name)[name]["launcher_pid"] != launcher, "another launcher")


def assert_stays_down_until_sighup(up, name):
    wait_for(lambda: re.search(f"{name}: .*SIGHUP starts it again", up.process.stderr), "up to give it up")
    assert state(up, name) == "stopped"
    assert up.logs(name).count("hello") == 1
    assert up.reload()
    up.wait_logs(name, "hello", count=2)


def test_sighup_right_after_a_stop_starts_the_tenant_again(node, up):
    up.add("acme")
    up.start().wait_logs("acme", "hello")
    # `up` takes a launcher for gone only once its log is written.
    writer = node.sh("pgrep -x ranchshim-logs").strip()
    node.run("kill", "-STOP", writer)

    node.run("ranchshim", "stop", "acme")
    assert up.reload()
    node.run("kill", "-CONT", writer)

    up.wait_logs("acme", "hello", count=2)


def test_a_stop_during_a_reload_is_not_undone_by_it(node, up):
    mount = HangingMount(node, "/srv/disk", "/srv/remote")
    up.add("acme")
    up.start("/srv/remote").wait_logs("acme", "hello")

    with mount.hung():
        up.process.send_signal(signal.SIGHUP)
        node.run("ranchshim", "stop", "acme")
        up.process.wait_output("SIGHUP starts it again")
    up.process.wait_output("reloaded 1 tenant\nranchshim: tenants: 1 stopped")

    assert_stays_down_until_sighup(up, "acme")


def test_a_killed_launchers_tenant_is_in_backoff_and_a_stop_then_sticks(node, up):
    node.write("/srv/program", "#!/bin/sh\necho hello; exec sleep infinity\n", 0o755)
    up.add("acme", command=["/srv/program"])
    up.start().wait_logs("acme", "hello")
    node.path("/srv/program").chmod(0o644)
    kill_launcher(up, "acme")

    wait_for(
        lambda: (status := up.statuses()["acme"])["state"] == "backoff" and "launcher" in status["waiting"]["detail"]
    )
    node.run("ranchshim", "stop", "acme")

    node.path("/srv/program").chmod(0o755)
    assert_stays_down_until_sighup(up, "acme")


def test_a_stop_sticks_while_the_next_launcher_has_no_control_socket_yet(node, up):
    mount = HangingMount(node, "/srv/disk", "/srv/remote")
    up.add("acme", QUICK + "storage.mounts = [{ source = '/srv/remote', target = '/mnt' }]")
    up.start().wait_logs("acme", "hello")

    with mount.hung():
        kill_launcher(up, "acme")
        up.process.wait_output("starting another")
        wait_for(lambda: node.run("pgrep", "-f", "run --for-up", check=False).stdout, "the next launcher")
        node.run("ranchshim", "stop", "acme")

    assert_stays_down_until_sighup(up, "acme")


def test_a_stop_sticks_when_the_launcher_is_killed_before_it_is_done(node, up):
    up.add("acme", QUICK + shared_directory(node), "echo hello" + UNTIL_RELEASED)
    launcher = up.start().wait_ready("acme")["acme"]["launcher_pid"]
    up.wait_logs("acme", "armed")
    stop = node.spawn("ranchshim", "stop", "acme")
    up.wait_logs("acme", "stopping")

    node.run("kill", "-9", launcher)

    assert stop.wait() == 0
    assert_stays_down_until_sighup(up, "acme")


def test_a_slow_stop_holds_up_only_the_starts_that_need_what_it_has(node, up):
    holdings = {
        "address": "network.address = '198.18.9.1'",
        "range": "network.port_range = '20000-20029'",
        "port": "network.publish.web = { port = 80, host_port = 8080 }",
        "listen": "health.listen = '127.0.0.1:9465'",
    }
    patient = "lifecycle.stop_timeout = '1h'\n" + shared_directory(node)
    up.add("slow", "\n".join([*holdings.values(), patient]), UNTIL_RELEASED)
    # Another's, since the address and the range go with the data.
    holdings["data"] = "storage.data_dir = '/srv/data/data'"
    up.add("slow-data", f"{holdings['data']}\n{patient}", UNTIL_RELEASED)
    up.add("killed", QUICK)
    up.start().wait_logs("slow", "armed")
    up.wait_logs("slow-data", "armed")

    for name, line in holdings.items():
        up.add(name, line)
    up.delete("slow")
    up.delete("slow-data")
    up.add("unrelated")
    assert up.reload()

    up.wait_ready("unrelated", timeout=15)
    wait_replaced(up, "killed", kill_launcher(up, "killed"))
    assert state(up, "slow") == "stopping"
    assert not [name for name in holdings if f"ranchshim: {name}: " in up.process.stderr]
    node.path("/srv/shared/go").touch()
    up.wait_ready(*holdings)


def test_sigusr_is_ignored_and_sigquit_stops_in_order_and_no_launcher_inherits_that(node, up):
    up.add("acme", command="trap 'echo asked; exit' TERM; echo armed; sleep infinity & wait")
    before = up.start().wait_ready("acme")["acme"]
    up.wait_logs("acme", "armed")

    up.process.send_signal(signal.SIGUSR1)
    up.process.send_signal(signal.SIGUSR2)

    assert up.reload()
    assert up.wait_ready("acme")["acme"]["pid"] == before["pid"]
    ignored = re.search(r"SigIgn:\s(\w+)", node.path(f"/proc/{before['launcher_pid']}/status").read_text())[1]
    assert not any(int(ignored, 16) >> (number - 1) & 1 for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGQUIT))
    up.process.send_signal(signal.SIGQUIT)
    assert up.process.wait() == 0
    assert "asked" in up.logs("acme")


def test_deleting_the_start_directory_breaks_no_exec_restart_or_reload(node):
    node.path("/srv/start").mkdir()
    files = Up(node, "/srv/tenants")
    script = "echo in $(pwd -P).; exec sleep infinity"
    files.add("acme", QUICK, script)
    up = Up(node, "../tenants").start(cwd="/srv/start")
    up.wait_logs("acme", "in /srv/start.")

    node.path("/srv/start").rmdir()

    assert node.run("ranchshim", "exec", "acme", "--", "pwd").stdout == "/\n"
    node.sh(f"kill -9 $(pgrep -P {up.wait_ready('acme')['acme']['pid']})")
    assert "the workload starts in /" in up.wait_logs("acme", "in /.")
    kill_launcher(up, "acme")
    up.wait_logs("acme", "in /.", count=2)
    files.add("globex", command=script)
    assert up.reload()
    up.wait_logs("globex", "in /.")

    node.path("/srv/start").mkdir()
    files.add("initech", command=script)
    assert up.reload()
    up.wait_logs("initech", "in /srv/start.")


def test_a_workdir_that_the_file_sets_is_never_replaced(node, up):
    node.path("/srv/work").mkdir()
    up.add("acme", QUICK + "workdir = '/srv/work'", "echo in $(pwd -P).; exec sleep infinity")
    up.start().wait_logs("acme", "in /srv/work.")

    node.path("/srv/work").rmdir()
    node.sh(f"kill -9 $(pgrep -P {up.wait_ready('acme')['acme']['pid']})")

    up.process.wait_output("cannot enter the working directory /srv/work")
    node.path("/srv/work").mkdir()
    assert "in /." not in up.wait_logs("acme", "in /srv/work.", count=2)


def test_a_fifo_among_the_tenant_files_is_an_error_but_a_named_pipe_is_read(node, up):
    up.add("acme")
    up.start().wait_ready("acme")
    os.mkfifo(node.path(f"{up.directory}/x.toml"))

    assert not up.reload()

    assert "x.toml: it is not a regular file" in up.process.stderr
    assert "x.toml: it is not a regular file" in node.run("ranchshim", "check", up.directory, check=False).stderr
    assert "piped" in node.sh("echo 'name = \"piped\"' | ranchshim check /dev/stdin")
    assert node.run("bash", "-c", "ranchshim run -c <(echo 'name = \"piped\"') -- hostname").stdout == "piped\n"


@pytest.mark.parametrize("hanging", ["file", "data"])
def test_while_a_reload_hangs_up_replaces_launchers_and_obeys_sigterm(node, up, hanging):
    mount = HangingMount(node, "/srv/disk", "/srv/remote")
    up.add("acme", QUICK)
    up.start().wait_ready("acme")
    if hanging == "file":
        node.path(f"{up.directory}/globex.toml").symlink_to("/srv/remote/globex.toml")
    else:
        up.add("globex", "storage.data_dir = '/srv/remote/globex'")

    with mount.hung():
        up.process.send_signal(signal.SIGHUP)
        wait_replaced(up, "acme", kill_launcher(up, "acme"))
        assert up.stop() == 0


@pytest.mark.parametrize(
    "trouble, cure",
    [
        ("mv /srv/program /srv/away", "mv /srv/away /srv/program"),
        ("sed -i 1s/sh/none/ /srv/program", "sed -i 1s/none/sh/ /srv/program"),
    ],
)
def test_a_replacement_that_cannot_start_is_tried_again(node, up, trouble, cure):
    node.write("/srv/program", "#!/bin/sh\necho hello; exec sleep infinity\n", 0o755)
    up.add("acme", QUICK, ["/srv/program"])
    up.start().wait_logs("acme", "hello")
    node.sh(trouble)

    kill_launcher(up, "acme")

    wait_for(lambda: up.process.stderr.count('cannot run "/srv/program"') >= 2, "two attempts")
    node.sh(cure)
    up.wait_logs("acme", "hello", count=2)


def test_up_outlives_a_wipe_of_the_runtime_directory(node, up):
    node.write("/srv/program", "#!/bin/sh\necho hello; exec sleep infinity\n", 0o755)
    up.add("acme", "lifecycle.backoff_max = '1s'", ["/srv/program"])
    launcher = up.start().wait_ready("acme")["acme"]["launcher_pid"]
    up.wait_logs("acme", "hello")
    node.path("/srv/program").chmod(0o644)

    node.sh(f"rm -r /run/ranchshim; kill -9 {launcher}")
    wait_for(lambda: state(up, "acme") == "backoff")
    node.sh("mv /run/ranchshim /run/wiped; rm -rf /run/wiped")
    wait_for(lambda: state(up, "acme") == "backoff")

    node.path("/srv/program").chmod(0o755)
    up.wait_logs("acme", "hello", count=2)
    assert up.stop() == 0
