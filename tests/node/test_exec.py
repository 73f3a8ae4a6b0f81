"""`ranchshim exec`, with a terminal and without."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios

import pytest

from support.waiting import wait_for


@pytest.fixture
def tenant(node):
    return node.tenant("acme", "workdir = '/var/lib/rancher'\nenv.GREETING = 'hello'").start().wait_ready()


class Screen:
    """The caller's terminal."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave}
        self.text = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def shows(self, text):
        while select.select([self.master], [], [], 0)[0]:
            self.text += os.read(self.master, 65536).decode()
        return text in self.text

    def expect(self, text):
        wait_for(lambda: self.shows(text), f"{text!r} on the terminal")


@pytest.fixture
def screen():
    made = Screen()
    yield made
    os.close(made.master)
    os.close(made.slave)


def test_a_command_shares_the_workloads_namespaces_cgroup_environment_and_directory(tenant):
    describe = "readlink /proc/{0}/ns/* /proc/{0}/cwd; cat /proc/{0}/cgroup /proc/{0}/limits"
    assert tenant.sh(describe.format("self")) == tenant.sh(describe.format(2))
    assert tenant.sh("echo $GREETING; pwd; ls /proc/$$/fd").split() == ["hello", "/var/lib/rancher", "0", "1", "2"]


def test_streams_arguments_and_statuses_pass_unchanged(tenant):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; test -t 0 || exit 7'
    result = tenant.exec("sh", "-c", script, "sh", "", "--json", "a b", input="in\n", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\n[][--json][a b]", "oops\n")
    assert tenant.exec("sh", "-c", "kill -9 $$", check=False).returncode == 137
    assert tenant.exec("no-such-program", check=False).returncode == 127
    assert tenant.exec("/etc/passwd", check=False).returncode == 126
    assert tenant.status()["state"] == "ready"


def test_signals_reach_the_command_and_a_caller_that_dies_hangs_it_up(node, tenant):
    script = "trap 'echo got-int' INT; trap 'touch hung-up; exit' HUP; echo up; while :; do sleep 0.1; done"
    caller = node.spawn("ranchshim", "exec", "--", "sh", "-c", script)
    caller.wait_output("up\n")
    caller.send_signal(signal.SIGINT)
    caller.wait_output("got-int")
    caller.kill()
    wait_for(node.path("/var/lib/ranchshim/acme/hung-up").exists, "the command to be hung up")
    assert tenant.status()["state"] == "ready"


def test_a_command_ends_with_its_tenant_and_none_starts_in_a_stopped_one(node, tenant):
    caller = node.spawn("ranchshim", "exec", "--", "sh", "-c", "echo up; exec sleep 1000")
    caller.wait_output("up\n")
    tenant.stop()
    assert caller.wait() == 143
    result = tenant.exec("true", check=False)
    assert result.returncode == 125 and "is not running" in result.stderr


def test_a_shell_gets_a_terminal_of_its_own_with_job_control_and_the_callers_size(node, tenant, screen):
    screen.resize(31, 101)
    settings = termios.tcgetattr(screen.slave)
    caller = node.spawn("ranchshim", "exec", "--", "bash", "--norc", env={"TERM": "vt100"}, **screen.streams)
    screen.type("echo $TERM-$(stty size)-$(tty)-$((6*7))\n")
    screen.expect("-42")
    assert "vt100-31 101-/dev/pts/" in screen.text
    assert f"-{os.ttyname(screen.slave)}-" not in screen.text

    screen.resize(40, 120)
    caller.send_signal(signal.SIGWINCH)
    screen.type("until stty size | grep 40; do sleep 0.1; done; echo asleep-$((1+1)) >/tmp/mark; tail -f /tmp/mark\n")
    screen.expect("40 120")
    screen.expect("asleep-2")
    screen.type("\x03")
    screen.expect("^C")
    screen.type("exit\n")
    assert caller.wait() == 130
    assert termios.tcgetattr(screen.slave) == settings


def test_redirected_output_stays_clean_while_the_rest_is_on_a_terminal(node, tenant, screen):
    script = 'read line; echo "$line"; echo to-stderr >&2'
    caller = node.spawn("ranchshim", "exec", "--", "sh", "-c", script, stdin=screen.slave, stderr=screen.slave)
    screen.type("typed\n")
    assert caller.wait() == 0
    assert caller.stdout == "typed\n"
    screen.expect("to-stderr")
    assert screen.text == "typed\r\nto-stderr\r\n"
