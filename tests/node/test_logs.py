"""The output that `up` stores, and `ranchshim logs`."""

import os
import re
import shutil
import subprocess

import pytest

from support.screen import Screen
from support.up import Up
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

DATA = "/var/lib/ranchshim/acme"
FOLDER = f"{DATA}/.ranchshim/logs"
# Runs each line that the test puts in a FIFO.
OBEDIENT = "cd /var/lib/rancher; mkfifo /tmp/orders; echo listening; while :; do sh /tmp/orders; echo >/tmp/done; done"


@pytest.fixture
def up(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    return Up(node)


def obedient(up, *flags, toml=""):
    """Starts acme, and returns a function that has its workload run a script."""
    up.add("acme", toml, OBEDIENT)
    up.start(*flags).wait_logs("acme", "listening")

    def order(script):
        up.machine.run(
            *["ranchshim", "exec", "acme", "--", "sh", "-ec"],
            'rm -f /tmp/done; mkfifo /tmp/done; printf %s "$0" >/tmp/orders; cat /tmp/done',
            script,
        )

    return order


def numbers(text):
    return [int(line) for line in text.splitlines() if line.isdigit()]


def test_both_streams_are_kept_after_a_stop_and_remove_deletes_them(node, up):
    up.add("acme", command="echo to stdout; echo to stderr >&2; exit 0")
    up.start().process.wait_output("SIGHUP starts it again")
    up.stop()

    logs = node.run("ranchshim", "logs").stdout
    assert [line for line in logs.splitlines() if not line.startswith("ranchshim: ")] == ["to stdout", "to stderr"]
    assert "ranchshim: acme: " in logs
    assert "to stdout" not in up.process.output
    shutil.rmtree(node.path("/run/ranchshim"))
    assert node.run("ranchshim", "logs", "--data-dir", DATA).stdout == logs

    follower = node.spawn("ranchshim", "logs", "acme", "-f")
    follower.wait_output("to stderr")
    node.run("ranchshim", "remove", "acme", "--yes")
    assert follower.wait() == 0
    assert node.run("grep", "-rl", "to stdout", "/var/lib", "/var/log", "/run", check=False).stdout == ""


def test_a_tenant_of_run_is_said_to_have_no_stored_output(node, up):
    node.tenant("acme").start().wait_ready()
    result = node.run("ranchshim", "logs", "acme", check=False)
    assert result.returncode == 1
    assert "only ranchshim up stores output" in result.stderr


@pytest.mark.parametrize("size", ["1Ki", "4G", "lots"])
def test_a_bad_log_size_is_refused(up, size):
    up.add("acme")
    assert up.start("--max-log-size", size).process.wait() == 1
    assert "--max-log-size: " in up.process.stderr


def test_the_files_stay_under_the_cap_and_hold_the_newest_lines_without_a_gap(node, up):
    order = obedient(up, "--max-log-size", "64Ki")

    order("head -c 300000 /dev/zero; echo; seq 100000")

    up.wait_logs("acme", "\n100000\n")
    kept = numbers(up.logs("acme"))
    assert kept[1:] == list(range(100002 - len(kept), 100001))
    sizes = [file.stat().st_size for file in node.path(FOLDER).iterdir()]
    assert len([file for file in node.path(FOLDER).iterdir() if file.suffix != ".times"]) == 4
    assert 40 * 1024 < sum(sizes) <= 64 * 1024


def test_following_goes_through_rotation_a_restart_and_deleted_files(node, up):
    order = obedient(up, "--max-log-size", "64Ki")
    follower = node.spawn("ranchshim", "logs", "acme", "--follow")

    for last in range(4000, 20001, 4000):
        order(f"seq {last - 3999} {last}")
        follower.wait_output(f"\n{last}\n")
    assert numbers(follower.stdout) == list(range(1, 20001))
    assert not node.path(f"{FOLDER}/output-000001.log").exists()

    shutil.rmtree(node.path(FOLDER).rename(node.path(f"{FOLDER}-gone")))
    order("echo after the deletion")
    follower.wait_output("after the deletion")

    up.add("acme", command="echo second run; exec sleep infinity")
    up.reload()
    follower.wait_output("second run")
    assert follower.stderr == ""


def test_a_slow_reader_blocks_no_tenant_and_is_told_what_it_missed(node, up):
    order = obedient(up, "--max-log-size", "1Mi")
    follower = node.spawn("ranchshim", "logs", "acme", "-f", stdout=subprocess.PIPE)
    follower.popen.stdout.readline()

    order("seq 1000000")

    assert b"1000000\n" in follower.popen.stdout
    assert "rotated away" in follower.stderr
    follower.popen.stdout.close()
    follower.wait()


def test_a_full_disk_blocks_no_tenant_and_the_log_counts_what_was_lost(node, up):
    node.sh("mkdir /srv/small; mount -t tmpfs -o size=1m tmpfs /srv/small")
    order = obedient(up, toml='storage.data_dir = "/srv/small/acme"')
    node.run("sh", "-c", "cat /dev/zero >/srv/small/filler", check=False)

    order("head -c 5000000 /dev/zero")
    up.process.wait_output("No space left on device")
    node.path("/srv/small/filler").unlink()
    order("echo recovered")

    logs = up.wait_logs("acme", "recovered")
    lost = sum(map(int, re.findall(r"ranchshim: (\d+) bytes of output could not be written", logs)))
    assert lost > 0
    assert lost + logs.count("\0") == 5000000
    assert up.process.stderr.count("dropping its output") == 1


def test_a_killed_log_writer_is_replaced_and_the_workload_never_notices(node, up):
    order = obedient(up)
    pid = up.statuses()["acme"]["pid"]
    names = {entry.parent.name: entry.read_text() for entry in node.path("/proc").glob("[0-9]*/comm")}
    (writer,) = [number for number, name in names.items() if name == "ranchshim-logs\n"]

    node.sh(f"kill -9 {writer}")
    order("seq 100000")

    assert numbers(up.wait_logs("acme", "\n100000\n")) == list(range(1, 100001))
    assert up.statuses()["acme"]["pid"] == pid


@pytest.mark.parametrize("planted", ["newest file", "oldest file", "folder", "fifo"])
def test_nothing_planted_leads_reading_or_writing_to_a_canary(node, up, planted):
    canary = "/srv/outside/output-000001.log"
    node.write(canary, "the canary\n")
    up.add("acme", command="seq 50000; touch /var/lib/rancher/done; exec sleep infinity")
    up.start().wait_logs("acme", "\n50000\n")
    up.stop()
    node.path(f"{DATA}/done").unlink(missing_ok=True)
    folder = node.path(FOLDER)
    if planted == "folder":
        shutil.rmtree(folder)
        folder.symlink_to("/srv/outside")
    elif planted == "fifo":
        os.mkfifo(folder / "output-000002.log")
    else:
        (folder / "output-000001.log").rename(folder / "output-000002.log")
        (folder / f"output-00000{3 if planted == 'newest file' else 1}.log").symlink_to(canary)

    result = node.run("ranchshim", "logs", "acme", check=False)
    assert result.returncode == 1
    assert "canary" not in result.stdout
    assert re.search("is a symlink|not a regular file", result.stderr)

    up.start("--max-log-size", "64Ki")
    wait_for(node.path(f"{DATA}/done").exists)
    up.stop()
    assert os.listdir(node.path("/srv/outside")) == ["output-000001.log"]
    assert node.path(canary).read_text() == "the canary\n"


def test_controls_are_spelt_out_on_a_terminal_and_left_alone_in_a_pipe(node, up):
    order = obedient(up)
    with Screen() as screen:
        node.spawn("ranchshim", "logs", "acme", "-f", **screen.streams)
        # A control's two bytes, and then a letter's, arrive apart.
        order(r"printf '\033[2J \033]0;title\007 over\rwrite \233 tab\there one\302'")
        wait_for(lambda: "one" in screen.text())
        order(r"printf '\233 caf\303'")
        wait_for(lambda: "caf" in screen.text())
        order(r"printf '\251 end\n'")
        wait_for(lambda: "end\n" in screen.text())

        spelt = "\\x1b[2J \\x1b]0;title\\x07 over\\x0dwrite \\x9b tab\there one\\xc2\\x9b café end\r\n"
        assert screen.received().endswith(spelt.encode())
    assert "\x1b[2J \x1b]0;title\x07" in up.logs("acme")
