"""`ranchshim up`: many tenants from a directory of files."""

import fcntl
import json
import os
import re
import signal
import socket

import pytest

from support.screen import Screen
from support.supervision import wait_state
from support.up import Up, shared_directory
from support.waiting import wait_for

heavy = pytest.mark.heavy


@pytest.fixture
def up(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    return Up(node)


def pids(statuses):
    return {name: (status["launcher_pid"], status["pid"]) for name, status in statuses.items()}


def serving(text):
    return f"mkdir -p /tmp/www; echo {text} >/tmp/www/index.html; exec busybox httpd -f -h /tmp/www"


def page(node, port):
    def fetch():
        with node.outside.connect(node.address, port) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.makefile().read()

    return wait_for(fetch, f"a page on port {port}").split()[-1]


def test_each_file_gets_a_launcher_and_sigterm_leaves_nothing(node, up):
    before = node.snapshot()
    for name in ("acme", "globex"):
        up.add(name, "network.publish.web = 80", serving(name))
    statuses = up.start().wait_ready("acme", "globex")

    for name, status in statuses.items():
        assert page(node, status["ports"][0]["host_port"]) == name
        assert f"ranchshim: {name}: " in up.process.stderr
    assert statuses["acme"]["launcher_pid"] != statuses["globex"]["launcher_pid"]
    up.process.wait_output("ranchshim: tenants: 2 ready\n")
    assert up.stop() == 0
    assert "\x1b" not in up.process.output
    wait_for(lambda: node.snapshot() == before)


def test_as_pid_one_of_a_container_it_puts_no_tenant_in_place(node):
    container = node.container(volumes={"/srv/tenants": "/srv/tenants"})
    for name in ("acme", "globex"):
        Up(node, "/srv/tenants").add(name, command=f"touch /var/lib/rancher/{name}; echo done; exec sleep infinity")
    up = Up(container, "/srv/tenants").start()

    for name in ("acme", "globex"):
        wait_for(container.path(f"/var/lib/ranchshim/{name}/{name}").exists)
    assert not container.path("/var/lib/rancher/.ranchshim").exists()
    assert up.stop() == 0


@heavy
@pytest.mark.parametrize(
    "text, complaint",
    [
        ('name = "acme"\ncommand = ["true"]', 'is also that of tenant "acme"'),
        ('name = "z"\ncommand = ["true"]\nnetwork.port_range = "20010-20039"', "overlaps 20000-20029"),
        ('name = "z"\ncommand = ["true"]\nresources.memroy = "1Gi"', "unknown key"),
        ('name = "z"\ncommand = ["no-such-program"]', "no-such-program"),
        ('name = "z"', "there is no command"),
        ('command = ["true"]', "has no name"),
    ],
)
def test_one_bad_file_starts_no_tenant(node, up, text, complaint):
    up.add("acme", 'network.port_range = "20000-20029"')
    up.write("z", text)

    assert up.start().process.wait() == 1
    assert re.search(f"z.toml.*{complaint}", up.process.stderr)
    assert not node.path("/var/lib/ranchshim").exists()


@heavy
def test_sighup_starts_added_stops_removed_and_restarts_changed_tenants_only(node, up):
    port = "network.publish.web = { port = 80, host_port = 8080 }"
    up.write("kept", 'name = "kept"\ncommand = ["sleep", "infinity"]\nenv = { A = "1", B = "2" }')
    up.add("changed", 'env.WORD = "old"', "echo word $WORD; exec sleep infinity")
    # It is slow to give up the port that the added tenant wants.
    up.add("removed", port, "trap 'sleep 2.5; exit' TERM; echo armed; sleep infinity & wait")
    before = up.start().wait_ready("kept", "changed", "removed")
    up.wait_logs("removed", "armed")

    up.delete("kept")
    up.write("renamed", '# Ours.\ncommand = ["sleep", \'infinity\']\nname="kept"\n[env]\nB = "2" # two\nA = "1"')
    up.add("changed", 'env.WORD = "new"', "echo word $WORD; exec sleep infinity")
    up.delete("removed")
    up.add("added", port, serving("added"))
    assert up.reload()

    assert page(node, 8080) == "added"
    up.wait_logs("changed", "word new")
    after = up.wait_ready("kept", "changed", "added")
    assert pids(after)["kept"] == pids(before)["kept"]
    assert [after["changed"][key] for key in ("address", "port_range")] == [
        before["changed"][key] for key in ("address", "port_range")
    ]
    assert not node.path(f"/proc/{before['removed']['pid']}").exists()
    assert node.path("/var/lib/ranchshim/removed/.ranchshim/identity.json").exists()


@heavy
def test_a_reload_with_a_bad_file_changes_nothing(node, up):
    up.add("changed")
    up.add("removed")
    before = up.start().wait_ready("changed", "removed")

    up.add("changed", 'env.WORD = "new"', "echo word $WORD; exec sleep infinity")
    up.delete("removed")
    up.add("added")
    up.write("bad", "name = ")
    assert not up.reload()

    assert "bad.toml:1" in up.process.stderr
    assert pids(up.wait_ready("changed", "removed")) == pids(before)
    up.wait_logs("changed", "hello")
    # Even a launcher that has to be replaced gets the file that was accepted.
    node.sh(f"kill -9 {before['changed']['launcher_pid']}")
    assert "word" not in up.wait_logs("changed", "hello", count=2)
    assert pids(up.statuses())["removed"] == pids(before)["removed"]
    up.delete("bad")
    assert up.reload()
    up.wait_logs("changed", "word new")


@heavy
def test_sigterm_stops_all_tenants_in_parallel(node, up):
    names = ["a", "b", "c"]
    # None ends until all have been told to.
    script = """
        trap 'cd /srv/shared; touch $(hostname); until [ -e a -a -e b -a -e c ]; do sleep 0.05; done; echo met; exit' TERM
        echo armed; sleep infinity & wait
    """
    for name in names:
        up.add(name, shared_directory(node), script)
    up.start()
    for name in names:
        up.wait_logs(name, "armed")

    assert up.stop() == 0
    assert all("met\n" in up.logs(name) for name in names)


@heavy
def test_no_process_outlives_a_killed_up_and_the_next_one_starts_the_same_tenants(node, up):
    processes = node.snapshot()["processes"]
    up.add("acme", command="trap '' TERM; echo armed; sleep infinity")
    address = up.start().wait_ready("acme")["acme"]["address"]
    up.wait_logs("acme", "armed")

    up.process.kill()

    wait_for(lambda: node.snapshot()["processes"] == processes, "every process to end", timeout=15)
    assert up.start().wait_ready("acme")["acme"]["address"] == address


@heavy
def test_a_killed_launcher_is_replaced_unless_its_policy_is_never_and_its_neighbour_is_untouched(node, up):
    up.add("killed")
    up.add("never", 'lifecycle.restart = "never"')
    up.add("neighbour")
    before = up.start().wait_ready("killed", "never", "neighbour")
    up.wait_logs("killed", "hello")

    node.sh(f"kill -9 {before['never']['launcher_pid']} {before['killed']['launcher_pid']}")

    up.wait_logs("killed", "hello", count=2)
    up.process.wait_output("never: its launcher ended with status 137")
    after = up.wait_ready("killed", "neighbour")
    assert after["never"]["state"] == "stopped"
    assert pids(after)["neighbour"] == pids(before)["neighbour"]


@heavy
def test_a_failing_workload_is_restarted_by_default_and_stopping_it_does_not_end_up(node, up):
    up.add("acme", command="echo attempt; exit 1")
    up.start().wait_logs("acme", "attempt\n", count=2)

    node.run("ranchshim", "stop", "acme")

    up.process.wait_output("SIGHUP starts it again")
    assert up.stop() == 0


@heavy
def test_a_stop_that_comes_while_a_crash_is_cleared_up_does_not_end_up(node, up):
    up.add("acme", "lifecycle.stop_timeout = '1h'", "trap '' TERM; sleep infinity & exit 1")
    up.start().wait_logs("acme", "started at")
    wait_for(lambda: up.statuses()["acme"]["state"] == "stopping", "the workload to end")
    status = up.statuses()["acme"]

    node.sh(f"kill {status['launcher_pid']}; kill -9 $(pgrep -P {status['pid']})")

    up.process.wait_output("its launcher ended with status 1")
    up.add("acme")
    assert up.reload()
    up.wait_logs("acme", "hello")
    assert up.stop() == 0


@heavy
def test_a_tenant_stopped_by_hand_stays_down_until_sighup(node, up):
    up.add("acme")
    up.start().wait_logs("acme", "hello")

    node.run("ranchshim", "stop", "acme")
    up.process.wait_output("SIGHUP starts it again")
    assert up.statuses()["acme"]["state"] == "stopped"

    assert up.reload()
    up.wait_logs("acme", "hello", count=2)


@heavy
def test_a_refused_tenant_holds_up_no_other_and_up_ends_once_all_have_failed(node, up):
    node.tenant("default", 'storage.data_dir = "/srv/taken"').start().wait_ready()
    node.path("/etc/tenants/default.toml").unlink()
    up.add("a", 'storage.data_dir = "/srv/taken"')
    up.add("b", 'lifecycle.restart = "never"', "until [ -e /var/lib/rancher/go ]; do sleep 0.05; done; exit 3")
    up.start().wait_ready("b")
    up.process.wait_output('a: the data directory /srv/taken is in use by tenant "default"')

    node.path("/var/lib/ranchshim/b/go").touch()

    assert up.process.wait() == 1
    assert not node.path("/srv/taken/.ranchshim/logs").exists()


@heavy
def test_a_first_start_avoids_what_tenants_not_yet_started_have_fixed(up):
    # Of the pool's six addresses and the 333 blocks, one of each is left. "a" is launched first.
    up.add("a", 'network.pool = "198.18.9.0/29"')
    ranges = ["20000-22009", "22010-24019", "24020-26029", "26030-28039", "28040-29929"]
    for number, ports in enumerate(ranges, 1):
        extra = "publish.web = { port = 80, host_port = 29940 }" if number == 1 else ""
        up.add(f"z{number}", f'[network]\naddress = "198.18.9.{number}"\nport_range = "{ports}"\n{extra}')

    first = up.start().wait_ready("a", "z1", "z2", "z3", "z4", "z5")["a"]

    assert (first["address"], first["port_range"]) == ("198.18.9.6", "29960-29989")


@heavy
def test_first_starts_that_end_at_once_still_get_addresses_of_their_own(node, up):
    names = [f"t{number}" for number in range(14)]
    for name in names:
        up.add(name, 'network.pool = "198.18.9.0/28"', ["true"])
    up.start()
    wait_for(lambda: up.process.stderr.count("its launcher ended with status 0") == 14, "all to end")

    records = [json.loads(node.path(f"/var/lib/ranchshim/{n}/.ranchshim/identity.json").read_text()) for n in names]
    assert len({record["address"] for record in records}) == 14


@heavy
@pytest.mark.unsanitized
def test_a_tenants_init_holds_no_other_tenants_secret(node, up):
    up.add("acme", 'env.TOKEN = "secret-of-acme"')
    up.add("globex", 'env.TOKEN = "secret-of-globex"')
    init = node.path(f"/proc/{up.start().wait_ready('acme', 'globex')['acme']['pid']}")

    heap = re.search(r"^(\w+)-(\w+) .*\[heap\]", (init / "maps").read_text(), re.MULTILINE)
    with open(init / "mem", "rb") as memory:
        memory.seek(int(heap[1], 16))
        contents = memory.read(int(heap[2], 16) - int(heap[1], 16))

    assert b"secret-of-acme" in contents
    assert b"secret-of-globex" not in contents


@heavy
def test_a_stderr_that_nobody_reads_stops_no_start_no_output_and_no_stop(up):
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as full:
        full.write(b"x" * fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096))
        up.add("acme", command="seq 100000; echo finished; exec sleep infinity")
        up.add("globex")

        up.start(stderr=writing).wait_ready("acme", "globex")

        up.wait_logs("acme", "finished")
        assert up.stop() == 0


@heavy
def test_systemd_hears_from_up_and_from_no_launcher(node, up):
    listener = node.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind("\0notify")
    up.add("acme")
    up.start(env={"NOTIFY_SOCKET": "@notify"})

    heard = list(iter(lambda: listener.recv(4096), b"STATUS=1 ready"))
    assert [message for message in heard if not message.startswith(b"STATUS=1 ")] == [b"READY=1"]
    up.stop()
    assert listener.recv(4096) == b"STOPPING=1"


@heavy
def test_json_logging_covers_the_launchers_lines_too(up):
    up.add("acme")
    up.start("--log-format", "json").wait_ready("acme")
    up.stop()

    assert {json.loads(line).get("tenant") for line in up.process.stderr.splitlines()} == {None, "acme"}


@heavy
def test_a_terminal_gets_one_table_that_follows_the_tenants(node, up):
    up.add("acme")
    up.add("globex")
    with Screen() as screen:
        address = up.start(**screen.streams).wait_ready("acme", "globex")["acme"]["address"]
        wait_for(lambda: screen.text().endswith("\n2 ready\n"))
        assert re.search(f"^acme +ready +{address} ", screen.text(), re.MULTILINE)

        node.run("ranchshim", "stop", "globex")

        wait_for(lambda: screen.text().endswith("\n1 ready, 1 stopped\n"))
        assert len(re.findall("^NAME ", screen.text(), re.MULTILINE)) == 1
        assert "ranchshim: starting 2 tenants" in screen.text()
        up.process.send_signal(signal.SIGINT)
        assert up.process.wait() == 0


@heavy
def test_a_short_terminal_shows_the_troubled_tenant_and_its_words_stay_text(up):
    for name in "abcd":
        up.add(name)
    fatal = r"printf 'F0101 00:00:00.0 1 x.go:1] \033]0;title\007 \302\2332J \2332J end\n' >/var/lib/rancher/k3s.log"
    up.add("z", 'profile = "rancher"\nlifecycle.restart = "never"', f"{fatal}; exit 255")
    with Screen(rows=6) as screen:
        up.start(**screen.streams)
        wait_for(lambda: screen.text().endswith("\n4 ready, 1 stopped (2 not shown)\n"))

        table = screen.text().split("\nNAME ")[1].splitlines()
        assert len(table) == 5
        assert re.match(r"z +stopped .*\\x1b\]0;title", table[1])
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", screen.text())
        screen.received().decode()


@pytest.mark.heavy
def test_a_revived_launcher_that_finds_the_data_still_in_use_is_tried_again(node):
    acme = node.tenant("acme", 'command = ["sleep", "infinity"]\nlifecycle.backoff_max = "100ms"', None)
    process = node.spawn("ranchshim", "up", acme.file)
    launcher = wait_state(acme, "ready")["launcher_pid"]
    node.write("/var/lib/ranchshim/acme/k3s/server/db/state.db", "")
    with node.path("/var/lib/ranchshim/acme/k3s/server/db/state.db").open() as database:
        fcntl.flock(database, fcntl.LOCK_EX)
        node.run("kill", "-9", launcher)
        process.wait_output("its launcher was refused")
    assert wait_state(acme, "ready")["launcher_pid"] != launcher


@pytest.mark.heavy
def test_a_host_that_one_tenant_could_not_run_on_starts_none(node):
    node.path("/dev/kmsg").unlink()
    up = Up(node)
    up.add("acme")
    up.add("globex", "profile = 'k3s'")

    assert up.start().process.wait(10) == 1

    assert "/dev/kmsg" in up.process.stderr and "no tenant was started" in up.process.stderr
